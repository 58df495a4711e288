"""A PyTorch profile as its readers find it: spans on threads, and memory events."""

from array import array
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from ..model import NO_ORIGIN, Origin

CATEGORIES = (
    "parameter",
    "optimizer_state",
    "input",
    "temporary",
    "activation",
    "gradient",
    "autograd_detail",
    "unknown",
)


class Role(IntEnum):
    OPERATOR = 0
    ANNOTATION = 1
    PYTHON = 2
    MODULE = 3
    OTHER = 4


class Action(IntEnum):
    # Held before the recording began.
    HELD = 0
    ALLOCATE = 1
    NEW_VERSION = 2
    FREE = 3
    RESERVED = 4
    OUT_OF_MEMORY = 5


class MemoryEvent(NamedTuple):
    time: int
    action: Action
    device: str
    # What identifies the allocation while it lives. Without one, only the counters move.
    key: Hashable | None
    size: int
    address: int | None = None
    thread: int = -1
    category: str | None = None
    origin: Origin = NO_ORIGIN
    # For OUT_OF_MEMORY.
    device_free: int | None = None


class Details(NamedTuple):
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    name: str = ""
    module: str | None = None


class DataFlow(NamedTuple):
    """The keys that the operator running at a time on a thread read and wrote."""

    thread: int
    time: int
    reads: list[Hashable]
    writes: list[Hashable]


@dataclass
class Profile:
    timed: bool = True
    names: dict[str, int] = field(default_factory=dict)
    threads: dict[str, int] = field(default_factory=dict)
    # Seven numbers to a span, in the order of `add_span`. A tuple each would take ten times the memory.
    spans: "array[int]" = field(default_factory=lambda: array("q"))
    labels: dict[str, int] = field(default_factory=dict)
    events: list[MemoryEvent] = field(default_factory=list)
    details: dict[Hashable, Details] = field(default_factory=dict)
    data_flow: list[DataFlow] = field(default_factory=list)
    # By device: the allocator's total before the first event, where the source has one.
    held_at_start: dict[str, int] = field(default_factory=dict)
    # By device: what its figures cannot see.
    caveats: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def thread(self, name: str) -> int:
        return self.threads.setdefault(name, len(self.threads))

    def add_span(
        self,
        thread: int,
        start: int,
        end: int,
        name: str,
        role: Role,
        label: str | None = None,
        sequence: int = -1,
    ) -> None:
        """`label` is the `file:line` of a Python call or the path of a module. `sequence` is autograd's."""
        name_id = self.names.setdefault(name, len(self.names))
        label_id = -1 if label is None else self.labels.setdefault(label, len(self.labels))
        self.spans.extend((thread, start, max(start, end), name_id, role, label_id, sequence))


def is_operator_name(name: str) -> bool:
    """For sources that do not tell operators from `record_function` annotations."""
    return "::" in name and not name.startswith("autograd::engine::")
