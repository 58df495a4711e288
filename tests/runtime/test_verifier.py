"""Verdicts on plans, against what the real runtime computes."""

import itertools

import differential
import exports
import models
import pytest
import torch
import wheels
from builders import plan, program, single, tensor
from executorch.exir import schema
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.scalar_type import ScalarType
from support import CORPUS, SAMPLES, needs_corpus, pick, report, verdict
from torch._higher_order_ops.map import map as map_rows

import et_perfetto
from et_perfetto.query import maps

ROW = torch.tensor([1])


def floats(offset, *shape):
    made = tensor(offset, list(shape), dtype=ScalarType.FLOAT)
    made.dim_order = list(range(len(shape)))
    return made


def faults(data):
    return pick(report("overlaps", data), "severity", "kind")


@pytest.mark.parametrize(
    ("name", "status", "kind"),
    [
        ("alias_addmm", "FAIL", "on operand"),
        ("cadence_cat", "ok", None),
        ("cap_hides_error", "FAIL", "overwritten"),
        ("changed_view", "FAIL", "changed"),
        ("cond_chain", "ok", None),
        ("cond_view", "FAIL", "misplaced"),
        ("headroom_inplace", "ok", None),
        ("input_inplace_default", "ok", None),
        ("input_inplace_tight", "FAIL", "overwritten"),
        ("over_state", "FAIL", "overwritten"),
        ("state_view", "warning", "unwritten"),
    ],
)
def test_programs_that_lifetimes_alone_misjudge(name, status, kind):
    path = SAMPLES / "verdicts" / f"{name}.pte"
    rows = report("overlaps", path)
    assert verdict(path) == status
    assert kind in pick(rows, "kind") if kind else not rows
    assert all(row.effect and "xport" in row.remedy for row in rows)


@needs_corpus
def test_no_other_program_in_the_corpus_raises_an_alarm():
    paths = [path for path in CORPUS.glob("**/*pte") if "verdicts" not in path.parts and "lfs" not in path.name]
    alarms = {path.stem: status for path in paths if (status := verdict(path)) != "ok"}
    assert alarms == dict.fromkeys(("cond_twice", "inplace_clobber", "control"), "FAIL")


# In seed 197, ExecuTorch frees a tensor early and then copies it onto itself, which is harmless.
# In 419 only a changed input comes out wrong, and in 421 a delegate's output lies on its own argument.
@pytest.mark.parametrize("seed", [*range(14), 197, 419, 421])
def test_random_models_against_the_runtime(seed):
    assert differential.judge(seed, moves=4)


def two_conds(x, first, second, fix=lambda result: result):
    early = fix(torch.cond(first, torch.sin, torch.cos, (x,)))
    return early - torch.cond(second, torch.exp, torch.tanh, (x,))


def cond_then_loop(x, first, second, fix=lambda result: result):
    return map_rows(lambda row: row.tanh() + row, fix(torch.cond(first, torch.sin, torch.cos, (x,))))


def cond_view(x, first, second):
    return torch.cond(first, torch.sin, torch.cos, (x,)).view(-1) + 1


def changed_under_a_view(x, first, second):
    base = x.sin()
    return base.view(-1).index_put((ROW,), x[0, :1]).cos() + base.sum()


class StateView(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(2, 32))

    def forward(self, x, first, second):
        self.cache.index_put_((torch.tensor([0, 1]),), x[:2])
        return x.sin() @ self.cache.view(32, 2)


def outcome(model, **config):
    """Whether the runtime agrees with PyTorch on every path, and the verdicts from the file and the live program."""
    model = model if isinstance(model, torch.nn.Module) else models.Function(model)
    torch.manual_seed(0)
    runs = [(*models.matrix(), *map(torch.tensor, path)) for path in itertools.product([True, False], repeat=2)]
    manager = exports.lower(torch.export.export(model, runs[0]), **config)
    is_right = differential.close(differential.run(manager.buffer, runs, 1), [model(*inputs) for inputs in runs])
    return is_right, verdict(manager.buffer), verdict(manager), manager


@pytest.mark.parametrize("model", [two_conds, cond_then_loop])
def test_copying_a_conds_result_is_a_remedy(model):
    *before, manager = outcome(model)
    assert before == [False, "FAIL", "FAIL"] and ".clone()" in report("overlaps", manager)[0].remedy
    assert outcome(lambda *inputs: model(*inputs, fix=torch.clone))[:3] == (True, "ok", "ok")


@pytest.mark.parametrize(
    ("model", "reinplace"),
    [(cond_view, False), (changed_under_a_view, True), (StateView(), True)],
    ids=["of a cond", "changed in place", "of state"],
)
def test_copying_views_is_a_remedy(model, reinplace):
    *before, manager = outcome(model, run_reinplace_pass=reinplace)
    if reinplace and wheels.RELEASE >= (1, 6):
        # That release is the other remedy.
        assert before == [True, "ok", "ok"]
    else:
        assert before == [False, "FAIL", "FAIL"] and "remove_view_copy=False" in report("overlaps", manager)[0].remedy
    assert outcome(model, run_reinplace_pass=reinplace, remove_view_copy=False)[:3] == (True, "ok", "ok")


def test_the_tight_planner_is_a_remedy_for_a_misplaced_view_of_state(recwarn):
    planner = MemoryPlanningPass(et_perfetto.tight_planner)
    after = outcome(StateView(), run_reinplace_pass=True, memory_planning_pass=planner)
    assert after[:3] == (True, "ok", "ok")
    assert any("default plan is unsound" in str(each.message) for each in recwarn) == (wheels.RELEASE < (1, 6))


@pytest.mark.parametrize(("second_predicate", "expected"), [(1, []), (2, [("error", "overwritten")])])
def test_two_conds_on_one_predicate_take_the_same_arm(second_predicate, expected):
    """The first cond's then arm overwrites the input, and only the second cond's else arm reads it."""
    values = [tensor(0, 16), schema.Bool(True), schema.Bool(True), tensor(8, 16), tensor(32, 16), schema.Bool(False)]
    built = plan(values, [("aten::zeros", [], 3), ("aten::sin", [0], 4)], arenas=[48], inputs=[0, 1, 2])
    overwrite, read = built.chains[0].instructions
    skip_first, skip_second, skip_else = (
        schema.Instruction(schema.JumpFalseCall(*jump)) for jump in ((1, 2), (second_predicate, 4), (5, 5))
    )
    built.chains[0].instructions = [skip_first, overwrite, skip_second, skip_else, read]
    assert faults(program(built)) == expected


def test_a_conds_result_may_be_cloned_onto_itself():
    def model(x, first, second):
        early = torch.cond(first, torch.sin, torch.cos, (x,))
        return torch.cond(second, torch.clone, torch.clone, (early,)) * early

    assert outcome(model)[:3] == (True, "ok", "ok")


@pytest.mark.parametrize("steps", [0, 1])
def test_a_fault_that_only_the_caller_meets_is_drawn_inside_the_method(steps):
    calls = [("aten::sin", [0], 1)][:steps]
    data = single([floats(0, 4), floats(16, 4), floats(32, 4)], calls, arenas=[48], outputs=[2])
    with et_perfetto.load(data) as trace:
        assert pick(trace.report("overlaps"), "kind", "read_step") == [("unwritten", steps)]
        [marker] = trace.query("SELECT ts FROM slice WHERE category = 'et_conflict'")
        [lifetimes] = trace.query("SELECT max(ts + dur) AS finish FROM slice WHERE category = 'et_tensor'")
        assert marker.ts < lifetimes.finish
        [drawn] = maps.contents(trace._session)
        [mark] = drawn.conflicts
        assert mark.first_step == mark.last_step == drawn.subject.last_step


def test_a_hundred_conds_are_not_two_to_the_hundred_paths():
    values = [tensor(0, 16), tensor(16, 1, dtype=ScalarType.BOOL)]
    built = plan(values, [("aten::sin", [0], 0)], arenas=[64], inputs=[0, 1])
    instructions = built.chains[0].instructions = []
    for _ in range(100):
        first, step = len(built.values), len(instructions)
        built.values += map(schema.EValue, [schema.Bool(True), tensor(32, 16), tensor(32, 16), schema.Bool(False)])
        built.inputs.append(first)
        instructions += map(
            schema.Instruction,
            [
                schema.JumpFalseCall(first, step + 3),
                schema.KernelCall(0, [0, first + 1, first + 1]),
                schema.JumpFalseCall(first + 3, step + 4),
                schema.KernelCall(0, [0, first + 2, first + 2]),
            ],
        )
    assert verdict(program(built)) == "ok"
    # Only the last cond's then arm writes this one.
    built.outputs = [first + 1]
    assert faults(program(built)) == [("error", "unwritten")]


@pytest.mark.parametrize(
    ("operator", "expected"),
    [("aten::sin", []), ("aten::flip", [("error", "on operand")]), ("my::kernel", [("warning", "on operand")])],
)
def test_a_result_on_its_dying_argument_is_judged_by_the_kernel_table(operator, expected):
    values = [floats(0, 4, 4), floats(64, 4, 4), floats(64, 4, 4)]
    assert faults(single(values, [("aten::cos", [0], 1), (operator, [1], 2)], arenas=[128], outputs=[2])) == expected


@pytest.mark.parametrize(("arguments", "expected"), [([0, 1], []), ([1, 0], [("error", "overwritten")])])
def test_a_copy_onto_its_own_source_loses_nothing(arguments, expected):
    values = [floats(0, 4, 4), floats(64, 4, 4), floats(64, 4, 4), floats(128, 4, 4)]
    calls = [("aten::cos", [0], 1), ("aten::copy", arguments, 2), ("aten::add", [1, 2], 3)]
    assert faults(single(values, calls, arenas=[192], outputs=[3])) == expected


def test_a_result_on_an_argument_that_is_read_later_is_an_error():
    values = [floats(0, 4, 4), floats(0, 4, 4), floats(64, 4, 4)]
    [row] = report("overlaps", single(values, [("aten::sin", [0], 1), ("aten::add", [0, 1], 2)], arenas=[128]))
    assert pick([row], "severity", "step", "read_step", "overlap_bytes", "problem") == [
        ("error", 0, 1, 64, "sin overwrites input_0")
    ]


def test_state_must_survive_until_the_next_run():
    values = [tensor(0, 16), tensor(16, 16), tensor(32, 16), tensor(0, 16)]
    data = single(values, [("aten::add", [0, 1], 2), ("aten::sin", [2], 3)], arenas=[48], inputs=[1], outputs=[3])
    [row] = report("overlaps", data)
    assert (row.severity, row.read_step) == ("error", 2) and "next run" in row.effect


def test_inputs_that_share_bytes():
    values = [tensor(0, 16), tensor(8, 16), tensor(32, 16)]
    data = single(values, [("aten::add", [0, 1], 2)], arenas=[48], inputs=[0, 1])
    assert pick(report("overlaps", data), "severity", "step", "overlap_bytes") == [("error", -1, 8)]


def test_a_tensor_that_leaves_its_arena():
    data = single([tensor(0, 64), tensor(64, 80)], [("aten::sin", [0], 1)], arenas=[128])
    assert pick(report("overlaps", data), "tensor", "other_tensor", "overlap_bytes") == [("sin", None, 16)]
    assert verdict(data) == "FAIL"


def test_kernel_scratch_on_an_operand():
    values = [tensor(0, 32, dtype=ScalarType.CHAR), tensor(16, 32), tensor(64, 32, dtype=ScalarType.CHAR)]
    assert faults(single(values, [("cortex_m::conv", [0, 1], 2)], arenas=[96])) == [("error", "on operand")]


def test_warnings_never_crowd_out_an_error():
    count = 1_100
    values = [*[tensor(0, 16)] * (count + 1), tensor(8, 16), tensor(32, 16)]
    calls = [("my::kernel", [index], index + 1) for index in range(count)]
    calls += [("aten::zeros", [], count + 1), ("aten::add", [count, count + 1], count + 2)]
    with et_perfetto.load(single(values, calls, arenas=[48], outputs=[count + 2])) as trace:
        severities = pick(trace.report("overlaps"), "severity")
        assert (severities.count("warning"), severities.count("error")) == (1_000, 1)
        assert trace.check()[0].status == "FAIL"


def cadence(second_offset, slice_offset):
    """Two results that a cat joins where they lie, and rows 2 and 3 of the cat."""
    values = [floats(128, 2, 4), floats(0, 2, 4), floats(second_offset, 2, 4), schema.TensorList([1, 2])]
    values += [
        schema.Int(0),
        floats(0, 4, 4),
        schema.Int(2),
        schema.Int(4),
        floats(slice_offset, 2, 4),
        floats(64, 2, 4),
    ]
    calls = [("aten::sin", [0], 1), ("aten::cos", [0], 2), ("aten::_cat_nop", [3, 4], 5)]
    calls += [("aten::_slice_copy_nop", [5, 4, 6, 7], 8), ("aten::add", [8, 1], 9)]
    return single(values, calls, arenas=[160], outputs=[9])


def test_kernels_that_copy_nothing_need_their_data_in_place():
    with et_perfetto.load(cadence(32, 32)) as trace:
        [room] = trace.report("headroom")
        assert not trace.report("overlaps") and trace.report("peak_usage")[0].peak_live_bytes == 96
        assert pick(trace.query("SELECT * FROM et_aligned_peaks"), "aligned_peak_bytes") == [96]
        assert room.tight_planner_bytes == room.planned_bytes
    assert faults(cadence(96, 32)) == faults(cadence(32, 16)) == [("error", "misplaced")]


def test_a_trace_from_before_the_verifier_is_never_plainly_ok():
    assert verdict(SAMPLES / "v1-timed.pftrace.gz") == "warning"
    assert verdict(SAMPLES / "v1-conflict.pftrace.gz") == "FAIL"
