"""The table of kernel facts: whether a kernel may write its result over an argument.

A fact gives a verdict on some arguments of some kernels, under a rule about how the bytes overlap:

    x = TensorValue("float32", (8, 8), size=256, mem_id=1, offset=0)
    overwrite("aten::relu.out", 0, x, x)                      # SAFE
    overwrite("aten::mm.out", 0, x, x)                        # UNSAFE
    overwrite("aten::relu.out", 0, x._replace(offset=16), x)  # UNKNOWN: no fact applies

The facts describe ExecuTorch 1.5. tests/test_kernels.py runs each one that is marked PROVEN.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from math import prod
from typing import NamedTuple

from .program import TensorValue


class Overwrite(Enum):
    """What happens when a kernel's result shares bytes with one of its arguments."""

    SAFE = "safe"
    UNSAFE = "unsafe"
    UNKNOWN = "unknown"


class Overlap(NamedTuple):
    """A result that shares bytes with `operand`, one of the call's `arguments`. Those may be left out."""

    operand: TensorValue
    result: TensorValue
    arguments: Sequence[object] = ()


class Fact(NamedTuple):
    """A verdict on the overlaps that `rule` admits."""

    verdict: Overwrite
    rule: Callable[[Overlap], bool]
    # The positions of the arguments that it covers, by operator.
    kernels: dict[str, tuple[int, ...]]
    # PROVEN, or where the kernels' source lies in ExecuTorch's repository.
    evidence: str
    libraries: tuple[str, ...]


def overwrite(
    operator: str, position: int, operand: TensorValue, result: TensorValue, arguments: Sequence[object] = ()
) -> Overwrite:
    """Judges a result that overlaps the kernel's argument at `position`, or an item of the list there.

    `arguments` settles what shapes cannot, such as whether a square permute_copy moves anything. It holds the call's
    arguments in the schema's order, as TensorValues, ints, bools and sequences of ints, with None for any other.
    """
    facts = facts_that_apply(operator, position, Overlap(operand, result, arguments))
    return facts[0].verdict if facts else Overwrite.UNKNOWN


def is_listed(operator: str) -> bool:
    """Whether the table has any fact about this kernel."""
    return any(operator in fact.kernels for fact in FACTS)


def facts_that_apply(operator: str, position: int, overlap: Overlap) -> list[Fact]:
    """The facts whose rules admit this overlap. They never disagree."""
    return [fact for fact in FACTS if position in fact.kernels.get(operator, ()) and fact.rule(overlap)]


# Geometry

# A loop may load this many elements before it stores one, so a shorter tensor can come out right by luck.
_LONGEST_VECTOR = 64
# With fewer elements overwritten than this, ordinary data may hide the damage.
_TELLING_OVERLAP = 16


def _count(tensor: TensorValue) -> int:
    return prod(tensor.shape)


def _width(tensor: TensorValue) -> int:
    return tensor.size // max(_count(tensor), 1)


def _long_dims(tensor: TensorValue) -> list[int]:
    """The sizes of its dimensions, without those of size 1."""
    return [size for size in tensor.shape if size != 1]


def _layout(tensor: TensorValue) -> list[tuple[int, int]]:
    """(dimension, size) in memory order. As in broadcasting, dimensions count from the end and size 1 is ignored."""
    rank = len(tensor.shape)
    order = tensor.dim_order if sorted(tensor.dim_order) == list(range(rank)) else range(rank)
    return [(dim - rank, tensor.shape[dim]) for dim in order if tensor.shape[dim] != 1]


def _contiguous(tensor: TensorValue) -> bool:
    return _layout(tensor) == sorted(_layout(tensor))


def _same_start(overlap: Overlap) -> bool:
    return overlap.result.offset == overlap.operand.offset


def _starts_inside(overlap: Overlap) -> bool:
    """The first element written lands on the operand."""
    return 0 <= overlap.result.offset - overlap.operand.offset < overlap.operand.size


def _integers(overlap: Overlap, position: int) -> list[int] | None:
    """The integer or the list of integers at `position`, or None if it is not known."""
    argument = overlap.arguments[position] if position < len(overlap.arguments) else None
    items = argument if isinstance(argument, list | tuple) else [argument]
    integers = [item for item in items if isinstance(item, int)]
    return integers if len(integers) == len(items) else None


def _dims(overlap: Overlap, position: int) -> list[int] | None:
    """The operand's dimensions that the argument at `position` names, counted from 0, or None if it is not known."""
    dims, rank = _integers(overlap, position), len(overlap.operand.shape)
    return None if dims is None or rank == 0 else [dim % rank for dim in dims]


# Rules that permit


def _anywhere(overlap: Overlap) -> bool:
    return True


def _same_bytes(overlap: Overlap) -> bool:
    operand, result = overlap.operand, overlap.result
    return _same_start(overlap) and operand.size == result.size and operand.dtype == result.dtype


def _same_elements(overlap: Overlap) -> bool:
    """Each element of the result lies exactly on the operand's element with the same index."""
    operand, result = overlap.operand, overlap.result
    return _same_start(overlap) and operand.size == result.size and _layout(operand) == _layout(result)


def _same_contiguous_elements(overlap: Overlap) -> bool:
    return _same_elements(overlap) and overlap.operand.shape == overlap.result.shape and _contiguous(overlap.result)


def _same_elements_in_step(overlap: Overlap) -> bool:
    """Once any argument is broadcast, these kernels read by strides but write in sequence.

    The two orders agree only in contiguous tensors. Equal bounds on dynamic sizes count as equal sizes, because
    export does not let a dynamic dimension broadcast.
    """
    shapes = {argument.shape for argument in overlap.arguments if isinstance(argument, TensorValue)}
    return _same_elements(overlap) and (_contiguous(overlap.result) or shapes == {overlap.result.shape})


def _narrows_to_bytes(overlap: Overlap) -> bool:
    """One forward loop never catches up with its input. A compiler may reorder wider stores, but not byte stores."""
    return _same_start(overlap) and _layout(overlap.operand) == _layout(overlap.result) and _width(overlap.result) == 1


def _slices_nothing_off(overlap: Overlap) -> bool:
    """A slice whose start is computed at run time has its operand's bounds, yet moves elements."""
    return _same_bytes(overlap) and not overlap.result.dynamic


def _moves_nothing(overlap: Overlap) -> bool:
    return _same_bytes(overlap) and len(_long_dims(overlap.operand)) <= 1


# Rules that forbid


def _runs_ahead(overlap: Overlap) -> bool:
    """A forward loop stores over elements that it has yet to load: its result starts later, or is wider."""
    operand, result = overlap.operand, overlap.result
    if _layout(operand) != _layout(result) or _count(operand) <= _LONGEST_VECTOR or not _starts_inside(overlap):
        return False
    if _same_start(overlap):
        return result.size > operand.size
    shared = operand.offset + operand.size - result.offset
    return result.size >= operand.size and shared >= _TELLING_OVERLAP * _width(operand)


def _broadcast_from_start(overlap: Overlap) -> bool:
    """The first results replace an operand that later ones need. Some kernels load a single element beforehand."""
    operand, result = overlap.operand, overlap.result
    return _same_start(overlap) and operand.dtype == result.dtype and 1 < _count(operand) < _count(result)


def _left_factor_is_reused(overlap: Overlap) -> bool:
    """Each column of a product reads the whole left factor."""
    return _starts_inside(overlap) and _count(overlap.operand) > 1 and prod(overlap.result.shape[-1:]) > 1


def _right_factor_is_reused(overlap: Overlap) -> bool:
    """Each row of a product reads the whole right factor."""
    return _starts_inside(overlap) and _count(overlap.operand) > 1 and prod(overlap.result.shape[-2:-1]) > 1


def _channels_share_input(overlap: Overlap) -> bool:
    """Two output channels of a convolution read the same input channel. A depthwise one can come out right."""
    operand, result = overlap.operand, overlap.result
    if not _same_start(overlap) or min(len(operand.shape), len(result.shape)) < 3 or result.shape[1] < 2:
        return False
    if groups := _integers(overlap, 8):
        return groups[0] < result.shape[1]
    return operand.shape[1] % result.shape[1] != 0


def _rearranges_in_place(overlap: Overlap) -> bool:
    """The geometry at which a kernel that moves elements one by one must lose some."""
    return _same_bytes(overlap) and _contiguous(overlap.operand) and _contiguous(overlap.result)


def _reorders_dims(overlap: Overlap, order: list[int] | None) -> bool:
    if order is None:
        moved = _long_dims(overlap.operand) != _long_dims(overlap.result)
    else:
        long = [dim for dim in order if overlap.operand.shape[dim] != 1]
        moved = long != sorted(long)
    return moved and _rearranges_in_place(overlap)


def _permutes(overlap: Overlap) -> bool:
    return _reorders_dims(overlap, _dims(overlap, 1))


def _transposes(overlap: Overlap) -> bool:
    first, second = _dims(overlap, 1), _dims(overlap, 2)
    if not first or not second:
        return _reorders_dims(overlap, None)
    swapped = {first[0]: second[0], second[0]: first[0]}
    return _reorders_dims(overlap, [swapped.get(dim, dim) for dim in range(len(overlap.operand.shape))])


def _transposes_matrix(overlap: Overlap) -> bool:
    return _rearranges_in_place(overlap) and len(_long_dims(overlap.operand)) == 2


def _flips(overlap: Overlap) -> bool:
    shape, dims = overlap.operand.shape, _dims(overlap, 1)
    moved = min(shape, default=1) > 1 if dims is None else any(shape[dim] > 1 for dim in dims)
    return moved and _rearranges_in_place(overlap)


def _rolls(overlap: Overlap) -> bool:
    shifts, dims = _integers(overlap, 1), _dims(overlap, 2)
    if not shifts or not dims or not _count(overlap.operand):
        return False
    totals = [0] * len(overlap.operand.shape)
    for dim, shift in zip(dims, shifts, strict=False):
        totals[dim] += shift
    moved = any(total % size for total, size in zip(totals, overlap.operand.shape, strict=True))
    return moved and _rearranges_in_place(overlap)


def _changes_dim_order(overlap: Overlap) -> bool:
    operand, result = overlap.operand, overlap.result
    return _same_bytes(overlap) and operand.shape == result.shape and _layout(operand) != _layout(result)


# Kernels


def _kernels(namespace: str, names: str, *positions: int) -> dict[str, tuple[int, ...]]:
    return {f"{namespace}::{name}": positions for name in names.split()}


# Nearly any change to an operand of these shows in the result.
_UNARY_ARITHMETIC = _kernels(
    "aten",
    """
    abs.out acos.out acosh.out add.Scalar_out asin.out asinh.out atan.out atanh.out bitwise_not.out cos.out cosh.out
    div.Scalar_out elu.out erf.out exp.out expm1.out gelu.out leaky_relu.out log.out log10.out log1p.out log2.out
    logit.out mul.Scalar_out neg.out pow.Tensor_Scalar_out reciprocal.out relu.out rsqrt.out rsub.Scalar_out
    sigmoid.out sin.out sinh.out sqrt.out sub.Scalar_out tan.out tanh.out
    """,
    0,
) | _kernels("aten", "pow.Scalar_out", 1)
_BINARY_ARITHMETIC = _kernels("aten", "add.out atan2.out div.out mul.out pow.Tensor_Tensor_out sub.out", 0, 1)

# These round, compare or select, so a damaged operand can still give the right result.
_OTHER_UNARY = _kernels(
    "aten",
    """
    bitwise_and.Scalar_out bitwise_left_shift.Tensor_Scalar_out bitwise_or.Scalar_out
    bitwise_right_shift.Tensor_Scalar_out bitwise_xor.Scalar_out ceil.out clamp.out div.Scalar_mode_out eq.Scalar_out
    floor.out fmod.Scalar_out ge.Scalar_out gt.Scalar_out hardtanh.out isinf.out isnan.out le.Scalar_out
    logical_not.out lt.Scalar_out ne.Scalar_out remainder.Scalar_out round.out sign.out trunc.out _conj_physical.out
    """,
    0,
)
_OTHER_BINARY = _kernels(
    "aten",
    """
    bitwise_and.Tensor_out bitwise_left_shift.Tensor_out bitwise_or.Tensor_out bitwise_right_shift.Tensor_out
    bitwise_xor.Tensor_out div.out_mode eq.Tensor_out floor_divide.out fmod.Tensor_out ge.Tensor_out gt.Tensor_out
    le.Tensor_out logical_and.out logical_or.out logical_xor.out lt.Tensor_out masked_fill.Scalar_out maximum.out
    minimum.out ne.Tensor_out remainder.Tensor_out
    """,
    0,
    1,
)
_TERNARY = _kernels("aten", "clamp.Tensor_out where.self_out", 0, 1, 2)

# These call memcpy. C leaves equal pointers undefined there, but GCC and Clang need every C library to accept them.
_PLAIN_COPIES = _kernels(
    "aten",
    """
    alias_copy.out clone.out detach_copy.out expand_copy.out lift_fresh_copy.out squeeze_copy.dim_out
    squeeze_copy.dims_out unsqueeze_copy.out view_copy.out
    """,
    0,
)
_COPIES_FROM_SOURCE = _kernels("aten", "copy.out copy_", 1)
# These copy their first argument, then change a part of the copy.
_UPDATES = _kernels("aten", "index_put.out select_scatter.out slice_scatter.out", 0)
_CAST = _kernels("aten", "_to_copy.out", 0)
_DIM_ORDER_CAST = _kernels("dim_order_ops", "_to_dim_order_copy.out", 0)
_DIM_ORDER_COPIES = _DIM_ORDER_CAST | _kernels("dim_order_ops", "_clone_dim_order.out", 0)
_SHAPE_ONLY = _kernels("aten", "copy.out fill.Scalar_out fill.Tensor_out full_like.out", 0)

# These finish reading a row's statistics before they write the row. _log_softmax does too, but its optimized kernel
# declares its pointers restrict.
_ROW_BY_ROW = _kernels(
    "aten",
    """
    _native_batch_norm_legit.no_stats_out _native_batch_norm_legit_no_training.out _softmax.out cumsum.out
    native_group_norm.out native_layer_norm.out
    """,
    0,
)

_LEFT_FACTORS = _kernels("aten", "bmm.out mm.out", 0) | _kernels("aten", "addmm.out", 1)
_RIGHT_FACTORS = _kernels("aten", "bmm.out mm.out", 1) | _kernels("aten", "addmm.out", 2)
_TRANSPOSES = _kernels("aten", "permute_copy.out t_copy.out transpose_copy.int_out", 0)

# Quantizing to a narrower type has no fact: on Arm, the kernels declare their pointers restrict or use threads.
_DEQUANTIZE = _kernels(
    "quantized_decomposed", "dequantize_per_channel.out dequantize_per_tensor.Tensor_out dequantize_per_tensor.out", 0
)
_QUANTIZED_ADD = _kernels("quantized_decomposed", "add.out", 0, 5)

# The table

# Run on the runtime in ExecuTorch's wheel, which takes a kernel from the optimized library where that has one. The
# portable twins of those were read instead, in kernels/portable/cpu.
PROVEN = "proven on the runtime"

_CPU = ("portable", "optimized")
_SAFE, _UNSAFE = Overwrite.SAFE, Overwrite.UNSAFE


def _cortex_m(verdict: Overwrite, rule: Callable[[Overlap], bool], name: str, *positions: int) -> Fact:
    kernels = _kernels("cortex_m", f"{name}.out", *positions)
    return Fact(verdict, rule, kernels, f"backends/cortex_m/ops/op_{name}.cpp", ("cortex_m",))


# Two cases have no fact on purpose:
# - A narrower result, as of a comparison. One thread's results land on what another has yet to read.
# - In-place operators other than copy_ and index_put_, such as add_. No library has a kernel for them.
FACTS = (
    Fact(_SAFE, _same_elements, _UNARY_ARITHMETIC | _OTHER_UNARY, PROVEN, _CPU),
    Fact(_SAFE, _same_elements_in_step, _BINARY_ARITHMETIC | _OTHER_BINARY | _TERNARY, PROVEN, _CPU),
    Fact(_SAFE, _same_bytes, _PLAIN_COPIES, PROVEN, _CPU),
    Fact(_SAFE, _slices_nothing_off, _kernels("aten", "slice_copy.Tensor_out", 0), PROVEN, _CPU),
    Fact(_SAFE, _same_elements, _CAST | _DIM_ORDER_COPIES | _COPIES_FROM_SOURCE, PROVEN, _CPU),
    Fact(_SAFE, _same_contiguous_elements, _ROW_BY_ROW | _UPDATES, PROVEN, _CPU),
    Fact(_SAFE, _moves_nothing, _TRANSPOSES, PROVEN, _CPU),
    Fact(_SAFE, _anywhere, _SHAPE_ONLY, PROVEN, _CPU),
    Fact(_SAFE, _same_elements, _QUANTIZED_ADD, PROVEN, ("quantized",)),
    Fact(_UNSAFE, _runs_ahead, _UNARY_ARITHMETIC | _BINARY_ARITHMETIC | _CAST | _DIM_ORDER_CAST, PROVEN, _CPU),
    Fact(_UNSAFE, _runs_ahead, _DEQUANTIZE, PROVEN, ("quantized",)),
    Fact(_UNSAFE, _broadcast_from_start, _BINARY_ARITHMETIC | _kernels("aten", "addmm.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, _left_factor_is_reused, _LEFT_FACTORS, PROVEN, _CPU),
    Fact(_UNSAFE, _left_factor_is_reused, _kernels("aten", "linear.out", 0), PROVEN, ("optimized",)),
    Fact(_UNSAFE, _right_factor_is_reused, _RIGHT_FACTORS, PROVEN, _CPU),
    Fact(_UNSAFE, _channels_share_input, _kernels("aten", "convolution.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, _permutes, _kernels("aten", "permute_copy.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, _transposes, _kernels("aten", "transpose_copy.int_out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, _transposes_matrix, _kernels("aten", "t_copy.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, _flips, _kernels("aten", "flip.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, _rolls, _kernels("aten", "roll.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, _changes_dim_order, _DIM_ORDER_COPIES, PROVEN, _CPU),
    # Add, mul, softmax and transpose call CMSIS-NN, whose scalar, DSP and Helium paths were read as well.
    _cortex_m(_SAFE, _same_elements, "quantized_add", 0, 4),
    _cortex_m(_SAFE, _same_elements, "quantized_mul", 0, 2),
    _cortex_m(_SAFE, _same_elements, "quantized_div", 0, 2),
    _cortex_m(_SAFE, _same_elements, "quantized_activation", 0),
    _cortex_m(_SAFE, _same_contiguous_elements, "softmax", 0),
    _cortex_m(_SAFE, _narrows_to_bytes, "quantize_per_tensor", 0),
    _cortex_m(_UNSAFE, _runs_ahead, "dequantize_per_tensor", 0),
    _cortex_m(_UNSAFE, _permutes, "transpose", 0),
)

# Cadence's HiFi, Fusion G3 and Vision libraries have kernels of their own for these, of which nothing is proven. A
# .pte does not say which library will run it. From backends/cadence/aot/functions_*.yaml.
REPLACED_BY_CADENCE = frozenset(
    _kernels(
        "aten",
        """
        _softmax.out add.Scalar_out add.out atan2.out bitwise_and.Scalar_out bitwise_and.Tensor_out
        bitwise_or.Scalar_out bitwise_or.Tensor_out bitwise_xor.Scalar_out bitwise_xor.Tensor_out bmm.out cat.out
        clamp.Tensor_out clamp.out div.out div.out_mode embedding.out eq.Tensor_out exp.out fmod.Scalar_out
        fmod.Tensor_out full.out ge.Scalar_out ge.Tensor_out gt.Scalar_out gt.Tensor_out hardtanh.out le.Scalar_out
        le.Tensor_out lt.Scalar_out lt.Tensor_out masked_fill.Scalar_out maximum.out mean.out minimum.out mm.out
        mul.Scalar_out mul.out native_layer_norm.out ne.Tensor_out permute_copy.out pow.Scalar_out
        pow.Tensor_Scalar_out pow.Tensor_Tensor_out remainder.Tensor_out rsqrt.out select_copy.int_out sigmoid.out
        slice_copy.Tensor_out split_with_sizes_copy.out sqrt.out sub.Scalar_out sub.out tanh.out
        transpose_copy.int_out view_copy.out where.self_out
        """,
    )
)
