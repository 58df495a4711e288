"""A dump's events grouped into runs, on one clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from .arrays import Integers
from .dump import AllocatorEvent
from .origin import Origin
from .program import InstructionKind

# What a backend event's two numbers are: times on the runtime's clock, times on another, or one measured value.
BackendClock = Literal["runtime", "foreign", "value"]

# The start and end of the kernel in a call that has none.
NO_TIME = -1


class CallType(NamedTuple):
    """All that a dump says of the instruction behind a call."""

    kind: InstructionKind
    # Most have no namespace. None where the dump names no kernel.
    kernel: str | None


class BackendEvent(NamedTuple):
    """An event that a delegate recorded, without its times, which differ from run to run."""

    step: int
    identifier: int | str
    metadata: bytes
    clock: BackendClock
    inferred: bool
    unit: str
    # The operator in the delegate's blob, where the event names one.
    node_id: int | None = None


class TimedEvent(NamedTuple):
    """A backend event, placed on the runtime's clock."""

    event: BackendEvent
    start: int
    end: int
    # The duration or value as recorded, in the event's unit.
    amount: int


class BackendCall(NamedTuple):
    """What a backend recorded in one call: at least one event. It is in columns, since a dump may have millions."""

    # Index into the run's `steps`; None where the delegate call itself was not recorded.
    position: int | None
    events: tuple[BackendEvent, ...]
    # A row for each event: its start and its end.
    times: Integers
    amounts: Integers
    # Set where the events are known to follow one another on the runtime's clock.
    is_sequence: bool = False

    @classmethod
    def of(cls, position: int | None, timed: Sequence[TimedEvent]) -> "BackendCall":
        """The reverse of `timed`."""
        times = np.array([(each.start, each.end) for each in timed], np.int64)
        amounts = np.array([each.amount for each in timed], np.int64)
        return cls(position, tuple(each.event for each in timed), times, amounts)

    def timed(self) -> list[TimedEvent]:
        """Each event with its own times."""
        starts, ends = self.times.T.tolist()
        return list(map(TimedEvent, self.events, starts, ends, self.amounts.tolist()))


@dataclass(slots=True)
class Run:
    """One execution of a method. Each column has one entry per call, which is one execution of an instruction."""

    start: int
    end: int
    steps: Integers
    starts: Integers
    ends: Integers
    # The kernel's own event, or NO_TIME.
    kernel_starts: Integers
    kernel_ends: Integers
    # Runs with equal call types share this one object.
    call_types: tuple[CallType, ...]
    block: int
    complete: bool = True
    # Made with Method::step, so the dump does not show whether it reached the end of its method.
    stepped: bool = False
    # The element count of each tensor that it returned, where the dump logged those.
    output_elements: tuple[int, ...] = ()
    backend_calls: list[BackendCall] = field(default_factory=list)
    index: int = 0
    method: str = ""
    load_time: int | None = None
    draw_tensors: bool = False
    # Set where sizes or the user tell. Otherwise the SQL goes by the times of a language model's layers.
    phase: Literal["prefill", "decode", "none"] | None = None
    phase_basis: Literal["sizes", "given"] | None = None
    tokens: int | None = None
    position: int | None = None


class BackendEventKey(NamedTuple):
    """What is the same about a backend event in every run."""

    method: str
    step: int
    # As text, which is how a record stores it.
    identifier: str


class Span(NamedTuple):
    """Loading, or whatever else the runtime timed that is neither a run nor a call."""

    name: str
    start: int
    end: int
    block: int


@dataclass(slots=True)
class Timeline:
    """An ETDump, on one clock that only moves forward."""

    unit: str
    runs: list[Run] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    allocator_events: list[AllocatorEvent] = field(default_factory=list)
    backend_origins: dict[BackendEventKey, Origin] = field(default_factory=dict)
