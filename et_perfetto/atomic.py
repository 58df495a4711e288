"""Writes a file whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .errors import OutputError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A pipe or a device is written directly."""
    given = Path(path)
    try:
        is_pipe_or_device = given.exists() and not given.is_file()
        with given.open("wb") if is_pipe_or_device else _renamed_when_whole(given.resolve()) as sink:
            yield sink
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise OutputError(
            f"{given}: cannot write it ({cause}). Check the folder, its permissions and its free space."
        ) from None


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
