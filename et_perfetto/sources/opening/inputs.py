"""Opens what the user passed: paths, folders, bytes, streams and live objects."""

import contextlib
import io
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, cast

from ...decoding.flatbuffer import Bytes
from ...errors import FormatError, InputError
from . import identity, unwrapping
from .identity import Identity
from .sniff import ZIP, DamagedDumpError, Kind, OtherFormatError

_MODEL_SUFFIXES = (".pte", ".bpte", ".ptd", ".etdp", ".etdump", ".etrecord")
_BACKUP_SUFFIXES = (".bak", ".backup", ".old", ".orig")
# By class name, so that recognising an object imports nothing.
_LIVE_KINDS = {
    ("executorch", "ExecutorchProgramManager"): Kind.LIVE_PROGRAM,
    ("executorch", "Inspector"): Kind.INSPECTOR,
    ("executorch", "ETRecord"): Kind.LIVE_RECORD,
    ("torch", "_KinetoProfile"): Kind.LIVE_PROFILE,
}


@dataclass
class Input:
    """One thing that the user passed, unwrapped. `name` is what messages call it."""

    name: str
    kind: Kind
    # A seekable binary file, or the live object.
    content: Any
    path: Path | None = None
    # The unit of a dump's ticks, if a log among the inputs names it.
    time_unit: str | None = None
    # The C header or source file that held it as an array, if one did: decompressed, and in UTF-8 if it was UTF-16.
    c_source: BinaryIO | None = None
    # The files that it was read or made from, which no output may replace.
    files: tuple[Identity, ...] = ()
    came_by_folder: bool = False

    def data(self) -> Bytes:
        """A file's bytes, mapped rather than read. Not for live objects."""
        return unwrapping.contents(self.content)


@dataclass(frozen=True)
class Derived:
    """Bytes that were made from files, as a loaded trace is."""

    data: bytes
    files: tuple[Identity, ...]


def files_of(inputs: Iterable[Input]) -> tuple[Identity, ...]:
    """All that these were read or made from."""
    return tuple(file for each in inputs for file in each.files)


@contextlib.contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Turns a failure to read into an InputError that starts with this name."""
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
    """Flattens lists and folders. A log with a dump in it gives two. The inputs can be read until `stack` closes."""
    inputs: list[Input] = []
    for item in given:
        if isinstance(item, list | tuple):
            inputs += open_all(item, stack)
        elif isinstance(item, str | os.PathLike) and item != "-" and os.path.isdir(item):
            inputs += _open_folder(Path(item), stack)
        else:
            inputs += _open(item, stack)
    # A dump may be passed as a file of its own, beside the log that it was cut from.
    named_unit = next((each.time_unit for each in inputs if each.time_unit), None)
    for each in inputs:
        each.time_unit = each.time_unit or named_unit
    return inputs


def _open(item: object, stack: contextlib.ExitStack) -> list[Input]:
    if kind := _live_kind(item):
        return [Input(f"the {kind.value}", kind, item)]
    if isinstance(item, bytes | bytearray | memoryview):
        return _unwrapped("the bytes given", io.BytesIO(item), (), stack)
    if isinstance(item, Derived):
        return _unwrapped("the trace given", io.BytesIO(item.data), item.files, stack)
    if isinstance(item, str) and item == "-":
        return _open_stream("standard input", sys.stdin.buffer if sys.stdin else io.BytesIO(), stack)
    if isinstance(item, str | os.PathLike):
        return _open_path(item, stack)
    if isinstance(item, io.BufferedIOBase | io.RawIOBase):
        return _open_stream(str(getattr(item, "name", "the file given")), cast(BinaryIO, item), stack)
    raise InputError(
        f"An object of type {type(item).__name__} is not an input. Pass a path, bytes, a binary file, "
        "the result of to_executorch(), an Inspector or a torch.profiler.profile."
    )


def _open_path(item: str | os.PathLike[str], stack: contextlib.ExitStack, *, unzips: bool = True) -> list[Input]:
    """A path may lead through an archive, like `app.apk/assets/model.pte`."""
    name, path, inside = os.fsdecode(item), Path(item), ""
    if archive := next((each for each in path.parents if os.path.isfile(each)), None):
        name, path, inside = str(archive), archive, path.relative_to(archive).as_posix()
    with blamed_on(name):
        stream = stack.enter_context(path.open("rb"))
    if file := identity.of_open_file(stream):
        found = _unwrapped(name, stream, (file,), stack, inside if unzips else None)
    else:
        found = _open_stream(name, stream, stack)
    return [replace(each, path=path) for each in found]


def _live_kind(item: object) -> Kind | None:
    for cls in type(item).__mro__:
        package, _, _ = cls.__module__.partition(".")
        if kind := _LIVE_KINDS.get((package, cls.__name__)):
            return kind
    return None


def _open_stream(name: str, stream: BinaryIO, stack: contextlib.ExitStack) -> list[Input]:
    with blamed_on(name):
        copy = unwrapping.seekable_copy(stream, stack)
        file = identity.of_open_file(stream) or identity.of_contents(copy)
    return _unwrapped(name, copy, (file,), stack)


def _unwrapped(
    name: str, stream: BinaryIO, files: tuple[Identity, ...], stack: contextlib.ExitStack, inside: str | None = ""
) -> list[Input]:
    """`inside` chooses among an archive's members. With None, an archive is not looked into."""
    streams = {name: stream}
    with blamed_on(name):
        if inside or (inside is not None and unwrapping.head_of(stream).startswith(ZIP)):
            from . import members

            found = members.extract(stream, name, inside, stack)
            streams = {f"{name}/{member}": content for member, content in found.items()} or streams
    inputs = []
    for own_name, content in streams.items():
        with blamed_on(own_name):
            for each in unwrapping.unwrap(content, stack):
                inputs.append(Input(own_name, each.kind, each.stream, None, each.time_unit, each.c_source, files))
    return inputs


def _open_folder(folder: Path, stack: contextlib.ExitStack) -> list[Input]:
    """Takes the files that hold a model's data, and passes over the rest."""
    with blamed_on(str(folder)):
        paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    # A backup comes after its original.
    paths.sort(key=lambda path: path.suffix.lower() in _BACKUP_SUFFIXES)
    inputs: list[Input] = []
    for path in paths:
        with contextlib.ExitStack() as own:
            try:
                found = _open_path(path, own, unzips=False)
            except InputError as error:
                # Passing over one of these would quietly leave part of the model out.
                if _is_damaged_input(path, error.__context__):
                    raise
                continue
            if all(_belongs_in_folder(each, inputs) for each in found):
                inputs += [replace(each, came_by_folder=True) for each in found]
                stack.enter_context(own.pop_all())
    if not inputs:
        raise InputError(f"{folder}: the folder holds no model, dump, profile or trace. Pass the files themselves.")
    # A system trace belongs to a dump. Of several, none is known to.
    system_traces = [each for each in inputs if each.kind == Kind.SYSTEM_TRACE]
    if len(system_traces) > 1 or not any(each.kind == Kind.DUMP for each in inputs):
        inputs = [each for each in inputs if each.kind != Kind.SYSTEM_TRACE] or inputs
    # A trace or a profile beside a model's own files is an earlier output, or about something else.
    model_files = [each for each in inputs if each.kind not in (Kind.TRACE, Kind.JSON, Kind.SNAPSHOT)]
    profiles = [each for each in inputs if each.kind in (Kind.JSON, Kind.SNAPSHOT)]
    if any(each.kind != Kind.RUNNER_LOG for each in model_files):
        return model_files
    return profiles or [each for each in inputs if each.kind == Kind.TRACE] or inputs


def _is_damaged_input(path: Path, cause: BaseException | None) -> bool:
    """`model.pte` and `model.pte.gz` must be readable. `model.pte.sha256` need not, being of another format."""
    if _is_named_as_ours(path) or isinstance(cause, DamagedDumpError):
        return True
    is_ours_inside = isinstance(cause, FormatError) and not isinstance(cause, OtherFormatError)
    return is_ours_inside and any(suffix.lower() in _MODEL_SUFFIXES for suffix in path.suffixes)


def _is_named_as_ours(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(_MODEL_SUFFIXES)


def _is_backup(path: Path, taken: list[Input]) -> bool:
    """Like `model.pte~`, `model.pte.1` or `model.bak`, beside one of these."""
    if _is_named_as_ours(path):
        return False
    for original in filter(None, (each.path for each in taken)):
        if original.suffix and path.name.startswith(original.name) and not path.name[len(original.name)].isalnum():
            return True
        if path.suffix.lower() in _BACKUP_SUFFIXES and path.stem == original.stem:
            return True
    return False


def _belongs_in_folder(found: Input, taken: list[Input]) -> bool:
    """Any pickle or JSON file is recognised as ours, so these get a second look."""
    if found.path and _is_backup(found.path, [each for each in taken if _is_same_form(each, found)]):
        return False
    head = unwrapping.head_of(found.content)
    if found.kind == Kind.SNAPSHOT:
        return b"segments" in head or b"device_traces" in head
    return found.kind != Kind.JSON or b'"traceEvents"' in head


def _is_same_form(one: Input, other: Input) -> bool:
    """`model.pte.log` and `model.pte.h` are no backups of `model.pte`."""
    return one.kind == other.kind and bool(one.c_source) == bool(other.c_source)
