"""The cards that open the page: the whole RAM, the flash and the time, each by part."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..query import overview, ram, times
from ..query.ram import Amount
from ..query.session import Session
from ..query.status import CheckRow
from ..query.times import OperatorTime
from ..units import format_duration, format_size
from . import ram_summary, time_summary

_OPERATORS = 4
_TIMED_METHODS = 4
# The format's own names, where they do not say what a part holds.
_FILE_PARTS = {"named data": "named data (weights)", "constant": "constants", "delegate": "delegate blobs"}


class Part(NamedTuple):
    """A row of a card."""

    name: str
    amount: str
    # Of the card's whole. None where the amount is unknown.
    share: float | None
    basis: str = ""


class Card(NamedTuple):
    """A whole, and what it is made of."""

    name: str
    figure: str
    # What follows the figure in small print.
    caption: str
    parts: list[Part]
    notes: list[str]
    # The row of `check` that holds the whole against a budget.
    verdict: CheckRow | None = None


def cards(session: Session, verdicts: Sequence[CheckRow]) -> list[Card]:
    """As many as the input tells of."""
    totals, by_check = ram.totals(session), {row.check: row for row in verdicts}
    found = (_ram(session, totals, by_check.get("ram")), _flash(session, totals, by_check.get("flash")), _time(session))
    return [card for card in found if card]


def _figure(size: int | None, is_lower_bound: bool) -> str:
    return ("at least " if is_lower_bound else "") + format_size(size or 0)


def _ram(session: Session, totals: dict[str, Amount], verdict: CheckRow | None) -> Card | None:
    if not (total := totals.get(ram.RAM_TOTAL)):
        return None
    whole, parts = total.size_bytes or 0, ram.parts(session)
    caption = ", ".join([f"{whole:,} B predicted", *ram_summary.other_totals(totals)])
    causes = dict.fromkeys(part.cause for part in parts if part.is_lower_bound and part.cause)
    assumed = ram.assumptions(session)
    notes = [f"A lower bound: {'; '.join(causes)}."] if causes else []
    notes.append(f"Predicted for {assumed}." if assumed else ram_summary.UNPREDICTED)
    rows = [_ram_part(part, whole) for part in parts]
    return Card("RAM", _figure(whole, total.is_lower_bound), caption, rows, notes, verdict)


def _ram_part(part: Amount, whole: int) -> Part:
    name = ram_summary.part_label(part)
    if not part.size_bytes:
        return Part(name, "unknown", None)
    return Part(name, format_size(part.size_bytes), part.size_bytes / whole, part.basis)


def _flash(session: Session, totals: dict[str, Amount], verdict: CheckRow | None) -> Card | None:
    sizes = ram_summary.flash_parts(overview.file_parts(session))
    if not sizes:
        return None
    total = totals.get(ram.FLASH_TOTAL) or Amount(ram.FLASH_TOTAL, sum(sizes.values()), "exact", False, None)
    whole = total.size_bytes or 0
    rows = [Part(_FILE_PARTS.get(name, name), format_size(size), size / (whole or 1)) for name, size in sizes.items()]
    notes = [f"A lower bound: {total.cause}."] if total.is_lower_bound and total.cause else []
    return Card("Flash", _figure(whole, total.is_lower_bound), f"{whole:,} B", rows, notes, verdict)


def _time(session: Session) -> Card | None:
    """Of the method whose operators take longest. Any others get a line each."""
    runs, operators = times.run_times(session), times.operator_times(session)
    if not runs and not operators:
        return None
    method = max(operators, key=lambda row: row.method_time).method if operators else runs[0].method
    own = [row for row in operators if row.method == method]
    run = next((row for row in runs if row.method == method), None)
    if run and run.median_time is not None:
        figure, caption = format_duration(run.median_time, run.unit), f"the median run of {method}"
    elif run and run.first_time is not None:
        figure, caption = format_duration(run.first_time, run.unit), f"the first run of {method}"
    else:
        figure, caption = format_duration(own[0].method_time, own[0].unit), "in all operators"
    notes = list(time_summary.run_sentences(session))
    if len(notes) > _TIMED_METHODS:
        notes[_TIMED_METHODS:] = [f"The runs report has {len(notes) - _TIMED_METHODS:,} more."]
    return Card("Time", figure, caption, list(_operator_parts(own)), notes)


def _operator_parts(operators: list[OperatorTime]) -> Iterator[Part]:
    spent = [(row.operator, row.time) for row in operators[:_OPERATORS]]
    if rest := operators[_OPERATORS:]:
        spent.append((f"({len(rest):,} more)", sum(row.time for row in rest)))
    for name, time in spent:
        yield Part(name, format_duration(time, operators[0].unit), time / (operators[0].method_time or 1))
