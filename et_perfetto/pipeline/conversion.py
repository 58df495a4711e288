"""From inputs to the bytes of a trace: the one path behind `convert` and `load`."""

import contextlib
import gc
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from .. import atomic
from ..errors import SKIPPED_UNKNOWN, FormatError, InputError, OutputError
from ..sources.opening import inputs, sniff
from ..sources.opening.sniff import Kind
from ..text import storable
from ..trace import envelope, writer
from . import assemble
from .options import Options

_IRREPLACEABLE = (Kind.PROGRAM, Kind.BUNDLE, Kind.EXTERNAL_DATA, Kind.DUMP, Kind.RECORD)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A conversion makes millions of objects and no cycles, and scanning them would take a third of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass
class Conversion:
    sources: list[inputs.Input]
    options: Options

    @property
    def paths(self) -> list[Path]:
        return [source.path for source in self.sources if source.path]

    @property
    def existing_trace(self) -> inputs.Input | None:
        alone = assemble.standalone(self.sources)
        return alone if alone and alone.kind == Kind.TRACE else None

    def write(self, sink: BinaryIO, *, reports_only: bool = False) -> list[str]:
        """Returns the notes that the trace now carries."""
        if trace := self.existing_trace:
            with inputs.blamed_on(trace.name):
                data = memoryview(trace.data())
                header = envelope.verify(data)
                self._require_nothing_to_redo(header)
            envelope.copy(data, header, {key: storable(name) for key, name in self.options.arena_names.items()}, sink)
            return []
        with _collector_paused():
            capture = assemble.assemble(self.sources, self.options)
            writer.write(capture, sink, reports_only=reports_only)
        # Python callers may never read the notes, and these must not pass unseen.
        for note in capture.notes:
            if note.endswith(SKIPPED_UNKNOWN):
                warnings.warn(note, stacklevel=4)
        return capture.notes + [arena.note for method in capture.methods for arena in method.arenas if arena.note]

    def _require_nothing_to_redo(self, header: envelope.Header) -> None:
        remedy = "Convert the original inputs with that option"
        if header.has_debug_info and not self.options.debug_info:
            raise FormatError("debug information cannot be taken out of a finished trace", remedy)
        if replace(self.options, method=None, debug_info=True, arena_names={}) != Options():
            raise FormatError("a finished trace's clock and drawn runs cannot be changed", remedy)

    def default_output(self, suffix: str) -> Path:
        """Beside the model, or else the first input."""
        named = sorted((each for each in self.sources if each.path), key=lambda each: each.kind not in sniff.PROGRAMS)
        path = named[0].path if named else None
        if path is None or not path.is_file():
            return Path("model" + suffix)
        return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).with_suffix(suffix)


@contextlib.contextmanager
def prepare(given: Iterable[object], options: Options) -> Iterator[Conversion]:
    with contextlib.ExitStack() as stack:
        yield Conversion(inputs.open_all(given, stack), options)


@contextlib.contextmanager
def output_file(path: str | os.PathLike[str], protected: Iterable[Path]) -> Iterator[BinaryIO]:
    """Also refuses to replace a model, which a slip like `-o model.pte run.etdp` would lose."""
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as existing:
                kind = sniff.recognise(existing.read(64))
            if kind in _IRREPLACEABLE:
                raise OutputError(
                    f"{path}: it holds a model's own data, and will not be replaced. Choose another output."
                )
    with atomic.replacing(path, protected) as sink:
        yield sink


def to_file(given: Iterable[object], options: Options, output: str | os.PathLike[str] | None) -> tuple[Path, list[str]]:
    with prepare(given, options) as job:
        if (trace := job.existing_trace) and options.method is not None:
            raise InputError(
                f"{trace.name}: a method cannot be cut out of a finished trace. Convert the original inputs."
            )
        path = job.default_output(".pftrace") if output is None else Path(output)
        with output_file(path, job.paths) as sink:
            return path, job.write(sink)
