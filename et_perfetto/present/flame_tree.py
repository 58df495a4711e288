"""Adds portions up into the frames of a flame graph: modules, then parts, then names."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..query.flames import Portion
from ..text import printable
from .map_colours import GREY

NO_MODULE = "(no module)"
_DEEPEST_MODULE = 32
# Under one part. The smaller ones become one frame.
_MOST_NAMES = 100


@dataclass
class _FlameFrame:
    name: str
    # An index into the palette. A module has none.
    colour: int | None
    amount: int = 0
    # By name and colour, since a module may be called like a part.
    children: dict[tuple[str, int | None], "_FlameFrame"] = field(default_factory=dict)

    def add(self, name: str, colour: int | None, amount: int) -> "_FlameFrame":
        child = self.children.setdefault((name, colour), _FlameFrame(name, colour))
        child.amount += amount
        return child

    def largest_children(self) -> list["_FlameFrame"]:
        children = sorted(self.children.values(), key=lambda child: (-child.amount, child.name))
        if self.colour is None or len(children) <= _MOST_NAMES:
            return children
        rest = children[_MOST_NAMES:]
        return [
            *children[:_MOST_NAMES],
            _FlameFrame(f"({len(rest):,} more)", self.colour, sum(each.amount for each in rest)),
        ]


def tree(title: str, portions: Sequence[Portion], spell: Callable[[int], str]) -> dict[str, Any]:
    """The JSON that flame.js reads. A frame is `[name, amount, the amount in words, colour, children]`."""
    portions = [each for each in portions if each.amount > 0]
    colours = _colours(portions)
    has_modules = any(each.module is not None for each in portions)
    root = _FlameFrame(title, None, sum(each.amount for each in portions))
    for portion in portions:
        frame, colour = root, colours.get(portion.part, GREY)
        for name in _path(portion.module) if has_modules else ():
            frame = frame.add(name, None, portion.amount)
        frame = frame.add(portion.part, colour, portion.amount)
        if portion.name is not None:
            frame.add(portion.name, colour, portion.amount)

    def plain(frame: _FlameFrame) -> list[Any]:
        children = list(map(plain, frame.largest_children()))
        return [printable(frame.name), frame.amount, spell(frame.amount), frame.colour, children]

    legend = [[printable(part), colour] for part, colour in colours.items()]
    if any(each.part not in colours for each in portions):
        legend.append(["(other)", GREY])
    return {"root": plain(root), "legend": legend}


def _path(module: str | None) -> list[str]:
    if module is None:
        return [NO_MODULE]
    return module.split(".", _DEEPEST_MODULE) if module else []


def _colours(portions: Sequence[Portion]) -> dict[str, int]:
    """For the largest parts."""
    amounts: Counter[str] = Counter()
    for portion in portions:
        amounts[portion.part] += portion.amount
    largest = sorted(amounts, key=lambda part: (-amounts[part], part))
    return {part: colour for colour, part in enumerate(largest[:GREY])}
