"""As much of C and C++ as an array's contents need: comments, literals and braces.

Each pattern accepts an unclosed comment or string, so that no text is scanned over and over.
"""

import re
from collections.abc import Iterator

from ...decoding.flatbuffer import Bytes

SPACE = b" \t\r\n\f\v\\"
# A backslash continues a line comment. But where each row of numbers has its text beside it, that is a byte 0x5c.
_CONTINUED = rb"(?<=\\)\r?\n(?![\w \t,]{1,400}//)"
COMMENT = rb"//[^\r\n]*(?:" + _CONTINUED + rb"[^\r\n]*){0,100}|/\*(?s:.*?)(?:\*/|\Z)"
_CHARACTER = rb"'(?:[^'\\\r\n]|\\[^\r\n]\w{0,3})'"
_INTEGER = rb"(?P<sign>[-+]?)(?P<digits>0[xX][0-9a-fA-F']{1,24}|0[bB][01']{1,80}|\d[\d']{0,26})[uUlL]{0,3}"
# Like `(char)`, and then like `std::byte{` or `static_cast<char>(`.
_CAST = rb"(?:\([A-Za-z_][\w :]{0,30}\) ?)?(?P<call>(?:[A-Za-z_][\w:]{0,30}(?:<[\w :]{1,30}>)?)?\(|[\w:]{1,30}\{)?"
ELEMENT = re.compile(rb"%s(?:%s|(?P<character>%s))(?(call)[)}])" % (_CAST, _INTEGER, _CHARACTER))

_TOKEN = re.compile(COMMENT + rb"|" + _CHARACTER + rb"|\"|\{|\}")
_COMMENT_OR_CHARACTER = re.compile(COMMENT + rb"|" + _CHARACTER)
# These two take a bounded number of repeats at a time, since the matcher keeps a record of each.
_BLANK = re.compile(rb"(?:[\s\\]+|" + COMMENT + rb"){0,1000}")
_STRING_TEXT = re.compile(rb'(?:[^"\\\r\n]+|\\\r\n|\\(?s:.)){0,1000}')
_ESCAPE = re.compile(rb"\\(?:x(?P<hexadecimal>[0-9a-fA-F]+)|(?P<octal>[0-7]{1,3})|\r?\n|(?P<letter>.))")
_LETTERS = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}


def tokens(text: Bytes, position: int = 0) -> Iterator[tuple[bytes, int, int]]:
    """Each brace, string, comment and character: its first byte, and where it starts and ends."""
    while found := _TOKEN.search(text, position):
        start, position = found.span()
        first = bytes(text[start : start + 1])
        if first == b'"':
            position = string_end(text, start) + 1
        yield first, start, position


def string_end(text: Bytes, quote: int) -> int:
    """Where the quote that closes this one is, or else the end of its line."""
    return _past(_STRING_TEXT, text, quote + 1)


def past_blank(text: Bytes, position: int) -> int:
    """The next position that is neither space nor comment."""
    return _past(_BLANK, text, position)


def _past(pattern: re.Pattern[bytes], text: Bytes, position: int) -> int:
    while (found := pattern.match(text, position)) and found.end() > position:
        position = found.end()
    return position


def plain(code: bytes) -> bytes:
    """Without comments, and with each character as its number, so that every comma and brace left is one."""
    return _COMMENT_OR_CHARACTER.sub(lambda found: b"%d" % _code(found[0]) if found[0][:1] == b"'" else b" ", code)


def value_of(element: re.Match[bytes]) -> int | None:
    """Of a match of `ELEMENT`. None for digits that its base does not have."""
    if element["character"]:
        return _code(element["character"])
    digits = element["digits"].replace(b"'", b"")
    try:
        return int(element["sign"] + digits, 8 if digits.isdigit() and digits.startswith(b"0") else 0)
    except ValueError:
        return None


def unescaped(string: bytes) -> bytes:
    """The bytes of what lies between two quotes."""
    return _ESCAPE.sub(_escaped_byte, string)


def _code(character: bytes) -> int:
    return int.from_bytes(unescaped(character[1:-1]), "big")


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    if letter := escape["letter"]:
        return _LETTERS.get(letter, letter)
    if digits := escape["hexadecimal"]:
        return bytes([int(digits[-2:], 16)])
    return bytes([int(escape["octal"], 8) % 256]) if escape["octal"] else b""
