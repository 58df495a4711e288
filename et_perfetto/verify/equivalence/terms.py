"""Things that depend on the path taken, as ordered decision diagrams. Paths are never listed.

A term is a `Conditional`, or any other hashable thing, which then holds on every path. A condition is a term whose
leaves are True and False. Two terms of one `Terms` are equal exactly if they agree on every path.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from .difference import DifferenceError

Term = Any

# Exported programs need a few choices for each instruction. These bound the work on any other.
_BASE_BUDGET = 200_000
_BUDGET_PER_STEP = 500


@dataclass(frozen=True, slots=True, eq=False)
class Conditional:
    """One term if a predicate holds and another if not. Those inside are on predicates of a lower number."""

    predicate: int
    if_true: Term
    if_false: Term


class Terms:
    """Makes each distinct choice once."""

    def __init__(self, step_count: int) -> None:
        self._budget = _BASE_BUDGET + _BUDGET_PER_STEP * step_count
        self._predicates: dict[Hashable, int] = {}
        # Python finds True equal to 1, so conditions are filed apart from terms whose leaves are numbers.
        self._choices: dict[tuple[int, Term, Term, bool], Conditional] = {}
        self._selections: dict[tuple[Term, Term, Term, bool], Term] = {}

    def holds(self, predicate: Hashable) -> Term:
        """The condition that the predicate of this name is true."""
        return self._choice(self._predicates.setdefault(predicate, len(self._predicates)), True, False)

    def select(self, condition: Term, then: Term, otherwise: Term) -> Term:
        """`then` on the paths that meet the condition, and `otherwise` on the rest."""
        if condition is True or then == otherwise:
            return then
        if condition is False:
            return otherwise
        key = (condition, then, otherwise, _has_bool(then, otherwise))
        if key not in self._selections:
            self.spend()
            parts = key[:3]
            top = max(part.predicate for part in parts if isinstance(part, Conditional))
            if_true = self.select(*(part.if_true if _is_on(part, top) else part for part in parts))
            if_false = self.select(*(part.if_false if _is_on(part, top) else part for part in parts))
            self._selections[key] = self._choice(top, if_true, if_false)
        return self._selections[key]

    def map(self, term: Term, change: Callable[[Any], Term]) -> Term:
        """The same choices, with each leaf changed to another leaf."""
        if not isinstance(term, Conditional):
            return change(term)
        done: dict[Conditional, Term] = {}

        def visit(part: Term) -> Term:
            if not isinstance(part, Conditional):
                return change(part)
            if part not in done:
                self.spend()
                done[part] = self._choice(part.predicate, visit(part.if_true), visit(part.if_false))
            return done[part]

        return visit(term)

    def cases(self, term: Term) -> dict[Any, Term]:
        """Each leaf, with the condition on which the term is that leaf."""
        return {leaf: self._is(term, leaf) for leaf in leaves(term)}

    def spend(self) -> None:
        """Counts a unit of work, and raises once there has been too much."""
        self._budget -= 1
        if self._budget < 0:
            raise DifferenceError("its control flow has too many distinct paths to be followed")

    def _is(self, term: Term, leaf: Hashable) -> Term:
        return self.map(term, lambda each: each == leaf)

    def _choice(self, predicate: int, if_true: Term, if_false: Term) -> Term:
        if if_true == if_false:
            return if_true
        key = (predicate, if_true, if_false, _has_bool(if_true, if_false))
        return self._choices.setdefault(key, Conditional(predicate, if_true, if_false))


def leaves(term: Term) -> list[Any]:
    """What the term is on some path."""
    seen: dict[Term, None] = {}
    waiting = [term]
    while waiting:
        if (part := waiting.pop()) not in seen:
            seen[part] = None
            if isinstance(part, Conditional):
                waiting += (part.if_false, part.if_true)
    return [part for part in seen if not isinstance(part, Conditional)]


def _is_on(term: Term, predicate: int) -> bool:
    return isinstance(term, Conditional) and term.predicate == predicate


def _has_bool(one: Term, other: Term) -> bool:
    return isinstance(one, bool) or isinstance(other, bool)
