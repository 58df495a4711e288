"""The proof of a rewrite: it objects to each kind of fault in an order or a placement, and accepts what is right."""

import dataclasses
from collections import Counter

import exports
import pytest
import rewrites
from builders import program, single, tensor
from executorch.exir import schema
from proof_cases import COS, DIAMOND, MM, MUL, SIN, accepts, apart, built, exported_layers, method, objects, square
from rewrites import difference, edited, first_difference, objection, optimized, reserialized
from stored import read
from support import CORPUS, ROOT, needs_corpus

VERDICTS = ROOT / "tests" / "samples" / "verdicts"


# Bytes


def test_tensors_may_move_and_independent_steps_may_swap():
    accepts(DIAMOND, order=[1, 0, 2], values=[0, 2, 1, 3], offsets={1: 512, 3: 0})


def test_a_lifetime_cut_short():
    objects(DIAMOND, "step 2 (aten::mul.out) finds what step 1 (aten::cos.out) left in value 2", offsets={2: 64})
    objects(DIAMOND, "step 1 (aten::cos.out) finds what step 0", offsets={1: 0})
    accepts(DIAMOND, order=[1, 0, 2], offsets={1: 0})


def test_one_lost_element_is_enough():
    data = single([tensor(0, 8), tensor(9, 8), tensor(18, 8)], [(SIN, [0], 1), (COS, [0], 2)], arenas=[32], outputs=[1])
    accepts(data, offsets={2: 17})
    objects(data, "the end of the run finds what step 1", offsets={2: 16})


def test_dependent_steps_swapped():
    objects(DIAMOND, "finds bytes that nothing wrote", order=[0, 2, 1])


def test_inputs_on_each_other():
    objects(built(apart(3), [(SIN, [1], 2)], inputs=[0, 1]), "at the start of the run", offsets={0: 64})


def test_a_view_left_behind():
    data = built([*apart(2), square(64), square(128)], [(SIN, [0], 1), (COS, [2], 3)])
    objects(data, "in value 2", offsets={1: 512})
    accepts(data, offsets={1: 512, 2: 512})


def test_a_dynamic_view_keeps_its_base_alive():
    values = [*apart(2), schema.IntList([]), square(None), square(128), square(192)]
    data = built(
        values, [(SIN, [0], 1), ("executorch_prim::et_view.default", [1, 2, 3]), (COS, [0], 4), (MUL, [3, 4], 5)]
    )
    accepts(data, offsets={1: 512}, order=[0, 2, 1, 3])
    objects(data, "in value 3", offsets={4: 64})
    objects(data, "depends on value 3", order=[0, 2, 3, 1])


def test_a_reader_moved_past_an_in_place_change():
    data = built(apart(4), [(SIN, [0], 1), (COS, [1], 2), ("aten::relu_", [1], 1), (MUL, [1, 2], 3)])
    objects(data, "step 1 (aten::cos.out) finds what step 2", order=[0, 2, 1, 3])


def test_kernels_that_copy_nothing_need_their_parts_in_place():
    data = (VERDICTS / "cadence_cat.pte").read_bytes()
    objects(data, "in value 3", offsets={1: 1024, 2: 0})
    accepts(data, offsets={0: 0, 1: 2048, 2: 3072, 3: 2048, 6: 0})


# What does not pass through an arena


def test_a_scalar_read_before_it_is_set():
    values = [square(0), schema.Int(0), schema.Int(0), square(64)]
    data = built(values, [("aten::sym_size.int", [0, 1, 2]), ("aten::mul.Scalar_out", [0, 2, 3, 3])])
    objects(data, "depends on value 2", order=[1, 0])


@pytest.mark.parametrize("dynamism", [schema.TensorShapeDynamism.STATIC, schema.TensorShapeDynamism.DYNAMIC_BOUND])
def test_a_shape_is_known_once_its_tensor_is_made_and_outlives_its_bytes(dynamism):
    values = [square(0), square(64, shape_dynamism=dynamism), schema.Int(0), schema.Int(0), square(128)]
    data = built(values, [(SIN, [0], 1), ("aten::sym_size.int", [1, 2, 3]), (COS, [0], 4)], outputs=[3, 4])
    accepts(data, order=[0, 2, 1], offsets={4: 64})
    early = difference(data, edited(data, order=[1, 0, 2]), [1, 0, 2])
    assert "depends on value 1" in early if dynamism else early is None


@pytest.mark.parametrize("operator", ["aten::rand", "aten::native_dropout", "mine::count"])
def test_calls_with_hidden_effects_keep_their_order(operator):
    data = built(apart(4), [(operator, [], 1), (operator, [], 2), (SIN, [0], 3)], outputs=[1, 2, 3])
    objects(data, "effects that the file does not show", order=[1, 0, 2])
    accepts(data, order=[0, 2, 1])


@pytest.mark.parametrize("changed", [square(0), square(None), square(None, data_buffer_idx=1)], ids=range(3))
def test_an_unknown_kernel_may_change_any_argument(changed):
    steps = [("mine::update", [0], 1), (SIN, [0], 2)]
    inputs = [] if changed.data_buffer_idx else [0]
    data = built([changed, *apart(3)[1:]], steps, inputs=inputs, outputs=[1, 2], constants=[b"", bytes(64)])
    objects(data, "step 0 (mine::update.out)", order=[1, 0])


def test_the_callers_tensors_may_be_one():
    data = built([square(None), square(0), square(None)], [(SIN, [0], 1), ("aten::ones", [], 2)], outputs=[1, 2])
    objects(data, "the caller's tensors", order=[1, 0])


def test_any_argument_of_an_unknown_delegate_may_be_an_output():
    data = built(apart(5), [("delegate:Npu", 0, 1, 2), (SIN, [0], 3), (MUL, [1, 2], 4)], outputs=[3, 4])
    accepts(data, offsets={1: 512, 2: 576})
    objects(data, "value 0 now shares bytes with value 1", offsets={1: 0})
    objects(data, "now shares bytes", offsets={1: 128})
    objects(data, "step 0 (delegate:Npu)", order=[1, 0, 2])


def test_an_argument_of_an_unknown_delegate_may_be_a_view_of_what_lies_there():
    data = built([*apart(2), square(64), square(128)], [(SIN, [0], 1), ("delegate:Npu", 0, 2, 3)])
    objects(data, "in value 2", offsets={2: 512})


@pytest.mark.parametrize("is_read_later", [True, False])
def test_an_output_of_an_unknown_delegate_need_not_keep_the_dead_bytes_under_it(is_read_later):
    values = [square(0), square(256, side=8), square(64), square(256), square(640), square(768)]
    steps = [("aten::repeat", [0], 1), (SIN, [1], 2), ("delegate:Npu", 2, 3, 4), (MUL, [4 - is_read_later, 4], 5)]
    data = built(values, steps)
    found = difference(data, edited(data, offsets={3: 128}))
    assert found is None if is_read_later else "in value 3" in found


def test_a_kernel_that_adds_to_its_result_needs_the_same_bytes_there():
    gradient = "aten::max_pool2d_with_indices_backward.grad_input"
    data = built([*apart(2), square(64)], [("aten::zeros", [], 1), (gradient, [0, 2, 2])])
    objects(data, "in value 2", offsets={2: 512})


# In place


@pytest.mark.parametrize(
    ("operator", "reads", "is_safe"),
    [
        (MUL, [1, 0], True),
        (MUL, [1, 1], True),
        (MUL, [1, 2], True),
        (MM, [1, 0], False),
        ("aten::slice_scatter", [1, 0], True),
        ("aten::slice_scatter", [1, 1], False),
        ("aten::slice_scatter", [1, 2], False),
        ("mine::mul", [1, 0], False),
    ],
)
def test_a_result_on_an_operand_must_be_safe_for_every_argument_there(operator, reads, is_safe):
    data = built([*apart(2), square(64), square(128)], [(SIN, [0], 1), (operator, reads, 3)])
    found = difference(data, edited(data, offsets={3: 64}), stock_kernels=True)
    assert found is None if is_safe else "now shares bytes" in found


def test_in_place_needs_the_same_start_and_a_known_library():
    data = built([square(0), square(80), square(160)], [(SIN, [0], 1), ("aten::tanh", [1], 2)])
    objects(data, "now shares bytes", offsets={2: 96})
    assert difference(data, edited(data, offsets={2: 80})) is None
    for_cadence = reserialized(data, lambda each: setattr(each.execution_plan[0].operators[0], "name", "cadence::sin"))
    assert "now shares bytes" in difference(for_cadence, edited(for_cadence, offsets={2: 80}))


def test_an_overlap_that_nothing_is_known_of_stays_as_it_is():
    data = built([*apart(2), square(64)], [(SIN, [0], 1), ("mine::step", [1], 2)])
    accepts(data, offsets={1: 512, 2: 512})
    objects(data, "no longer shares", offsets={2: 512})


def test_scratch_has_bytes_of_its_own():
    data = built([square(0), tensor(64, 64), square(128)], [("cortex_m::quantized_conv2d", [0, 1], 2)])
    accepts(data, offsets={1: 512})
    objects(data, "now shares bytes", offsets={1: 0})
    objects(data, "now shares bytes", offsets={1: 128})


# State


def with_state(name="forward", state=0, size=1024):
    values = [square(state), *(square(offset) for offset in (128, 192, 256))]
    steps = [(MUL, [0, 1], 2), ("aten::copy_", [0, 2], 0), (SIN, [1], 3)]
    return method(values, steps, inputs=[1], name=name, size=size)


def test_state_may_move_but_must_reach_the_next_run():
    data = program(with_state())
    accepts(data, offsets={0: 512})
    objects(data, "the end of the run finds what step 2", offsets={3: 0})
    objects(data, "finds", order=[1, 0, 2])


def test_state_that_nothing_names_is_kept():
    data = built(apart(3), [(SIN, [1], 2)], inputs=[1])
    objects(data, "the end of the run", offsets={2: 0})
    objects(data, "the state in value 0 is gone", values=[1, 2])


def test_state_that_methods_can_share_stays_where_it_is():
    data = program(with_state(), with_state("decode"))
    assert "which decode may share, has moved" in objection(data, edited(data, offsets={0: 512}))
    accepts(data, offsets={3: 512})


def test_a_method_that_spared_the_state_of_another_still_does():
    other = method(apart(2), [(SIN, [0], 1)], name="other")
    data = program(with_state(state=512), other)
    assert "no longer safe" in objection(data, edited(data, method=1, offsets={1: 512}))
    assert "no longer safe" in objection(data, edited(data, offsets={0: 64}))
    accepts(data, method=1, sizes={1: 128})
    accepts(data, offsets={0: 320})
    accepts(program(with_state(state=0), other), offsets={0: 512})


# Arenas


def test_bounds_and_alignment():
    objects(DIAMOND, "leaves arena 1", sizes={1: 255})
    objects(DIAMOND, "not aligned to 64", offsets={3: 544})
    accepts(DIAMOND, sizes={1: 256})


def test_lost_padding():
    delegated = exports.lower(exported_layers(), xnnpack=True).buffer
    objects(delegated, "a delegate needs 64", sizes={1: read(delegated).methods[0].arena_sizes[1] - 16})


# Control flow


def cond(first, if_true, if_false, target, predicate=1, never=2):
    """Each arm is (steps, its result). The cond starts at step `first`."""
    second = first + len(if_true[0]) + 3
    return [
        schema.JumpFalseCall(predicate, second),
        *if_true[0],
        schema.MoveCall(if_true[1], target),
        schema.JumpFalseCall(never, second + len(if_false[0]) + 1),
        *if_false[0],
        schema.MoveCall(if_false[1], target),
    ]


BRANCHES = built(
    [square(0), schema.Bool(True), schema.Bool(False), *apart(6)[1:]],
    [(SIN, [0], 3), *cond(1, ([(SIN, [0], 5)], 5), ([(COS, [0], 6)], 6), 4), (MUL, [3, 4], 7)],
    inputs=[0, 1],
)


def test_the_arms_of_a_cond_may_share_its_slot():
    accepts(BRANCHES, offsets={5: 128, 6: 128})
    accepts(BRANCHES, offsets={4: 64})


@pytest.mark.parametrize("arm_result", [5, 6])
def test_a_fault_on_one_path_only(arm_result):
    objects(BRANCHES, f"left in value {arm_result}, in place of", offsets={arm_result: 64})


def test_a_result_in_place_on_one_path_only():
    data = reserialized(BRANCHES, lambda each: setattr(each.execution_plan[0].operators[-1], "name", MM))
    objects(data, "now shares bytes", offsets={7: 256})
    accepts(BRANCHES, offsets={7: 256})


def test_a_fault_in_the_second_turn_only():
    count = ("executorch_prim::add.Scalar", [1, 2, 1]), ("executorch_prim::eq.Scalar", [1, 3, 4])
    values = [square(0), schema.Int(0), schema.Int(1), schema.Int(5), schema.Bool(False), *apart(4)[1:]]
    data = built(values, [(SIN, [0], 5), (COS, [5], 6), (SIN, [6], 7), *count, schema.JumpFalseCall(4, 1)])
    objects(data, "in a later turn finds what step 2", offsets={7: 64})
    accepts(data, offsets={7: 0})


def test_the_rows_of_earlier_turns_survive():
    stack = dataclasses.replace(square(512), sizes=[2, 4, 4], dim_order=[0, 1, 2])
    count = ("executorch_prim::add.Scalar", [1, 2, 1]), ("executorch_prim::eq.Scalar", [1, 3, 4])
    values = [square(0), schema.Int(0), schema.Int(1), schema.Int(2), schema.Bool(False), stack, *apart(3)[1:]]
    body = [(SIN, [0], 6), (COS, [6], 7), ("executorch_prim::et_copy_index.tensor", [5, 7, 1]), *count]
    data = built(values, [*body, schema.JumpFalseCall(4, 0)], outputs=[5])
    objects(data, "in a later turn", offsets={6: 512})
    accepts(data, offsets={5: 256})


def test_control_flow_keeps_its_order():
    [old] = read(BRANCHES).methods
    order = [7, *range(7)]
    new = dataclasses.replace(old, instructions=[old.instructions[step] for step in order])
    assert "its order changed" in first_difference(old, new, order)


@pytest.mark.parametrize("shares_a_predicate", [False, True])
def test_paths_are_not_listed(shares_a_predicate):
    conds = 200
    values, steps = [square(0), schema.Bool(False), *[schema.Bool(True)] * conds], []
    source = 0
    for number in range(conds):
        slot = len(values)
        values += [square(64 + 128 * (number % 2) + offset) for offset in (0, 0, 64)]
        arms = ([(SIN, [source], slot + 1)], slot + 1), ([(COS, [source], slot + 2)], slot + 2)
        steps += cond(len(steps), *arms, slot, predicate=2 if shares_a_predicate else 2 + number, never=1)
        source = slot
    data = built(values, steps, inputs=[0, *range(2, 2 + conds)], outputs=[0, source])
    assert difference(data, edited(data, offsets={source + 1: 512})) is None
    assert "the end of the run finds" in difference(data, edited(data, offsets={source - 2: 0}))


# Repairs


@pytest.mark.parametrize(
    ("name", "offsets"),
    [("alias_addmm", {3: 512}), ("over_state", {2: 512}), ("cond_view", {10: 512, 11: 512, 12: 512, 14: 512})],
)
def test_a_repair_is_held_against_what_was_meant(name, offsets):
    data = (VERDICTS / f"{name}.pte").read_bytes()
    repaired = edited(data, offsets=offsets, sizes={1: 1024})
    assert objection(data, repaired, repaired=True) is None
    assert difference(data, repaired)
    assert difference(data, data, as_meant=True)
    assert "the verifier finds an error" in objection(data, data)


def test_a_repair_must_hold_on_both_arms():
    data = (VERDICTS / "cond_view.pte").read_bytes()
    assert "in value 14" in difference(data, edited(data, offsets={11: 128}), as_meant=True)


def test_a_repair_does_not_guess():
    lost_view = (VERDICTS / "state_view.pte").read_bytes()
    assert "that nothing wrote" in difference(lost_view, lost_view, as_meant=True)
    update = built([*apart(2), square(0)], [(MUL, [0, 1], 2)], inputs=[1])
    assert "does not tell" in difference(update, edited(update, offsets={2: 512}), as_meant=True)


# Against the real runtime, and on real programs


def test_no_accepted_mutation_of_a_random_model_changes_its_outputs():
    counts = sum((rewrites.judge(seed, mutations=20) for seed in range(4)), Counter())
    assert min(counts["accepted"], counts["refused"]) > 10, counts


def shifted(old):
    tensors = {
        value: each._replace(offset=each.offset + 128 * bool(each.mem_id)) for value, each in old.tensors.items()
    }
    sizes = {mem_id: size + 128 for mem_id, size in old.arena_sizes.items()}
    return dataclasses.replace(old, tensors=tensors, arena_sizes=sizes)


@needs_corpus
def test_every_sound_program_equals_itself_wherever_it_lies():
    unsound = {"cond_twice", "inplace_clobber", "control"}
    paths = [path for path in CORPUS.glob("**/*pte") if "verdicts" not in path.parts and "lfs" not in path.name]
    for path in (each for each in paths if each.stem not in unsound):
        data = path.read_bytes()
        assert objection(data, data) is None, path
        for old in read(data).methods:
            assert first_difference(old, shifted(old), range(len(old.instructions))) is None, path


@needs_corpus
@pytest.mark.parametrize("name", ["cond_twice", "inplace_clobber"])
def test_stock_plans_that_compute_wrongly_are_repaired(name):
    data = (CORPUS / "plans" / f"{name}.pte").read_bytes()
    assert difference(data, data, as_meant=True)
    assert optimized(data)[1] is None
