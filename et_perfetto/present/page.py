"""The self-contained HTML page."""

from typing import Any, NamedTuple

from ..query import check, overview
from ..query.budgets import Budgets
from ..query.session import Session
from . import findings_summary, map_data, ram_summary, tables, templating, time_summary
from .map_data import COLOURINGS, PALETTE, ArenaMap, Box

_TABLES = {
    "peak_usage": "Arenas",
    "provision": "What to provision",
    "overlaps": "Conflicts",
    "op_time": "Time by operator",
    "slowest": "Slowest instructions and layers",
    "category_peak": "Categories",
    "peak_by_module": "The peak by module",
    "long_lived": "Large, long-lived tensors",
    "step_memory": "Held after each step",
    "delegates": "Delegates",
    "file_size": "File size",
}
_OPEN = ("peak_usage", "overlaps", "op_time")
_TABLE_ROWS = 25
_FINDINGS = 6


class _Section(NamedTuple):
    heading: str
    html: str
    is_open: bool


def render(session: Session, budgets: Budgets, title: str) -> str:
    """The page, with a line on the map for each arena's budget."""
    maps = map_data.build(session, budgets.arenas)
    # With no map to look at, what to provision is the news.
    opened = _OPEN if maps else (*_OPEN, "provision")
    reports = {name: session.report(name) for name in _TABLES}
    totals = Budgets(
        ram=budgets.ram,
        flash=budgets.flash,
        fast_scratch=budgets.fast_scratch,
        partitions=budgets.partitions,
        graph_breaks=budgets.graph_breaks,
    )
    verdicts = [f"{row.status}, {row.check}: {row.detail}" for row in check.against_budgets(session, totals)]
    return templating.render(
        "page.html",
        title=title,
        maps=maps,
        data=_script_data(maps),
        facts=[
            *verdicts,
            *ram_summary.sentences(session),
            *time_summary.partition_sentences(session),
            *time_summary.run_sentences(session),
        ],
        notes=overview.notes(session),
        findings=findings_summary.worded(session, len(maps))[:_FINDINGS],
        tables=[
            _Section(_TABLES[name], tables.to_html(table, _TABLE_ROWS), is_open=name in opened)
            for name, table in reports.items()
            if table.rows
        ],
    )


def _script_data(maps: list[ArenaMap]) -> dict[str, Any]:
    """The JSON that page.js reads. Shapes, modules and sources repeat, so boxes hold an index into `strings`."""
    strings: dict[str | None, int] = {None: 0}
    legends = {colouring: map_data.legend(maps, colouring) for colouring in COLOURINGS}

    def compact(box: Box) -> list[object]:
        repeating = (box.shape, box.dtype, box.kind, box.module, box.operator, box.source)
        indexes = [strings.setdefault(text, len(strings)) for text in repeating]
        colours = [map_data.colour(box, colouring, legend) for colouring, legend in legends.items()]
        return [box.first_step, box.last_step, box.y, box.size_bytes, box.name, *indexes, box.address, colours]

    arenas = [{**vars(arena), "boxes": [compact(box) for box in arena.boxes]} for arena in maps]
    return {
        "arenas": arenas,
        "strings": list(strings),
        "palette": PALETTE,
        "legends": [list(legend.items()) for legend in legends.values()],
    }
