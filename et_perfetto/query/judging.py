"""Holds one size against one budget. Every row of `check` that has a size is made here."""

from ..units import format_exact_size, format_size
from .readings import Reading
from .status import FAIL, OK, UNKNOWN, CheckRow, Status


def judge(
    check: str, used: Reading, budget: int, *, advice: str = "", method: str | None = None, mem_id: int | None = None
) -> CheckRow:
    """It fails if the least that is needed is over, and is ok if the most is within. `advice` is for a failure."""
    status: Status
    limit = format_exact_size(budget)
    if used.least > budget:
        status, detail = FAIL, f"{format_size(used.least - budget)} over {limit}. {advice}".rstrip()
        if not used.is_known:
            detail = f"At least {detail} It can be more: {used.cause}."
    elif used.most is not None and used.most <= budget:
        status, detail = OK, f"{format_size(budget - used.most)} to spare in {limit}."
    else:
        status, detail = UNKNOWN, f"Cannot tell whether it fits {limit}. The figure is {used.doubt}: {used.cause}."
    return CheckRow(status, check, method, mem_id, used.size, budget, detail=detail)


def nothing_to_measure(check: str, budget: int, remedy: str = "Pass a .pte") -> CheckRow:
    """The row of a budget that means nothing for this kind of input."""
    return CheckRow(UNKNOWN, check, budget_bytes=budget, detail=f"The {check} budget has nothing to measure. {remedy}.")
