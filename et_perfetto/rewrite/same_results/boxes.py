"""Boxes in tensors. Dimensions are always in the order in which they lie in memory."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

Sizes = tuple[int, ...]
# For each dimension, the first index and how many there are.
Box = tuple[tuple[int, int], ...]
# The first element, and from the innermost loop outwards how many steps it takes and how long they are.
Selection = tuple[int, tuple[tuple[int, int], ...]]


class Bounds(NamedTuple):
    """A shape. The dimensions in `varying` may be smaller at run time."""

    sizes: Sizes
    varying: frozenset[int] = frozenset()

    @property
    def elements(self) -> int:
        """How many it has at most."""
        return prod(self.sizes)


def whole(sizes: Sizes) -> Box:
    """All of a tensor."""
    return tuple((0, size) for size in sizes)


def extents(box: Box) -> Sizes:
    """Its shape."""
    return tuple(count for _, count in box)


def within(inner: Box, outer: Box) -> Box:
    """`inner` counts from the corner of `outer`. The result counts as `outer` does."""
    return tuple((corner + start, count) for (start, count), (corner, _) in zip(inner, outer, strict=True))


def from_corner(box: Box, outer: Box) -> Box:
    """The inverse of `within`."""
    return tuple((start - corner, count) for (start, count), (corner, _) in zip(box, outer, strict=True))


def intersection(one: Box, other: Box) -> Box | None:
    """None if they share nothing."""
    shared = []
    for (start, count), (other_start, other_count) in zip(one, other, strict=True):
        low, high = max(start, other_start), min(start + count, other_start + other_count)
        if low >= high:
            return None
        shared.append((low, high - low))
    return tuple(shared)


def selection(sizes: Sizes, box: Box) -> Selection:
    """Its elements by their place in memory. Equal sets give equal selections, whatever the shape."""
    first, stride = 0, 1
    loops: list[tuple[int, int]] = []
    for size, (start, count) in zip(reversed(sizes), reversed(box), strict=True):
        first += start * stride
        if count != 1:
            if loops and prod(loops[-1]) == stride:
                loops[-1] = (loops[-1][0] * count, loops[-1][1])
            else:
                loops.append((count, stride))
        stride *= size
    return first, tuple(loops)


def interval(sizes: Sizes, box: Box) -> tuple[int, int] | None:
    """Its first element and their number, if they lie side by side."""
    first, loops = selection(sizes, box)
    return (first, prod(extents(box))) if all(stride == 1 for _, stride in loops) else None


def reshaped(sizes: Sizes, box: Box, target: Sizes) -> Box | None:
    """The same elements of the same memory under another shape, if they are a box there."""
    if sizes == target:
        return box
    if prod(sizes) != prod(target) or 0 in sizes:
        return None
    first, loops = wanted = selection(sizes, box)
    last = first + sum((count - 1) * stride for count, stride in loops)
    corners = zip(_indexes(first, target), _indexes(last, target), strict=True)
    found = tuple((low, high - low + 1) for low, high in corners)
    return found if all(count > 0 for _, count in found) and selection(target, found) == wanted else None


def _indexes(element: int, sizes: Sizes) -> Sequence[int]:
    indexes = []
    for size in reversed(sizes):
        element, index = divmod(element, size)
        indexes.append(index)
    return indexes[::-1]


def covering(sizes: Sizes, start: int, stop: int) -> Iterator[tuple[int, Box]]:
    """Boxes that are the elements from `start` up to `stop`, in order, each with its first element."""
    if not sizes:
        yield start, ()
        return
    while start < stop:
        # The outermost dimension along which a whole step fits.
        dim = next(
            each for each in range(len(sizes)) if not start % (step := prod(sizes[each + 1 :])) and start + step <= stop
        )
        indexes = _indexes(start, sizes)
        count = min((stop - start) // step, sizes[dim] - indexes[dim])
        yield start, (*((index, 1) for index in indexes[:dim]), (indexes[dim], count), *whole(sizes[dim + 1 :]))
        start += count * step
