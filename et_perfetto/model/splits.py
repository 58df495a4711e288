"""Which operators give the same bits when they run on one piece of a tensor at a time.

No file can show that, so `optimize` and its proof both take it from here. What is not listed is not split.
"""

from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

# XNNPACK's nodes go by this and their `Operator`.
XNNPACK = "xnnpack::"


class Along(Enum):
    """What the dimension that is split means to an operator."""

    # Any dimension of an operator that is pointwise or only moves elements. An argument may be broadcast along it.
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
    # A piece's result needs at least so many rows in a matrix, or pixels, for ROWS and PIXELS.
    least: int = 1


def least_piece(operator: str, along: Along, dtypes: Collection[str]) -> int | None:
    """As `SplitFact.least`, or None if the operator cannot be split so."""
    for fact in FACTS:
        if fact.along is along and operator in fact.operators and fact.dtypes.issuperset(dtypes):
            return fact.least
    return None


def _named(prefix: str, names: str) -> tuple[str, ...]:
    return tuple(prefix + name for name in names.split())


_FLOAT = frozenset({"float32"})
_FLOAT_OR_MASK = frozenset({"float32", "bool"})
_INT8 = frozenset({"qint8", "qcint8", "qint32", "qcint32"})
_MOVES = _named(XNNPACK, "reshape transpose concatenate")
_WINDOWS = _named(XNNPACK, "convolution depthwise_convolution max_pooling")

FACTS = (
    SplitFact(_MOVES, Along.ELEMENTS, _FLOAT | _INT8),
    SplitFact(
        _named(XNNPACK, "add subtract multiply divide clamp convert gelu hardswish sigmoid tanh leaky_relu"),
        Along.ELEMENTS,
        _FLOAT | _INT8,
    ),
    SplitFact(_named(XNNPACK, "softmax batch_matrix_multiply"), Along.BATCH, _FLOAT),
    SplitFact(_named(XNNPACK, "fully_connected batch_matrix_multiply"), Along.ROWS, _FLOAT, least=2),
    SplitFact(_named(XNNPACK, "fully_connected"), Along.ROWS, _INT8, least=2),
    SplitFact(_WINDOWS, Along.PIXELS, _FLOAT, least=2),
    SplitFact(_WINDOWS, Along.PIXELS, _INT8, least=2),
    SplitFact(_named(XNNPACK, "resize_bilinear"), Along.CHANNELS, _FLOAT),
    SplitFact(
        _named(
            "aten::",
            "eq.Scalar_out logical_not.out full_like.out where.self_out masked_fill.Scalar_out mul.Scalar_out "
            "add.out mul.out expand_copy.out view_copy.out permute_copy.out clone.out",
        )
        + ("dim_order_ops::_clone_dim_order.out", "executorch_prim::et_view.default"),
        Along.ELEMENTS,
        _FLOAT_OR_MASK,
    ),
    SplitFact(_named("aten::", "any.out _softmax.out bmm.out"), Along.BATCH, _FLOAT_OR_MASK),
)

# For the note on a split program.
TESTED_ON = "x86-64"
