"""The memory map as a static SVG."""

from typing import NamedTuple

from ..errors import InputError
from ..query.session import Session
from . import map_data, templating
from .map_data import COLOURINGS, PALETTE, ArenaMap, Box, ConflictMark

_LEFT, _WIDTH, _MAP_HEIGHT, _CURVE_HEIGHT = 76, 1000, 300, 56
_PANEL_HEIGHT = 470
_CHARACTER_WIDTH = 6.4


class _Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class _DrawnBox(NamedTuple):
    frame: _Rectangle
    colour: str
    box: Box
    name_fits: bool
    at_peak: bool


class _Limit(NamedTuple):
    """A line across the map: the arena's size, or a budget."""

    size_bytes: int
    y: float
    is_budget: bool


class _Tick(NamedTuple):
    value: int
    position: float


class _Panel(NamedTuple):
    """One arena, in pixels."""

    arena: ArenaMap
    boxes: list[_DrawnBox]
    conflicts: list[tuple[_Rectangle, str]]
    peak_x: float
    limits: list[_Limit]
    y_ticks: list[_Tick]
    x_ticks: list[_Tick]
    curve: str


def render(session: Session, budgets: dict[int, int], colour_by: str) -> str:
    """One panel per arena, with a line for each of `budgets`, which are by mem_id."""
    if colour_by not in COLOURINGS:
        raise InputError(f"The map cannot be coloured by {colour_by!r}. Choose one of {', '.join(COLOURINGS)}.")
    maps = map_data.build(session, budgets)
    colours = map_data.legend(maps, colour_by)
    legend, x = [], 0.0
    for name, index in colours.items():
        label = name if len(name) <= 18 else f"…{name[-17:]}"
        legend.append((x, PALETTE[index], label))
        x += 26 + _CHARACTER_WIDTH * len(label)
    return templating.render(
        "map.svg",
        panels=[_panel(arena, colours, colour_by) for arena in maps],
        legend=legend,
        left=_LEFT,
        width=_WIDTH,
        map_height=_MAP_HEIGHT,
        curve_height=_CURVE_HEIGHT,
        panel_height=_PANEL_HEIGHT,
    )


def _tick_spacing(span: int, steps: tuple[int, ...], base: int, most: int) -> int:
    """The least of `steps` times a power of `base` that cuts the span into at most `most` parts."""
    scale = 1
    while span / (scale * steps[-1]) > most:
        scale *= base
    return next(scale * step for step in steps if span / (scale * step) <= most)


def _panel(arena: ArenaMap, colours: dict[str, int], colour_by: str) -> _Panel:
    steps = arena.last_step - arena.first_step + 1

    def x(step: float) -> float:
        return round((step - arena.first_step) * _WIDTH / steps, 2)

    def y(offset: int) -> float:
        return round(_MAP_HEIGHT * (1 - offset / arena.top), 2)

    def rectangle(area: Box | ConflictMark) -> _Rectangle:
        left, top = x(area.first_step), y(area.y + area.size_bytes)
        width, height = x(area.last_step + 1) - left, y(area.y) - top
        return _Rectangle(left, top, round(max(width, 0.5), 2), round(max(height, 0.5), 2))

    def drawn(box: Box) -> _DrawnBox:
        frame = rectangle(box)
        return _DrawnBox(
            frame,
            PALETTE[map_data.colour(box, colour_by, colours)],
            box,
            name_fits=frame.height > 13 and frame.width > _CHARACTER_WIDTH * len(box.name) + 6,
            at_peak=box.first_step <= arena.peak_step <= box.last_step,
        )

    points = len(arena.curve)
    heights = (_CURVE_HEIGHT * (1 - value / (arena.peak_bytes or 1)) for value in arena.curve)
    ticked_sizes = range(0, arena.top + 1, _tick_spacing(arena.top, (1,), base=2, most=6))
    ticked_steps = range(0, arena.last_step + 1, _tick_spacing(steps, (1, 2, 5), base=10, most=12))
    return _Panel(
        arena=arena,
        boxes=[drawn(box) for box in arena.boxes],
        conflicts=[(rectangle(conflict), conflict.problem) for conflict in arena.conflicts],
        peak_x=x(arena.peak_step + 0.5),
        limits=[
            _Limit(size, y(size), is_budget)
            for size, is_budget in ((arena.planned_bytes, False), (arena.budget_bytes, True))
            if size is not None and size <= arena.top
        ],
        y_ticks=[_Tick(size, y(size)) for size in ticked_sizes],
        x_ticks=[_Tick(step, x(step + 0.5)) for step in ticked_steps],
        curve="".join(f"V{height:.1f}H{(point + 1) * _WIDTH / points:.1f}" for point, height in enumerate(heights)),
    )
