"""Places the events that a backend recorded, without mixing its clock with the runtime's."""

import re
from itertools import pairwise
from typing import NamedTuple

from ...errors import damaged
from ...model.dump import BackendLabel
from ...model.timeline import BackendClock, BackendEvent
from .clocks import WRAP, Clock

_VALUE_UNIT = re.compile(r"\((?P<unit>us|ms|ns|bytes|count|cycles)\)\s*$")
_TICKS_PER_MICROSECOND = 1000


class RawEvent(NamedTuple):
    """A backend event in ticks, on a clock that is still to be found."""

    label: BackendLabel
    start: int
    end: int


class Parent(NamedTuple):
    """The span around some backend events, in unwrapped ticks: their call, or else their run."""

    call: int | None
    step: int
    start: int
    end: int


def place(events: list[RawEvent], parent: Parent, clock: Clock) -> list[BackendEvent]:
    """Puts every event inside its parent: at its own time if that falls there, and else at an inferred one."""
    on_runtime_clock, on_foreign_clock, values = [], [], []
    for event in events:
        if min(event.start, event.end) < 0:
            raise damaged("a backend event's time does not fit 63 bits")
        if _is_value(event, parent):
            values.append(event)
            continue
        event = _unwrapped(event, parent)
        if parent.start <= event.start <= event.end <= parent.end:
            on_runtime_clock.append(event)
        else:
            on_foreign_clock.append(event)
    placer = _Placer(parent, clock)
    placer.add_measured(on_runtime_clock)
    placer.add_in_proportion(on_foreign_clock)
    placer.add_values(values)
    return placer.placed


def _is_value(event: RawEvent, parent: Parent) -> bool:
    """A backend logs a count as an event from 0 to that count."""
    return event.start == 0 and (parent.start > 0 or event.end > parent.end)


def _unwrapped(event: RawEvent, parent: Parent) -> RawEvent:
    """Moves 32-bit times to the first lap of the counter that is not before the parent."""
    if max(event.start, event.end) >= WRAP or parent.start <= event.start <= event.end:
        return event
    start = parent.start + (event.start - parent.start) % WRAP
    return RawEvent(event.label, start, start + (event.end - event.start) % WRAP)


def _laid_end_to_end(events: list[RawEvent]) -> bool:
    return all(earlier.end == later.start for earlier, later in pairwise(events))


def _last_whole_microseconds(events: list[RawEvent]) -> bool:
    return all((event.end - event.start) % _TICKS_PER_MICROSECOND == 0 for event in events)


class _Placer:
    def __init__(self, parent: Parent, clock: Clock) -> None:
        self.placed: list[BackendEvent] = []
        self._parent = parent
        self._clock = clock
        self._start = clock.convert_one(parent.start)
        self._duration = clock.convert_one(parent.end) - self._start

    def add_measured(self, events: list[RawEvent]) -> None:
        # XNNPACK knows only durations, in whole microseconds, and lays them end to end.
        inferred = _laid_end_to_end(events) and _last_whole_microseconds(events)
        for event in events:
            start, end = self._clock.convert_one(event.start), self._clock.convert_one(event.end)
            self._add(event, "runtime", start, end, amount=end - start, unit=self._clock.unit, inferred=inferred)

    def add_in_proportion(self, events: list[RawEvent]) -> None:
        """Nothing relates a foreign clock to ours, so its events share the parent's span by their durations."""
        total = max(1, sum(max(0, event.end - event.start) for event in events))
        elapsed = 0
        for event in events:
            duration = event.end - event.start
            start = self._time_at(elapsed, total)
            elapsed += max(0, duration)
            self._add(event, "foreign", start, self._time_at(elapsed, total), amount=duration, unit="ticks")

    def add_values(self, events: list[RawEvent]) -> None:
        """Values have no time, so they are spread evenly. A name may end in its unit: `reads (bytes)`."""
        for position, event in enumerate(events):
            time = self._time_at(position, len(events))
            suffix = _VALUE_UNIT.search(str(event.label.identifier))
            self._add(event, "value", time, time, amount=event.end, unit=suffix["unit"] if suffix else "cycles")

    def _time_at(self, part: int, whole: int) -> int:
        return self._start + self._duration * part // whole

    def _add(
        self, event: RawEvent, clock: BackendClock, start: int, end: int, amount: int, unit: str, inferred: bool = True
    ) -> None:
        call, step = self._parent.call, self._parent.step
        identifier, metadata = event.label
        self.placed.append(BackendEvent(call, step, identifier, metadata, clock, inferred, start, end, amount, unit))
