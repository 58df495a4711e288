"""The one rule for outputs: replace only what we can make again, and never an input."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from .. import arguments, atomic
from ..errors import FormatError, OutputError
from ..sources.opening import sniff, unwrapping
from ..sources.opening.identity import Identity
from ..sources.opening.inputs import Input
from ..trace import envelope

STANDARD_OUTPUT = "-"


@dataclass(frozen=True)
class Output:
    """Where a command writes. `is_own` says whether an open file is an earlier output of that command."""

    path: atomic.FilePath
    force: bool
    is_own: Callable[[BinaryIO], bool]

    def __post_init__(self) -> None:
        arguments.path("output", self.path)
        arguments.flag("force", self.force)

    def is_input(self, inputs: Iterable[Identity]) -> bool:
        """Whether the path leads to one of these."""
        with contextlib.suppress(OSError):
            if self.path != STANDARD_OUTPUT and os.path.isfile(self.path):
                return any(each.is_at(self.path) for each in inputs)
        return False

    def holds_own(self) -> bool:
        """Whether an earlier output of this command is at the path."""
        with contextlib.suppress(OSError, FormatError), open(self.path, "rb") as existing:
            return self.is_own(existing)
        return False

    def without_own(self, sources: Sequence[Input]) -> list[Input]:
        """A model's folder can hold the command's last result. That is no input of the next run."""
        earlier = [each for each in sources if each.came_by_folder and self.is_input(each.files) and self.holds_own()]
        return [each for each in sources if each not in earlier]

    def require_replaceable(self, inputs: Iterable[Identity]) -> None:
        """The refusals of `opened`, for a caller that has long work to do before it writes."""
        if self.path == STANDARD_OUTPUT:
            return
        atomic.require_file_name(self.path)
        name = os.fspath(self.path)
        if self.is_input(inputs):
            raise OutputError(f"{name}: it is one of the inputs. Choose another name for the output.")
        if not self.force and atomic.would_lose_data(self.path) and not self.holds_own():
            raise OutputError(
                f"{name}: it is not an earlier output of this command, and will not be replaced. "
                "Choose another name, or pass --force (force=True in Python)."
            )

    @contextlib.contextmanager
    def opened(self, inputs: Iterable[Identity]) -> Iterator[BinaryIO]:
        """Writes the file whole or not at all, or standard output for `-`."""
        if self.path != STANDARD_OUTPUT:
            self.require_replaceable(inputs)
            with atomic.replacing(self.path) as sink:
                yield sink
            return
        if not hasattr(sys.stdout, "buffer"):
            raise OutputError("Standard output takes only text here. Name a file.")
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


def is_trace(existing: BinaryIO, kept: BinaryIO | None = None) -> bool:
    """One of ours, and no more. A system trace in it cannot be made again, unless it is the one that will be `kept`."""
    if sniff.recognise(unwrapping.head_of(existing)) is not sniff.Kind.TRACE:
        return False
    ours, system = envelope.split(memoryview(unwrapping.contents(existing)))
    envelope.verify(ours)
    if system and not (kept and _end_alike(existing, kept, len(system))):
        raise OutputError(
            f"{existing.name}: it holds a system trace that is not among the inputs, and will not be replaced. "
            "Choose another name, or pass --force (force=True in Python)."
        )
    return True


def _end_alike(one: BinaryIO, other: BinaryIO, size: int) -> bool:
    if other.seek(0, os.SEEK_END) < size:
        return False
    one.seek(-size, os.SEEK_END)
    other.seek(-size, os.SEEK_END)
    return all(chunk == other.read(len(chunk)) for chunk in iter(lambda: one.read(1 << 20), b""))
