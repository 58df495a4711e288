"""Several variants side by side: as rows for scripts, and as text, Markdown or a page for people."""

from itertools import groupby
from typing import NamedTuple

from ..query.comparison import SideBySide, Subject
from ..query.readings import Reading
from ..query.table import ResultTable
from ..text import printable
from ..units import TIME_UNITS, format_duration, format_size
from . import phrases, tables, templating

# Before the variants' own. The last one names those whose figure is only a lower bound, or unknown.
FIXED_COLUMNS = (*Subject._fields, "uncertain")
_HEADINGS = {
    "ram": "RAM",
    "ram part": "RAM by part",
    "peak": "Peak of live tensors",
    "flash": "Flash",
    "macs": "Multiply-accumulates",
    "partitions": "Partitions",
    "graph breaks": "Graph breaks",
    "run time": "Time of a run",
    "device time": "Time on the device",
}


class _PageCell(NamedTuple):
    text: str
    exact: str
    # Of the largest in its row, or for a part of the RAM, of the largest part.
    percent: float


def as_table(compared: SideBySide) -> ResultTable:
    """Plain numbers."""
    rows = []
    for subject, cells in compared.rows.items():
        uncertain = [name for name, cell in zip(compared.columns, cells, strict=True) if cell and not cell.is_known]
        rows.append((*subject, ", ".join(uncertain) or None, *(cell.size if cell else None for cell in cells)))
    return ResultTable((*FIXED_COLUMNS, *compared.columns), rows)


def _spelled(cell: Reading | None, unit: str, *, is_rounded: bool = False) -> str:
    if cell is None:
        return ""
    if cell.size is None or (cell.is_lower_bound and not cell.size):
        return "unknown"
    doubt = "" if cell.is_known else ">=" if cell.is_lower_bound else "~"
    if unit in TIME_UNITS:
        return doubt + format_duration(cell.size, unit)
    return doubt + (format_size(cell.size) if is_rounded and unit == "bytes" else f"{cell.size:,}")


def _label(subject: Subject) -> str:
    """Like `forward`, `packed weights` or `forward, median in decode`."""
    if subject.section == "ram part":
        return phrases.label_of(subject.item)
    item = None if subject.method and subject.item == "total" else subject.item
    return ", ".join(filter(None, (subject.method, item)))


def _lines(compared: SideBySide) -> list[list[str]]:
    """The header first. A column with nothing in it is left out."""
    lines = [["section", "item", *compared.columns]]
    for subject, cells in compared.rows.items():
        lines.append([subject.section, _label(subject), *(_spelled(cell, subject.unit) for cell in cells)])
    last = None if any(line[-1] for line in lines[1:]) else -1
    return [list(map(printable, line[:last])) for line in lines]


def to_text(compared: SideBySide, limit: int | None, width: int | None) -> str:
    """Figures are aligned to the right. Variants that do not fit the width go into a further table."""
    lines = _lines(compared)
    widths = [max(len(line[at]) for line in lines) for at in range(len(lines[0]))]
    groups: list[list[int]] = [[]]
    for at in range(2, len(widths)):
        if width and groups[-1] and sum(widths[each] + 2 for each in (0, 1, *groups[-1], at)) - 2 > width:
            groups.append([])
        groups[-1].append(at)
    texts = []
    for group in groups:
        header, *rows = [(*line[:2], *(line[at].rjust(widths[at]) for at in group)) for line in lines]
        texts.append(tables.render(ResultTable(header, rows), "table", limit=limit, width=width))
    return "\n".join(texts)


def to_markdown(compared: SideBySide, limit: int | None) -> str:
    """With the notes, which would not travel with it on stderr."""
    header, *rows = _lines(compared)
    table = tables.markdown_table([header, *rows[: limit or None]], [at >= 2 for at in range(len(header))])
    more = [f"({len(rows) - limit:,} more)"] if limit and len(rows) > limit else []
    notes = [f"Note: {tables.markdown_text(printable(note))}" for note in compared.notes]
    return table + "".join(f"\n{line}\n" for line in (*more, *notes))


def to_page(compared: SideBySide, title: str) -> str:
    """One self-contained file."""
    count = len(_lines(compared)[0]) - 2
    sections = {}
    for section, own in groupby(compared.rows.items(), lambda row: row[0].section):
        rows = [(subject, cells[:count]) for subject, cells in own]
        largest = [max((cell.size or 0 for cell in cells if cell), default=0) for _, cells in rows]
        scales = [max(largest)] * len(rows) if section.startswith("ram") else largest
        sections[_HEADINGS[section]] = [
            (_label(subject), [_page_cell(cell, subject.unit, scale) for cell in cells])
            for (subject, cells), scale in zip(rows, scales, strict=True)
        ]
    return templating.render(
        "compare.html", title=title, columns=compared.columns[:count], sections=sections, notes=compared.notes
    )


def _page_cell(cell: Reading | None, unit: str, scale: int) -> _PageCell:
    size = (cell.size if cell else None) or 0
    text = _spelled(cell, unit, is_rounded=True).replace(">=", "at least ").replace("~", "about ")
    return _PageCell(text, f"{size:,} {unit}" if size and unit != "count" else "", 100 * size / (scale or 1))
