"""The self-contained HTML page."""

from typing import Any, NamedTuple

from ..query import overview, work
from ..query.budgets import Budgets
from ..query.session import Session
from ..query.soundness import ConflictRow
from ..query.status import CheckRow, Policy
from ..query.summary import Ram
from ..text import printable
from . import (
    map_colours,
    map_data,
    page_cards,
    page_flames,
    page_gaps,
    page_tables,
    phrases,
    roofline,
    svg_map,
    templating,
    verdicts,
)
from .map_colours import COLOURINGS, PALETTE, TEXT_COLOURS
from .map_data import MemoryMap
from .paths import short_location

_LEADING_ARENAS, _LEADING_WORKSPACES = 4, 1


class _Shown(NamedTuple):
    """A map on the page."""

    # From 1. Its element's id is `arena-NUMBER`.
    number: int
    memory: MemoryMap
    # What stands in for the canvas where scripts do not run.
    picture: svg_map.Panel
    is_folded: bool


class _MapLink(NamedTuple):
    """Where a row of the check leads."""

    map_number: int
    # Its place among that map's conflicts.
    conflict: int | None = None


def render(session: Session, budgets: Budgets, policy: Policy, title: str) -> str:
    """The verdict of `check`, the RAM, flash and time, the findings, the flame graph, the maps and the tables."""
    checked = verdicts.shown(session, budgets, policy)
    maps = map_data.build(session, checked)
    leading = set(map(id, map_data.leading(maps, _LEADING_ARENAS, _LEADING_WORKSPACES)))
    maps.sort(key=lambda each: id(each) not in leading)
    shown = [
        _Shown(number, each, svg_map.panel(each, COLOURINGS[0]), is_folded=id(each) not in leading)
        for number, each in enumerate(maps, 1)
    ]
    summary = overview.build(session)
    return templating.render(
        "page/page.html",
        title=title,
        facts=[*phrases.partitions(summary), *phrases.work(summary), *phrases.accelerators(summary)],
        notes=summary.notes,
        gaps=page_gaps.gaps(session, summary),
        checked=checked.rows,
        headline=verdicts.headline(session, policy, checked.rows),
        verdicts=verdicts,
        cards=page_cards.cards(summary, checked),
        findings=phrases.findings(summary),
        maps=shown,
        links=_links(shown, verdicts.conflicts_by_row(session, policy)),
        maps_add_up=_all_count(maps, summary.ram),
        colourings=COLOURINGS,
        roofline=roofline.lay_out(work.roofline(session), summary.time_unit),
        frame=roofline,
        table_groups=page_tables.groups(session, bool(maps)),
        data={**_script_data(maps), "flames": page_flames.graphs(session, summary)},
    )


def _all_count(maps: list[MemoryMap], ram: Ram) -> bool:
    """Whether the RAM has room for each map beside the others."""
    counted = sum(part.size_bytes or 0 for part in ram.parts if part.part in ("arena", "delegate_workspace"))
    return sum(each.needed_bytes for each in maps) <= counted


def _links(maps: list[_Shown], conflicts: dict[CheckRow, ConflictRow]) -> dict[CheckRow, _MapLink]:
    links = {each.memory.verdict: _MapLink(each.number) for each in reversed(maps) if each.memory.verdict}
    marks = {
        (each.memory.method, each.memory.mem_id, mark.step, mark.problem): _MapLink(each.number, place)
        for each in maps
        for place, mark in enumerate(each.memory.conflicts)
    }
    for row, conflict in conflicts.items():
        if link := marks.get((conflict.method, conflict.mem_id, conflict.step, conflict.problem)):
            links[row] = link
    return links


def _script_data(maps: list[MemoryMap]) -> dict[str, Any]:
    """The JSON that data.js reads. Shapes, modules and sources repeat, so boxes hold an index into `strings`."""
    strings: dict[str | None, int] = {None: 0}
    described = [_map_data(each, strings) for each in maps]
    sources = {box.source for each in maps for box in each.boxes}
    return {
        "maps": described,
        "strings": [text and printable(short_location(text) if text in sources else text) for text in strings],
        "palette": PALETTE,
        "textColours": TEXT_COLOURS,
    }


def _map_data(memory: MemoryMap, strings: dict[str | None, int]) -> dict[str, Any]:
    colourings = [map_colours.choose(memory, colouring) for colouring in COLOURINGS]
    positions = {box.id: position for position, box in enumerate(memory.boxes)}
    boxes = []
    for box in memory.boxes:
        repeating = (box.shape, box.dtype, box.kind, box.module, box.operator, box.source)
        indexes = [strings.setdefault(text, len(strings)) for text in repeating]
        boxes.append([box.first_step, box.last_step, box.y, box.size_bytes, printable(box.name), box.address, *indexes])
    return {
        "title": printable(memory.title),
        "stepName": memory.step_name,
        "firstStep": memory.first_step,
        "lastStep": memory.last_step,
        "top": memory.top,
        "peakStep": memory.peak_step,
        "peakBytes": memory.peak_bytes,
        "curve": memory.curve,
        "curveLeads": memory.curve_leads,
        "curveTop": memory.curve_top,
        "limits": [{"name": each.name, "size": each.size_bytes, "onCurve": each.on_curve} for each in memory.limits],
        "boxes": boxes,
        "colourings": [
            {"legend": [[printable(name), colour] for name, colour in each.legend.items()], "ofBoxes": each.of_boxes}
            for each in colourings
        ],
        "conflicts": [
            {
                "first": mark.first_step,
                "last": mark.last_step,
                "y": mark.y,
                "size": mark.size_bytes,
                "problem": printable(mark.problem),
                "step": mark.step,
                "isError": bool(mark.is_error),
                "boxes": [positions[each] for each in (mark.tensor_id, mark.other_tensor_id) if each in positions],
            }
            for mark in memory.conflicts
        ],
    }
