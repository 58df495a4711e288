"""Lines for a terminal of a given width, or of Markdown: prose, bars and columns."""

import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence

from ..text import printable
from ..units import divide_up
from . import text_table
from .tables import markdown_table, markdown_text

_WIDEST_NAME = 40
# What would make a paragraph a heading, a list or a rule.
_BLOCK_MARK = re.compile(r"^(\d*)([#+\-=.)])")


def shortened(name: str) -> str:
    """A long name would push the columns after it off the screen. A line's number is at its end."""
    return name if len(name) <= _WIDEST_NAME else f"{name[: _WIDEST_NAME - 14]}...{name[-11:]}"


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

    def heading(self, text: str) -> list[str]:
        """The first line of a section."""
        return self.wrap(text)

    def item(self, text: str, follow_up: str, *, is_fault: bool) -> list[str]:
        """An entry of a list, with a second line."""
        return self.wrap(text, "  ! " if is_fault else "  - ") + self.wrap(follow_up, "    ")

    def verbatim(self, text: str, lead: str) -> list[str]:
        """A drawing, or something to paste, which is never wrapped."""
        return [(lead + printable(text)).rstrip()]

    def share(self, part: int, whole: int, cells: int = 12) -> str:
        """A bar and its percentage."""
        return f"{self.bar(part, whole, cells)} {100 * part / (whole or 1):3.0f}%"

    def bar(self, part: int, whole: int, cells: int) -> str:
        """A share, rounded down."""
        filled = min(cells, cells * part // whole) if whole else 0
        return self.full * filled + self.empty * (cells - filled)

    def curve(self, values: Sequence[int], cells: int) -> str:
        """Heights against the largest value, rounded up so that nothing above zero is blank."""
        top = max(values, default=0) or 1
        starts = [column * len(values) // cells for column in range(cells + 1)]
        # Where there are more values than cells, a cell shows its highest, so that no peak is lost.
        highest = (max(values[start : max(end, start + 1)]) for start, end in itertools.pairwise(starts))
        heights = (divide_up(8 * value, top) for value in highest)
        return "".join(self.levels[max(0, height)] for height in heights).rstrip()

    def columns(self, header: Sequence[str], rows: list[list[str]], lead: str) -> Iterator[str]:
        """The first column is a figure. A screen gets no header, and the cells that do not fit go below their row."""
        rows = [list(map(printable, row)) for row in rows]
        widths = [max(text_table.length(row[index]) for row in rows) for index in range(len(rows[0]))] if rows else []
        while len(widths) > 1 and len(lead) + sum(width + 2 for width in widths if width) - 2 > self.width:
            widths.pop()
        for row in rows:
            figure, indent = lead + row[0].rjust(widths[0]), " " * (len(lead) + widths[0])
            beside = zip(row[1:], widths[1:], strict=False)
            lines = ["  ".join(cell + " " * (size - text_table.length(cell)) for cell, size in beside if size)]
            if rest := list(filter(None, row[len(widths) :])):
                lines = [*filter(str.strip, lines), *text_table.flowed(rest, self.width - len(indent) - 2)]
            for number, line in enumerate(lines):
                yield f"{indent if number else figure}  {line}".rstrip()


class MarkdownCanvas(Canvas):
    """Makes the same lines as paragraphs and tables, which the reader's viewer wraps."""

    def wrap(self, text: str, lead: str = "") -> list[str]:
        """A paragraph."""
        return ["", _prose(f"{lead.strip()} {text}"), ""]

    def heading(self, text: str) -> list[str]:
        """Of the third level, to fit under the headings of a pull request's comment."""
        return ["", f"### {_prose(text)}", ""]

    def item(self, text: str, follow_up: str, *, is_fault: bool) -> list[str]:
        """A bullet."""
        return [f"- {'**Fault:** ' if is_fault else ''}{_prose(f'{text} {follow_up}')}"]

    def verbatim(self, text: str, lead: str) -> list[str]:
        """A line of an indented block of code, which nothing in the text can end."""
        return [f"    {lead.lstrip()}{printable(text)}".rstrip()]

    def columns(self, header: Sequence[str], rows: list[list[str]], lead: str) -> Iterator[str]:
        """A table of the columns that hold anything."""
        kept = [index for index in range(len(header)) if any(row[index] for row in rows)]
        if kept:
            lines = [[printable(row[index]) for index in kept] for row in (header, *rows)]
            yield from ("", markdown_table(lines, [index == 0 for index in kept]))


def _prose(text: str) -> str:
    escaped = markdown_text(printable(text).strip())
    is_figure = re.match(r"\d+\.\d", escaped)
    return escaped if is_figure else _BLOCK_MARK.sub(r"\1\\\2", escaped)
