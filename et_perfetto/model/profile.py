"""A PyTorch profile as its readers find it: spans on threads, and memory events."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .. import progress
from .origin import NO_ORIGIN, Origin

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
    key: int | None
    size: int
    address: int | None = None
    thread: int = -1
    category: str | None = None
    origin: Origin = NO_ORIGIN
    # For OUT_OF_MEMORY.
    device_free: int | None = None


class MemoryEvents:
    """A fifth of the size of a list: each event is four numbers, and an index for the fields that repeat."""

    _ABSENT = -(2**63)
    _CHUNK = 10_000

    def __init__(self, events: Iterable[MemoryEvent] = ()) -> None:
        self._numbers = array("q")
        self._rest: dict[tuple[Action, str, int, str | None, Origin, int | None], int] = {}
        for event in events:
            self.append(event)

    def __len__(self) -> int:
        return len(self._numbers) // 5

    def append(self, event: MemoryEvent) -> None:
        time, action, device, key, size, address, thread, category, origin, device_free = event
        rest = self._rest.setdefault((action, device, thread, category, origin, device_free), len(self._rest))
        absent = self._ABSENT
        self._numbers.extend((time, absent if key is None else key, size, absent if address is None else address, rest))

    @property
    def have_categories(self) -> bool:
        return any(rest[3] for rest in self._rest)

    def __iter__(self) -> Iterator[MemoryEvent]:
        """In order of time, and then as they were added."""
        table, rests, absent = np.frombuffer(self._numbers, np.int64).reshape(-1, 5), list(self._rest), self._ABSENT
        order = np.argsort(table[:, 0], kind="stable")
        for at in progress.track("Replaying memory", range(0, len(order), self._CHUNK)):
            for time, key, size, address, rest in table[order[at : at + self._CHUNK]].tolist():
                action, device, thread, category, origin, free = rests[rest]
                key, address = None if key == absent else key, None if address == absent else address
                yield MemoryEvent(time, action, device, key, size, address, thread, category, origin, free)


class Details(NamedTuple):
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    name: str = ""
    module: str | None = None


class DataFlow(NamedTuple):
    """The keys that the operator running at a time on a thread read and wrote."""

    thread: int
    time: int
    reads: list[int]
    writes: list[int]


@dataclass
class Profile:
    timed: bool = True
    names: dict[str, int] = field(default_factory=dict)
    threads: dict[str, int] = field(default_factory=dict)
    # Seven numbers to a span, in the order of `add_span`. A tuple each would take ten times the memory.
    spans: "array[int]" = field(default_factory=lambda: array("q"))
    labels: dict[str, int] = field(default_factory=dict)
    events: MemoryEvents = field(default_factory=MemoryEvents)
    details: dict[int, Details] = field(default_factory=dict)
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
