"""Writes a program into a copy of the C header or source file that an earlier one came from."""

import io
import re
import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from ... import progress
from ...decoding.flatbuffer import Bytes
from ...errors import FormatError, damaged
from ...model.program import Extent
from ...sources.opening import c_arrays, c_syntax, unwrapping
from ...sources.opening.c_arrays import CArray, Notation
from ...sources.opening.sniff import PROGRAMS
from ...units import align
from . import c_lengths, pieces
from .c_lengths import INSTEAD

# Of each end of an array, to learn its style from.
_SAMPLE_BYTES = 1 << 16
_CHUNK = 1 << 16
_NUMBER_OR_COMMENT = re.compile(c_syntax.COMMENT + rb"|(?P<number>[-+]?\d[\w']*)")
_COMMENT_AND_SPACE = re.compile(rb"(?<![ \t])[ \t]*(?:" + c_syntax.COMMENT + rb")")
_MOST_COPIES = 16
_WORD_FORMATS = {1: "B", 2: "H", 4: "I", 8: "Q"}
_MOST_PADDING = 16


class _Style(NamedTuple):
    """How an array's text is laid out."""

    width: int
    # The text of an element's value.
    spell: Callable[[int], bytes]
    # 0 if all are on one line.
    per_line: int
    separator: bytes
    line_separator: bytes
    # The text that gives way to the new numbers, and what is written before and after them.
    replaced: range
    opening: bytes
    closing: bytes


def write(template: BinaryIO, data: BinaryIO, sink: BinaryIO) -> None:
    """Replaces the array's contents with all of `data`, in the same style, and updates statements of its length.

    `template` is an `Input.c_source`, and `data` is seekable. Comments between the old numbers are left out.
    Zeros fill the last element of an array that is wider than bytes.
    Raises FormatError, before anything is written, if the array cannot take `data` or a length is in doubt.
    """
    text = unwrapping.contents(template)
    arrays = [array for array in c_arrays.locate(text) if array.kind in PROGRAMS]
    _require_writable(arrays)
    # All hold the same bytes, or the file would not have been read.
    sizes = _sizes(c_arrays.contents(text, arrays[0]), data.seek(0, io.SEEK_END), arrays[0].width)
    styles = [_style_of(text, array.span, array.width) for array in arrays]
    starts, ends = [0, *(each.replaced.stop for each in styles)], [*(each.replaced.start for each in styles), len(text)]
    declarations = [array.declaration for array in arrays if array.declaration]
    around = c_lengths.update(text, list(map(range, starts, ends)), declarations, sizes)
    for before, style in zip(around, styles, strict=False):
        sink.write(before + style.opening)
        for lines in _format(data, sizes.new, style):
            sink.write(lines)
        sink.write(style.closing)
    sink.write(around[-1])


def _sizes(old: bytes, new_size: int, width: int) -> c_lengths.ArraySizes:
    tail = old[-_MOST_PADDING:]
    return c_lengths.ArraySizes(len(old), new_size, width, padding=len(tail) - len(tail.rstrip(b"\0")))


def _require_writable(arrays: list[CArray]) -> None:
    if not arrays:
        raise damaged("it holds no C array of a program")
    if len(arrays) > _MOST_COPIES or len({array.width for array in arrays}) > 1:
        raise FormatError("its copies of the C array are too many or too different to rewrite", INSTEAD)
    for array in arrays:
        if array.shape in (Notation.ROWS, Notation.STRING):
            raise FormatError("its C array is written as rows or as a string, which are only read", INSTEAD)
        if array.shape is Notation.LIST and not array.declaration:
            raise FormatError("its C array is part of a structure or a macro, whose length cannot be found", INSTEAD)


def _format(data: BinaryIO, size: int, style: _Style) -> Iterator[bytes]:
    per_line = style.per_line or _CHUNK
    line_separator = style.line_separator if style.per_line else style.separator
    stride = max(1, _CHUNK // per_line) * per_line * style.width
    for start in range(0, size, stride):
        progress.report("Writing the C array", start, size)
        piece = pieces.read(data, Extent(start, min(stride, size - start)))
        piece = piece.ljust(align(len(piece), style.width), b"\0")
        values = struct.unpack(f"<{len(piece) // style.width}{_WORD_FORMATS[style.width]}", piece)
        numbers = list(map(style.spell, values))
        lines = (style.separator.join(numbers[at : at + per_line]) for at in range(0, len(numbers), per_line))
        yield (line_separator if start else b"") + line_separator.join(lines)


def _style_of(text: Bytes, array: range, width: int) -> _Style:
    head = bytes(text[array.start : min(array.stop, array.start + _SAMPLE_BYTES)])
    found = _numbers_in(head)
    if len(head) < len(array):
        # The sample may end inside one.
        found = found[:-1] or found
    gaps = [head[first.end() : second.start()] for first, second in pairwise(found)]
    separators = list(map(_without_comments, gaps))
    opening, closing = head[: found[0].start()] if found else head, _closing(text, array)
    marks = [_without_comments(each).strip(c_syntax.SPACE) for each in (opening, closing)]
    has_only_commas = all(each.strip(c_syntax.SPACE) == b"," for each in separators)
    if not (found and has_only_commas and marks in ([b"", b""], [b"", b","])):
        raise FormatError("its C array is not a list of plain numbers", INSTEAD)
    breaks = [index for index, each in enumerate(separators, 1) if _ends_line(each)]
    if gaps != separators:
        # The comments say what each line holds, so they would be wrong now.
        replaced, opening, closing = array, _without_comments(opening), _without_comments(closing)
    else:
        replaced, opening, closing = range(array.start + len(opening), array.stop - len(closing)), b"", b""
    return _Style(
        width=width,
        spell=lru_cache(_CHUNK)(_spelling([each["number"] for each in found], width)),
        # The first line may share its room with the declaration.
        per_line=breaks[1] - breaks[0] if len(breaks) > 1 else sum(breaks),
        separator=min((each for each in separators if not _ends_line(each)), key=len, default=b", "),
        line_separator=min((separators[index - 1] for index in breaks), key=len, default=b""),
        replaced=replaced,
        opening=opening,
        closing=closing,
    )


def _ends_line(text: bytes) -> bool:
    return b"\n" in text or b"\r" in text


def _numbers_in(text: bytes) -> list[re.Match[bytes]]:
    return [each for each in _NUMBER_OR_COMMENT.finditer(text) if each["number"]]


def _without_comments(text: bytes) -> bytes:
    return _COMMENT_AND_SPACE.sub(b"", text)


def _closing(text: Bytes, array: range) -> bytes:
    start = max(array.start, array.stop - _SAMPLE_BYTES)
    tail = bytes(text[start : array.stop])
    found = _numbers_in(tail)
    return tail[found[-1].end() :] if found else b""


def _spelling(samples: list[bytes], width: int) -> Callable[[int], bytes]:
    """Writes an unsigned value as these numbers are written."""
    suffix = samples[0][len(samples[0].rstrip(b"uUlL")) :]
    samples = [each.rstrip(b"uUlL") for each in samples]
    if any(each.startswith(b"-") for each in samples):
        # C++ refuses a value that a signed element cannot hold.
        half = 1 << 8 * width - 1
        return lambda value: b"%d%s" % ((value ^ half) - half, suffix)
    hexadecimal = [each for each in samples if each[:2].lower() == b"0x"]
    layout = b"%d"
    if hexadecimal:
        digits = [each[2:] for each in hexadecimal]
        case = b"X" if b"".join(digits).isupper() else b"x"
        layout = hexadecimal[0][:2] + b"%%0%d%s" % (min(map(len, digits)), case)
    return lambda value: layout % value + suffix
