"""Recovers binary files from the C arrays that firmware projects keep them in."""

import re
from collections.abc import Iterator
from itertools import chain

from ...decoding.flatbuffer import Bytes
from ...errors import FormatError, damaged
from . import sniff

COMMENT = rb"//[^\n]*|/\*(?s:.){0,10000}?\*/"
# From the `]` of a declaration, past any attributes, to its `{`.
_ARRAY_START = re.compile(rb"\](?:[\w\s()\",.]|/\*[^*]{0,200}\*/){0,300}=\s*\{")
# `xxd -i` on standard input writes only the numbers.
_BARE_ARRAY = re.compile(rb"\s*(?:0x[0-9a-f]{2},\s*){8}")
_COMMENT_OR_END = re.compile(COMMENT + rb"|\}")
_DECLARED_LENGTH = re.compile(rb"(?P<name>\w*)_(?:len|length|size)\s*=\s*(?P<bytes>\d{1,15})[uUlL]*\s*;", re.IGNORECASE)
# A length with one of these in its name, in lower case, is of something else.
OTHER_MEMORY = re.compile(rb"arena|pool|heap|stack|scratch|work|planned|alloc|tensor|input|output|(?<![a-z])s?ram")
_HEX_BYTES = re.compile(rb"(?:0[xX][0-9a-fA-F]{2},)*")
SPACE = b" \t\r\n\\"
_CHUNK = 1 << 20


def holds_c_array(head: bytes) -> bool:
    """Whether an array of any kind starts in these first bytes of a file."""
    return bool(_ARRAY_START.search(head) or _BARE_ARRAY.match(head))


def locate(text: Bytes) -> Iterator[range]:
    """What lies between the braces of each array in a format that we recognise. Other arrays are passed over."""
    if _BARE_ARRAY.match(text):
        yield range(len(text))
        return
    position = 0
    while start := _ARRAY_START.search(text, position):
        opening = bytes(text[start.end() : start.end() + 4096])
        if not sniff.recognise(_leading_bytes(opening)):
            position = start.end()
            continue
        end = next((each for each in _COMMENT_OR_END.finditer(text, start.end()) if each[0] == b"}"), None)
        if not end:
            raise damaged("its C array has no closing brace")
        position = end.start()
        yield range(start.end(), position)


def extract(text: Bytes) -> list[bytes]:
    """The bytes of each array that `locate` finds."""
    arrays = []
    for array in locate(text):
        arrays.append(_parse_array(text, array.start, array.stop))
        declared = _DECLARED_LENGTH.search(text, array.stop, array.stop + 200)
        if declared and not OTHER_MEMORY.search(declared["name"].lower()) and int(declared["bytes"]) > len(arrays[-1]):
            raise damaged(f"its C array has {len(arrays[-1]):,} bytes, but declares {int(declared['bytes']):,}")
    return arrays


def count_numbers(text: Bytes, array: range) -> int:
    """The length of an array that `locate` found, without a copy of its text."""
    commas, last, position = 0, b",", array.start
    comments = (each.span() for each in _COMMENT_OR_END.finditer(text, array.start, array.stop))
    for code_end, next_start in chain(comments, [(array.stop, array.stop)]):
        for start in range(position, code_end, _CHUNK):
            code = bytes(text[start : min(code_end, start + _CHUNK)]).rstrip(SPACE)
            commas, last = commas + code.count(b","), code[-1:] or last
        position = next_start
    return commas + (last != b",")


def _leading_bytes(opening: bytes) -> bytes:
    try:
        return _parse_numbers(b",".join(re.sub(COMMENT, b"", opening).partition(b"}")[0].split(b",")[:16]))
    except FormatError:
        return b""


def _parse_array(text: Bytes, start: int, end: int) -> bytes:
    body = re.sub(COMMENT, b"", bytes(text[start:end]))
    pieces = []
    position = 0
    while position < len(body):
        cut = body.find(b",", position + _CHUNK) + 1 or len(body)
        pieces.append(_parse_numbers(body[position:cut]))
        position = cut
    return b"".join(pieces)


def _parse_numbers(numbers: bytes) -> bytes:
    packed = numbers.translate(None, SPACE).removesuffix(b",")
    if not packed:
        return b""
    if _HEX_BYTES.fullmatch(packed + b","):
        return bytes.fromhex(packed.lower().replace(b"0x", b"").replace(b",", b"").decode())
    return bytes(map(_parse_number, packed.split(b",")))


def _parse_number(token: bytes) -> int:
    digits = token.rstrip(b"uU")
    try:
        value = int(digits, 8 if re.fullmatch(rb"0\d+", digits) else 0)
    except ValueError:
        value = 256
    if not -128 <= value < 256:
        raise damaged(f"its C array holds {token[:20].decode('latin-1')!r}, which is not a byte")
    return value % 256
