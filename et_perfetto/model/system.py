"""What joining needs to know of a system trace, and where a dump was found in it. Times are on the trace's clock."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .arrays import Integers

# In place of a thread or a process.
UNKNOWN = -1
# Perfetto's ids of two clocks.
MONOTONIC_COARSE, BOOTTIME = 4, 6

OffsetMethod = Literal["counter", "sections", "given"]


class Sections(NamedTuple):
    """The finished sections of all threads that are long enough for a run, in columns, in order of their starts."""

    starts: Integers
    ends: Integers
    pids: Integers
    tids: Integers
    depths: Integers
    # Indexes into `SystemEvents.section_names`.
    name_ids: Integers


class TicksCounter(NamedTuple):
    """A counter of one process whose name speaks of ticks."""

    name: str
    pid: int
    # The thread that first set it.
    tid: int
    times: list[int]
    values: list[int]


class Switches(NamedTuple):
    """Some context switches of one core, in order: when, and to which thread."""

    cpu: int
    times: Integers
    tids: Integers


class CoarseReading(NamedTuple):
    """What the clock of heap profiles showed at one snapshot."""

    trace_time: int
    coarse_time: int


class TraceClocks(NamedTuple):
    """The id of the trace's own clock, and its snapshots of the coarse one, in order."""

    primary: int
    coarse_readings: list[CoarseReading]


@dataclass
class SystemEvents:
    """What one pass over a system trace keeps."""

    sections: Sections
    section_names: list[str]
    counters: list[TicksCounter]
    # Its first and last event. None if it has none.
    window: tuple[int, int] | None
    has_switches: bool
    is_cut_short: bool
    pid_of_thread: dict[int, int]
    process_names: dict[int, str]
    # By pid, the uuid of the track that stands for the process.
    process_tracks: dict[int, int]
    clocks: TraceClocks
    has_heap_profile: bool

    def process_label(self, pid: int) -> str:
        """For messages."""
        return self.process_names.get(pid) or f"process {pid}"


@dataclass
class SystemAlignment:
    """Where a dump lies in a system trace."""

    # What to add to the dump's times, in nanoseconds.
    offset: int
    method: OffsetMethod
    # The name of the counter or the sections.
    evidence: str | None = None
    # How far the true offset may be from it. None if nothing tells.
    uncertainty: int | None = None
    pid: int = UNKNOWN
    # By the index of a run, the thread that called it.
    threads: dict[int, int] = field(default_factory=dict)


class JoinedSystem(NamedTuple):
    """The system trace that follows ours in one file."""

    alignment: SystemAlignment
    size_bytes: int
    window: tuple[int, int]
    # The uuid that the system trace has for the process's track, if any.
    process_track: int | None
    clocks: TraceClocks
    has_heap_profile: bool
