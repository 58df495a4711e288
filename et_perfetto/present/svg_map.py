"""One memory map in pixels, for the SVG and for a page whose scripts do not run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..query.maps import Box, ConflictMark
from ..text import printable
from . import map_colours
from .map_colours import PALETTE, TEXT_COLOURS
from .map_data import Limit, MemoryMap

LEFT, WIDTH, RIGHT = 84, 1000, 140
LINE_HEIGHT = 16
# Of the 11 px monospaced font that the labels use, so that their widths are known without a browser.
CHARACTER_WIDTH = 6.7
_MAP_HEIGHT, _CURVE_HEIGHT, _CURVE_GAP = 300, 70, 18
_LABEL_HEIGHT = 13
_LONGEST_GROUP = 60


class Rectangle(NamedTuple):
    """In pixels, from the top left corner of the map."""

    x: float
    y: float
    width: float
    height: float

    def meets(self, other: "Rectangle") -> bool:
        """Whether the two share any area."""
        across = self.x < other.x + other.width and other.x < self.x + self.width
        return across and self.y < other.y + other.height and other.y < self.y + self.height


class _Label(NamedTuple):
    frame: Rectangle
    text: str
    # None for the mark of a conflict.
    colour: str | None


class _Swatch(NamedTuple):
    x: float
    y: float
    colour: str
    text: str


class _LimitLine(NamedTuple):
    limit: Limit
    y: float
    # Apart from `y` where two lines are close.
    label_y: float


def columns_of(text: str) -> int:
    """How many characters wide the text can be. Outside ASCII, one may take the room of two."""
    return len(text) + sum(not character.isascii() for character in text)


def _tick_spacing(span: int, steps: tuple[int, ...], base: int, most: int) -> int:
    """The least of `steps` times a power of `base` that cuts the span into at most `most` parts."""
    scale = 1
    while span / (scale * steps[-1]) > most:
        scale *= base
    return next(scale * step for step in steps if span / (scale * step) <= most)


@dataclass
class Panel:
    """What templates/map_panel.svg draws: a legend, the map, and the curve of live bytes."""

    memory: MemoryMap
    legend: list[_Swatch]
    # Indexes into the palette, in the order of the boxes.
    colours: list[int]

    left, width, whole_width = LEFT, WIDTH, LEFT + WIDTH + RIGHT

    def __post_init__(self) -> None:
        # These heights are from the top of the map. `top` and `bottom` take in the curve.
        self.curve_top = -_CURVE_GAP - _CURVE_HEIGHT if self.memory.curve_leads else _MAP_HEIGHT + _CURVE_GAP
        self.curve_bottom = self.curve_top + _CURVE_HEIGHT
        self.top, self.bottom = min(0, self.curve_top), max(_MAP_HEIGHT, self.curve_bottom)
        scale = _MAP_HEIGHT / self.memory.top
        self.frames = [self._frame(box, scale) for box in self.memory.boxes]
        self.conflicts = [(self._frame(mark, scale), mark) for mark in self.memory.conflicts]

    @property
    def map_top(self) -> float:
        """Below the legend, the label of the peak, and a curve that leads."""
        return (self.legend[-1].y if self.legend else 0) + 40 - self.top

    @property
    def height(self) -> float:
        """Of the whole panel."""
        return self.map_top + self.bottom + 24

    def x(self, step: float) -> float:
        """Where a step begins."""
        memory = self.memory
        return round((step - memory.first_step) * WIDTH / (memory.last_step - memory.first_step + 1), 2)

    def _frame(self, area: Box | ConflictMark, scale: float) -> Rectangle:
        """Never so thin that it disappears. `scale` is in pixels for a byte."""
        left = self.x(area.first_step)
        width, height = self.x(area.last_step + 1) - left, area.size_bytes * scale
        y = _MAP_HEIGHT - area.y * scale - height
        return Rectangle(left, round(y, 2), round(max(width, 0.5), 2), round(max(height, 0.5), 2))

    def boxes(self) -> Iterator[tuple[Rectangle, str, Box, bool]]:
        """Each with its colour, and whether it is live at the peak."""
        for frame, colour, box in zip(self.frames, self.colours, self.memory.boxes, strict=True):
            yield frame, PALETTE[colour], box, box.first_step <= self.memory.peak_step <= box.last_step

    def outlines(self) -> dict[str, str]:
        """The same as one path for each colour, to whole pixels, which stays small however many tensors there are."""
        paths: dict[str, dict[tuple[int, ...], None]] = defaultdict(dict)
        for frame, colour in zip(self.frames, self.colours, strict=True):
            # A pixel less, which parts it from its neighbours.
            width, height = max(1, round(frame.width) - 1), max(1, round(frame.height) - 1)
            paths[PALETTE[colour]][round(frame.x), round(frame.y), width, height] = None
        return {colour: "".join(f"M{x} {y}h{w}v{h}h-{w}z" for x, y, w, h in path) for colour, path in paths.items()}

    def labels(self) -> list[_Label]:
        """Conflicts, then names that fit their boxes. One that would print over another, or a line, is left out."""
        wanted = []
        for frame, _ in self.conflicts:
            width = CHARACTER_WIDTH * len("conflict")
            x, y = min(frame.x + 4, WIDTH - width), max(0, frame.y + frame.height - _LABEL_HEIGHT - 2)
            wanted.append(_Label(Rectangle(x, y, width, _LABEL_HEIGHT), "conflict", None))
        for frame, colour, box in zip(self.frames, self.colours, self.memory.boxes, strict=True):
            if frame.height > _LABEL_HEIGHT + 1 and frame.width > 3 * CHARACTER_WIDTH:
                name = printable(box.name)
                place = Rectangle(frame.x + 3, frame.y + 1, CHARACTER_WIDTH * columns_of(name), _LABEL_HEIGHT)
                if place.width + 6 < frame.width:
                    wanted.append(_Label(place, name, TEXT_COLOURS[colour]))
        kept: list[_Label] = []
        taken = [Rectangle(0, line.y, WIDTH, 0) for line in self.lines()]
        for label in wanted:
            if not any(map(label.frame.meets, taken)):
                kept.append(label)
                taken.append(label.frame)
        return kept

    def lines(self) -> list[_LimitLine]:
        """The limits, from the top down."""
        found: list[_LimitLine] = []
        for y, limit in sorted((self._height_of(limit), limit) for limit in self.memory.limits):
            found.append(_LimitLine(limit, y, max(y, found[-1].label_y + LINE_HEIGHT) if found else y))
        return found

    def _height_of(self, limit: Limit) -> float:
        if limit.on_curve:
            return round(self.curve_bottom - _CURVE_HEIGHT * limit.size_bytes / self.memory.curve_top, 2)
        return round(_MAP_HEIGHT * (1 - limit.size_bytes / self.memory.top), 2)

    def size_ticks(self) -> list[tuple[int, float]]:
        """Each size with its y."""
        top = self.memory.top
        sizes = range(0, top + 1, _tick_spacing(top, (1,), base=2, most=6))
        return [(size, round(_MAP_HEIGHT * (1 - size / top), 2)) for size in sizes]

    def step_ticks(self) -> list[tuple[int, float]]:
        """Each step with the x of its middle."""
        first, last = self.memory.first_step, self.memory.last_step
        spacing = _tick_spacing(last - first + 1, (1, 2, 5), base=10, most=12)
        return [(step, self.x(step + 0.5)) for step in range(0, last + 1, spacing) if step >= first]

    def curve(self) -> str:
        """A path with at most a point for each pixel, which is the highest of those that it stands for."""
        values, scale = self.memory.curve, _CURVE_HEIGHT / self.memory.curve_top
        points = min(len(values), WIDTH)
        moves = []
        for point in range(points):
            highest = max(values[point * len(values) // points : (point + 1) * len(values) // points])
            moves.append(f"V{self.curve_bottom - highest * scale:.1f}H{(point + 1) * WIDTH / points:.1f}")
        return f"M0 {self.curve_bottom}{''.join(moves)}V{self.curve_bottom}Z"


def panel(memory: MemoryMap, colouring: str) -> Panel:
    """Lays out one map. Its legend wraps to the map's width."""
    colours = map_colours.choose(memory, colouring)
    legend, x, y = [], 0.0, 0
    for name, colour in colours.legend.items():
        text = printable(name)
        text = text if len(text) <= _LONGEST_GROUP else f"…{text[1 - _LONGEST_GROUP :]}"
        width = 28 + CHARACTER_WIDTH * columns_of(text)
        if x and x + width > WIDTH:
            x, y = 0, y + LINE_HEIGHT
        legend.append(_Swatch(round(x, 1), y, PALETTE[colour], text))
        x += width
    return Panel(memory, legend, colours.of_boxes)
