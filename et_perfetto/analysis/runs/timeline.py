"""Groups a dump's events into runs, calls and their children."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ... import progress
from ...model.arrays import Integers
from ...model.dump import CALL_KINDS, KERNEL_PREFIX, Dump
from ...model.program import InstructionKind
from ...model.timeline import Run, Span, Timeline
from . import clocks
from .clocks import Clock, Parent, RawBackendEvent

_EXECUTE, _LOAD = "Method::execute", "Program::load_method"
_OTHER, _CALL, _KERNEL, _RUN, _BACKEND = range(5)


def _role(name: str) -> int:
    if name in CALL_KINDS:
        return _CALL
    return _KERNEL if name.startswith(KERNEL_PREFIX) else _RUN if name == _EXECUTE else _OTHER


def build(dump: Dump, clock: Clock) -> tuple[Timeline, list[str]]:
    roles = np.array([*map(_role, dump.names), _BACKEND], np.int64)[dump.name_ids]
    roles[((roles == _CALL) | (roles == _KERNEL)) & (dump.steps < 0)] = _OTHER
    own = roles != _BACKEND
    notes = [note] if (note := clocks.diagnose(dump.starts[own], dump.ends[own])) else []
    ticks = np.zeros((2, len(roles)), np.int64)
    ticks[0, own], ticks[1, own], wrapped = clocks.unwrap(dump.starts[own], dump.ends[own])
    if wrapped:
        notes.append("The ETDump's clock wraps at 32 bits. It was unwrapped, assuming that no event lasts a full lap.")
    events = _Events(dump, clock, roles, ticks, clock.convert(ticks[0]), clock.convert(ticks[1]), {})

    timeline = Timeline(clock.unit, allocator_events=dump.allocator_events)
    block_starts = np.flatnonzero(np.diff(dump.blocks, prepend=-1))
    bounds = np.unique(np.concatenate([block_starts, np.flatnonzero(roles == _RUN) + 1, [len(roles)]])).tolist()
    loads: list[int] = []
    for low, high in progress.track("Reading runs", list(pairwise(bounds))):
        spans = events.spans(low, high)
        timeline.spans += spans
        loads += [span.end - span.start for span in spans if span.name == _LOAD]
        if (roles[low:high] != _OTHER).any():
            timeline.runs.append(events.run(low, high))
            # A load does not name its method, so it is only credited to a run that follows it alone.
            timeline.runs[-1].load_time = loads[0] if len(loads) == 1 else None
            timeline.runs[-1].index = len(timeline.runs) - 1
            loads = []
    if unfinished := [run.index for run in timeline.runs if not run.complete]:
        notes.append(f"Run {unfinished[0]} has no end in the ETDump. It may have failed, or the buffer was full.")
    return timeline, notes


@dataclass
class _Events:
    dump: Dump
    clock: Clock
    roles: Integers
    ticks: Integers
    starts: Integers
    ends: Integers
    descriptions: dict[bytes, tuple[tuple[InstructionKind, str | None], ...]]

    def _rows(self, low: int, high: int, role: int) -> Integers:
        return np.flatnonzero(self.roles[low:high] == role) + low

    def _span(self, row: int) -> Span:
        name = self.dump.names[self.dump.name_ids[row]]
        return Span(name, int(self.starts[row]), int(self.ends[row]), int(self.dump.blocks[row]))

    def spans(self, low: int, high: int) -> list[Span]:
        kernels = self._rows(low, high, _KERNEL)
        orphans = kernels[~self._precedes_its_call(kernels, high)]
        return [self._span(row) for row in (*self._rows(low, high, _OTHER).tolist(), *orphans.tolist())]

    def _precedes_its_call(self, kernels: Integers, high: int) -> NDArray[np.bool_]:
        following = np.minimum(kernels + 1, high - 1)
        return (self.roles[following] == _CALL) & (self.dump.steps[following] == self.dump.steps[kernels])  # type: ignore[no-any-return]

    def run(self, low: int, high: int) -> Run:
        calls, kernels = self._rows(low, high, _CALL), self._rows(low, high, _KERNEL)
        kernels = kernels[self._precedes_its_call(kernels, high)]
        children = np.full((3, len(calls)), -1, np.int64)
        children[:, np.searchsorted(calls, kernels + 1)] = (
            self.starts[kernels],
            self.ends[kernels],
            self.dump.name_ids[kernels],
        )
        complete = bool(self.roles[high - 1] == _RUN)
        own = np.array([high - 1]) if complete else np.flatnonzero(self.roles[low:high] != _BACKEND) + low
        start, end = (int(self.ticks[0, own].min()), int(self.ticks[1, own].max())) if len(own) else (0, 0)
        run = Run(
            self.clock.convert_one(start),
            self.clock.convert_one(end),
            self.dump.steps[calls],
            self.starts[calls],
            self.ends[calls],
            children[0],
            children[1],
            self._describe(self.dump.name_ids[calls], children[2]),
            int(self.dump.blocks[low]),
            complete,
        )
        self._place_backend_events(run, self._rows(low, high, _BACKEND), calls, start, end)
        return run

    def _describe(self, call_names: Integers, kernel_names: Integers) -> tuple[tuple[InstructionKind, str | None], ...]:
        key, names = call_names.tobytes() + kernel_names.tobytes(), self.dump.names
        if key not in self.descriptions:
            self.descriptions[key] = tuple(
                (CALL_KINDS[names[call]], names[kernel].removeprefix(KERNEL_PREFIX) if kernel >= 0 else None)
                for call, kernel in zip(call_names.tolist(), kernel_names.tolist(), strict=True)
            )
        return self.descriptions[key]

    def _place_backend_events(self, run: Run, rows: Integers, calls: Integers, start: int, end: int) -> None:
        """A backend's events are stored before the call that they belong to."""
        by_parent: dict[tuple[int | None, int], list[RawBackendEvent]] = {}
        steps = run.steps.tolist() if len(rows) else []
        columns = (
            rows,
            np.searchsorted(calls, rows),
            self.dump.steps[rows],
            self.dump.starts[rows],
            self.dump.ends[rows],
        )
        for row, call, step, *times in zip(*(column.tolist() for column in columns), strict=True):
            parent = call if call < len(steps) and steps[call] == step else None
            by_parent.setdefault((parent, step), []).append(RawBackendEvent(*self.dump.backend[row], *times))
        for (call, step), events in by_parent.items():
            span = (start, end) if call is None else self.ticks[:, calls[call]].tolist()
            run.backend_events += clocks.place_backend_events(events, Parent(call, step, *span), self.clock)
