"""Lowers the peak of an order by searching a window around each place where it is reached."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...model.arrays import Integers
from . import beam
from .graph import StepGraph
from .window import Window, cut_out, loads


class _Effort(NamedTuple):
    # How many steps the window takes at most on each side of the peak, and the work that its search may take.
    reach: int
    budget: int


# Each is tried only where those before it fail.
_EFFORTS = (_Effort(12, 500), _Effort(32, 3_000), _Effort(96, 8_000), _Effort(256, 12_000))


class Refined(NamedTuple):
    """An order, and whether it is proved to have the lowest peak."""

    order: list[int]
    is_optimal: bool


class Refiner:
    """Spends one budget of work on any number of orders of one graph."""

    def __init__(self, graph: StepGraph, in_place: bool, budget: int) -> None:
        self._graph = graph
        self._in_place = in_place
        self._budget = budget
        self._searched: dict[tuple[Window, int, int], beam.WindowResult] = {}

    @property
    def has_budget(self) -> bool:
        """Whether `refined` can still search."""
        return self._budget > 0

    def refined(self, order: Sequence[int], floor: int) -> list[int]:
        """An order whose peak is no higher. `floor` is a peak that no order goes below."""
        graph = self._graph
        best = list(order)
        trial = _Schedule(graph, best, self._in_place)
        while (peak := int(trial.loads.max())) > floor and self._lower_every_peak(trial, peak, floor):
            best = list(trial.order)
            self._budget -= graph.step_count // 50
        return best

    def searched_whole(self, order: Sequence[int], floor: int, budget: int) -> Refined:
        """The same, from one window of all steps."""
        schedule = _Schedule(self._graph, order, self._in_place)
        outcome = self._reorder(schedule, 1, self._graph.step_count, floor, budget)
        return Refined(schedule.order, outcome.is_exhaustive)

    def _lower_every_peak(self, schedule: "_Schedule", peak: int, floor: int) -> bool:
        times: list[int] = np.flatnonzero(schedule.loads == peak).tolist()
        return all(schedule.loads[time] < peak or self._lower(schedule, time, floor) for time in times)

    def _lower(self, schedule: "_Schedule", time: int, floor: int) -> bool:
        for effort in _EFFORTS:
            if not self.has_budget:
                break
            first, last = schedule.around(time, effort.reach)
            if self._reorder(schedule, first, last, floor, effort.budget).order is not None:
                return True
            if last - first + 1 == self._graph.step_count:
                break
        return False

    def _reorder(self, schedule: "_Schedule", first: int, last: int, floor: int, budget: int) -> beam.WindowResult:
        graph = self._graph
        steps = schedule.order[first - 1 : last]
        self._budget -= sum(8 + len(graph.operands[step]) + len(graph.earlier[step]) for step in steps)
        window = cut_out(graph, steps, self._in_place, schedule.lasts, last)
        present = loads(window, range(len(window)))
        base = int(schedule.loads[first]) - present[0]
        key = (window, floor - base, budget)
        if key not in self._searched:
            self._searched[key] = beam.search(window, floor - base, max(present), budget)
            self._budget -= 2 * self._searched[key].work
        outcome = self._searched[key]
        if outcome.order is not None:
            new_loads = [base + load for load in loads(window, outcome.order)[:-1]]
            schedule.replace(first, [steps[index] for index in outcome.order], new_loads)
        return outcome


class _Schedule:
    """An order that changes window by window, with its loads and the last time of each buffer."""

    def __init__(self, graph: StepGraph, order: Sequence[int], in_place: bool) -> None:
        self._graph = graph
        lifetimes = graph.buffers.lifetimes(order)
        self.order = list(order)
        self.lasts: list[int] = lifetimes.lasts.tolist()
        self.loads: Integers = graph.buffers.loads(lifetimes, graph.weights, in_place)

    def around(self, time: int, reach: int) -> tuple[int, int]:
        """A window's first and last time. It ends in valleys, since a peak at its edge could not be lowered."""
        first, last = time - reach, time + reach
        end = self._graph.step_count
        first = 1 if first <= 1 else first + int(self.loads[first : time - reach // 3].argmin())
        last = end if last >= end else last - int(self.loads[last : time + reach // 3 : -1].argmin())
        return first, last

    def replace(self, first: int, steps: list[int], loads: list[int]) -> None:
        last = first + len(steps) - 1
        self.order[first - 1 : last] = steps
        self.loads[first : last + 1] = loads
        for time, step in enumerate(steps, first):
            for operand in self._graph.operands[step]:
                if self.lasts[operand] <= last:
                    self.lasts[operand] = time
