"""The table of kernel facts, held against the real runtime."""

import math
import re
from importlib.resources import files

import numpy as np
import pytest
from kernel_calls import (
    CALLS,
    CHANNELS_LAST,
    IMAGE,
    LARGE,
    Placement,
    annotated,
    aten,
    like,
    pytorch_agrees,
    same_bits,
    shapes_at_run_time,
    tensor,
)

from et_perfetto.backends import cortex_m
from et_perfetto.model.kernels import (
    FACTS,
    PROVEN,
    SIZINGS,
    Overwrite,
    Sizing,
    facts_that_apply,
    may_run_in_place,
    overwrite,
)
from et_perfetto.model.overlap_rules import Overlap
from et_perfetto.model.program import TensorValue

SAFE, UNSAFE, UNKNOWN = Overwrite.SAFE, Overwrite.UNSAFE, Overwrite.UNKNOWN
PROVEN_OPERATORS = sorted({operator for fact in FACTS if fact.evidence == PROVEN for operator in fact.kernels})


def placements(call):
    """Each result on each tensor argument: at its start, a little before and after it, and well inside."""
    for position, operand in enumerate(call.arguments):
        if not isinstance(operand, TensorValue) or (call.results is None and position == 0):
            continue
        for index in range(len(call.results or [None])):
            # Not so far in that it lands on another thread's share, where the outcome is a race.
            for shift in sorted({0, -8, 8, min(operand.size // 16 * 8, 1024)}):
                placement = Placement(call, position, shift, index)
                if -placement.result.size < shift < operand.size:
                    yield placement


def facts(placement):
    """What the table says, whether or not it is given the call's arguments."""
    call, position = placement.call, placement.position
    overlaps = [Overlap(placement.operand, placement.result, arguments) for arguments in ((), call.arguments)]
    return [fact for overlap in overlaps for fact in facts_that_apply(annotated(call.operator), position, overlap)]


@pytest.mark.parametrize("operator", PROVEN_OPERATORS)
def test_the_runtime_bears_out_every_fact(operator):
    judged = [(each, found) for call in CALLS[operator] for each in placements(call) if (found := facts(each))]

    outcomes = same_bits([placement for placement, _ in judged])

    for (placement, found), right in zip(judged, outcomes, strict=True):
        assert {fact.verdict for fact in found} == {SAFE if right else UNSAFE}, placement
    for fact in FACTS:
        tried = {placement.position for placement, found in judged if fact in found}
        assert tried == set(fact.kernels.get(operator, ())), f"no sample call proves {fact.rule.__name__}"


X, SQUARE, LAST = tensor((9, 11)), tensor((4, 4)), tensor(IMAGE, order=CHANNELS_LAST)
BYTES = like(X, "int8")


@pytest.mark.parametrize(
    ("operator", "position", "operand", "result", "verdict"),
    [
        ("aten::tanh.out", 0, X, X, SAFE),
        ("aten::tanh.out", 0, X._replace(dim_order=()), X, SAFE),
        ("aten::tanh.out", 0, X._replace(dynamic=True), X._replace(dynamic=True), SAFE),
        ("aten::tanh.out", 0, LAST, LAST, SAFE),
        ("aten::tanh.out", 0, LAST, tensor(IMAGE), UNKNOWN),
        ("aten::tanh.out", 0, X, X._replace(offset=16), UNSAFE),
        ("aten::tanh.out", 0, X._replace(offset=16), X, UNKNOWN),
        ("aten::tanh.out", 0, SQUARE, SQUARE._replace(offset=16), UNKNOWN),
        ("aten::add.out", 1, tensor((11,)), X, UNSAFE),
        ("aten::add.out", 1, tensor(()), X, UNKNOWN),
        ("aten::lt.Tensor_out", 0, X, like(X, "bool"), UNKNOWN),
        ("aten::slice_copy.Tensor_out", 0, X, X._replace(dynamic=True), UNKNOWN),
        ("aten::native_layer_norm.out", 0, X, tensor((9, 1)), UNKNOWN),
        ("aten::addmm.out", 1, SQUARE, SQUARE, UNSAFE),
        ("aten::mm.out", 0, X, tensor((9, 1)), UNKNOWN),
        ("aten::permute_copy.out", 0, X, tensor((11, 9)), UNSAFE),
        ("aten::permute_copy.out", 0, tensor((1, 9)), tensor((9, 1)), SAFE),
        ("aten::flip.out", 0, X, X, UNSAFE),
        ("aten::flip.out", 0, tensor((1,)), tensor((1,)), UNKNOWN),
        ("aten::index_put_", 2, X, X, UNKNOWN),
        ("cortex_m::quantized_add.out", 4, BYTES, BYTES, SAFE),
        ("cortex_m::quantize_per_tensor.out", 0, X, BYTES, SAFE),
        ("cortex_m::quantize_per_tensor.out", 0, X, like(X, "int16"), UNKNOWN),
        ("cortex_m::dequantize_per_tensor.out", 0, BYTES, X, UNSAFE),
        ("custom::relu.out", 0, X, X, UNKNOWN),
    ],
)
def test_verdicts_from_shapes_alone(operator, position, operand, result, verdict):
    assert overwrite(annotated(operator), position, operand, result) == verdict


COLUMN, GROWING = tensor((9, 1)), LAST._replace(dynamic=True)
ANY, STOCK, CADENCE = (False, ()), (True, ()), (True, ("cadence::quantized_relu.out",))


@pytest.mark.parametrize(
    ("operator", "arguments", "allowed"),
    [
        ("aten::tanh.out", [X, X, X], [ANY, STOCK]),
        ("aten::sin.out", [X, X, X], [ANY, STOCK, CADENCE]),
        ("aten::flip.out", [X, [0], X, X], []),
        ("custom::sin.out", [X, X, X], []),
        ("aten::mul.out", [LAST] * 4, [ANY, STOCK]),
        ("aten::mul.out", [LAST, GROWING, LAST, LAST], []),
        ("aten::cumsum.out", [X, 0, None, X, X], [STOCK, CADENCE]),
        ("cortex_m::quantized_add.out", [BYTES] * 4, [STOCK, CADENCE]),
        ("aten::native_layer_norm.out", [X, [11], None, None, 0.1, X, COLUMN, COLUMN, [None] * 3], [STOCK]),
        ("aten::native_layer_norm.out", [COLUMN, [1], None, None, 0.1, COLUMN, COLUMN, COLUMN, [None] * 3], []),
    ],
)
def test_a_rewrite_may_use_only_what_holds_for_the_libraries(operator, arguments, allowed):
    first = arguments[0]
    for stock_kernels, beside in (ANY, STOCK, CADENCE):
        call = annotated(operator, beside)
        is_allowed = may_run_in_place(call, 0, first, first, arguments, stock_kernels=stock_kernels)
        assert is_allowed == ((stock_kernels, beside) in allowed)


@pytest.mark.parametrize("fact", [each for each in FACTS if each.binds_any_kernel], ids=lambda each: each.rule.__name__)
def test_pytorch_itself_takes_each_result_that_any_kernel_must(fact):
    for operator, positions in fact.kernels.items():
        placed = (Placement(call, position) for call in CALLS[operator] for position in positions)
        allowed = [each for each in placed if fact in facts(each) and each.operand.size < 4096]
        outcomes = {pytorch_agrees(each) for each in allowed}
        # The dim order copies are ExecuTorch's own names for clone and _to_copy.
        assert outcomes - {None} == {True} or operator.startswith("dim_order_ops"), operator


@pytest.mark.parametrize("operator", sorted(set(SIZINGS) - {"aten::copy_"}))
def test_a_dynamic_result_takes_the_size_that_the_table_says(operator):
    """Each call has roomy bounds for its result, which the kernel must then cut down."""
    calls = [each for each in CALLS[operator] if each.results[0].size < 4096 and each.results[0].shape]
    assert calls
    for call, shape in zip(calls, shapes_at_run_time(calls), strict=True):
        operands = [each.shape for each in call.arguments if isinstance(each, TensorValue)]
        if SIZINGS[operator] is Sizing.FIRST_COUNT:
            assert math.prod(shape) == math.prod(operands[0])
        else:
            assert shape == np.broadcast_shapes(*operands[: None if SIZINGS[operator] is Sizing.BROADCAST else 1]), call


def convolution(groups):
    x, weight = tensor((1, 4, 7, 7)), tensor((4, 4 // groups, 1, 1))
    return aten("convolution", x, weight, None, (1, 1), (0, 0), (1, 1), False, (0, 0), groups, out=x)


@pytest.mark.parametrize(
    ("right", "wrong", "verdicts"),
    [
        (convolution(groups=4), convolution(groups=1), [UNKNOWN, UNSAFE]),
        (
            aten("permute_copy", SQUARE, (0, 1), out=SQUARE),
            aten("permute_copy", SQUARE, (1, 0), out=SQUARE),
            [UNKNOWN, UNSAFE],
        ),
        (aten("roll", X, (9,), (0,), out=X), aten("roll", X, (1,), (0,), out=X), [UNKNOWN, UNSAFE]),
        (
            aten("mul", LAST, LAST, out=LAST),
            aten("mul", LAST, tensor((1, 3, 1, 1), order=CHANNELS_LAST), out=LAST),
            [SAFE, UNKNOWN],
        ),
    ],
    ids=["convolution", "permute_copy", "roll", "channels_last"],
)
def test_only_the_other_arguments_tell_some_right_calls_from_wrong_ones(right, wrong, verdicts):
    both = [Placement(right, 0), Placement(wrong, 0)]

    assert same_bits(both) == [True, False]
    assert overwrite(annotated(right.operator), 0, both[0].operand, both[0].result) == UNKNOWN
    assert [
        overwrite(annotated(each.call.operator), 0, each.operand, each.result, each.call.arguments) for each in both
    ] == verdicts


def test_every_permission_is_also_tried_on_a_tensor_large_enough_for_threads():
    for fact in FACTS:
        if fact.verdict == SAFE and fact.evidence == PROVEN:
            for operator in fact.kernels:
                tried = (each for call in CALLS[operator] for each in placements(call))
                large = (each for each in tried if math.prod(each.operand.shape) > 2 * 32768)
                assert any(fact in facts(each) for each in large), operator


def test_facts_read_from_source_name_real_tensor_arguments():
    declarations = files("executorch.backends.cortex_m.ops").joinpath("operators.yaml").read_text("utf-8")
    schemas = dict(re.findall(r"- func: ([^(]+)\((.*)\) ->", declarations))
    assert {fact.evidence for fact in FACTS} == {PROVEN}
    for fact in cortex_m.FACTS:
        for operator, positions in fact.kernels.items():
            arguments = schemas[operator].split(", ")
            assert all(arguments[position].startswith("Tensor ") for position in positions), operator


@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (1, 1), LARGE])
def test_odd_calls_get_a_verdict(shape):
    x = tensor(shape)._replace(dim_order=(7,))
    for fact in (*FACTS, *cortex_m.FACTS):
        for operator, positions in fact.kernels.items():
            for arguments in [(), (x, *[(5, -9)] * 8), (x, *[()] * 8), (x, *[0] * 8), (x, *[x] * 8)]:
                assert overwrite(annotated(operator), positions[0], x, x, arguments) in Overwrite
