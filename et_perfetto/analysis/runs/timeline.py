"""Groups a dump's events into runs, calls and their children."""

from enum import IntEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ... import progress
from ...model.arrays import Integers
from ...model.dump import CALL_KINDS, KERNEL_PREFIX, NO_NAME, Dump
from ...model.timeline import NO_TIME, CallType, Run, Span, Timeline
from . import backend_events, clocks
from .backend_events import Parent, RawEvent
from .clocks import Clock

_EXECUTE, _LOAD = "Method::execute", "Program::load_method"
_WRAPPED = "The ETDump's clock wraps at 32 bits. It was unwrapped, assuming that no event lasts a full lap."


class _Role(IntEnum):
    OTHER = 0
    CALL = 1
    KERNEL = 2
    RUN = 3
    BACKEND = 4


def build(dump: Dump, clock: Clock) -> tuple[Timeline, list[str]]:
    """The timeline, with no method on its runs yet, and notes on what is doubtful about it."""
    events = _Events(dump, clock)
    timeline = Timeline(clock.unit, allocator_events=dump.allocator_events)
    load_times: list[int] = []
    for section in progress.track("Reading runs", events.sections()):
        spans = events.spans(section)
        timeline.spans += spans
        load_times += [span.end - span.start for span in spans if span.name == _LOAD]
        if events.holds_run(section):
            run = events.run(section)
            run.index = len(timeline.runs)
            # A load does not name its method, so it is only credited to a run that follows it alone.
            run.load_time = load_times[0] if len(load_times) == 1 else None
            timeline.runs.append(run)
            load_times = []
    notes = events.clock_notes
    if unfinished := [run.index for run in timeline.runs if not run.complete]:
        notes.append(f"Run {unfinished[0]} has no end in the ETDump. It may have failed, or the buffer was full.")
    return timeline, notes


def _role_of(name: str) -> _Role:
    if name in CALL_KINDS:
        return _Role.CALL
    if name.startswith(KERNEL_PREFIX):
        return _Role.KERNEL
    return _Role.RUN if name == _EXECUTE else _Role.OTHER


def _roles(dump: Dump) -> NDArray[np.int8]:
    # NO_NAME is -1, which picks the last entry.
    roles = np.array([*map(_role_of, dump.names), _Role.BACKEND], np.int8)[dump.name_ids]
    needs_step = (roles == _Role.CALL) | (roles == _Role.KERNEL)
    roles[needs_step & (dump.steps < 0)] = _Role.OTHER
    return roles


class _Events:
    """A dump's rows, each with its role and its times on the clock. A section is a slice of the rows."""

    def __init__(self, dump: Dump, clock: Clock) -> None:
        self.dump = dump
        self.clock = clock
        roles = _roles(dump)
        self.is_other, self.is_call = roles == _Role.OTHER, roles == _Role.CALL
        self.is_kernel, self.is_run = roles == _Role.KERNEL, roles == _Role.RUN
        self.is_backend = roles == _Role.BACKEND
        # A backend's events may be on another clock, so they stay at 0 here.
        from_runtime = ~self.is_backend
        diagnosis = clocks.diagnose(dump.starts[from_runtime], dump.ends[from_runtime])
        self.start_ticks, self.end_ticks = np.zeros((2, len(roles)), np.int64)
        self.start_ticks[from_runtime], self.end_ticks[from_runtime], wrapped = clocks.unwrap(
            dump.starts[from_runtime], dump.ends[from_runtime]
        )
        self.starts, self.ends = clock.convert(self.start_ticks), clock.convert(self.end_ticks)
        self.clock_notes = [diagnosis] if diagnosis else []
        if wrapped:
            self.clock_notes.append(_WRAPPED)
        self._known_call_types: dict[bytes, tuple[CallType, ...]] = {}

    def sections(self) -> list[slice]:
        """Cuts the rows before each block and after each run's own event, so that a section has at most one run."""
        block_starts = np.flatnonzero(np.diff(self.dump.blocks, prepend=-1))
        run_ends = np.flatnonzero(self.is_run) + 1
        bounds = np.unique(np.concatenate([block_starts, run_ends, [len(self.is_run)]]))
        return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]

    def holds_run(self, section: slice) -> bool:
        return not self.is_other[section].all()

    def spans(self, section: slice) -> list[Span]:
        """What belongs to no run, and the kernels whose call is missing."""
        kernels = _rows(self.is_kernel, section)
        orphans = kernels[~self._precedes_its_call(kernels, section)]
        return [self._span(row) for row in (*_rows(self.is_other, section).tolist(), *orphans.tolist())]

    def run(self, section: slice) -> Run:
        calls, kernels = _rows(self.is_call, section), _rows(self.is_kernel, section)
        kernels = kernels[self._precedes_its_call(kernels, section)]
        owners = np.searchsorted(calls, kernels + 1)

        def by_call(column: Integers, absent: int) -> Integers:
            values = np.full(len(calls), absent, np.int64)
            values[owners] = column[kernels]
            return values

        start, end = self._run_ticks(section)
        run = Run(
            start=self.clock.convert_one(start),
            end=self.clock.convert_one(end),
            steps=self.dump.steps[calls],
            starts=self.starts[calls],
            ends=self.ends[calls],
            kernel_starts=by_call(self.starts, NO_TIME),
            kernel_ends=by_call(self.ends, NO_TIME),
            call_types=self._call_types(self.dump.name_ids[calls], by_call(self.dump.name_ids, NO_NAME)),
            block=int(self.dump.blocks[section.start]),
            complete=bool(self.is_run[section.stop - 1]),
        )
        for (call, step), events in self._backend_events(section, calls).items():
            if call is None:
                parent = Parent(None, step, start, end)
            else:
                parent = Parent(call, step, int(self.start_ticks[calls[call]]), int(self.end_ticks[calls[call]]))
            run.backend_events += backend_events.place(events, parent, self.clock)
        return run

    def _span(self, row: int) -> Span:
        name = self.dump.names[self.dump.name_ids[row]]
        return Span(name, int(self.starts[row]), int(self.ends[row]), int(self.dump.blocks[row]))

    def _precedes_its_call(self, kernels: Integers, section: slice) -> NDArray[np.bool_]:
        following = np.minimum(kernels + 1, section.stop - 1)
        same_step: NDArray[np.bool_] = self.dump.steps[following] == self.dump.steps[kernels]
        before_call: NDArray[np.bool_] = self.is_call[following]
        return before_call & same_step

    def _run_ticks(self, section: slice) -> tuple[int, int]:
        """The start and end of the run's own event. Without one, of all that the runtime recorded."""
        last = section.stop - 1
        if self.is_run[last]:
            return int(self.start_ticks[last]), int(self.end_ticks[last])
        from_runtime = ~self.is_backend[section]
        if not from_runtime.any():
            return 0, 0
        return int(self.start_ticks[section][from_runtime].min()), int(self.end_ticks[section][from_runtime].max())

    def _call_types(self, call_name_ids: Integers, kernel_name_ids: Integers) -> tuple[CallType, ...]:
        key = call_name_ids.tobytes() + kernel_name_ids.tobytes()
        if key not in self._known_call_types:
            types = map(self._call_type, call_name_ids.tolist(), kernel_name_ids.tolist())
            self._known_call_types[key] = tuple(types)
        return self._known_call_types[key]

    def _call_type(self, call_name_id: int, kernel_name_id: int) -> CallType:
        names = self.dump.names
        kernel = None if kernel_name_id == NO_NAME else names[kernel_name_id].removeprefix(KERNEL_PREFIX)
        return CallType(CALL_KINDS[names[call_name_id]], kernel)

    def _backend_events(self, section: slice, calls: Integers) -> dict[tuple[int | None, int], list[RawEvent]]:
        """By call and step. They are stored before their call, which is None if it was not recorded."""
        dump, rows = self.dump, _rows(self.is_backend, section)
        if not len(rows):
            return {}
        call_steps = dump.steps[calls].tolist()
        columns = (rows, np.searchsorted(calls, rows), dump.steps[rows], dump.starts[rows], dump.ends[rows])
        grouped: dict[tuple[int | None, int], list[RawEvent]] = {}
        for row, next_call, step, start, end in zip(*(column.tolist() for column in columns), strict=True):
            call = next_call if next_call < len(call_steps) and call_steps[next_call] == step else None
            grouped.setdefault((call, step), []).append(RawEvent(dump.backend_labels[row], start, end))
        return grouped


def _rows(chosen: NDArray[np.bool_], section: slice) -> Integers:
    return np.flatnonzero(chosen[section]) + int(section.start)
