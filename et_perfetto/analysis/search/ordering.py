"""The orders that are worth packing, and how low any order's peaks can be."""

import math
from collections.abc import Iterable, Sequence
from operator import le
from typing import NamedTuple

import numpy as np

from ...model.planning import Problem
from . import cuts, jointly
from .graph import Precedence, StepGraph
from .greedy import greedy_orders
from .lifetimes import BufferArrays
from .refining import Refiner

# Work for cuts and for windows: so much for any method, and so much more for each step.
_CUT_BUDGET = 20_000
_CUT_BUDGET_PER_STEP = 10
_WINDOW_BUDGET = 50_000
_WINDOW_BUDGET_PER_STEP = 60
# A method of up to this many steps is also searched whole, with a budget of its own.
_MOST_STEPS_WHOLE = 200
_WHOLE_BUDGET = 40_000
_MOST_STARTS = 3
_MOST_ARENAS_ALONE = 4


class Candidates(NamedTuple):
    """Allowed orders, and by mem_id a peak that no allowed order goes below."""

    orders: list[list[int]]
    lowest_peaks: dict[int, int]


class Orderer:
    """Searches for the arenas together and, if the order matters to several, for the largest alone."""

    def __init__(self, problem: Problem, buffers: BufferArrays) -> None:
        self._problem = problem
        self._buffers = buffers
        precedence = Precedence(problem)
        varying = {
            buffer.mem_id
            for buffer in problem.buffers
            if buffer.size and not (buffer.producer is None and buffer.is_kept)
        }
        mem_ids = sorted(varying, key=lambda mem_id: (-problem.arenas[mem_id].size, mem_id))
        alone = mem_ids[:_MOST_ARENAS_ALONE] if len(mem_ids) > 1 else []
        self._alone = [StepGraph(problem, buffers, precedence, [mem_id]) for mem_id in alone]
        self._graphs = [StepGraph(problem, buffers, precedence, mem_ids), *self._alone]
        greedy = (order for graph in self._graphs for order in greedy_orders(graph))
        self._orders = distinct([list(range(problem.step_count)), *greedy])

    def candidates(self, in_place: bool) -> Candidates:
        """The orders found so far, with those most like the present one first."""
        lowest_peaks = {}
        lifetimes = self._buffers.lifetimes(self._orders[0])
        for mem_id in self._problem.arenas:
            loads = self._buffers.loads(lifetimes, self._buffers.weights([mem_id]), in_place)
            # What is live on entry and on leaving is the same in any order.
            lowest_peaks[mem_id] = int(max(loads[0], loads[-1]))
        for graph in self._graphs:
            floor = self._search(graph, in_place)
            if len(graph.mem_ids) == 1:
                lowest_peaks[graph.mem_ids[0]] = floor
        if self._alone and self._problem.step_count <= _MOST_STEPS_WHOLE:
            self._search_jointly(in_place, lowest_peaks)
        self._orders = distinct(self._orders)
        return Candidates(list(self._orders), lowest_peaks)

    def _search(self, graph: StepGraph, in_place: bool) -> int:
        """Adds orders with a lower peak, and returns a peak that none goes below."""

        def peak(order: Sequence[int]) -> int:
            return graph.peak(order, in_place)

        cut_budget = (_CUT_BUDGET + _CUT_BUDGET_PER_STEP * graph.step_count) // len(self._graphs)
        window_budget = (_WINDOW_BUDGET + _WINDOW_BUDGET_PER_STEP * graph.step_count) // len(self._graphs)
        starts = sorted(self._orders, key=peak)[:_MOST_STARTS]
        best = starts[0]
        floor = cuts.lowest_peak(graph, best, in_place, cut_budget)
        refiner = Refiner(graph, in_place, window_budget)
        for start in starts:
            if peak(best) == floor or not refiner.has_budget:
                break
            refined = refiner.refined(start, floor)
            if peak(refined) > floor:
                # A cut moves steps farther than any window does.
                split = refiner.refined(cuts.split_at_peak(graph, refined, in_place, cut_budget), floor)
                refined = min(refined, split, key=peak)
            self._orders.append(refined)
            best = min(best, refined, key=peak)
        if peak(best) > floor and graph.step_count <= _MOST_STEPS_WHOLE:
            best, is_optimal = refiner.searched_whole(best, floor, _WHOLE_BUDGET // len(self._graphs))
            self._orders.append(best)
            floor = peak(best) if is_optimal else floor
        if peak(best) > floor and best != starts[0]:
            floor = max(floor, cuts.lowest_peak(graph, best, in_place, cut_budget))
        return floor

    def _search_jointly(self, in_place: bool, lowest_peaks: dict[int, int]) -> None:
        mem_ids = [graph.mem_ids[0] for graph in self._alone]
        floors = [lowest_peaks[mem_id] for mem_id in mem_ids]
        caps = [math.inf if self._problem.is_unsound else self._problem.arenas[mem_id].size for mem_id in mem_ids]
        reached = ([graph.peak(order, in_place) for graph in self._alone] for order in self._orders)
        ceiling = min((sum(peaks) for peaks in reached if all(map(le, peaks, caps))), default=math.inf)
        if order := jointly.search(self._alone, in_place, floors, caps, ceiling, _WHOLE_BUDGET):
            self._orders.append(order)


def distinct(orders: Iterable[list[int]]) -> list[list[int]]:
    """Each order once."""
    return list({tuple(order): order for order in orders}.values())


def settled(buffers: BufferArrays, order: Sequence[int], in_place: bool) -> list[int]:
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
