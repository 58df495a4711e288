"""Opens what the user passed, and unwraps it until its format shows."""

import codecs
import contextlib
import gzip
import io
import mmap
import os
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

from ... import limits, progress
from ...decoding.flatbuffer import Bytes
from ...errors import FormatError, InputError, damaged
from . import embedded_text, sniff
from .sniff import Kind

_CHUNK = 1 << 20
_MOST_WRAPPINGS = 4
# By class name, so that recognising an object imports nothing.
_LIVE_KINDS = {
    ("executorch", "ExecutorchProgramManager"): Kind.LIVE_PROGRAM,
    ("executorch", "Inspector"): Kind.INSPECTOR,
    ("executorch", "ETRecord"): Kind.LIVE_RECORD,
    ("torch", "_KinetoProfile"): Kind.LIVE_PROFILE,
}


@dataclass
class Input:
    name: str
    kind: Kind
    # A seekable binary file, or the live object.
    content: Any
    path: Path | None = None

    def data(self) -> Bytes:
        return _map(self.content)


@contextlib.contextmanager
def blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise InputError(f"{name}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{name}: there is no such file. Check the path.") from None
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise InputError(f"{name}: cannot read it ({cause}). Check its permissions and the free disk space.") from None
    except MemoryError:
        raise InputError(f"{name}: there is not enough memory to read it. Check that it is not damaged.") from None


def open_all(given: Iterable[object], stack: contextlib.ExitStack) -> list[Input]:
    inputs: list[Input] = []
    for item in given:
        if isinstance(item, list | tuple):
            inputs += open_all(item, stack)
        elif isinstance(item, str | os.PathLike) and item != "-" and os.path.isdir(item):
            inputs += _open_folder(Path(item), stack)
        else:
            inputs.append(_open(item, stack))
    return inputs


def _open(item: object, stack: contextlib.ExitStack) -> Input:
    for cls in type(item).__mro__:
        if kind := _LIVE_KINDS.get((cls.__module__.partition(".")[0], cls.__name__)):
            return Input(f"the {kind.value}", kind, item)
    path = None
    if isinstance(item, bytes | bytearray | memoryview):
        name, stream = "the bytes given", cast(Any, io.BytesIO(item))
    elif isinstance(item, str) and item == "-":
        name, stream = "standard input", sys.stdin.buffer if sys.stdin else io.BytesIO()
    elif isinstance(item, str | os.PathLike):
        name, stream, path = os.fsdecode(item), None, Path(item)
    elif isinstance(item, io.BufferedIOBase | io.RawIOBase):
        name, stream = str(getattr(item, "name", "the file given")), item
    else:
        raise InputError(
            f"An object of type {type(item).__name__} is not an input. Pass a path, bytes, a binary file, "
            "the result of to_executorch(), an Inspector or a torch.profiler.profile."
        )
    with blamed_on(name):
        if path:
            stream = stack.enter_context(path.open("rb"))
        if not (path.is_file() if path else isinstance(item, bytes | bytearray | memoryview)):
            stream = _spool(iter(lambda: stream.read(_CHUNK), b""), stack)
        return Input(name, *_unwrap(stream, stack), path)


def _open_folder(folder: Path, stack: contextlib.ExitStack) -> list[Input]:
    """Takes the files that hold a model's data, and passes over the rest."""
    with blamed_on(str(folder)):
        paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    inputs = []
    for path in paths:
        with contextlib.ExitStack() as own:
            try:
                found = _open(path, own)
            except InputError:
                # Passing over one of these would quietly leave part of the model out.
                if {".pte", ".bpte", ".ptd", ".etdp", ".etdump", ".etrecord"} & set(map(str.lower, path.suffixes)):
                    raise
                continue
            if _belongs_in_folder(found):
                inputs.append(found)
                stack.enter_context(own.pop_all())
    # A trace or a profile beside a model's own files is an earlier output, or about something else.
    secondary = (Kind.TRACE, Kind.JSON, Kind.SNAPSHOT)
    chosen = [each for each in inputs if each.kind not in secondary] or [e for e in inputs if e.kind != Kind.TRACE]
    if not inputs:
        raise InputError(f"{folder}: the folder holds no model, dump, profile or trace. Pass the files themselves.")
    return chosen or inputs


def _belongs_in_folder(found: Input) -> bool:
    head = _head(found.content)
    if found.kind == Kind.RECORD:
        return b"ETRECORD_V" in head or (zipfile.is_zipfile(found.content) and b"ETRECORD_V" in found.data()[-_CHUNK:])
    if found.kind == Kind.SNAPSHOT:
        return b"segments" in head or b"device_traces" in head
    return found.kind != Kind.JSON or b'"traceEvents"' in head


def _head(stream: BinaryIO) -> bytes:
    stream.seek(0)
    head = stream.read(sniff.HEAD_BYTES)
    stream.seek(0)
    return head


def _map(stream: BinaryIO) -> Bytes:
    if isinstance(stream, io.BytesIO):
        return stream.getvalue()
    return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def _unwrap(stream: BinaryIO, stack: contextlib.ExitStack) -> tuple[Kind, BinaryIO]:
    for _ in range(_MOST_WRAPPINGS):
        head = _head(stream)
        if kind := sniff.recognise(head):
            return kind, stream
        if head.startswith(b"\x1f\x8b\x08"):
            stream = _spool(_decompress(stream), stack)
        elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            chunks = codecs.iterdecode(iter(lambda: stream.read(_CHUNK), b""), "utf-16", "replace")  # noqa: B023
            stream = _spool((chunk.encode() for chunk in chunks), stack)
        elif head and _may_be_text(head, stream.seek(0, os.SEEK_END)) and (data := embedded_text.extract(_map(stream))):
            stream = io.BytesIO(data)
        else:
            raise sniff.explain(head)
    raise FormatError("it is wrapped too many times over", "Unpack it first")


def _may_be_text(head: bytes, size: int) -> bool:
    return size <= limits.LOG_BYTES or embedded_text.holds_c_array(head)


def _decompress(stream: BinaryIO) -> Iterator[bytes]:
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
    spooled = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    head, size = b"", 0
    for chunk in chunks:
        head, size = head + chunk[: sniff.HEAD_BYTES - len(head)], size + len(chunk)
        limits.require_at_most("bytes once unpacked", size, limits.DECOMPRESSED_BYTES)
        if not (_may_be_text(head, size) or sniff.recognise(head) or head.startswith((b"\x1f\x8b", b"\xff\xfe"))):
            raise sniff.explain(head)
        spooled.write(chunk)
    spooled.flush()
    return cast(BinaryIO, spooled)
