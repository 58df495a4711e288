"""Takes out of a log what a terminal would have acted on and not shown."""

import re

from ..decoding.flatbuffer import Bytes

# Colours and cursor moves, window titles and links, and the short sequences that select a character set or a mode.
_SEQUENCE = rb"(?:\[[0-?]{0,60}[ -/]?[@-~]|\][^\x07\x1b\r\n]{0,500}(?:\x07|\x1b\\)|[()][0-B]|[=>78])"
# The escape character, and how `cat -v`, JSON, a shell, syslog and a browser spell it.
_ESCAPES = (b"\x1b", b"^[", b"\\u001b", b"\\x1b", b"\\033", b"#033", "\u241b".encode())
_SEQUENCES = [re.compile(re.escape(escape) + _SEQUENCE) for escape in _ESCAPES]
# Padding, the bell, character-set shifts and flow control.
_UNSEEN = b"\x00\x07\x0e\x0f\x11\x13"


def shown(log: Bytes) -> bytes:
    """The text alone, with a line feed for every kind of line ending."""
    text = bytes(log).translate(None, _UNSEEN)
    # One search for each is faster than one for all, since each then starts with fixed bytes.
    for sequence in _SEQUENCES:
        text = sequence.sub(b"", text)
    return text.replace(b"^M\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
