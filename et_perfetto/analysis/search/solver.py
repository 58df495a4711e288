"""Repacks, then reorders, then works in place, and keeps only what makes the arenas smaller."""

import math

from ...model.planning import Answer, ArenaAnswer, Problem
from .graph import Graph, Precedence
from .greedy import greedy_orders
from .lifetimes import Buffers
from .placement import Placer, Plan, least_size


def solve(problem: Problem, *, reorder: bool = True, in_place: bool = True) -> Answer:
    """The smallest plan found. It depends on the problem alone."""
    buffers = Buffers(problem)
    placer = Placer(problem, buffers)
    present = list(range(problem.step_count))
    orders = [present]
    if reorder and problem.after is not None:
        orders += greedy_orders(Graph(problem, buffers, Precedence(problem), list(problem.arenas)))

    def improved(best: Plan, in_place: bool) -> Plan:
        for order in sorted(orders, key=lambda order: sum(buffers.peaks(buffers.lifetimes(order), in_place).values())):
            best = placer.plan(order, in_place, best.total) or best
        return best

    repacked = placer.plan(present, False, math.inf)
    assert repacked is not None
    reordered = improved(repacked, False)
    best = improved(reordered, True) if in_place else reordered
    offsets = [0] * len(problem.buffers)
    for mem_id, layout in best.layouts.items():
        for buffer, offset in zip(buffers.members[mem_id].tolist(), layout.offsets or (), strict=False):
            offsets[buffer] = offset
    return Answer(
        best.order,
        offsets,
        frozenset(mem_id for mem_id, layout in best.layouts.items() if layout.offsets is not None),
        {
            mem_id: ArenaAnswer(
                *(plan.layouts[mem_id].size for plan in (repacked, reordered, best)), lower_bound=least_size(limits, 0)
            )
            for mem_id, limits in problem.arenas.items()
        },
        {choice.step: choice.operand for layout in best.layouts.values() for choice in layout.overwrites},
    )


def estimate(problem: Problem) -> dict[int, int]:
    """By mem_id, about the size that `solve` reaches, from a quick search with no packing."""
    buffers = Buffers(problem)
    orders = [list(range(problem.step_count))]
    if problem.after is not None:
        orders += greedy_orders(Graph(problem, buffers, Precedence(problem), list(problem.arenas)))
    peaks = min((buffers.peaks(buffers.lifetimes(order), True) for order in orders), key=lambda by: sum(by.values()))
    return {mem_id: min(limits.size, least_size(limits, peaks[mem_id])) for mem_id, limits in problem.arenas.items()}
