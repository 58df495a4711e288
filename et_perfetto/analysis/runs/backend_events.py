"""Places the events that a backend recorded, without mixing its clock with the runtime's."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import damaged
from ...model.arrays import Integers
from ...model.dump import BackendLabel, EventMeaning, RawEvent
from ...model.timeline import BackendCall, BackendClock, BackendEvent, Run, TimedEvent
from . import clocks
from .clocks import Clock

NO_CALL = -1
_TICKS_PER_MICROSECOND = 1000
_DEFAULT_UNITS: dict[BackendClock, str] = {"foreign": "ticks", "value": "cycles"}

# Says what each event of one call means.
Explainer = Callable[[Sequence[RawEvent]], list[EventMeaning]]
# Takes a method, a step and the labels of a call's events. Gives None if they mean just what they say.
FindExplainer = Callable[[str, int, tuple[BackendLabel, ...]], Explainer | None]


class Unplaced(NamedTuple):
    """The backend events of all runs, in columns and in recorded order. Times are in ticks."""

    # Indexes into `labels`, which is no column.
    label_ids: Integers
    labels: list[BackendLabel]
    runs: Integers
    # Indexes into the run's `steps`, or NO_CALL.
    calls: Integers
    steps: Integers
    # As recorded, on a clock that is still to be found.
    starts: Integers
    ends: Integers
    # Unwrapped, of the span around each: its call, or else its run.
    parent_starts: Integers
    parent_ends: Integers


class _Group(NamedTuple):
    """The events of one call, and what holds for them all."""

    rows: slice
    run: int
    position: int | None
    step: int
    # Bytes, since an array cannot be a cache's key.
    label_ids: bytes
    is_inside: bool
    is_sequence: bool
    is_inferred: bool


def place(events: Unplaced, runs: Sequence[Run], clock: Clock, find_explainer: FindExplainer) -> None:
    """Puts every event inside its parent: at its own time if that falls there, and else at an inferred one."""
    if not len(events.label_ids):
        return
    if min(events.starts.min(), events.ends.min()) < 0:
        raise damaged("a backend event's time does not fit 63 bits")
    placer = _EventPlacer(events, clock)

    @cache
    def explainer_of(method: str, step: int, label_ids: bytes) -> Explainer | None:
        return find_explainer(method, step, placer.labels(label_ids))

    for group in placer.groups():
        run = runs[group.run]
        explainer = explainer_of(run.method, group.step, group.label_ids)
        if explainer is None and group.is_inside:
            run.backend_calls.append(placer.as_recorded(group))
        elif placed := placer.explained(group, explainer):
            run.backend_calls.append(BackendCall.of(group.position, placed))


class _EventPlacer:
    """Does the arithmetic for all events at once, and then makes those of one call at a time."""

    def __init__(self, events: Unplaced, clock: Clock) -> None:
        self.events, self.clock = events, clock
        # A backend logs a count as an event from 0 to that count.
        self.is_value = (events.starts == 0) & ((events.parent_starts > 0) | (events.ends > events.parent_ends))
        starts, ends = clocks.unwrap_from(events.parent_starts, events.starts, events.ends)
        self.is_inside = (events.parent_starts <= starts) & (starts <= ends) & (ends <= events.parent_ends)
        self.is_inside &= ~self.is_value
        self.ticks = ends - starts
        starts, ends = (clock.convert(np.where(self.is_inside, ticks, 0)) for ticks in (starts, ends))
        self.times, self.durations = np.stack([starts, ends], axis=1), ends - starts
        self._recorded_events = cache(self._make_recorded_events)

    def groups(self) -> Iterator[_Group]:
        events = self.events
        is_first = np.append(True, np.diff([events.runs, events.calls, events.steps]).any(axis=0))
        firsts = np.flatnonzero(is_first)

        def throughout(holds: NDArray[np.bool_]) -> list[bool]:
            return list(np.logical_and.reduceat(holds, firsts).tolist())

        starts, ends = self.times.T
        gaps = np.where(is_first, 0, starts - np.roll(ends, 1))
        rows = list(map(slice, firsts.tolist(), [*firsts[1:].tolist(), len(is_first)]))
        return map(
            _Group,
            rows,
            events.runs[firsts].tolist(),
            [None if call == NO_CALL else call for call in events.calls[firsts].tolist()],
            events.steps[firsts].tolist(),
            (events.label_ids[each].tobytes() for each in rows),
            throughout(self.is_inside),
            throughout(gaps >= 0),
            # XNNPACK knows only durations, in whole microseconds, and lays them end to end.
            throughout((gaps == 0) & (self.ticks % _TICKS_PER_MICROSECOND == 0)),
        )

    def labels(self, label_ids: bytes) -> tuple[BackendLabel, ...]:
        return tuple(self.events.labels[each] for each in np.frombuffer(label_ids, np.int64).tolist())

    def as_recorded(self, group: _Group) -> BackendCall:
        """For events that all lie inside their parent. It runs no Python for each, since a dump may have millions."""
        events = self._recorded_events(group.step, group.label_ids, group.is_inferred)
        return BackendCall(
            group.position, events, self.times[group.rows], self.durations[group.rows], group.is_sequence
        )

    def _make_recorded_events(self, step: int, label_ids: bytes, inferred: bool) -> tuple[BackendEvent, ...]:
        return tuple(
            BackendEvent(step, label.identifier, label.metadata, "runtime", inferred, self.clock.unit)
            for label in self.labels(label_ids)
        )

    def explained(self, group: _Group, explainer: Explainer | None) -> list[TimedEvent]:
        """For events that need their backend's explanation, or that are not all on the runtime's clock."""
        events, rows = self.events, group.rows
        raw = list(
            map(RawEvent, self.labels(group.label_ids), events.starts[rows].tolist(), events.ends[rows].tolist())
        )
        meanings = explainer(raw) if explainer else [EventMeaning(event.label.identifier) for event in raw]
        placed = [
            self._timed(row, group.step, event, meaning)
            for row, event, meaning in zip(range(rows.start, rows.stop), raw, meanings, strict=True)
            if not meaning.repeats_call or group.position is None
        ]
        start = self.clock.convert_one(int(events.parent_starts[rows.start]))
        duration = self.clock.convert_one(int(events.parent_ends[rows.start])) - start
        _lay_out_foreign(placed, start, duration, self.clock.unit)
        _spread_values(placed, start, duration)
        return placed

    def _timed(self, row: int, step: int, raw: RawEvent, meaning: EventMeaning) -> TimedEvent:
        clock = self._clock_of(row, meaning)
        start, end = self.times[row].tolist()
        if clock == "runtime":
            amount, unit = end - start, self.clock.unit
        else:
            amount, unit = raw.end if clock == "value" else int(self.ticks[row]), meaning.unit or _DEFAULT_UNITS[clock]
        inferred = clock != "runtime"
        event = BackendEvent(step, meaning.identifier, raw.label.metadata, clock, inferred, unit, meaning.node_id)
        return TimedEvent(event, start, end, amount)

    def _clock_of(self, row: int, meaning: EventMeaning) -> BackendClock:
        if meaning.own_clock:
            return "foreign"
        if self.is_value[row]:
            return "value"
        return "runtime" if self.is_inside[row] else "foreign"


def _lay_out_foreign(placed: list[TimedEvent], start: int, duration: int, unit: str) -> None:
    """Nothing relates a foreign clock to ours, so its events go end to end, scaled to fill their parent.

    Those in the trace's own unit keep their lengths, if they fit.
    """
    foreign = {index: each for index, each in enumerate(placed) if each.event.clock == "foreign"}
    total = max(1, sum(max(0, each.amount) for each in foreign.values()))
    if all(each.event.unit == unit for each in foreign.values()):
        duration = min(duration, total)
    elapsed = 0
    for index, each in foreign.items():
        begins = start + duration * elapsed // total
        elapsed += max(0, each.amount)
        placed[index] = each._replace(start=begins, end=start + duration * elapsed // total)


def _spread_values(placed: list[TimedEvent], start: int, duration: int) -> None:
    """Values have no time, so they are spread evenly."""
    values = [index for index, each in enumerate(placed) if each.event.clock == "value"]
    for position, index in enumerate(values):
        time = start + duration * position // len(values)
        placed[index] = placed[index]._replace(start=time, end=time)
