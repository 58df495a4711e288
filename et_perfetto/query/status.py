"""The statuses of a verdict's rows, and the row that every check gives."""

from typing import Final, Literal, NamedTuple

OK: Final = "ok"
WARNING: Final = "warning"
FAIL: Final = "FAIL"
Status = Literal["ok", "warning", "FAIL"]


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
