"""The statuses of a verdict's rows, and the rows of a check and of a diff."""

from dataclasses import dataclass, replace
from typing import Final, Literal, NamedTuple

from ..typed_row import TypedRow

OK: Final = "ok"
WARNING: Final = "warning"
# The gate cannot tell, and the same once the user has allowed that.
UNKNOWN: Final = "unknown"
ACCEPTED: Final = "accepted"
FAIL: Final = "FAIL"
Status = Literal["ok", "warning", "unknown", "accepted", "FAIL"]
DiffStatus = Status | Literal["added", "removed"]
WORST_FIRST: Final = (FAIL, UNKNOWN, ACCEPTED, WARNING, OK)


@dataclass(frozen=True)
class CheckRow(TypedRow):
    """One row of `check`. A budget is of bytes, of a count or of a time, and the other pairs are None."""

    status: Status
    check: str
    method: str | None = None
    mem_id: int | None = None
    used_bytes: int | None = None
    budget_bytes: int | None = None
    used_count: int | None = None
    budget_count: int | None = None
    used_time: int | None = None
    budget_time: int | None = None
    # Of the two times.
    unit: str | None = None
    detail: str = ""


@dataclass(frozen=True)
class DiffRow(TypedRow):
    """One row of `diff`."""

    # None for a figure that only changed.
    status: DiffStatus | None
    section: str
    method: str | None
    item: str
    old: int | None
    new: int | None
    # None unless both figures are known. `detail` then says why.
    change: int | None
    percent: float | None
    unit: str
    detail: str | None = None


class Policy(NamedTuple):
    """What a gate makes of doubt. It changes the rows, so that their statuses alone give the verdict."""

    allow_unknown: bool = False
    strict: bool = False

    def applied_to(self, row: CheckRow) -> CheckRow:
        """An unknown that the user accepted is no warning, so the two options can be given together."""
        if row.status == UNKNOWN and self.allow_unknown:
            return replace(row, status=ACCEPTED)
        if row.status == WARNING and self.strict:
            return replace(row, status=FAIL, detail=f"{row.detail} A strict check fails on this warning.")
        return row
