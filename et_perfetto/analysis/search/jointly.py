"""Searches a small method for the least sum of several arenas' peaks, which may fall on different steps."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest
from operator import le
from typing import NamedTuple

from .graph import StepGraph
from .window import Window, cut_out, loads, members


class _JointPrefix(NamedTuple):
    """One way to finish the steps in `done`, with a figure for each arena. States sort by promise."""

    total_peak: int
    total_live: int
    done: int
    peaks: tuple[int, ...]
    lives: tuple[int, ...]
    order: tuple[int, ...]


def search(
    graphs: Sequence[StepGraph],
    in_place: bool,
    floors: Sequence[int],
    caps: Sequence[float],
    ceiling: float,
    budget: int,
) -> list[int] | None:
    """An order whose peaks are within their `caps`, and sum to less than `ceiling`. There is one graph to an arena.

    It is the best there is unless the budget forces states to be dropped. No peak goes below its floor.
    """
    steps = range(graphs[0].step_count)
    lasts = graphs[0].buffers.lifetimes(steps).lasts.tolist()
    windows = [cut_out(graph, steps, in_place, lasts, len(steps)) for graph in graphs]
    lives = tuple(
        int(graph.loads(steps, in_place)[1]) - loads(window, [0])[0]
        for graph, window in zip(graphs, windows, strict=True)
    )
    states = [_JointPrefix(sum(floors), sum(lives), 0, tuple(floors), lives, ())]
    for steps_left in range(len(steps), 0, -1):
        reached: dict[int, list[_JointPrefix]] = {}
        work = 1
        for state in states:
            work += steps_left // 4
            for new in _successors(windows, state):
                work += len(windows)
                if new.total_peak < ceiling and all(map(le, new.peaks, caps)):
                    _keep_unless_beaten(new, reached.setdefault(new.done, []))
        budget -= work
        width = max(1, budget * len(states) // (work * steps_left))
        states = nsmallest(width, (state for rivals in reached.values() for state in rivals))
    return list(states[0].order) if states else None


def _successors(windows: Sequence[Window], state: _JointPrefix) -> Iterator[_JointPrefix]:
    for index in members((1 << len(windows[0])) - 1 & ~state.done):
        if windows[0][index].earlier & ~state.done:
            continue
        done = state.done | 1 << index
        peaks, lives = [], []
        for window, peak, live in zip(windows, state.peaks, state.lives, strict=True):
            while_running, for_good = window[index].effect(done)
            peaks.append(max(peak, live + while_running))
            lives.append(live + for_good)
        yield _JointPrefix(sum(peaks), sum(lives), done, tuple(peaks), tuple(lives), (*state.order, index))


def _keep_unless_beaten(new: _JointPrefix, rivals: list[_JointPrefix]) -> None:
    if not any(all(map(le, rival.peaks, new.peaks)) for rival in rivals):
        rivals[:] = [*(rival for rival in rivals if not all(map(le, new.peaks, rival.peaks))), new]
