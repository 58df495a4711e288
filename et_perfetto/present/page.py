"""The self-contained HTML page."""

from typing import Any

from ..query import overview
from ..query.session import Session
from . import map_data, summary, tables, templating
from .map_data import COLOURINGS, PALETTE, ArenaMap

_TABLES = {
    "peak_usage": "Arenas",
    "provision": "What to provision",
    "overlaps": "Conflicts",
    "op_time": "Time by operator",
    "slowest": "Slowest instructions",
    "category_peak": "Categories",
    "peak_by_module": "The peak by module",
    "long_lived": "Large, long-lived tensors",
    "step_memory": "Held after each step",
    "delegates": "Delegates",
    "file_size": "File size",
}
_OPEN = ("peak_usage", "overlaps", "op_time")
_TABLE_ROWS = 25


def render(session: Session, budgets: dict[int, int], title: str) -> str:
    maps = map_data.build(session, budgets)
    reports = {name: session.report(name) for name in _TABLES}
    findings = session.report("findings").dicts()
    return templating.render(
        "page.html",
        title=title,
        maps=maps,
        data=_script_data(maps),
        facts=[*summary.time_lines(session), *summary.other_memory_lines(session)],
        notes=overview.notes(session),
        findings=[{**finding, "place": summary.finding_place(finding, len(maps))} for finding in findings[:6]],
        tables=[
            (
                _TABLES[name],
                tables.to_html(table, _TABLE_ROWS),
                name in _OPEN or (name == "provision" and not maps),
            )
            for name, table in reports.items()
            if table.rows
        ],
    )


def _script_data(maps: list[ArenaMap]) -> dict[str, Any]:
    """Shapes, modules and sources repeat, so each is stored once and boxes hold its index."""
    strings: dict[str | None, int] = {None: 0}
    legends = [map_data.legend(maps, colouring) for colouring in COLOURINGS]
    arenas = []
    for arena in maps:
        boxes = [
            [
                *box[:5],
                *(
                    strings.setdefault(text, len(strings))
                    for text in (box.shape, box.dtype, box.kind, box.module, box.operator, box.source)
                ),
                box.address,
                [
                    legend.get(map_data.group(box, by), len(PALETTE) - 1)
                    for by, legend in zip(COLOURINGS, legends, strict=True)
                ],
            ]
            for box in arena.boxes
        ]
        arenas.append({**vars(arena), "boxes": boxes})
    return {
        "arenas": arenas,
        "strings": list(strings),
        "palette": PALETTE,
        "legends": [list(each.items()) for each in legends],
    }
