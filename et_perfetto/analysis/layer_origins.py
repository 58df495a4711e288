"""Ties a delegate call's layers, and its outputs, to the nodes of the edge graph that they came from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..model.capture import Instruction
from ..model.layers import Layer
from ..model.origin import NO_ORIGIN, Origin
from ..model.record import EdgeNode

# Passes add these beside a node, and give them that node's handle or the stack of another.
_QUANTIZATION = ("quantize_per_", "dequantize_per_", "quantize_affine", "dequantize_affine", "choose_qparams")


def locate(call: Instruction, partition: Sequence[EdgeNode]) -> None:
    """`partition` is the nodes that were lowered into the call, in their order."""
    if not call.layers or not partition:
        return
    found = _by_handle(call.layers, partition)
    claimed = {handle for layer in call.layers for handle in layer.handles}
    for number, node in _by_operator(call.layers, [node for node in partition if node.handle not in claimed]):
        found[number] = [node]
    call.layers = [
        layer._replace(nodes=tuple(nodes), origin=_origin(nodes))
        for layer, nodes in zip(call.layers, found, strict=True)
    ]
    _locate_outputs(call)


def _origin(nodes: Sequence[EdgeNode]) -> Origin:
    located = [node for node in nodes if node.origin.source or node.origin.module is not None]
    computing = [node for node in located if not node.operator.startswith(_QUANTIZATION)]
    return next((node.origin for node in computing or located), NO_ORIGIN)


def _by_handle(layers: Sequence[Layer], partition: Sequence[EdgeNode]) -> list[list[EdgeNode]]:
    nodes = defaultdict(list)
    for node in partition:
        nodes[node.handle].append(node)
    return [[node for handle in layer.handles for node in nodes[handle]] for layer in layers]


def _by_operator(layers: Sequence[Layer], partition: Sequence[EdgeNode]) -> Iterator[tuple[int, EdgeNode]]:
    """Layers without a handle are paired in order with their operator's nodes, if those are as many and as large.

    Otherwise a pass added or removed one, and the same is tried among those of each shape.
    """
    by_operator = defaultdict(list)
    for number, layer in enumerate(layers):
        if layer.edge_operators and not (layer.handles or layer.inserted):
            by_operator[layer.edge_operators].append(number)
    for operators, numbers in by_operator.items():
        nodes = [node for node in partition if node.operator in operators]
        if _pair_up([layers[number] for number in numbers], nodes):
            yield from zip(numbers, nodes, strict=True)
            continue
        for shape in dict.fromkeys(layers[number].output_shape for number in numbers):
            own_numbers = [number for number in numbers if layers[number].output_shape == shape]
            own_nodes = [node for node in nodes if node.shape == shape]
            if len(own_numbers) == len(own_nodes):
                yield from zip(own_numbers, own_nodes, strict=True)


def _pair_up(layers: list[Layer], nodes: list[EdgeNode]) -> bool:
    return len(layers) == len(nodes) and all(map(_could_have_result, layers, nodes))


def _could_have_result(layer: Layer, node: EdgeNode) -> bool:
    """Only the last dimension is compared across ranks, since a linear node works on its input flattened."""
    if layer.output_shape is None or node.shape is None:
        return True
    compared = slice(None) if len(layer.output_shape) == len(node.shape) else slice(-1, None)
    return all(
        size in (None, own) for own, size in zip(layer.output_shape[compared], node.shape[compared], strict=False)
    )


def _locate_outputs(call: Instruction) -> None:
    """An output belongs to the layer that computes it, even if inserted ones then change its layout."""
    makers = {position: layer for layer in call.layers for position in layer.call_outputs}
    if len(makers) != len(call.writes):
        return
    for position, tensor in enumerate(call.writes):
        layer = makers.get(position)
        while layer and layer.origin is NO_ORIGIN and len(layer.reads) == 1:
            layer = call.layers[layer.reads[0]]
        if layer and layer.origin is not NO_ORIGIN and tensor.producer == call.step:
            tensor.origin = layer.origin
