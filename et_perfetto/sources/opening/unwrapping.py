"""Takes gzip, UTF-16, C arrays and base64 off a file until its format shows."""

import codecs
import contextlib
import io
import mmap
import os
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, cast

from ... import limits, progress
from ...decoding.flatbuffer import Bytes
from ...errors import FormatError, damaged
from . import sniff
from .sniff import Kind

_CHUNK = 1 << 20
_MOST_WRAPPINGS = 4
# A head with this many is not source code. Looking for arrays in a folder's checkpoints would be slow.
_BINARY_ZEROS = 16
_GZIP = b"\x1f\x8b"
_DEFLATE = b"\x08"


class Unwrapped(NamedTuple):
    """A format that was found in a file, and a stream of it."""

    kind: Kind
    stream: BinaryIO
    # What the text around it says of a dump's clock.
    time_unit: str | None
    # The text that held it as a C array, if one did.
    c_source: BinaryIO | None = None


def head_of(stream: BinaryIO) -> bytes:
    """Enough of the first bytes to tell the format. It leaves the stream at its start."""
    stream.seek(0)
    head = stream.read(sniff.HEAD_BYTES)
    stream.seek(0)
    return head


def contents(stream: BinaryIO) -> Bytes:
    """All the bytes. A file is mapped, so only the pages that are used get read."""
    if isinstance(stream, io.BytesIO):
        return stream.getvalue()
    return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def seekable_copy(stream: BinaryIO, stack: contextlib.ExitStack) -> BinaryIO:
    """The rest of a stream that may be a pipe, in a file that lasts until `stack` closes."""
    return _spool(_chunks(stream), stack)


def unwrap(stream: BinaryIO, stack: contextlib.ExitStack) -> list[Unwrapped]:
    """The formats inside a seekable stream, and a stream of each. Raises FormatError if there is none.

    A header can hold a program and its weights; the program comes first. A runner's log is an input in its own
    right, and comes after the dump that it may hold.
    """
    for _ in range(_MOST_WRAPPINGS):
        head, size = head_of(stream), stream.seek(0, os.SEEK_END)
        stream.seek(0)
        if kind := sniff.recognise(head):
            if kind is Kind.RECORD:
                from . import archives

                archives.require_record(stream, head)
            in_log = _in_log(stream) if _may_be_log(kind, head, stream, size) else []
            return in_log or [Unwrapped(kind, stream, None)]
        if head.startswith(_GZIP + _DEFLATE):
            stream = _spool(_decompress(stream), stack)
        # The noise of a board that powers up can start like a byte-order mark, but has few zeros after it.
        elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and head.count(0) > len(head) // 8:
            stream = _spool(_utf16_as_utf8(stream), stack)
        else:
            may_be_c = head and head.count(0) < _BINARY_ZEROS and _may_be_text(head, size)
            found = _in_c_source(stream) if may_be_c else []
            if found := found or (_in_log(stream) if 0 < size <= limits.LOG_BYTES else []):
                return found
            raise sniff.explain(head)
    raise FormatError("it is wrapped too many times over", "Unpack it first")


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK), b"")


def _utf16_as_utf8(stream: BinaryIO) -> Iterator[bytes]:
    return (text.encode() for text in codecs.iterdecode(_chunks(stream), "utf-16", "replace"))


def _in_c_source(stream: BinaryIO) -> list[Unwrapped]:
    from . import c_arrays

    text = contents(stream)
    files = {c_arrays.contents(text, array): array.kind for array in c_arrays.locate(text)}
    _require_one(sum(kind is not Kind.EXTERNAL_DATA for kind in files.values()))
    ordered = sorted(files, key=lambda data: files[data] is Kind.EXTERNAL_DATA)
    return [Unwrapped(files[data], io.BytesIO(data), None, stream) for data in ordered]


def _in_log(stream: BinaryIO) -> list[Unwrapped]:
    from .. import console
    from ..executorch import runner_log
    from . import base64_logs

    text = console.shown(contents(stream))
    time_unit, dumps = runner_log.time_unit(text), base64_logs.extract(text)
    _require_one(len(dumps))
    found = [Unwrapped(Kind.DUMP, io.BytesIO(dump), time_unit) for dump in dumps]
    return found + ([Unwrapped(Kind.RUNNER_LOG, stream, time_unit)] if runner_log.is_one(text) else [])


def _require_one(count: int) -> None:
    if count > 1:
        raise FormatError(f"it holds {count} different models or dumps", "Keep one to a file")


def _may_be_log(kind: Kind, head: bytes, stream: BinaryIO, size: int) -> bool:
    """A log's first line can look like JSON, and its noise like a pickle. A real profile is not copied to tell."""
    if kind not in (Kind.JSON, Kind.SNAPSHOT) or size > limits.LOG_BYTES or b'"traceEvents"' in head:
        return False
    from ..executorch import runner_log
    from . import base64_logs

    text = contents(stream)
    return any(re.search(mark, text) for mark in (*base64_logs.MARKS, *runner_log.MARKS))


def _may_be_text(head: bytes, size: int) -> bool:
    from . import c_arrays

    return size <= limits.LOG_BYTES or c_arrays.holds_c_array(head)


def _decompress(stream: BinaryIO) -> Iterator[bytes]:
    import gzip

    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    try:
        with gzip.GzipFile(fileobj=stream) as unpacked:
            while chunk := unpacked.read(_CHUNK):
                progress.report("Decompressing", stream.tell(), size)
                yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise damaged("its gzip stream does not end properly") from None


def _spool(chunks: Iterator[bytes], stack: contextlib.ExitStack) -> BinaryIO:
    """Copies a stream to an unnamed file, stopping early if it can be nothing that we read."""
    import tempfile

    spooled = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    head, size = b"", 0
    for chunk in chunks:
        head += chunk[: sniff.HEAD_BYTES - len(head)]
        size += len(chunk)
        limits.require_at_most("bytes once unpacked", size, limits.DECOMPRESSED_BYTES)
        if not (_may_be_text(head, size) or sniff.recognise(head) or head.startswith((_GZIP, codecs.BOM_UTF16_LE))):
            raise sniff.explain(head)
        spooled.write(chunk)
    spooled.flush()
    return cast(BinaryIO, spooled)
