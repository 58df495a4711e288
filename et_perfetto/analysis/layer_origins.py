"""Ties a delegate call's layers, and its outputs, to the nodes of the edge graph that they came from."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from ..model.capture import Instruction
from ..model.layers import Layer
from ..model.origin import NO_ORIGIN, Origin
from ..model.record import EdgeNode, Shape

# Passes add these beside a node, and give them that node's handle or the stack of another.
_QUANTIZATION = ("quantize_per_", "dequantize_per_", "quantize_affine", "dequantize_affine", "choose_qparams")


def locate(calls: Sequence[Instruction], partition: Sequence[EdgeNode]) -> None:
    """`partition` is the nodes that were lowered into one call, in their order. `optimize` may have made it several."""
    if not partition:
        return
    for call, found in zip(calls, nodes_of_layers(calls, partition), strict=True):
        if not call.layers:
            continue
        layers = [
            layer._replace(nodes=tuple(nodes), origin=_origin(nodes))
            for layer, nodes in zip(call.layers, found, strict=True)
        ]
        # A layer that was added goes with the first that reads it.
        for number in reversed(range(len(layers))):
            for source in (each for each in layers[number].reads if layers[each].is_added):
                layers[source] = layers[source]._replace(origin=layers[number].origin._replace(node=None))
        call.layers = layers
        _locate_outputs(call)


def nodes_of_layers(calls: Sequence[Instruction], partition: Sequence[EdgeNode]) -> list[list[list[EdgeNode]]]:
    """By call and layer. The pieces of a layer have the same nodes."""
    places = [[layer.first_piece or (call.step, number) for number, layer in enumerate(call.layers)] for call in calls]
    whole_layers = {
        place: layer
        for call, own in zip(calls, places, strict=True)
        for place, layer in zip(own, call.layers, strict=True)
    }
    in_order = sorted(whole_layers, key=lambda place: whole_layers[place].blob_nodes[:1])
    layers = [whole_layers[place] for place in in_order]
    found = dict(zip(in_order, _by_handle(layers, partition), strict=True))
    claimed = {handle for layer in layers for handle in layer.handles}
    for number, node in _by_operator(layers, [node for node in partition if node.handle not in claimed]):
        found[in_order[number]] = [node]
    return [[found[place] for place in own] for own in places]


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

    Otherwise a pass added or removed one, and the same is tried among those of each shape. The pieces of a split
    layer show only its last dimension, so there the others go by that too.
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
        split_widths = {_width(layers[number].output_shape) for number in numbers if layers[number].first_piece}
        groups = [_group(layers[number].output_shape, split_widths) for number in numbers]
        for group in dict.fromkeys(groups):
            own_numbers = [number for number, own in zip(numbers, groups, strict=True) if own == group]
            own_nodes = [node for node in nodes if _group(node.shape, split_widths) == group]
            if len(own_numbers) == len(own_nodes):
                yield from zip(own_numbers, own_nodes, strict=True)


def _width(shape: Shape | None) -> Shape | None:
    return shape and shape[-1:]


def _group(shape: Shape | None, split_widths: Container[Shape | None]) -> Shape | None:
    return _width(shape) if _width(shape) in split_widths else shape


def _pair_up(layers: list[Layer], nodes: list[EdgeNode]) -> bool:
    return len(layers) == len(nodes) and all(map(_could_have_result, layers, nodes))


def _could_have_result(layer: Layer, node: EdgeNode) -> bool:
    """Only the last dimension is compared for a piece, and across ranks: a linear node flattens its input."""
    if layer.output_shape is None or node.shape is None:
        return True
    is_comparable = len(layer.output_shape) == len(node.shape) and not layer.first_piece
    compared = slice(None) if is_comparable else slice(-1, None)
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
