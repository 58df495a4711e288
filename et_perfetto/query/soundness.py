"""The rows of `check` that say whether the memory plan is sound."""

from collections.abc import Iterator
from typing import NamedTuple

from ..units import count_of
from . import coverage
from .session import Session
from .status import FAIL, OK, WARNING, CheckRow

_MOST_CONFLICTS = 10
_UNVERIFIED = (
    "This trace is from a release that compared lifetimes only, and missed some faults. Check the .pte itself."
)


class ConflictRow(NamedTuple):
    """A row of `et_conflicts`."""

    method: str
    mem_id: int
    is_error: bool
    step: int
    overlap_bytes: int
    problem: str
    effect: str
    remedy: str


def all_conflicts(session: Session) -> list[ConflictRow]:
    """In the order of `rows`."""
    return session.records(ConflictRow, "soundness_conflicts")


def rows(session: Session) -> Iterator[CheckRow]:
    """A row for each conflict, errors first, or one that says ok. Nothing for an input with no plan."""
    conflicts = all_conflicts(session)
    previous_remedy = None
    for conflict in conflicts[:_MOST_CONFLICTS]:
        where = "at entry" if conflict.step < 0 else f"at step {conflict.step}"
        detail = f"{conflict.problem} {where}, by {conflict.overlap_bytes:,} bytes. {conflict.effect}."
        # One cause often makes many conflicts.
        detail += " The remedy is the same." if conflict.remedy == previous_remedy else f" {conflict.remedy}."
        previous_remedy = conflict.remedy
        yield CheckRow(FAIL if conflict.is_error else WARNING, "plan", conflict.method, conflict.mem_id, detail=detail)
    if rest := conflicts[_MOST_CONFLICTS:]:
        errors = sum(conflict.is_error for conflict in rest)
        counts = f"{count_of(errors, 'more error')} and {count_of(len(rest) - errors, 'more warning')}"
        yield CheckRow(FAIL if errors else WARNING, "plan", detail=f"{counts}; see the overlaps report.")
    facts = coverage.input_facts(session)
    if not conflicts and facts.has_plan:
        if facts.is_verified:
            yield CheckRow(OK, "plan", detail="On every path, each read finds the data that was written for it.")
        else:
            yield CheckRow(WARNING, "plan", detail=_UNVERIFIED)
