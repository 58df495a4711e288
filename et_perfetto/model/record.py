"""An ETRecord as its readers find it: graph nodes, and which instruction each became."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .origin import Origin, merge


class Node(NamedTuple):
    """An operator call in the edge graph, before lowering."""

    # Without namespace or overload, as `short_name` gives it.
    operator: str
    origin: Origin
    handle: int | None = None
    # Of its first result. A dynamic dimension is None.
    shape: tuple[int | None, ...] | None = None


class StateBuffer(NamedTuple):
    """A buffer that the method mutates, under its name in the model."""

    name: str
    shape: tuple[int, ...] | None


@dataclass
class RecordGraph:
    """One method of a record. Debug handles tie its instructions to its nodes."""

    # By handle. Decomposed operators share one.
    nodes: dict[int, list[Node]] = field(default_factory=dict)
    # By step.
    handles: dict[int, list[int]] = field(default_factory=dict)
    backends: dict[int, str] = field(default_factory=dict)
    # By step, then by the backend's event id as text.
    backend_handles: dict[int, dict[str, list[int]]] = field(default_factory=dict)
    input_names: list[str] = field(default_factory=list)
    # In the order that the emitter numbers them.
    state: list[StateBuffer] = field(default_factory=list)

    def nodes_at(self, step: int) -> list[Node]:
        """The nodes that an instruction may have come from. The step must be in `handles`."""
        return [node for handle in self.handles[step] for node in self.nodes.get(handle, ())]

    def partition_at(self, step: int) -> list[Node]:
        """The nodes of a delegate call, each once. A call inside control flow has no handles, and gets them all."""
        handles = dict.fromkeys(self.handles.get(step, self.nodes))
        return [node for handle in handles for node in self.nodes.get(handle, ())]

    def merged_origin(self, handles: list[int]) -> Origin:
        """One origin for all the nodes under these handles."""
        return merge([node.origin for handle in dict.fromkeys(handles) for node in self.nodes.get(handle, ())])
