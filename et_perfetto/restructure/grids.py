"""Chooses the pieces in which a region runs, and works out what each piece needs and costs."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from ..backends.xnnpack.graph import WEIGHTED, Operator
from ..units import divide_up
from . import geometry
from .flow import VIEW, FlowTensor, Operation
from .geometry import Box
from .regions import SplitRegion

# Rough costs, in multiply-accumulates: of an element that a node or a kernel reads or writes, and of starting one.
_NODE_ELEMENT_COST, _KERNEL_ELEMENT_COST, _START_COST = 4, 16, 20_000
# A kernel that broadcasts takes about this long for an element. Others are far faster, depending on the library, so
# `cost` counts a kernel low, and only what the pieces repeat is counted high.
_REPEATED_ELEMENT_COST = 600
_PRODUCTS = (Operator.BATCH_MATRIX_MULTIPLY, Operator.FULLY_CONNECTED)
_PIXEL_ELEMENTS = 16
_MOST_PIECES = 64

# By dimension of the region's outputs, the number of pieces.
Grid = tuple[tuple[int, int], ...]


class Piece(NamedTuple):
    """One run of a region."""

    # Its share of each output.
    shares: Mapping[FlowTensor, Box]
    # By operation, the box of its result, and those of the tensors that it reads.
    results: Mapping[Operation, Box]
    needs: Mapping[Operation, Sequence[Box]]

    def largest(self) -> int:
        """The size of its largest tensor."""
        return max(prod(map(len, box)) * each.results[0].element_bytes for each, box in self.results.items())


class Tiling(NamedTuple):
    """A grid, judged by one piece from its middle."""

    grid: Grid
    # The size of that piece's largest tensor.
    largest: int
    # The work that is done beyond the region's own, in the units of `cost`.
    extra_cost: int


def tiling(region: SplitRegion, limit: int) -> Tiling | None:
    """The fewest pieces whose tensors take about `limit` bytes, or the nearest to that. Outer dimensions go first."""
    if len({len(each.shape) for each in region.outputs}) > 1:
        return None
    best = Tiling((), region.largest, 0)
    for dim, extent in enumerate(map(min, zip(*(each.shape for each in region.outputs), strict=True))):
        wanted = min(divide_up(best.largest, limit), extent, _MOST_PIECES // prod(count for _, count in best.grid))
        found = (_judged(region, (*best.grid, (dim, count))) for count in _counts(wanted, extent))
        # Otherwise the dimension does not run through the largest tensor.
        if (first := next(filter(None, found), None)) and first.largest < best.largest * 0.9:
            best = first
    return best if best.grid else None


def pieces_of(region: SplitRegion, grid: Grid) -> list[Piece] | None:
    """In the order of their places in the outputs. None if any cannot be computed alone."""
    pieces = [_piece_at(region, grid, numbers) for numbers in product(*(range(count) for _, count in grid))]
    return None if None in pieces else list(filter(None, pieces))


def _counts(wanted: int, extent: int) -> Iterator[int]:
    """Equal pieces share one delegate, so a count that divides the extent comes first. Then fewer, for thin pieces."""
    if wanted > 1:
        yield from [count for count in range(wanted, wanted * 3 // 2 + 1) if extent % count == 0][:1]
        yield from sorted({wanted, max(wanted // 2, 2)}, reverse=True)


def _ranges(extent: int, count: int) -> list[range]:
    """All but the last are equal, unless that would leave it nothing or a single row."""
    size = divide_up(extent, count)
    if extent - size * (count - 1) >= min(size, 2):
        starts = [size * number for number in range(count)]
    else:
        starts = [extent * number // count for number in range(count)]
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], extent], strict=True)]


def _judged(region: SplitRegion, grid: Grid) -> Tiling | None:
    middle = _piece_at(region, grid, [(count - 1) // 2 for _, count in grid])
    if middle is None or _piece_at(region, grid, [count - 1 for _, count in grid]) is None:
        return None
    first = region.outputs[0]
    share = prod(first.shape) / prod(map(len, middle.shares[first]))
    spent = sum(cost(each, box, middle.needs[each]) for each, box in middle.results.items()) * share
    kernels = [each for each in region.operations if each.node is None and each.operator != VIEW]
    repeated = sum(prod(map(len, middle.results[each])) * share - prod(each.results[0].shape) for each in kernels)
    spent += _REPEATED_ELEMENT_COST * max(repeated, 0)
    return Tiling(grid, middle.largest(), round(spent) - whole_cost(region.operations))


def _piece_at(region: SplitRegion, grid: Grid, numbers: Sequence[int]) -> Piece | None:
    shares = {}
    for output in region.outputs:
        box = list(geometry.whole(output))
        for (dim, count), number in zip(grid, numbers, strict=True):
            box[dim] = _ranges(output.shape[dim], count)[number]
        shares[output] = tuple(box)
    return _piece(region, shares) if all(map(all, shares.values())) else None


def _piece(region: SplitRegion, shares: Mapping[FlowTensor, Box]) -> Piece | None:
    """Goes backward. A tensor holds all that any reader needs of it, and only a node can then crop that."""
    held = dict(shares)
    results, needs = {}, {}
    for operation in reversed(region.operations):
        box = held.get(operation.results[0])
        if box is None or (boxes := geometry.needed(operation, region.axes[operation], box)) is None:
            return None
        results[operation], needs[operation] = box, boxes
        for tensor, own in zip(operation.inputs, boxes, strict=True):
            held[tensor] = _hull(held[tensor], own) if tensor in held else own
    made = {each.results[0] for each in region.operations}
    for operation, boxes in needs.items():
        [result] = operation.results
        read = [(tensor, box) for tensor, box in zip(operation.inputs, boxes, strict=True) if tensor in made]
        for tensor, box in (*read, (result, shares.get(result, held[result]))):
            if box != held[tensor] and not (operation.node and _can_be_cropped(tensor)):
                return None
    return Piece(shares, results, needs)


def _can_be_cropped(tensor: FlowTensor) -> bool:
    """A slice of a dynamically quantized value would lose its scales."""
    return not tensor.value.dynamic and tensor.value.dtype in ("float32", "int8")


def _hull(one: Box, other: Box) -> Box:
    return tuple(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(one, other, strict=True))


def whole_cost(operations: Sequence[Operation]) -> int:
    """As `cost`, for operations that are not split."""
    with_results = (each for each in operations if each.results)
    return sum(
        cost(each, geometry.whole(each.results[0]), list(map(geometry.whole, each.inputs))) for each in with_results
    )


def cost(operation: Operation, box: Box, needs: Sequence[Box]) -> int:
    """About how long it takes for this box. It only has to tell a few percent more work from much more."""
    if operation.operator == VIEW:
        return 0
    elements = prod(map(len, box))
    moved = elements + sum(prod(map(len, each)) for each in needs)
    if (node := operation.node) is None:
        return _START_COST + _KERNEL_ELEMENT_COST * min(moved, 4 * elements)
    depth = 0
    if node.operator is Operator.RESIZE_BILINEAR:
        # It takes as long for one channel of a pixel as for a vector of them.
        moved += elements // len(box[-1]) * _PIXEL_ELEMENTS
    if node.operator in _PRODUCTS:
        depth = len(needs[0][-1])
    elif node.operator in WEIGHTED:
        depth = node.inputs[1].elements // max(node.outputs[0].shape[-1], 1)
    return _START_COST + _NODE_ELEMENT_COST * moved + elements * depth
