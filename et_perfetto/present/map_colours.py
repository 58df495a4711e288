"""Which tensors of a map share a colour."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from ..model.operators import short_name
from ..query.maps import Box
from .map_data import MemoryMap

# Okabe and Ito's palette, which people with any common colour blindness can tell apart. Grey is for the rest.
PALETTE = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#9aa0a6")
GREY = len(PALETTE) - 1
# The colour of text on each.
TEXT_COLOURS = tuple("#fff" if colour == "#0072b2" else "#000" for colour in PALETTE)
COLOURINGS = ("kind", "module", "operator")
_KINDS = {"intermediate": 0, "allocation": 0, "state": 1, "preexisting": 1, "input": 2, "output": 3, "scratch": 4}
# PyTorch's category for a tensor that it could not place.
_NO_CATEGORY = "unknown"


class Colours(NamedTuple):
    """One colouring of one map, as indexes into the palette."""

    legend: dict[str, int]
    # In the order of the map's boxes.
    of_boxes: list[int]


def choose(memory: MemoryMap, colouring: str) -> Colours:
    """Colours go to the groups that matter most: to those with a twentieth of the peak first, and then by area."""
    groups = [_group(box, colouring) for box in memory.boxes]
    at_peak: Counter[str | None] = Counter()
    area: Counter[str | None] = Counter()
    for box, name in zip(memory.boxes, groups, strict=True):
        area[name] += box.size_bytes * (box.last_step - box.first_step + 1)
        if box.first_step <= memory.peak_step <= box.last_step and 20 * box.size_bytes > memory.peak_bytes:
            at_peak[name] += box.size_bytes
    if colouring == "kind" and area.keys() <= set(_KINDS):
        legend = {kind: index for kind, index in _KINDS.items() if kind in area}
    else:
        named = sorted((name for name in area if name is not None), key=lambda n: (-at_peak[n], -area[n], n))
        legend = {name: index for index, name in enumerate(named[:GREY])}
        if len(legend) < len(area):
            legend["(other)" if len(named) > GREY else "(unknown)"] = GREY
    return Colours(legend, [GREY if name is None else legend.get(name, GREY) for name in groups])


def _group(box: Box, colouring: str) -> str | None:
    """The legend's name for the boxes that share this one's colour. None when the trace does not tell."""
    if colouring == "module":
        return None if box.module is None else _of_any_layer(box.module)
    if colouring == "operator" and box.operator:
        return short_name(box.operator)
    return None if box.kind == _NO_CATEGORY else box.kind


@lru_cache(maxsize=4096)
def _of_any_layer(module: str) -> str:
    """`layers.3.attention` is `layers.*.attention`, so that the same part of every layer gets one colour."""
    return re.sub(r"(?<![^.])\d+(?![^.])", "*", module) or "(top level)"
