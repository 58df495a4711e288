"""A prediction of all the RAM that a program takes, as the trace holds it."""

from collections.abc import Mapping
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


class Pool(NamedTuple):
    """The least that a macro of Arm's runner can be set to."""

    macro: str
    size: Figure
    # What the log should say of this pool, by the name of each line.
    parts: Mapping[str, Figure]


class Growth(NamedTuple):
    """Bytes that depend on the context length. A mask has an element for each pair of tokens."""

    per_token: int = 0
    per_token_pair: int = 0


class ContextEstimate(NamedTuple):
    """For all the methods loaded together, with what they share counted once."""

    length: int
    # The constant method that gave it.
    source: str
    # The caches, in an arena or in the caller's memory.
    state: Growth
    # The most that is live at once of copies of the caches, attention scores and the like.
    temporaries: Growth
    # Of the delegates that work on those.
    workspaces: Growth
    # Masks and position tables. They are in the file, and take RAM only if the loader copies it.
    constants: Growth


@dataclass
class MethodRam:
    """What one method needs beside its arenas."""

    name: str
    needs: list[Need] = field(default_factory=list)
    delegate_calls: list[DelegateCall] = field(default_factory=list)
    # The most that loading it holds beyond what stays.
    load_extra_bytes: int = 0
    # For a microcontroller, if Arm's runner were to run this method.
    pools: list[Pool] = field(default_factory=list)
    # What a constant method returns, as JSON.
    constant: str | None = None


@dataclass
class Prediction:
    """The arenas and the caller's tensors are not here, since the file states them."""

    assumptions: Assumptions
    methods: list[MethodRam]
    # What is held once, whichever methods are loaded.
    needs: list[Need] = field(default_factory=list)
    context: ContextEstimate | None = None
    # How many methods the program has. `context` is for all of them.
    method_count: int = 0
    # The figures in a log of Arm's runner, by name, and the method that it ran.
    measured: Mapping[str, int] = field(default_factory=dict)
    measured_method: str | None = None

    def all_needs(self) -> list[Need]:
        """Each method's, then the program's own."""
        return [*(need for method in self.methods for need in method.needs), *self.needs]
