"""Compares the figures of two traces."""

from collections.abc import Callable
from typing import Any

from ..errors import InputError
from ..units import parse_percent, parse_size
from .session import Session, Table
from .status import FAIL

COLUMNS = ("section", "method", "item", "old", "new", "change", "percent", "unit", "status")
# What a device must provide. The other sections only explain these, and may grow while the whole shrinks.
_GATED_BYTES = ("arena", "peak", "delegate scratch", "file")
_GATED_TIME = ("run time",)

# Given the old figure and the growth, whether that is too much.
Limit = Callable[[int, int], bool]


def parse_limit(text: str | int | None, *, sizes: bool) -> Limit | None:
    if text is None:
        return None
    if (fraction := parse_percent(str(text))) is not None:
        return lambda old, growth: growth > old * fraction
    if not sizes:
        raise InputError(f"{text!r} is not a time threshold. Write it like 10%.")
    most = parse_size(text)
    return lambda old, growth: growth > most


def _figures(session: Session) -> dict[tuple[str, str | None, str], tuple[int, str]]:
    rows = session.select("SELECT section, method, item, value, unit FROM et_figures").rows
    return {(section, method, item): (value, unit) for section, method, item, value, unit in rows}


def compare(old: Session, new: Session, limit: Limit | None, time_limit: Limit | None) -> tuple[Table, list[str]]:
    before, after = _figures(old), _figures(new)
    sides = [{key[0]: unit for key, (_, unit) in figures.items()} for figures in (before, after)]
    # A side with no dump or no debug information has unknown figures there, not zero ones.
    comparable = {section for section, unit in sides[0].items() if sides[1].get(section) == unit}
    if "arena" in comparable:
        comparable |= {"operator memory", "delegate scratch"}
    if not comparable:
        raise InputError("The two inputs have no figures in common. Compare two models, two dumps or two profiles.")
    if time_limit and "run time" not in comparable:
        raise InputError("A time threshold needs an ETDump on both sides, in the same unit. Add them, or leave it out.")
    skipped = sorted({*sides[0], *sides[1]} - comparable)
    notes = [f"Not compared, since only one side has it or the units differ: {', '.join(skipped)}."] if skipped else []
    limits = {**dict.fromkeys(_GATED_BYTES, limit), **dict.fromkeys(_GATED_TIME, time_limit)}
    rows: list[tuple[Any, ...]] = []
    for key, (_, unit) in {**before, **after}.items():
        was, now = (figures[key][0] if key in figures else None for figures in (before, after))
        change = (now or 0) - (was or 0)
        if key[0] in comparable and change:
            too_much = limits.get(key[0])
            failed = too_much and too_much(was or 0, change) and not (was is None and key[0] in _GATED_TIME)
            status = FAIL if failed else "added" if was is None else "removed" if now is None else None
            rows.append((*key, was, now, change, round(100 * change / was, 1) if was else None, unit, status))
    rows.sort(key=lambda row: (row[7] != "bytes", -abs(row[5]), row[0] not in limits, row[0], row[1] or "", row[2]))
    return Table(COLUMNS, rows), notes
