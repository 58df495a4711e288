"""Lower bounds on what a Vulkan delegate takes. On a phone, the GPU's memory is the same RAM as the CPU's."""

from collections import defaultdict

from ... import limits
from ...model.delegate_memory import Basis, DelegateMemory, Figure, NamedWeights
from . import layers
from .graph import PREPACK, VulkanGraph


def predict(graph: VulkanGraph) -> DelegateMemory:
    """Its tensors, staging buffers and weights."""
    tensors = graph.tensors
    prepacked = {index for call in graph.calls if call.name == PREPACK for index in call.results}
    own, shared = 0, defaultdict[int, int](int)
    for index, tensor in tensors.items():
        if tensor.is_constant or index in prepacked:
            continue
        if tensor.memory_id < 0:
            own += tensor.size
        else:
            shared[tensor.memory_id] = max(shared[tensor.memory_id], tensor.size)
    staging = sum(tensors[index].staging_size for index in graph.inputs + graph.outputs if index in tensors)
    workspace = own + sum(shared.values()) + staging
    packed = sum(tensor.size for tensor in tensors.values() if tensor.is_constant)
    limits.require_at_most("bytes on the GPU", workspace + packed, limits.BYTES)
    return DelegateMemory(
        workspace=Figure(workspace, Basis.AT_LEAST, "Vulkan's temporaries and its driver's padding are unknown"),
        packed=Figure(packed, Basis.AT_LEAST, "Vulkan pads weights as it packs them"),
        overhead=Figure(None, Basis.UNKNOWN, "Vulkan's pipelines and its driver's memory are unknown"),
        method_allocator=Figure(None, Basis.UNKNOWN, "Vulkan adds one object of unknown size"),
        # They are freed once they are on the GPU.
        named_weights=[
            NamedWeights(key, size if 0 < size <= limits.BYTES else None, kept=False)
            for key, size in graph.named_sizes.items()
        ],
        layers=layers.describe(graph),
    )
