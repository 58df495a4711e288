"""How much an operator computes and moves, from the shapes of its operands.

Multiply-accumulates are those of convolutions, matrix products and attention, as torch.utils.flop_counter counts them.
"""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from . import operators

# Far beyond any real operator, and small enough that a method's sum fits in 64 bits.
_MOST = 1 << 48
# These change a few rows of their largest operand.
_UPDATES = ("::index_put_", "::update_cache")


class Work(NamedTuple):
    """What one call does at its largest shapes."""

    # None if that is not known.
    macs: int | None
    # Each operand read once, and each result written once.
    moved_bytes: int
    # Whether a run can do less than this, at other sizes or positions.
    is_dynamic: bool = False


class Operands(NamedTuple):
    """A call's arguments, by position."""

    # Empty for one that is no tensor.
    shapes: Sequence[tuple[int, ...]]
    # An integer or a truth value, or a list of them. Empty for anything else.
    numbers: Sequence[tuple[int, ...]]
    # The shape of its first result.
    result: tuple[int, ...]


Rule = Callable[[Operands], int]


def count(rule: Rule, operands: Operands) -> int | None:
    """None if the operands do not have the form that the rule expects."""
    try:
        return plausible(rule(operands))
    except (IndexError, ZeroDivisionError):
        return None


def plausible(amount: int) -> int | None:
    """None for what only a damaged file would state."""
    return amount if 0 <= amount < _MOST else None


def moved_bytes(name: str, read: list[int], written: int) -> int:
    """Given the sizes of its distinct operands, and of all its results. Some operators touch only a part of one."""
    if name in operators.READ_NO_DATA:
        moved = written
    elif read and any(update in name for update in _UPDATES):
        moved = 2 * (sum(read) - max(read))
    elif name in operators.READ_PART or "::embedding" in name:
        moved = sum(min(size, written) for size in read) + written
    else:
        moved = sum(read) + written
    return plausible(moved) or 0


def none(call: Operands) -> int:
    """For an operator that is known to have no such sums."""
    return 0


def product(left: int) -> Rule:
    """Each element of the result sums over the last dimension of the argument at `left`."""
    return lambda call: prod(call.result) * call.shapes[left][-1]


def filtering(image: tuple[int, ...], filters: tuple[int, ...], channel_dim: int) -> int:
    """Every weight is used once for each pixel of `image`, whose channels are that dimension of the filters.

    That image is a convolution's result, or a transposed one's input. Their layouts do not matter.
    """
    return prod(image) // filters[channel_dim] * prod(filters)


def convolution(call: Operands) -> int:
    """With the arguments of ATen's."""
    return filtering(call.shapes[0] if call.numbers[6][0] else call.result, call.shapes[1], 0)


def _convolution_backward(call: Operands) -> int:
    """As much again for each gradient that is wanted: the input's and the weight's."""
    gradient, image, filters = call.shapes[:3]
    return filtering(image if call.numbers[7][0] else gradient, filters, 0) * sum(call.numbers[10][:2])


def attention(keys: int, length_dim: int) -> Rule:
    """Each element of the query meets each key, and each element of the result each value."""
    return lambda call: (prod(call.shapes[0]) + prod(call.result)) * call.shapes[keys][length_dim]


def _quantized_attention(call: Operands) -> int:
    return attention(1, 2 if call.numbers[14][0] else 1)(call)


# These attend to a cache only as far as it is filled.
ATTENTION: Mapping[str, Rule] = {
    "llama::custom_sdpa": attention(1, 1),
    "llama::custom_quantized_sdpa": _quantized_attention,
    "llama::sdpa_with_kv_cache": attention(3, 1),
}
# By operator, without its overload.
RULES: Mapping[str, Rule] = {
    **dict.fromkeys(("aten::mm", "aten::bmm", "aten::matmul", "aten::linear", "aten::_weight_int8pack_mm"), product(0)),
    **dict.fromkeys(("quantized_decomposed::mixed_mm", "quantized_decomposed::mixed_linear"), product(0)),
    **dict.fromkeys(("aten::addmm", "aten::baddbmm"), product(1)),
    "aten::convolution": convolution,
    "aten::convolution_backward": _convolution_backward,
    **ATTENTION,
}
# Any other operator whose name starts so has no such sums.
WITHOUT_MACS = (
    *("aten::", "dim_order_ops::", "executorch_prim::", "quantized_decomposed::"),
    *("llama::update_cache", "llama::fast_hadamard_transform", "torchao::_embedding", "torchao::_shared_embedding"),
)
