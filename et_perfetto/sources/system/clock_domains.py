"""Turns the timestamps of a trace's packets into the trace's own time."""

from dataclasses import dataclass
from typing import Any

from ...model.system import BOOTTIME, MONOTONIC_COARSE, CoarseReading, TraceClocks

# These ids mean another clock on each sequence of packets.
_OF_A_SEQUENCE = range(64, 128)


@dataclass
class _Domain:
    # From its nanoseconds to BOOTTIME.
    offset: int
    unit: int = 1
    # Set if each timestamp is the distance from the last.
    latest: int | None = None


class ClockDomains:
    """Each clock as the latest snapshot relates it to the others."""

    def __init__(self) -> None:
        self._domains = {(0, BOOTTIME): _Domain(0)}
        self._primary = BOOTTIME
        self._coarse_readings: list[CoarseReading] = []

    def add(self, snapshot: Any, sequence: int) -> None:
        """Takes in a `ClockSnapshot`."""
        self._primary = snapshot.primary_trace_clock or self._primary
        clocks = {_key(clock.clock_id, sequence): clock for clock in snapshot.clocks}
        if not clocks:
            return
        # Without a clock that is known, they are only related to one another.
        anchor = min(clocks, key=lambda key: (key != (0, BOOTTIME), key not in self._domains, key))
        now = _nanoseconds(clocks[anchor]) + self._domains.get(anchor, _Domain(0)).offset
        for key, clock in clocks.items():
            latest = clock.timestamp if clock.is_incremental else None
            self._domains[key] = _Domain(now - _nanoseconds(clock), clock.unit_multiplier_ns or 1, latest)
        if coarse := clocks.get((0, MONOTONIC_COARSE)):
            time = self.trace_time(coarse.timestamp, MONOTONIC_COARSE) or 0
            self._coarse_readings.append(CoarseReading(time, coarse.timestamp))

    def summed_up(self) -> TraceClocks:
        """What a writer needs in order to time a heap profile beside this trace."""
        return TraceClocks(self._primary, self._coarse_readings)

    def trace_time(self, timestamp: int, clock_id: int, sequence: int = 0) -> int | None:
        """None for a clock that no snapshot has. A timestamp without a clock is the trace's time already."""
        if not clock_id:
            return timestamp
        if (domain := self._domains.get(_key(clock_id, sequence))) is None:
            return None
        if domain.latest is not None:
            timestamp = domain.latest = domain.latest + timestamp
        primary = self._domains.get((0, self._primary))
        return timestamp * domain.unit + domain.offset - (primary.offset if primary else 0)

    def ftrace_shift(self, bundle: Any) -> int:
        """What to add to the times in a bundle of the kernel's events. An old kernel has a clock of its own."""
        to_boottime = bundle.boot_timestamp - bundle.ftrace_timestamp if bundle.ftrace_clock else 0
        return self.trace_time(to_boottime, BOOTTIME) or 0


def _key(clock_id: int, sequence: int) -> tuple[int, int]:
    return (sequence if clock_id in _OF_A_SEQUENCE else 0, clock_id)


def _nanoseconds(clock: Any) -> int:
    return int(clock.timestamp * (clock.unit_multiplier_ns or 1))
