"""The warnings that a program will not load or run, held against the real runtime in both directions."""

import builders
import exports
import pytest
import ram_probe
import stored
import torch
import wheels
from executorch.exir import EdgeCompileConfig, schema, to_edge
from executorch.exir._serialize import _program
from executorch.exir._serialize._flatbuffer_program import _program_to_flatbuffer
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.exir.scalar_type import ScalarType
from executorch.runtime import Runtime
from kernel_calls import CHANNELS_LAST
from kernel_trials import in_a_child
from models import Function
from support import CORPUS, ROOT, cli, needs_corpus, pick
from torch import nn
from torch.export import Dim, export
from xnnpack_graphs import GraphBuilder, xnn

import et_perfetto
from et_perfetto.backends.graph_blob import root
from et_perfetto.backends.xnnpack import slots

INSTALLED = "{}.{}".format(*wheels.RELEASE)


def lowered(function, x, **options):
    return exports.lowered(function.eval() if isinstance(function, nn.Module) else function, x, **options).buffer


def check(*inputs, app=None, **assumed):
    return et_perfetto.check(*inputs, app=app, assume={"executorch": INSTALLED, **assumed})


def warnings(*inputs, **options):
    return [row for row in check(*inputs, **options) if row.status == "warning" and row.check != "plan"]


def failure(program, *inputs):
    """What the runtime logs if it cannot load or run the program, else None."""

    def run():
        loaded = Runtime.get().load_program(program)
        loaded.load_method("forward").execute(inputs)

    has_run, log = in_a_child(run)
    return None if has_run else log


def quoted(row):
    return row.detail.partition('logs "')[2].partition('"')[0]


def assert_agrees(program, kind, *inputs):
    """There is a warning exactly if the runtime fails, and the first quotes what it logs. Tells whether it fails."""
    log, found = failure(program, *inputs), warnings(program)
    assert set(pick(found, "check")) == ({kind} if log is not None else set()), (log, found)
    assert log is None or (quoted(found[0]) and quoted(found[0]) in log), (log, found)
    return log is not None


ROWS = torch.rand(4, 6)


@pytest.mark.parametrize(
    ("function", "fails"), [(lambda x: x.sort().values, True), (lambda x: x.topk(6).values, False)]
)
def test_an_operator_that_no_library_has(function, fails):
    assert assert_agrees(lowered(function, ROWS), "kernel", ROWS) == fails


def test_constants_in_the_old_place():
    current = exports.lowered(nn.Linear(6, 2), ROWS).buffer
    old = _program.deserialize_pte_binary(current).program
    old.constant_segment, old.segments = schema.SubsegmentOffsets(0, []), []
    old = _program_to_flatbuffer(old, constant_tensor_alignment=16).data
    assert assert_agrees(old, "version", ROWS) and not assert_agrees(current, "version", ROWS)
    assert not warnings(old, executorch="1.2")


def test_the_libraries_and_backends_to_link_are_listed():
    def needs(program):
        return next(row.detail for row in check(program) if row.check == "link")

    values = [builders.tensor(0, 16), builders.tensor(16, 16)]
    calls = [("quantized_decomposed::quantize_per_tensor", [0], 1), ("llama::update_cache", [0], 1)]
    assert "portable_ops_lib" in needs(ROOT / "examples/unet.pte")
    assert "XnnpackBackend" in needs(ROOT / "examples/xnnpack/classifier.pte")
    assert "custom_ops and quantized_ops_lib" in needs(builders.single(values, calls, arenas=[32]))


def image(*shape):
    return torch.rand(shape).to(memory_format=torch.channels_last)


BIAS = torch.rand(1, 4, 6, 6)
# The function, and whether it fails. None is for those that some releases take and others reject.
LAYOUTS = {
    "two dim orders": (lambda x: x + BIAS, True),
    "the remedy": (lambda x: x.contiguous() + BIAS, False),
    "one dim order": (lambda x: x.relu() * x.sigmoid(), False),
    "a number": (lambda x: x * 2, None),
    "a convolution": (nn.Sequential(nn.Conv2d(4, 4, 3), nn.ReLU(), nn.MaxPool2d(2)), False),
    "a pool": (nn.AvgPool2d(2), None),
    "a mean": (lambda x: x.mean((2, 3), keepdim=True), None),
    "a cat": (lambda x: torch.cat([x, x.exp()], 1), None),
    "a normalization": (nn.BatchNorm2d(4), True),
    "an upsampling": (nn.Upsample(scale_factor=2), False),
}


@pytest.mark.parametrize(("function", "fails"), LAYOUTS.values(), ids=LAYOUTS)
def test_dim_orders(function, fails):
    x = image(2, 4, 6, 6)
    assert fails in (assert_agrees(lowered(function, x), "dim order", x), None)


@pytest.mark.parametrize("shape", [(2, 4, 1, 1), (2, 1, 6, 6), (1, 1, 1, 1)])
def test_dim_orders_that_differ_only_in_name(shape):
    tensors = [builders.tensor(at * 1024, list(shape), dtype=ScalarType.FLOAT) for at in range(3)]
    for each, order in zip(tensors, [CHANNELS_LAST, range(4), range(4)], strict=True):
        each.dim_order = list(order)
    plan = builders.plan(tensors, [("aten::mul", [0, 1], 2)], arenas=[4096], inputs=[])
    assert_agrees(builders.program(plan, constants=[b""]), "dim order")


INDEX = torch.zeros(4, 2, dtype=torch.int32)
DTYPES = {
    "a narrow index": (lambda x: x.gather(1, INDEX), ROWS, True),
    "the remedy": (lambda x: x.gather(1, INDEX.long()), ROWS, False),
    "complex sine": (torch.sin, ROWS.to(torch.complex64), True),
    "a bfloat16 block": (nn.Sequential(nn.Linear(6, 6), nn.LayerNorm(6), nn.GELU()).bfloat16(), ROWS.bfloat16(), False),
    "integers": (lambda x: (x * 3 + x).cumsum(1).amax(0), ROWS.to(torch.int8), False),
}


@pytest.mark.parametrize(("function", "x", "fails"), DTYPES.values(), ids=DTYPES)
def test_dtypes(function, x, fails):
    edge = to_edge(
        export((function if isinstance(function, nn.Module) else Function(function)).eval(), (x,)),
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    assert assert_agrees(edge.to_executorch().buffer, "dtype", x) == fails


def with_a_kernel_of_1_6():
    values = [builders.tensor(0, 4, dtype=ScalarType.FLOAT), builders.tensor(16, 4, dtype=ScalarType.FLOAT)]
    values += [schema.Bool(False), builders.tensor(32, 4, dtype=ScalarType.LONG)]
    plan = builders.plan(values, [("aten::bucketize", [0, 1, 2, 2], 3)], arenas=[64], inputs=[])
    plan.operators[0].overload = "Tensor_out"
    return builders.program(plan, constants=[b""]), ()


def with_a_node_of_1_6():
    graph = GraphBuilder()
    graph.outputs.append(graph.unary(xnn.XNNGelu, graph.input(ROWS.shape)))
    program, blob = graph.program(), graph.blob()
    newer = bytearray(blob)
    graph = root(memoryview(newer), b"XH00", (b"XN01",))
    _, [place] = graph.all_children(slots.XNNGraph.XNODES)._locate(slots.XNode.XNODE_UNION_TYPE)
    graph.buffer.data[place] = 48
    return program.replace(blob, bytes(newer)), (ROWS,)


@pytest.mark.parametrize("build", [with_a_kernel_of_1_6, with_a_node_of_1_6])
def test_a_program_that_needs_a_newer_runtime(build):
    program, inputs = build()
    assert assert_agrees(program, "version", *inputs) == (wheels.RELEASE < (1, 6))
    [row] = warnings(program, executorch="1.5")
    assert "needs ExecuTorch 1.6" in row.detail and not warnings(program, executorch="1.6")


def test_a_kernel_s_newer_form_needs_its_release_but_an_older_one_passes():
    def convolution(argument_count):
        values = [builders.tensor(0, 16, dtype=ScalarType.CHAR), builders.tensor(16, 16, dtype=ScalarType.CHAR)]
        return builders.single(values, [("cortex_m::quantized_conv2d", [0] * (argument_count - 2), 1)], arenas=[32])

    [row] = warnings(convolution(15), executorch="1.3")
    assert "needs ExecuTorch 1.4" in row.detail and not warnings(convolution(15)) and not warnings(convolution(14))


WIDE = torch.rand(1, 2048, 2, 2)
CONSTANTS = {
    "prelu": (nn.PReLU(2048), True),
    "convolution": (nn.Conv2d(2048, 8, 1), False),
    "linear": (nn.Sequential(nn.Linear(2, 2048), nn.Sigmoid()), False),
    "numbers": (Function(lambda x: x.sigmoid() * 3 + 1), False),
}


@pytest.mark.parametrize(("model", "reads_in_place"), CONSTANTS.values(), ids=CONSTANTS)
def test_constants_that_the_weight_cache_frees(model, reads_in_place, tmp_path):
    (path := tmp_path / "model.pte").write_bytes(lowered(model, WIDE, xnnpack=True))
    assert pick(warnings(path, executorch="1.5"), "check") == ["known fault"] * reads_in_place
    assert not warnings(path, executorch="1.6")
    # A mapping that was freed cannot be read, which turns the garbage into a crash.
    for loader, weight_cache in [("mmap", True), ("mmap", False), ("buffer", True)]:
        try:
            crashed = not ram_probe.measure(path, loader=loader, weight_cache=weight_cache)
        except RuntimeError:
            crashed = True
        assert bool(warnings(path, loader=loader, weight_cache=weight_cache)) == crashed, (loader, weight_cache)


class Counter(nn.Module):
    def __init__(self, name="total"):
        super().__init__()
        self.name = name
        self.register_buffer(name, torch.zeros(4, 6))

    def forward(self, x):
        return getattr(self, self.name).add_(x) * 2


def two_methods(other, x, **config):
    methods = {"forward": export(Counter(), (ROWS,)), "other": export(other, (x,))}
    if "memory_planning_pass" not in config:
        config["passes"] = [InitializedMutableBufferPass(["total", "tally"])]
    return exports.lower(methods, **config).buffer, x


SHARING = {"memory_planning_pass": MemoryPlanningPass(share_mutable_buffers=True), "emit_mutable_buffer_names": True}
SIGMOID = Function(torch.sigmoid)
STATE = {
    "a larger method": (lambda: two_methods(SIGMOID, torch.rand(64, 64)), True),
    "one that ends below it": (lambda: two_methods(SIGMOID, torch.rand(1)), False),
    "another's state": (lambda: two_methods(Counter("tally"), ROWS), True),
    "the remedy": (lambda: two_methods(SIGMOID, torch.rand(64, 64), **SHARING), False),
}


@pytest.mark.parametrize(("build", "is_overwritten"), STATE.values(), ids=STATE)
def test_state_on_a_shared_buffer(build, is_overwritten):
    program, x = build()

    def second_result(is_interrupted):
        loaded = Runtime.get().load_program(program)
        forward, other = loaded.load_method("forward"), loaded.load_method("other")
        forward.execute([ROWS])
        if is_interrupted:
            other.execute([x])
        return forward.execute([ROWS])[0].clone()

    assert torch.equal(second_result(True), second_result(False)) != is_overwritten
    assert ("forward" in pick(warnings(program, app="python"), "method")) == is_overwritten
    assert not warnings(program, app="python", arenas="separate") and not warnings(program)


def test_state_that_methods_share_on_purpose_is_no_fault():
    assert not warnings(exports.shared_state_manager().buffer, app="python")


@pytest.mark.parametrize(
    ("bound", "stated", "longest_prompt"),
    [
        (15, {"get_max_seq_len": 16, "get_max_context_len": 64}, 16),
        (16, {"get_max_seq_len": 16, "get_max_context_len": 64}, 16),
        (8, {"get_max_seq_len": 16}, 15),
        # The runner refuses a prompt that leaves no room for an answer.
        (15, {"get_max_seq_len": 16, "get_max_context_len": 16}, 15),
        (None, {"get_max_seq_len": 16}, 15),
        (None, {"get_max_seq_len": 16, "enable_dynamic_shape": False}, 1),
    ],
)
def test_a_stated_length_beyond_the_input_s_bound(bound, stated, longest_prompt):
    shapes = bound and ({1: Dim("tokens", max=bound)},)
    exported = export(nn.Embedding(8, 4), (torch.ones(1, 2 if bound else 1, dtype=torch.long),), dynamic_shapes=shapes)
    program = exports.lower(exported, constant_methods={"enable_dynamic_shape": True, **stated}).buffer
    assert_agrees(program, "length", torch.ones(1, longest_prompt, dtype=torch.long))


def test_a_warning_travels_with_the_trace_and_fails_a_strict_check(tmp_path):
    (tmp_path / "model.pte").write_bytes(lowered(lambda x: x.sort().values.sort(0).values, ROWS))
    trace = et_perfetto.convert(tmp_path / "model.pte", output=tmp_path / "mailed.pftrace")

    direct, mailed, strict = cli("check", tmp_path / "model.pte"), cli("check", trace), cli("check", trace, "--strict")

    assert (direct.returncode, mailed.returncode, strict.returncode) == (0, 0, 1)
    assert direct.stdout == mailed.stdout and "aten::sort.values" in direct.stdout
    with et_perfetto.load(trace) as loaded:
        assert pick(loaded.query("SELECT * FROM et_obstacles"), "kind", "step", "calls") == [("kernel", 0, 2)]


def test_a_method_s_signature_is_what_the_runtime_says_with_the_model_s_keywords():
    class Model(nn.Module):
        def forward(self, x, *, mask, scale):
            return {"logits": x.relu(), "extras": [mask * 2, scale]}

    shapes = {"x": None, "mask": {0: Dim("rows", max=9)}, "scale": None}
    keywords = {"mask": torch.ones(3, 2, dtype=torch.int32), "scale": 4}
    exported = export(Model(), (image(2, 4, 6, 6),), keywords, dynamic_shapes=shapes)
    program = exports.lower(exported, constant_methods={"version": 3}).buffer

    rows = et_perfetto.report("signature", program)

    assert pick(rows, *rows.columns) == [
        ("forward", "input", 0, "input_0", "float32", "[2, 4, 6, 6]", 0, "[0, 2, 3, 1]"),
        ("forward", "input", 1, "mask", "int32", "[9, 2]", 1, "[0, 1]"),
        ("forward", "input", 2, "scale", "int", None, None, None),
        ("forward", "output", 0, "logits", "float32", "[2, 4, 6, 6]", 0, "[0, 2, 3, 1]"),
        ("forward", "output", 1, "extras.0", "int32", "[9, 2]", 1, "[0, 1]"),
        ("forward", "output", 2, "extras.1", "int", None, None, None),
        ("version", "output", 0, "output_0", "int", None, None, None),
    ]
    loaded = Runtime.get().load_program(program)
    meta = loaded.metadata("forward")
    assert (meta.num_inputs(), meta.num_outputs(), meta.input_tensor_meta(1).sizes()) == (3, 3, (9, 2))
    with et_perfetto.load(program) as trace:
        [signature] = trace.overview().signatures
        assert signature.inputs[1] == ("mask", "int32", "[9, 2]", True, "[0, 1]")
        sentence = "forward takes float32[2, 4, 6, 6] channels last, mask: up to int32[9, 2], scale: int; returns"
        assert sentence in " ".join(trace.summary().split())
        assert all("extras.0" in trace.summary(each) for each in ("json", "csv", "markdown"))


NONE, KERNEL, VERSION, LENGTH = set(), {"kernel"}, {"version"}, {"length"}
# What each gets under its usual app, on ExecuTorch 1.6 and on 1.5.
CORPUS_WARNINGS = {
    "open/app/ethos_persistent.pte": [NONE, VERSION],
    "open/app/tanh_gelu.pte": [NONE, VERSION],
    "open/app/tiny_llm.pte": [LENGTH, LENGTH],
    "open/app/tiny_llm_rope.pte": [LENGTH, LENGTH],
    "open/loading/mixed_layout.pte": [{"dim order"}, {"dim order"}],
    "open/loading/nokernel_sort.pte": [KERNEL, KERNEL],
    "open/loading/prelu_15.pte": [NONE, {"known fault"}],
    "plans/delegate_scratch_160.pte": [NONE, VERSION],
    "public/ambiq_tier1_ns.pte": [KERNEL, KERNEL],
    "public/et_2024_linear_no_const_segment.pte": [VERSION, VERSION],
}


@needs_corpus
def test_of_the_corpus_only_what_cannot_run_gets_a_warning():
    found = {}
    for path in sorted(CORPUS.rglob("*.pte")):
        if path.read_bytes()[4:6] == b"ET":
            settings = [{"executorch": "1.6"}, {"executorch": "1.5"}]
            if sum(bool(each.instructions) for each in stored.read(path.read_bytes()).methods) > 1:
                settings.append({"app": "python"})
            kinds = [set(pick(warnings(path, **each), "check")) for each in settings]
            if any(kinds):
                found[path.relative_to(CORPUS).as_posix()] = kinds
    assert found == CORPUS_WARNINGS
