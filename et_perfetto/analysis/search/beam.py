"""Dynamic programming over the sets of finished steps of a window, keeping the most promising sets of each size."""

from heapq import nsmallest
from typing import NamedTuple

from .window import Window, loads, members


class WindowResult(NamedTuple):
    """What a search of one window found."""

    # None if it found no order below the ceiling.
    order: list[int] | None
    # If so, no set was dropped, and no order has a lower peak, except below the floor.
    is_exhaustive: bool
    work: int


class _Trail(NamedTuple):
    step: int
    before: "_Trail | None"


class _Prefix(NamedTuple):
    """The best way found to finish the steps in `done`. States sort by promise."""

    peak: int
    live: int
    done: int
    ready: int
    trail: _Trail | None


def search(window: Window, floor: int, ceiling: int, budget: int) -> WindowResult:
    """Looks for the order of the lowest peak below `ceiling`. Peaks up to `floor` count as equal."""
    return _Beam(window, ceiling).run(max(floor, loads(window, range(len(window)))[-1]), budget)


class _Beam:
    """A step that can free nothing is idle: it loses nothing by waiting until another needs it.

    So only the other steps are chosen among, and each brings along the idle steps that it waits for.
    """

    def __init__(self, window: Window, ceiling: int) -> None:
        self._window = window
        self._ceiling = ceiling
        self._work = len(window)
        self._idle = sum(
            1 << index for index, step in enumerate(window) if not step.frees and step.produced == step.lasting
        )
        self._idle_bytes = {0: 0}
        # By step, the nearest steps that are not idle which it waits for, and which wait for it.
        self._needs: list[int] = []
        self._enables: list[list[int]] = [[] for _ in window]
        for index, step in enumerate(window):
            needs = step.earlier & ~self._idle
            for other in members(step.earlier & self._idle):
                needs |= self._needs[other]
            self._needs.append(needs)
            if not self._idle >> index & 1:
                for other in members(needs):
                    self._enables[other].append(index)

    def run(self, floor: int, budget: int) -> WindowResult:
        active = list(members((1 << len(self._window)) - 1 & ~self._idle))
        ready = sum(1 << index for index in active if not self._needs[index])
        states = [_Prefix(floor, 0, 0, ready, None)] if floor < self._ceiling else []
        is_exhaustive = True
        for steps_left in range(len(active), 0, -1):
            reached: dict[int, _Prefix] = {}
            work_before = self._work
            for state in states:
                self._extend(state, reached)
            if not reached:
                return WindowResult(None, is_exhaustive, self._work)
            # As many as the budget allows, if each costs what these did.
            width = max(1, (budget - self._work) * len(states) // ((self._work - work_before) * steps_left))
            is_exhaustive &= len(reached) <= width
            states = nsmallest(width, reached.values())
        return WindowResult(self._order(states[0].trail) if states else None, is_exhaustive, self._work)

    def _extend(self, state: _Prefix, reached: dict[int, _Prefix]) -> None:
        moves = []
        for index in members(state.ready):
            self._work += 1
            step = self._window[index]
            done = state.done | step.ancestors | 1 << index
            live = state.live + self._bytes_of(step.ancestors & ~state.done)
            while_running, for_good = step.effect(done)
            peak, live = max(state.peak, live + while_running), live + for_good
            if peak == state.peak and live <= state.live:
                # It costs nothing now, and every later step can only gain by it.
                moves = [(index, done, peak, live)]
                break
            if peak < self._ceiling:
                moves.append((index, done, peak, live))
        for index, done, peak, live in moves:
            if done not in reached or peak < reached[done].peak:
                self._work += 1
                ready = state.ready ^ 1 << index
                for other in self._enables[index]:
                    if not self._needs[other] & ~done:
                        ready |= 1 << other
                reached[done] = _Prefix(peak, live, done, ready, _Trail(index, state.trail))

    def _bytes_of(self, idle: int) -> int:
        if idle not in self._idle_bytes:
            self._idle_bytes[idle] = sum(self._window[index].lasting for index in members(idle))
        return self._idle_bytes[idle]

    def _order(self, trail: _Trail | None) -> list[int]:
        chosen = []
        while trail:
            chosen.append(trail.step)
            trail = trail.before
        order: list[int] = []
        left = (1 << len(self._window)) - 1
        for index in reversed(chosen):
            due = (self._window[index].ancestors | 1 << index) & left
            order += members(due)
            left ^= due
        return [*order, *members(left)]
