"""What `check` says of the plan and the budgets, for the page and the SVG. Neither judges anything itself."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..query import check, soundness
from ..query.budgets import Budgets
from ..query.check import Checked
from ..query.session import Session
from ..query.soundness import ConflictRow
from ..query.status import ACCEPTED, FAIL, OK, UNKNOWN, WARNING, WORST_FIRST, CheckRow, Policy
from ..units import count_of, format_size

_NOUNS = {FAIL: "failure", UNKNOWN: "unknown", ACCEPTED: "accepted unknown", WARNING: "warning"}


class Line(NamedTuple):
    """A row of `check` as people read it."""

    row: CheckRow
    # Like `forward, arena 1`.
    subject: str
    # Like `Needs 592 KiB. 32.0 KiB over 573,440 B (560 KiB).`
    text: str


def shown(session: Session, budgets: Budgets, policy: Policy) -> Checked:
    """The check with its worst rows first. Without a budget, a sound plan is no news, and gets no row."""
    checked = check.run(session, budgets, policy)
    rows = [row for row in checked.rows if row.status != OK or not budgets.is_empty]
    return checked._replace(rows=sorted(rows, key=lambda row: WORST_FIRST.index(row.status)))


def conflicts_by_row(session: Session, policy: Policy) -> dict[CheckRow, ConflictRow]:
    """The conflict that each such row of the check is about. The row that counts the rest has the first of those."""
    rows = map(policy.applied_to, soundness.rows(session))
    return dict(zip(rows, soundness.all_conflicts(session), strict=False))


def conflict_noun(is_error: bool) -> str:
    """What the heading and the maps both count."""
    return "conflict" if is_error else "possible conflict"


def headline(session: Session, policy: Policy, found: Sequence[CheckRow]) -> str:
    """Like `The check fails, with 25 conflicts and 1 warning`. One row can stand for many conflicts."""
    about_conflicts = conflicts_by_row(session, policy)
    nouns = [conflict_noun(each.is_error) for each in soundness.all_conflicts(session)]
    nouns += [_NOUNS[row.status] for row in found if row.status != OK and row not in about_conflicts]
    counts = [count_of(count, noun) for noun, count in Counter(nouns).items()]
    listed = " and ".join(filter(None, [", ".join(counts[:-1]), *counts[-1:]]))
    statuses = {row.status for row in found}
    outcome = "fails" if FAIL in statuses else "cannot tell" if UNKNOWN in statuses else "passes"
    return f"The check {outcome}" + (f", with {listed}" if listed else "")


def line(row: CheckRow) -> Line:
    """Adds to the row's own words the figures that `check` has in columns."""
    subject = f"{row.method}, {row.check}" if row.method else row.check
    if row.used_bytes is None or row.budget_bytes is None:
        return Line(row, subject, row.detail)
    verb = "Needs" if row.status in (OK, FAIL) else "Counted"
    return Line(row, subject, f"{verb} {format_size(row.used_bytes)}. {row.detail}")


def margin(row: CheckRow, beside: int | None = None) -> str:
    """Like `32.0 KiB over the budget of 560 KiB`. It names the size that was judged, if it stands `beside` another."""
    used, budget = row.used_bytes or 0, row.budget_bytes or 0
    limit = f"the budget of {format_size(budget)}"
    if row.status not in (OK, FAIL):
        return f"cannot tell whether it fits {limit}"
    standing = f"fits {limit}" if row.status == OK else f"{format_size(used - budget)} over {limit}"
    if beside is None or format_size(beside) == format_size(used):
        return standing
    return f"needs {format_size(used)} at its peak: {standing}"
