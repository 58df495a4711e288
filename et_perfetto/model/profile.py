"""A PyTorch profile as its readers find it: spans on threads, work on devices, and memory events."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .. import progress
from .arrays import Integers
from .devices import DeviceEvent
from .origin import NO_ORIGIN, Origin

NO_THREAD = -1
NO_LABEL = -1
NO_SEQUENCE = -1
NO_LINK = -1

# In the order of the columns that `export_memory_timeline` writes.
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
    """What a span on a thread stands for."""

    OPERATOR = 0
    ANNOTATION = 1
    PYTHON = 2
    MODULE = 3
    OTHER = 4
    # A call into a device's runtime or driver, which may launch work.
    RUNTIME = 5


class Action(IntEnum):
    """What a memory event does."""

    # Held before the recording began.
    HELD = 0
    ALLOCATE = 1
    NEW_VERSION = 2
    FREE = 3
    RESERVED = 4
    OUT_OF_MEMORY = 5


class MemoryEvent(NamedTuple):
    """One change to a device's memory. For RESERVED, `size` is the allocator's new total."""

    time: int
    action: Action
    device: str
    # What identifies the allocation while it lives. Without one, only the counters move.
    key: int | None
    size: int
    address: int | None = None
    thread: int = NO_THREAD
    category: str | None = None
    origin: Origin = NO_ORIGIN
    # For OUT_OF_MEMORY.
    device_free: int | None = None


class _SharedFields(NamedTuple):
    """The fields of a memory event that many events share."""

    action: Action
    device: str
    thread: int
    category: str | None
    origin: Origin
    device_free: int | None


class _EventColumn(IntEnum):
    TIME = 0
    KEY = 1
    SIZE = 2
    ADDRESS = 3
    CONTEXT_ID = 4


# Stands for None among the numbers.
_ABSENT = -(2**63)
_CHUNK = 10_000


class MemoryEvents:
    """A fifth of the size of a list: each event is four numbers, and an index for the fields that repeat."""

    def __init__(self, events: Iterable[MemoryEvent] = ()) -> None:
        self._numbers = array("q")
        # Plain tuples in the order of `_Context`: naming each event's would slow a long profile.
        self._context_ids: dict[tuple[Any, ...], int] = {}
        for event in events:
            self.append(event)

    def __len__(self) -> int:
        return len(self._numbers) // len(_EventColumn)

    def append(self, event: MemoryEvent) -> None:
        """Events may come in any order of time."""
        time, action, device, key, size, address, thread, category, origin, device_free = event
        context = (action, device, thread, category, origin, device_free)
        context_id = self._context_ids.setdefault(context, len(self._context_ids))
        key = _ABSENT if key is None else key
        address = _ABSENT if address is None else address
        self._numbers.extend((time, key, size, address, context_id))

    @property
    def have_categories(self) -> bool:
        """Whether any event says what its memory is for."""
        return any(_SharedFields(*context).category for context in self._context_ids)

    def __iter__(self) -> Iterator[MemoryEvent]:
        """In order of time, and then as they were added."""
        table = np.frombuffer(self._numbers, np.int64).reshape(-1, len(_EventColumn))
        contexts = list(self._context_ids)
        order = np.argsort(table[:, _EventColumn.TIME], kind="stable")
        for at in progress.track("Replaying memory", range(0, len(order), _CHUNK)):
            for time, key, size, address, context_id in table[order[at : at + _CHUNK]].tolist():
                action, device, thread, category, origin, device_free = contexts[context_id]
                key = None if key == _ABSENT else key
                address = None if address == _ABSENT else address
                yield MemoryEvent(time, action, device, key, size, address, thread, category, origin, device_free)


class TensorDetails(NamedTuple):
    """What a live profile knows of the tensor in an allocation."""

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


class SpanColumn(IntEnum):
    """The numbers that `Profile.add_span` stores for a span, in order."""

    THREAD = 0
    START = 1
    END = 2
    NAME_ID = 3
    ROLE = 4
    LABEL_ID = 5
    SEQUENCE = 6
    LINK = 7


@dataclass
class Profile:
    """Times are in nanoseconds. If it is not `timed`, they only give an order."""

    timed: bool = True
    # Names, threads and labels each map a text to its id, and ids count up from 0.
    names: dict[str, int] = field(default_factory=dict)
    threads: dict[str, int] = field(default_factory=dict)
    # One number for each SpanColumn of each span. A tuple each would take ten times the memory.
    spans: "array[int]" = field(default_factory=lambda: array("q"))
    labels: dict[str, int] = field(default_factory=dict)
    events: MemoryEvents = field(default_factory=MemoryEvents)
    device_events: list[DeviceEvent] = field(default_factory=list)
    # By an event's key.
    details: dict[int, TensorDetails] = field(default_factory=dict)
    data_flow: list[DataFlow] = field(default_factory=list)
    # By device: the allocator's total before the first event, where the source has one.
    held_at_start: dict[str, int] = field(default_factory=dict)
    # By device: what its figures cannot see.
    caveats: dict[str, str] = field(default_factory=dict)
    devices_without_frees: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def thread(self, name: str) -> int:
        """The id of the thread with this name, which is added if it is new."""
        return self.threads.setdefault(name, len(self.threads))

    def add_span(
        self,
        thread: int,
        start: int,
        end: int,
        name: str,
        role: Role,
        label: str | None = None,
        sequence: int = NO_SEQUENCE,
        link: int = NO_LINK,
    ) -> None:
        """`label` is the `file:line` of a Python call or operator, or the path of a module. `sequence` is autograd's.

        `link` is what device events know the span by: an operator's external id, or a runtime call's correlation id.
        """
        name_id = self.names.setdefault(name, len(self.names))
        label_id = NO_LABEL if label is None else self.labels.setdefault(label, len(self.labels))
        self.spans.extend((thread, start, end if end > start else start, name_id, role, label_id, sequence, link))

    def span_table(self) -> Integers:
        """A view with a row for each span and a column for each SpanColumn. No span can be added while it lives."""
        return np.frombuffer(self.spans, np.int64).reshape(-1, len(SpanColumn))

    def has_spans(self, *roles: Role) -> bool:
        """Whether some span has one of these roles."""
        return bool(np.isin(self.span_table()[:, SpanColumn.ROLE], roles).any())


def is_operator_name(name: str) -> bool:
    """For sources that do not tell operators from `record_function` annotations."""
    return ("::" in name or name.startswith("triton_")) and not name.startswith("autograd::engine::")
