"""A problem seen step by step: what each step waits for, takes and may free."""

from collections.abc import Sequence

from ...model.arrays import Integers
from ...model.planning import Problem
from .lifetimes import BufferArrays


class Precedence:
    """By step, the steps that it waits for and those that wait for it, in their present order."""

    def __init__(self, problem: Problem) -> None:
        assert problem.after is not None
        earlier = [set(steps) for steps in problem.after]
        for buffer in problem.buffers:
            if buffer.producer is not None:
                for user in buffer.users:
                    earlier[user].add(buffer.producer)
        self.earlier = [sorted(steps) for steps in earlier]
        self.later: list[list[int]] = [[] for _ in earlier]
        for step, steps in enumerate(self.earlier):
            for other in steps:
                self.later[other].append(step)


class StepGraph:
    """The steps, with the buffers of some arenas counted together and those of the others left out."""

    def __init__(self, problem: Problem, buffers: BufferArrays, precedence: Precedence, mem_ids: Sequence[int]) -> None:
        self.problem = problem
        self.buffers = buffers
        self.mem_ids = mem_ids
        self.step_count = problem.step_count
        self.earlier = precedence.earlier
        self.later = precedence.later
        self.weights = buffers.weights(mem_ids)
        self.sizes: list[int] = self.weights.tolist()
        # By step: the bytes of its results, those of them that outlive it, and the buffers that it may be last to use.
        self.produced = [0] * self.step_count
        self.lasting = [0] * self.step_count
        self.operands: list[list[int]] = [[] for _ in range(self.step_count)]
        for index, (buffer, size) in enumerate(zip(problem.buffers, self.sizes, strict=True)):
            if not size:
                continue
            if buffer.producer is not None:
                self.produced[buffer.producer] += size
                if buffer.users or buffer.is_kept:
                    self.lasting[buffer.producer] += size
            if not buffer.is_kept:
                for user in buffer.users:
                    self.operands[user].append(index)

    def loads(self, order: Sequence[int], in_place: bool) -> Integers:
        """The live bytes on entry, at each step of this order, and on leaving."""
        return self.buffers.loads(self.buffers.lifetimes(order), self.weights, in_place)

    def peak(self, order: Sequence[int], in_place: bool) -> int:
        """The most bytes that are live at once in this order."""
        return int(self.loads(order, in_place).max())

    def overwritable(self, step: int) -> list[int]:
        """The operands that the step's result may lie on, if they die there."""
        choice = self.problem.overwritable.get(step)
        if choice is None or not self.sizes[choice.result]:
            return []
        return [operand for operand in choice.operands if not self.problem.buffers[operand].is_kept]
