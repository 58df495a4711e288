"""Keeps an answer from putting an output that is fed back on an input that is filled before it is read."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from ...model.planning import Answer, Problem
from ...model.ranges import RangeMap
from .lifetimes import BufferArrays
from .separating import Occupancy

# With more clashes than this, none is moved singly.
_MOST_MOVES = 64


class _Clash(NamedTuple):
    """Two buffers, and the position of the input that the output is passed as."""

    output: int
    input: int
    own_position: int


def respected(problem: Problem, solve: Callable[[Problem], Answer]) -> Answer:
    """Most answers have room to move such an output. Otherwise inputs are kept to the end, out of its way."""
    answer = _mended(problem, solve(problem))
    if clashing := {each.input for each in _clashes(problem, answer)}:
        tighter = _keeping(problem, clashing)
        answer = _mended(tighter, solve(tighter))
    if any(_clashes(problem, answer)):
        last = max(position for _, position in problem.feedback.outputs)
        answer = solve(_keeping(problem, set(problem.feedback.inputs[: last + 1])))
    return answer


def _keeping(problem: Problem, kept: Collection[int | None]) -> Problem:
    buffers = [each._replace(is_kept=True) if index in kept else each for index, each in enumerate(problem.buffers)]
    return problem._replace(buffers=buffers)


def _range(problem: Problem, answer: Answer, buffer: int) -> tuple[int, int]:
    return answer.offsets[buffer], answer.offsets[buffer] + problem.buffers[buffer].size


def _clashes(problem: Problem, answer: Answer) -> Iterator[_Clash]:
    inputs, outputs = problem.feedback
    first_on: dict[int, RangeMap[int]] = defaultdict(lambda: RangeMap(len(inputs)))
    for position, buffer in reversed(list(enumerate(inputs))):
        if buffer is not None and problem.buffers[buffer].size and problem.buffers[buffer].mem_id in answer.moved:
            first_on[problem.buffers[buffer].mem_id].assign(*_range(problem, answer, buffer), position)
    for output, own in outputs:
        for position in first_on[problem.buffers[output].mem_id].within(*_range(problem, answer, output)):
            if position <= own and (buffer := inputs[position]) is not None:
                is_copied_onto_itself = position == own and answer.offsets[buffer] == answer.offsets[output]
                if not is_copied_onto_itself:
                    yield _Clash(output, buffer, own)


def _mended(problem: Problem, answer: Answer) -> Answer:
    """Moves each clashing output to free bytes, if there are any, with the operands that it is computed on."""
    positions = {clash.output: clash.own_position for clash in _clashes(problem, answer)}
    if not 0 < len(positions) <= _MOST_MOVES:
        return answer
    buffers, offsets = BufferArrays(problem), np.array(answer.offsets, np.int64)
    lifetimes = buffers.lifetimes(answer.order)
    lies_on = {problem.overwritable[step].result: operand for step, operand in answer.overwritten.items()}
    for output, position in positions.items():
        chain = [output]
        while chain[-1] in lies_on:
            chain.append(lies_on[chain[-1]])
        inputs = [each for each in problem.feedback.inputs[: position + 1] if each is not None]
        mem_id = problem.buffers[output].mem_id
        if problem.buffers[chain[-1]].producer is None:
            continue
        walls = [_range(problem, answer, each) for each in inputs if problem.buffers[each].mem_id == mem_id]
        top = answer.arenas[mem_id].size
        walls += [*problem.arenas[mem_id].reserved, (top, top)]
        occupancy = Occupancy(offsets, buffers.weights([mem_id]), lifetimes)
        offset = occupancy.free_offset(chain[::-1], np.array(walls, np.int64))
        if offset is not None and offset + problem.buffers[output].size <= top:
            offsets[chain] = offset
    return answer._replace(offsets=offsets.tolist())
