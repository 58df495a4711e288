"""The ways in which a result can lie on an argument. The table in kernels.py gives each a verdict, by kernel."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from .program import TensorValue


class Overlap(NamedTuple):
    """A result that shares bytes with `operand`, one of the call's `arguments`. Those may be left out."""

    operand: TensorValue
    result: TensorValue
    arguments: Sequence[object] = ()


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


def anywhere(overlap: Overlap) -> bool:
    """Any overlap at all."""
    return True


def same_bytes(overlap: Overlap) -> bool:
    """The same range and dtype, whatever the shape."""
    operand, result = overlap.operand, overlap.result
    return _same_start(overlap) and operand.size == result.size and operand.dtype == result.dtype


def same_elements(overlap: Overlap) -> bool:
    """Each element of the result lies exactly on the operand's element with the same index."""
    operand, result = overlap.operand, overlap.result
    return _same_start(overlap) and operand.size == result.size and _layout(operand) == _layout(result)


def same_bytes_in_order(overlap: Overlap) -> bool:
    """A copy from one to the other moves no element, whatever their shapes."""
    is_contiguous = _contiguous(overlap.operand) and _contiguous(overlap.result)
    return same_bytes(overlap) and (is_contiguous or same_elements(overlap))


def same_contiguous_elements(overlap: Overlap) -> bool:
    """The same elements, in one shape and the plain dim order."""
    return same_elements(overlap) and overlap.operand.shape == overlap.result.shape and _contiguous(overlap.result)


def same_elements_in_step(overlap: Overlap) -> bool:
    """Once any argument is broadcast, these kernels read by strides but write in sequence.

    The two orders agree only in contiguous tensors. A dynamic argument may be broadcast whatever its bounds.
    """
    tensors = [argument for argument in overlap.arguments if isinstance(argument, TensorValue)]
    is_never_broadcast = {(each.shape, each.dynamic) for each in tensors} == {(overlap.result.shape, False)}
    return same_elements(overlap) and (_contiguous(overlap.result) or is_never_broadcast)


def same_shape_in_step(overlap: Overlap) -> bool:
    """PyTorch itself refuses a result of `[1, 8]` on an argument of `[8]`, so another kernel need not allow it."""
    return overlap.operand.shape == overlap.result.shape and same_elements_in_step(overlap)


def narrows_to_bytes(overlap: Overlap) -> bool:
    """One forward loop never catches up with its input. A compiler may reorder wider stores, but not byte stores."""
    return _same_start(overlap) and _layout(overlap.operand) == _layout(overlap.result) and _width(overlap.result) == 1


def slices_nothing_off(overlap: Overlap) -> bool:
    """A slice whose start is computed at run time has its operand's bounds, yet moves elements."""
    return same_bytes(overlap) and not overlap.result.dynamic


def moves_nothing(overlap: Overlap) -> bool:
    """With one long dimension, every order of dimensions is the same."""
    return same_bytes(overlap) and len(_long_dims(overlap.operand)) <= 1


# Rules that forbid


def runs_ahead(overlap: Overlap) -> bool:
    """A forward loop stores over elements that it has yet to load: its result starts later, or is wider."""
    operand, result = overlap.operand, overlap.result
    if _layout(operand) != _layout(result) or _count(operand) <= _LONGEST_VECTOR or not _starts_inside(overlap):
        return False
    if _same_start(overlap):
        return result.size > operand.size
    shared = operand.offset + operand.size - result.offset
    return result.size >= operand.size and shared >= _TELLING_OVERLAP * _width(operand)


def broadcast_from_start(overlap: Overlap) -> bool:
    """The first results replace an operand that later ones need. Some kernels load a single element beforehand."""
    operand, result = overlap.operand, overlap.result
    return _same_start(overlap) and operand.dtype == result.dtype and 1 < _count(operand) < _count(result)


def left_factor_is_reused(overlap: Overlap) -> bool:
    """Each column of a product reads the whole left factor."""
    return _starts_inside(overlap) and _count(overlap.operand) > 1 and prod(overlap.result.shape[-1:]) > 1


def right_factor_is_reused(overlap: Overlap) -> bool:
    """Each row of a product reads the whole right factor."""
    return _starts_inside(overlap) and _count(overlap.operand) > 1 and prod(overlap.result.shape[-2:-1]) > 1


def channels_share_input(overlap: Overlap) -> bool:
    """Two output channels of a convolution read the same input channel. A depthwise one can come out right."""
    operand, result = overlap.operand, overlap.result
    if not _same_start(overlap) or min(len(operand.shape), len(result.shape)) < 3 or result.shape[1] < 2:
        return False
    if groups := _integers(overlap, 8):
        return groups[0] < result.shape[1]
    return operand.shape[1] % result.shape[1] != 0


def _rearranges_in_place(overlap: Overlap) -> bool:
    """The geometry at which a kernel that moves elements one by one must lose some."""
    return same_bytes(overlap) and _contiguous(overlap.operand) and _contiguous(overlap.result)


def _reorders_dims(overlap: Overlap, order: list[int] | None) -> bool:
    if order is None:
        moved = _long_dims(overlap.operand) != _long_dims(overlap.result)
    else:
        long = [dim for dim in order if overlap.operand.shape[dim] != 1]
        moved = long != sorted(long)
    return moved and _rearranges_in_place(overlap)


def permutes(overlap: Overlap) -> bool:
    """A permutation that really moves elements, onto their own bytes."""
    return _reorders_dims(overlap, _dims(overlap, 1))


def transposes(overlap: Overlap) -> bool:
    """The same for a swap of two dimensions."""
    first, second = _dims(overlap, 1), _dims(overlap, 2)
    if not first or not second:
        return _reorders_dims(overlap, None)
    swapped = {first[0]: second[0], second[0]: first[0]}
    return _reorders_dims(overlap, [swapped.get(dim, dim) for dim in range(len(overlap.operand.shape))])


def transposes_matrix(overlap: Overlap) -> bool:
    """The same for a kernel that takes no dimensions."""
    return _rearranges_in_place(overlap) and len(_long_dims(overlap.operand)) == 2


def flips(overlap: Overlap) -> bool:
    """A flip of a dimension longer than 1, onto its own bytes."""
    shape, dims = overlap.operand.shape, _dims(overlap, 1)
    moved = min(shape, default=1) > 1 if dims is None else any(shape[dim] > 1 for dim in dims)
    return moved and _rearranges_in_place(overlap)


def rolls(overlap: Overlap) -> bool:
    """A roll by other than whole turns, onto its own bytes."""
    shifts, dims = _integers(overlap, 1), _dims(overlap, 2)
    if not shifts or not dims or not _count(overlap.operand):
        return False
    totals = [0] * len(overlap.operand.shape)
    for dim, shift in zip(dims, shifts, strict=False):
        totals[dim] += shift
    moved = any(total % size for total, size in zip(totals, overlap.operand.shape, strict=True))
    return moved and _rearranges_in_place(overlap)


def changes_dim_order(overlap: Overlap) -> bool:
    """The same elements in another order, on the same bytes."""
    operand, result = overlap.operand, overlap.result
    return same_bytes(overlap) and operand.shape == result.shape and _layout(operand) != _layout(result)
