"""The orders that are worth packing, and how low any order's peaks can be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...model.planning import Problem
from .bounds import lowest_peak
from .graph import Graph, Precedence
from .greedy import greedy_orders
from .lifetimes import Buffers
from .refining import Refiner

# Work for the bound and for refining: so much for any method, and so much more for each step.
_BOUND_BUDGET = 20_000
_BOUND_BUDGET_PER_STEP = 10
_REFINING_BUDGET = 60_000
_REFINING_BUDGET_PER_STEP = 50
_MOST_STARTS = 3


class Candidates(NamedTuple):
    """Allowed orders, and by mem_id a peak that no allowed order goes below."""

    orders: list[list[int]]
    lowest_peaks: dict[int, int]


class Orderer:
    """Searches for the arenas together, and for each alone if the order matters to several."""

    def __init__(self, problem: Problem, buffers: Buffers) -> None:
        self._buffers = buffers
        self._present = list(range(problem.step_count))
        precedence = Precedence(problem)
        varying = sorted(
            {
                buffer.mem_id
                for buffer in problem.buffers
                if buffer.size and not (buffer.producer is None and buffer.is_kept)
            }
        )
        groups = [varying, *([mem_id] for mem_id in varying)] if len(varying) > 1 else [varying]
        self._graphs = [Graph(problem, buffers, precedence, mem_ids) for mem_ids in groups]
        self._starts = distinct([self._present, *(order for graph in self._graphs for order in greedy_orders(graph))])

    def candidates(self, in_place: bool) -> Candidates:
        """The orders found, with those most like the present one first. They are starts for the next call too."""
        lowest_peaks = self._buffers.peaks(self._buffers.lifetimes(self._present), in_place)
        for graph in self._graphs:
            orders, floor = self._search(graph, in_place)
            self._starts = distinct([*self._starts, *orders])
            if len(graph.mem_ids) == 1:
                lowest_peaks[graph.mem_ids[0]] = floor
        return Candidates(self._starts, lowest_peaks)

    def _search(self, graph: Graph, in_place: bool) -> tuple[list[list[int]], int]:
        starts = sorted(self._starts, key=lambda order: graph.peak(order, in_place))
        bound_budget = (_BOUND_BUDGET + _BOUND_BUDGET_PER_STEP * graph.step_count) // len(self._graphs)
        budget = (_REFINING_BUDGET + _REFINING_BUDGET_PER_STEP * graph.step_count) // len(self._graphs)
        floor = lowest_peak(graph, starts[0], in_place, bound_budget)
        refiner = Refiner(graph, in_place, budget)
        found = []
        for start in starts[:_MOST_STARTS]:
            order, is_optimal = refiner.refined(start, floor)
            found.append(order)
            if is_optimal:
                return found, graph.peak(order, in_place)
        best = min(found, key=lambda order: graph.peak(order, in_place))
        if best != starts[0]:
            floor = max(floor, lowest_peak(graph, best, in_place, bound_budget))
        return found, floor


def distinct(orders: Sequence[list[int]]) -> list[list[int]]:
    """Each order once."""
    return list({tuple(order): order for order in orders}.values())


def settled(buffers: Buffers, order: Sequence[int], in_place: bool) -> list[int]:
    """The same order, with each stretch put back as it is today if that raises no arena's peak."""
    steps = np.array(order, np.int64)
    present = np.arange(len(steps))
    # A stretch ends where the same steps have run as in the present order.
    is_end = np.maximum.accumulate(steps) == present
    stretches = np.cumsum(is_end) - is_end
    is_needed = np.zeros(len(steps), np.bool_)
    today = buffers.lifetimes(range(len(steps)))
    for mem_id, peak in buffers.peaks(buffers.lifetimes(order), in_place).items():
        loads = buffers.loads(today, buffers.weights([mem_id]), in_place)[1:-1]
        is_needed[stretches[loads > peak]] = True
    result: list[int] = np.where(is_needed[stretches], steps, present).tolist()
    return result
