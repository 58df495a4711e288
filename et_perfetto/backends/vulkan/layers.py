"""Describes a Vulkan graph's calls as the layers that reports show."""

from ...model.layers import Layer, LayerWeight
from . import work
from .graph import PREPACK, VulkanCall, VulkanGraph

# The exporter overwrites the debug handles with positions, so a layer's node is found by its operator and shape.
# It fuses some nodes into operators of its own. By a word in such a name, the nodes that it can stand for:
_FUSED = {
    "conv": ("convolution",),
    "linear": ("linear", "addmm", "mm"),
    "embedding": ("embedding", "embedding_byte", "embedding_4bit"),
}


def describe(graph: VulkanGraph) -> list[Layer]:
    """One layer for each call that does work in a run."""
    weights = {
        index: LayerWeight(tensor.dtype, tensor.shape, tensor.size, tensor.key)
        for index, tensor in graph.tensors.items()
        if tensor.is_constant
    }
    positions = {index: position for position, index in enumerate(graph.outputs)}
    makers: dict[int, int] = {}
    layers: list[Layer] = []
    for call in graph.calls:
        own_weights = [weights[index] for index in call.arguments if index in weights]
        if call.name == PREPACK:
            weights.update(zip(call.results, own_weights, strict=False))
            continue
        results = [graph.tensors[index] for index in call.results if index in graph.tensors]
        inputs = [graph.tensors[index] for index in call.arguments if index in graph.tensors and index not in weights]
        operator = _operator(call)
        layer = Layer(
            operator=operator,
            output_shape=results[0].shape if results else None,
            output_dtype=results[0].dtype if results else None,
            output_bytes=sum(result.size for result in results) if results else None,
            input_dtype=inputs[0].dtype if inputs else None,
            weights=tuple(own_weights),
            work=work.of_call(graph, call),
            # The model's own clones are removed before the exporter adds these, to change a storage or a layout.
            inserted=operator == "clone",
            reads=tuple(makers[index] for index in call.arguments if index in makers),
            call_outputs=tuple(positions[index] for index in call.results if index in positions),
            node_id=call.node_id,
            edge_operators=next((nodes for word, nodes in _FUSED.items() if word in operator), (operator,)),
        )
        makers.update(dict.fromkeys(call.results, len(layers)))
        layers.append(layer)
    return layers


def _operator(call: VulkanCall) -> str:
    """`aten._softmax.default` is `softmax`."""
    _, *rest = call.name.split(".")
    return rest[0].strip("_") if rest else call.name
