"""Finds the numbers in C text that state an array's length, and changes them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ...errors import FormatError
from ...sources.opening import c_syntax
from ...sources.opening.c_arrays import LENGTH_WORD, Declaration
from ...units import divide_up

_NUMBER = rb"(?P<number>0[xX][0-9a-fA-F]{1,15}|[1-9](?:'?\d){0,14})(?=[uUlL]*\b(?!'))"
# Parentheses and casts around a number.
_OPEN, _CLOSE = rb"(?:\([\w ]{1,40}\)|[ \t(]){0,20}", rb"[uUlL]*[ \t)]{0,20}"
_NAME = rb"\b(?P<name>[A-Za-z_]\w{0,300})"
_DEFINE = rb"#[ \t]{0,20}define[ \t]{1,200}" + _NAME + rb"[ \t]{1,200}"
_DEFINITIONS = (
    re.compile(_NAME + rb"\s{0,200}[={]\s{0,200}" + _OPEN + _NUMBER + _CLOSE + rb"(?=\s{0,200}[;,}])"),
    re.compile(_DEFINE + _OPEN + _NUMBER + _CLOSE + rb"(?=[ \t]{0,200}(?:[\r\n]|\Z|/[/*]))"),
    # A table with one entry, which srec_cat writes for its sections.
    re.compile(_NAME + rb"\[\] =\s{0,20}\{\s{0,20}" + _NUMBER + rb"(?=,?\s{0,20}\})"),
)
_ARITHMETIC = rb"[ \t(]{0,20}\d\w{0,20}[ \t)]{0,20}(?:[-+*/]|<<)[ \t(]{0,20}\d"
_SUMS = (re.compile(_NAME + rb"\s{0,200}=" + _ARITHMETIC), re.compile(_DEFINE + _ARITHMETIC))
_DIMENSIONS = (
    re.compile(_NAME + rb"\s{0,20}\[" + _OPEN + _NUMBER + _CLOSE + rb"\]"),
    re.compile(rb",\s{0,20}" + _OPEN + _NUMBER + _CLOSE + rb">\s{0,20}(?:const )?" + _NAME),
)
_LITERAL = re.compile(_OPEN + _NUMBER + _CLOSE)
# In a comment, such as `Size: 1024` or `1024 bytes`.
_REMARKS = (
    re.compile(rb"\b(?:size|length):[ \t]{0,20}" + _NUMBER, re.I),
    re.compile(rb"(?<![\w,.])" + _NUMBER + rb" bytes\b"),
)
# A length with one of these in its name, in lower case, is of something else.
_OTHER_MEMORY = re.compile(rb"arena|pool|heap|stack|scratch|work|planned|alloc|tensor|input|output|(?<![a-z])s?ram")
# Some tools end an array with a few zeros that its stated length leaves out.
_MOST_PADDING = 64


class Sizes(NamedTuple):
    """The bytes of an array's contents, and of one element."""

    old: int
    new: int
    width: int

    @property
    def old_count(self) -> int:
        """Of elements."""
        return divide_up(self.old, self.width)

    @property
    def new_count(self) -> int:
        """Of elements."""
        return divide_up(self.new, self.width)


def update(texts: list[bytes], arrays: list[Declaration], sizes: Sizes) -> list[bytes]:
    """`texts` are the pieces of a file around the contents of these arrays."""
    code = c_syntax.plain(b"\n".join(texts))
    for array in arrays:
        _require_room(array, code, sizes)
        _require_plain_length(array, code)
    return [_update(text, arrays, sizes) for text in texts]


def _update(text: bytes, arrays: list[Declaration], sizes: Sizes) -> bytes:
    def dimension(found: re.Match[bytes]) -> int | None:
        is_ours = any(found["name"] == array.name for array in arrays)
        return sizes.new_count if is_ours and _value(found) == sizes.old_count else None

    def definition(found: re.Match[bytes]) -> int | None:
        return next(filter(None, (_new_value(found["name"], _value(found), each, sizes) for each in arrays)), None)

    def remark(found: re.Match[bytes]) -> int | None:
        return sizes.new if _value(found) == sizes.old else None

    for patterns, new_value in ((_DIMENSIONS, dimension), (_DEFINITIONS, definition), (_REMARKS, remark)):
        for pattern in patterns:
            text = _restated(text, pattern, new_value)
    return text


def _restated(text: bytes, pattern: re.Pattern[bytes], new_value: Callable[[re.Match[bytes]], int | None]) -> bytes:
    """Each match's number in its own base, unless `new_value` gives None."""

    def restate(found: re.Match[bytes]) -> bytes:
        if (new := new_value(found)) is None:
            return found[0]
        number = found["number"]
        if number[:2].lower() == b"0x":
            digits = b"%0*x" % (len(number) - 2, new)
            spelled = number[:2] + (digits.upper() if number[2:].isupper() else digits)
        else:
            spelled = b"%d" % new
        start, end = (position - found.start() for position in found.span("number"))
        return found[0][:start] + spelled + found[0][end:]

    return pattern.sub(restate, text)


def _value(found: re.Match[bytes]) -> int:
    return int(found["number"].replace(b"'", b""), 0)


def _is_named_after(array: Declaration, name: bytes, word: bytes) -> bool:
    own_name, name = array.name.lower(), name.lower()
    return name.startswith(own_name) and bool(re.fullmatch(rb"_?" + word, name[len(own_name) :]))


def _new_value(name: bytes, value: int, array: Declaration, sizes: Sizes) -> int | None:
    """A length counts bytes or elements, as its old value shows. None if the name is not a length of this array."""
    if name == array.length:
        return sizes.new_count if value == sizes.old_count else None
    if _is_named_after(array, name, LENGTH_WORD):
        if sizes.old - _MOST_PADDING < value <= sizes.old_count * sizes.width:
            return sizes.new
        return sizes.new_count if sizes.old_count - _MOST_PADDING < value <= sizes.old_count else None
    if _is_named_after(array, name, rb"finish") and value >= sizes.old:
        # The address after its last byte, from srec_cat.
        return value - sizes.old + sizes.new
    own_name, name = array.name.lower(), name.lower()
    rest = name.replace(own_name, b"") if len(own_name) > 2 else name
    if not re.search(LENGTH_WORD + rb"|words|count", name) or _OTHER_MEMORY.search(rest):
        return None
    return {sizes.old_count: sizes.new_count, sizes.old: sizes.new}.get(value)


def _require_room(array: Declaration, code: bytes, sizes: Sizes) -> None:
    """A C compiler only warns when it cuts an array's contents short."""
    if not array.length or sizes.new_count <= sizes.old_count:
        return
    stated = [each for pattern in _DEFINITIONS for each in pattern.finditer(code) if each["name"] == array.length]
    stated += filter(None, [_LITERAL.fullmatch(array.length)])
    if not stated or any(sizes.old_count != _value(each) < sizes.new_count for each in stated):
        length = array.length.decode("ascii", "replace")
        raise FormatError(
            f"its C array has the length {length!r}, which may not hold {sizes.new:,} bytes",
            "Declare it with empty brackets",
        )


def _require_plain_length(array: Declaration, code: bytes) -> None:
    """A length that stayed as it was would cut the new program short, or run past it."""
    for found in (each for pattern in _SUMS for each in pattern.finditer(code)):
        if _is_named_after(array, found["name"], LENGTH_WORD):
            raise FormatError(
                f"its length {found['name'].decode()} is a calculation, which cannot be brought up to date",
                "Write it as one number, or with sizeof",
            )
