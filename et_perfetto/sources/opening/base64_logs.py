"""Recovers the ETDumps that a device printed to its console in base64."""

import base64
import re

from ...decoding.flatbuffer import Bytes
from . import sniff

# How the identifier ED00 is spelled in base64 with and without the size prefix, and at which character.
_DUMP_SIGNATURES = ((b"FRDAw", 11), (b"VEMD", 6))
# Colour codes, prefixes such as `[I 12.5]`, and backslashes that continue a line.
_TERMINAL_NOISE = re.compile(rb"\x1b\[[0-9;]{0,20}[A-Za-z]|(?m:^[ \t]*(?:\[[^\]\n]{1,40}\][ \t]*)+)|\\(?=\r|\n)")
_BASE64_LINES = re.compile(rb"[A-Za-z0-9+/]*(?:[ \t]*[\r\n][\r\n \t]*[A-Za-z0-9+/]+(?=[ \t]*(?:[\r\n=\"']|\Z)))*")


def extract(text: Bytes) -> list[bytes]:
    """The dumps in a log. It stops at the first that differs from another, since one file may hold only one."""
    dumps = []
    for signature, column in _DUMP_SIGNATURES:
        position = 0
        while found := re.compile(signature).search(text, position):
            start, position = found.start() - column, found.end()
            if not _opens_known_format(bytes(text[max(0, start) : start + 16])):
                continue
            lines = _BASE64_LINES.match(_TERMINAL_NOISE.sub(b"", bytes(text[start:])))
            assert lines
            dumps.append(_decode(lines.group()))
            position = start + lines.end()
            if len(set(dumps)) > 1:
                return dumps
    return dumps


def _opens_known_format(opening: bytes) -> bool:
    return bool(re.fullmatch(rb"[A-Za-z0-9+/]{16}", opening) and sniff.recognise(base64.b64decode(opening)))


def _decode(lines: bytes) -> bytes:
    digits = b"".join(lines.split())
    if len(digits) % 4 == 1:
        # The log was cut off, and a lone digit is less than a byte.
        digits = digits[:-1]
    return base64.b64decode(digits + b"==")
