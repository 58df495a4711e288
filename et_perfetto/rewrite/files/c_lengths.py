"""Keeps the C text around an array true when the array's size changes.

Two numbers are certain to be its length: its declared dimension, and the `NAME_len` of `xxd -i`. Those are changed.
Any other number that equals the old size may be a length or a coincidence, so it is refused.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...decoding.flatbuffer import Bytes
from ...errors import FormatError
from ...sources.opening import c_syntax
from ...sources.opening.c_arrays import Declaration
from ...units import divide_up
from . import c_numbers

INSTEAD = "Name a .pte as the output, and make the header from that"

# One number, with any parentheses and casts around it.
_LITERAL = rb"(?:\([A-Za-z_][\w ]{0,40}\)|[ \t(]){0,20}" + c_numbers.INTEGER + rb"[ \t)]{0,20}"
# In each of these, %s stands for a name.
_DIMENSIONS = (
    rb"\b%s\s{0,20}\[" + _LITERAL + rb"\]",
    rb",\s{0,20}" + _LITERAL + rb">\s{0,20}(?:const )?%s\b",
)
_DEFINITIONS = (
    rb"\b%s\s{0,200}[={]\s{0,200}" + _LITERAL + rb"(?=\s{0,200}[;,}])",
    rb"#[ \t]{0,20}define[ \t]{1,200}%s[ \t]{1,200}" + _LITERAL + rb"(?=[\r\n]|\Z|/[/*])",
)
_LINE_END = re.compile(rb"\r\n?|\n")
_SHOWN_BEFORE, _SHOWN_AFTER = 60, 30
_MOST_OTHER_LINES = 5


class ArraySizes(NamedTuple):
    """The bytes of an array's contents, and of one element."""

    old: int
    new: int
    width: int
    # The zeros that end the old contents. A tool may have added them, and left them out of the length.
    padding: int

    @property
    def old_count(self) -> int:
        """Of elements."""
        return divide_up(self.old, self.width)

    @property
    def new_count(self) -> int:
        """Of elements."""
        return divide_up(self.new, self.width)

    def restated(self, length: int) -> int | None:
        """What a length of the old contents becomes, in its own unit. None if it is no such length."""
        if length == self.old_count and self.width > 1:
            return self.new_count
        return self.new if self.old - self.padding <= length <= self.old_count * self.width else None


def update(text: Bytes, pieces: Sequence[range], arrays: list[Declaration], sizes: ArraySizes) -> list[bytes]:
    """These pieces of the text, which are all that is kept of it. Raises FormatError if one may state the old size."""
    codes = [bytes(text[piece.start : piece.stop]) for piece in pieces]
    if sizes.new == sizes.old:
        return codes
    plain = c_syntax.plain(b"\n".join(codes))
    for array in arrays:
        _require_room(array, plain, sizes)
    updated, stale = [], []
    for piece, code in zip(pieces, codes, strict=True):
        certain = {span: new for array in arrays for span, new in _certain_lengths(code, array, sizes)}
        for number in c_numbers.find(code):
            if number.span not in certain and sizes.restated(number.value) not in (None, number.value):
                stale.append(piece.start + number.span.start)
        updated.append(_with_numbers(code, certain))
    if stale:
        raise _refusal(text, sorted(stale), sizes)
    return updated


def _stated(patterns: Sequence[bytes], name: bytes, code: bytes) -> Iterator[c_numbers.Number]:
    for pattern in patterns:
        for found in re.finditer(pattern % re.escape(name), code):
            yield c_numbers.Number(range(*found.span("digits")), c_numbers.value_of(found["digits"]))


def _certain_lengths(code: bytes, array: Declaration, sizes: ArraySizes) -> Iterator[tuple[range, int]]:
    """Where each one's digits are, and its new value."""
    dimensions = list(_stated(_DIMENSIONS, array.name, code))
    if array.length:
        dimensions += _stated(_DEFINITIONS, array.length, code)
    # A larger dimension is a capacity, and stays.
    yield from ((each.span, sizes.new_count) for each in dimensions if each.value == sizes.old_count)
    # The second is from `xxd -i -C`.
    for name in (array.name + b"_len", array.name.upper() + b"_LEN"):
        for each in _stated(_DEFINITIONS, name, code):
            if (new := sizes.restated(each.value)) is not None:
                yield each.span, new


def _with_numbers(code: bytes, values: dict[range, int]) -> bytes:
    for span in sorted(values, key=lambda span: span.start, reverse=True):
        digits = c_numbers.spelled_like(code[span.start : span.stop], values[span])
        code = code[: span.start] + digits + code[span.stop :]
    return code


def _require_room(array: Declaration, code: bytes, sizes: ArraySizes) -> None:
    """A C compiler only warns when it cuts an array's contents short."""
    if not array.length or sizes.new_count <= sizes.old_count:
        return
    stated = [each.value for each in _stated(_DEFINITIONS, array.length, code)]
    if literal := re.fullmatch(_LITERAL, array.length):
        stated.append(c_numbers.value_of(literal["digits"]))
    if not stated or any(sizes.old_count != each < sizes.new_count for each in stated):
        length = array.length.decode("ascii", "replace")
        raise FormatError(
            f"its C array has the length {length!r}, which may not hold {sizes.new:,} bytes",
            "Declare it with empty brackets",
        )


def _refusal(text: Bytes, positions: list[int], sizes: ArraySizes) -> FormatError:
    first, *others = dict.fromkeys(_line_number(text, each) for each in positions[: 1 + _MOST_OTHER_LINES])
    at = positions[0]
    before = _LINE_END.split(bytes(text[max(0, at - _SHOWN_BEFORE) : at]))[-1]
    after = _LINE_END.split(bytes(text[at : at + _SHOWN_AFTER]))[0]
    line = (before + after).decode(errors="replace").strip()
    also = f", as may line{'s' * (len(others) > 1)} {', '.join(map(str, others))}" if others else ""
    return FormatError(
        f"the program goes from {sizes.old:,} to {sizes.new:,} bytes, and line {first} (`{line}`) "
        f"may state its old size{also}",
        f"Write the length with sizeof, or take it out. Otherwise, {INSTEAD[0].lower()}{INSTEAD[1:]}",
    )


def _line_number(text: Bytes, position: int) -> int:
    return 1 + sum(1 for _ in _LINE_END.finditer(text, 0, position))
