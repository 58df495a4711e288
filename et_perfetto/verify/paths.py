"""Walks every path through a method at once.

Listing paths would take 2^n walks for n conds. Instead each step is visited in file order, under
the choices that lead to it, and two facts meet only if their choices can both hold.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ..model.accesses import Access
from ..model.program import StoredMethod


class Choice(NamedTuple):
    """A predicate had this outcome. Two conds on one predicate go the same way, within one turn of a loop."""

    predicate: int
    turn: int
    outcome: bool

    def opposite(self) -> "Choice":
        """The other arm."""
        return Choice(self.predicate, self.turn, not self.outcome)


# The choices that hold on some paths, outermost first.
Condition = tuple[Choice, ...]
ALWAYS: Condition = ()
# Only jumps that no exporter writes go deeper. Their paths are not told apart, which can only add faults.
_DEEPEST = 64


def compatible(one: Condition, other: Condition) -> bool:
    """Whether some run meets both."""
    return not one or not other or not any(choice.opposite() in other for choice in one)


def implies(one: Condition, other: Condition) -> bool:
    """Whether every run that meets `one` meets `other`."""
    return not other or all(choice in one for choice in other)


def both(one: Condition, other: Condition) -> Condition:
    """The runs that meet two compatible conditions."""
    return (*one, *(choice for choice in other if choice not in one))


def widen(conditions: set[Condition], added: Condition) -> None:
    """Adds a condition to a set of alternatives. The two arms of a cond become the code around it."""
    while added and (sibling := (*added[:-1], added[-1].opposite())) in conditions:
        conditions.remove(sibling)
        added = added[:-1]
    conditions.add(added)


class Turn(Enum):
    """What follows a backward jump."""

    AGAIN = auto()
    DONE = auto()


class Visit(NamedTuple):
    """One step, on the paths that meet `condition`."""

    step: int
    condition: Condition
    turn: Turn | None = None


def visits(method: StoredMethod, accesses: list[Access]) -> Iterator[Visit]:
    """Every reachable step. A loop's body comes twice, which shows what one turn does to the next."""
    written = {value for access in accesses for value in access.writes}.union(method.inputs)
    # By step, the condition on which earlier jumps arrive there.
    arriving: dict[int, Condition] = {}
    repeated: set[int] = set()
    condition: Condition | None = ALWAYS
    step = 0
    while step < len(accesses):
        if step in arriving:
            condition = _either(condition, arriving.pop(step))
        instruction = method.instructions[step]
        target = instruction.jump_to
        if condition is None:
            step += 1
        elif target is None:
            yield Visit(step, condition)
            step += 1
        elif target <= step:
            again = step not in repeated
            repeated.add(step)
            yield Visit(step, condition, Turn.AGAIN if again else Turn.DONE)
            step = target if again else step + 1
        else:
            yield Visit(step, condition)
            [predicate] = instruction.args
            constant = None if predicate in written else method.literals.get(predicate)
            stay = Choice(predicate, len(repeated), True)
            jumping, condition = _fork(condition, stay, constant if isinstance(constant, bool) else None)
            if jumping is not None:
                arriving[target] = _either(arriving.get(target), jumping)
            step += 1


def _fork(condition: Condition, stay: Choice, constant: bool | None) -> tuple[Condition | None, Condition | None]:
    """The conditions of jumping and of staying. None is never."""
    if constant is False or stay.opposite() in condition:
        return condition, None
    if constant is True or stay in condition:
        return None, condition
    if len(condition) >= _DEEPEST:
        return condition, condition
    return (*condition, stay.opposite()), (*condition, stay)


def _either(one: Condition | None, other: Condition) -> Condition:
    return other if one is None else tuple(choice for choice in one if choice in other)
