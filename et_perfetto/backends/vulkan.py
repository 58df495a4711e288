"""Vulkan's answers."""

from enum import IntEnum

from ..model.program import Delegate
from . import graph_blob
from .backend import Backend


class VkGraph(IntEnum):
    """The field slots of the root table in Vulkan's schema.fbs."""

    VERSION = 0
    CHAIN = 1
    VALUES = 2
    INPUT_IDS = 3
    OUTPUT_IDS = 4


class Vulkan(Backend):
    """The GPU backend of Android."""

    delegate_names = ("VulkanBackend",)

    def describe_delegate(self, delegate: Delegate, blob: memoryview) -> Delegate:
        graph = graph_blob.root(blob, b"VH00", (b"VK00",))
        [input_count], [output_count] = graph.lengths(VkGraph.INPUT_IDS), graph.lengths(VkGraph.OUTPUT_IDS)
        return delegate._replace(input_count=int(input_count), output_count=int(output_count))
