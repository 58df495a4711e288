"""The reports at the foot of the page."""

from typing import NamedTuple

from ..query import reporting
from ..query.session import Session
from ..query.table import ResultTable
from . import tables
from .paths import short_location

# By group, each report with its heading.
_GROUPS = {
    "Memory": {
        "overlaps": "Conflicts",
        "out_of_memory": "Allocations that failed",
        "peak_usage": "Arenas",
        "provision": "What to provision",
        "pools": "Pools of the firmware",
        "runner_log": "The runner's log, beside the prediction",
        "context": "The language model's context",
        "workspaces": "Workspaces",
        "reserved": "Reserved by the allocator",
        "category_peak": "Peaks by category",
        "peak_by_module": "Peaks by module",
        "peak_by_source": "Peaks by source line",
        "long_lived": "Large, long-lived tensors",
        "step_memory": "Held after each step",
    },
    "Delegates and the file": {
        "graph_breaks": "Graph breaks",
        "layers": "Layers",
        "delegates": "Delegate calls",
        "file_size": "File size",
    },
    "Time": {
        "device_time": "Time on each GPU, by operator",
        "device_kernels": "Time on each GPU, by kernel",
        "op_time": "Time by operator",
        "module_time": "Time by module",
        "layer_time": "Time by layer",
        "compute": "Work and rates",
        "slowest": "Slowest instructions and layers",
    },
}
_OPEN = ("out_of_memory", "peak_usage", "pools", "graph_breaks", "device_time", "op_time", "layer_time")
# A browser is slow to lay out more, and nobody reads them.
_MOST_ROWS = 1000
# Its rows must add up.
_NEVER_CUT = "provision"


class FoldedReport(NamedTuple):
    """One report. Where it has more rows than are shown, the page names the command for the rest."""

    report: str
    heading: str
    html: str
    # The heads of its columns, which a narrow screen repeats in each row.
    columns: list[str]
    rows: int
    shown_rows: int
    is_open: bool


def groups(session: Session, has_maps: bool) -> dict[str, list[FoldedReport]]:
    """The reports that have rows, by the heading of their group."""
    # With no map to look at, what to provision is the news.
    opened = _OPEN if has_maps else (*_OPEN, "provision")
    found: dict[str, list[FoldedReport]] = {}
    for group, headings in _GROUPS.items():
        for report, heading in headings.items():
            table = reporting.run(session, report)
            if count := len(table.rows):
                shown = count if report == _NEVER_CUT else min(count, _MOST_ROWS)
                display = tables.display(_with_short_sources(table), shown)
                html = tables.html_table(display)
                folded = FoldedReport(report, heading, html, display.lines[0], count, shown, report in opened)
                found.setdefault(group, []).append(folded)
    return found


def _with_short_sources(table: ResultTable) -> ResultTable:
    sources = [index for index, column in enumerate(table.columns) if column.endswith("source")]
    short = {path: short_location(path) for path in {row[index] for row in table.rows for index in sources} if path}
    if not short:
        return table
    rows = [tuple(short.get(cell) if at in sources else cell for at, cell in enumerate(row)) for row in table.rows]
    return table._replace(rows=rows)
