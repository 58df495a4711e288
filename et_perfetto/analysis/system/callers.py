"""Finds the thread that called each run, once the runs are on the system's clock."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...model.arrays import Integers
from ...model.system import UNKNOWN, Sections, Switches
from ...model.timeline import Run

_IDLE = 0
# For each run: its start, its end, and this many of the times between that it recorded.
_INNER_MOMENTS = 4
# A process must be on a core at this share more of the moments than any other.
_CLEAR_LEAD = 0.1


class Callers(NamedTuple):
    """A process, and its thread for each run by index."""

    pid: int
    threads: dict[int, int]


def from_sections(runs: Sequence[Run], sections: Sections, pid: int) -> Callers | None:
    """By the narrowest section around each run, if most runs have one that is not much longer, in one process."""
    rows = np.arange(len(sections.starts)) if pid == UNKNOWN else np.flatnonzero(sections.pids == pid)
    starts, ends = sections.starts[rows], sections.ends[rows]
    found = {}
    for run in runs:
        near = slice(*np.searchsorted(starts, (2 * run.start - run.end, run.start + 1)))
        around = near.start + np.flatnonzero(ends[near] >= run.end)
        if len(around):
            found[run.index] = rows[around[(ends[around] - starts[around]).argmin()]]
    for owner, count in Counter(int(sections.pids[row]) for row in found.values()).most_common(1):
        if 2 * count > len(runs):
            own = {run: int(sections.tids[row]) for run, row in found.items() if sections.pids[row] == owner}
            return Callers(owner, own)
    return None


def from_switches(
    runs: Sequence[Run], switches: Iterable[Switches], pid_of_thread: Mapping[int, int], pid: int, favourite: int
) -> Callers | None:
    """The calling thread read the clock at each time in the dump, so it was on a core at each.

    A thread that never rests is too, so being on a core between the runs counts against one. `favourite` wins a tie.
    """
    recorded = np.array([_recorded_moments(run) for run in runs], np.int64)
    pauses = (recorded[:-1, -1] + recorded[1:, 0]) // 2
    on_cores = _threads_at(np.concatenate([recorded.ravel(), pauses]), switches)
    in_runs = on_cores[:, : recorded.size].reshape(len(on_cores), *recorded.shape)
    by_run = [Counter(in_runs[:, at].ravel().tolist()) for at in range(len(runs))]
    totals, resting = Counter(in_runs.ravel().tolist()), Counter(on_cores[:, recorded.size :].ravel().tolist())

    def owner(tid: int) -> int:
        return pid_of_thread.get(tid, tid)

    def rank(tid: int) -> tuple[int, bool, int, int]:
        return totals[tid], tid == favourite, -resting[tid], -tid

    best_in: dict[int, dict[int, int]] = defaultdict(dict)
    for at, counts in enumerate(by_run):
        for tid in sorted(counts.keys() - {_IDLE}, key=rank):
            if 2 * counts[tid] > recorded.shape[1] and (pid in (UNKNOWN, owner(tid)) or tid == favourite):
                best_in[owner(tid) if pid == UNKNOWN else pid][at] = tid

    def standing(process: int) -> float:
        chosen = best_in[process]
        present = sum(by_run[at][tid] for at, tid in chosen.items()) / recorded.size
        return present - max(resting[tid] for tid in chosen.values()) / max(1, len(pauses)) / 4

    ranked = sorted(best_in, key=standing, reverse=True)
    if not ranked or 2 * len(best_in[ranked[0]]) <= len(runs):
        return None
    if len(ranked) > 1 and standing(ranked[0]) - standing(ranked[1]) < _CLEAR_LEAD:
        return None
    chosen = best_in[ranked[0]]
    [(usual, _)] = Counter(chosen.values()).most_common(1)
    return Callers(ranked[0], {run.index: chosen.get(at, usual) for at, run in enumerate(runs)})


def _recorded_moments(run: Run) -> list[int]:
    """XNNPACK's events are laid end to end from their lengths, so only the runtime's own times are used."""
    times = np.sort(np.concatenate([[run.start, run.end], run.starts, run.ends]))
    picked: list[int] = times[np.linspace(0, len(times) - 1, _INNER_MOMENTS + 2).round().astype(int)].tolist()
    return picked


def _threads_at(moments: Integers, switches: Iterable[Switches]) -> Integers:
    """A row for each core, with the thread that it ran at each moment."""
    order = np.argsort(moments)
    ordered = moments[order]
    # By core, the latest switch since the moment before: its time, and its thread.
    latest: dict[int, Integers] = defaultdict(lambda: np.full((2, len(moments) + 1), -1, np.int64))
    for cpu, times, tids in switches:
        slots = np.searchsorted(ordered, times)
        is_last = np.diff(slots, append=-1) != 0
        is_last &= times >= latest[cpu][0, slots]
        latest[cpu][:, slots[is_last]] = times[is_last], tids[is_last]
    on_cores = np.full((len(latest), len(moments)), _IDLE, np.int64)
    for row, (times, tids) in zip(on_cores, latest.values(), strict=True):
        last_filled = np.maximum.accumulate(np.where(times >= 0, np.arange(len(times)), 0))
        row[order] = np.maximum(tids[last_filled[:-1]], _IDLE)
    return on_cores
