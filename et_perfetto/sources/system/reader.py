"""Finds a system trace's sections, tick counters and context switches.

The trace processor knows all this too, but only after a load that would double the cost of a join.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError

from ...errors import FormatError
from ...model.system import UNKNOWN, Switches, SystemEvents, TicksCounter
from .clock_domains import ClockDomains
from .framing import PacketStream
from .ftrace import EventColumns
from .marks import END, Marks

# What ATrace writes to the kernel's buffer.
_ATRACE_BEGIN = re.compile(r"B\|(?P<pid>\d{1,9})\|(?P<name>.*)")
_ATRACE_END = re.compile(r"E(\||$)")
_ATRACE_TICKS = re.compile(r"C\|(?P<pid>\d{1,9})\|(?P<name>[^|]*(?i:tick)[^|]*)\|(?P<value>\d{1,18})(?!\d)")
_REMEMBERED_TEXTS = 50_000
# What a text can mean, besides a name's id and END.
_NO_MARK, _TICKS, _NEW = -2, -3, -4
_BEGIN, _END, _COUNTER = 1, 2, 4
_STATE_CLEARED = 1
_FIRST_PACKETS = 100
_LATEST = 1 << 62
_ABSURD = "the system trace is damaged (an event is absurd)"


def _text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")


@dataclass
class _Sequence:
    """What a writer of track events has said once, for its later packets."""

    clock_id: int = 0
    track: int = 0
    names: dict[int, str] = field(default_factory=dict)


class _SystemReader:
    def __init__(self) -> None:
        self.clocks = ClockDomains()
        self.marks = Marks()
        self.counters: dict[tuple[int, str], TicksCounter] = {}
        self.first, self.last = _LATEST, -1
        self.has_switches = self.has_heap_profile = False
        self.pid_of_thread: dict[int, int] = {}
        self.process_names: dict[int, str] = {}
        self.process_tracks: dict[int, int] = {}
        self._sequences: dict[int, _Sequence] = defaultdict(_Sequence)
        # All three by a track's uuid.
        self._track_tids: dict[int, int] = {}
        self._track_pids: dict[int, int] = {}
        self._tick_tracks: dict[int, tuple[str, int]] = {}
        # By a text of ATrace's without its digits.
        self._meanings: dict[bytes, int] = {}

    def add(self, packet: Any) -> None:
        kind = packet.WhichOneof("data")
        if kind == "ftrace_events":
            self._add_ftrace(packet.ftrace_events)
            return
        sequence_id = packet.trusted_packet_sequence_id
        sequence = self._sequence_after(packet, sequence_id)
        if kind == "clock_snapshot":
            self.clocks.add(packet.clock_snapshot, sequence_id)
            return
        # Worked out for every packet, since each moves an incremental clock on.
        time = self.clocks.trace_time(packet.timestamp, packet.timestamp_clock_id or sequence.clock_id, sequence_id)
        if kind in ("track_event", "process_stats") and time is not None and 0 <= time < _LATEST:
            self._saw(time, time)
            if kind == "track_event":
                self._add_track_event(packet.track_event, time, sequence)
        elif kind == "track_descriptor":
            self._add_track(packet.track_descriptor)
        elif kind == "profile_packet":
            self.has_heap_profile = True
        elif kind == "process_tree":
            self._add_processes(packet.process_tree)
        elif kind == "extension_descriptor" and b"et_perfetto.proto" in packet.SerializeToString():
            raise FormatError("a trace of et_perfetto was appended to it", "Pass the system trace as it was recorded")

    def _saw(self, first: int, last: int) -> None:
        self.first, self.last = min(self.first, first), max(self.last, last)

    def _sequence_after(self, packet: Any, sequence_id: int) -> _Sequence:
        if packet.sequence_flags & _STATE_CLEARED or packet.incremental_state_cleared:
            self._sequences.pop(sequence_id, None)
        sequence = self._sequences[sequence_id]
        if packet.HasField("trace_packet_defaults"):
            defaults = packet.trace_packet_defaults
            sequence.clock_id, sequence.track = defaults.timestamp_clock_id, defaults.track_event_defaults.track_uuid
        if packet.HasField("interned_data"):
            sequence.names.update((each.iid, _text(each.name)) for each in packet.interned_data.event_names)
        return sequence

    def _add_ftrace(self, bundle: Any) -> None:
        shift, events = self.clocks.ftrace_shift(bundle), bundle.event
        if deltas := bundle.compact_sched.switch_timestamp:
            self.has_switches = True
            self._saw(deltas[0] + shift, sum(deltas[:]) + shift)
        if events:
            self._saw(events[0].timestamp + shift, events[-1].timestamp + shift)
            columns = EventColumns(bundle, shift)
            self.has_switches |= columns.has_switches
            if columns.has_texts:
                self._add_atrace(columns)

    def _add_atrace(self, columns: EventColumns) -> None:
        if len(self._meanings) > _REMEMBERED_TEXTS:
            self._meanings.clear()
        texts, times, tids = columns.texts_without_digits(), columns.times(), columns.tids()
        meanings = np.array(list(map(self._meanings.get, texts, itertools.repeat(_NEW))), np.int64)
        for at in np.flatnonzero(meanings == _NEW).tolist():
            if texts[at] not in self._meanings:
                self._meanings[texts[at]] = self._meaning_of(columns.text_of(at))
            meanings[at] = self._meanings[texts[at]]
        for at in np.flatnonzero(meanings == _TICKS).tolist():
            if found := _ATRACE_TICKS.match(columns.text_of(at)):
                self._add_reading(found["name"], int(found["pid"]), int(tids[at]), int(times[at]), int(found["value"]))
        begins = np.flatnonzero(meanings > END)
        for tid in set(tids[begins].tolist()).difference(self.pid_of_thread):
            if found := _ATRACE_BEGIN.match(columns.text_of(begins[tids[begins] == tid][0])):
                self.pid_of_thread[tid] = int(found["pid"])
        self.marks.rows.frombytes(np.stack([times, tids, meanings], axis=1)[meanings >= END].tobytes())

    def _meaning_of(self, text: str) -> int:
        if found := _ATRACE_BEGIN.match(text):
            return self.marks.name_id(found["name"])
        return END if _ATRACE_END.match(text) else _TICKS if _ATRACE_TICKS.match(text) else _NO_MARK

    def _add_reading(self, name: str, pid: int, tid: int, time: int, value: int) -> None:
        counter = self.counters.setdefault((pid, name), TicksCounter(name, pid, tid, [], []))
        counter.times.append(time)
        counter.values.append(value)

    def _add_track(self, track: Any) -> None:
        if track.HasField("thread"):
            self._track_tids[track.uuid] = track.thread.tid
            self._track_pids[track.uuid] = self.pid_of_thread[track.thread.tid] = track.thread.pid
        elif track.HasField("process"):
            self._track_pids[track.uuid] = track.process.pid
            self.process_tracks[track.process.pid] = track.uuid
            if name := track.process.process_name:
                self.process_names.setdefault(track.process.pid, _text(name))
        elif track.HasField("counter") and "tick" in (name := _text(track.name or track.static_name)).lower():
            self._tick_tracks[track.uuid] = name, track.parent_uuid

    def _add_track_event(self, event: Any, time: int, sequence: _Sequence) -> None:
        kind, track = event.type, event.track_uuid or sequence.track
        if kind == _COUNTER and track in self._tick_tracks:
            name, parent = self._tick_tracks[track]
            pid, tid = self._track_pids.get(parent, UNKNOWN), self._track_tids.get(parent, UNKNOWN)
            self._add_reading(name, pid, tid, time, event.counter_value or int(event.double_counter_value))
        elif kind in (_BEGIN, _END) and track in self._track_tids:
            name_id = END
            if kind == _BEGIN:
                name_id = self.marks.name_id(_text(event.name) or sequence.names.get(event.name_iid, ""))
            self.marks.rows.extend((time, self._track_tids[track], name_id))

    def _add_processes(self, tree: Any) -> None:
        for process in tree.processes:
            self.pid_of_thread[process.pid] = process.pid
            if process.cmdline:
                self.process_names[process.pid] = _text(process.cmdline[0])
        self.pid_of_thread.update((thread.tid, thread.tgid) for thread in tree.threads)


def read(stream: BinaryIO, shortest_section: int = 0) -> SystemEvents:
    """One pass over the whole trace. Most sections are too short to hold a run, and are not kept."""
    reader, packets = _SystemReader(), PacketStream(stream)
    try:
        for packet in packets:
            reader.add(packet)
            reader.marks.file_if_many()
        if reader.last >= _LATEST:
            raise OverflowError
    except (OverflowError, ValueError, DecodeError):
        raise FormatError(_ABSURD, "Record it again") from None
    return SystemEvents(
        sections=reader.marks.sections(reader.pid_of_thread, shortest_section),
        section_names=list(reader.marks.name_ids),
        counters=list(reader.counters.values()),
        window=(reader.first, reader.last) if reader.first <= reader.last else None,
        has_switches=reader.has_switches,
        is_cut_short=packets.is_cut_short,
        pid_of_thread=reader.pid_of_thread,
        process_names=reader.process_names,
        process_tracks=reader.process_tracks,
        clocks=reader.clocks.summed_up(),
        has_heap_profile=reader.has_heap_profile,
    )


def require_readable(stream: BinaryIO) -> None:
    """The embedded engine passes over packets in Zstd without a word. A recorder uses it from the start."""
    for _ in itertools.islice(PacketStream(stream), _FIRST_PACKETS):
        pass


def switches(stream: BinaryIO) -> Iterator[Switches]:
    """Another pass, for the context switches. They are too many to keep."""
    clocks = ClockDomains()
    for packet in PacketStream(stream):
        if packet.HasField("clock_snapshot"):
            clocks.add(packet.clock_snapshot, packet.trusted_packet_sequence_id)
        if not packet.HasField("ftrace_events"):
            continue
        bundle = packet.ftrace_events
        shift, compact = clocks.ftrace_shift(bundle), bundle.compact_sched
        if len(compact.switch_timestamp) == len(compact.switch_next_pid) > 0:
            times = np.cumsum(np.array(compact.switch_timestamp[:], np.uint64)).astype(np.int64)
            yield Switches(bundle.cpu, times + shift, np.array(compact.switch_next_pid[:], np.int64))
        if bundle.event and (columns := EventColumns(bundle, shift)).has_switches:
            try:
                yield Switches(bundle.cpu, *columns.switches())
            except OverflowError:
                raise FormatError(_ABSURD, "Record it again") from None
