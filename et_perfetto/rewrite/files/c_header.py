"""Writes a program into a copy of the C header or source file that an earlier one came from."""

import io
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from ... import progress
from ...decoding.flatbuffer import Bytes
from ...errors import damaged
from ...model.program import Extent
from ...sources.opening import c_arrays, unwrapping
from . import c_lengths, pieces

# Of each end of an array, to learn its style from.
_SAMPLE_BYTES = 1 << 16
_CHUNK = 1 << 16
_NUMBER_OR_COMMENT = re.compile(c_arrays.COMMENT + rb"|(?P<number>[-+]?\d\w*)")
_COMMENT_AND_SPACE = re.compile(rb"[ \t]*(?:" + c_arrays.COMMENT + rb")")


class _Style(NamedTuple):
    """How an array's text is laid out."""

    # The text of each byte.
    numbers: list[bytes]
    # 0 if all are on one line.
    per_line: int
    separator: bytes
    line_separator: bytes
    # What lies between the braces and the numbers.
    opening: bytes
    closing: bytes


def write(template: BinaryIO, data: BinaryIO, sink: BinaryIO) -> None:
    """Replaces the array's contents with all of `data`, in the same style, and updates statements of its length.

    `template` is an `Input.c_source`, and `data` is seekable. Comments between the old numbers are left out.
    Raises FormatError, before anything is written, if there is no array or it cannot hold `data`.
    """
    text = unwrapping.contents(template)
    arrays = list(c_arrays.locate(text))
    if not arrays:
        raise damaged("it holds no C array of a program")
    # All hold the same bytes, or the file would not have been read.
    old_size, new_size = c_arrays.count_numbers(text, arrays[0]), data.seek(0, io.SEEK_END)
    starts, ends = [0, *(array.stop for array in arrays)], [*(array.start for array in arrays), len(text)]
    around = c_lengths.update([bytes(text[a:b]) for a, b in zip(starts, ends, strict=True)], old_size, new_size)
    styles = [_style_of(text, array) for array in arrays]
    for before, style in zip(around, styles, strict=False):
        sink.write(before + style.opening)
        for lines in _format(data, new_size, style):
            sink.write(lines)
        sink.write(style.closing)
    sink.write(around[-1])


def _format(data: BinaryIO, size: int, style: _Style) -> Iterator[bytes]:
    per_line = style.per_line or _CHUNK
    line_separator = style.line_separator if style.per_line else style.separator
    stride = max(1, _CHUNK // per_line) * per_line
    for start in range(0, size, stride):
        progress.report("Writing the C array", start, size)
        numbers = [style.numbers[byte] for byte in pieces.read(data, Extent(start, min(stride, size - start)))]
        lines = (style.separator.join(numbers[at : at + per_line]) for at in range(0, len(numbers), per_line))
        yield (line_separator if start else b"") + line_separator.join(lines)


def _style_of(text: Bytes, array: range) -> _Style:
    head = bytes(text[array.start : min(array.stop, array.start + _SAMPLE_BYTES)])
    found = _numbers_in(head)
    if len(head) < len(array):
        # The sample may end inside one.
        found = found[:-1] or found
    gaps = [head[first.end() : second.start()] for first, second in pairwise(found)]
    separators = list(map(_without_comments, gaps))
    if not found or any(each.strip(c_arrays.SPACE) != b"," for each in separators):
        raise damaged("its C array is not a list of numbers")
    breaks = [index for index, each in enumerate(separators, 1) if b"\n" in each]
    opening, closing = head[: found[0].start()], _closing(text, array)
    if gaps != separators:
        # The comments say what each line holds, so they would be wrong now.
        opening, closing = _without_comments(opening), _without_comments(closing)
    return _Style(
        numbers=_spellings([each["number"] for each in found]),
        # The first line may share its room with the declaration.
        per_line=breaks[1] - breaks[0] if len(breaks) > 1 else sum(breaks),
        separator=min((each for each in separators if b"\n" not in each), key=len, default=b", "),
        line_separator=min((separators[index - 1] for index in breaks), key=len, default=b""),
        opening=opening,
        closing=closing,
    )


def _numbers_in(text: bytes) -> list[re.Match[bytes]]:
    return [each for each in _NUMBER_OR_COMMENT.finditer(text) if each["number"]]


def _without_comments(text: bytes) -> bytes:
    """A line comment takes the carriage return with it, which belongs to the line's end."""
    return _COMMENT_AND_SPACE.sub(lambda comment: b"\r" * comment[0].endswith(b"\r"), text)


def _closing(text: Bytes, array: range) -> bytes:
    start = max(array.start, array.stop - _SAMPLE_BYTES)
    tail = bytes(text[start : array.stop])
    found = _numbers_in(tail)
    return tail[found[-1].end() :] if found else b""


def _spellings(samples: list[bytes]) -> list[bytes]:
    """Every byte as these numbers are written."""
    suffix = samples[0][len(samples[0].rstrip(b"uU")) :]
    samples = [each.rstrip(b"uU") for each in samples]
    hexadecimal = [each for each in samples if each[:2].lower() == b"0x"]
    if not hexadecimal:
        is_signed = any(each.startswith(b"-") for each in samples)
        return [b"%d%s" % (byte - 256 if is_signed and byte > 127 else byte, suffix) for byte in range(256)]
    digits = [each[2:] for each in hexadecimal]
    layout = b"%%0%d%s" % (min(map(len, digits)), b"X" if b"".join(digits).isupper() else b"x")
    return [hexadecimal[0][:2] + layout % byte + suffix for byte in range(256)]
