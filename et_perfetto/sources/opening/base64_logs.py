"""Recovers the ETDump that a device printed to its console in base64.

Which part of a line is base64 is a guess. The dump's size prefix then confirms it, to the character.
"""

import base64
import io
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ...errors import FormatError
from ...units import divide_up
from . import sniff
from .sniff import DamagedDumpError, Kind

# How the identifier ED00 is spelled in base64 with and without the size prefix, and at which character.
_SIGNATURES = ((b"FRDAw", 11), (b"VEMD", 6))
_OPENING_DIGITS = 16
# Arm's runner prints this before any base64. It finds a dump whose signature the edge of a terminal has split.
_ECHO = b'echo "'
# Text without any of these holds no dump.
MARKS = (_ECHO, *(signature for signature, _ in _SIGNATURES))
_RUN = re.compile(rb"[A-Za-z0-9+/]+")
_LAST_RUN = re.compile(rb"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]+(?=={0,2}(?:[\s\\]*$|\\?[\"']))")
# Padding, or the rest of the runner's command. A quote alone may end every line.
_END = re.compile(rb"=|\\?[\"'] *\|")
_LONGEST_PREFIX = 1000
# Longer than a word, so that it counts as base64 after any prefix.
_LONG_RUN = 24
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_VARYING = b"0123456789 \t"
_SIZE_PREFIX_BYTES = 4
# So much after a dump is the rest of the device's buffer, where less would be other output inside the dump.
_REST_OF_BUFFER = 1024
_SHORTEST_FILLING = 4


class _Printed(NamedTuple):
    """A dump as far as it could be followed."""

    start: int
    data: bytes
    # By its size prefix, if it has one.
    promised_bytes: int | None
    was_interrupted: bool

    @property
    def has_its_size(self) -> bool:
        if self.promised_bytes is None or self.promised_bytes == len(self.data):
            return True
        rest = self.data[self.promised_bytes :]
        is_filling = len(rest) >= _SHORTEST_FILLING and len(set(rest)) == 1
        return not self.was_interrupted and (is_filling or len(rest) >= _REST_OF_BUFFER)


class _Margins:
    """What a logger puts around each line's base64, learnt from the lines so far. Its digits may vary."""

    def __init__(self, prefix: bytes, suffix: bytes) -> None:
        self._first = self._prefix = _masked(prefix.removesuffix(_ECHO))
        self._suffix = _masked(suffix.strip())

    def base64_in(self, line: bytes, missing_digits: int | None) -> re.Match[bytes] | None:
        """None for a line of other output."""
        masked = _masked(line)
        # A terminal that wraps a logger's line adds no prefix of its own.
        for prefix in (self._prefix, self._first, b""):
            if masked.startswith(prefix) and (run := _RUN.match(line, len(prefix))):
                rest = masked[run.end() :].strip()
                is_last = len(run[0]) == missing_digits and rest.startswith((b"=", b'"', b"'", b"\\"))
                if is_last or rest.lstrip(b"=") in (b"", b"\\", self._suffix) or rest.startswith(b'"'):
                    return run
        for run in _LAST_RUN.finditer(line, 0, _LONGEST_PREFIX):
            if len(run[0]) == missing_digits and (_END.match(line, run.end()) or self._is_prefix(line[: run.start()])):
                return run
        longest = max(_RUN.finditer(line), key=lambda run: run.end() - run.start(), default=None)
        if not longest or len(longest[0]) < _LONG_RUN:
            return None
        self._prefix, self._suffix = masked[: longest.start()], masked[longest.end() :].strip()
        return longest

    def _is_prefix(self, text: bytes) -> bool:
        """Also where a counter in it has gained a digit."""
        return text.translate(None, _VARYING) == self._prefix[:_LONGEST_PREFIX].translate(None, _VARYING)


def _masked(text: bytes) -> bytes:
    return text.translate(_DIGITS_AS_ZERO)


def extract(text: bytes) -> list[bytes]:
    """The distinct whole dumps in what `console.shown` gives. Those that a reset cut off before one are passed over."""
    printed = [dump for start, end in pairwise([*_starts(text), len(text)]) if (dump := _follow(text, start, end))]
    if not printed:
        return []
    whole = list(dict.fromkeys(each.data for each in printed if each.has_its_size))
    if len(whole) > 1:
        # Without a size prefix, only reading a dump shows that it is cut.
        whole = list(filter(_is_readable, whole)) or whole[-1:]
    last = printed[-1]
    # An earlier dump must not stand in for the latest, unless that is the same one again.
    if not any(each.startswith(last.data) for each in whole):
        raise _damage(last, line=text.count(b"\n", 0, last.start) + 1, follows_whole=bool(whole))
    return whole


def _starts(text: bytes) -> list[int]:
    starts = {found.end() for found in re.finditer(re.escape(_ECHO), text)}
    for signature, column in _SIGNATURES:
        for found in re.finditer(signature, text):
            start = found.start() - column
            if start >= 0 and _opens_dump(text[start : start + _OPENING_DIGITS]):
                starts.add(start)
    return sorted(starts)


def _opens_dump(digits: bytes) -> bool:
    is_base64 = len(digits) == _OPENING_DIGITS and _RUN.fullmatch(digits)
    return bool(is_base64) and sniff.recognise(base64.b64decode(digits)) is Kind.DUMP


def _follow(text: bytes, start: int, end: int) -> _Printed | None:
    """The dump that starts here, if one does. `end` is where the next might."""
    before = text[max(0, start - _LONGEST_PREFIX) : start].rpartition(b"\n")[2]
    margins: _Margins | None = None
    digits = bytearray()
    promised = missing = None
    was_interrupted = False
    for line in _lines(text[start:end]):
        run = margins.base64_in(line, missing) if margins else _RUN.match(line)
        margins = margins or _Margins(before, line[run.end() :] if run else b"")
        if not run:
            # Other output is passed over only where the size can confirm the result.
            if digits and (missing is None or missing < 0):
                break
            was_interrupted = True
            continue
        was_open = len(digits) >= _OPENING_DIGITS
        digits += run[0]
        if not was_open and len(digits) >= _OPENING_DIGITS:
            if not _opens_dump(opening := bytes(digits[:_OPENING_DIGITS])):
                return None
            promised = _promised_bytes(base64.b64decode(opening))
        missing = None if promised is None else divide_up(4 * promised, 3) - len(digits)
        if missing == 0 or _END.match(line, run.end()):
            break
    return _Printed(start, _decode(digits), promised, was_interrupted) if len(digits) >= _OPENING_DIGITS else None


def _lines(text: bytes) -> Iterator[bytes]:
    return (line for line in io.BytesIO(text) if not line.isspace())


def _promised_bytes(opening: bytes) -> int | None:
    has_prefix = opening.startswith(b"ED", 2 * _SIZE_PREFIX_BYTES)
    return _SIZE_PREFIX_BYTES + int.from_bytes(opening[:_SIZE_PREFIX_BYTES], "little") if has_prefix else None


def _decode(digits: bytearray) -> bytes:
    # Where the log was cut off, a lone digit is less than a byte.
    return base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")


def _is_readable(data: bytes) -> bool:
    from ..executorch import etdump

    try:
        etdump.read(data)
    except FormatError:
        return False
    return True


def _damage(dump: _Printed, line: int, follows_whole: bool) -> DamagedDumpError:
    promise = "" if dump.promised_bytes is None else f", but its size prefix promises {dump.promised_bytes:,}"
    return DamagedDumpError(
        f"the ETDump on line {line:,} is truncated or damaged (it has {len(dump.data):,} bytes{promise})",
        "Delete it to use the one before it" if follows_whole else "Capture the log again, without other output in it",
    )
