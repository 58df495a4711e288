"""Recovers binary files from the C arrays that firmware projects keep them in."""

import re

from ...decoding.flatbuffer import Bytes
from ...errors import FormatError, damaged
from . import sniff

_COMMENT = rb"//[^\n]*|/\*(?s:.){0,10000}?\*/"
# From the `]` of a declaration, past any attributes, to its `{`.
_ARRAY_START = re.compile(rb"\](?:[\w\s()\",.]|/\*[^*]{0,200}\*/){0,300}=\s*\{")
# `xxd -i` on standard input writes only the numbers.
_BARE_ARRAY = re.compile(rb"\s*(?:0x[0-9a-f]{2},\s*){8}")
_ARRAY_END = re.compile(rb"\}")
_DECLARED_LENGTH = re.compile(rb"_(?:len|length|size)\s*=\s*(?P<bytes>\d{1,15})[uUlL]*\s*;", re.IGNORECASE)
_HEX_BYTES = re.compile(rb"(?:0[xX][0-9a-fA-F]{2},)*")
_CHUNK = 1 << 20


def holds_c_array(head: bytes) -> bool:
    """Whether an array of any kind starts in these first bytes of a file."""
    return bool(_ARRAY_START.search(head) or _BARE_ARRAY.match(head))


def extract(text: Bytes) -> list[bytes]:
    """The bytes of each array in a format that we recognise. Other arrays are passed over."""
    if _BARE_ARRAY.match(text):
        return [_parse_array(text, 0, len(text))]
    arrays = []
    position = 0
    while start := _ARRAY_START.search(text, position):
        end = _ARRAY_END.search(text, start.end())
        position = end.start() if end else len(text)
        opening = bytes(text[start.end() : min(position, start.end() + 4096)])
        if not sniff.recognise(_leading_bytes(opening)):
            continue
        if not end:
            raise damaged("its C array has no closing brace")
        arrays.append(_parse_array(text, start.end(), position))
        declared = _DECLARED_LENGTH.search(text, position, position + 200)
        if declared and int(declared["bytes"]) > len(arrays[-1]):
            raise damaged(f"its C array has {len(arrays[-1]):,} bytes, but declares {int(declared['bytes']):,}")
    return arrays


def _leading_bytes(opening: bytes) -> bytes:
    try:
        return _parse_numbers(b",".join(re.sub(_COMMENT, b"", opening).split(b",")[:16]))
    except FormatError:
        return b""


def _parse_array(text: Bytes, start: int, end: int) -> bytes:
    body = re.sub(_COMMENT, b"", bytes(text[start:end]))
    pieces = []
    position = 0
    while position < len(body):
        cut = body.find(b",", position + _CHUNK) + 1 or len(body)
        pieces.append(_parse_numbers(body[position:cut]))
        position = cut
    return b"".join(pieces)


def _parse_numbers(numbers: bytes) -> bytes:
    packed = numbers.translate(None, b" \t\r\n\\").removesuffix(b",")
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
