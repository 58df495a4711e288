"""What `check` says of the plan and the budgets, for the page and the SVG. Neither judges anything itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..errors import InputError
from ..query import check, soundness
from ..query.budgets import Budgets
from ..query.overview import ArenaUsage
from ..query.ram import Workspace
from ..query.session import Session
from ..query.status import FAIL, OK, WARNING, CheckRow
from ..units import count_of, format_size

_WORST_FIRST = (FAIL, WARNING, OK)
_NOT_CHECKED = "not checked"


class Line(NamedTuple):
    """A row of `check` as people read it."""

    row: CheckRow
    # Like `forward, arena 1`.
    subject: str
    # Like `Needs 592 KiB. 32.0 KiB over 573,440 B (560 KiB).`
    text: str


def rows(session: Session, budgets: Budgets) -> list[CheckRow]:
    """Worst first. Without a budget, a sound plan is no news, and gets no row."""
    if budgets == Budgets():
        found = [row for row in soundness.rows(session) if row.status != OK]
    else:
        found = _checked(session, budgets)
    return sorted(found, key=lambda row: _WORST_FIRST.index(row.status))


def _checked(session: Session, budgets: Budgets) -> list[CheckRow]:
    """Scripts may give any input a budget of scratch or file, so the refusal of one is shown instead of raised."""
    try:
        return check.run(session, budgets).records(CheckRow)
    except InputError:
        if refusal := _refusal(session, Budgets(scratch=budgets.scratch)):
            return [refusal, *rows(session, replace(budgets, scratch=None))]
        if refusal := _refusal(session, Budgets(file=budgets.file)):
            return [refusal, *rows(session, replace(budgets, file=None))]
        raise


def _refusal(session: Session, budgets: Budgets) -> CheckRow | None:
    try:
        if budgets != Budgets():
            check.run(session, budgets)
    except InputError as error:
        return CheckRow(WARNING, _NOT_CHECKED, detail=str(error))
    return None


def of_arena(found: Sequence[CheckRow], arena: ArenaUsage) -> CheckRow | None:
    """The row that holds the arena against its budget."""
    budgeted = (row for row in found if row.budget_bytes is not None)
    return next((row for row in budgeted if (row.method, row.mem_id) == (arena.method, arena.mem_id)), None)


def of_workspace(found: Sequence[CheckRow], workspace: Workspace) -> CheckRow | None:
    """The row for the budget of scratch, which judges only the largest call of a method."""
    judged = ("scratch", workspace.method, workspace.workspace_bytes)
    return next((row for row in found if (row.check, row.method, row.used_bytes) == judged), None)


def headline(found: Sequence[CheckRow]) -> str:
    """Like `The check fails, with 2 failures and 1 warning`."""
    failures, warnings = (sum(row.status == status for row in found) for status in (FAIL, WARNING))
    counts = [count_of(count, noun) for count, noun in ((failures, "failure"), (warnings, "warning")) if count]
    is_incomplete = any(row.check == _NOT_CHECKED for row in found)
    outcome = "fails" if failures else "is incomplete" if is_incomplete else "passes"
    return f"The check {outcome}" + (f", with {' and '.join(counts)}" if counts else "")


def line(row: CheckRow) -> Line:
    """Adds to the row's own words the figures that `check` has in columns."""
    subject = f"{row.method}, {row.check}" if row.method else row.check
    has_figures = row.used_bytes is not None and row.budget_bytes is not None
    needs = f"Needs {format_size(row.used_bytes or 0)}. " if has_figures else ""
    return Line(row, subject, needs + row.detail.strip())


def margin(row: CheckRow) -> str:
    """Like `32.0 KiB over the budget of 560 KiB`, for a row that has both sizes."""
    used, budget = row.used_bytes or 0, row.budget_bytes or 0
    if used > budget:
        return f"{format_size(used - budget)} over the budget of {format_size(budget)}"
    return f"{'fits' if row.status == OK else 'may fit'} the budget of {format_size(budget)}"
