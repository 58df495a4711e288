"""An ETDump as it is stored: events in columns, in the order that they ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .arrays import Integers
from .program import InstructionKind

# The name id of a backend event, the label id of any other, and the step of an event of the method as a whole.
NO_NAME = -1
NO_LABEL = -1
NO_STEP = -1


class BackendLabel(NamedTuple):
    """What a backend records in place of a name."""

    identifier: int | str
    metadata: bytes


class RawEvent(NamedTuple):
    """A backend event as recorded: in ticks, on a clock that is still to be found."""

    label: BackendLabel
    start: int
    end: int


class EventMeaning(NamedTuple):
    """What a backend says of one of its events. The defaults leave it to the event's times."""

    identifier: int | str
    # Its times are from the device's timer, even if they fall inside the call.
    own_clock: bool = False
    # Of a value, or of a time on another clock.
    unit: str | None = None
    node_id: int | None = None
    # It times the whole call, as the runtime does too.
    repeats_call: bool = False


class TokenStep(NamedTuple):
    """What one run of a language model took in."""

    tokens: int
    # Of the first token.
    position: int
    is_prefill: bool

    @property
    def phase(self) -> Literal["prefill", "decode"]:
        """As the runs report spells it."""
        return "prefill" if self.is_prefill else "decode"


@dataclass
class Dump:
    """Each column has one row for each timed event. Times are in the device's own ticks."""

    blocks: Integers
    # Indexes into `names`, or NO_NAME.
    name_ids: Integers
    names: list[str]
    # The instruction, or NO_STEP.
    steps: Integers
    starts: Integers
    ends: Integers
    # Indexes into `labels`, or NO_LABEL.
    label_ids: Integers
    labels: list[BackendLabel]
    allocator_events: list[AllocatorEvent] = field(default_factory=list)
    # By block, the element count of each tensor that its runs returned, where those were logged.
    output_elements: dict[int, tuple[int, ...]] = field(default_factory=dict)
    # One for each run, in a dump of a generation that `run` played. None for a run of another method.
    token_steps: list[TokenStep | None] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Set when the source knows it, as an Inspector, a runner's log or a dump from `run` does.
    unit: str | None = None
    # An Inspector keeps one iteration of each loop, so its runs can skip steps.
    may_skip_steps: bool = False


class AllocatorEvent(NamedTuple):
    """An allocator that a block declares, or one allocation from it. Neither has a time."""

    block: int
    allocator: str
    # None for an allocator that recorded nothing.
    size_bytes: int | None


# By the name of the event that the runtime records around an instruction.
CALL_KINDS: dict[str, InstructionKind] = {
    "OPERATOR_CALL": "kernel",
    "DELEGATE_CALL": "delegate",
    "JF_CALL": "jump",
    "MOVE_CALL": "move",
    "FREE_CALL": "free",
}

# Starts the name of the event, inside a call, around the kernel itself.
KERNEL_PREFIX = "native_call_"
