"""Reads a graph's nodes, all those with one layout at a time."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ...decoding.flatbuffer import Tables
from ...errors import damaged
from . import slots
from .decode_values import floats
from .graph import UNBOUNDED, Node, Operator, Padding, Value, Window
from .slots import XNodeUnion as Kind

# An absent bias or mask.
NO_VALUE = 0xFFFFFFFF
# What the exporter writes for a node that is not in the edge graph.
NO_HANDLE = 0xFFFF

# Fields of Node, for each table.
_Parameters = Iterator[dict[str, Any]]


def _rows(tables: Tables, *fields: int) -> list[tuple[Any, ...]]:
    return [tuple(row) for row in tables.scalar_rows(fields, "<u4").tolist()]


def _tuples(tables: Tables, field: int) -> list[tuple[int, ...]]:
    return [tuple(vector) for vector in tables.vectors(field, "<u4")]


def _no_parameters(tables: Tables) -> _Parameters:
    return ({} for _ in range(len(tables)))


def _convolution(tables: Tables) -> _Parameters:
    field = slots.XNNNodeConv
    for kernel, stride, dilation, padding, channels, adjustment in zip(
        _rows(tables, field.KERNEL_HEIGHT, field.KERNEL_WIDTH),
        _rows(tables, field.SUBSAMPLING_HEIGHT, field.SUBSAMPLING_WIDTH),
        _rows(tables, field.DILATION_HEIGHT, field.DILATION_WIDTH),
        _rows(tables, field.PADDING_TOP, field.PADDING_RIGHT, field.PADDING_BOTTOM, field.PADDING_LEFT),
        _rows(tables, field.GROUPS, field.GROUP_INPUT_CHANNELS, field.GROUP_OUTPUT_CHANNELS),
        _rows(tables, field.ADJUSTMENT_HEIGHT, field.ADJUSTMENT_WIDTH),
        strict=True,
    ):
        groups, group_inputs, group_outputs = channels
        yield {"window": Window(kernel, stride, dilation, padding, groups, group_inputs, group_outputs, adjustment)}


def _pool(tables: Tables) -> _Parameters:
    field = slots.XNNPooling2D
    for kernel, stride, (dilation_height, dilation_width), padding in zip(
        _rows(tables, field.POOLING_HEIGHT, field.POOLING_WIDTH),
        _rows(tables, field.STRIDE_HEIGHT, field.STRIDE_WIDTH),
        _rows(tables, field.DILATION_HEIGHT, field.DILATION_WIDTH),
        _rows(tables, field.PADDING_TOP, field.PADDING_RIGHT, field.PADDING_BOTTOM, field.PADDING_LEFT),
        strict=True,
    ):
        # An average pool has no dilation, and stores 0.
        yield {"window": Window(kernel, stride, (dilation_height or 1, dilation_width or 1), padding)}


def _argmax_pool(tables: Tables) -> _Parameters:
    field = slots.XNNArgMaxPooling2d
    for kernel, padding in zip(
        _rows(tables, field.POOLING_HEIGHT, field.POOLING_WIDTH),
        _rows(tables, field.PADDING_TOP, field.PADDING_RIGHT, field.PADDING_BOTTOM, field.PADDING_LEFT),
        strict=True,
    ):
        yield {"window": Window(kernel, kernel, (1, 1), padding)}


def _transpose(tables: Tables) -> _Parameters:
    return ({"axes": axes} for axes in _tuples(tables, slots.XNNStaticTranspose.PERM))


def _concatenation(tables: Tables) -> _Parameters:
    return ({"axes": axes} for axes in _rows(tables, slots.XNNCat.AXIS))


def _reshape(tables: Tables) -> _Parameters:
    return ({"sizes": sizes} for sizes in _tuples(tables, slots.XNNStaticReshape.NEW_SHAPE))


def _resize(tables: Tables) -> _Parameters:
    field = slots.XNNStaticResizeBilinear2D
    return ({"sizes": sizes} for sizes in _rows(tables, field.NEW_HEIGHT, field.NEW_WIDTH))


def _slice(tables: Tables) -> _Parameters:
    field = slots.XNNStaticSlice
    for offsets, sizes in zip(_tuples(tables, field.OFFSETS), _tuples(tables, field.SIZES), strict=True):
        yield {"offsets": offsets, "sizes": sizes}


def _pad(tables: Tables) -> _Parameters:
    field = slots.XNNStaticConstantPad
    before, after = _tuples(tables, field.PRE_PADDINGS), _tuples(tables, field.POST_PADDINGS)
    return ({"padding": padding} for padding in map(Padding, before, after, floats(tables, field.PADDING_VALUE)))


class _NodeTable(NamedTuple):
    """One table of the schema, and the node types that are stored in it. Its fields go by name."""

    table: type[IntEnum]
    operators: dict[Kind, Operator]
    parameters: Callable[[Tables], _Parameters] = _no_parameters
    inputs: tuple[str, ...] = ("INPUT_ID",)
    outputs: tuple[str, ...] = ("OUTPUT_ID",)
    # Whether the last input may be absent.
    optional: bool = False


_WEIGHTED = ("INPUT1_ID", "FILTER_ID", "BIAS_ID")
_JOINED = ("INPUT1_ID", "INPUT2_ID", "INPUT3_ID", "INPUT4_ID", "INPUT5_ID")
_UNARY = {
    Kind.ABS: Operator.ABS,
    Kind.APPROX_GELU: Operator.GELU,
    Kind.CEILING: Operator.CEILING,
    Kind.CLAMP: Operator.CLAMP,
    Kind.CONVERT: Operator.CONVERT,
    Kind.COPY: Operator.COPY,
    Kind.COS: Operator.COSINE,
    Kind.EXP: Operator.EXP,
    Kind.FLOOR: Operator.FLOOR,
    Kind.GELU: Operator.GELU,
    Kind.GLOBAL_AVG_POOLING2D: Operator.MEAN,
    Kind.HARDSWISH: Operator.HARDSWISH,
    Kind.LOG: Operator.LOG,
    Kind.NEGATE: Operator.NEGATE,
    Kind.RECIPROCAL_SQUARE_ROOT: Operator.RECIPROCAL_SQUARE_ROOT,
    Kind.SIGMOID: Operator.SIGMOID,
    Kind.SIN: Operator.SINE,
    Kind.SOFTMAX: Operator.SOFTMAX,
    Kind.SQUARE: Operator.SQUARE,
    Kind.SQUARE_ROOT: Operator.SQUARE_ROOT,
    Kind.TANH: Operator.TANH,
}
_BINARY = {
    Kind.ADD: Operator.ADD,
    Kind.BATCH_MATRIX_MULTIPLY: Operator.BATCH_MATRIX_MULTIPLY,
    Kind.DIV: Operator.DIVIDE,
    Kind.MAXIMUM: Operator.MAXIMUM,
    Kind.MINIMUM: Operator.MINIMUM,
    Kind.MULTIPLY: Operator.MULTIPLY,
    Kind.PRELU: Operator.PRELU,
    Kind.SUBTRACT: Operator.SUBTRACT,
}
_CONVOLUTIONS = {
    Kind.CONV2D: Operator.CONVOLUTION,
    Kind.CONV_TRANSPOSE2D: Operator.DECONVOLUTION,
    Kind.DEPTHWISE_CONV2D: Operator.DEPTHWISE_CONVOLUTION,
}
_POOLS = {Kind.AVG_POOLING2D: Operator.AVERAGE_POOLING, Kind.MAX_POOLING2D: Operator.MAX_POOLING}
LAYOUTS = (
    _NodeTable(slots.XNNNode1x1, _UNARY),
    _NodeTable(slots.XNNNode2x1, _BINARY, inputs=("INPUT1_ID", "INPUT2_ID")),
    _NodeTable(slots.XNNNodeConv, _CONVOLUTIONS, _convolution, _WEIGHTED, optional=True),
    _NodeTable(
        slots.XNNFullyConnected, {Kind.FULLY_CONNECTED: Operator.FULLY_CONNECTED}, inputs=_WEIGHTED, optional=True
    ),
    _NodeTable(slots.XNNPooling2D, _POOLS, _pool),
    _NodeTable(
        slots.XNNArgMaxPooling2d,
        {Kind.ARG_MAX_POOLING2D: Operator.ARGMAX_POOLING},
        _argmax_pool,
        outputs=("OUTPUT_VALUE_ID", "OUTPUT_INDEX_ID"),
    ),
    _NodeTable(slots.XNNELU, {Kind.ELU: Operator.ELU}),
    _NodeTable(slots.XNNLeakyReLU, {Kind.LEAKY_RELU: Operator.LEAKY_RELU}),
    _NodeTable(slots.XNNStaticTranspose, {Kind.STATIC_TRANSPOSE: Operator.TRANSPOSE}, _transpose),
    _NodeTable(slots.XNNStaticReshape, {Kind.STATIC_RESHAPE: Operator.RESHAPE}, _reshape),
    _NodeTable(slots.XNNStaticResizeBilinear2D, {Kind.STATIC_RESIZE_BILINEAR2D: Operator.RESIZE_BILINEAR}, _resize),
    _NodeTable(slots.XNNStaticSlice, {Kind.STATIC_SLICE: Operator.SLICE}, _slice),
    _NodeTable(slots.XNNStaticConstantPad, {Kind.STATIC_CONSTANT_PAD: Operator.PAD}, _pad),
    _NodeTable(slots.XNNCat, {Kind.CONCATENATE2: Operator.CONCATENATE}, _concatenation, _JOINED[:2]),
    _NodeTable(slots.XNNCat, {Kind.CONCATENATE3: Operator.CONCATENATE}, _concatenation, _JOINED[:3]),
    _NodeTable(slots.XNNCat, {Kind.CONCATENATE4: Operator.CONCATENATE}, _concatenation, _JOINED[:4]),
    _NodeTable(slots.XNNCat, {Kind.CONCATENATE5: Operator.CONCATENATE}, _concatenation, _JOINED),
    _NodeTable(
        slots.XNNScaledDotProductAttention,
        {Kind.SCALED_DOT_PRODUCT_ATTENTION: Operator.ATTENTION},
        inputs=("QUERY_ID", "KEY_ID", "VALUE_ID", "SCALE_ID", "MASK_ID"),
        optional=True,
    ),
)
_OPERATORS = {int(kind): operator for layout in LAYOUTS for kind, operator in layout.operators.items()}


def read_nodes(root: Tables, values: dict[int, Value], unknown: list[str]) -> list[Node]:
    """The nodes in stored order, without those of an unknown type or with an unknown value, which `unknown` names."""
    has_unknown_values = bool(unknown)
    entries = root.all_children(slots.XNNGraph.XNODES).known(slots.XNode)
    kind_column = entries.scalar(slots.XNode.XNODE_UNION_TYPE, "u1")
    kinds = kind_column.tolist()
    stored_kinds = set(kinds)
    unknown += [f"node type {kind}" for kind in sorted(stored_kinds - _OPERATORS.keys())]
    members = entries.child(slots.XNode.XNODE_UNION)
    handles = entries.scalar(slots.XNode.DEBUG_HANDLE, "<u4").tolist()
    ranges = _output_ranges(entries)

    nodes: dict[int, Node] = {}
    for layout in LAYOUTS:
        if stored_kinds.isdisjoint(layout.operators):
            continue
        indices = np.flatnonzero((kind_column[:, None] == list(layout.operators)).any(axis=1))
        for index, stored in zip(indices.tolist(), _read_layout(layout, members[indices]), strict=True):
            if not all(each in values for each in stored.inputs + stored.outputs):
                if has_unknown_values:
                    continue
                raise damaged("a node names a value that does not exist")
            nodes[index] = Node(
                _OPERATORS[kinds[index]],
                [values[each] for each in stored.inputs],
                [values[each] for each in stored.outputs],
                blob_nodes=(index,),
                debug_handle=None if handles[index] == NO_HANDLE else handles[index],
                flags=stored.flags,
                output_range=ranges[index],
                **stored.parameters,
            )
    return [nodes[index] for index in sorted(nodes)]


class _StoredNode(NamedTuple):
    inputs: list[int]
    outputs: list[int]
    flags: int
    parameters: dict[str, Any]


def _read_layout(layout: _NodeTable, tables: Tables) -> Iterator[_StoredNode]:
    if not tables.known(layout.table).present.all():
        raise damaged("a node has no fields")
    rows = _rows(tables, *(layout.table[name] for name in ("FLAGS", *layout.inputs, *layout.outputs)))
    for (flags, *ids), parameters in zip(rows, layout.parameters(tables), strict=True):
        inputs, outputs = ids[: len(layout.inputs)], ids[len(layout.inputs) :]
        if layout.optional and inputs[-1] == NO_VALUE:
            inputs.pop()
        yield _StoredNode(inputs, outputs, flags, parameters)


def _output_ranges(entries: Tables) -> list[tuple[float, float]]:
    tables = entries.child(slots.XNode.OUTPUT_MIN_MAX)
    bounds = zip(
        floats(tables, slots.OutputMinMax.OUTPUT_MIN), floats(tables, slots.OutputMinMax.OUTPUT_MAX), strict=True
    )
    return [each if present else UNBOUNDED for each, present in zip(bounds, tables.present.tolist(), strict=True)]
