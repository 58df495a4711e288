"""The records behind the findings."""

from typing import Literal, NamedTuple

from . import reporting
from .session import Session


class Finding(NamedTuple):
    """A row of the findings report."""

    method: str | None
    mem_id: int | None
    size_bytes: int
    finding: str
    advice: str
    is_fault: bool
    rule: str
    resource: Literal["ram", "flash", "time"]
    percent: float | None
    saving: int | None


def ranked(session: Session) -> list[Finding]:
    """Faults first, and then by their share of the RAM, flash or time."""
    return reporting.run(session, "findings").records(Finding)


def time_unit(session: Session) -> str:
    """The unit of a saving in time."""
    return str(session.value("finding_time_unit"))
