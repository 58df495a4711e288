"""Groups a dump's events into runs, calls and their children."""

import re
from collections import Counter
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import progress
from ...model.arrays import Integers
from ...model.dump import CALL_KINDS, KERNEL_PREFIX, NO_LABEL, NO_NAME, NO_STEP, BackendLabel, Dump
from ...model.timeline import NO_TIME, CallType, Run, Span, Timeline
from . import clocks
from .backend_events import NO_CALL, Unplaced
from .clocks import Clock

LOAD = "Program::load_method"
# A kernel that EXECUTORCH_LIBRARY registered logs its operator's whole name, and no prefix.
_OPERATOR_NAME = re.compile(r"[a-z_]\w*::\w+(\.\w+)?")
_WRAPPED = "The ETDump's clock wraps at 32 bits. It was unwrapped, assuming that no event lasts a full lap."
_STEPPED = "A run made with Method::step lasts from its first step to its last, with the caller's time between them."
_OFF_CLOCK = "A backend logged events outside any run that are not on the runtime's clock. They are left out."


class _EventRole(IntEnum):
    OTHER = 0
    KERNEL = 1
    BACKEND = 2
    # A backend's event outside any run, as while its method loads.
    SETUP = 3
    KERNEL_CALL = 4
    DELEGATE_CALL = 5
    OTHER_CALL = 6
    STEP = 7
    RUN = 8
    LOAD = 9


_CALLS = (_EventRole.KERNEL_CALL, _EventRole.DELEGATE_CALL, _EventRole.OTHER_CALL)
_ROLES_BY_NAME = {
    **dict.fromkeys(CALL_KINDS, _EventRole.OTHER_CALL),
    "OPERATOR_CALL": _EventRole.KERNEL_CALL,
    "DELEGATE_CALL": _EventRole.DELEGATE_CALL,
    "Method::step": _EventRole.STEP,
    "Method::execute": _EventRole.RUN,
    "Method::init": _EventRole.LOAD,
    LOAD: _EventRole.LOAD,
}


class Built(NamedTuple):
    """A timeline whose runs have no method yet. Their backend events wait for it, since it tells their backend."""

    timeline: Timeline
    backend_events: Unplaced
    notes: list[str]


class _RunBounds(NamedTuple):
    """A run's rows, and its start and end in unwrapped ticks."""

    rows: slice
    start: int
    end: int


def build(dump: Dump, clock: Clock) -> Built:
    """The runs and spans of a dump, and notes on what is doubtful about them."""
    events = _Events(dump, clock)
    timeline = Timeline(clock.unit, allocator_events=dump.allocator_events)
    extents: list[_RunBounds] = []
    load_times: list[int] = []
    for section in progress.track("Reading runs", events.sections()):
        spans = events.spans(section)
        timeline.spans += spans
        load_times += [span.end - span.start for span in spans if span.name == LOAD]
        if events.is_of_run[section].any():
            extents.append(events.extent(section))
            run = events.run(extents[-1])
            run.index = len(timeline.runs)
            # A load does not name its method, so it is only credited to a run that follows it alone.
            run.load_time = load_times[0] if len(load_times) == 1 else None
            timeline.runs.append(run)
            load_times = []
    runs_in_block = Counter(run.block for run in timeline.runs)
    for run in timeline.runs:
        if run.complete and runs_in_block[run.block] == 1:
            run.output_elements = dump.output_elements.get(run.block, ())
    notes = events.notes
    if any(run.stepped for run in timeline.runs):
        notes.append(_STEPPED)
    return Built(timeline, events.backend_events(extents), notes)


def _role_of(name: str) -> _EventRole:
    return _EventRole.KERNEL if name.startswith(KERNEL_PREFIX) else _ROLES_BY_NAME.get(name, _EventRole.OTHER)


def _next_in_block(chosen: NDArray[np.bool_], rows: Integers, blocks: Integers) -> Integers:
    """For each of `rows`, the first chosen row after it in its block. Where there is none, the row itself."""
    candidates = np.flatnonzero(chosen)
    following = np.append(candidates, 0)[np.searchsorted(candidates, rows, side="right")]
    return np.where((following > rows) & (blocks[following] == blocks[rows]), following, rows)


def _parents(roles: NDArray[np.int8], rows: Integers, blocks: Integers) -> Integers:
    """The runtime's own event around each of these rows. Events are stored as they end, so it comes after."""
    return _next_in_block(roles >= _EventRole.KERNEL_CALL, rows, blocks)


def _roles(dump: Dump) -> NDArray[np.int8]:
    # NO_NAME is -1, which picks the last entry.
    roles = np.array([*map(_role_of, dump.names), _EventRole.BACKEND], np.int8)[dump.name_ids]
    in_instruction = dump.steps != NO_STEP
    roles[np.isin(roles, (*_CALLS, _EventRole.KERNEL, _EventRole.STEP)) & ~in_instruction] = _EventRole.OTHER

    # What else is timed inside an instruction is known by the call around it.
    scopes = np.flatnonzero((roles == _EventRole.OTHER) & in_instruction)
    parents = _parents(roles, scopes, dump.blocks)
    names_operator = np.array([bool(_OPERATOR_NAME.fullmatch(name)) for name in dump.names], bool)
    is_kernel = (
        (roles[parents] == _EventRole.KERNEL_CALL) & (parents == scopes + 1) & names_operator[dump.name_ids[scopes]]
    )
    roles[scopes[is_kernel]] = _EventRole.KERNEL
    # Where only methods are profiled there are no calls and no kernels, but backends still log.
    roles[scopes[np.isin(roles[parents], (_EventRole.DELEGATE_CALL, _EventRole.STEP, _EventRole.RUN))]] = (
        _EventRole.BACKEND
    )

    stepless = np.flatnonzero((roles == _EventRole.BACKEND) & ~in_instruction)
    in_run = np.isin(roles[_parents(roles, stepless, dump.blocks)], (*_CALLS, _EventRole.STEP, _EventRole.RUN))
    roles[stepless[~in_run]] = _EventRole.SETUP
    return roles


class _Events:
    """A dump's rows, each with its role and its times on the clock. A section is a slice of the rows."""

    def __init__(self, dump: Dump, clock: Clock) -> None:
        self.dump = dump
        self.clock = clock
        self.notes: list[str] = []
        self.roles = roles = _roles(dump)
        # A backend can also time its work under a plain name, which then serves as the label.
        self.labels = dump.labels + [BackendLabel(name, b"") for name in dump.names]
        self.label_ids = np.where(dump.label_ids == NO_LABEL, len(dump.labels) + dump.name_ids, dump.label_ids)
        self.is_of_run = ~np.isin(roles, (_EventRole.OTHER, _EventRole.SETUP, _EventRole.LOAD))
        # A backend's events may be on another clock, so they stay at 0 here.
        self.from_runtime = ~np.isin(roles, (_EventRole.BACKEND, _EventRole.SETUP))
        self.start_ticks, self.end_ticks = self._runtime_ticks()
        timed_setup = self._time_setup_events()
        self.starts, self.ends = clock.convert(self.start_ticks), clock.convert(self.end_ticks)

        self.calls = np.flatnonzero(np.isin(roles, _CALLS))
        # A call's kernel is the row before it.
        kernels = np.maximum(self.calls - 1, 0)
        has_kernel = roles[kernels] == _EventRole.KERNEL
        for column in (dump.steps, dump.blocks):
            has_kernel &= column[kernels] == column[self.calls]
        self.kernel_starts = np.where(has_kernel, self.starts[kernels], NO_TIME)
        self.kernel_ends = np.where(has_kernel, self.ends[kernels], NO_TIME)
        self.kernel_name_ids = np.where(has_kernel, dump.name_ids[kernels], NO_NAME)

        self.is_span = np.isin(roles, (_EventRole.OTHER, _EventRole.LOAD, _EventRole.KERNEL))
        self.is_span[kernels[has_kernel]] = False
        self.is_span[timed_setup] = True
        self._known_call_types: dict[bytes, tuple[CallType, ...]] = {}

    def _runtime_ticks(self) -> tuple[Integers, Integers]:
        chosen = self.from_runtime
        recorded = self.dump.starts[chosen], self.dump.ends[chosen]
        if diagnosis := clocks.diagnose(*recorded):
            self.notes.append(diagnosis)
        starts, ends = np.zeros((2, len(chosen)), np.int64)
        starts[chosen], ends[chosen], wrapped = clocks.unwrap(*recorded)
        if wrapped:
            self.notes.append(_WRAPPED)
        return starts, ends

    def _time_setup_events(self) -> Integers:
        """Gives their ticks to those that lie inside a load, and returns their rows."""
        rows = np.flatnonzero(self.roles == _EventRole.SETUP)
        loads = _parents(self.roles, rows, self.dump.blocks)
        starts, ends = clocks.unwrap_from(self.start_ticks[loads], self.dump.starts[rows], self.dump.ends[rows])
        inside = (self.start_ticks[loads] <= starts) & (starts <= ends) & (ends <= self.end_ticks[loads])
        self.start_ticks[rows[inside]], self.end_ticks[rows[inside]] = starts[inside], ends[inside]
        if not inside.all():
            self.notes.append(_OFF_CLOCK)
        return np.asarray(rows[inside])

    def sections(self) -> list[slice]:
        """Cuts the rows before each block and after each load and run, so that a section has at most one run."""
        block_starts = np.flatnonzero(np.diff(self.dump.blocks, prepend=-1))
        last_rows = np.flatnonzero(np.isin(self.roles, (_EventRole.RUN, _EventRole.LOAD)))
        bounds = np.concatenate([block_starts, last_rows + 1, self._last_steps() + 1, [len(self.roles)]])
        return [slice(start, stop) for start, stop in pairwise(sorted(set(bounds.tolist())))]

    def _last_steps(self) -> Integers:
        """Method::step opens no block and marks no end. No jump leads to instruction 0, so that begins a new run."""
        rows, steps = np.flatnonzero(self.roles == _EventRole.STEP), self.dump.steps
        following = _next_in_block(steps != NO_STEP, rows, self.dump.blocks)
        return np.asarray(rows[(following == rows) | (steps[following] == 0)])

    def spans(self, section: slice) -> list[Span]:
        """What belongs to no run, and the kernels whose call is missing."""
        return [self._span(section.start + row) for row in self.is_span[section].nonzero()[0].tolist()]

    def extent(self, section: slice) -> _RunBounds:
        """From the run's own event. Without one, from all that the runtime recorded of the run."""
        last = section.stop - 1
        if self.roles[last] == _EventRole.RUN:
            return _RunBounds(section, int(self.start_ticks[last]), int(self.end_ticks[last]))
        timed = self.from_runtime[section] & self.is_of_run[section]
        if not timed.any():
            return _RunBounds(section, 0, 0)
        return _RunBounds(
            section, int(self.start_ticks[section][timed].min()), int(self.end_ticks[section][timed].max())
        )

    def run(self, extent: _RunBounds) -> Run:
        section = extent.rows
        own = slice(*self.calls.searchsorted((section.start, section.stop)))
        calls, last_role = self.calls[own], int(self.roles[section.stop - 1])
        return Run(
            start=self.clock.convert_one(extent.start),
            end=self.clock.convert_one(extent.end),
            steps=self.dump.steps[calls],
            starts=self.starts[calls],
            ends=self.ends[calls],
            kernel_starts=self.kernel_starts[own],
            kernel_ends=self.kernel_ends[own],
            call_types=self._call_types(self.dump.name_ids[calls], self.kernel_name_ids[own]),
            block=int(self.dump.blocks[section.start]),
            complete=last_role in (_EventRole.RUN, _EventRole.STEP),
            stepped=last_role == _EventRole.STEP,
        )

    def backend_events(self, extents: list[_RunBounds]) -> Unplaced:
        """Each with the call that is stored next, if that has its step. Otherwise its parent is its run."""
        dump, rows = self.dump, np.flatnonzero(self.roles == _EventRole.BACKEND)
        bounds = [(each.rows.start, each.start, each.end) for each in extents]
        first_rows, run_starts, run_ends = np.array(bounds, np.int64).reshape(-1, 3).T
        runs = np.searchsorted(first_rows, rows, side="right") - 1
        parents = _parents(self.roles, rows, dump.blocks)
        has_call = np.isin(self.roles[parents], _CALLS) & (dump.steps[parents] == dump.steps[rows])
        calls = np.searchsorted(self.calls, parents) - np.searchsorted(self.calls, first_rows)[runs]
        return Unplaced(
            label_ids=self.label_ids[rows],
            labels=self.labels,
            runs=runs,
            calls=np.where(has_call, calls, NO_CALL),
            steps=dump.steps[rows],
            starts=dump.starts[rows],
            ends=dump.ends[rows],
            parent_starts=np.where(has_call, self.start_ticks[parents], run_starts[runs]),
            parent_ends=np.where(has_call, self.end_ticks[parents], run_ends[runs]),
        )

    def _span(self, row: int) -> Span:
        identifier = self.labels[self.label_ids[row]].identifier
        name = f"backend event {identifier}" if isinstance(identifier, int) else identifier
        return Span(name, int(self.starts[row]), int(self.ends[row]), int(self.dump.blocks[row]))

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
