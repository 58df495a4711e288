"""The records behind the findings."""

from typing import NamedTuple

from .session import Session


class Finding(NamedTuple):
    """A row of the findings report."""

    method: str | None
    mem_id: int | None
    size_bytes: int
    finding: str
    advice: str
    is_fault: bool


def ranked(session: Session) -> list[Finding]:
    """Faults first, and then by the bytes at stake."""
    return session.report("findings").records(Finding)
