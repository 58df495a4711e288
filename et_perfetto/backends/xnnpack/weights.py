"""What becomes of a graph's stored weights when its delegate loads."""

from ...model.delegate_memory import NamedWeights
from .graph import WEIGHTED, Constant, Graph, Node, Value


def named_weights(stored: Graph, weight_cache: bool) -> list[NamedWeights]:
    """One entry for each request to the loader. A key that two values share is loaded twice."""
    # ExecuTorch goes by the stored nodes: it frees their filters and biases, and keeps every other constant.
    # The weight cache frees them all.
    packed = {value for node in stored.nodes if node.operator in WEIGHTED for value in node.inputs[1:]}
    return [
        NamedWeights(constant.key, constant.size, kept=not (weight_cache or value in packed))
        for value in stored.values
        for constant in _constants(value)
        if constant.key is not None
    ]


def stored_bytes(stored: Graph) -> int:
    """The size of the distinct constants, in the blob or named."""
    return sum(constant.size for constant in {each for value in stored.values for each in _constants(value)})


def least_packed_bytes(stored: Graph) -> int:
    """What the distinct filters take in any layout. Those of fp16 layers may be stored as fp32."""
    sizes = {
        weights.constant: weights.elements * min(weights.dtype.bits, node.inputs[0].dtype.bits) // 8
        for node in stored.nodes
        if node.operator in WEIGHTED and (weights := node.inputs[1]).constant
    }
    return sum(sizes.values())


def cache_key(layer: Node, seed: str | None) -> str | None:
    """What the weight cache finds a layer's packed weights by: the names of its filter and bias, and its kernel."""
    names = [value.constant and value.constant.key for value in layer.inputs[1:]]
    if seed is None or not names or names[0] is None:
        return None
    return "".join(filter(None, names)) + "/" + seed


def _constants(value: Value) -> list[Constant]:
    return [each for each in (value.constant, value.quantization and value.quantization.scales) if each]
