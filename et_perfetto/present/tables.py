"""Rows as a terminal table, CSV, JSON, Markdown or HTML. A user's text stays text in each."""

import csv
import html
import io
import json
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..errors import InputError
from ..query.table import ResultTable
from ..text import printable
from ..units import format_duration
from . import text_table

FORMATS = ("table", "csv", "json", "markdown")
# Integers in other columns are identifiers or positions, which read badly with separators.
_QUANTITY = re.compile(
    r"bytes|time|duration|offset|byte$|^(total|old|new|change|calls|calls_per_run|events|launches|macs)$"
)
_TIME = re.compile(r"(^|_)time(_per_run)?$|^(duration|start|old|new|change|total|self_total)$")
_CLOCK_UNITS = ("ns", "cycles", "ticks")
# Shown even when every row leaves them empty, since an empty size says "unknown".
_ALWAYS_SHOWN = ("workspace_bytes",)


class Display(NamedTuple):
    """A table as people read it."""

    # The header and then the rows, as text.
    lines: list[list[str]]
    # For each column, whether it holds numbers.
    numeric: list[bool]
    # How many of the last rows are remainders and totals.
    sums: int


def parse_format(given: object) -> str:
    """One of `FORMATS`, from its name in any case."""
    if not isinstance(given, str) or given.lower() not in FORMATS:
        raise InputError(f"{given!r} is not a format. Choose one of {', '.join(FORMATS)}.")
    return given.lower()


def render(table: ResultTable, form: str, *, limit: int | None = None, width: int | None = None) -> str:
    """`form` is one of `FORMATS`. `limit` shortens a table or Markdown; CSV and JSON are always whole."""
    if form == "json":
        return to_json(table.dicts())
    if form == "csv":
        return _csv(table)
    if form == "markdown":
        shown = display(table, limit, keep_empty=True)
        return markdown_table(shown.lines, shown.numeric)
    return _text(table, limit, width)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any) -> str:
    """Strict JSON: an infinity becomes text, and bytes become hexadecimal."""
    return json.dumps(_finite(value), indent=2, default=bytes.hex) + "\n"


def _csv_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, dict):
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run these as formulas. Line breaks are quoted; other controls could drive a terminal.
    guard = "'" if re.match(r"\s*[=+\-@]|[\t\r]", value) else ""
    return guard + "\n".join(map(printable, value.split("\n")))


def _csv(table: ResultTable) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in (table.columns, *table.rows))
    return text.getvalue()


def _cell(column: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        if column == "change":
            return f"{value:+,}"
        return f"{value:,}" if _QUANTITY.search(column) else f"{value:d}"
    if isinstance(value, bytes):
        return value.hex()
    return printable(json.dumps(value) if isinstance(value, dict) else str(value))


def _columns_worth_showing(table: ResultTable) -> list[int]:
    """Those with a value in some row, or all of them if that leaves none."""
    filled = [
        index
        for index, column in enumerate(table.columns)
        if column in _ALWAYS_SHOWN or any(row[index] is not None for row in table.rows)
    ]
    return filled if filled and table.rows else list(range(len(table.columns)))


def _in_view(table: ResultTable) -> ResultTable:
    """Times per run in place of the sums over all runs, where a report has both."""
    rows = table.dicts() if table.shown else []
    if all(row["time_per_run"] is None for row in rows):
        return table
    if order := table.shown_by:
        rows.sort(key=lambda row: (row.get("phase") or "", -(row[order] or 0)))
    # Markdown keeps empty columns, and these are empty for most models.
    unused = [column for column in ("phase", "skipped_runs", "pieces") if all(row.get(column) is None for row in rows)]
    columns = (*(column for column in table.shown if column not in unused), "unit")
    return table._replace(columns=columns, rows=[tuple(row[column] for column in columns) for row in rows])


def _spelled(table: ResultTable, row: Sequence[Any]) -> list[str]:
    """A report's nanoseconds, cycles and ticks are spelled with their unit, which then needs no cell."""
    cells = [_cell(column, value) for column, value in zip(table.columns, row, strict=True)]
    unit = row[table.columns.index("unit")] if table.spells_times and "unit" in table.columns else None
    if unit not in _CLOCK_UNITS:
        return cells
    for index, (column, value) in enumerate(zip(table.columns, row, strict=True)):
        if isinstance(value, int) and _TIME.search(column):
            cells[index] = ("+" if column == "change" and value > 0 else "") + format_duration(value, unit)
        elif column == "unit":
            cells[index] = ""
    return cells


def _sums(table: ResultTable, rows: list[tuple[Any, ...]]) -> list[Any]:
    """A row of the columns that add up, which are in one unit."""
    sums = []
    for column, cells in zip(table.columns, zip(*rows, strict=True), strict=True):
        known = [cell for cell in cells if cell is not None]
        sums.append(sum(known) if known and column in table.totals else cells[0] if column == "unit" else None)
    return sums


def _by_phase(table: ResultTable) -> dict[str | None, list[tuple[Any, ...]]]:
    """Times per run of a prefill and of a decode must not be added up, and neither may crowd the other out."""
    if not table.shown or "phase" not in table.columns:
        return {None: table.rows}
    parts: dict[str | None, list[tuple[Any, ...]]] = {}
    for row in table.rows:
        parts.setdefault(row[table.columns.index("phase")], []).append(row)
    return parts


def display(table: ResultTable, limit: int | None, keep_empty: bool = False) -> Display:
    """Rows past the limit become a remainder and a total, for each phase."""
    table = _in_view(table)
    parts = _by_phase(table)
    shown = [row for rows in parts.values() for row in rows[: limit or None]]
    kept = list(range(len(table.columns))) if keep_empty else _columns_worth_showing(table)
    body = [_spelled(table, row) for row in shown]
    if table.spells_times and body:
        kept = [index for index in kept if table.columns[index] != "unit" or any(cells[index] for cells in body)]
    lines = [[printable(table.columns[index]) for index in kept], *([cells[index] for index in kept] for cells in body)]
    for phase, all_rows in parts.items():
        if not (rest := all_rows[limit:] if limit else []):
            continue
        in_phase = f" in {phase}" if phase else ""
        labelled = {f"({len(rest):,} more{in_phase})": rest}
        if any(table.columns[index] in table.totals for index in kept):
            labelled[f"(total{in_phase})"] = all_rows
        for label, rows in labelled.items():
            cells = _spelled(table, _sums(table, rows)) if table.totals else [""] * len(table.columns)
            # The label takes the place of the first column.
            lines.append([label, *(cells[index] for index in kept[1:])])
    numeric = [any(isinstance(row[index], int | float) for row in shown) for index in kept]
    return Display(lines, numeric, len(lines) - 1 - len(shown))


def _text(table: ResultTable, limit: int | None, width: int | None) -> str:
    if not table.columns:
        return ""
    (header, *rows), numeric, sums = display(table, limit)
    return "\n".join(text_table.lines(header, rows, numeric, width, sums)) + ("\n" if table.rows else "\n(no rows)\n")


def markdown_text(text: str) -> str:
    """Also stops mentions and links. An underscore inside a word is no emphasis, so it stays."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", html.escape(text, quote=False))
    return escaped.replace("@", "&#64;\u200b").replace("://", ":\u200b//")


def markdown_table(lines: list[list[str]], numeric: list[bool]) -> str:
    """The first line is the header. Numeric columns are aligned to the right."""
    rows = [list(map(markdown_text, line)) for line in lines]
    rows.insert(1, ["---:" if right else "---" for right in numeric])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def to_html(table: ResultTable, limit: int | None) -> str:
    """A `<table>` element, shortened to `limit` rows."""
    return html_table(display(table, limit))


def html_table(shown: Display) -> str:
    """The same, of a table that is ready to be shown."""
    lines, numeric, _ = shown

    def row(cells: list[str], tag: str) -> str:
        sides = ("right" if right else "left" for right in numeric)
        joined = "".join(
            f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{joined}</tr>"

    body = "".join(row(line, "td") for line in lines[1:])
    return f"<table><thead>{row(lines[0], 'th')}</thead><tbody>{body}</tbody></table>"
