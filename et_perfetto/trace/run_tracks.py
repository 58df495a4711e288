"""Draws an ETDump on its measured clock: runs, their calls, and what backends and allocators recorded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import progress
from ..analysis.runs import replay
from ..analysis.runs.replay import TIMES_PER_CALL
from ..model.capture import Method
from ..model.dump import KERNEL_PREFIX
from ..model.origin import NO_ORIGIN
from ..model.timeline import NO_TIME, BackendClock, BackendEvent, BackendEventKey, CallType, Run, TimedEvent, Timeline
from ..paths import without_folders
from . import packets
from .arguments import Arguments, Fields, operator_label
from .envelope import FACTS_TRACK
from .nesting import NestingTracks
from .packets import PacketWriter
from .run_memory_tracks import CounterScript, RunMemoryTracks
from .workspace_tracks import SharedWorkspace

_LOOSE_BACKEND_TRACKS: dict[BackendClock, str] = {
    "runtime": "Backend events that overlap",
    "foreign": "Backend events on another clock (placement inferred)",
    "value": "Backend values (placement inferred)",
}


class _Script(NamedTuple):
    """The encoded events of one path through a method, which every run along it repeats."""

    calls: list[Fields]
    # One for each of `replay.call_times`.
    events: NDArray[np.object_]
    counters: list[CounterScript]


class _LooseSlice(NamedTuple):
    """A slice that does not nest under its run or its call, and so waits for a track of its own."""

    start: int
    end: int
    name: str
    arguments: dict[str, Any]


class RunTracks:
    """Makes the tracks of a timeline under `group`. `draw` then fills them, once."""

    def __init__(
        self,
        writer: PacketWriter,
        arguments: Arguments,
        timeline: Timeline,
        methods: list[Method],
        workspaces: Mapping[str, list[SharedWorkspace]],
        group: int,
    ) -> None:
        self.writer, self.arguments, self.timeline, self.group = writer, arguments, timeline, group
        ran = {run.method for run in timeline.runs}
        self.methods = {method.name: method for method in methods if method.name in ran}
        self.instructions = {name: method.instructions_by_step() for name, method in self.methods.items()}
        self.runs_track = writer.track("Runs", group)
        self.memory = RunMemoryTracks(writer, arguments, list(self.methods.values()), workspaces, timeline.runs, group)
        # By the name of the track that takes them.
        self.loose: dict[str, list[_LooseSlice]] = defaultdict(list)
        self._script = lru_cache(maxsize=64)(self._encode_script)
        self._children = lru_cache(maxsize=1 << 12)(self._encode_children)
        self._backend_begin = lru_cache(maxsize=1 << 16)(self._encode_backend_begin)

    def draw(self, flow_ids: Iterator[int] | None) -> None:
        """Without `flow_ids`, the counters, tensors and modules are left out too, since no report reads them."""
        reached = 0
        for run in progress.track("Writing runs", self.timeline.runs):
            script = self._script(run.method, run.steps.tobytes(), run.call_types)
            nests = run.start >= reached and replay.is_orderly(run)
            if flow_ids:
                self.memory.draw_counters(run, script.counters)
                if run.draw_tensors and nests:
                    # Tensors go first: a flow must leave before it arrives, and at one time the file's order decides.
                    script = _with_flows(script, self.memory.draw_in_full(self.methods[run.method], run, flow_ids))
            if nests:
                self._draw_nested_run(run, script)
            else:
                self._set_aside_run(run, script)
            reached = max(reached, run.end)
        self.memory.finish()
        for span in self.timeline.spans:
            fields = {"block": span.block}
            self._set_aside("Loading and other spans", span.start, span.end, span.name, et_runtime_span=fields)
        self._draw_loose_slices()
        self._draw_allocator_events()

    def _encode_script(self, method_name: str, path: bytes, call_types: tuple[CallType, ...]) -> _Script:
        """`path` is the bytes of a run's steps, since an array cannot be a cache's key."""
        method, track = self.methods[method_name], self.runs_track
        steps = np.frombuffer(path, np.int64)
        usage = replay.usage_along(method, steps)
        totals = sum((arena.live_bytes for arena in usage.values()), np.zeros(len(steps), np.int64))
        instructions = self.instructions[method_name]
        calls, events = [], []
        for step, live_bytes, call_type in zip(steps.tolist(), totals.tolist(), call_types, strict=True):
            fields = self.arguments.call(method, instructions[step])
            fields["live_bytes"] = live_bytes if method.arenas else None
            calls.append(fields)
            call = packets.begin(track, operator_label(instructions[step].operator), et_call=fields)
            kernel = packets.begin(track, f"{KERNEL_PREFIX}{call_type.kernel}", category="et_kernel")
            events += [call, kernel, packets.end(track), packets.end(track)]
        return _Script(calls, np.array(events, object), self.memory.counter_scripts(method, usage))

    def _draw_nested_run(self, run: Run, script: _Script) -> None:
        times = replay.call_times(run)

        def add_recorded(part: slice) -> None:
            recorded = times[part] != NO_TIME
            self.writer.extend(times[part][recorded].tolist(), script.events[part][recorded].tolist())

        self.writer.add(run.start, packets.begin(self.runs_track, _run_name(run), et_run=_run_fields(run)))
        nested, loose = replay.split_backend_events(run)
        written = 0
        for call, children in nested.items():
            after_call_begins = TIMES_PER_CALL * call + 1
            add_recorded(slice(written, after_call_begins))
            written = after_call_begins
            self.writer.extend(children.times.ravel().tolist(), self._children(run.method, children.events))
        add_recorded(slice(written, None))
        self.writer.add(run.end, packets.end(self.runs_track))
        self._set_aside_backend_events(run, loose)

    def _encode_children(self, method_name: str, events: tuple[BackendEvent, ...]) -> list[bytes]:
        """The beginning and end of each. Runs repeat the same events at other times."""
        end = packets.end(self.runs_track)
        return [packet for event in events for packet in (self._backend_begin(method_name, event), end)]

    def _encode_backend_begin(self, method_name: str, event: BackendEvent) -> bytes:
        fields = self._backend_fields(method_name, event)
        return packets.begin(self.runs_track, _backend_name(event), et_backend_event=fields)

    def _backend_fields(self, method_name: str, event: BackendEvent) -> Fields:
        key = BackendEventKey(method_name, event.step, str(event.identifier))
        call = self.instructions[method_name].get(event.step)
        layer = call.layer_of(event) if call else None
        origin = self.timeline.backend_origins.get(key, NO_ORIGIN)
        if call and layer is not None:
            origin = call.layers[layer].origin
        return {
            "operator_id": self.arguments.operator_id(self.methods[method_name], event.step),
            "id": event.identifier if isinstance(event.identifier, int) else None,
            "metadata_hex": _metadata_hex(event.metadata) if event.metadata else None,
            "clock": event.clock,
            "placement": "inferred" if event.inferred else "measured",
            "unit": event.unit,
            "module": origin.module,
            "source": origin.source,
            "layer": layer,
        }

    def _set_aside(self, track_name: str, start: int, end: int, name: str, **arguments: Fields) -> None:
        self.loose[track_name].append(_LooseSlice(start, end, name, arguments))

    def _set_aside_run(self, run: Run, script: _Script) -> None:
        self._set_aside("Runs that overlap", run.start, run.end, _run_name(run), et_run=_run_fields(run))
        instructions = self.instructions[run.method]
        calls = zip(run.steps.tolist(), run.starts.tolist(), run.ends.tolist(), script.calls, strict=True)
        for step, start, end, fields in calls:
            operator = operator_label(instructions[step].operator)
            self._set_aside("Calls that overlap", start, end, operator, et_call={**fields, "run": run.index})
        for call in run.backend_calls:
            self._set_aside_backend_events(run, call.timed())

    def _set_aside_backend_events(self, run: Run, timed: Iterable[TimedEvent]) -> None:
        for event, start, end, amount in timed:
            fields = self._backend_fields(run.method, event)
            fields.update(run=run.index, amount=amount)
            track_name = _LOOSE_BACKEND_TRACKS[event.clock]
            self._set_aside(track_name, start, end, _backend_name(event), et_backend_event=fields)

    def _draw_loose_slices(self) -> None:
        for track_name, slices in self.loose.items():
            tracks = NestingTracks(self.writer, track_name, self.group)
            for each in sorted(slices, key=lambda each: (each.start, -each.end)):
                track = tracks.place(each.start, each.end)
                self.writer.add(each.start, packets.begin(track, each.name, **each.arguments))
            tracks.finish()

    def _draw_allocator_events(self) -> None:
        """They have no time, so each is put at the start of a run or span in its block."""
        if not self.timeline.allocator_events:
            return
        block_starts = {span.block: span.start for span in self.timeline.spans}
        block_starts.update((run.block, run.start) for run in self.timeline.runs)
        earliest = min(block_starts.values(), default=0)
        allocations = self.writer.track("Allocations (placement inferred)", self.group)
        for event in self.timeline.allocator_events:
            track = FACTS_TRACK if event.size_bytes is None else allocations
            time = block_starts.get(event.block, earliest)
            self.writer.mark(track, time, event.allocator, et_allocator_event=event._asdict())


def _with_flows(script: _Script, flows_by_position: Mapping[int, list[int]]) -> _Script:
    """A copy for one run, in which these flows end at its calls."""
    events = script.events.copy()
    for position, flows in flows_by_position.items():
        call_begins = TIMES_PER_CALL * position
        events[call_begins] = packets.with_flows_in(events[call_begins], flows)
    return script._replace(events=events)


def _run_name(run: Run) -> str:
    return f"{run.method} (run {run.index})"


def _run_fields(run: Run) -> Fields:
    return {
        "run": run.index,
        "method": run.method,
        "block": run.block,
        "load_time": run.load_time,
        "complete": run.complete,
        "phase": run.phase,
        "phase_basis": run.phase_basis,
        "tokens": run.tokens,
        "position": run.position,
    }


def _metadata_hex(metadata: bytes) -> str:
    """Some backends store text here."""
    return without_folders(metadata.decode("latin-1")).encode("latin-1").hex()


def _backend_name(event: BackendEvent) -> str:
    return f"backend event {event.identifier}" if isinstance(event.identifier, int) else event.identifier
