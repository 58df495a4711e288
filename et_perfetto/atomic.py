"""Writes a file whole or not at all."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from . import signals
from .errors import OutputError

FilePath = str | os.PathLike[str]

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d{1,9})")
_MOST_LINKS = 40


class Descriptor(NamedTuple):
    """A file that a process has open."""

    process: int
    number: int


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A pipe, a device or an open file such as /dev/stdout is written directly, and keeps what it held."""
    require_file_name(path)
    with signals.unwinding_first(), _blamed_on(path), _opened(path) as sink:
        yield sink


def require_file_name(path: FilePath) -> None:
    """Refuses a folder, also one that is not there yet, and a path that cannot be followed."""
    name = os.fspath(path)
    if os.path.basename(name) in ("", ".", "..") or os.path.isdir(name):
        raise OutputError(f"{name or '.'}: it names a folder. Give the name of the file to write there.")
    with _blamed_on(path), contextlib.suppress(FileNotFoundError):
        os.stat(path)


def would_lose_data(path: FilePath) -> bool:
    """Whether `replacing` it destroys anything: a file that is not empty, or a disk."""
    if descriptor_behind(path) or not os.path.exists(path):
        return False
    status = os.stat(path)
    return stat.S_ISBLK(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_size > 0)


def descriptor_behind(path: FilePath) -> Descriptor | None:
    """What a name like /dev/stdout or /dev/fd/3 stands for. Links are followed singly, since the last hides that."""
    name = os.fspath(path)
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(os.path.dirname(name))
        if found := _DESCRIPTOR.fullmatch(os.path.join(folder, os.path.basename(name))):
            return Descriptor(int(found["process"] or os.getpid()), int(found["number"]))
        if not os.path.islink(name):
            break
        name = os.path.join(folder, os.readlink(name))
    return None


@contextlib.contextmanager
def _blamed_on(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise OutputError(
            f"{os.fspath(path)}: cannot write it ({cause}). Check the folder, its permissions and its free space."
        ) from None


def _opened(path: FilePath) -> AbstractContextManager[BinaryIO]:
    if descriptor := descriptor_behind(path):
        # Our own descriptor shares its position with the shell, which a file that is opened again would not.
        return open(descriptor.number, "wb", closefd=False) if descriptor.process == os.getpid() else open(path, "ab")
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISREG(os.stat(path).st_mode):
            return open(path, "wb")
    return _renamed_when_whole(Path(os.path.realpath(path)))


@contextlib.contextmanager
def _renamed_when_whole(target: Path) -> Iterator[BinaryIO]:
    partial = target.with_name(f".et-perfetto-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as sink:
            yield sink
            sink.flush()
            os.fsync(sink.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
