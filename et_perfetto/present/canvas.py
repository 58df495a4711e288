"""Lines of text for a terminal of a given width: wrapped prose, bars and columns."""

import textwrap
from collections.abc import Iterator, Sequence

from ..text import printable
from ..units import divide_up


class Canvas:
    """Makes lines that fit `width`. Without `unicode`, bars are drawn in ASCII."""

    def __init__(self, width: int, unicode: bool) -> None:
        self.width = width
        self.levels, self.full, self.empty = (" ▁▂▃▄▅▆▇█", "█", "░") if unicode else (" _.,-=+*#", "#", ".")

    def wrap(self, text: str, lead: str = "") -> list[str]:
        """Prose, whose later lines are indented as far as `lead` is long."""
        follow = " " * (len(lead) or 2)
        return textwrap.wrap(
            printable(text), self.width, initial_indent=lead, subsequent_indent=follow, break_on_hyphens=False
        )

    def bar(self, part: int, whole: int, cells: int) -> str:
        """A share, rounded down."""
        filled = min(cells, cells * part // whole) if whole else 0
        return self.full * filled + self.empty * (cells - filled)

    def curve(self, values: Sequence[int], cells: int) -> str:
        """Heights against the largest value, rounded up so that nothing above zero is blank."""
        top = max(values, default=0) or 1
        heights = (divide_up(8 * values[column * len(values) // cells], top) for column in range(cells))
        return "".join(self.levels[max(0, height)] for height in heights).rstrip()

    def columns(self, rows: list[list[str]], lead: str) -> Iterator[str]:
        """The first column is a figure. Columns that do not fit are dropped from the right."""
        rows = [list(map(printable, row)) for row in rows]
        widths = [max(len(row[index]) for row in rows) for index in range(len(rows[0]))] if rows else []
        while len(widths) > 2 and len(lead) + sum(width + 2 for width in widths if width) - 2 > self.width:
            widths.pop()
        for row in rows:
            cells = [row[0].rjust(widths[0])] + [
                cell.ljust(size) for cell, size in zip(row[1:], widths[1:], strict=False) if size
            ]
            line = (lead + "  ".join(cells)).rstrip()
            yield line if len(line) <= self.width else line[: self.width - 3] + "..."
