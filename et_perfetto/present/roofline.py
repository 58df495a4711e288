"""Lays out the page's roofline: each layer's rate against its multiply-accumulates per byte, on log scales."""

import math
from typing import NamedTuple

from ..query.work import RooflinePoint
from ..units import format_duration
from .paths import short_location

WIDTH, HEIGHT = 640, 300
LEFT, RIGHT, TOP, BOTTOM = 52, 624, 12, 258
_LEAST_RADIUS, _MOST_RADIUS = 3, 12


class Dot(NamedTuple):
    """Its area follows its time."""

    x: float
    y: float
    radius: float
    limited_by: str
    title: str


class Roofline(NamedTuple):
    """In the picture's own coordinates."""

    dots: list[Dot]
    # From the left, by the ridge, to the right.
    roof: list[tuple[float, float]]
    # Each with its label.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    rate_unit: str


class _LogAxis(NamedTuple):
    """From one power of ten to another."""

    low: int
    high: int
    start: int
    end: int

    @classmethod
    def around(cls, values: list[float], start: int, end: int) -> "_LogAxis":
        return cls(math.floor(math.log10(min(values)) - 0.1), math.ceil(math.log10(max(values)) + 0.1), start, end)

    def at(self, value: float) -> float:
        return round(self.start + (self.end - self.start) * (math.log10(value) - self.low) / (self.high - self.low), 1)

    def ticks(self) -> list[tuple[float, str]]:
        return [(self.at(10.0**power), f"{10.0**power:,g}") for power in range(self.low, self.high + 1)]


def lay_out(points: list[RooflinePoint], time_unit: str | None) -> Roofline | None:
    """None for fewer than two points, since one alone is its own roof."""
    if len(points) < 2 or time_unit is None:
        return None
    best_macs, best_bytes = points[0].best_macs_per_time, points[0].best_bytes_per_time
    ridge = best_macs / best_bytes
    x = _LogAxis.around([ridge, *(each.macs_per_byte for each in points)], LEFT, RIGHT)
    y = _LogAxis.around([each.macs_per_time for each in points], BOTTOM, TOP)
    # The slope enters by the left edge or by the bottom.
    entry = max(10.0**x.low, 10.0**y.low / best_bytes)
    roof = [(x.at(entry), y.at(entry * best_bytes)), (x.at(ridge), y.at(best_macs)), (RIGHT, y.at(best_macs))]
    rate_unit = "GMAC/s" if time_unit == "ns" else f"MACs per {time_unit.removesuffix('s')}"
    dots = []
    for each in points:
        radius = max(_LEAST_RADIUS, round(_MOST_RADIUS * math.sqrt(each.time / points[0].time), 1))
        title = _title(each, time_unit, rate_unit)
        dots.append(Dot(x.at(each.macs_per_byte), y.at(each.macs_per_time), radius, each.limited_by, title))
    return Roofline(dots, roof, x.ticks(), y.ticks(), rate_unit)


def _title(point: RooflinePoint, time_unit: str, rate_unit: str) -> str:
    place = f"step {point.step:,}" + ("" if point.layer is None else f", layer {point.layer:,}")
    line = f" at {short_location(point.source)}" if point.source else ""
    return (
        f"{point.operator}{line} ({place}): {format_duration(point.time, time_unit)}, {point.macs_per_time:.3g} "
        f"{rate_unit}; {point.percent_of_best:.0f}% of the best rate of {point.limited_by}"
    )
