"""Each thing that `optimize` and its proof take on trust, tried at its edge on the real runtime."""

import functools

import differential
import exports
import pytest
import random_apps
import torch
from builders import program
from differential import assert_same_bits
from executorch.exir import schema
from executorch.exir.passes import MemoryPlanningPass
from executorch.runtime import Runtime
from exports import lowered
from proof_cases import COS, MUL, SIN, built, method, square
from rewrites import edited, objection
from stored import read
from support import ROOT, cli, pick, report, verdict

import et_perfetto
from et_perfetto.analysis.plan import equal_sizes, sharing

SAMPLES = ROOT / "tests" / "samples" / "rewrite"
ROWS = {0: torch.export.Dim("rows", min=1, max=16)}


@pytest.fixture
def rewritten(tmp_path):
    def rewrite(data, **options):
        rows = et_perfetto.optimize(data, output=tmp_path / "small.pte", force=True, **options)
        assert "could not be proven" not in " ".join(rows.notes)
        return (tmp_path / "small.pte").read_bytes(), rows

    return rewrite


def sample(name):
    calls = torch.load(SAMPLES / f"{name}.pt", weights_only=True)
    named = [(call[0], call[1:]) if isinstance(call[0], str) else ("forward", call) for call in calls]
    return (SAMPLES / f"{name}.pte").read_bytes(), named


@pytest.mark.parametrize("stock_kernels", [False, True])
@pytest.mark.parametrize("name", ["two_acc_small", "two_rnn", "bc_mask"])
def test_saved_calls_give_the_same_bits_from_a_smaller_program(rewritten, name, stock_kernels):
    data, calls = sample(name)
    small, rows = rewritten(data, stock_kernels=stock_kernels)
    assert all(row.after_bytes < row.before_bytes for row in rows[:-1])
    assert_same_bits(data, small, calls)
    assert_same_bits(data, rewritten(small)[0], calls)


@pytest.mark.parametrize("seed", range(8))
def test_random_apps(seed):
    assert differential.judge_app(seed)["app: compared"]


# One buffer for all methods


def counter(name, state, first, size):
    """Adds its input's sine to its state, which starts as zeros, and returns the cosine of that."""
    values = [square(state), *(square(first + 64 * index) for index in range(4)), schema.Int(1), schema.Bool(False)]
    steps = [(SIN, [1], 2), ("aten::add", [0, 2, 5], 3), (COS, [3], 4), ("aten::copy_", [0, 3, 6], 0)]
    return method(values, steps, inputs=[1], outputs=[4], name=name, size=size)


def helper(size, *offsets):
    steps = [("aten::tanh", [index], index + 1) for index in range(len(offsets) - 1)]
    return method([square(offset) for offset in offsets], steps, name="helper", size=size)


def in_turns(*names):
    torch.manual_seed(0)
    return [(name, (torch.randn(4, 4),)) for name in names * 3]


@pytest.mark.parametrize(
    "other",
    [
        helper(128, 0, 64),
        helper(1024, 0, 960),
        helper(1040, 0, 64),
        helper(4096, 0, 2048, 3072),
        helper(64, 0),
        helper(2048, 1984),
        counter("helper", 1088, 0, 2048),
        counter("helper", 1024, 256, 2048),
        counter("helper", 512, 0, 576),
    ],
    ids=[
        "beyond its arena",
        "just beyond its arena",
        "across the end of its arena",
        "in a gap",
        "beyond a method with no instructions",
        "below a method with no instructions",
        "beside its state",
        "on its state",
        "beyond its state",
    ],
)
def test_state_that_survived_another_method_still_does(rewritten, other):
    data = program(counter("forward", 1024, 0, 2048), other, constants=[b""])
    small, rows = rewritten(data)
    assert rows[0].after_bytes < rows[0].before_bytes
    assert_same_bits(data, small, in_turns("forward", "helper") + in_turns("helper", "helper", "forward"))


def test_state_under_the_unwritten_slot_of_a_cond_is_spared(rewritten):
    values = [square(0), schema.Bool(True), schema.Bool(False), square(1024), square(2048), square(3072)]
    arms = [(SIN, [0], 4), schema.MoveCall(4, 3), schema.JumpFalseCall(2, 6), (COS, [0], 5), schema.MoveCall(5, 3)]
    other = method(values, [schema.JumpFalseCall(1, 4), *arms], outputs=[3], name="helper", size=4096)
    data = program(counter("forward", 1024, 0, 2048), other, constants=[b""])
    assert_same_bits(data, rewritten(data)[0], in_turns("forward", "helper"))


def test_an_output_that_is_planned_on_the_state_of_another_method_stays_there(rewritten):
    data = program(counter("forward", 1024, 0, 2048), helper(2048, 0, 512, 1024), constants=[b""])
    calls = in_turns("helper", "forward")
    separate, shared = (differential.run_in_turns(data, calls, one_buffer) for one_buffer in (False, True))
    assert not differential.same_bits(separate, shared)
    assert_same_bits(data, rewritten(data)[0], calls)
    assert "leaves an output" in objection(data, edited(data, method=1, offsets={2: 128}))


def test_the_states_of_two_methods_neither_meet_nor_part():
    apart = program(counter("forward", 1024, 0, 2048), counter("helper", 1088, 0, 2048))
    assert "no longer safe" in objection(apart, edited(apart, method=1, offsets={0: 1024}))
    together = program(counter("forward", 1024, 0, 2048), counter("helper", 1024, 0, 2048))
    moved = edited(edited(together, offsets={0: 512}), method=1, offsets={0: 768})
    assert "has moved" in objection(together, moved)


def test_an_arena_of_state_alone_stays_as_it_is(rewritten):
    forward = counter("forward", 256, 0, 2048)
    forward.values[0].val.allocation_info.memory_id = 2
    forward.non_const_buffer_sizes.append(512)
    small, [first, second, _] = rewritten(program(forward, constants=[b""]))
    assert first.after_bytes < first.before_bytes and second.after_bytes == 512
    assert [row.offset for row in report("tensors", small) if row.kind == "state"] == [256]


def test_a_repaired_method_that_grows_still_spares_state(rewritten):
    unsound = method([square(0), square(0)], [("aten::mm", [0, 0], 1)], name="helper", size=64)
    data = program(counter("forward", 64, 128, 512), unsound, constants=[b""])
    small, _ = rewritten(data, repair=True)
    calls = in_turns("forward", "helper")
    assert differential.same_bits(
        *(differential.run_in_turns(small, calls, one_buffer) for one_buffer in (False, True))
    )


# Dynamic sizes


def sized(*counts):
    return [("forward", tuple(torch.randn(each, 32) for each in rows)) for rows in counts]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x.sin() + y.cos(),
        lambda x, y: torch.where(x > 0, x.sin(), y.cos()),
        lambda x, y: (x.sin() * 2).clone() * (x.cos() + y),
        lambda x, y: x.sin().expand(y.shape[0], 32).tanh() * y,
        lambda x, y: x.softmax(1).to(torch.int32) + y.to(torch.int32),
    ],
    ids=["add", "where", "derived", "expand", "cast"],
)
def test_sizes_that_the_file_does_not_tie_may_each_be_1(rewritten, function):
    data = lowered(function, torch.randn(16, 32), torch.randn(16, 32), dynamic_shapes=((ROWS, ROWS),)).buffer
    calls = sized((16, 16), (1, 16), (16, 1), (1, 1), (1, 3), (5, 5))
    assert_same_bits(data, rewritten(data, stock_kernels=True)[0], calls, ways=[False])


def test_sizes_that_are_provably_equal_still_work_in_place(rewritten):
    def gated(x):
        wide = x.repeat(1, 8)
        return (wide * wide.sigmoid() + wide.tanh() * 3).sum(1)

    data = lowered(gated, torch.randn(16, 32), dynamic_shapes=((ROWS,),)).buffer
    small, [row, _] = rewritten(data)
    assert row.in_place_bytes and row.after_bytes < 2.2 * 16 * 256 * 4 and verdict(small) == "ok"
    assert_same_bits(data, small, sized((16,), (1,), (2,), (0,)), ways=[False])


def test_an_unknown_kernel_may_resize_its_argument():
    def dynamic(offset):
        return square(offset, shape_dynamism=schema.TensorShapeDynamism.DYNAMIC_BOUND)

    for between, is_proven in (("aten::tanh", True), ("mine::shrink", False)):
        steps = [(SIN, [0], 1), (between, [1], 2), (MUL, [0, 1], 3)]
        data = built([dynamic(64 * index) for index in range(4)], steps, outputs=[2, 3])
        assert (objection(data, edited(data, offsets={3: 64})) is None) == is_proven


def test_check_warns_of_a_result_on_an_argument_that_may_be_broadcast():
    data, calls = sample("bc_mask")
    in_place = (SAMPLES / "bc_mask.in_place.pte").read_bytes()
    outputs = [differential.run_in_turns(each, calls, one_buffer=False) for each in (data, in_place)]
    assert not differential.same_bits(*outputs)
    assert (verdict(data), verdict(in_place)) == ("ok", "warning")
    assert "now shares bytes" in objection(data, in_place)


# Kernel libraries


def test_what_rests_on_executorchs_own_loops_needs_stock_kernels(rewritten, tmp_path):
    data = lowered(lambda x: x.repeat(16, 1).softmax(1).cumsum(1).sum(0), x := torch.randn(8, 32)).buffer
    (_, [plain, _]), (small, [stock, _]) = (rewritten(data, stock_kernels=each) for each in (False, True))
    assert not plain.in_place_bytes and stock.in_place_bytes
    assert pick(report("headroom", data), "optimized_bytes") == [plain.after_bytes]
    assert "now shares bytes" in objection(data, small) and objection(data, small, stock_kernels=True) is None
    assert_same_bits(data, small, [("forward", (x,))])
    assert_same_bits(data, rewritten(small)[0], [("forward", (x,))])
    (tmp_path / "model.pte").write_bytes(data)
    assert cli("optimize", tmp_path / "model.pte", "-o", "-", "--stock-kernels", text=False).stdout == small


# Slack, padding and alignment


@pytest.mark.parametrize("slack", [0, 1, 3, 12, 52, 64, 5001])
def test_spare_bytes_at_the_end_cost_neither_the_saving_nor_the_padding(rewritten, slack):
    data = random_apps.with_slack((SAMPLES / "pad_naive.pte").read_bytes(), slack)
    small, [row, _] = rewritten(data)
    tensors = report("tensors", small)
    assert row.after_bytes < row.before_bytes and all(each.offset % 16 == 0 for each in tensors)
    assert row.after_bytes - max(each.offset + each.size_bytes for each in tensors) >= 64
    assert_same_bits(data, small, [("forward", (torch.randn(1, 3, 7, 7),))], ways=[False])


@pytest.mark.parametrize(("alignment", "slack"), [(16, 1), (16, 4), (64, 16), (64, 3), (1, 0)])
def test_spare_bytes_say_nothing_of_the_alignment(rewritten, alignment, slack):
    def odd(x):
        return ((x.repeat(3, 1) > 0).float().sin() * (x[:1, :5] < 0).double().sum()).flip(0).sum(0)

    data = lowered(odd, x := torch.randn(3, 7), memory_planning_pass=MemoryPlanningPass(alignment=alignment)).buffer
    small, [row, _] = rewritten(data := random_apps.with_slack(data, slack))
    assert row.after_bytes < row.before_bytes
    for each in report("tensors", small):
        assert each.offset % max(alignment, getattr(torch, each.dtype).itemsize) == 0
    assert_same_bits(data, small, [("forward", (x,))])
    if alignment > 1:
        [output] = read(data).methods[0].outputs
        misaligned = edited(data, offsets={output: 8192 + alignment // 2}, sizes={1: 16384})
        assert "not aligned" in objection(data, misaligned)


# Outputs that are fed back


def run_feeding_back(data):
    """Passes the second output on as it lies in the arena, as a C++ caller of `Module` does."""
    forward = Runtime.get().load_program(data).load_method("forward")._method
    torch.manual_seed(0)
    hidden, results = torch.zeros(4, 4), []
    for _ in range(3):
        forward.set_inputs([torch.randn(4, 4), hidden])
        forward.execute()
        result, hidden = forward.get_outputs(clone_outputs=False)
        results.append(result.clone())
    return results


def test_an_output_that_could_be_passed_straight_back_still_can(rewritten):
    steps = [(MUL, [0, 0], 2), ("aten::maximum", [2, 1], 3), (COS, [3], 4), ("aten::tanh", [4], 5)]
    data = built([square(64 * index) for index in range(6)], steps, inputs=[0, 1], outputs=[5, 4], constants=[b""])
    small, [row, _] = rewritten(data)
    assert row.after_bytes < row.before_bytes
    assert differential.same_bits(run_feeding_back(small), run_feeding_back(data))
    on_first_input = edited(data, offsets={4: 0})
    assert not differential.same_bits(run_feeding_back(on_first_input), run_feeding_back(data))
    assert "can no longer be passed back as value 1" in objection(data, on_first_input)


# The comparison on this machine, with the rewriter and the proof both made to take the same wrong thing on trust


@pytest.fixture
def no_proof(monkeypatch):
    monkeypatch.setattr("et_perfetto.rewrite.proof.objections", lambda *_, **__: [])


def assert_comparison_objects(data, tmp_path, where):
    with pytest.raises(et_perfetto.RewriteError, match=f"gave other outputs after the rewrite {where}"):
        et_perfetto.optimize(data, output=tmp_path / "small.pte", compare_outputs=True)
    assert not list(tmp_path.iterdir())


def test_the_comparison_sees_state_that_is_lost_on_one_buffer(tmp_path, monkeypatch, no_proof):
    monkeypatch.setattr(sharing, "duties", lambda methods: {each.name: sharing.Duties() for each in methods})
    assert_comparison_objects(sample("two_acc_small")[0], tmp_path, "with all methods on one buffer")


@pytest.mark.parametrize("is_selected", [True, False], ids=["by a mask", "by an input's size"])
def test_the_comparison_sees_a_size_of_1_that_is_broadcast(tmp_path, monkeypatch, no_proof, is_selected):
    def all_operands(stored, accesses):
        return {(step, value) for step, access in enumerate(accesses) for value in access.reads}

    monkeypatch.setattr(equal_sizes, "find", all_operands)
    inputs = torch.randn(16, 32), torch.randn(16, 32)
    independent = functools.partial(
        lowered, lambda x, y: (x.sin() + y.cos()).sum(1), *inputs, dynamic_shapes=((ROWS, ROWS),)
    )
    assert_comparison_objects(sample("bc_mask")[0] if is_selected else independent(), tmp_path, "at small sizes")


def test_the_comparison_passes_over_an_original_that_loses_its_state_on_one_buffer(tmp_path):
    data = program(counter("forward", 1024, 0, 2048), helper(2048, 0, 1024, 64), constants=[b""])
    rows = et_perfetto.optimize(data, output=tmp_path / "small.pte", compare_outputs=True)
    assert "forward was not compared with all methods on one buffer" in rows.notes[-2]
    assert "8 runs are bit-identical" in rows.notes[-1]


def test_the_comparison_passes_over_sizes_that_a_delegate_takes_but_was_not_made_for(tmp_path):
    layers = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.Linear(32, 32)).requires_grad_(False)

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = layers

        def forward(self, x):
            return self.layers[1](self.layers[0](x).cumsum(0).erf().cumsum(1)).erf().tan()

    exported = torch.export.export(Model(), (torch.randn(16, 32),), dynamic_shapes=(ROWS,))
    data = exports.lower(exported, xnnpack=True).buffer
    rows = et_perfetto.optimize(data, output=tmp_path / "small.pte", compare_outputs=True, stock_kernels=True)
    assert "with small sizes" in rows.notes[-1]
