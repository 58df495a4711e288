"""Keeps every counter to one value for each timestamp.

Of several samples at one time, the UI draws the last and a click selects the first.
"""

from collections.abc import Sequence

import numpy as np

from ..model.arrays import Integers
from . import packets
from .packets import PacketWriter

_CHUNK = 20_000


def apart(times: Sequence[int] | Integers) -> Integers:
    """For samples that must all stay. Of equal times the last keeps its own, and the others go 1 ns before the next."""
    positions = np.arange(len(times))
    latest = np.minimum.accumulate((np.asarray(times, np.int64) - positions)[::-1])[::-1]
    # No time may be negative, so those at the very start move up instead.
    return np.maximum(latest, 0) + positions


class MeasuredCounter:
    """A counter on a dump's clock, where a call or a layer may take no time. No report reads it."""

    def __init__(self, writer: PacketWriter, track: int) -> None:
        self._writer, self._track = writer, track
        self._times: list[Integers] = []
        self._values: list[Integers] = []

    def extend(self, times: Integers, values: Integers) -> None:
        """Adds samples. At one time, a later one replaces an earlier."""
        self._times.append(times)
        self._values.append(values)

    def finish(self) -> None:
        """Writes them. Call it once all are added."""
        if not self._times:
            return
        times, values = _one_for_each_time(np.concatenate(self._times), np.concatenate(self._values))
        self._times, self._values = [], []
        distinct = np.unique(values)
        events = np.array([packets.counter(self._track, value) for value in distinct.tolist()], object)
        for start in range(0, len(times), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            self._writer.extend(times[chunk].tolist(), events[distinct.searchsorted(values[chunk])].tolist())


def _one_for_each_time(times: Integers, values: Integers) -> tuple[Integers, Integers]:
    """The last value of each time. A peak that lasted no time goes 1 ns earlier, unless a sample is there."""
    if (times[1:] > times[:-1]).all():
        return times, values
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    firsts = np.flatnonzero(np.diff(times, prepend=-1))
    times, highest = times[firsts], np.maximum.reduceat(values, firsts)
    values = values[np.append(firsts[1:], len(values)) - 1]
    has_room = np.diff(times, prepend=-1) > 1
    peaks = np.flatnonzero((highest > values) & (highest > np.append(0, values[:-1])) & has_room)
    return np.insert(times, peaks, times[peaks] - 1), np.insert(values, peaks, highest[peaks])
