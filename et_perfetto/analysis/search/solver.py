"""Repacks, then reorders, then works in place, and keeps only what makes the arenas smaller."""

import math
from collections.abc import Mapping
from functools import partial

from ... import progress
from ...model.planning import Answer, ArenaAnswer, Problem
from . import feedback
from .graph import Precedence, StepGraph
from .greedy import greedy_orders
from .lifetimes import BufferArrays
from .ordering import Candidates, Orderer, distinct, settled
from .placement import Arrangement, Placer, least_size, likely_size

_STAGE = "Searching for a smaller plan"
# Repacking, and then ordering and packing without results in place and with them.
_PARTS = 5
# After the most promising order, others are packed only until this many blocks have been, or this many orders.
_PACKING_BUDGET = 5_000
_MOST_ORDERS_PACKED = 4


def solve(problem: Problem, *, reorder: bool = True, in_place: bool = True) -> Answer:
    """The smallest plan found. It depends on the problem alone."""
    return feedback.respected(problem, partial(_solve, reorder=reorder, in_place=in_place))


def _solve(problem: Problem, reorder: bool, in_place: bool) -> Answer:
    progress.report(_STAGE, 0, _PARTS)
    search = _PlanSearch(problem, reorder)
    repacked = search.repacked()
    progress.report(_STAGE, 1, _PARTS)
    candidates = search.candidates(in_place=False)
    progress.report(_STAGE, 2, _PARTS)
    best = reordered = search.improved(repacked, candidates, in_place=False)
    if in_place and problem.overwritable:
        progress.report(_STAGE, 3, _PARTS)
        candidates = search.candidates(in_place=True)
        progress.report(_STAGE, 4, _PARTS)
        best = search.improved(reordered, candidates, in_place=True)
    # A saving goes to a step only if the answer makes use of that step.
    if best.order == repacked.order:
        reordered = repacked
    if not best.overwritten:
        reordered = best
    if reordered.order == repacked.order:
        repacked = reordered
    return search.answer(repacked, reordered, best, candidates.lowest_peaks)


def estimate(problem: Problem) -> dict[int, int]:
    """By mem_id, about the size that `solve` reaches, from the greedy orders' peaks and with no packing."""
    buffers = BufferArrays(problem)
    orders = [list(range(problem.step_count))]
    if problem.after is not None:
        orders += greedy_orders(StepGraph(problem, buffers, Precedence(problem), list(problem.arenas)))
    placer = Placer(problem, buffers)
    best = min(distinct(orders), key=lambda order: placer.least_total(order, in_place=True))
    sizes = {}
    for mem_id, peak in buffers.peaks(buffers.lifetimes(best), in_place=True).items():
        limits, largest = problem.arenas[mem_id], int(buffers.weights([mem_id]).max(initial=0))
        sizes[mem_id] = min(limits.size, likely_size(limits, peak, largest))
    return sizes


class _PlanSearch:
    def __init__(self, problem: Problem, reorder: bool) -> None:
        self._problem = problem
        self._buffers = BufferArrays(problem)
        self._placer = Placer(problem, self._buffers)
        self._present = list(range(problem.step_count))
        may_reorder = reorder and problem.after is not None and problem.step_count > 1
        self._orderer = Orderer(problem, self._buffers) if may_reorder else None

    def repacked(self) -> Arrangement:
        plan = self._placer.plan(self._present, in_place=False, below=math.inf)
        assert plan is not None
        return plan

    def candidates(self, in_place: bool) -> Candidates:
        if self._orderer:
            return self._orderer.candidates(in_place)
        return Candidates([self._present], self._buffers.peaks(self._buffers.lifetimes(self._present), in_place))

    def improved(self, so_far: Arrangement, candidates: Candidates, in_place: bool) -> Arrangement:
        """Packs the orders of the lowest peaks, since the packed size is what counts."""
        placer, best = self._placer, so_far
        ranked = sorted(candidates.orders, key=lambda order: placer.least_total(order, in_place))[:_MOST_ORDERS_PACKED]
        orders = distinct(each for order in ranked for each in (settled(self._buffers, order, in_place), order))
        budget = placer.blocks_packed + _PACKING_BUDGET
        for order in orders[:_MOST_ORDERS_PACKED]:
            best = placer.plan(order, in_place, below=best.total) or best
            if placer.blocks_packed > budget:
                break
        if best.order != self._present:
            # The present order wins a tie, unless it takes results in place to get no further than `so_far`.
            best = placer.plan(self._present, in_place, below=min(best.total + 1, so_far.total)) or best
        return placer.separated(best)

    def answer(
        self, repacked: Arrangement, reordered: Arrangement, best: Arrangement, lowest_peaks: Mapping[int, int]
    ) -> Answer:
        offsets = [0] * len(self._problem.buffers)
        moved = set()
        arenas = {}
        for mem_id, layout in self._placer.trimmed(best).layouts.items():
            if layout.offsets is not None:
                moved.add(mem_id)
                for buffer, offset in zip(self._buffers.members[mem_id].tolist(), layout.offsets, strict=True):
                    offsets[buffer] = offset
            # The present plan can be below the bound if it shares bytes in a way that the problem does not allow.
            spare = max((each.spare for each in self._problem.buffers if each.mem_id == mem_id), default=0)
            bound = min(layout.size, least_size(self._problem.arenas[mem_id], max(0, lowest_peaks[mem_id] - spare)))
            # Trimming counts as repacking.
            trim = best.layouts[mem_id].size - layout.size
            packed, ordered = (plan.layouts[mem_id].size - trim for plan in (repacked, reordered))
            arenas[mem_id] = ArenaAnswer(packed, ordered, layout.size, bound)
        return Answer(best.order, offsets, frozenset(moved), arenas, best.overwritten)
