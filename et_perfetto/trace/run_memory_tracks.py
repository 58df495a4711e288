"""Draws what the plan says of each measured run: its counters, tensors, workspaces and modules."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..analysis.runs import replay
from ..analysis.runs.replay import ENTRY_POSITION, Stretch, Usage
from ..model.arrays import Integers
from ..model.capture import Instruction, Method, Tensor
from ..model.timeline import Run, TimedEvent
from . import packets
from .arguments import Arguments, arena_label, short_tensor_name, tensor_label
from .counters import MeasuredCounter
from .layout import TensorRow, address_rows
from .nesting import ModuleSpan, draw_modules
from .packets import PacketWriter
from .plan_tracks import declare_results
from .step_axis import Interval
from .workspace_tracks import SharedWorkspace, TimedCall, WorkspaceTracks


class CounterScript(NamedTuple):
    """One counter along one path through a method."""

    counter: MeasuredCounter
    # The positions in the run where its value changes.
    changes: Integers
    # One for each change, and a last that returns it to 0.
    values: Integers


class _Alive(NamedTuple):
    stretch: Stretch
    tensor: Tensor


class _ArenaCounters(NamedTuple):
    live_bytes: MeasuredCounter
    highest_byte: MeasuredCounter


class _RunFlows:
    """The flows of one run: from a result to its tensor, and from a tensor to each call that reads it."""

    def __init__(
        self, calls: list[Instruction], lifetimes: Mapping[Tensor, list[Stretch]], flow_ids: Iterator[int]
    ) -> None:
        # By a call's position.
        self.from_result: dict[int, list[int]] = defaultdict(list)
        self.to_call: dict[int, list[int]] = defaultdict(list)
        self.first_born: dict[int, Tensor] = {}
        self.to_tensor: dict[_Alive, list[int]] = {}
        self.from_tensor: dict[_Alive, list[int]] = defaultdict(list)
        for position, call in enumerate(calls):
            for tensor in call.reads:
                stretch = _stretch_at(lifetimes.get(tensor, []), position)
                if stretch and stretch.first < position:
                    flow = next(flow_ids)
                    self.from_tensor[_Alive(stretch, tensor)].append(flow)
                    self.to_call[position].append(flow)
            for tensor in dict.fromkeys(call.writes):
                stretch = _stretch_at(lifetimes.get(tensor, []), position)
                if stretch and stretch.first == position:
                    flow = next(flow_ids)
                    self.first_born.setdefault(position, tensor)
                    self.from_result[position].append(flow)
                    self.to_tensor[_Alive(stretch, tensor)] = [flow]


def _stretch_at(stretches: list[Stretch], position: int) -> Stretch | None:
    index = bisect_left(stretches, position, key=attrgetter("last"))
    return stretches[index] if index < len(stretches) and stretches[index].first <= position else None


class _MethodTracks:
    """The memory tracks of one method. Tensors have tracks only if a run is drawn in full."""

    def __init__(self) -> None:
        # Both by mem_id.
        self.counters: dict[int, _ArenaCounters] = {}
        self.tensor_groups: dict[int, int] = {}
        # By track.
        self.rows: dict[int, TensorRow] = {}
        self.workspaces: list[WorkspaceTracks] = []


class RunMemoryTracks:
    """Makes its tracks at once, for the methods that ran, and then draws one run at a time."""

    def __init__(
        self,
        writer: PacketWriter,
        arguments: Arguments,
        methods: list[Method],
        workspaces: Mapping[str, list[SharedWorkspace]],
        runs: list[Run],
        group: int,
    ) -> None:
        self._writer = writer
        self._arguments = arguments
        self._group = group
        self._counters: list[MeasuredCounter] = []
        self._tracks = {method.name: _MethodTracks() for method in methods}
        prefixes = {method.name: f"{method.name}: " if len(methods) > 1 else "" for method in methods}
        drawn: dict[str, list[int]] = defaultdict(list)
        for run in runs:
            if run.draw_tensors:
                drawn[run.method].append(run.index)
        # Counters come first, so that every peak shows without scrolling.
        for method in methods:
            self._declare_counters(method, prefixes[method.name])
            if method.name in drawn:
                self._declare_workspaces(method, workspaces.get(method.name, []), prefixes[method.name])
        has_modules = any(method.has_modules for method in methods)
        self._modules = writer.track("Modules", group) if has_modules else None
        # The UI shows no track that stays empty.
        self._results = declare_results(writer, group)
        for method in methods:
            if method.name in drawn:
                self._declare_rows(method, prefixes[method.name], drawn[method.name])

    def counter_scripts(self, method: Method, usage: dict[int, Usage]) -> list[CounterScript]:
        """Works out the counters of a path, for every run along it to repeat."""
        scripts = []
        for mem_id, arena in usage.items():
            tracks = self._tracks[method.name].counters[mem_id]
            scripts.append(_counter_script(tracks.live_bytes, arena.live_bytes))
            scripts.append(_counter_script(tracks.highest_byte, arena.highest_byte))
        return scripts

    def draw_counters(self, run: Run, scripts: list[CounterScript]) -> None:
        """A value takes effect when its call starts."""
        for script in scripts:
            script.counter.extend(np.append(run.starts[script.changes], run.end), script.values)

    def finish(self) -> None:
        """Call it once every run is drawn."""
        for counter in self._counters:
            counter.finish()

    def draw_in_full(self, method: Method, run: Run, flow_ids: Iterator[int]) -> dict[int, list[int]]:
        """Draws an orderly run's tensors, peaks and modules. Returns, by position, the flows that end at its calls."""
        instructions = method.instructions_by_step()
        calls = [instructions[step] for step in run.steps.tolist()]
        times = list(map(Interval, run.starts.tolist(), run.ends.tolist()))
        lifetimes = replay.lifetimes_along(method, run.steps)
        flows = _RunFlows(calls, lifetimes, flow_ids)
        self._draw_results(times, flows)
        self._draw_tensors(method, run, times, lifetimes, flows)
        self._draw_peaks(method, run, times)
        self._draw_workspaces(method, run, calls, times)
        if self._modules:
            draw_modules(self._writer, self._modules, _module_spans(method, run))
        return flows.to_call

    def _draw_results(self, times: list[Interval], flows: _RunFlows) -> None:
        for position, tensor in flows.first_born.items():
            name, outgoing = short_tensor_name(tensor), flows.from_result[position]
            event = packets.begin(self._results, name, category="et_run_result", flows_out=outgoing)
            self._writer.slice(self._results, *times[position], event)

    def _draw_tensors(
        self,
        method: Method,
        run: Run,
        times: list[Interval],
        lifetimes: Mapping[Tensor, list[Stretch]],
        flows: _RunFlows,
    ) -> None:
        """Each lifetime, from the start of its first call to the end of its last."""
        entry = Interval(run.start, times[0].start if times else run.end)
        time_at = {ENTRY_POSITION: entry, **dict(enumerate(times))}
        for track, row in self._tracks[method.name].rows.items():
            in_row = [_Alive(stretch, tensor) for tensor in row.tensors for stretch in lifetimes.get(tensor, ())]
            for alive in sorted(in_row, key=lambda each: each.stretch):
                event = packets.begin(
                    track,
                    tensor_label(alive.tensor),
                    flows_in=flows.to_tensor.get(alive),
                    flows_out=flows.from_tensor.get(alive),
                    et_run_tensor=self._arguments.tensor(method, alive.tensor),
                )
                self._writer.slice(track, time_at[alive.stretch.first].start, time_at[alive.stretch.last].end, event)

    def _draw_peaks(self, method: Method, run: Run, times: list[Interval]) -> None:
        """Along the path that this run took, which may stay below the plan's peak."""
        if not times:
            return
        for mem_id, usage in replay.usage_along(method, run.steps).items():
            position = int(usage.live_bytes.argmax())
            name = f"Peak: {usage.live_bytes[position]:,} bytes at step {run.steps[position]}"
            group = self._tracks[method.name].tensor_groups[mem_id]
            self._writer.mark(group, times[position].middle, name, category="et_run_peak")

    def _draw_workspaces(self, method: Method, run: Run, calls: list[Instruction], times: list[Interval]) -> None:
        """A workspace is drawn only if the dump times layers in each of its calls: a gap would read as empty."""
        events_by_call = _nested_events(run)
        for tracks in self._tracks[method.name].workspaces:
            timed = [
                TimedCall(call.step, _layer_times(call, times[position], events_by_call.get(position, [])))
                for position, call in enumerate(calls)
                if call.step in tracks.workspace.calls
            ]
            if timed and all(call.layers for call in timed):
                tracks.draw(timed)

    def _counter(self, name: str, share_axis: str | None = None) -> MeasuredCounter:
        counter = MeasuredCounter(self._writer, self._writer.byte_counter(name, self._group, share_axis))
        self._counters.append(counter)
        return counter

    def _declare_counters(self, method: Method, prefix: str) -> None:
        for arena, tensors in method.arenas_with_tensors():
            if tensors:
                label = prefix + arena_label(arena)
                self._tracks[method.name].counters[arena.mem_id] = _ArenaCounters(
                    live_bytes=self._counter(f"{label}: live bytes", label),
                    highest_byte=self._counter(f"{label}: highest byte used", label),
                )

    def _declare_workspaces(self, method: Method, workspaces: list[SharedWorkspace], prefix: str) -> None:
        for workspace in workspaces:
            counter = self._counter(f"{prefix}{workspace.label}: live bytes")
            tracks = WorkspaceTracks(self._writer, self._arguments, method, workspace, counter)
            self._tracks[method.name].workspaces.append(tracks)

    def _declare_rows(self, method: Method, prefix: str, runs: list[int]) -> None:
        tracks = self._tracks[method.name]
        for arena, tensors in method.arenas_with_tensors():
            if tensors:
                group = self._writer.track(f"{prefix}{arena_label(arena)}: tensors{_which(runs)}", self._group)
                tracks.tensor_groups[arena.mem_id] = group
                for row in address_rows(tensors):
                    tracks.rows[self._writer.track(row.name, group)] = row
        for each in tracks.workspaces:
            each.declare_rows(prefix, self._group, f"Only in the runs that are drawn in full{_which(runs)}.")


def _which(drawn_runs: list[int]) -> str:
    return f" (run {drawn_runs[0]})" if len(drawn_runs) == 1 else ""


def _nested_events(run: Run) -> dict[int, list[TimedEvent]]:
    nested, _ = replay.split_backend_events(run)
    return {position: call.timed() for position, call in nested.items()}


def _layer_times(call: Instruction, time: Interval, timed: list[TimedEvent]) -> list[Interval]:
    """Each layer lasts until the next begins, and one without an event takes no time. Empty if none has one."""
    starts: dict[int, int] = {}
    for each in timed:
        if (layer := call.layer_of(each.event)) is not None:
            starts.setdefault(layer, each.start)
    if not starts:
        return []
    edges_backwards = [time.end]
    for layer in reversed(range(len(call.layers))):
        next_start = edges_backwards[-1]
        edges_backwards.append(min(starts.get(layer, next_start), next_start))
    return [Interval(start, end) for start, end in pairwise(reversed(edges_backwards))]


def _module_spans(method: Method, run: Run) -> Iterator[ModuleSpan]:
    """A delegate call gives way to its layers, where their times are known."""
    instructions = method.instructions_by_step()
    events_by_call = _nested_events(run)
    calls = zip(run.steps.tolist(), run.starts.tolist(), run.ends.tolist(), strict=True)
    for position, (step, start, end) in enumerate(calls):
        call = instructions[step]
        layer_spans = [
            ModuleSpan(call.module_of(layer), each.start, each.end)
            for each in events_by_call.get(position, ())
            if (layer := call.layer_of(each.event)) is not None
        ]
        yield from layer_spans or [ModuleSpan(call.origin.module, start, end)]


def _counter_script(counter: MeasuredCounter, values: Integers) -> CounterScript:
    changes = np.flatnonzero(np.diff(values, prepend=-1))
    return CounterScript(counter, changes, np.append(values[changes], 0))
