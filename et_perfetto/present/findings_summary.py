"""The part of the summary that says what to change."""

from collections.abc import Iterator

from ..query import findings
from ..query.findings import Finding
from ..query.session import Session
from ..units import format_size
from .canvas import Canvas

_SHOWN = 4


def lines(session: Session, canvas: Canvas, arena_count: int) -> Iterator[str]:
    """The first few findings, each with its advice."""
    ranked = findings.ranked(session)
    if ranked:
        yield from ("", "Findings")
    for finding in ranked[:_SHOWN]:
        text = f"{format_size(finding.size_bytes)}: {headline(finding, arena_count)}."
        yield from canvas.wrap(text, "  ! " if finding.is_fault else "  - ")
        yield from canvas.wrap(f"{finding.advice}.", "    ")


def headline(finding: Finding, arena_count: int) -> str:
    """What was found, and where if there are several arenas to tell apart."""
    if finding.method is None or arena_count < 2:
        return finding.finding
    arena = "" if finding.mem_id is None else f", arena {finding.mem_id}"
    return f"{finding.method}{arena}: {finding.finding}"
