"""What becomes of a graph's stored weights when its delegate loads."""

import hashlib
from typing import NamedTuple

from ...model.assumptions import Assumptions
from ...model.delegate_memory import NamedWeights, PackedWeights
from ...units import doubled_capacity
from .costs import LayerCost
from .graph import WEIGHTED, Constant, Graph, Node, Value

CACHE_SPARES_UNPACKED_SINCE = (1, 6)
# The C++ objects of ExecuTorch's backend, as measured on 64 bits. A hash map's node comes with its share of buckets.
_WORKSPACE_BYTES, _CACHE_BYTES = 120, 968
_BUFFER_BYTES, _STRING_BYTES, _BUCKET_BYTES = 40, 32, 12
_UNPACKED_NODE_BYTES, _PACKED_ID_BYTES = 48, 28
# The padding of packed weights, and their nodes in two maps and a list.
_ENTRY_BYTES = 204


class Records(NamedTuple):
    """The heap on which ExecuTorch keeps track of a delegate's weights."""

    kept: int
    while_loading: int
    # What all delegates share.
    once: int


def named_weights(stored: Graph, assumptions: Assumptions) -> list[NamedWeights]:
    """One entry for each request to the loader. A key that two values share is loaded twice."""
    # ExecuTorch goes by the stored nodes: it frees their filters and biases, and keeps every other constant.
    frees_all = assumptions.weight_cache and assumptions.executorch < CACHE_SPARES_UNPACKED_SINCE
    packed = {value for node in stored.nodes if node.operator in WEIGHTED for value in node.inputs[1:]}
    return [
        NamedWeights(constant.key, constant.size, kept=not (frees_all or value in packed))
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


def packed_weights(layers: list[Node], costs: list[LayerCost], assumptions: Assumptions) -> list[PackedWeights]:
    """One for each layer that packs any."""
    found = []
    for layer, cost in zip(layers, costs, strict=True):
        if cost.packed:
            name = _cache_name(layer)
            is_cached = assumptions.weight_cache and name and layer.operator in WEIGHTED
            key = cache_key(layer, cost) if is_cached else None
            found.append(PackedWeights(cost.packed, key, _ENTRY_BYTES + len(name) if is_cached else 0))
    return found


def cache_key(layer: Node, cost: LayerCost) -> str | None:
    """The weight cache finds a layer's packed weights by the names of its filter and bias, and by its kernel."""
    name = _cache_name(layer) if cost.packed and cost.cache_seed and layer.operator in WEIGHTED else ""
    return (
        hashlib.blake2b(f"{name}/{cost.cache_seed}".encode(errors="replace"), digest_size=8).hexdigest()
        if name
        else None
    )


def records(named: list[NamedWeights], packed: list[PackedWeights], assumptions: Assumptions) -> Records:
    """Beside each entry of the cache, a delegate has a list of the buffers that it keeps, and one of those entries."""
    kept_count = sum(each.kept for each in named)
    kept = doubled_capacity(kept_count) * _BUFFER_BYTES
    buffers = doubled_capacity(len(named) - kept_count) * _BUFFER_BYTES
    packed_ids = (len(named) - kept_count) * _PACKED_ID_BYTES
    if not assumptions.weight_cache:
        return Records(kept, buffers + packed_ids, _WORKSPACE_BYTES)
    entries = {each.cache_key or position: each for position, each in enumerate(packed) if each.entry_bytes}
    names = sum(each.entry_bytes - _ENTRY_BYTES for each in entries.values())
    names += doubled_capacity(len(entries)) * _STRING_BYTES
    unpacked = sum(_UNPACKED_NODE_BYTES + len(each.key) for each in named if not each.kept)
    once = _WORKSPACE_BYTES + _CACHE_BYTES + buffers + (len(named) - kept_count) * _BUCKET_BYTES
    # The list of entries is made only once the originals are freed.
    return Records(kept + names, unpacked + packed_ids - names, once)


def _cache_name(layer: Node) -> str:
    """Empty if the filter has no name."""
    names = [value.constant and value.constant.key for value in layer.inputs[1:]]
    return "".join(filter(None, names)) if names and names[0] else ""


def _constants(value: Value) -> list[Constant]:
    return [each for each in (value.constant, value.quantization and value.quantization.scales) if each]
