"""Writes out the operations that run a region piece by piece, with those that slice its inputs and join its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from ..backends.xnnpack.graph import Node, Operator, Value
from ..model import splits
from ..model.program import ListKind
from . import geometry, grids
from .flow import JOIN, VIEW, ArenaRules, FlowList, FlowScalar, FlowTensor, Operation, kernel_call
from .geometry import Box, shape_of
from .grids import Grid, Piece
from .regions import SplitRegion

SLICE, CAT = "aten::slice_copy.Tensor_out", "aten::cat.out"


class _UnfitError(Exception):
    """A tensor can be neither sliced nor joined."""


def operations_for(region: SplitRegion, grid: Grid, arenas: Mapping[int, ArenaRules]) -> list[Operation] | None:
    """They write the region's outputs. None if a piece cannot be computed, or a tensor's form allows no pieces."""
    if (pieces := grids.pieces_of(region, grid)) is None:
        return None
    writer = _PieceWriter(region, arenas)
    try:
        shares = list(map(writer.add_piece, pieces))
        for output in region.outputs:
            placed = [(piece.shares[output], own[output]) for piece, own in zip(pieces, shares, strict=True)]
            writer.join(output, placed, [dim for dim, _ in grid])
    except _UnfitError:
        return None
    return writer.operations


class _PieceWriter:
    def __init__(self, region: SplitRegion, arenas: Mapping[int, ArenaRules]) -> None:
        self._region, self._arenas = region, arenas
        self._makers = {each.results[0]: each for each in region.operations}
        tensors = (tensor for each in region.operations for tensor in each.results + each.inputs)
        self._mem_id = next((each.value.mem_id for each in tensors if each.value.mem_id), None)
        # A slice of an input serves every piece that needs it.
        self._slices: dict[tuple[FlowTensor, Box], FlowTensor] = {}
        # So does a crop in one delegate, since XNNPACK may fuse two nodes that read one value.
        self._crops: dict[tuple[object, FlowTensor, Box], FlowTensor] = {}
        self.operations: list[Operation] = []

    def add_piece(self, piece: Piece) -> dict[FlowTensor, FlowTensor]:
        """Returns the tensor that holds its share of each output."""
        # These come first, so that no call stands between the nodes of one delegate.
        for operation in self._region.operations:
            for tensor, box in zip(operation.inputs, piece.needs[operation], strict=True):
                if tensor not in self._makers:
                    self._slice(tensor, box, operation.step)
        held: dict[FlowTensor, tuple[FlowTensor, Box]] = {}
        groups = {each.group: object() for each in self._region.operations if each.node}
        shares = {}
        for stored in self._region.operations:
            operation = replace(stored, group=groups[stored.group]) if stored.node else stored
            box = piece.results[stored]
            inputs = [
                self._crop(operation, position, *held[tensor], own) if tensor in held else self._slices[tensor, own]
                for position, (tensor, own) in enumerate(zip(stored.inputs, piece.needs[stored], strict=True))
            ]
            [result] = stored.results
            held[result] = self._tensor_for(result, box), box
            self.operations.append(geometry.on_pieces(operation, box, inputs, held[result][0]))
            if result in piece.shares:
                shares[result] = self._crop(operation, None, *held[result], piece.shares[result])
        return shares

    def _tensor_for(self, whole: FlowTensor, box: Box) -> FlowTensor:
        if self._mem_id is None:
            raise _UnfitError
        return whole.resized(shape_of(box), self._mem_id)

    def _crop(self, user: Operation, position: int | None, tensor: FlowTensor, held: Box, wanted: Box) -> FlowTensor:
        """For the input of a node at this position, or for its result."""
        if wanted == held:
            return tensor
        assert user.node
        if (key := (user.group, tensor, wanted)) in self._crops:
            return self._crops[key]
        value: Value = user.node.outputs[0] if position is None else user.node.inputs[position]
        offsets = tuple(inner.start - outer.start for inner, outer in zip(wanted, held, strict=True))
        node = Node(Operator.SLICE, [value], [value], offsets=offsets, sizes=shape_of(wanted))
        result, name = self._tensor_for(tensor, wanted), splits.XNNPACK + node.operator.value
        self.operations.append(replace(user, operator=name, node=node, reads=[tensor], writes=[result], is_piece=True))
        return self._crops.setdefault(key, result)

    def _offset(self, whole: FlowTensor, box: Box) -> int | None:
        """Where the box starts, if it can be a tensor of its own right there."""
        span, value = geometry.span_of(box, whole.shape), whole.value
        if span is None or value.dynamic or value.mem_id is None or whole.is_changed:
            return None
        offset = span.start * whole.element_bytes
        return offset if offset % self._arenas[value.mem_id].alignment == 0 else None

    def _slice(self, whole: FlowTensor, box: Box, step: int) -> FlowTensor:
        dims = geometry.narrowed_dims(box, whole)
        if not dims:
            return self._slices.setdefault((whole, box), whole)
        if (whole, box) in self._slices:
            return self._slices[whole, box]
        result = self._slices[whole, box] = self._tensor_for(whole, box)
        if (offset := self._offset(whole, box)) is not None:
            self.operations.append(Operation(VIEW, step, [whole], [result], offsets=[offset]))
            return result
        dim = dims[-1]
        source = self._slice(whole, (*box[:dim], *geometry.whole(whole)[dim:]), step)
        if not source.is_contiguous:
            raise _UnfitError
        bounds = [FlowScalar(each) for each in (dim, box[dim].start, box[dim].stop, 1)]
        self.operations.append(kernel_call(SLICE, step, [source, *bounds], result))
        return result

    def join(self, whole: FlowTensor, placed: Sequence[tuple[Box, FlowTensor]], dims: Sequence[int]) -> None:
        """The boxes are in order, and differ in these dimensions."""
        step, offsets = self._makers[whole].step, [self._offset(whole, box) for box, _ in placed]
        if None not in offsets:
            tensors, places = [tensor for _, tensor in placed], [each or 0 for each in offsets]
            self.operations.append(Operation(JOIN, step, tensors, [whole], offsets=places))
        elif whole.is_contiguous:
            self._concatenate(whole, placed, dims, step)
        else:
            raise _UnfitError

    def _concatenate(
        self, result: FlowTensor, placed: Sequence[tuple[Box, FlowTensor]], dims: Sequence[int], step: int
    ) -> None:
        dim, *inner = dims
        tensors = []
        for own, row in groupby(placed, lambda each: each[0][dim]):
            if inner:
                box = geometry.whole(result)
                tensors.append(self._tensor_for(result, (*box[:dim], own, *box[dim + 1 :])))
                self._concatenate(tensors[-1], list(row), inner, step)
            else:
                tensors += [tensor for _, tensor in row]
        self.operations.append(kernel_call(CAT, step, [FlowList(ListKind.TENSOR, tensors), FlowScalar(dim)], result))
