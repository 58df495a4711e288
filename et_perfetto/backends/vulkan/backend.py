"""Vulkan's answers."""

from collections.abc import Sequence

from ...decoding.flatbuffer import Tables
from ...errors import FormatError
from ...model.assumptions import Assumptions
from ...model.delegate_memory import DelegateMemory
from ...model.layers import Layer
from ...model.program import Delegate
from ...model.timeline import BackendEvent
from .. import graph_blob
from ..backend import Backend
from .slots import VkGraph


class Vulkan(Backend):
    """The GPU backend of Android."""

    delegate_names = ("VulkanBackend",)
    # Its exporter overwrites each node's debug handle with the node's position, so its map names the wrong nodes.
    maps_events_to_nodes = False
    needs_operating_system = True

    def describe_delegate(self, delegate: Delegate, blob: memoryview) -> Delegate:
        graph = _graph(blob)
        [input_count], [output_count] = graph.lengths(VkGraph.INPUT_IDS), graph.lengths(VkGraph.OUTPUT_IDS)
        return delegate._replace(input_count=int(input_count), output_count=int(output_count))

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory:
        from . import graph, memory

        return memory.predict(graph.read(_graph(blob)))

    def match_events(self, events: Sequence[BackendEvent], layers: Sequence[Layer]) -> dict[int | str, int | None]:
        numbers = {layer.node_id: number for number, layer in enumerate(layers)}
        shaders = {event.identifier: event.node_id for event in events if event.node_id is not None}
        highest = max(layer.node_id or 0 for layer in layers)
        if any(node_id > highest for node_id in shaders.values()):
            raise FormatError("it ran more layers than the program has", "Pass files from the same export")
        return {name: numbers.get(node_id) for name, node_id in shaders.items()}


def _graph(blob: memoryview) -> Tables:
    return graph_blob.root(blob, b"VH00", (b"VK00",))
