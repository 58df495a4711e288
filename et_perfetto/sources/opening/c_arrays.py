"""Recovers binary files from the C arrays that firmware projects keep them in.

An array is found by its first elements, so its type, its attributes and its compiler do not matter.
"""

import codecs
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ...decoding.flatbuffer import Bytes
from ...errors import FormatError, damaged
from . import c_syntax, sniff
from .c_syntax import SPACE
from .sniff import Kind

_LENGTH_WORD = rb"(?:len|length|size|sz|bytes)"
_WIDTHS = (1, 2, 4, 8)
_LEADING_ELEMENTS = 16
_LEADING_CHARACTERS = 64
_CHUNK = 1 << 20
# How far from its contents an array's name and length are looked for.
_NEARBY = 1000
_ANY_ARRAY = re.compile(rb"\][^;{}\[\]]{0,300}=\s*\{")
_NAME = rb"\b(?P<name>[A-Za-z_]\w{0,300})"
_BRACKETS = re.compile(_NAME + rb"\s{0,20}\[(?P<length>[^\[\]]{0,200})\](?P<row>\s{0,20}\[)?")
_CONTAINER = re.compile(
    rb"\b(?:array\s?<[\w\s:]{1,40},(?P<length>[^<>]{1,200})|vector\s?<[\w\s:]{1,40})>\s*(?:const\s+)?" + _NAME
)
_DIRECTIVES = re.compile(rb"(?:#[^\r\n]{0,300}\s{1,100}){1,10}")
# Brackets in these are not the array's.
_NOT_DECLARATION = re.compile(c_syntax.COMMENT + rb'|"[^"\r\n]*"|#[^\r\n]*')


class Notation(Enum):
    """How an array's contents are written."""

    # Numbers between braces.
    LIST = auto()
    # Numbers alone, as from `xxd -i` on standard input.
    BARE = auto()
    # The rows of a two-dimensional array.
    ROWS = auto()
    STRING = auto()


class Declaration(NamedTuple):
    """An array's name, and the text that gives its length, which is empty if the compiler counts."""

    name: bytes
    length: bytes


class CArray(NamedTuple):
    """One that holds a format that we read."""

    kind: Kind
    shape: Notation
    # What lies between its braces.
    span: range
    # The bytes of one element, which are little-endian.
    width: int
    # None for numbers alone, and for a member of a structure, a macro or the like.
    declaration: Declaration | None


def holds_c_array(head: bytes) -> bool:
    """Whether an array of any kind starts in these first bytes of a file."""
    try:
        return bool(_ANY_ARRAY.search(head) or locate(head))
    except FormatError:
        return True


def locate(text: Bytes) -> list[CArray]:
    """The arrays in a format that we recognise. Beside one of ExecuTorch's, a table that starts like JSON is none."""
    arrays = list(_arrays(text))
    return [each for each in arrays if each.kind in sniff.FLATBUFFERS] or arrays


def extract(text: Bytes) -> list[bytes]:
    """The bytes of each array that `locate` finds."""
    return [contents(text, array) for array in locate(text)]


def contents(text: Bytes, array: CArray) -> bytes:
    """Without the bytes that only fill its last element, if a length beside it tells."""
    data = _parse(bytes(text[array.span.start : array.span.stop]), array)
    declared = _declared_length(text, array) or len(data)
    if declared > len(data) + (array.shape is Notation.STRING):
        raise damaged(f"its C array has {len(data):,} bytes, but declares {declared:,}")
    return data[:declared] if len(data) - declared < array.width else data


def _arrays(text: Bytes) -> Iterator[CArray]:
    start = len(codecs.BOM_UTF8) if text[: len(codecs.BOM_UTF8)] == codecs.BOM_UTF8 else 0
    if opening := _recognised(_leading_values(text, start, Notation.BARE)):
        yield CArray(opening.kind, Notation.BARE, range(start, len(text)), opening.width, None)
        return
    position = 0
    while array := _next_array(text, position):
        yield array
        position = array.span.stop


def _next_array(text: Bytes, position: int) -> CArray | None:
    # Where the last comment ended, if that is too far back to be seen whole from a declaration.
    code_start = position
    for token, start, end in c_syntax.tokens(text, position):
        array = None
        if token == b"{":
            array = _list_at(text, end, code_start)
        elif token == b'"' and b"\\" in bytes(text[start : start + _LEADING_ELEMENTS]):
            array = _string_at(text, start, code_start)
        elif token == b"/" and end - start > _NEARBY // 2:
            code_start = end
        if array:
            return array
    return None


class _Opening(NamedTuple):
    kind: Kind
    width: int


def _recognised(values: list[int]) -> _Opening | None:
    """The format's identifier is in its place for one width only."""
    # A shape like {128, 3} starts as a pickle does.
    if len(values) < _LEADING_ELEMENTS:
        return None
    for width in _WIDTHS:
        if all(_fits(value, width) for value in values):
            kind = sniff.recognise(b"".join(_packed(value, width) for value in values))
            if kind in sniff.FLATBUFFERS or (kind and width == 1):
                return _Opening(kind, width)
    return None


def _leading_values(text: Bytes, position: int, shape: Notation) -> list[int]:
    values: list[int] = []

    def past(mark: bytes, position: int) -> int:
        position = c_syntax.past_blank(text, position)
        is_there = shape is Notation.ROWS and text[position : position + 1] == mark
        return c_syntax.past_blank(text, position + 1) if is_there else position

    while len(values) < _LEADING_ELEMENTS and (element := c_syntax.ELEMENT.match(text, past(b"{", position))):
        if (value := c_syntax.value_of(element)) is None:
            break
        values.append(value)
        position = past(b"}", element.end())
        if text[position : position + 1] != b",":
            break
        position += 1
    return values


def _list_at(text: Bytes, start: int, code_start: int) -> CArray | None:
    first = c_syntax.past_blank(text, start)
    # Passed over here, so that the array is found, and then refused for its real cause.
    if directives := _DIRECTIVES.match(text, first):
        first = c_syntax.past_blank(text, directives.end())
    shape = Notation.ROWS if text[first : first + 1] == b"{" else Notation.LIST
    if not (opening := _recognised(_leading_values(text, first, shape))):
        return None
    before = _code_before(text, start - 1, code_start)
    if shape is Notation.ROWS and not any(each["row"] for each in _BRACKETS.finditer(_last_statement(before))):
        # A structure or a std::array, whose inner braces hold the array.
        return None
    span = range(start, _closing_brace(text, start))
    return CArray(opening.kind, shape, span, opening.width, _declaration(before))


def _closing_brace(text: Bytes, position: int) -> int:
    depth = 1
    for token, start, _ in c_syntax.tokens(text, position):
        depth += (token == b"{") - (token == b"}")
        if not depth:
            return start
    raise damaged("its C array has no closing brace")


def _string_at(text: Bytes, quote: int, code_start: int) -> CArray | None:
    leading = b""
    for count, string in enumerate(_adjacent_strings(text, quote)):
        leading += c_syntax.unescaped(bytes(text[string.start : min(string.stop, string.start + _LEADING_CHARACTERS)]))
        kind = sniff.recognise(leading)
        if kind in sniff.FLATBUFFERS:
            *_, last = _adjacent_strings(text, quote)
            declaration = _declaration(_code_before(text, quote, code_start))
            return CArray(kind, Notation.STRING, range(quote, last.stop + 1), 1, declaration)
        if len(leading) >= _LEADING_ELEMENTS or count > 2:
            break
    return None


def _adjacent_strings(text: Bytes, position: int) -> Iterator[range]:
    while text[position : position + 1] == b'"':
        end = c_syntax.string_end(text, position)
        yield range(position + 1, end)
        position = c_syntax.past_blank(text, end + 1)


def _code_before(text: Bytes, end: int, code_start: int) -> bytes:
    return _NOT_DECLARATION.sub(b" ", bytes(text[max(code_start, end - _NEARBY) : end]))


def _last_statement(code: bytes) -> bytes:
    return code[max(map(code.rfind, (b";", b"{", b"}"))) + 1 :]


def _declaration(before: bytes) -> Declaration | None:
    # A std::array may have two braces.
    if container := _CONTAINER.search(_last_statement(before.rstrip(SPACE).removesuffix(b"{"))):
        return Declaration(container["name"], (container["length"] or b"").strip())
    brackets = list(_BRACKETS.finditer(_last_statement(before)))
    return Declaration(brackets[-1]["name"], brackets[-1]["length"].strip()) if brackets else None


def _declared_length(text: Bytes, array: CArray) -> int | None:
    """Only one that is named after the array, since other sizes are often declared beside it."""
    if not array.declaration:
        return None
    name = re.escape(array.declaration.name)
    after = c_syntax.plain(bytes(text[array.span.stop : array.span.stop + _NEARBY]))
    found = re.search(rb"\b%s_?%s\s*=\s*(0x[0-9a-f]{1,15}|[1-9]\d{0,14})[ul]*\s*;" % (name, _LENGTH_WORD), after, re.I)
    return int(found[1], 0) if found else None


def _parse(body: bytes, array: CArray) -> bytes:
    if array.shape is Notation.STRING:
        return b"".join(c_syntax.unescaped(body[each.start : each.stop]) for each in _adjacent_strings(body, 0))
    body = c_syntax.plain(body)
    if b"#" in body:
        raise FormatError("its C array has a preprocessor line inside it", "Pass the output of `cc -E -P` instead")
    if array.shape is not Notation.ROWS:
        return _parse_list(body, array.width)
    rows = [_parse_list(row.lstrip(SPACE + b",{"), array.width) for row in body.split(b"}")[:-1]]
    if any(len(row) != len(rows[0]) for row in rows[:-1]):
        raise damaged("the rows of its C array differ in length")
    return b"".join(rows)


def _parse_list(body: bytes, width: int) -> bytes:
    pieces, position, end = [], 0, len(body.rstrip(SPACE))
    while position < end:
        cut = body.find(b",", position + _CHUNK) + 1 or end
        elements = body[position:cut].removesuffix(b",").split(b",")
        values = np.fromiter(map(_ElementValues(width).__getitem__, elements), np.uint64, len(elements))
        pieces.append(values.astype(f"<u{width}").tobytes())
        position = cut
    return b"".join(pieces)


class _ElementValues(dict[bytes, int]):
    """Unsigned, by the text of an element. Few texts differ, so each is parsed once."""

    def __init__(self, width: int) -> None:
        self._width = width

    def __missing__(self, text: bytes) -> int:
        found = c_syntax.ELEMENT.fullmatch(element := text.strip(SPACE))
        value = c_syntax.value_of(found) if found else None
        if value is None or not _fits(value, self._width):
            wanted = "a byte" if self._width == 1 else f"a number of {self._width} bytes"
            raise damaged(f"its C array holds {element[:20].decode('latin-1')!r}, which is not {wanted}")
        self[text] = value % (1 << 8 * self._width)
        return self[text]


def _fits(value: int, width: int) -> bool:
    return -(1 << 8 * width - 1) <= value < 1 << 8 * width


def _packed(value: int, width: int) -> bytes:
    return value.to_bytes(width, "little", signed=value < 0)
