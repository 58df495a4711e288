"""Puts a dump's events on one clock, without mixing in those that are on another."""

import re
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...errors import InputError, damaged
from ...model.arrays import Integers
from ...model.timeline import BackendClock, BackendEvent
from ...units import TIME_UNITS, parse_rate

_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
WRAP = 1 << 32
_LATEST = 1 << 62
_VALUE_UNIT = re.compile(r"\((us|ms|ns|bytes|count|cycles)\)\s*$")


class Clock(NamedTuple):
    unit: str
    scale: Fraction

    def convert(self, ticks: Integers) -> Integers:
        if len(ticks) and not 0 <= int(ticks.min()) <= int(ticks.max()) * max(Fraction(1), self.scale) < _LATEST:
            raise damaged("a timestamp is negative or, in this unit, beyond a century")
        if self.scale.denominator == 1:
            return ticks * self.scale.numerator
        # Python's integers keep this exact where 64 bits would overflow.
        exact = ticks.astype(object) * self.scale.numerator + self.scale.denominator // 2
        return np.asarray(exact // self.scale.denominator, np.int64)

    def convert_one(self, ticks: int) -> int:
        return (ticks * self.scale.numerator + self.scale.denominator // 2) // self.scale.denominator


def choose(unit: str | None, tick_rate: str | float | None) -> Clock:
    if unit is not None and unit not in TIME_UNITS:
        raise InputError(f"{unit!r} is not a time unit. Choose one of {', '.join(TIME_UNITS)}.")
    if tick_rate is not None:
        if unit in _NANOSECONDS:
            raise InputError(f"A tick rate is for cycles or ticks, but the time unit is {unit}. Give only one.")
        return Clock("ns", 10**9 / parse_rate(tick_rate))
    if unit in ("cycles", "ticks"):
        return Clock(unit, Fraction(1))
    return Clock("ns", Fraction(_NANOSECONDS[unit or "ns"]))


def diagnose(starts: Integers, ends: Integers) -> str | None:
    """Why a clock that never moves might be so."""
    if not len(starts) or (starts != starts[0]).any() or (ends != starts[0]).any():
        return None
    cause = (
        "On Arm Cortex-M the cycle counter reads 0 without an enabled PMU; some simulators have none"
        if starts[0] == 0
        else "The runtime was probably built with the minimal platform layer, whose clock is a constant"
    )
    return (
        f"Every timestamp in the ETDump is {starts[0]}, so all times are 0. {cause}. "
        "Implement et_pal_current_ticks() for the device."
    )


def unwrap(starts: Integers, ends: Integers) -> tuple[Integers, Integers, bool]:
    """Undoes the wrapping of a 32-bit counter. Events are stored as they end, so ends only rise."""
    if not len(starts) or max(starts.max(), ends.max()) >= WRAP:
        if (ends < starts).any():
            raise damaged("an event ends before it starts")
        return starts, ends, False
    backwards = np.diff(ends, prepend=ends[0]) < 0
    # A small step back is events stored out of order, not a lap of the counter.
    lapped = backwards & ((np.roll(ends, 1) - ends > WRAP // 2) | (ends < starts))
    unwrapped_ends = ends + np.cumsum(lapped) * WRAP
    unwrapped_starts = unwrapped_ends - (ends - starts) % WRAP
    shift = WRAP if unwrapped_starts.min() < 0 else 0
    return unwrapped_starts + shift, unwrapped_ends + shift, bool(shift or lapped.any())


class RawBackendEvent(NamedTuple):
    identifier: int | str
    metadata: bytes
    start: int
    end: int


class Parent(NamedTuple):
    """The span around some backend events, in unwrapped ticks."""

    call: int | None
    step: int
    start: int
    end: int


def place_backend_events(events: list[RawBackendEvent], parent: Parent, clock: Clock) -> list[BackendEvent]:
    own: list[tuple[RawBackendEvent, int, int]] = []
    foreign: list[tuple[RawBackendEvent, int]] = []
    values: list[RawBackendEvent] = []
    for event in events:
        if min(event.start, event.end) < 0:
            raise damaged("a backend event's time does not fit 63 bits")
        narrow = max(event.start, event.end) < WRAP
        duration = (event.end - event.start) % WRAP if narrow else event.end - event.start
        start = parent.start + (event.start - parent.start) % WRAP if narrow else event.start
        if event.start == 0 and (parent.start > 0 or event.end > parent.end):
            values.append(event)
        elif parent.start <= start and 0 <= duration <= parent.end - start:
            own.append((event, start, start + duration))
        else:
            foreign.append((event, duration))

    result = []

    def add(
        event: RawBackendEvent, on: BackendClock, inferred: bool, start: int, end: int, amount: int, unit: str
    ) -> None:
        result.append(BackendEvent(parent.call, parent.step, *event[:2], on, inferred, start, end, amount, unit))

    # XNNPACK knows only durations, in whole microseconds, and lays them end to end.
    inferred = all(a[2] == b[1] for a, b in pairwise(own)) and all((end - start) % 1000 == 0 for _, start, end in own)
    for event, start, end in own:
        start, end = clock.convert_one(start), clock.convert_one(end)
        add(event, "runtime", inferred, start, end, end - start, clock.unit)
    origin, width = (
        clock.convert_one(parent.start),
        clock.convert_one(parent.end) - clock.convert_one(parent.start),
    )
    # Nothing relates a foreign clock to ours, so its events share the parent's span in proportion.
    total, before = max(1, sum(max(0, duration) for _, duration in foreign)), 0
    for event, duration in foreign:
        start, before = origin + width * before // total, before + max(0, duration)
        end = origin + width * before // total
        add(event, "foreign", True, start, end, duration, "ticks")
    for position, event in enumerate(values):
        at = origin + width * position // len(values)
        suffix = _VALUE_UNIT.search(str(event.identifier))
        unit = suffix[1] if suffix else "cycles"
        add(event, "value", True, at, at, event.end, unit)
    return result
