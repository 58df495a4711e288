"""The memory maps as one static SVG, under the verdict of `check`."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError
from ..query.budgets import Budgets
from ..query.session import Session
from ..query.status import CheckRow, Policy
from ..text import printable
from ..units import count_of, format_exact_size
from . import map_data, svg_map, templating, verdicts
from .map_colours import COLOURINGS
from .map_data import MemoryMap

_MARGIN = 16
# The prose is monospaced too, so that it can be wrapped by counting.
_CHARACTER_WIDTH = 0.61


class _Prose(NamedTuple):
    """One line of prose."""

    text: str
    font_size: int
    is_bold: bool
    # A status of `check`, which gives it its colour.
    status: str | None
    y: float


class _Sheet:
    """Stacks prose and maps from the top down."""

    def __init__(self) -> None:
        self.height: float = _MARGIN
        self.texts: list[_Prose] = []
        self.panels: list[tuple[float, svg_map.Panel]] = []

    def write(self, text: str, *, is_heading: bool = False, status: str | None = None) -> None:
        font_size = 14 if is_heading else 12
        for line in _wrapped(printable(text), font_size):
            self.height += font_size + 6
            self.texts.append(_Prose(line, font_size, is_heading, status, self.height - 4))

    def draw(self, panel: svg_map.Panel) -> None:
        self.panels.append((self.height + 8, panel))
        self.height += 8 + panel.height

    def skip(self) -> None:
        self.height += _MARGIN


def _wrapped(text: str, font_size: int) -> list[str]:
    room = (svg_map.Panel.whole_width - 2 * _MARGIN) / (_CHARACTER_WIDTH * font_size)
    return textwrap.wrap(text, int(room if text.isascii() else room / 2), break_on_hyphens=False)


def render(session: Session, budgets: Budgets, policy: Policy, colour_by: str) -> str:
    """A panel for each arena, for the largest workspace, and for every workspace that is over its budget."""
    if colour_by not in COLOURINGS:
        raise InputError(f"The map cannot be coloured by {colour_by!r}. Choose one of {', '.join(COLOURINGS)}.")
    checked = verdicts.shown(session, budgets, policy)
    headline = verdicts.headline(session, policy, checked.rows)
    return draw(map_data.build(session, checked), headline, checked.rows, colour_by)


def draw(
    maps: list[MemoryMap], headline: str = "", checked: Sequence[CheckRow] = (), colour_by: str = COLOURINGS[0]
) -> str:
    """The picture of maps that are already built."""
    sheet = _Sheet()
    if checked:
        sheet.write(headline, is_heading=True, status=checked[0].status)
        for line in map(verdicts.line, checked):
            sheet.write(f"{line.row.status}, {line.subject}: {line.text}", status=line.row.status)
        sheet.skip()
    shown = map_data.leading(maps, arenas=len(maps), workspaces=1)
    for memory in shown:
        sheet.write(_heading(memory), is_heading=True)
        if memory.verdict:
            margin = verdicts.margin(memory.verdict, memory.needed_bytes)
            sheet.write(margin, is_heading=True, status=memory.verdict.status)
        if memory.sharing:
            sheet.write(f"It lies in {memory.sharing}.")
        sheet.write(f"The peak is at {memory.peak_place}. Up: {memory.axis}. Across: {memory.step_name}s.")
        sheet.draw(svg_map.panel(memory, colour_by))
        sheet.skip()
    if not maps:
        sheet.write("No arena holds any tensor.")
    if unshown := len(maps) - len(shown):
        sheet.write(f"The HTML page also maps {count_of(unshown, 'more workspace')}, none of them larger.")
    return templating.render("map.svg", sheet=sheet, margin=_MARGIN, width=svg_map.Panel.whole_width)


def _heading(memory: MemoryMap) -> str:
    peak = f"{memory.title}: peak {format_exact_size(memory.peak_bytes)}"
    if memory.planned_bytes is None:
        return peak
    return f"{peak} of {format_exact_size(memory.planned_bytes)} {memory.size_basis}"
