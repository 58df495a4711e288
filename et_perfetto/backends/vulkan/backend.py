"""Vulkan's answers."""

from ...decoding.flatbuffer import Tables
from ...model.assumptions import Assumptions
from ...model.delegate_memory import DelegateMemory
from ...model.program import Delegate
from .. import graph_blob
from ..backend import Backend
from .slots import VkGraph


class Vulkan(Backend):
    """The GPU backend of Android."""

    delegate_names = ("VulkanBackend",)

    def describe_delegate(self, delegate: Delegate, blob: memoryview) -> Delegate:
        graph = _graph(blob)
        [input_count], [output_count] = graph.lengths(VkGraph.INPUT_IDS), graph.lengths(VkGraph.OUTPUT_IDS)
        return delegate._replace(input_count=int(input_count), output_count=int(output_count))

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory:
        from . import graph, memory

        return memory.predict(graph.read(_graph(blob)))


def _graph(blob: memoryview) -> Tables:
    return graph_blob.root(blob, b"VH00", (b"VK00",))
