"""Encodes flame graphs as the packets of Perfetto's native heap profiler, which its UI draws."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from ..model.system import BOOTTIME, MONOTONIC_COARSE, UNKNOWN, JoinedSystem
from ..paths import without_folders
from .arguments import Fields
from .envelope import FIRST_JOINED_ID
from .packets import PacketWriter

# Clear of a system trace's sequences.
_SEQUENCE_ID = FIRST_JOINED_ID
_MAPPING_ID = 1
_NAME = "et_perfetto"


class StackBytes(NamedTuple):
    """Some bytes, under their frames from the root down."""

    frames: tuple[str, ...]
    size: int


class FlameGraph(NamedTuple):
    """`time` is where its marker is drawn."""

    title: str
    time: int
    stacks: Iterable[StackBytes]


def write(writer: PacketWriter, graphs: Sequence[FlameGraph], system: JoinedSystem | None) -> None:
    """The UI adds up all the dumps of a process, so each graph gets one of its own.

    A system trace's processes must stay as they are. There only the first graph is written, for the app's.
    """
    if not graphs or (system and not _has_room(system)):
        return
    if system:
        title, time, stacks = graphs[0]
        # In a real process, it must not pass for a measurement.
        headed = (StackBytes((f"{title}, predicted", *frames), size) for frames, size in stacks)
        by_pid = {system.alignment.pid: FlameGraph(title, _on_coarse_clock(time, system), headed)}
    else:
        by_pid = dict(enumerate(graphs, 1))
        for pid, graph in by_pid.items():
            writer.process(pid, graph.title)
    if not (system and system.clocks.coarse_readings):
        clocks = [{"clock_id": clock, "timestamp": 0} for clock in (BOOTTIME, MONOTONIC_COARSE)]
        writer.packet(trusted_packet_sequence_id=_SEQUENCE_ID, clock_snapshot={"clocks": clocks})
    writer.packet(trusted_packet_sequence_id=_SEQUENCE_ID, timestamp=graphs[0].time, profile_packet=_profile(by_pid))


def _profile(by_pid: Mapping[int, FlameGraph]) -> Fields:
    # Each numbers its keys from 1 as they are first seen.
    frame_ids: dict[str, int] = defaultdict(count(1).__next__)
    callstack_ids: dict[tuple[str, ...], int] = defaultdict(count(1).__next__)
    dumps = []
    for pid, graph in by_pid.items():
        sizes: Counter[int] = Counter()
        counts: Counter[int] = Counter()
        for frames, size in graph.stacks:
            if size:
                sizes[callstack_ids[frames]] += size
                counts[callstack_ids[frames]] += 1
        samples = [{"callstack_id": key, "self_allocated": sizes[key], "alloc_count": counts[key]} for key in sizes]
        dumps.append({"pid": pid, "heap_name": _NAME, "timestamp": graph.time, "samples": samples})
    callstacks = [{"iid": iid, "frame_ids": [frame_ids[name] for name in key]} for key, iid in callstack_ids.items()]
    # A frame has the number of its name, and the mapping's name comes last.
    strings = [without_folders(name).encode() for name in (*frame_ids, _NAME)]
    return {
        "index": 0,
        "strings": [{"iid": iid, "str": text} for iid, text in enumerate(strings, 1)],
        "mappings": [{"iid": _MAPPING_ID, "path_string_ids": [len(strings)]}],
        "frames": [{"iid": iid, "function_name_id": iid, "mapping_id": _MAPPING_ID} for iid in frame_ids.values()],
        "callstacks": callstacks,
        "process_dumps": dumps,
    }


def _has_room(system: JoinedSystem) -> bool:
    """Our dump would add to a heap profile of its own. A snapshot of ours would make BOOTTIME its clock."""
    can_be_timed = bool(system.clocks.coarse_readings) or system.clocks.primary == BOOTTIME
    return can_be_timed and system.alignment.pid != UNKNOWN and not system.has_heap_profile


def _on_coarse_clock(time: int, system: JoinedSystem) -> int:
    """Dumps are timed on that clock, and the system trace's own snapshots say how far it lags."""
    if not (readings := system.clocks.coarse_readings):
        return time
    reading = next((each for each in reversed(readings) if each.trace_time <= time), readings[0])
    return max(0, reading.coarse_time + time - reading.trace_time)
