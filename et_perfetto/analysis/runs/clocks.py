"""Puts a dump's events on one clock: one unit, and no wrapping."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ...errors import InputError, damaged
from ...model.arrays import Integers
from ...quantities import parse_rate
from ...units import TIME_UNITS

_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
WRAP = 1 << 32
_LATEST = 1 << 62


class Clock(NamedTuple):
    """Turns a dump's ticks into the unit that its trace is drawn in."""

    unit: str
    # Units in one tick.
    scale: Fraction

    def convert(self, ticks: Integers) -> Integers:
        """Rounds to the nearest unit, and refuses times that a trace cannot hold."""
        if len(ticks) and (ticks.min() < 0 or int(ticks.max()) * max(Fraction(1), self.scale) >= _LATEST):
            raise damaged("a timestamp is negative or, in this unit, beyond a century")
        if self.scale.denominator == 1:
            return ticks * self.scale.numerator
        # Python's integers keep this exact where 64 bits would overflow.
        exact = ticks.astype(object) * self.scale.numerator + self.scale.denominator // 2
        return np.asarray(exact // self.scale.denominator, np.int64)

    def convert_one(self, ticks: int) -> int:
        """Rounds as `convert` does, without its check."""
        return (ticks * self.scale.numerator + self.scale.denominator // 2) // self.scale.denominator


def choose(unit: str | None, tick_rate: str | float | None) -> Clock:
    """Nanoseconds, unless the ticks have no known rate. With neither argument, a tick is a nanosecond."""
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


class ForwardTicks(NamedTuple):
    """Ticks that only move forward, and whether the counter had wrapped."""

    starts: Integers
    ends: Integers
    wrapped: bool


def unwrap(starts: Integers, ends: Integers) -> ForwardTicks:
    """Undoes the wrapping of a 32-bit counter. Events are stored as they end, so ends only rise."""
    if not len(starts) or max(starts.max(), ends.max()) >= WRAP:
        if (ends < starts).any():
            raise damaged("an event ends before it starts")
        return ForwardTicks(starts, ends, wrapped=False)
    step_back = -np.diff(ends, prepend=ends[0])
    # A small step back is events stored out of order, not a lap of the counter.
    lapped = (step_back > WRAP // 2) | ((step_back > 0) & (ends < starts))
    unwrapped_ends = ends + np.cumsum(lapped) * WRAP
    unwrapped_starts = unwrapped_ends - (ends - starts) % WRAP
    shift = WRAP if unwrapped_starts.min() < 0 else 0
    return ForwardTicks(unwrapped_starts + shift, unwrapped_ends + shift, wrapped=bool(shift or lapped.any()))


def unwrap_from(earliest: Integers, starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """Moves each 32-bit event to the first lap of the counter in which it starts at `earliest` or later."""
    stays = (np.maximum(starts, ends) >= WRAP) | ((earliest <= starts) & (starts <= ends))
    moved = earliest + (starts - earliest) % WRAP
    return np.where(stays, starts, moved), np.where(stays, ends, moved + (ends - starts) % WRAP)
