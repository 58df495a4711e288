"""Places the events that a backend recorded, without mixing its clock with the runtime's."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from ...errors import damaged
from ...model.arrays import Integers
from ...model.dump import BackendLabel, EventMeaning, RawEvent
from ...model.timeline import BackendClock, BackendEvent, Run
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


def place(events: Unplaced, runs: Sequence[Run], clock: Clock, find_explainer: FindExplainer) -> None:
    """Puts every event inside its parent: at its own time if that falls there, and else at an inferred one."""
    if not events.labels:
        return
    if min(events.starts.min(), events.ends.min()) < 0:
        raise damaged("a backend event's time does not fit 63 bits")
    placer, find_explainer = _Placer(events, clock), cache(find_explainer)
    changes = np.diff([events.runs, events.calls, events.steps]).any(axis=0)
    for first, stop in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(events.labels)]):
        run, rows = runs[events.runs[first]], slice(first, stop)
        explainer = find_explainer(run.method, placer.steps[first], tuple(events.labels[rows]))
        if explainer is None and all(placer.is_inside[rows]):
            run.backend_events += placer.as_recorded(rows)
        else:
            run.backend_events += placer.explained(rows, explainer)


class _Placer:
    """Does the arithmetic for all events at once, and then makes those of one call at a time."""

    def __init__(self, events: Unplaced, clock: Clock) -> None:
        self.events, self.clock = events, clock
        # A backend logs a count as an event from 0 to that count.
        is_value = (events.starts == 0) & ((events.parent_starts > 0) | (events.ends > events.parent_ends))
        starts, ends = clocks.unwrap_from(events.parent_starts, events.starts, events.ends)
        is_inside = ~is_value & (events.parent_starts <= starts) & (starts <= ends) & (ends <= events.parent_ends)
        self.is_value, self.is_inside = is_value.tolist(), is_inside.tolist()
        self.start_ticks, self.end_ticks = starts, ends
        self.lasts_whole_microseconds = ((ends - starts) % _TICKS_PER_MICROSECOND == 0).tolist()
        starts, ends = (clock.convert(np.where(is_inside, ticks, 0)) for ticks in (starts, ends))
        self.starts, self.ends, self.durations = starts.tolist(), ends.tolist(), (ends - starts).tolist()
        self.steps = events.steps.tolist()

    def as_recorded(self, rows: slice) -> Iterator[BackendEvent]:
        """For events that all lie inside their parent. It runs no Python for each, since a dump may have millions."""
        identifiers, metadata = zip(*self.events.labels[rows], strict=True)
        starts, ends = self.starts[rows], self.ends[rows]
        # XNNPACK knows only durations, in whole microseconds, and lays them end to end.
        inferred = starts[1:] == ends[:-1] and all(self.lasts_whole_microseconds[rows])
        fields = zip(
            repeat(self._call(rows)),
            self.steps[rows],
            identifiers,
            metadata,
            repeat("runtime"),
            repeat(inferred),
            starts,
            ends,
            self.durations[rows],
            repeat(self.clock.unit),
            *map(repeat, BackendEvent._field_defaults.values()),
        )
        return map(partial(tuple.__new__, BackendEvent), fields)

    def explained(self, rows: slice, explainer: Explainer | None) -> list[BackendEvent]:
        """For events that need their backend's explanation, or that are not all on the runtime's clock."""
        events, call = self.events, self._call(rows)
        raw = list(map(RawEvent, events.labels[rows], events.starts[rows].tolist(), events.ends[rows].tolist()))
        meanings = explainer(raw) if explainer else [EventMeaning(event.label.identifier) for event in raw]
        ticks = (self.end_ticks[rows] - self.start_ticks[rows]).tolist()
        placed = []
        for row, event, meaning, duration in zip(range(rows.start, rows.stop), raw, meanings, ticks, strict=True):
            if meaning.repeats_call and call is not None:
                continue
            clock = self._clock_of(row, meaning)
            if clock == "runtime":
                amount, unit = self.durations[row], self.clock.unit
            else:
                amount, unit = event.end if clock == "value" else duration, meaning.unit or _DEFAULT_UNITS[clock]
            placed.append(
                BackendEvent(
                    call,
                    self.steps[row],
                    meaning.identifier,
                    event.label.metadata,
                    clock,
                    clock != "runtime",
                    self.starts[row],
                    self.ends[row],
                    amount,
                    unit,
                    meaning.node_id,
                )
            )
        start = self.clock.convert_one(int(events.parent_starts[rows.start]))
        duration = self.clock.convert_one(int(events.parent_ends[rows.start])) - start
        _lay_out_foreign(placed, start, duration, self.clock.unit)
        _spread_values(placed, start, duration)
        return placed

    def _call(self, rows: slice) -> int | None:
        call = int(self.events.calls[rows.start])
        return None if call == NO_CALL else call

    def _clock_of(self, row: int, meaning: EventMeaning) -> BackendClock:
        if meaning.own_clock:
            return "foreign"
        if self.is_value[row]:
            return "value"
        return "runtime" if self.is_inside[row] else "foreign"


def _lay_out_foreign(events: list[BackendEvent], start: int, duration: int, unit: str) -> None:
    """Nothing relates a foreign clock to ours, so its events go end to end, scaled to fill their parent.

    Those in the trace's own unit keep their lengths, if they fit.
    """
    foreign = {index: event for index, event in enumerate(events) if event.clock == "foreign"}
    total = max(1, sum(max(0, event.amount) for event in foreign.values()))
    if all(event.unit == unit for event in foreign.values()):
        duration = min(duration, total)
    elapsed = 0
    for index, event in foreign.items():
        begins = start + duration * elapsed // total
        elapsed += max(0, event.amount)
        events[index] = event._replace(start=begins, end=start + duration * elapsed // total)


def _spread_values(events: list[BackendEvent], start: int, duration: int) -> None:
    """Values have no time, so they are spread evenly."""
    values = [index for index, event in enumerate(events) if event.clock == "value"]
    for position, index in enumerate(values):
        time = start + duration * position // len(values)
        events[index] = events[index]._replace(start=time, end=time)
