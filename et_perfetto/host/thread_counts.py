"""Compares dumps of the same calls on several numbers of threads."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..analysis.runs import clocks, timeline
from ..sources.executorch import etdump
from ..units import count_of, format_duration


class RunName(NamedTuple):
    """The method of a call, and its phase if it has one."""

    method: str
    phase: str | None


class _Quartiles(NamedTuple):
    lower: float
    median: float
    upper: float


def fastest(dumps: Mapping[int, bytes], names: Sequence[RunName]) -> tuple[int, list[str]]:
    """The count whose median runs would get through all the calls soonest, and a note on each."""
    times = {threads: _quartiles(dump, names) for threads, dump in dumps.items()}
    totals = {threads: _total(own, names) for threads, own in times.items()}
    best = min(totals, key=lambda threads: totals[threads].median)
    notes = [f"On {count_of(threads, 'thread')}: {_described(own)}." for threads, own in times.items()]
    close = [str(threads) for threads, total in totals.items() if threads != best and total.lower <= totals[best].upper]
    doubt = f" Its lead over {' and '.join(close)} is within the spread of the runs." if close else ""
    return best, [*notes, f"Kept the dump of {count_of(best, 'thread')}, which was fastest.{doubt}"]


def _quartiles(dump: bytes, names: Sequence[RunName]) -> dict[RunName, _Quartiles]:
    runs = timeline.build(etdump.read(dump), clocks.choose("ns", None)).timeline.runs
    durations = defaultdict(list)
    for name, run in zip(names, runs, strict=True):
        durations[name].append(run.end - run.start)
    # As in the reports, a method's first run is left out if its phase has others.
    for name in {name.method: name for name in reversed(names)}.values():
        durations[name] = durations[name][1:] or durations[name]
    return {name: _Quartiles(*np.percentile(own, (25, 50, 75))) for name, own in durations.items()}


def _total(times: Mapping[RunName, _Quartiles], names: Sequence[RunName]) -> _Quartiles:
    return _Quartiles(*np.sum([times[name] for name in names], axis=0))


def _described(times: Mapping[RunName, _Quartiles]) -> str:
    parts = []
    for name, each in times.items():
        lower, median, upper = (format_duration(time, "ns") for time in each)
        spread = f" (middle half {lower} to {upper})" if lower != upper else ""
        parts.append(f"{' '.join(filter(None, name))}, median {median}{spread}")
    return "; ".join(parts)
