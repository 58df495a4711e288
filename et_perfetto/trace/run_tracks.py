"""Draws an ETDump on its measured clock, with the plan's memory beside it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .. import progress
from ..analysis.runs import replay
from ..model.capture import Arena, Method
from ..model.origin import NO_ORIGIN
from ..model.timeline import BackendEvent, Run, Timeline
from . import packets
from .arguments import Arguments, Fields, arena_label, tensor_label
from .envelope import FACTS_TRACK
from .layout import Row, address_rows
from .nesting import NestingTracks, draw_modules
from .packets import PacketWriter


class _Script(NamedTuple):
    """The encoded events of one path through a method, which every run along it repeats."""

    calls: list[Fields]
    # Four to a call: its beginning, its kernel's beginning and end, and its end.
    slices: np.ndarray
    # For each counter, the positions in the run where it changes, and the events; the last is its end.
    counters: list[tuple[np.ndarray, list[bytes]]]


class RunTracks:
    def __init__(
        self,
        writer: PacketWriter,
        arguments: Arguments,
        timeline: Timeline,
        methods: list[Method],
        group: int,
    ) -> None:
        self.writer, self.arguments, self.timeline, self.group = writer, arguments, timeline, group
        ran = {run.method for run in timeline.runs}
        self.methods = {method.name: method for method in methods if method.name in ran}
        self.main = writer.track("Runs", group)
        self.modules = None
        if any(each.origin.module for method in self.methods.values() for each in method.instructions):
            self.modules = writer.track("Modules", group)
        self.counters: dict[tuple[str, int], tuple[int, int]] = {}
        self.tensor_rows: dict[str, list[tuple[int, Row]]] = {name: [] for name in self.methods}
        for method in self.methods.values():
            self._declare_arenas(method)
        # Whatever does not nest under its run or its call, by the name of the track that takes it.
        self.loose: dict[str, list[tuple[int, int, str, dict[str, Any]]]] = {}
        self._script = lru_cache(maxsize=64)(self._write_script)
        self._nested_backend_event = lru_cache(maxsize=1 << 16)(self._encode_backend_event)

    def draw(self, reports_only: bool) -> None:
        reached = 0
        for run in progress.track("Writing runs", self.timeline.runs):
            script = self._script(run.method, run.steps.tobytes(), run.recorded)
            nests = run.start >= reached and replay.is_orderly(run)
            self._run(run, script, nests)
            if not reports_only:
                self._memory(run, script, nests)
            reached = max(reached, run.end)
        for name, start, end, block in self.timeline.spans:
            self._set_aside("Loading and other spans", start, end, name, et_runtime_span={"block": block})
        for track_name, spans in self.loose.items():
            tracks = NestingTracks(self.writer, track_name, self.group)
            for start, end, name, arguments in sorted(spans, key=lambda span: (span[0], -span[1])):
                self.writer.add(start, packets.begin(tracks.place(start, end), name, **arguments))
            tracks.finish()
        self._allocator_events()

    def _set_aside(self, track: str, start: int, end: int, name: str, **arguments: Fields) -> None:
        self.loose.setdefault(track, []).append((start, end, name, arguments))

    def _declare_arenas(self, method: Method) -> None:
        drawn = [run.index for run in self.timeline.runs if run.draw_tensors and run.method == method.name]
        for arena, tensors in method.arenas_with_tensors():
            if not tensors:
                continue
            label = self._label(method, arena)
            self.counters[method.name, arena.mem_id] = (
                self.writer.byte_counter(f"{label}: live bytes", self.group, label),
                self.writer.byte_counter(f"{label}: highest byte used", self.group, label),
            )
            if drawn:
                group = self.writer.track(
                    f"{label}: tensors" + (f" (run {drawn[0]})" if len(drawn) == 1 else ""), self.group
                )
                self.tensor_rows[method.name] += [(self.writer.track(r.name, group), r) for r in address_rows(tensors)]

    def _label(self, method: Method, arena: Arena) -> str:
        return (f"{method.name}: " if len(self.methods) > 1 else "") + arena_label(arena)

    def _write_script(self, method_name: str, path: bytes, kernels: tuple[tuple[str, str | None], ...]) -> _Script:
        method = self.methods[method_name]
        steps = np.frombuffer(path, np.int64)
        usage = replay.usage_along(method, steps)
        totals = sum((live for live, _ in usage.values()), np.zeros(len(steps), np.int64)).tolist()
        instructions = method.instructions_by_step()
        calls, slices, end = [], [], packets.end(self.main)
        for step, total, (_, kernel) in zip(steps.tolist(), totals, kernels, strict=True):
            calls.append(
                {
                    **self.arguments.call(method, instructions[step]),
                    "live_bytes": total if method.arenas else None,
                }
            )
            child = packets.begin(self.main, f"native_call_{kernel}", category="et_kernel")
            slices += [
                packets.begin(self.main, instructions[step].operator, et_call=calls[-1]),
                child,
                end,
                end,
            ]
        counters = []
        for mem_id, series in usage.items():
            for track, values in zip(self.counters[method_name, mem_id], series, strict=True):
                changes = np.flatnonzero(np.diff(values, prepend=-1))
                counters.append((changes, [packets.counter(track, value) for value in (*values[changes].tolist(), 0)]))
        return _Script(calls, np.array(slices, object), counters)

    def _run(self, run: Run, script: _Script, nests: bool) -> None:
        method = self.methods[run.method]
        name = f"{run.method} (run {run.index})"
        fields = {"run": run.index, "method": run.method, "block": run.block, "load_time": run.load_time}
        fields["complete"] = run.complete
        if nests:
            self.writer.add(run.start, packets.begin(self.main, name, et_run=fields))
            self._nested_calls(run, script)
            self.writer.add(run.end, packets.end(self.main))
        else:
            self._set_aside("Runs that overlap", run.start, run.end, name, et_run=fields)
            operators = {instruction.step: instruction.operator for instruction in method.instructions}
            for call, start, end in zip(script.calls, run.starts.tolist(), run.ends.tolist(), strict=True):
                self._set_aside(
                    "Calls that overlap",
                    start,
                    end,
                    operators[call["step"]],
                    et_call={**call, "run": run.index},
                )
            self._loose_backend_events(run, run.backend_events)

    def _memory(self, run: Run, script: _Script, nests: bool) -> None:
        for changes, events in script.counters:
            self.writer.extend([*run.starts[changes].tolist(), run.end], events)
        if run.draw_tensors and nests:
            self._tensors_and_modules(self.methods[run.method], run)

    def _nested_calls(self, run: Run, script: _Script) -> None:
        times = replay.call_times(run)
        nested, loose = replay.split_backend_events(run)
        written = 0
        for call, children in (*nested.items(), (len(run.steps), [])):
            # Up to and including the beginning of the call that these children belong to.
            stretch = slice(written, 4 * call + 1)
            recorded = times[stretch] >= 0
            self.writer.extend(times[stretch][recorded].tolist(), script.slices[stretch][recorded].tolist())
            written = stretch.stop
            for child in children:
                event = self._nested_backend_event(run.method, child._replace(call=None, start=0, end=0, amount=0))
                self.writer.slice(self.main, child.start, child.end, event)
        self._loose_backend_events(run, loose)

    def _backend_fields(self, method_name: str, event: BackendEvent) -> tuple[str, Fields]:
        origin = self.timeline.backend_origins.get((method_name, event.step, str(event.identifier)), NO_ORIGIN)
        numbered = isinstance(event.identifier, int)
        return f"backend event {event.identifier}" if numbered else str(event.identifier), {
            "operator_id": self.arguments.operator_id(self.methods[method_name], event.step),
            "id": event.identifier if numbered else None,
            "metadata_hex": event.metadata.hex() or None,
            "clock": event.clock,
            "placement": "inferred" if event.inferred else "measured",
            "unit": event.unit,
            "module": origin.module,
            "source": origin.source,
        }

    def _encode_backend_event(self, method_name: str, event: BackendEvent) -> bytes:
        name, fields = self._backend_fields(method_name, event)
        return packets.begin(self.main, name, et_backend_event=fields)

    def _loose_backend_events(self, run: Run, events: Iterable[BackendEvent]) -> None:
        tracks = {
            "runtime": "Backend events that overlap",
            "foreign": "Backend events on another clock (placement inferred)",
            "value": "Backend values (placement inferred)",
        }
        for event in events:
            name, fields = self._backend_fields(run.method, event)
            fields.update(run=run.index, amount=event.amount)
            self._set_aside(tracks[event.clock], event.start, event.end, name, et_backend_event=fields)

    def _tensors_and_modules(self, method: Method, run: Run) -> None:
        starts, ends = run.starts.tolist(), run.ends.tolist()
        lifetimes = replay.lifetimes_along(method, run.steps)
        for track, row in self.tensor_rows[method.name]:
            spans = [(span, tensor) for tensor in row.tensors for span in lifetimes.get(tensor, ())]
            for (first, last), tensor in sorted(spans, key=lambda item: item[0]):
                event = packets.begin(track, tensor_label(tensor), et_run_tensor=self.arguments.tensor(method, tensor))
                start = starts[first] if first >= 0 else run.start
                self.writer.slice(track, start, ends[last] if last >= 0 else (*starts, run.end)[0], event)
        if self.modules:
            modules = {instruction.step: instruction.origin.module for instruction in method.instructions}
            draw_modules(
                self.writer,
                self.modules,
                zip(map(modules.get, run.steps.tolist()), starts, ends, strict=True),
            )

    def _allocator_events(self) -> None:
        if not self.timeline.allocator_events:
            return
        block_starts = {span.block: span.start for span in self.timeline.spans}
        block_starts.update((run.block, run.start) for run in self.timeline.runs)
        track = self.writer.track("Allocations (placement inferred)", self.group)
        for event in self.timeline.allocator_events:
            time = block_starts.get(event.block, min(block_starts.values(), default=0))
            on = FACTS_TRACK if event.size_bytes is None else track
            self.writer.mark(on, time, event.allocator, et_allocator_event=event._asdict())
