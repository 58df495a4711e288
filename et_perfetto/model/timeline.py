"""A dump's events grouped into runs, on one clock."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .arrays import Integers
from .dump import AllocatorEvent
from .origin import Origin
from .program import InstructionKind

BackendClock = Literal["runtime", "foreign", "value"]


class BackendEvent(NamedTuple):
    """An event that a delegate recorded, placed on the runtime's clock."""

    # Index into the run's `steps`; None where the delegate call itself was not recorded.
    call: int | None
    step: int
    identifier: int | str
    metadata: bytes
    clock: BackendClock
    inferred: bool
    start: int
    end: int
    # The duration or value as recorded, in `unit`.
    amount: int
    unit: str


@dataclass(slots=True)
class Run:
    """One execution of a method. The arrays have one entry per instruction that ran, in order."""

    start: int
    end: int
    steps: Integers
    starts: Integers
    ends: Integers
    # The `native_call_` child, or -1.
    kernel_starts: Integers
    kernel_ends: Integers
    # (kind, kernel name or None) for each entry of `steps`.
    recorded: tuple[tuple[InstructionKind, str | None], ...]
    block: int
    complete: bool = True
    backend_events: list[BackendEvent] = field(default_factory=list)
    index: int = 0
    method: str = ""
    load_time: int | None = None
    draw_tensors: bool = False


class Span(NamedTuple):
    name: str
    start: int
    end: int
    block: int


@dataclass(slots=True)
class Timeline:
    """An ETDump, on one clock that only moves forward."""

    unit: str
    runs: list[Run] = field(default_factory=list)
    # Loading, and whatever else was recorded outside an instruction.
    spans: list[Span] = field(default_factory=list)
    allocator_events: list[AllocatorEvent] = field(default_factory=list)
    # By method, step and the backend event's id as text.
    backend_origins: dict[tuple[str, int, str], Origin] = field(default_factory=dict)
