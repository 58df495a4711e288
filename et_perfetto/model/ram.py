"""A prediction of all the RAM that a program takes, as the trace holds it."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from .assumptions import Assumptions
from .delegate_memory import DelegateMemory, Figure


class RamPart(Enum):
    """The parts outside the arenas and the caller's tensors, as `provision` spells them."""

    METHOD_ALLOCATOR = "method_allocator"
    TEMP_ALLOCATOR = "temp_allocator"
    FAST_SCRATCH = "fast_scratch"
    DELEGATE_WORKSPACE = "delegate_workspace"
    PACKED_WEIGHTS = "packed_weights"
    DELEGATE_TABLES = "delegate_tables"
    DELEGATE_OVERHEAD = "delegate_overhead"
    FILE_COPY = "file_copy"


class Need(NamedTuple):
    """Some RAM that one method needs or, without `method`, that every method needs."""

    method: str | None
    part: RamPart
    # The backend, or else what it holds.
    name: str
    figure: Figure
    # Needs with one `shared_as` take turns in one buffer, which is as large as the largest of them.
    shared_as: str | None = None
    # It is taken at the first run, and so not yet while methods load.
    from_first_run: bool = False
    note: str | None = None


class DelegateCall(NamedTuple):
    """One call of a delegate, with its backend's answer."""

    step: int
    backend: str
    memory: DelegateMemory


@dataclass
class MethodRam:
    """What one method needs beside its arenas."""

    name: str
    needs: list[Need] = field(default_factory=list)
    delegate_calls: list[DelegateCall] = field(default_factory=list)
    # The most that loading it holds beyond what stays.
    load_extra_bytes: int = 0


@dataclass
class Prediction:
    """The arenas and the caller's tensors are not here, since the file states them."""

    assumptions: Assumptions
    methods: list[MethodRam]
    # What is held once, whichever methods are loaded.
    needs: list[Need] = field(default_factory=list)
