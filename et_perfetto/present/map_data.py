"""The geometry and colours of the memory map, shared by the page and the SVG."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ..analysis.plan.packing import Block, pack
from ..model.operators import short_name
from ..query import overview
from ..query.overview import ArenaUsage
from ..query.session import Session
from .summary import arena_title, peak_place

# Okabe and Ito's palette, which people with any common colour blindness can tell apart. Grey is for the rest.
PALETTE = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#9aa0a6")
_GREY = len(PALETTE) - 1
COLOURINGS = ("kind", "module", "operator")
_KINDS = {"intermediate": 0, "allocation": 0, "state": 1, "preexisting": 1, "input": 2, "output": 3, "scratch": 4}
# PyTorch's category for a tensor that it could not place.
_NO_CATEGORY = "unknown"
_MOST_STACKED = 50_000
_CURVE_POINTS = 20_000


class Box(NamedTuple):
    """A tensor's rectangle."""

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


class ConflictMark(NamedTuple):
    """The rectangle that marks a conflict. The page's script reads these fields by position."""

    first_step: int
    last_step: int
    y: int
    size_bytes: int
    problem: str


@dataclass
class ArenaMap:
    """All that is drawn for one arena. `axis` says what y means, and `top` is its highest value."""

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
    conflicts: list[ConflictMark]


def build(session: Session, budgets: dict[int, int]) -> list[ArenaMap]:
    """A map of each arena that holds tensors, largest first. `budgets` are by mem_id."""
    return [
        _arena(session, arena, arena.peak_step, budgets.get(arena.mem_id))
        for arena in overview.arenas(session)
        if arena.peak_step is not None
    ]


def _arena(session: Session, arena: ArenaUsage, peak_step: int, budget: int | None) -> ArenaMap:
    is_planned = arena.planned_bytes is not None
    boxes = session.records(Box, "map_boxes", arena_id=arena.arena_id, address_format="%,d" if is_planned else "0x%x")
    axis = "offset"
    if not is_planned:
        # The heap scatters a CPU's blocks, which hides what the peak is made of.
        stack_all = arena.device == "cpu" and len(boxes) <= _MOST_STACKED
        boxes, axis = _close_gaps(boxes, stack_all)
    top = max([1, arena.planned_bytes or 0, arena.peak_live_bytes, *(box.y + box.size_bytes for box in boxes)])
    return ArenaMap(
        title=arena_title(arena),
        axis=axis,
        first_step=arena.first_step,
        last_step=arena.last_step,
        # A budget far above the arena would flatten the picture; its figure is still shown.
        top=max(top, budget) if budget and budget <= 2 * top else top,
        planned_bytes=arena.planned_bytes,
        budget_bytes=budget,
        peak_bytes=arena.peak_live_bytes,
        peak_step=peak_step,
        peak_place=peak_place(arena),
        boxes=boxes,
        curve=overview.curve(session, arena, _CURVE_POINTS),
        conflicts=session.records(ConflictMark, "map_conflicts", arena_id=arena.arena_id),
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


def group(box: Box, colouring: str) -> str | None:
    """The legend's name for the boxes that share this one's colour. None when the trace does not tell."""
    if colouring == "module":
        # The same part of every layer gets one colour.
        return None if box.module is None else re.sub(r"(?<![^.])\d+(?![^.])", "*", box.module) or "(top level)"
    if colouring == "operator" and box.operator:
        return short_name(box.operator)
    return None if box.kind == _NO_CATEGORY else box.kind


def colour(box: Box, colouring: str, colours: dict[str, int]) -> int:
    """The box's index into the palette, given the `legend` of that colouring."""
    name = group(box, colouring)
    return _GREY if name is None else colours.get(name, _GREY)


def legend(maps: list[ArenaMap], colouring: str) -> dict[str, int]:
    """Indexes into the palette, for the groups that matter most: at a peak first, then by area."""
    at_peak: Counter[str | None] = Counter()
    area: Counter[str | None] = Counter()
    for arena in maps:
        for box in arena.boxes:
            name = group(box, colouring)
            area[name] += box.size_bytes * (box.last_step - box.first_step + 1)
            if box.first_step <= arena.peak_step <= box.last_step and 20 * box.size_bytes > arena.peak_bytes:
                at_peak[name] += box.size_bytes
    if colouring == "kind" and area.keys() <= set(_KINDS):
        return {kind: index for kind, index in _KINDS.items() if kind in area}
    ranked = sorted(area, key=lambda name: (-at_peak[name], -area[name], name or ""))
    chosen = [name for name in ranked if name is not None][:_GREY]
    colours = {name: index for index, name in enumerate(chosen)}
    return colours if len(chosen) == len(ranked) else {**colours, "other": _GREY}
