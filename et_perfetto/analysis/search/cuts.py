"""The fewest bytes that can be live at one step, as a bound and as a way to a better order.

When a step runs, all that it waits for has run, and nothing that waits for it. Each other step may come before it or
after. The choice that leaves the fewest bytes live is a minimum cut, and no order does better at that step.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from .graph import StepGraph


def lowest_peak(graph: StepGraph, order: Sequence[int], in_place: bool, budget: int) -> int:
    """A bound from the fullest steps of this order, as many as the budget allows. A good order gives a tight one."""
    loads = graph.loads(order, in_place)
    bound = int(max(loads[0], loads[-1]))
    # The same load in another layer of a model is likely to give the same bound, so such repeats come last.
    by_load = np.argsort(-loads, kind="stable")
    is_repeat = np.concatenate([[False], np.diff(loads[by_load]) == 0])
    for time in by_load[np.argsort(is_repeat, kind="stable")].tolist():
        if budget <= 0:
            break
        if loads[time] > bound:
            cut = _Cut(graph, order[time - 1], in_place)
            bound = max(bound, cut.least_load(budget))
            budget -= cut.work
    return bound


def split_at_peak(graph: StepGraph, order: Sequence[int], in_place: bool, budget: int) -> list[int]:
    """The same order, with steps moved across its fullest step so that the fewest bytes are live there."""
    fullest = order[int(graph.loads(order, in_place)[1:-1].argmax())]
    cut = _Cut(graph, fullest, in_place)
    cut.least_load(budget)
    return sorted(order, key=lambda step: (not cut.puts_before(step), step == fullest))


def _reachable(start: int, neighbours: Sequence[Sequence[int]]) -> set[int]:
    found = {start}
    stack = [start]
    while stack:
        for other in neighbours[stack.pop()]:
            if other not in found:
                found.add(other)
                stack.append(other)
    return found


class _Cut:
    """Nodes are the steps that may come on either side of one step, and the buffers that several of them use.

    Putting a node before the step gains or costs bytes, and requires other nodes. The most that can be gained is what
    is left of all gains once as much as possible has flowed from them to the costs that they require.
    """

    def __init__(self, graph: StepGraph, step: int, in_place: bool) -> None:
        before = self._before = _reachable(step, graph.earlier)
        after = _reachable(step, graph.later)
        free = [other for other in range(graph.step_count) if other not in before and other not in after]
        self._gains = {other: -graph.lasting[other] for other in free}
        self._requires = {other: [each for each in graph.earlier[other] if each not in before] for other in free}
        # What is live if every free step comes after.
        self._load = graph.produced[step]
        for index, (buffer, size) in enumerate(zip(graph.problem.buffers, graph.sizes, strict=True)):
            if not size or buffer.producer == step:
                continue
            is_there = buffer.producer is None or buffer.producer in before
            if buffer.is_kept or not after.isdisjoint(buffer.users):
                self._load += size if is_there else 0
            elif free_users := [user for user in buffer.users if user not in before]:
                self._load += size if is_there else 0
                self._add_freeing(graph.step_count + index, size, free_users)
        for operand in graph.overwritable(step) if in_place else ():
            if len(after.intersection(graph.problem.buffers[operand].users)) == 1:
                self._load -= graph.sizes[operand]
                break
        # By node, how much has flowed into it from each node that requires it.
        self._inflows: dict[int, dict[int, int]] = {node: {} for node in self._gains}
        # Nodes from which no cost can be reached any more. These are the ones worth putting before the step.
        self._spent: set[int] = set()
        self.work = graph.step_count + len(graph.sizes) + len(free)

    def _add_freeing(self, node: int, size: int, users: list[int]) -> None:
        if len(users) == 1:
            self._gains[users[0]] += size
        else:
            self._gains[node], self._requires[node] = size, users

    def least_load(self, budget: int) -> int:
        """The fewest bytes live at the step, or less if the budget ends first."""
        limit = self.work + budget
        for node in self._gains:
            while self._gains[node] > 0 and node not in self._spent and self.work < limit:
                self._drain(node)
        return self._load - sum(gain for gain in self._gains.values() if gain > 0)

    def puts_before(self, step: int) -> bool:
        """Whether `least_load` counted on that step having started. All that such a step waits for has too."""
        return step in self._before or step in self._spent

    def _drain(self, source: int) -> None:
        """Moves some of a gain to the nearest cost."""
        came_from = {source: source}
        queue = deque([source])
        while queue:
            node = queue.popleft()
            if self._gains[node] < 0:
                self._push(source, node, came_from)
                return
            neighbours = (*self._requires[node], *self._inflows[node])
            self.work += 1 + len(neighbours)
            for other in neighbours:
                if other not in came_from and other not in self._spent:
                    came_from[other] = node
                    queue.append(other)
        self._spent.update(came_from)

    def _push(self, source: int, sink: int, came_from: dict[int, int]) -> None:
        path = []
        node = sink
        while node != source:
            path.append((came_from[node], node))
            node = came_from[node]
        # Going against a requirement takes back an earlier flow, so it is limited by that.
        taken_back = [self._inflows[start][end] for start, end in path if end in self._inflows[start]]
        amount = min(self._gains[source], -self._gains[sink], *taken_back)
        self._gains[source] -= amount
        self._gains[sink] += amount
        for start, end in path:
            if end not in self._inflows[start]:
                self._inflows[end][start] = self._inflows[end].get(start, 0) + amount
            elif self._inflows[start][end] == amount:
                del self._inflows[start][end]
            else:
                self._inflows[start][end] -= amount
