"""What the page opens with: the whole RAM, the flash and the time, each by part."""

from collections.abc import Sequence

from ..query import overview, profiles, ram, times
from ..query.ram import Amount
from ..query.session import Session
from ..query.status import CheckRow
from ..units import format_duration, format_size
from . import page_profile, ram_summary, time_summary
from .page_card import Card, Part, largest_parts

_TIMED_METHODS = 4
# The format's own names, where they do not say what a part holds.
_FILE_PARTS = {"named data": "named data (weights)", "constant": "constants", "delegate": "delegate blobs"}


def cards(session: Session, verdicts: Sequence[CheckRow]) -> list[Card]:
    """As many as the input tells of."""
    found: list[Card | None]
    if profiles.is_profile(session):
        found = [*page_profile.memory(session, verdicts), page_profile.device_time(session) or _time(session)]
    else:
        totals, judged = ram.totals(session), {row.check: row for row in verdicts}
        found = [_ram(session, totals, judged.get("ram")), _flash(session, totals, judged.get("flash")), _time(session)]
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
    return Card("ram", "RAM", _figure(whole, total.is_lower_bound), caption, rows, notes, verdict, whole)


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
    return Card("flash", "Flash", _figure(whole, total.is_lower_bound), f"{whole:,} B", rows, notes, verdict)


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
    if not own:
        return Card("time", "Time", figure, caption, [], notes)
    if run and run.median_time is not None:
        notes.insert(0, "Each operator has its mean time, so they need not add up to the median.")
    spent = [(row.operator, row.time) for row in own]
    parts = largest_parts(spent, own[0].method_time, lambda time: format_duration(time, own[0].unit))
    return Card("time", "Time", figure, caption, parts, notes)
