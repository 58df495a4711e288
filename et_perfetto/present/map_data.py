"""The geometry and colours of the memory map, shared by the page and the SVG."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..analysis.plan.packing import Block, pack
from ..model.operators import short_name
from ..query import overview
from ..query.session import Session
from .summary import arena_title, peak_place

# Okabe and Ito's palette, which people with any common colour blindness can tell apart. Grey is for the rest.
PALETTE = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#9aa0a6")
COLOURINGS = ("kind", "module", "operator")
_KINDS = {"intermediate": 0, "allocation": 0, "state": 1, "preexisting": 1, "input": 2, "output": 3, "scratch": 4}
_MOST_STACKED = 50_000
_CURVE_POINTS = 20_000


class Box(NamedTuple):
    first_step: int
    last_step: int
    # Where it is drawn: its offset, unless the axis says otherwise.
    y: int
    size_bytes: int
    name: str
    shape: str | None
    dtype: str | None
    kind: str
    module: str | None
    operator: str | None
    source: str | None
    # As text, because JavaScript would round a large one.
    address: str | None


@dataclass
class ArenaMap:
    title: str
    axis: str
    first_step: int
    last_step: int
    top: int
    planned_bytes: int | None
    budget_bytes: int | None
    peak_bytes: int
    peak_step: int
    peak_place: str
    boxes: list[Box]
    curve: list[int]
    # (step, the last step of both, y, bytes, what is wrong)
    conflicts: list[tuple[int, int, int, int, str]]


def build(session: Session, budgets: dict[int, int]) -> list[ArenaMap]:
    return [
        _arena(session, arena, budgets.get(arena["mem_id"]))
        for arena in overview.arenas(session)
        if arena["peak_step"] is not None
    ]


def _arena(session: Session, arena: dict[str, Any], budget: int | None) -> ArenaMap:
    planned = arena["planned_bytes"]
    address = "'%,d'" if planned is not None else "'0x%x'"
    rows = session.query(
        f"""SELECT first_step, last_step, t.offset, size_bytes, name, shape, dtype, coalesce(category, kind), module,
          operator, source, iif(t.offset IS NULL, NULL, printf({address}, t.offset))
        FROM et_tensors AS t WHERE arena_id = {arena["arena_id"]} AND size_bytes > 0"""
    ).rows
    boxes, axis = [Box(*row) for row in rows], "offset"
    if planned is None:
        # The heap scatters a CPU's blocks, which hides what the peak is made of.
        stack_all = arena["arena"] == "cpu" and len(boxes) <= _MOST_STACKED
        boxes, axis = _close_gaps(boxes, stack_all)
    conflicts = session.query(
        f"""SELECT c.step, min(t.last_step, coalesce(o.last_step, t.last_step)),
          iif(o.id IS NULL, t.offset + t.size_bytes - c.overlap_bytes, max(t.offset, o.offset)),
          c.overlap_bytes, c.problem
        FROM et_conflicts AS c CROSS JOIN et_tensors AS t ON t.id = c.tensor_id
        LEFT JOIN et_tensors AS o ON o.id = c.other_tensor_id WHERE c.arena_id = {arena["arena_id"]}"""
    ).rows
    top = max([1, planned or 0, arena["peak_live_bytes"], *(box.y + box.size_bytes for box in boxes)])
    return ArenaMap(
        arena_title(arena),
        axis,
        arena["first_step"],
        arena["last_step"],
        # A budget far above the arena would flatten the picture; its figure is still shown.
        max(top, budget) if budget and budget <= 2 * top else top,
        planned,
        budget,
        arena["peak_live_bytes"],
        arena["peak_step"],
        peak_place(arena),
        boxes,
        overview.curve(session, arena, _CURVE_POINTS),
        conflicts,
    )


def _close_gaps(boxes: list[Box], stack_all: bool) -> tuple[list[Box], str]:
    """Real addresses are far apart, so ranges that nothing ever uses are cut out."""
    placed = []
    top = reached = 0
    for box in sorted((box for box in boxes if box.address and not stack_all), key=lambda box: box.y):
        y = top - max(0, reached - box.y)
        placed.append(box._replace(y=y))
        top, reached = max(top, y + box.size_bytes), max(reached, box.y + box.size_bytes)
    loose = [box for box in boxes if stack_all or not box.address]
    offsets = pack([Block(box.size_bytes, box.first_step, box.last_step) for box in loose]).offsets
    axis = "address, without the ranges never used" if placed else "bytes, stacked for display and not by address"
    return placed + [box._replace(y=top + offset) for box, offset in zip(loose, offsets, strict=True)], axis


def group(box: Box, colouring: str) -> str:
    if colouring == "operator":
        return short_name(box.operator) if box.operator else box.kind
    if colouring == "module":
        # The same part of every layer gets one colour.
        return "(unknown)" if box.module is None else re.sub(r"(?<![^.])\d+(?![^.])", "*", box.module) or "(top level)"
    return box.kind


def legend(maps: list[ArenaMap], colouring: str) -> dict[str, int]:
    """Indexes into the palette, for the groups that matter most: at a peak first, then by area."""
    at_peak: Counter[str] = Counter()
    area: Counter[str] = Counter()
    for arena in maps:
        for box in arena.boxes:
            name = group(box, colouring)
            area[name] += box.size_bytes * (box.last_step - box.first_step + 1)
            if box.first_step <= arena.peak_step <= box.last_step and 20 * box.size_bytes > arena.peak_bytes:
                at_peak[name] += box.size_bytes
    if colouring == "kind" and area.keys() <= set(_KINDS):
        return {kind: index for kind, index in _KINDS.items() if kind in area}
    ranked = sorted(area, key=lambda name: (-at_peak[name], -area[name], name))
    chosen = [name for name in ranked if name not in ("unknown", "(unknown)")][: len(PALETTE) - 1]
    colours = {name: index for index, name in enumerate(chosen)}
    return colours if len(chosen) == len(ranked) else {**colours, "other": len(PALETTE) - 1}
