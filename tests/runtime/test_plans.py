"""Real exports, against ExecuTorch's planner and its deserializer."""

import inspect
import subprocess
import sys
import tracemalloc

import exports
import models
import pytest
import torch
from executorch.exir import schema
from executorch.exir.passes import MemoryPlanningPass
from support import PTE, pick, report

import et_perfetto


def assert_matches_planner(manager, method="forward"):
    with et_perfetto.load(manager.buffer, method=method) as trace:
        usage, tensors = trace.report("peak_usage"), trace.report("tensors")
        assert not trace.report("overlaps")
        for split in ("kind", "operator", "module", "source"):
            in_arenas = [row for row in trace.report(f"peak_by_{split}") if row.buffer == "arena"]
            assert sum(pick(in_arenas, "size_bytes")) == sum(pick(usage, "peak_live_bytes"))
    assert dict(pick(usage, "mem_id", "planned_bytes")) == exports.planned_sizes(manager, method)
    assert dict(pick(usage, "mem_id", "peak_live_bytes")) == exports.planner_peaks(manager, method)
    specs = exports.planner_specs(manager, method)
    assert sorted(pick(tensors, "mem_id", "offset", "size_bytes")) == sorted(
        (s.mem_id, s.mem_offset, s.nbytes()) for s in specs
    )
    assert len(set(pick(tensors, "name"))) == len(tensors)


@pytest.mark.parametrize("name", ["cnn", "vit", "decoder", "views", "lists", "dtypes"])
def test_sizes_and_peaks_are_the_planners(name):
    assert_matches_planner(exports.manager(name))


@pytest.mark.parametrize("name", ["cnn", "mlp"])
def test_delegated_models(name):
    assert_matches_planner(exports.manager(name, xnnpack=True))


def test_an_xnnpack_output_on_an_unread_inputs_bytes_is_no_view_of_it():
    class SameBytes(MemoryPlanningPass):
        def run(self, graph_module, graph_signature=None):
            result = super().run(graph_module, graph_signature)
            _, unread, _, delegate, *_ = graph_module.graph.nodes
            unread.meta["spec"].mem_offset = delegate.meta["spec"][0].mem_offset
            return result

    model = models.Function(lambda x, unread: (y := x.sigmoid(), y * x))
    exported = torch.export.export(model, (*models.matrix(), *models.matrix()))
    manager = exports.lower(exported, xnnpack=True, memory_planning_pass=SameBytes())
    assert pick(report("tensors", manager.buffer), "kind", "first_step", "last_step") == [
        ("input", -1, 0),
        ("input", -1, -1),
        ("output", 0, 0),
        ("output", 0, 0),
    ]


@pytest.mark.parametrize(
    "planning",
    [
        exports.ThreeArenas(),
        MemoryPlanningPass(alignment=64),
        MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False),
    ],
    ids=["three arenas", "alignment", "unplanned"],
)
def test_planner_options(planning):
    assert_matches_planner(exports.export("cnn", memory_planning_pass=planning))


def test_dynamic_shapes_count_at_their_bounds():
    model = models.Function(lambda x: x.sin().view(-1, 16).cos().view(-1, 32) + x)
    bounds = {"inputs": ({0: torch.export.Dim("batch", max=64)},)}
    manager = exports.lower(torch.export.export(model, models.matrix(), dynamic_shapes=bounds))
    assert_matches_planner(manager)
    assert pick(report("dynamic_bounds", manager.buffer), "percent", "input_bounds") == [(100, "input_0 [64, 32]")]


@pytest.mark.parametrize(
    ("name", "peak"),
    [
        # At sin: x, y (which the else arm reads), and two [32, 32] tensors.
        ("cond", 2 * 1024 + 2 * 4096),
        # Inside the loop: exp(x), the stacked result, the bias, and two rows.
        ("loop", 2 * 1024 + 3 * 128),
    ],
)
def test_control_flow(name, peak):
    manager = exports.manager(name)
    with et_perfetto.load(manager.buffer) as trace:
        assert pick(trace.report("peak_usage"), "planned_bytes", "peak_live_bytes") == [
            (exports.planned_sizes(manager)[1], peak)
        ]
        assert trace.check().passed


def test_a_scans_carry_lives_through_its_loop_and_is_not_state():
    with et_perfetto.load(exports.export("carry")) as trace:
        [loop] = trace.query("SELECT jump_to AS first, step AS last FROM et_instructions WHERE jump_to < step")
        [carry] = trace.query("SELECT * FROM et_tensors WHERE operator = 'aten::copy_'")
        assert carry.first_step < loop.first < loop.last < carry.last_step
        assert not trace.report("state")


def test_every_method_and_shared_state():
    manager = exports.shared_state_manager()
    with et_perfetto.load(manager.buffer) as trace:
        assert sorted(pick(trace.query("SELECT method FROM et_methods"), "method")) == ["add_cos", "add_sin", "version"]
        state = trace.report("state")
    assert pick(state, "name", "mem_id", "size_bytes", "shared") == [("total", 2, 1024, 1)] * 2
    assert_matches_planner(manager, "add_sin")


def test_instructions_are_those_that_executorch_emitted():
    manager = exports.manager("cond")
    plan = manager.executorch_program.execution_plan[0]
    expected = []
    for call in (instruction.instr_args for instruction in plan.chains[0].instructions):
        operator = plan.operators[call.op_index] if isinstance(call, schema.KernelCall) else None
        expected.append(f"{operator.name}.{operator.overload}" if operator else type(call).__name__)
    assert pick(report("instructions", manager.buffer), "step", "operator") == list(enumerate(expected))


def test_a_bundled_program_is_its_program():
    from executorch.devtools import BundledProgram
    from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
    from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer

    manager, (model, inputs) = exports.manager("views"), exports.case("views")
    bundle = BundledProgram(manager, [MethodTestSuite("forward", [MethodTestCase(inputs, model(*inputs))])])
    data = serialize_from_bundled_program_to_flatbuffer(bundle)
    assert list(report("tensors", data)) == list(report("tensors", manager.buffer))
    assert sum(pick(report("file_size", data), "size_bytes")) == len(data)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"models.py:{first + next(index for index, line in enumerate(lines) if text in line)}"


@pytest.mark.parametrize("name", ["cnn", "decoder", "cond", "loop"])
def test_a_live_program_has_the_files_figures(name):
    manager = exports.manager(name)
    columns = ("mem_id", "kind", "offset", "size_bytes", "first_step", "last_step")
    assert pick(report("tensors", manager), *columns) == pick(report("tensors", manager.buffer), *columns)


def test_a_live_program_adds_names_modules_and_lines():
    with et_perfetto.load(exports.manager("cnn")) as trace:
        convolutions = [row for row in trace.report("instructions") if "convolution" in row.operator]
        assert trace.report("tensors")[0].name == "image"
    assert pick(convolutions, "module") == ["stem", "blocks.0.conv", "blocks.1.conv"]
    assert convolutions[1].source == line_of(models.Residual.forward, "self.conv(x)")
    assert convolutions[1].node == "aten_convolution_default_1"
    state = [row for row in report("tensors", exports.manager("decoder")) if row.kind == "state"]
    assert pick(state[:2], "name", "module") == [("layers.0.keys", "layers.0"), ("layers.0.values", "layers.0")]


@pytest.mark.parametrize("name", ["cond", "loop"])
def test_a_live_program_names_the_nodes_inside_control_flow(name):
    rows = report("instructions", exports.manager(name))
    named = [(row.operator, row.node) for row in rows if row.node]
    assert all(operator.split("::")[1].split(".")[0] in node for operator, node in named)
    assert {"aten::tanh.out", "aten::sin.out", "aten::cos.out"} <= {operator for operator, _ in named}


def test_a_live_programs_weights_are_not_copied(tmp_path):
    manager = exports.lower(torch.export.export(torch.nn.Linear(2048, 2048), (torch.randn(1, 2048),)))
    et_perfetto.convert(PTE, output=tmp_path / "warm.pftrace")
    tracemalloc.start()
    et_perfetto.convert(manager, output=tmp_path / "model.pftrace")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2048 * 2048


def test_embedded_stack_traces_serve_without_a_record():
    data = exports.export("mlp", emit_stacktrace=True).buffer
    cumsum = next(row for row in report("instructions", data) if "cumsum" in row.operator)
    assert cumsum.source == line_of(models.Mlp.forward, "cumsum")
    assert set(pick(report("instructions", data, debug_info=False), "source")) == {None}
    debug_bytes = dict(pick(report("file_size", data, debug_info=False), "part", "size_bytes"))["debug_info"]
    assert debug_bytes == pytest.approx(len(data) - len(exports.manager("mlp").buffer), abs=200)


def test_files_need_no_torch(tmp_path):
    script = (
        "import sys, et_perfetto; et_perfetto.load(sys.argv[1]).summary();"
        "sys.exit(any(name in sys.modules for name in ('torch', 'executorch', 'viztracer')))"
    )
    assert subprocess.run([sys.executable, "-c", script, PTE.parent]).returncode == 0
