"""Finds the numbers in C text that state an array's length, and changes them."""

import re
from typing import NamedTuple

from ...errors import FormatError
from ...sources.opening.c_arrays import OTHER_MEMORY

_NUMBER = rb"(?P<number>0[xX][0-9a-fA-F]{1,15}|[1-9]\d{0,14})(?=[uUlL]*\b)"
# Parentheses and casts around a number.
_OPEN, _CLOSE = rb"(?:\([\w ]{1,40}\)|[ \t(]){0,20}", rb"[uUlL]*[ \t)]{0,20}"
_NAME = rb"\b(?P<name>[A-Za-z_]\w{0,300})"
_DECLARATOR = re.compile(_NAME + rb"\s{0,20}\[(?P<length>[^\[\]]{0,200})\]")
_DEFINITIONS = (
    re.compile(_NAME + rb"\s{0,200}[={]\s{0,200}" + _OPEN + _NUMBER + _CLOSE + rb"(?=\s{0,200}[;,}])"),
    re.compile(rb"#[ \t]*define[ \t]+" + _NAME + rb"[ \t]" + _OPEN + _NUMBER + _CLOSE + rb"(?=\r?$|/[/*])", re.M),
)
_DIMENSION = re.compile(_NAME + rb"\s{0,20}\[" + _OPEN + _NUMBER + _CLOSE + rb"\]")
_LITERAL = re.compile(_OPEN + _NUMBER + _CLOSE)
# In a comment, such as `Size: 1024` or `1024 bytes`.
_REMARKS = (
    re.compile(rb"\b(?:size|length):[ \t]{0,20}" + _NUMBER, re.I),
    re.compile(rb"(?<![\w,.])" + _NUMBER + rb" bytes\b"),
)
_LENGTH_WORD = rb"(?:len|length|size|sz|bytes)"
# Some tools end an array with a few zeros that its stated length leaves out.
_MOST_PADDING = 64


class _Array(NamedTuple):
    """As it is declared. `length` is the text between the brackets."""

    name: bytes
    length: bytes


def update(texts: list[bytes], old: int, new: int) -> list[bytes]:
    """`texts` are the pieces of a file around the contents of its arrays, which had `old` bytes and will have `new`."""
    declared = [found[-1] for text in texts[:-1] if (found := _DECLARATOR.findall(text))]
    arrays = [_Array(name, length.strip()) for name, length in declared]
    for array in arrays:
        _require_room(array, b"\n".join(texts), old, new)
    return [_update(text, arrays, old, new) for text in texts]


def _update(text: bytes, arrays: list[_Array], old: int, new: int) -> bytes:
    def restate(found: re.Match[bytes]) -> bytes:
        number = found["number"]
        if number[:2].lower() == b"0x":
            digits = b"%0*x" % (len(number) - 2, new)
            spelled = number[:2] + (digits.upper() if number[2:].isupper() else digits)
        else:
            spelled = b"%d" % new
        start, end = (position - found.start() for position in found.span("number"))
        return found[0][:start] + spelled + found[0][end:]

    def dimension(found: re.Match[bytes]) -> bytes:
        is_ours = any(found["name"] == array.name for array in arrays)
        return restate(found) if is_ours and _value(found) == old else found[0]

    def definition(found: re.Match[bytes]) -> bytes:
        is_length = any(_is_length(found["name"], _value(found), array, old) for array in arrays)
        return restate(found) if is_length else found[0]

    text = _DIMENSION.sub(dimension, text)
    for pattern in _DEFINITIONS:
        text = pattern.sub(definition, text)
    for pattern in _REMARKS:
        text = pattern.sub(lambda found: restate(found) if _value(found) == old else found[0], text)
    return text


def _value(found: re.Match[bytes]) -> int:
    return int(found["number"], 0)


def _is_length(name: bytes, value: int, array: _Array, old: int) -> bool:
    if name == array.length:
        return value == old
    own_name, name = array.name.lower(), name.lower()
    if re.fullmatch(re.escape(own_name) + rb"_?" + _LENGTH_WORD, name):
        return old - _MOST_PADDING < value <= old
    rest = name.replace(own_name, b"") if len(own_name) > 2 else name
    return value == old and bool(re.search(_LENGTH_WORD, name)) and not OTHER_MEMORY.search(rest)


def _require_room(array: _Array, text: bytes, old: int, new: int) -> None:
    """A C compiler only warns when it cuts an array's contents short."""
    if not array.length or new <= old:
        return
    stated = [each for pattern in _DEFINITIONS for each in pattern.finditer(text) if each["name"] == array.length]
    stated += filter(None, [_LITERAL.fullmatch(array.length)])
    if not stated or any(old != _value(each) < new for each in stated):
        length = array.length.decode("ascii", "replace")
        raise FormatError(
            f"its C array has the length {length!r}, which may not hold {new:,} bytes", "Declare it with empty brackets"
        )
