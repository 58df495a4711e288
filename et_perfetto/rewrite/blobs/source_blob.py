"""One XNNPACK blob, taken apart so that others can be made of its nodes. Every field that is not named here is kept."""

import struct
from typing import BinaryIO

from ...backends.xnnpack import slots
from ...backends.xnnpack.decode_nodes import NO_HANDLE, NO_VALUE
from ...backends.xnnpack.graph import EXTRA_BYTES
from ...backends.xnnpack.slots import ConstantDataOffset, XNNGraph, XNNTensorValue, XNode, XNodeUnion
from ...errors import damaged
from ...model.ancestry import ADDED_NODE
from ...model.edits import Partition, PartitionNode, PartitionValue, ValueRole
from ...model.program import Extent
from ...units import align
from ..files import decoder, encoder, pieces
from ..files.fields import Row
from ..files.pieces import Piece
from . import schema

_IDENTIFIER, _MAGIC = b"XN01", b"XH00"
# The magic, the header's size, where the flatbuffer starts and its size, and the same for the constants.
_HEADER = struct.Struct("<4x4sHIIIQ")
_PREFIX_SIZE = 8
_ALIGNMENT = 16
_FLAGS = {ValueRole.INTERNAL: 0, ValueRole.INPUT: 1, ValueRole.OUTPUT: 2}
_SCALES = {
    slots.XNNQuantParams.PER_CHANNEL_QUANT: slots.PerChannelQuant.SCALE_BUFFER_IDX,
    slots.XNNQuantParams.PER_CHANNEL_GROUP_QUANT: slots.PerChannelGroupQuant.SCALE_BUFFER_IDX,
}
_PADDINGS = ("PADDING_TOP", "PADDING_RIGHT", "PADDING_BOTTOM", "PADDING_LEFT")


class SourceBlob:
    """The blob at `extent` of the source. Raises FormatError for one that could not be copied faithfully."""

    def __init__(self, source: BinaryIO, extent: Extent) -> None:
        head = pieces.read(source, Extent(extent.start, min(extent.size, _HEADER.size))).ljust(_HEADER.size, b"\0")
        magic, _, graph_start, graph_size, data_start, data_size = _HEADER.unpack(head)
        if magic != _MAGIC or max(graph_start + graph_size, data_start + data_size) > extent.size:
            raise damaged("a blob's header promises more bytes than it has")
        self._root = decoder.decode(source, Extent(extent.start + graph_start, graph_size), schema.GRAPH, _PREFIX_SIZE)
        self._data = Extent(extent.start + data_start, data_size)

    def of_partition(self, partition: Partition) -> list[Piece]:
        """The new blob. A value's id is its position."""
        constants = _BlobConstants(self._root[XNNGraph.CONSTANT_DATA] or [], self._data)
        inputs, outputs = (
            [position for position, each in enumerate(partition.values) if each.role is role]
            for role in (ValueRole.INPUT, ValueRole.OUTPUT)
        )
        external_ids = {position: number for number, position in enumerate(inputs + outputs)}
        root = list(self._root)
        root[XNNGraph.XVALUES] = [
            self._value(each, position, external_ids.get(position, NO_VALUE), constants)
            for position, each in enumerate(partition.values)
        ]
        root[XNNGraph.XNODES] = list(map(self._node, partition.nodes))
        root[XNNGraph.NUM_EXTERNS] = len(external_ids)
        root[XNNGraph.INPUT_IDS], root[XNNGraph.OUTPUT_IDS] = inputs, outputs
        root[XNNGraph.CONSTANT_DATA] = constants.rows
        root[XNNGraph.CONSTANT_BUFFER] = root[XNNGraph.MEM_BUFFER_SIZES] = None
        graph = encoder.encode(root, schema.GRAPH, _IDENTIFIER, b"")
        graph_start, graph_size = align(_HEADER.size, _ALIGNMENT), pieces.size_of(graph)
        data_start = align(graph_start + graph_size, _ALIGNMENT)
        header = _HEADER.pack(_MAGIC, _HEADER.size, graph_start, graph_size, data_start, constants.size)
        return [header.ljust(graph_start, b"\0"), *graph, bytes(data_start - graph_start - graph_size), *constants.data]

    def _value(self, value: PartitionValue, position: int, external_id: int, constants: "_BlobConstants") -> Row:
        kind, member = self._root[XNNGraph.XVALUES][value.number]
        member = tensor = list(member)
        if kind == slots.XValueUnion.QUANTIZED_TENSOR_VALUE:
            field = slots.XNNQuantizedTensorValue
            tensor = member[field.TENSOR_VALUE] = list(member[field.TENSOR_VALUE])
            if (slot := _SCALES.get(member[field.QUANT_PARAMS_TYPE])) is not None:
                parameters = member[field.QUANT_PARAMS] = list(member[field.QUANT_PARAMS])
                parameters[slot] = constants.keep(parameters[slot])
        tensor[XNNTensorValue.CONSTANT_BUFFER_IDX] = constants.keep(tensor[XNNTensorValue.CONSTANT_BUFFER_IDX])
        tensor[XNNTensorValue.ID_OUT], tensor[XNNTensorValue.EXTERNAL_ID] = position, external_id
        tensor[XNNTensorValue.FLAGS] = _FLAGS[value.role]
        if value.shape is not None:
            tensor[XNNTensorValue.NUM_DIMS], tensor[XNNTensorValue.DIMS] = len(value.shape), list(value.shape)
        return [kind, member]

    def _node(self, node: PartitionNode) -> Row:
        row = _slice_row(node) if node.number == ADDED_NODE else list(self._root[XNNGraph.XNODES][node.number])
        layout = schema.LAYOUT_OF_KIND[row[XNode.XNODE_UNION_TYPE]]
        member = row[XNode.XNODE_UNION] = list(row[XNode.XNODE_UNION])
        # An absent bias stays absent.
        fields = dict(zip(layout.inputs, node.inputs, strict=False)) | dict(
            zip(layout.outputs, node.outputs, strict=True)
        )
        if node.padding:
            fields.update(zip(_PADDINGS, node.padding, strict=True))
        if node.borders:
            pad = slots.XNNStaticConstantPad
            member[pad.PRE_PADDINGS], member[pad.POST_PADDINGS] = map(list, node.borders)
        for name, number in fields.items():
            member[layout.table[name]] = number
        if layout.table is slots.XNNStaticReshape:
            member[slots.XNNStaticReshape.NEW_SHAPE] = list(node.sizes)
        return row


def _slice_row(node: PartitionNode) -> Row:
    member: Row = [None] * len(slots.XNNStaticSlice)
    member[slots.XNNStaticSlice.NUM_DIMS] = len(node.sizes)
    member[slots.XNNStaticSlice.OFFSETS], member[slots.XNNStaticSlice.SIZES] = list(node.offsets), list(node.sizes)
    return [XNodeUnion.STATIC_SLICE, member, NO_HANDLE, None]


class _BlobConstants:
    """The table of a new blob's constants, and the data of those that lie in the blob itself."""

    def __init__(self, stored: list[Row], area: Extent) -> None:
        self._stored, self._area = stored, area
        # Index 0 stands for none.
        self._indexes: dict[int | None, int | None] = {None: None, 0: None}
        self.rows: list[Row] = [[None] * len(ConstantDataOffset)]
        self.data: list[Piece] = []
        self.size = 0

    def keep(self, index: int | None) -> int | None:
        """The new index of a constant."""
        if index is not None and index not in self._indexes:
            row = list(self._stored[index])
            if row[ConstantDataOffset.NAMED_KEY] is None:
                offset, size = row[ConstantDataOffset.OFFSET] or 0, row[ConstantDataOffset.SIZE] or 0
                if not 0 <= offset <= offset + size <= self._area.size:
                    raise damaged("a constant lies outside its blob")
                padded = align(size + EXTRA_BYTES, _ALIGNMENT)
                self.data += [Extent(self._area.start + offset, size), bytes(padded - size)]
                row[ConstantDataOffset.OFFSET], self.size = self.size, self.size + padded
            self._indexes[index] = len(self.rows)
            self.rows.append(row)
        return self._indexes[index]
