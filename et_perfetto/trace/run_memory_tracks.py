"""Draws what the plan says of each measured run: its arenas' counters, its tensors and its modules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..analysis.runs import replay
from ..analysis.runs.replay import ENTRY_POSITION, Stretch, Usage
from ..model.arrays import Integers
from ..model.capture import Method, Tensor
from ..model.timeline import Run
from . import packets
from .arguments import Arguments, arena_label, tensor_label
from .layout import Row, address_rows
from .nesting import ModuleSpan, draw_modules
from .packets import PacketWriter


class CounterScript(NamedTuple):
    """One counter along one path through a method."""

    # The positions in the run where its value changes.
    changes: Integers
    # One for each change, and a last that returns it to 0.
    events: list[bytes]


class _Alive(NamedTuple):
    stretch: Stretch
    tensor: Tensor


class _ArenaCounters(NamedTuple):
    live_bytes: int
    highest_byte: int


class RunMemoryTracks:
    """Makes its tracks at once, for the methods that ran, and then draws one run at a time."""

    def __init__(
        self, writer: PacketWriter, arguments: Arguments, methods: list[Method], runs: list[Run], group: int
    ) -> None:
        self._writer = writer
        self._arguments = arguments
        self._group = group
        has_modules = any(method.has_modules for method in methods)
        self._modules = writer.track("Modules", group) if has_modules else None
        # By method, then by mem_id and by track.
        self._counters: dict[str, dict[int, _ArenaCounters]] = {method.name: {} for method in methods}
        self._rows: dict[str, dict[int, Row]] = {method.name: {} for method in methods}
        for method in methods:
            drawn = [run.index for run in runs if run.draw_tensors and run.method == method.name]
            self._declare_arenas(method, f"{method.name}: " if len(methods) > 1 else "", drawn)

    def counter_scripts(self, method: Method, usage: dict[int, Usage]) -> list[CounterScript]:
        """Encodes the counters of a path, for every run along it to repeat."""
        scripts = []
        for mem_id, arena in usage.items():
            tracks = self._counters[method.name][mem_id]
            scripts.append(_counter_script(tracks.live_bytes, arena.live_bytes))
            scripts.append(_counter_script(tracks.highest_byte, arena.highest_byte))
        return scripts

    def draw_counters(self, run: Run, scripts: list[CounterScript]) -> None:
        """A value takes effect when its call starts."""
        for script in scripts:
            self._writer.extend([*run.starts[script.changes].tolist(), run.end], script.events)

    def draw_tensors(self, method: Method, run: Run) -> None:
        """Each lifetime, from the start of its first call to the end of its last. The run must be orderly."""
        starts, ends = run.starts.tolist(), run.ends.tolist()
        entry_end = starts[0] if starts else run.end
        lifetimes = replay.lifetimes_along(method, run.steps)
        for track, row in self._rows[method.name].items():
            alive = [_Alive(stretch, tensor) for tensor in row.tensors for stretch in lifetimes.get(tensor, ())]
            for stretch, tensor in sorted(alive, key=lambda each: each.stretch):
                start = run.start if stretch.first == ENTRY_POSITION else starts[stretch.first]
                end = entry_end if stretch.last == ENTRY_POSITION else ends[stretch.last]
                event = packets.begin(track, tensor_label(tensor), et_run_tensor=self._arguments.tensor(method, tensor))
                self._writer.slice(track, start, end, event)

    def draw_modules(self, method: Method, run: Run) -> None:
        """Draws nothing without debug information. The run must be orderly."""
        if self._modules:
            draw_modules(self._writer, self._modules, _module_spans(method, run))

    def _declare_arenas(self, method: Method, prefix: str, drawn_runs: list[int]) -> None:
        writer = self._writer
        for arena, tensors in method.arenas_with_tensors():
            if not tensors:
                continue
            label = prefix + arena_label(arena)
            self._counters[method.name][arena.mem_id] = _ArenaCounters(
                live_bytes=writer.byte_counter(f"{label}: live bytes", self._group, label),
                highest_byte=writer.byte_counter(f"{label}: highest byte used", self._group, label),
            )
            if drawn_runs:
                which_run = f" (run {drawn_runs[0]})" if len(drawn_runs) == 1 else ""
                group = writer.track(f"{label}: tensors{which_run}", self._group)
                for row in address_rows(tensors):
                    self._rows[method.name][writer.track(row.name, group)] = row


def _module_spans(method: Method, run: Run) -> Iterator[ModuleSpan]:
    """A delegate call gives way to its layers, where their times are known."""
    instructions = method.instructions_by_step()
    events_by_call, _ = replay.split_backend_events(run)
    calls = zip(run.steps.tolist(), run.starts.tolist(), run.ends.tolist(), strict=True)
    for position, (step, start, end) in enumerate(calls):
        call = instructions[step]
        layer_spans = [
            ModuleSpan(call.module_of(layer), event.start, event.end)
            for event in events_by_call.get(position, ())
            if (layer := call.layer_of(event)) is not None
        ]
        yield from layer_spans or [ModuleSpan(call.origin.module, start, end)]


def _counter_script(track: int, values: Integers) -> CounterScript:
    changes = np.flatnonzero(np.diff(values, prepend=-1))
    return CounterScript(changes, [packets.counter(track, value) for value in (*values[changes].tolist(), 0)])
