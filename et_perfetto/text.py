"""Text from a user's files, made fit to store and to print."""

import re

# Query results separate strings with NUL, and protobuf refuses lone surrogates.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# Control characters, and the bidirectional overrides that reorder what a terminal shows.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def storable(text: object) -> str:
    """Replaces what a trace cannot hold with U+FFFD."""
    return _UNSTORABLE.sub("\ufffd", str(text))


def printable(text: str) -> str:
    """Spells as escapes the characters that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def short_source(source: str | None) -> str:
    """`file:line` without the folders."""
    return (source or "").replace("\\", "/").rpartition("/")[2]


def in_brackets(module: str | None, source: str | None) -> str:
    """Like ` (decoder, unet.py:31)`, with as much as is known, to follow an operator."""
    where = ", ".join(filter(None, (module, short_source(source))))
    return f" ({where})" if where else ""
