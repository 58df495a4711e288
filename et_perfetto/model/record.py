"""An ETRecord as its readers find it: graph nodes, and which instruction each became."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .origin import Origin, merge


class Node(NamedTuple):
    # Without namespace or overload, as `short_name` gives it.
    operator: str
    origin: Origin


@dataclass
class RecordGraph:
    # Decomposed operators share a handle.
    nodes: dict[int, list[Node]] = field(default_factory=dict)
    handles: dict[int, list[int]] = field(default_factory=dict)
    backends: dict[int, str] = field(default_factory=dict)
    # By step, then by the backend's event id as text.
    backend_handles: dict[int, dict[str, list[int]]] = field(default_factory=dict)
    input_names: list[str] = field(default_factory=list)
    # Mutated buffers, in the order that the emitter numbers them.
    state: list[tuple[str, tuple[int, ...] | None]] = field(default_factory=list)

    def merged(self, handles: list[int]) -> Origin:
        return merge([node.origin for handle in dict.fromkeys(handles) for node in self.nodes.get(handle, ())])
