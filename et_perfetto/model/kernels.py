"""The table of kernel facts: whether a kernel may write its result over an argument.

A fact gives a verdict on some arguments of some kernels, under a rule about how the bytes overlap:

    x = TensorValue("float32", (8, 8), size=256, mem_id=1, offset=0)
    overwrite(relu, 0, x, x)                      # SAFE
    overwrite(mm, 0, x, x)                        # UNSAFE
    overwrite(relu, 0, x._replace(offset=16), x)  # UNKNOWN: no fact applies

The facts here describe ExecuTorch's own libraries, and the tests run each. A backend adds those of its kernels.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from . import overlap_rules as rules
from .overlap_rules import Overlap
from .program import StoredInstruction, TensorValue


class Overwrite(Enum):
    """What happens when a kernel's result shares bytes with one of its arguments."""

    SAFE = "safe"
    UNSAFE = "unsafe"
    UNKNOWN = "unknown"


class Fact(NamedTuple):
    """A verdict on the overlaps that `rule` admits."""

    verdict: Overwrite
    rule: Callable[[Overlap], bool]
    # The positions of the arguments that it covers, by operator.
    kernels: dict[str, tuple[int, ...]]
    # PROVEN, or where the kernels' source lies in ExecuTorch's repository.
    evidence: str
    libraries: tuple[str, ...]
    # Whether PyTorch lets the result lie there, so that any correct kernel must. Else it rests on these libraries.
    binds_any_kernel: bool = False


class Sizing(Enum):
    """What size a kernel gives its first result at run time."""

    # The shape to which all its tensor arguments broadcast.
    BROADCAST = auto()
    # The shape of its first tensor argument.
    FIRST_SHAPE = auto()
    # As many elements as that has.
    FIRST_COUNT = auto()
    UNKNOWN = auto()


def overwrite(
    call: StoredInstruction, position: int, operand: TensorValue, result: TensorValue, arguments: Sequence[object] = ()
) -> Overwrite:
    """Judges a result that overlaps the kernel's argument at `position`, or an item of the list there.

    `arguments` settles what shapes cannot, such as whether a square permute_copy moves anything. It holds the call's
    arguments in the schema's order, as TensorValues, ints, bools and sequences of ints, with None for any other.
    """
    facts = facts_that_apply(call, position, Overlap(operand, result, arguments))
    return facts[0].verdict if facts else Overwrite.UNKNOWN


def may_run_in_place(
    call: StoredInstruction,
    position: int,
    operand: TensorValue,
    result: TensorValue,
    arguments: Sequence[object],
    *,
    stock_kernels: bool,
) -> bool:
    """Whether a rewrite may put `result` on these bytes, if the two also have one size at run time.

    It must hold for every argument on those bytes. `arguments` are as `StoredMethod.arguments_of` gives them.
    `stock_kernels` is the user's word that only ExecuTorch's own will run it, since a file does not name its libraries.
    """
    if call.vouched.is_replaced:
        return False
    if any(isinstance(other, TensorValue) and other.shape == result.shape for other in _further_results(arguments)):
        return False
    facts = facts_that_apply(call, position, Overlap(operand, result, arguments))
    return any(fact.verdict is Overwrite.SAFE and (fact.binds_any_kernel or stock_kernels) for fact in facts)


def sizing(operator: str) -> Sizing:
    """It is known only for kernels that may work in place."""
    return SIZINGS.get(operator, Sizing.UNKNOWN)


def _further_results(arguments: Sequence[object]) -> Sequence[object]:
    """The results after the first, such as a normalization's statistics. The list of all results comes last."""
    returned = arguments[-1] if arguments else None
    return arguments[-len(returned) : -1] if isinstance(returned, list) and returned else ()


def is_listed(call: StoredInstruction) -> bool:
    """Whether there is any fact about this kernel."""
    return bool(call.vouched.overwrites) or call.operator in _LISTED


def facts_that_apply(call: StoredInstruction, position: int, overlap: Overlap) -> list[Fact]:
    """The facts whose rules admit this overlap. They never disagree."""
    facts = call.vouched.overwrites or FACTS
    return [fact for fact in facts if position in fact.kernels.get(call.operator, ()) and fact.rule(overlap)]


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
    le.Tensor_out logical_and.out logical_or.out logical_xor.out lt.Tensor_out maximum.out minimum.out ne.Tensor_out
    remainder.Tensor_out
    """,
    0,
    1,
) | _kernels("aten", "masked_fill.Scalar_out", 0)
_TERNARY = _kernels("aten", "clamp.Tensor_out where.self_out", 0, 1, 2)
_UNARY = _UNARY_ARITHMETIC | _OTHER_UNARY
_SEVERAL_OPERANDS = _BINARY_ARITHMETIC | _OTHER_BINARY | _TERNARY

# These call memcpy. C leaves equal pointers undefined there, but GCC and Clang need every C library to accept them.
_PLAIN_COPIES = _kernels(
    "aten",
    """
    alias_copy.out clone.out detach_copy.out expand_copy.out lift_fresh_copy.out squeeze_copy.dim_out
    squeeze_copy.dims_out unsqueeze_copy.out view_copy.out
    """,
    0,
)
# A kernel may begin either of these by copying its first argument to the result.
_COPIES_FROM_SOURCE = _kernels("aten", "copy.out copy_", 1)
_MASKS = _kernels("aten", "masked_fill.Scalar_out", 1)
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
    "_native_batch_norm_legit.no_stats_out _softmax.out cumsum.out native_group_norm.out native_layer_norm.out",
    0,
)
# With given statistics it is pointwise: a scale and a shift for each channel.
_BATCH_NORM = _kernels("aten", "_native_batch_norm_legit_no_training.out", 0)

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


# Two cases have no fact on purpose:
# - A narrower result, as of a comparison. One thread's results land on what another has yet to read.
# - In-place operators other than copy_ and index_put_, such as add_. No library has a kernel for them.
FACTS = (
    Fact(_SAFE, rules.same_elements, _UNARY | _CAST | _DIM_ORDER_COPIES, PROVEN, _CPU, binds_any_kernel=True),
    Fact(_SAFE, rules.same_shape_in_step, _SEVERAL_OPERANDS, PROVEN, _CPU, binds_any_kernel=True),
    Fact(_SAFE, rules.same_bytes_in_order, _PLAIN_COPIES, PROVEN, _CPU, binds_any_kernel=True),
    Fact(_SAFE, rules.same_contiguous_elements, _BATCH_NORM, PROVEN, _CPU, binds_any_kernel=True),
    Fact(_SAFE, rules.same_elements_in_step, _SEVERAL_OPERANDS | _MASKS, PROVEN, _CPU),
    Fact(_SAFE, rules.slices_nothing_off, _kernels("aten", "slice_copy.Tensor_out", 0), PROVEN, _CPU),
    Fact(_SAFE, rules.same_elements, _COPIES_FROM_SOURCE, PROVEN, _CPU),
    Fact(_SAFE, rules.same_contiguous_elements, _ROW_BY_ROW | _UPDATES, PROVEN, _CPU),
    Fact(_SAFE, rules.moves_nothing, _TRANSPOSES, PROVEN, _CPU),
    Fact(_SAFE, rules.anywhere, _SHAPE_ONLY, PROVEN, _CPU),
    Fact(_SAFE, rules.same_elements, _QUANTIZED_ADD, PROVEN, ("quantized",)),
    Fact(_UNSAFE, rules.runs_ahead, _UNARY_ARITHMETIC | _BINARY_ARITHMETIC | _CAST | _DIM_ORDER_CAST, PROVEN, _CPU),
    Fact(_UNSAFE, rules.runs_ahead, _DEQUANTIZE, PROVEN, ("quantized",)),
    Fact(_UNSAFE, rules.broadcast_from_start, _BINARY_ARITHMETIC | _kernels("aten", "addmm.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, rules.left_factor_is_reused, _LEFT_FACTORS, PROVEN, _CPU),
    Fact(_UNSAFE, rules.left_factor_is_reused, _kernels("aten", "linear.out", 0), PROVEN, ("optimized",)),
    Fact(_UNSAFE, rules.right_factor_is_reused, _RIGHT_FACTORS, PROVEN, _CPU),
    Fact(_UNSAFE, rules.channels_share_input, _kernels("aten", "convolution.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, rules.permutes, _kernels("aten", "permute_copy.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, rules.transposes, _kernels("aten", "transpose_copy.int_out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, rules.transposes_matrix, _kernels("aten", "t_copy.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, rules.flips, _kernels("aten", "flip.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, rules.rolls, _kernels("aten", "roll.out", 0), PROVEN, _CPU),
    Fact(_UNSAFE, rules.changes_dim_order, _DIM_ORDER_COPIES, PROVEN, _CPU),
)
_LISTED = frozenset(operator for fact in FACTS for operator in fact.kernels)

_RESHAPES = _kernels("aten", "squeeze_copy.dim_out squeeze_copy.dims_out unsqueeze_copy.out view_copy.out")
_KEEP_SHAPE = _kernels("aten", "alias_copy.out clone.out detach_copy.out lift_fresh_copy.out")
_FILLS = _kernels("aten", "fill.Scalar_out fill.Tensor_out full_like.out")

# Left out are expand_copy and slice_copy, whose sizes are arguments.
SIZINGS = {
    **dict.fromkeys(_UNARY | _SEVERAL_OPERANDS | _COPIES_FROM_SOURCE, Sizing.BROADCAST),
    **dict.fromkeys(_KEEP_SHAPE | _CAST | _DIM_ORDER_COPIES | _FILLS, Sizing.FIRST_SHAPE),
    **dict.fromkeys(_BATCH_NORM | _ROW_BY_ROW | _UPDATES, Sizing.FIRST_SHAPE),
    **dict.fromkeys(_RESHAPES | _TRANSPOSES, Sizing.FIRST_COUNT),
}
