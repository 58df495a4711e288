"""When each buffer is live under a given order. Time 0 is entry, and the step at position p runs at time p + 1."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...model.arrays import Integers
from ...model.planning import Problem


class Takeover(NamedTuple):
    """A step's result lies on its operand."""

    time: int
    step: int
    result: int
    operand: int


class Lifetimes(NamedTuple):
    """By buffer, the first and the last time at which it is live, and by step, when it runs."""

    firsts: Integers
    lasts: Integers
    times: Integers


class BufferArrays:
    """A problem's buffers as arrays, to judge many orders quickly."""

    def __init__(self, problem: Problem) -> None:
        buffers = problem.buffers
        self.step_count = entry = problem.step_count
        leaving = entry + 1
        self.sizes = np.array([buffer.size for buffer in buffers], np.int64)
        mem_ids = np.array([buffer.mem_id for buffer in buffers], np.int64)
        self.members: Mapping[int, Integers] = {mem_id: np.flatnonzero(mem_ids == mem_id) for mem_id in problem.arenas}
        producers = [entry if buffer.producer is None else buffer.producer for buffer in buffers]
        self._producers = np.array(producers, np.int64)
        holders = [
            (leaving,) if buffer.is_kept else buffer.users or (producer,)
            for buffer, producer in zip(buffers, producers, strict=True)
        ]
        self._holders = np.fromiter(chain.from_iterable(holders), np.int64)
        counts = np.array([len(steps) for steps in holders], np.int64)
        self._holder_starts = np.cumsum(counts) - counts
        choices = [
            (step, choice.result, operand)
            for step, choice in problem.overwritable.items()
            for operand in choice.operands
        ]
        self._choices = np.array(choices, np.int64).reshape(-1, 3)

    def lifetimes(self, order: Sequence[int]) -> Lifetimes:
        """Each buffer's life if the steps run in this order."""
        times = np.zeros(self.step_count + 2, np.int64)
        times[np.array(order, np.int64)] = np.arange(1, self.step_count + 1)
        times[-1] = self.step_count + 1
        firsts = times[self._producers]
        lasts = np.maximum.reduceat(times[self._holders], self._holder_starts) if len(firsts) else firsts
        return Lifetimes(firsts, lasts, times)

    def overwrites(self, lifetimes: Lifetimes, mem_id: int) -> list[Takeover]:
        """One for every step that can work in place in this arena, in the order that they run."""
        steps, results, operands = self._possible(lifetimes, self.weights([mem_id])).T
        columns = (lifetimes.times[steps], steps, results, operands)
        return sorted(map(Takeover, *(column.tolist() for column in columns)))

    def weights(self, mem_ids: Sequence[int]) -> Integers:
        """By buffer, its size if it is in one of these arenas, or else 0."""
        weights = np.zeros_like(self.sizes)
        for mem_id in mem_ids:
            weights[self.members[mem_id]] = self.sizes[self.members[mem_id]]
        return weights

    def loads(self, lifetimes: Lifetimes, weights: Integers, in_place: bool) -> Integers:
        """The live bytes at each time. With `in_place`, every step that can work in place does."""
        changes = np.zeros(self.step_count + 3, np.int64)
        np.add.at(changes, lifetimes.firsts, weights)
        np.subtract.at(changes, lifetimes.lasts + 1, weights)
        loads = np.cumsum(changes[:-1])
        if in_place:
            steps, results, _ = self._possible(lifetimes, weights).T
            loads[lifetimes.times[steps]] -= weights[results]
        return loads

    def peaks(self, lifetimes: Lifetimes, in_place: bool) -> dict[int, int]:
        """By mem_id, the most bytes that are live at once."""
        return {mem_id: int(self.loads(lifetimes, self.weights([mem_id]), in_place).max()) for mem_id in self.members}

    def _possible(self, lifetimes: Lifetimes, weights: Integers) -> Integers:
        """Rows of (step, result, operand): each step's first operand that dies there."""
        steps, results, operands = self._choices.T
        possible: Integers = self._choices[
            (lifetimes.lasts[operands] == lifetimes.times[steps]) & (weights[results] > 0)
        ]
        firsts: Integers = np.unique(possible[:, 0], return_index=True)[1]
        return possible[firsts]
