"""Tells whether a file is one that was read as an input, under whatever name it came, or with none."""

import contextlib
import os
import stat
import zlib
from typing import BinaryIO, NamedTuple

_CHUNK = 1 << 20


class OnDisk(NamedTuple):
    """A file. The time tells it from a later one that was given its inode."""

    device: int
    inode: int
    modified_ns: int

    def is_at(self, path: str | os.PathLike[str]) -> bool:
        """Raises OSError if nothing is there."""
        return self == _on_disk(os.stat(path))


class Piped(NamedTuple):
    """What came through a pipe. Any file that holds the same may be where it came from."""

    size: int
    crc32: int

    def is_at(self, path: str | os.PathLike[str]) -> bool:
        """Raises OSError if nothing is there."""
        if os.path.getsize(path) != self.size:
            return False
        with open(path, "rb") as file:
            return self == of_contents(file)


Identity = OnDisk | Piped


def of_path(path: str | os.PathLike[str]) -> OnDisk:
    """Raises OSError if nothing is there."""
    return _on_disk(os.stat(path))


def of_open_file(stream: BinaryIO) -> OnDisk | None:
    """None for a pipe, and for a stream in memory."""
    with contextlib.suppress(OSError, ValueError):
        if stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
            return _on_disk(status)
    return None


def of_contents(stream: BinaryIO) -> Piped:
    """Reads a seekable stream through."""
    stream.seek(0)
    crc32 = 0
    while chunk := stream.read(_CHUNK):
        crc32 = zlib.crc32(chunk, crc32)
    return Piped(stream.tell(), crc32)


def _on_disk(status: os.stat_result) -> OnDisk:
    return OnDisk(status.st_dev, status.st_ino, status.st_mtime_ns)
