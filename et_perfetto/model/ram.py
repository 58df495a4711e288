"""A prediction of all the RAM that a program takes, as the trace holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from .assumptions import App, Assumptions
from .delegate_memory import DelegateMemory, Figure
from .firmware import Diagnosis, Pool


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
    LOCKED_PAGES = "locked_pages"


class Stay(Enum):
    """How long a need is in RAM. Only what is held counts in the totals."""

    HELD = "held"
    # It counts in the peak.
    BRIEF = "brief"
    # Pages of a file, which the system can drop and read again.
    DROPPABLE = "droppable"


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
    stay: Stay = Stay.HELD


class PeakMoment(Enum):
    """When the most RAM is in use."""

    LOADING = "loading"
    # A larger workspace is allocated before the smaller one is freed.
    WORKSPACE = "workspace"
    CALL = "call"


class RamPeak(NamedTuple):
    """The most RAM at any moment, as bytes beyond what is held once the methods have run."""

    extra_bytes: int = 0
    moment: PeakMoment = PeakMoment.LOADING
    # How many of those bytes a loader that only maps the file would spare.
    loader_bytes: int = 0


class Outlook(NamedTuple):
    """About what `optimize` would make of the peak, from a quick run of its search. The whole search can give more."""

    peak_bytes: int
    # How much of the fall comes from the order of loading and from cuts.
    loading_bytes: int
    # What `--split` then gives, from pieces and from 16-bit tables.
    split_bytes: int
    table_bytes: int


class HungrierApp(NamedTuple):
    """Another likely app, whose peak would be that much higher."""

    app: App
    more_bytes: int


class DelegateCall(NamedTuple):
    """One call of a delegate, with its backend's answer."""

    step: int
    backend: str
    memory: DelegateMemory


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
    # When it is loaded alone.
    peak: RamPeak = field(default_factory=RamPeak)
    # For a microcontroller, if Arm's runner were to run this method.
    # For each kind of firmware.
    pools: dict[App, list[Pool]] = field(default_factory=dict)
    # What a constant method returns, as JSON.
    constant: str | None = None


@dataclass
class Prediction:
    """The arenas and the caller's tensors are not here, since the file states them."""

    assumptions: Assumptions
    methods: list[MethodRam]
    # What is held once, whichever methods are loaded.
    needs: list[Need] = field(default_factory=list)
    peak: RamPeak = field(default_factory=RamPeak)
    hungrier_app: HungrierApp | None = None
    context: ContextEstimate | None = None
    # How many methods the program has. The three above are for all of them.
    method_count: int = 0
    # The figures in a log of Arm's runner, by name, and the method that it ran.
    measured: Mapping[str, int] = field(default_factory=dict)
    measured_method: str | None = None
    failure: Diagnosis | None = None

    def all_needs(self) -> list[Need]:
        """Each method's, then the program's own."""
        return [*(need for method in self.methods for need in method.needs), *self.needs]

    def held_needs(self) -> list[Need]:
        """Those that count in the totals."""
        return [need for need in self.all_needs() if need.stay is Stay.HELD]
