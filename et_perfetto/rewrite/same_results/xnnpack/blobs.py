"""Reads every field of a blob as it is stored. The reports' decoder keeps only those that bear on memory."""

import struct
from collections import Counter
from collections.abc import Hashable, Iterator
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ....backends.xnnpack import slots
from ....backends.xnnpack.graph import Datatype
from ....backends.xnnpack.slots import XNNGraph, XNNTensorValue, XNode
from ....backends.xnnpack.slots import XNodeUnion as Kind
from ....decoding.flatbuffer import FlatBuffer, Tables
from ....errors import FormatError
from ....model.program import Extent, Program
from ..boxes import Bounds, Sizes
from ..geometry import MisfitError, require
from ..terms import FileData
from .fusions import NodeFacts

# The magic, where the flatbuffer starts and its size, and the same for the constants.
_HEADER = struct.Struct("<4x4s2xIIIQ")
_NO_VALUE = 0xFFFFFFFF
_INPUT, _OUTPUT = 0x1, 0x2
_VECTORS = {"PERM", "NEW_SHAPE", "OFFSETS", "SIZES", "PRE_PADDINGS", "POST_PADDINGS"}
_JOINED = {Kind.CONCATENATE2: 2, Kind.CONCATENATE3: 3, Kind.CONCATENATE4: 4, Kind.CONCATENATE5: 5}
_BINARY = "ADD SUBTRACT MULTIPLY DIV MINIMUM MAXIMUM PRELU BATCH_MATRIX_MULTIPLY"
_UNARY = """
    ABS APPROX_GELU CEILING CLAMP CONVERT COPY COS EXP FLOOR GELU GLOBAL_AVG_POOLING2D HARDSWISH LOG NEGATE
    RECIPROCAL_SQUARE_ROOT SIGMOID SIN SOFTMAX SQUARE SQUARE_ROOT TANH
"""
# A blob with any other node is taken whole.
NODE_TABLES: dict[int, type[IntEnum]] = {
    **{Kind[name]: slots.XNNNode1x1 for name in _UNARY.split()},
    **{Kind[name]: slots.XNNNode2x1 for name in _BINARY.split()},
    **dict.fromkeys((Kind.CONV2D, Kind.DEPTHWISE_CONV2D, Kind.CONV_TRANSPOSE2D), slots.XNNNodeConv),
    **dict.fromkeys((Kind.AVG_POOLING2D, Kind.MAX_POOLING2D), slots.XNNPooling2D),
    **dict.fromkeys(_JOINED, slots.XNNCat),
    Kind.ARG_MAX_POOLING2D: slots.XNNArgMaxPooling2d,
    Kind.ELU: slots.XNNELU,
    Kind.FULLY_CONNECTED: slots.XNNFullyConnected,
    Kind.LEAKY_RELU: slots.XNNLeakyReLU,
    Kind.STATIC_CONSTANT_PAD: slots.XNNStaticConstantPad,
    Kind.STATIC_RESHAPE: slots.XNNStaticReshape,
    Kind.STATIC_RESIZE_BILINEAR2D: slots.XNNStaticResizeBilinear2D,
    Kind.STATIC_SLICE: slots.XNNStaticSlice,
    Kind.STATIC_TRANSPOSE: slots.XNNStaticTranspose,
}
_QUANTIZATIONS: dict[int, type[IntEnum]] = {
    slots.XNNQuantParams.PER_CHANNEL_QUANT: slots.PerChannelQuant,
    slots.XNNQuantParams.PER_TENSOR_QUANT: slots.PerTensorQuant,
    slots.XNNQuantParams.PER_TOKEN_DYNAMIC_QUANT: slots.PerTokenDynamicQuant,
    slots.XNNQuantParams.PER_CHANNEL_GROUP_QUANT: slots.PerChannelGroupQuant,
}


class BlobValue(NamedTuple):
    """One value. Floats are kept as their bits."""

    datatype: Datatype
    dims: Sizes
    quantization: Hashable
    # How many trailing dimensions share a scale that is worked out at run time.
    nonbatch_dims: int
    data: FileData | None
    scales: FileData | None
    # Its position among the call's arguments, if it is one.
    argument: int | None
    is_output: bool

    @property
    def width(self) -> int:
        """The size of an element, rounded up."""
        return -(-self.datatype.bits // 8)


class BlobNode(NamedTuple):
    """One node. `fields` has all but the ids of its values, by the names in `slots`, and floats as their bits."""

    kind: Kind
    fields: dict[str, Any]
    inputs: list[int]
    outputs: list[int]


class StoredBlob:
    """A blob that is known in every field. Any other raises a MisfitError."""

    def __init__(self, program: Program, extent: Extent) -> None:
        self._program, self._blob = program, program.bytes_at(extent)
        require(len(self._blob) >= _HEADER.size and bytes(self._blob[4:8]) == b"XH00", "its blob has no header")
        _, start, size, constants_start, constants_size = _HEADER.unpack_from(self._blob)
        require(max(start + size, constants_start + constants_size) <= extent.size, "its blob is cut short")
        self._constants_at = Extent(extent.start + constants_start, constants_size)
        self.flatbuffer = bytes(self._blob[start : start + size])
        require(self.flatbuffer[4:8] in (b"XN00", b"XN01"), "its blob has an unknown version")
        root = FlatBuffer(self.flatbuffer).root().known(XNNGraph)
        self._constants = self._read_constants(root)
        self.values = self._read_values(root)
        self.nodes = _read_nodes(root)
        require(not root.buffer.unknown_fields, "its blob has fields that this version does not know")
        self.producers = {value: index for index, node in enumerate(self.nodes) for value in node.outputs}
        # How many nodes read each value. The caller counts as one for an output.
        self.uses = Counter(value for node in self.nodes for value in set(node.inputs))
        self.uses.update(value for value, stored in self.values.items() if stored.is_output)
        self._require_wired(root)

    @cached_property
    def facts(self) -> NodeFacts:
        """What the tables say of its nodes."""
        return NodeFacts(self._blob)

    def _read_constants(self, root: Tables) -> list[tuple[Extent | None, str | None]]:
        entries = root.all_children(XNNGraph.CONSTANT_DATA).known(slots.ConstantDataOffset)
        offsets, sizes = (entries.scalar(slots.ConstantDataOffset[name], "<i8").tolist() for name in ("OFFSET", "SIZE"))
        found: list[tuple[Extent | None, str | None]] = []
        for offset, size, key in zip(offsets, sizes, entries.blobs(slots.ConstantDataOffset.NAMED_KEY), strict=True):
            if key is not None:
                name = key.decode("utf-8", "surrogateescape")
                found.append((self._program.named_extents.get(name), name))
            elif 0 <= offset <= offset + size <= self._constants_at.size:
                found.append((Extent(self._constants_at.start + offset, size), None))
            else:
                found.append((None, None))
        return found

    def _data(self, index: int, dims: Sizes, width: int) -> FileData | None:
        if not index:
            return None
        require(
            index < len(self._constants) and self._constants[index] != (None, None), "a constant is not in its blob"
        )
        return FileData(Bounds(dims), width, *self._constants[index])

    def _read_values(self, root: Tables) -> dict[int, BlobValue]:
        entries = root.all_children(XNNGraph.XVALUES).known(slots.XValue)
        kinds, members = entries.scalar(slots.XValue.XVALUE_UNION_TYPE, "u1"), entries.child(slots.XValue.XVALUE_UNION)
        require(set(kinds.tolist()) <= set(slots.XValueUnion), "its blob has a value of an unknown type")
        is_quantized = kinds == slots.XValueUnion.QUANTIZED_TENSOR_VALUE
        positions = members.positions.copy()
        quantizations: list[dict[str, Any]] = [{}] * len(kinds)
        if is_quantized.any():
            wrappers = members[is_quantized].known(slots.XNNQuantizedTensorValue)
            positions[is_quantized] = wrappers.child(slots.XNNQuantizedTensorValue.TENSOR_VALUE).positions
            for index, found in zip(np.flatnonzero(is_quantized), _read_quantizations(wrappers), strict=True):
                quantizations[index] = found
        tensors = Tables(root.buffer, positions).known(XNNTensorValue)
        names = ("ID_OUT", "NUM_DIMS", "CONSTANT_BUFFER_IDX", "EXTERNAL_ID", "FLAGS")
        values = {}
        for (value, rank, constant, argument, flags), (code, converted), dims, quantization in zip(
            tensors.scalar_rows([XNNTensorValue[name] for name in names], "<u4").tolist(),
            tensors.scalar_rows((XNNTensorValue.DATATYPE, XNNTensorValue.DQ_DATATYPE), "<i2").tolist(),
            tensors.tuples(XNNTensorValue.DIMS, "<u4"),
            quantizations,
            strict=True,
        ):
            require(Datatype.FP32 <= code <= Datatype.BF16 and not converted, "its blob has an unknown datatype")
            is_external = argument != _NO_VALUE
            has_role = flags in (_INPUT, _OUTPUT) and not constant if is_external else not flags
            require(has_role and rank == len(dims) and value not in values, f"value {value} of its blob is malformed")
            datatype, parameters = Datatype(code), dict(quantization)
            values[value] = BlobValue(
                datatype,
                dims,
                scales=self._data(parameters.pop("SCALE_BUFFER_IDX", 0), (), 0),
                quantization=tuple(parameters.items()),
                nonbatch_dims=parameters.get("NUM_NONBATCH_DIMS", 0),
                data=self._data(constant, dims, datatype.bits // 8),
                argument=argument if is_external else None,
                is_output=flags == _OUTPUT,
            )
        return values

    def _require_wired(self, root: Tables) -> None:
        values = self.values
        known = {
            each for each, value in values.items() if value.data or (value.argument is not None and not value.is_output)
        }
        for node in self.nodes:
            require(known.issuperset(node.inputs), "a node of its blob reads a value that nothing has given")
            for value in node.outputs:
                require(value in values and value not in known, "a value of its blob has two sources")
                known.add(value)
        outputs = [each for each, value in values.items() if value.is_output]
        require(known.issuperset(outputs), "no node gives an output of its blob")
        arguments = [value.argument for value in values.values() if value.argument is not None]
        slot_count = root.scalar(XNNGraph.NUM_EXTERNS, "<u4").item()
        listed = [root.lengths(slot).item() for slot in (XNNGraph.INPUT_IDS, XNNGraph.OUTPUT_IDS)]
        require(
            len(set(arguments)) == len(arguments)
            and max(arguments, default=-1) < slot_count
            and listed == [len(arguments) - len(outputs), len(outputs)],
            "its blob's arguments are misnumbered",
        )


class BlobShelf:
    """The blobs of one file, each read once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._read: dict[Extent, StoredBlob | str] = {}

    def blob_at(self, extent: Extent) -> StoredBlob:
        """Raises a MisfitError for one that is not known in every field."""
        if extent not in self._read:
            try:
                self._read[extent] = StoredBlob(self._program, extent)
            except MisfitError as error:
                self._read[extent] = str(error)
            except FormatError as error:
                self._read[extent] = error.cause
        found = self._read[extent]
        if isinstance(found, str):
            raise MisfitError(found)
        return found


def _read_fields(tables: Tables, table: type[IntEnum], vectors: set[str]) -> Iterator[dict[str, Any]]:
    """Every field of a node or a quantization has 32 bits, or is a vector of such."""
    require(tables.known(table).present.all(), "a table of its blob is missing")
    numbers = [slot for slot in table if slot.name not in vectors]
    listed = {slot.name: tables.tuples(slot, "<u4") for slot in table if slot.name in vectors}
    names = [slot.name for slot in numbers]
    for index, row in enumerate(tables.scalar_rows(numbers, "<u4").tolist()):
        yield dict(zip(names, row, strict=True)) | {name: column[index] for name, column in listed.items()}


def _read_quantizations(wrappers: Tables) -> list[dict[str, Any]]:
    kinds = wrappers.scalar(slots.XNNQuantizedTensorValue.QUANT_PARAMS_TYPE, "u1")
    parameters = wrappers.child(slots.XNNQuantizedTensorValue.QUANT_PARAMS)
    by_kind = {}
    for kind in set(kinds.tolist()):
        require(kind in _QUANTIZATIONS, "its blob has an unknown quantization")
        table, chosen = _QUANTIZATIONS[kind], parameters[kinds == kind]
        if table is slots.PerChannelGroupQuant:
            require(not chosen.lengths(table.SCALE_BF16, 2).any(), "its blob has scales that the runtime ignores")
        by_kind[kind] = _read_fields(chosen, table, set() if table is slots.PerTensorQuant else {"SCALE", "SCALE_BF16"})
    return [{"kind": kind, **next(by_kind[kind])} for kind in kinds.tolist()]


def _read_nodes(root: Tables) -> list[BlobNode]:
    entries = root.all_children(XNNGraph.XNODES).known(XNode)
    kinds, members = entries.scalar(XNode.XNODE_UNION_TYPE, "u1").tolist(), entries.child(XNode.XNODE_UNION)
    require(NODE_TABLES.keys() >= set(kinds), "its blob has a node that this version does not know")
    tables = [NODE_TABLES[kind] for kind in kinds]
    by_table = {
        table: _read_fields(members[np.array([each is table for each in tables])], table, _VECTORS)
        for table in set(tables)
    }
    ranges = entries.child(XNode.OUTPUT_MIN_MAX).known(slots.OutputMinMax)
    limits = ranges.scalar_rows(list(slots.OutputMinMax), "<u4").tolist()
    nodes = []
    for kind, table, limit, is_limited in zip(kinds, tables, limits, ranges.present.tolist(), strict=True):
        fields = next(by_table[table])
        ids = {name: fields.pop(name) for name in list(fields) if name.endswith("_ID")}
        fields["OUTPUT_MIN_MAX"] = tuple(limit) if is_limited else None
        if ids.get("BIAS_ID") == _NO_VALUE:
            del ids["BIAS_ID"]
        inputs = [value for name, value in ids.items() if not name.startswith("OUTPUT")]
        outputs = [value for name, value in ids.items() if name.startswith("OUTPUT")]
        nodes.append(BlobNode(Kind(kind), fields, inputs[: _JOINED.get(kind)], outputs))
    return nodes
