"""An ETDump as it is stored: events in columns, in the order that they ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .arrays import Integers
from .program import InstructionKind


@dataclass
class Dump:
    blocks: Integers
    # Indexes into `names`; -1 for a backend event.
    name_ids: Integers
    names: list[str]
    # The instruction, or -1 for an event of the method as a whole.
    steps: Integers
    starts: Integers
    ends: Integers
    # By the event's row: its identifier and metadata.
    backend: dict[int, tuple[int | str, bytes]]
    allocator_events: list[AllocatorEvent] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Set when the source knows it, as an Inspector does.
    unit: str | None = None
    # An Inspector keeps one iteration of each loop, so its runs can skip steps.
    may_skip_steps: bool = False


class AllocatorEvent(NamedTuple):
    block: int
    allocator: str
    # None for an allocator that recorded nothing.
    size_bytes: int | None


CALL_KINDS: dict[str, InstructionKind] = {
    "OPERATOR_CALL": "kernel",
    "DELEGATE_CALL": "delegate",
    "JF_CALL": "jump",
    "MOVE_CALL": "move",
    "FREE_CALL": "free",
}


KERNEL_PREFIX = "native_call_"
