"""Reads a graph's tensors and where their constant data is, without reading that data."""

from collections.abc import Iterator

from ... import limits
from ...decoding.flatbuffer import Tables
from ...errors import damaged
from . import slots
from .graph import MAX_RANK, Constant, Datatype, Node, Operator, Quantization, Value

_EXTERNAL_INPUT, _EXTERNAL_OUTPUT = 0x1, 0x2
_DATATYPES = {dtype.value: dtype for dtype in Datatype if dtype <= Datatype.BF16}


def floats(tables: Tables, slot: int) -> list[float]:
    """A 32-bit float field of every table."""
    return list(tables.scalar(slot, "<u4").astype("<u4").view("<f4").tolist())


def read_constants(root: Tables) -> list[Constant | None]:
    """Constants by the index that values use. Index 0 stands for none."""
    entries = root.all_children(slots.XNNGraph.CONSTANT_DATA).known(slots.ConstantDataOffset)
    if len(entries):
        offsets = entries.scalar(slots.ConstantDataOffset.OFFSET, "<i8").tolist()
        sizes = entries.scalar(slots.ConstantDataOffset.SIZE, "<i8").tolist()
        keys = entries.strings(slots.ConstantDataOffset.NAMED_KEY)
    else:
        starts, counts = root.all_children(slots.XNNGraph.CONSTANT_BUFFER).extents(slots.Buffer.STORAGE)
        offsets, sizes, keys = starts.tolist(), counts.tolist(), [""] * len(starts)
    if any(not 0 <= size <= limits.BYTES for size in sizes):
        raise damaged("a constant has an impossible size")
    constants = [
        Constant(size, key=key) if key else Constant(size, offset=offset)
        for offset, size, key in zip(offsets, sizes, keys, strict=True)
    ]
    return [None, *constants[1:]]


class ValueReader:
    """Reads the values of one graph into `values`, in stored order, and into `by_id`."""

    def __init__(self, root: Tables, unknown: list[str]) -> None:
        self._constants = read_constants(root)
        self._unknown = unknown
        self.values: list[Value] = []
        self.by_id: dict[int, Value] = {}
        # Early exporters marked an input as quantized dynamically, and stored no convert node.
        self.implied_converts: list[Node] = []
        self._read(root.all_children(slots.XNNGraph.XVALUES).known(slots.XValue))

    def _read(self, entries: Tables) -> None:
        kinds = entries.scalar(slots.XValue.XVALUE_UNION_TYPE, "u1")
        members = entries.child(slots.XValue.XVALUE_UNION)
        is_quantized = kinds == slots.XValueUnion.QUANTIZED_TENSOR_VALUE
        is_known = is_quantized | (kinds == slots.XValueUnion.TENSOR_VALUE)
        self._unknown += [f"value type {kind}" for kind in sorted(set(kinds[~is_known].tolist()))]

        wrappers = members[is_quantized].known(slots.XNNQuantizedTensorValue)
        positions = members.positions.copy()
        positions[is_quantized] = wrappers.child(slots.XNNQuantizedTensorValue.TENSOR_VALUE).positions
        tensors = Tables(entries.buffer, positions[is_known]).known(slots.XNNTensorValue)
        if not tensors.present.all():
            raise damaged("a value has no tensor")
        of_wrappers = iter(self._quantizations(wrappers))
        self._read_tensors(tensors, [next(of_wrappers) if each else None for each in is_quantized[is_known].tolist()])

    def _read_tensors(self, tensors: Tables, quantizations: list[Quantization | None]) -> None:
        field = slots.XNNTensorValue
        for (value_id, constant, flags, external_id), (datatype, dynamic_datatype), dims, quantization in zip(
            tensors.scalar_rows(
                (field.ID_OUT, field.CONSTANT_BUFFER_IDX, field.FLAGS, field.EXTERNAL_ID), "<u4"
            ).tolist(),
            tensors.scalar_rows((field.DATATYPE, field.DQ_DATATYPE), "<i2").tolist(),
            tensors.vectors(field.DIMS, "<u4"),
            quantizations,
            strict=True,
        ):
            if datatype not in _DATATYPES:
                self._unknown.append(f"datatype {datatype}")
                continue
            limits.require_at_most("dimensions", len(dims), MAX_RANK)
            value = Value(_DATATYPES[datatype], tuple(dims), self._constant(constant), quantization)
            value.stored_elements = value.elements
            limits.require_at_most("elements in a tensor", value.stored_elements, limits.BYTES)
            value.is_input, value.is_output = bool(flags & _EXTERNAL_INPUT), bool(flags & _EXTERNAL_OUTPUT)
            value.external_id = external_id
            self.values.append(value)
            self.by_id.setdefault(value_id, self._quantize_dynamically(value) if dynamic_datatype else value)

    def _quantize_dynamically(self, value: Value) -> Value:
        quantized = Value(Datatype.QDINT8, value.shape, quantization=Quantization(nonbatch_dims=1))
        self.values.append(quantized)
        self.implied_converts.append(Node(Operator.CONVERT, [value], [quantized]))
        return quantized

    def _constant(self, index: int) -> Constant | None:
        if index >= len(self._constants):
            raise damaged("a value names a constant that does not exist")
        return self._constants[index]

    def _quantizations(self, wrappers: Tables) -> list[Quantization]:
        if not len(wrappers):
            return []
        kinds = wrappers.scalar(slots.XNNQuantizedTensorValue.QUANT_PARAMS_TYPE, "u1")
        parameters = wrappers.child(slots.XNNQuantizedTensorValue.QUANT_PARAMS)
        of_kind = {kind: self._of_kind(kind, parameters[kinds == kind]) for kind in set(kinds.tolist())}
        return [next(of_kind[kind]) for kind in kinds.tolist()]

    def _of_kind(self, kind: int, tables: Tables) -> Iterator[Quantization]:
        def integers(slot: int) -> list[int]:
            return list(tables.scalar(slot, "<i4").tolist())

        def constants(slot: int) -> list[Constant | None]:
            return [self._constant(index) for index in tables.scalar(slot, "<u4").tolist()]

        if kind == slots.XNNQuantParams.PER_TENSOR_QUANT:
            tables.known(slots.PerTensorQuant)
            scales = floats(tables, slots.PerTensorQuant.SCALE)
            yield from map(Quantization, scales, integers(slots.PerTensorQuant.ZERO_POINT))
        elif kind == slots.XNNQuantParams.PER_CHANNEL_QUANT:
            tables.known(slots.PerChannelQuant)
            stored = constants(slots.PerChannelQuant.SCALE_BUFFER_IDX)
            for each, dim in zip(stored, integers(slots.PerChannelQuant.CHANNEL_DIM), strict=True):
                yield Quantization(scales=each, channel_dim=dim)
        elif kind == slots.XNNQuantParams.PER_CHANNEL_GROUP_QUANT:
            tables.known(slots.PerChannelGroupQuant)
            stored = constants(slots.PerChannelGroupQuant.SCALE_BUFFER_IDX)
            for each, size in zip(stored, integers(slots.PerChannelGroupQuant.GROUP_SIZE), strict=True):
                if size <= 0:
                    raise damaged("a block of weights is empty")
                yield Quantization(scales=each, block_size=size)
        elif kind == slots.XNNQuantParams.PER_TOKEN_DYNAMIC_QUANT:
            tables.known(slots.PerTokenDynamicQuant)
            for dims in integers(slots.PerTokenDynamicQuant.NUM_NONBATCH_DIMS):
                yield Quantization(nonbatch_dims=dims)
        else:
            self._unknown.append(f"quantization type {kind}")
            yield from [Quantization()] * len(tables)
