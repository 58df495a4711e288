"""Walks a JSON file one array item at a time, so that its size does not set the memory used.

The standard decoder does the parsing. Streaming parsers reject the raw control characters that
profilers write into names; it does not.
"""

import codecs
import json
import os
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, BinaryIO

from .. import limits, progress
from ..errors import FormatError, damaged

_CHUNK = 1 << 20
_NOT_SPACE = re.compile(r"\S")
_BEFORE_OBJECT = re.compile(r"\s*,\s*(?=\{)")
# Timestamps have more digits than a double holds.
_DECODER = json.JSONDecoder(strict=False, parse_float=Decimal)


class JsonStream:
    """A cursor over a seekable file. Each method consumes what it returns, except `peek`."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")()
        self._text = ""
        self._position = 0
        self._lines_before = 0

    def _refill(self) -> bool:
        pending = len(self._text) - self._position
        limits.require_at_most("characters in one JSON value", pending, limits.JSON_VALUE_CHARACTERS)
        chunk = self._stream.read(max(_CHUNK, pending))
        if chunk:
            self._lines_before += self._text.count("\n", 0, self._position)
            self._text = self._text[self._position :] + self._decoded(chunk)
            self._position = 0
            progress.report("Reading JSON", self._stream.tell(), self._size)
        return bool(chunk)

    def _decoded(self, chunk: bytes) -> str:
        try:
            return self._decoder.decode(chunk)
        except UnicodeDecodeError as error:
            line = (
                self._lines_before + self._text.count("\n", self._position) + error.object.count(b"\n", 0, error.start)
            )
            raise FormatError(
                f"line {line + 1} of its JSON is not UTF-8",
                "Save it as UTF-8, or drop the stray bytes with `iconv -c -f utf-8 -t utf-8`",
            ) from None

    def _invalid(self, cause: str, position: int) -> FormatError:
        line = self._lines_before + self._text.count("\n", 0, position) + 1
        return damaged(f"invalid JSON on line {line}: {cause}")

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._refill():
                return ""
        self._position = found.start()
        return found.group()

    def _take(self, allowed: str) -> str:
        found = self.peek()
        if not found or found not in allowed:
            raise self._invalid(f"expected {' or '.join(allowed)}" if found else "it ends early", self._position)
        self._position += 1
        return found

    def value(self) -> Any:
        """The next value, whole. Numbers with a fraction are Decimals."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if not (cut_off and self._refill()):
                    raise self._invalid(error.msg.lower().removesuffix(" at"), error.pos) from None
            except (RecursionError, ValueError, ArithmeticError):
                raise self._invalid("a value is too deep or too long", self._position) from None
            else:
                # A number near the end of the text may go on in the next chunk.
                if end < len(self._text) - 2 or not self._refill():
                    self._position = end
                    return value

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.peek() != closing:
            yield
            if self._take("," + closing) == closing:
                return
        self._take(closing)

    def items(self) -> Iterator[Any]:
        """The values of the array that comes next, one at a time."""
        for _ in self._entries("[", "]"):
            yield self.value()
            yield from self._objects_at_hand()

    def _objects_at_hand(self) -> Iterator[Any]:
        """A short cut for the further items that are objects, and lie whole in the text already read."""
        while separator := _BEFORE_OBJECT.match(self._text, self._position):
            try:
                value, self._position = _DECODER.raw_decode(self._text, separator.end())
            except (RecursionError, ValueError, ArithmeticError):
                # `value` will read on, or say what is wrong.
                return
            yield value

    def keys(self) -> Iterator[Any]:
        """The caller must consume each key's value before asking for the next key."""
        for _ in self._entries("{", "}"):
            key = self.value()
            self._take(":")
            yield key

    def require_end(self) -> None:
        """Refuses anything after the document but space, NUL padding or a DOS end-of-file mark."""
        if self.peek().strip("\0\x1a"):
            raise self._invalid("something follows the document", self._position)
