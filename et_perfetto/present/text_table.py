"""Lays a table out as text. In a narrow window it wraps, and nothing is cut or left out."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ..units import divide_up

_GAP = "  "
# A column of text gets at least the first width, and a long text up to the second, so that it takes a few lines only.
_NARROWEST_TEXT, _NARROWEST_PROSE, _FEW_LINES = 16, 30, 3
# A text up to this long is a name, which is better moved to the next part of the table than wrapped.
_LONGEST_NAME = 40
# Where a line may end, best first: at a space, between the parts of a name, and anywhere.
_BREAKS = (re.compile(r"(?<= )(?! )"), re.compile(r"(?<=[_/\\])|(?<=::)|(?<=[.,])(?=\D)|(?=\[)"), re.compile("(?<=.)"))


def length(text: str) -> int:
    """In a terminal's cells."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def wrapped(text: str, width: int) -> list[str]:
    """A word is broken only if it is longer than a line."""
    return [text] if length(text) <= width else _filled(list(_pieces(text, width)), width)


def _pieces(text: str, width: int, level: int = 0) -> Iterator[str]:
    for piece in filter(None, _BREAKS[level].split(text)):
        if length(piece.rstrip()) <= width or level + 1 == len(_BREAKS):
            yield piece
        else:
            yield from _pieces(piece, width, level + 1)


def _filled(pieces: Sequence[str], width: int) -> list[str]:
    lines = [""]
    for piece in pieces:
        if lines[-1].strip() and length((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]


def flowed(cells: Sequence[str], width: int) -> list[str]:
    """Cells side by side, as many to a line as fit."""
    return _filled([line + _GAP for cell in cells for line in wrapped(cell, width)], width)


class _Column(NamedTuple):
    head: str
    cells: list[str]
    is_numeric: bool
    # Its width with nothing wrapped, with only its head wrapped, and with its text wrapped too. Numbers never wrap.
    widths: tuple[int, int, int]


def _column(head: str, cells: list[str], is_numeric: bool, room: int | None) -> _Column:
    whole = max(map(length, cells), default=0)
    prose = max(_NARROWEST_TEXT, min(_NARROWEST_PROSE, divide_up(whole, _FEW_LINES)))
    least = whole if is_numeric else min(whole, prose, room or prose)
    head_part = min(max(map(length, _BREAKS[1].split(head))), _NARROWEST_TEXT)
    return _Column(head, cells, is_numeric, (max(whole, length(head)), max(whole, head_part), max(least, head_part)))


def lines(header: list[str], rows: list[list[str]], numeric: list[bool], width: int | None, sums: int) -> Iterator[str]:
    """The last `sums` rows begin with a label.

    If wrapping is not enough, the table continues below with its further columns, and its rows get numbers.
    """
    cells = [[row[index] for row in rows] for index in range(len(header))]
    columns = [_column(*each, width) for each in zip(header, cells, numeric, strict=True)]
    if not width or _span([each.widths[-1] for each in columns]) <= width:
        yield from _laid_out(columns, width)
        return
    plain = len(rows) - sums
    numbers = _column("#", [*map(str, range(1, plain + 1)), *cells[0][plain:]], True, width)
    cells[0][plain:] = [""] * sums
    room = max(1, width - numbers.widths[0] - len(_GAP))
    columns = [_column(*each, room) for each in zip(header, cells, numeric, strict=True)]
    for index, part in enumerate(_parts(columns, room)):
        yield from [""] * bool(index)
        yield from _laid_out([numbers, *part], width)


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _parts(columns: list[_Column], room: int) -> list[list[_Column]]:
    """As many neighbours in each as have room."""

    def wanted(column: _Column) -> int:
        _, unwrapped, least = column.widths
        return unwrapped if unwrapped <= _LONGEST_NAME else least

    parts = [columns[:1]]
    for column in columns[1:]:
        if _span([*map(wanted, parts[-1]), wanted(column)]) > room:
            parts.append([])
        parts[-1].append(column)
    return parts


def _fitted(columns: list[_Column], room: int | None) -> list[int]:
    """Heads wrap before any text does, and the widest text first."""
    widths = [each.widths[0] for each in columns]
    for step in (1, 2):
        while room and _span(widths) > room:
            spare = [index for index, each in enumerate(columns) if widths[index] > each.widths[step]]
            if not spare:
                break
            widths[max(spare, key=widths.__getitem__)] -= 1
    return widths


def _laid_out(columns: list[_Column], room: int | None) -> Iterator[str]:
    widths = _fitted(columns, room)
    heads = [wrapped(each.head, size) for each, size in zip(columns, widths, strict=True)]
    rows = [[[""] * (max(map(len, heads)) - len(head)) + head for head in heads], [["-" * size] for size in widths]]
    rows += (list(map(wrapped, row, widths)) for row in zip(*(each.cells for each in columns), strict=True))
    for row in rows:
        for parts in zip_longest(*row, fillvalue=""):
            gaps = [" " * (size - length(part)) for part, size in zip(parts, widths, strict=True)]
            sides = zip(parts, gaps, columns, strict=True)
            yield _GAP.join(gap + part if each.is_numeric else part + gap for part, gap, each in sides).rstrip()
