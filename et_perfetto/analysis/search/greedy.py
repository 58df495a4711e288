"""Orders that take one pass over the graph each."""

from collections.abc import Iterable, Iterator, Sequence

from .graph import StepGraph


def greedy_orders(graph: StepGraph) -> Iterator[list[int]]:
    """Allowed orders, starting with those most like the present one."""
    present = range(graph.step_count)
    yield freeing_first(graph, present)
    for order in _demand_driven(graph):
        yield order
        yield freeing_first(graph, order)


def _demand_driven(graph: StepGraph) -> Iterator[list[int]]:
    steps = range(graph.step_count)
    ends = [step for step in steps if not graph.later[step]]
    is_constant = _made_from_constants(graph)
    yield _depth_first([*(step for step in steps if not is_constant[step]), *ends], graph.earlier)
    hungriest_first = _hungriest_first(graph)
    yield _depth_first(ends, hungriest_first)
    yield _depth_first(ends, [sorted(earlier, key=is_constant.__getitem__) for earlier in graph.earlier])
    latest_first = [earlier[::-1] for earlier in graph.earlier]
    yield _depth_first(ends[::-1], [sorted(earlier, key=is_constant.__getitem__) for earlier in latest_first])


def _made_from_constants(graph: StepGraph) -> list[bool]:
    """By step, whether it only prepares constants, as a weight's transpose does. Waiting costs such a step nothing."""
    is_constant: list[bool] = []
    buffers = graph.problem.buffers
    for operands in graph.operands:
        sources = [buffers[operand] for operand in operands]
        is_constant.append(
            all(
                source.producer is not None and is_constant[source.producer] and len(source.users) == 1
                for source in sources
            )
            and len(sources) < 2
        )
    return is_constant


def _hungriest_first(graph: StepGraph) -> list[list[int]]:
    """What each step waits for, by how much more it needs than it leaves. That is the best order for a tree."""
    surplus: list[int] = []
    ranked = []
    for step, earlier in enumerate(graph.earlier):
        ranked.append(sorted(earlier, key=surplus.__getitem__, reverse=True))
        held = need = 0
        for other in ranked[-1]:
            held += graph.lasting[other]
            need = max(need, held + surplus[other])
        surplus.append(max(need, held + graph.produced[step]) - graph.lasting[step])
    return ranked


def _depth_first(goals: Iterable[int], earlier: Sequence[Sequence[int]]) -> list[int]:
    """Runs each goal in turn, and any other step only when a goal needs it."""
    order = []
    is_seen = [False] * len(earlier)
    stack = [(-1, iter(goals))]
    while stack:
        for step in stack[-1][1]:
            if not is_seen[step]:
                is_seen[step] = True
                stack.append((step, iter(earlier[step])))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def freeing_first(graph: StepGraph, order: Iterable[int]) -> list[int]:
    """The same order, except that a step runs as soon as it can and frees as much as it leaves."""
    buffers = graph.problem.buffers
    waiting = [len(earlier) for earlier in graph.earlier]
    users_left = [len(buffer.users) for buffer in buffers]
    # Once a buffer has one user left, the sum of those left names it.
    user_sums = [sum(buffer.users) for buffer in buffers]
    growth = list(graph.lasting)
    for step, operands in enumerate(graph.operands):
        for operand in operands:
            if users_left[operand] == 1:
                growth[step] -= graph.sizes[operand]
    is_done = [False] * graph.step_count
    result = []
    for next_in_order in order:
        due = [next_in_order]
        while due:
            step = due.pop()
            if is_done[step]:
                continue
            is_done[step] = True
            result.append(step)
            for other in reversed(graph.later[step]):
                waiting[other] -= 1
                if not waiting[other] and growth[other] <= 0:
                    due.append(other)
            for operand in graph.operands[step]:
                users_left[operand] -= 1
                user_sums[operand] -= step
                if users_left[operand] == 1:
                    last = user_sums[operand]
                    growth[last] -= graph.sizes[operand]
                    if not waiting[last] and growth[last] <= 0:
                        due.append(last)
    return result
