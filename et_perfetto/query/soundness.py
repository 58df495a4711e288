"""The rows of `check` that say whether the memory plan is sound."""

from collections.abc import Iterator
from typing import NamedTuple

from .session import Session
from .status import FAIL, OK, WARNING, CheckRow

_MOST_CONFLICTS = 10


class _Conflict(NamedTuple):
    method: str
    mem_id: int
    severity: str
    step: int
    overlap_bytes: int
    problem: str


def rows(session: Session) -> Iterator[CheckRow]:
    """A row for each conflict, or one that says ok. Nothing for an input with no plan."""
    conflicts = session.records(_Conflict, "soundness_conflicts")
    for conflict in conflicts[:_MOST_CONFLICTS]:
        detail = f"{conflict.problem} at step {conflict.step}, by {conflict.overlap_bytes:,} bytes"
        if conflict.severity == "error":
            detail += ". Results can be silently wrong."
            yield CheckRow(FAIL, "plan", conflict.method, conflict.mem_id, detail=detail)
        else:
            detail += ", unless one is an alias of the other."
            yield CheckRow(WARNING, "plan", conflict.method, conflict.mem_id, detail=detail)
    if rest := conflicts[_MOST_CONFLICTS:]:
        detail = f"{len(rest):,} more; see the overlaps report."
        yield CheckRow(FAIL if rest[0].severity == "error" else WARNING, "plan", detail=detail)
    if not conflicts and session.value("soundness_has_plan"):
        yield CheckRow(OK, "plan", detail="No live tensors share bytes or leave their arena.")
