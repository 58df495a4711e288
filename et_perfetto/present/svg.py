"""The memory map as a static SVG."""

from typing import Any

from ..errors import InputError
from ..query.session import Session
from . import map_data, templating
from .map_data import COLOURINGS, PALETTE, ArenaMap

_LEFT, _WIDTH, _MAP_HEIGHT, _CURVE_HEIGHT = 76, 1000, 300, 56
_PANEL_HEIGHT = 470
_CHARACTER_WIDTH = 6.4


def render(session: Session, budgets: dict[int, int], colour_by: str) -> str:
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


def _ticks(span: int, steps: tuple[int, ...], base: int, most: int) -> int:
    scale = 1
    while span / (scale * steps[-1]) > most:
        scale *= base
    return next(scale * step for step in steps if span / (scale * step) <= most)


def _panel(arena: ArenaMap, colours: dict[str, int], colour_by: str) -> dict[str, Any]:
    steps = arena.last_step - arena.first_step + 1

    def x(step: float) -> float:
        return round((step - arena.first_step) * _WIDTH / steps, 2)

    def y(offset: int) -> float:
        return round(_MAP_HEIGHT * (1 - offset / arena.top), 2)

    def rectangle(first: int, last: int, offset: int, size: int) -> tuple[float, float, float, float]:
        width, height = x(last + 1) - x(first), y(offset) - y(offset + size)
        return x(first), y(offset + size), round(max(width, 0.5), 2), round(max(height, 0.5), 2)

    boxes = []
    for box in arena.boxes:
        frame = rectangle(*box[:4])
        fits = frame[3] > 13 and frame[2] > _CHARACTER_WIDTH * len(box.name) + 6
        colour = PALETTE[colours.get(map_data.group(box, colour_by), -1)]
        boxes.append((frame, colour, box, fits, box.first_step <= arena.peak_step <= box.last_step))
    points = len(arena.curve)
    heights = (_CURVE_HEIGHT * (1 - value / (arena.peak_bytes or 1)) for value in arena.curve)
    return {
        "arena": arena,
        "boxes": boxes,
        "conflicts": [(rectangle(*conflict[:4]), conflict[4]) for conflict in arena.conflicts],
        "peak_x": x(arena.peak_step + 0.5),
        "limits": [
            (label, size, y(size))
            for label, size in (("arena", arena.planned_bytes), ("budget", arena.budget_bytes))
            if size is not None and size <= arena.top
        ],
        "y_ticks": [(size, y(size)) for size in range(0, arena.top + 1, _ticks(arena.top, (1,), 2, 6))],
        "x_ticks": [(step, x(step + 0.5)) for step in range(0, arena.last_step + 1, _ticks(steps, (1, 2, 5), 10, 12))],
        "curve": "".join(f"V{height:.1f}H{(point + 1) * _WIDTH / points:.1f}" for point, height in enumerate(heights)),
    }
