"""What the verifier finds."""

from collections import Counter
from enum import Enum
from typing import NamedTuple

# For each arena, of errors and of warnings apart, so that warnings never crowd out an error.
MOST_LISTED = 1_000


class FaultKind(Enum):
    """The ways in which a plan goes wrong."""

    # Something else took a value's bytes before it was read.
    OVERWRITTEN = "overwritten"
    # An in-place kernel changed a value's bytes through another name for them.
    CHANGED = "changed"
    # No instruction put a value's data in its bytes.
    UNWRITTEN = "unwritten"
    # A view or a part is not where the data that it stands for is.
    MISPLACED = "misplaced"
    ON_OPERAND = "on operand"
    ON_RESULT = "on result"
    OUTSIDE = "outside"


class Fault(NamedTuple):
    """`value` is always in an arena. A fault that is not `certain` is one that the input cannot settle."""

    kind: FaultKind
    step: int
    value: int
    size: int
    certain: bool
    # What lands on `value`, or for MISPLACED what it stands for.
    other: int | None = None
    # One past the last step is the caller, or the next run.
    read_step: int | None = None


class FaultList:
    """Keeps each fault once, however many paths and reads meet it."""

    def __init__(self) -> None:
        self._by_identity: dict[tuple[FaultKind, int, int | None], Fault] = {}
        self._counts: Counter[tuple[int | None, bool]] = Counter()

    def add(self, fault: Fault, mem_id: int | None) -> None:
        """An error replaces a warning about the same two values."""
        identity = (fault.kind, fault.value, fault.other)
        known = self._by_identity.get(identity)
        if (known and known.certain >= fault.certain) or self._counts[mem_id, fault.certain] >= MOST_LISTED:
            return
        self._counts[mem_id, fault.certain] += 1
        self._by_identity[identity] = fault

    def in_order(self) -> list[Fault]:
        """By step."""
        return sorted(self._by_identity.values(), key=lambda fault: fault.step)
