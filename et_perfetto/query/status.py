"""The statuses of a verdict's rows, and the row that every check gives."""

from typing import Final, Literal, NamedTuple

OK: Final = "ok"
WARNING: Final = "warning"
# The gate cannot tell, and the same once the user has allowed that.
UNKNOWN: Final = "unknown"
ACCEPTED: Final = "accepted"
FAIL: Final = "FAIL"
Status = Literal["ok", "warning", "unknown", "accepted", "FAIL"]
WORST_FIRST: Final = (FAIL, UNKNOWN, ACCEPTED, WARNING, OK)


class CheckRow(NamedTuple):
    """One line of `check`. Its fields are the public columns, in their order."""

    status: Status
    check: str
    method: str | None = None
    mem_id: int | None = None
    used_bytes: int | None = None
    budget_bytes: int | None = None
    detail: str = ""
    # Columns only of a check that has a budget of partitions or graph breaks.
    used_count: int | None = None
    budget_count: int | None = None


class Policy(NamedTuple):
    """What a gate makes of doubt. It changes the rows, so that their statuses alone give the verdict."""

    allow_unknown: bool = False
    strict: bool = False

    def applied_to(self, row: CheckRow) -> CheckRow:
        """An unknown that the user accepted is no warning, so the two options can be given together."""
        if row.status == UNKNOWN and self.allow_unknown:
            return row._replace(status=ACCEPTED)
        if row.status == WARNING and self.strict:
            return row._replace(status=FAIL, detail=f"{row.detail} A strict check fails on this warning.")
        return row
