"""Which operators give the same bits when they run on one piece of a tensor at a time.

No file can show that, so `optimize` and its proof both take it from here. What is not listed is not split.

Two conditions come on top. A kernel's tensors are contiguous, since kernels broadcast without regard to the dim order.
And an XNNPACK node passes `may_split`, in backends/xnnpack/cuts.py. Of a NaN, only its being one is kept.
"""

from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

# XNNPACK's nodes go by this and their `Operator`.
XNNPACK = "xnnpack::"


class Along(Enum):
    """What the dimension that is split means to an operator."""

    # Any dimension of an operator that is pointwise, or only moves or pads. An argument may be broadcast along it.
    ELEMENTS = "elements"
    # It counts separate problems: the matrices of a batch, or what a softmax, a norm or a reduction leaves apart.
    BATCH = "batch"
    # The rows of a product's left side. Of a fully connected layer, that is any dimension but the last.
    ROWS = "rows"
    # The images or the rows of pixels of a convolution or a pool. Padding remains only at the image's own edges.
    PIXELS = "pixels"
    # The channels of a resize.
    CHANNELS = "channels"


class SplitFact(NamedTuple):
    """These operators can be split so, if each argument and result has one of these dtypes."""

    operators: tuple[str, ...]
    along: Along
    dtypes: frozenset[str]
    # For ROWS and PIXELS, a piece's result needs at least so many rows in one matrix, or pixels in one image. With
    # fewer, XNNPACK picks a kernel that adds in another order. A dynamic dimension counts as 1.
    least: int = 1
    # Only with an `alpha` of 1. Any other is rounded once or twice, depending on the shapes.
    needs_unit_alpha: bool = False


def least_piece(operator: str, along: Along, dtypes: Collection[str], *, alpha: object = None) -> int | None:
    """As `SplitFact.least`, or None if the operator cannot be split so."""
    for fact in FACTS:
        if fact.along is along and operator in fact.operators and fact.dtypes.issuperset(dtypes):
            return None if fact.needs_unit_alpha and alpha != 1 else fact.least
    return None


def _named(prefix: str, names: str) -> tuple[str, ...]:
    return tuple(prefix + name for name in names.split())


_FLOAT = frozenset({"float32"})
_FLOAT_OR_MASK = frozenset({"float32", "bool"})
_INT8 = frozenset({"qint8"})
_INT8_LAYER = frozenset({"qint8", "qcint8", "qint32", "qcint32"})
_FLOAT_LAYER = frozenset({"float32", "qdint8", "qcint8", "qcint4", "qbint4"})
_WINDOWS = _named(XNNPACK, "convolution depthwise_convolution max_pooling")
# Not a minimum or a maximum: a broadcast swaps their operands, which decides between zeros and for NaNs.
_POINTWISE_NODES = _named(
    XNNPACK,
    "abs add ceiling clamp convert cosine divide elu exp floor gelu hardswish leaky_relu log multiply negate prelu "
    "reciprocal_square_root sigmoid sine square square_root subtract tanh",
)
# Each of these rounds at most once. Not so div.out, which multiplies by the reciprocal of a single number, or
# gelu.out, whose tail is computed in another way.
_POINTWISE_KERNELS = _named(
    "aten::",
    "eq.Scalar_out ne.Scalar_out ge.Scalar_out gt.Scalar_out le.Scalar_out lt.Scalar_out "
    "eq.Tensor_out ne.Tensor_out ge.Tensor_out gt.Tensor_out le.Tensor_out lt.Tensor_out "
    "logical_not.out logical_and.out logical_or.out bitwise_not.out bitwise_and.Tensor_out bitwise_or.Tensor_out "
    "full_like.out where.self_out masked_fill.Scalar_out mul.out mul.Scalar_out div.Scalar_out "
    "neg.out relu.out hardtanh.out",
)
_MOVING_KERNELS = (
    *_named("aten::", "clone.out expand_copy.out permute_copy.out view_copy.out"),
    "dim_order_ops::_clone_dim_order.out",
    "executorch_prim::et_view.default",
)

FACTS = (
    SplitFact(_named(XNNPACK, "concatenate copy pad reshape transpose"), Along.ELEMENTS, _FLOAT | _INT8),
    SplitFact(_POINTWISE_NODES, Along.ELEMENTS, _FLOAT | _INT8),
    # Dynamic quantization takes one range from its last `nonbatch_dims` dimensions, and leaves the others apart.
    SplitFact(_named(XNNPACK, "convert"), Along.BATCH, frozenset({"float32", "qdint8"})),
    # An 8-bit product of two variables gives other bits on some Arm cores, with several threads.
    SplitFact(_named(XNNPACK, "softmax batch_matrix_multiply"), Along.BATCH, _FLOAT),
    SplitFact(_named(XNNPACK, "batch_matrix_multiply"), Along.ROWS, _FLOAT, least=2),
    SplitFact(_named(XNNPACK, "fully_connected"), Along.ROWS, _FLOAT_LAYER, least=2),
    SplitFact(_named(XNNPACK, "fully_connected"), Along.ROWS, _INT8_LAYER, least=2),
    SplitFact((*_WINDOWS, XNNPACK + "average_pooling"), Along.PIXELS, _FLOAT, least=3),
    SplitFact(_WINDOWS, Along.PIXELS, _INT8_LAYER, least=2),
    SplitFact(_named(XNNPACK, "resize_bilinear"), Along.CHANNELS, _FLOAT | _INT8),
    SplitFact(_POINTWISE_KERNELS + _MOVING_KERNELS, Along.ELEMENTS, _FLOAT_OR_MASK),
    SplitFact(_named("aten::", "add.out sub.out"), Along.ELEMENTS, _FLOAT_OR_MASK, needs_unit_alpha=True),
    SplitFact(_named("aten::", "any.out _softmax.out bmm.out native_layer_norm.out"), Along.BATCH, _FLOAT_OR_MASK),
)

# For the note on a split program.
TESTED_ON = "x86-64 with AVX2 and AVX-512, and emulated Cortex-A53, A55, A73, A76, A710, X3, X4 and SME2"
