"""The part of the summary that says what to change."""

from collections.abc import Iterator
from typing import NamedTuple

from ..query import findings, overview, profiles
from ..query.findings import Finding
from ..query.session import Session
from ..units import format_duration, format_size
from .canvas import Canvas

_SHOWN = 4
_RESOURCES = {"ram": "RAM", "flash": "flash", "time": "time"}


class Worded(NamedTuple):
    """A finding as people read it. The headline and the advice have no last full stop."""

    stake: str
    headline: str
    advice: str
    is_fault: bool


def lines(session: Session, canvas: Canvas, arena_count: int) -> Iterator[str]:
    """The first few findings, each with its advice."""
    ranked = worded(session, arena_count)
    if ranked:
        yield from ("", "Findings")
    for each in ranked[:_SHOWN]:
        yield from canvas.wrap(f"{each.stake}: {each.headline}.", "  ! " if each.is_fault else "  - ")
        yield from canvas.wrap(f"{each.advice}.", "    ")
    if unlisted := ranked[_SHOWN:]:
        yield from canvas.wrap(f"({len(unlisted):,} more in the findings report)", "  ")


def worded(session: Session, arena_count: int) -> list[Worded]:
    """All findings, in rank order."""
    devices = {each.mem_id: each.name for each in overview.arenas(session)} if profiles.is_profile(session) else {}
    return [
        Worded(
            _stake(each), _headline(each, arena_count, devices), each.advice + _promise(session, each), each.is_fault
        )
        for each in findings.ranked(session)
    ]


def _stake(finding: Finding) -> str:
    """Like `88% of RAM`. How much a fault matters has nothing to do with its share."""
    if finding.is_fault or finding.percent is None or finding.percent < 1:
        return format_size(finding.size_bytes)
    whole = "load peak" if finding.rule == "file_loader" else _RESOURCES[finding.resource]
    return f"{finding.percent:.0f}% of {whole}"


def _headline(finding: Finding, arena_count: int, devices: dict[int, str | None]) -> str:
    """What was found, and where if there are several arenas to tell apart."""
    if finding.method is None or arena_count < 2:
        return finding.finding
    if finding.mem_id in devices:
        return f"{devices[finding.mem_id]}: {finding.finding}"
    arena = "" if finding.mem_id is None else f", arena {finding.mem_id}"
    return f"{finding.method}{arena}: {finding.finding}"


def _promise(session: Session, finding: Finding) -> str:
    if finding.saving is None:
        return ""
    if finding.resource == "time":
        return f". Saves up to {format_duration(finding.saving, findings.time_unit(session))} a run"
    return f". Saves up to {format_size(finding.saving)}"
