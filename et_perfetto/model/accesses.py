"""Which values each instruction reads and writes, by ExecuTorch's calling conventions.

Nothing here is a guess. Where the file is silent, as on a delegate's outputs, the answer says so.
"""

from collections import defaultdict
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from . import operators
from .program import StoredInstruction, StoredMethod


class Effect(Enum):
    """How an instruction's `writes` get their contents."""

    # It computes them from `reads`.
    COMPUTE = auto()
    # It changes `reads[0]`, which is `writes[0]`.
    CHANGE = auto()
    # It replaces all of `writes[0]`.
    REPLACE = auto()
    # It fills one row of `writes[0]` in each turn of a loop.
    STACK = auto()
    # `writes[0]` becomes another name for the bytes of `reads[0]`.
    VIEW = auto()
    # The same for a cond's result, from the end of one arm on.
    MOVE = auto()
    # A delegate with an unknown number of outputs. They are the last of `reads`.
    UNDIRECTED = auto()
    # A jump or a free.
    NONE = auto()


class Access(NamedTuple):
    """The values of one instruction, scalars included, with lists expanded and scratch left out."""

    effect: Effect
    reads: list[int]
    writes: list[int]
    # A second name for `writes[0]`, which ExecuTorch 1.0 gives to what an in-place kernel returns.
    returned: int | None = None


class Uses(NamedTuple):
    """By value, the steps that write it and the steps that read it, in order."""

    writers: dict[int, list[int]]
    readers: dict[int, list[int]]


def of_method(method: StoredMethod) -> list[Access]:
    """One entry per step."""
    return [
        _of_kernel(method, instruction) if instruction.kind == "kernel" else _of_other(method, instruction)
        for instruction in method.instructions
    ]


def uses(accesses: list[Access]) -> Uses:
    """The same facts by value. A constant that no step reads and no output names is unused."""
    writers, readers = defaultdict(list), defaultdict(list)
    for step, access in enumerate(accesses):
        for value in dict.fromkeys(access.writes):
            writers[value].append(step)
        for value in dict.fromkeys(access.reads):
            readers[value].append(step)
    return Uses(dict(writers), dict(readers))


@lru_cache(maxsize=1024)
def _effect_of(operator: str) -> Effect:
    name = operators.without_overload(operator)
    special = {operators.VIEW: Effect.VIEW, operators.COPY_INDEX: Effect.STACK, operators.COPY: Effect.REPLACE}
    if name in special and (name != operators.COPY or operators.is_in_place(operator)):
        return special[name]
    return Effect.CHANGE if operators.is_in_place(operator) else Effect.COMPUTE


def _of_kernel(method: StoredMethod, instruction: StoredInstruction) -> Access:
    """A kernel's last argument is what it returns. An out variant has already listed that among the others."""
    operands, results = method.expand(instruction.args[:-1]), method.expand(instruction.args[-1:])
    if instruction.scratch:
        operands = [operand for operand in operands if operand not in instruction.scratch]
    effect = _effect_of(instruction.operator)
    if effect is Effect.COMPUTE or not operands or operands[0] not in method.tensors:
        if results and results[0] in method.tensors and operands[-len(results) :] == results:
            del operands[-len(results) :]
        return Access(Effect.COMPUTE, operands, results)
    target = operands[0]
    if effect is Effect.STACK:
        return Access(effect, operands[1:] + results, [target])
    if effect is Effect.VIEW:
        return Access(effect if results else Effect.NONE, operands, results[:1])
    returned = results[0] if results and results[0] != target and results[0] in method.tensors else None
    return Access(effect, operands[1:] if effect is Effect.REPLACE else operands, [target], returned)


def _of_other(method: StoredMethod, instruction: StoredInstruction) -> Access:
    args = instruction.args
    if instruction.kind == "move":
        return Access(Effect.MOVE, args[:1], args[1:])
    if instruction.kind != "delegate":
        return Access(Effect.NONE, method.expand(args) if instruction.kind == "jump" else [], [])
    if instruction.output_count is None:
        return Access(Effect.UNDIRECTED, method.expand(args), [])
    input_count = len(args) - instruction.output_count
    return Access(Effect.COMPUTE, method.expand(args[:input_count]), method.expand(args[input_count:]))
