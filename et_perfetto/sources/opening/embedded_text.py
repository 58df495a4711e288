"""Recovers binary files from the text that firmware projects keep them in."""

import base64
import re

from ...decoding.flatbuffer import Bytes
from ...errors import FormatError, damaged
from . import sniff

_COMMENT = rb"//[^\n]*|/\*(?s:.){0,10000}?\*/"
_ARRAY_START = re.compile(rb"\](?:[\w\s()\",.]|/\*[^*]{0,200}\*/){0,300}=\s*\{")
# `xxd -i` on standard input writes only the numbers.
_BARE_ARRAY = re.compile(rb"\s*(?:0x[0-9a-f]{2},\s*){8}")
_ARRAY_END = re.compile(rb"\}")
_DECLARED_LENGTH = re.compile(rb"_(?:len|length|size)\s*=\s*(\d{1,15})[uUlL]*\s*;", re.IGNORECASE)
_HEX_BYTES = re.compile(rb"(?:0[xX][0-9a-fA-F]{2},)*")
_CHUNK = 1 << 20

# How the identifier ED00 is spelled in base64 with and without the size prefix, and at which character.
_DUMP_SIGNATURES = ((b"FRDAw", 11), (b"VEMD", 6))
_TERMINAL_NOISE = re.compile(rb"\x1b\[[0-9;]{0,20}[A-Za-z]|(?m:^[ \t]*(?:\[[^\]\n]{1,40}\][ \t]*)+)|\\(?=\r|\n)")
_BASE64_LINES = re.compile(rb"[A-Za-z0-9+/]*(?:[ \t]*[\r\n][\r\n \t]*[A-Za-z0-9+/]+(?=[ \t]*(?:[\r\n=\"']|\Z)))*")


def holds_c_array(head: bytes) -> bool:
    return bool(_ARRAY_START.search(head) or _BARE_ARRAY.match(head))


def extract(text: Bytes) -> bytes | None:
    found = list(dict.fromkeys(_c_arrays(text) or _base64_dumps(text)))
    if len(found) > 1:
        raise FormatError(f"it holds {len(found)} different models or dumps", "Keep one to a file")
    return found[0] if found else None


def _c_arrays(text: Bytes) -> list[bytes]:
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
        if declared and int(declared[1]) > len(arrays[-1]):
            raise damaged(f"its C array has {len(arrays[-1]):,} bytes, but declares {int(declared[1]):,}")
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


def _base64_dumps(text: Bytes) -> list[bytes]:
    dumps = []
    for signature, column in _DUMP_SIGNATURES:
        position = 0
        while found := re.compile(signature).search(text, position):
            start, position = found.start() - column, found.end()
            opening = bytes(text[max(0, start) : start + 16])
            if re.fullmatch(rb"[A-Za-z0-9+/]{16}", opening) and sniff.recognise(base64.b64decode(opening)):
                lines = _BASE64_LINES.match(_TERMINAL_NOISE.sub(b"", bytes(text[start:])))
                assert lines
                digits = b"".join(lines[0].split())
                dumps.append(base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + b"=="))
                position = start + lines.end()
                if len(set(dumps)) > 1:
                    return dumps
    return dumps
