"""A summary as a screen of text, Markdown, CSV or JSON."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..query.summary import Summary
from ..query.table import ResultTable
from . import phrases, summary_memory, summary_signature, summary_time, tables
from .canvas import Canvas, MarkdownCanvas

_SHOWN_FINDINGS = 6
_NARROWEST = 30
_MARKDOWN_WIDTH = 100
_CSV_COLUMNS = ("section", "item", "position", "field", "value")
_REPORTS = ("peak_usage", "peak_by_kind", "provision", "runs", "op_time", "graph_breaks", "layer_time")
_PROFILE_REPORTS = ("reserved", "category_peak", "peak_by_source", "devices", "device_time")


def to_text(summary: Summary, width: int, unicode: bool) -> str:
    """One screen."""
    return _joined(_lines(summary, Canvas(max(_NARROWEST, width), unicode)))


def to_markdown(summary: Summary, unicode: bool) -> str:
    """The lines of the text, and the notes, which would not travel with it on stderr."""
    canvas = MarkdownCanvas(_MARKDOWN_WIDTH, unicode)
    notes = [line for note in summary.notes for line in canvas.wrap(f"Note: {note}")]
    return _joined([*_lines(summary, canvas), *notes])


def _joined(lines: Iterable[str]) -> str:
    text = re.sub("\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
    return (text or "There are no arenas and no runs to show.") + "\n"


def _lines(summary: Summary, canvas: Canvas) -> Iterator[str]:
    yield from summary_memory.lines(summary, canvas)
    signatures = summary_signature.sentences(summary.signatures)
    for sentence in (*signatures, *phrases.partitions(summary), *phrases.work(summary)):
        yield from canvas.wrap(sentence)
    yield from summary_time.lines(summary, canvas)
    worded = phrases.findings(summary)
    if findings := [each for each in worded if not each.is_needed]:
        yield from ("", *canvas.heading("Findings"))
    for each in findings[:_SHOWN_FINDINGS]:
        yield from canvas.item(f"{each.stake}: {each.headline}.", f"{each.advice}.", is_fault=each.is_fault)
    yield from _more(findings, canvas)
    if needed := [each for each in worded if each.is_needed]:
        yield from ("", *canvas.heading("Also large"))
    for each in needed[:_SHOWN_FINDINGS]:
        yield from canvas.item(f"{each.stake}: {each.headline}. {each.advice}.", "", is_fault=False)
    yield from _more(needed, canvas)


def _more(findings: list[phrases.WordedFinding], canvas: Canvas) -> Iterator[str]:
    if unlisted := findings[_SHOWN_FINDINGS:]:
        yield from canvas.wrap(f"({len(unlisted):,} more in the findings report)", "  ")


def reports_in_json(*, is_profile: bool) -> tuple[str, ...]:
    """The reports whose rows follow the summary's own fields, so that a script gets the detail from one run."""
    return _REPORTS + _PROFILE_REPORTS if is_profile else _REPORTS


def to_json(summary: Summary, reports: Mapping[str, ResultTable]) -> str:
    """The fields of the summary, and then each report under its name."""
    return tables.to_json({**_plain(summary), **{name: table.dicts() for name, table in reports.items()}})


def _plain(value: Any) -> Any:
    """Records as dicts, and tuples as lists."""
    if hasattr(value, "_fields"):
        return {field: _plain(item) for field, item in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, tuple) else value


def to_csv(summary: Summary) -> str:
    """A row for each value."""
    return tables.render(ResultTable(_CSV_COLUMNS, list(_csv_rows(_plain(summary), (), (), None))), "csv")


def _csv_rows(
    record: dict[str, Any], path: tuple[str, ...], names: tuple[str, ...], position: int | None
) -> Iterator[tuple[Any, ...]]:
    """A record in a list is named by its first field, after the names of the records that hold it."""
    place = ".".join(path) or "summary", " / ".join(names)
    for field, value in record.items():
        if isinstance(value, dict):
            yield from _csv_rows(value, (*path, field), names, position)
        elif not isinstance(value, list):
            yield *place, position, field, value
        else:
            for number, item in enumerate(value):
                if isinstance(item, dict):
                    yield from _csv_rows(item, (*path, field), (*names, next(iter(item.values()))), number)
                else:
                    yield *place, number, field, item
