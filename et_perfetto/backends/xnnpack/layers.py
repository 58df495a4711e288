"""Describes a rewritten graph's nodes as the layers that reports show."""

import math

from ...model import work
from ...model.layers import Layer, LayerWeight
from ...model.work import Work
from .costs import LayerCost
from .graph import WEIGHTED, Graph, Node, Operator, Value
from .weights import cache_key

# The exporter adds these around convolutions and pools, which XNNPACK runs on NHWC images only.
_LAYOUT_CHANGES = (Operator.TRANSPOSE, Operator.RESHAPE)
# After to_edge(), the exporter rebuilds a linear from one of these, and gives it no handle.
_LINEAR_NODES = ("linear", "addmm", "mm")


def stored_handles(stored: Graph) -> dict[int, int]:
    """The debug handle of each stored node that has one. Rewriting removes nodes, so this comes first."""
    return {node.blob_nodes[0]: node.debug_handle for node in stored.nodes if node.debug_handle is not None}


def describe(graph: Graph, handles: dict[int, int], costs: list[LayerCost]) -> list[Layer]:
    """One layer for each node of a rewritten graph."""
    makers = {value: number for number, node in enumerate(graph.nodes) for value in node.outputs}
    outputs = sorted((value for value in graph.values if value.is_output), key=lambda value: value.external_id)
    positions = {value: position for position, value in enumerate(outputs)}
    layers = []
    for node, cost in zip(graph.nodes, costs, strict=True):
        result = node.outputs[0]
        own_handles = tuple(dict.fromkeys(handles[index] for index in node.blob_nodes if index in handles))
        layer = Layer(
            operator=_operator(node).value,
            output_shape=result.shape,
            output_dtype=result.dtype.label,
            output_bytes=sum(value.size for value in node.outputs),
            input_dtype=_input_dtype(node),
            weights=tuple(filter(None, map(_weight, node.inputs))),
            packed_bytes=cost.packed,
            table_bytes=cost.tables,
            cache_key=cache_key(node, cost),
            work=Work(work.plausible(_macs(node)), work.plausible(_moved_bytes(node)) or 0),
            # Older exporters stored no handles at all, and then a missing one says nothing.
            inserted=bool(handles) and not own_handles and node.operator in _LAYOUT_CHANGES,
            changes_layout=node.operator in _LAYOUT_CHANGES,
            reads=tuple(makers[value] for value in node.inputs if value in makers),
            call_inputs=tuple(value.external_id for value in node.inputs if value.is_input and value.external_id >= 0),
            call_outputs=tuple(positions[value] for value in node.outputs if value in positions),
            blob_nodes=node.blob_nodes,
            handles=own_handles,
            edge_operators=_LINEAR_NODES if _operator(node) is Operator.FULLY_CONNECTED else (),
        )
        layers.append(layer)
    return layers


def _macs(node: Node) -> int:
    source, result = node.inputs[0], node.outputs[0]
    if node.operator in (Operator.FULLY_CONNECTED, Operator.BATCH_MATRIX_MULTIPLY):
        return result.elements * source.shape[-1]
    if node.operator in WEIGHTED and (window := node.window):
        image = source if node.operator is Operator.DECONVOLUTION else result
        channels = window.groups * window.group_input_channels * window.group_output_channels
        return math.prod(image.shape[:-1]) * math.prod(window.kernel) * channels
    return 0


def _moved_bytes(node: Node) -> int:
    written = sum(value.size for value in node.outputs)
    return written + (written if node.operator is Operator.SLICE else sum(value.size for value in set(node.inputs)))


def _operator(node: Node) -> Operator:
    """A 1x1 convolution runs as a fully connected layer, but keeps its 4-D filter and its name."""
    if node.operator is Operator.FULLY_CONNECTED and len(node.inputs[1].shape) == 4:
        return Operator.CONVOLUTION
    return node.operator


def _input_dtype(node: Node) -> str:
    if node.packs_input_to:
        return node.packs_input_to.label
    return next((value for value in node.inputs if not value.constant), node.inputs[0]).dtype.label


def _weight(value: Value) -> LayerWeight | None:
    value = value.copy_of or value
    if value.constant is None or not value.constant.is_stored:
        return None
    weight = LayerWeight(
        value.dtype.label, value.shape, value.constant.size, value.constant.key, offset=value.constant.offset
    )
    if scales := value.quantization and value.quantization.scales:
        return weight._replace(scales_size=scales.size, scales_key=scales.key)
    return weight
