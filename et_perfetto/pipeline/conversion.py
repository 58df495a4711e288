"""From inputs to the bytes of a trace: the one path behind `convert` and `load`."""

import contextlib
import gc
import os
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..errors import FormatError, InputError, SkipNote
from ..model.planning import Problems
from ..model.trace_parts import WHOLE, TraceParts
from ..sources.opening import inputs, sniff
from ..sources.opening.identity import Identity
from ..sources.opening.sniff import Kind
from ..text import storable
from ..trace import envelope, writer
from . import assemble, assumptions, outputs
from .options import Options

CANNOT_CUT = "A method cannot be cut out of a finished trace. Convert the original inputs with that method."
CANNOT_CUT_RUNS = (
    "A trace always holds every run. Leave out --runs here, and give it to summary, report, query, html or diff."
)
ONLY_FOR_REPORTS = "A trace that was loaded with reports_only is not whole. Load its inputs again without that."


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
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
    """Inputs that are open, and what to make of them."""

    sources: list[inputs.Input]
    options: Options
    # On where the options came from. They are of this machine, so the trace does not hold them.
    local_notes: list[str]
    # Set by `write` if it left the planning problems out of the trace.
    find_problems: Callable[[], Problems] | None = None
    # Set by `write_ours`: how many bytes at the end of `system_holder` must follow what it wrote.
    system_bytes: int = 0

    @property
    def files(self) -> tuple[Identity, ...]:
        """What no output may replace."""
        return inputs.files_of(self.sources)

    @property
    def existing_trace(self) -> inputs.Input | None:
        """The input, if it is a finished trace."""
        alone = assemble.standalone(self.sources)
        return alone if alone and alone.kind == Kind.TRACE else None

    @property
    def system_holder(self) -> BinaryIO | None:
        """The input that may end in a system trace: a finished trace, or a system trace itself."""
        holder = self.existing_trace or assemble.system_trace(self.sources)
        return holder.content if holder else None

    @property
    def lone_system_trace(self) -> inputs.Input | None:
        """The input, if it is a system trace and nothing else."""
        is_alone = all(each.kind == Kind.SYSTEM_TRACE for each in self.sources)
        return assemble.system_trace(self.sources) if is_alone else None

    @cached_property
    def selection(self) -> str | None:
        """The method asked for, if the input is a finished trace that holds others too.

        They cannot be taken out of it. What `write` gives then hides them from the SQL package, and must not be saved.
        """
        trace, method = self.existing_trace, self.options.method
        if trace is None or method is None:
            return None
        with inputs.blamed_on(trace.name):
            data, _ = envelope.split(memoryview(trace.data()))
            envelope.verify(data)
            methods = envelope.method_names(data)
        assemble.require_method(method, methods)
        return method if len(methods) > 1 else None

    def write(self, sink: BinaryIO) -> list[str]:
        """Writes the trace, and returns the notes that converting added to it."""
        notes = self.write_ours(sink)
        if self.system_bytes and (holder := self.system_holder):
            holder.seek(-self.system_bytes, os.SEEK_END)
            shutil.copyfileobj(holder, sink)
        return notes

    def system_trace(self) -> bytes:
        """What follows the result of `write_ours`, if the question needs it."""
        if not (self.system_bytes and TraceParts.SYSTEM in self.options.parts and (holder := self.system_holder)):
            return b""
        holder.seek(-self.system_bytes, os.SEEK_END)
        return holder.read()

    def take_system_trace_alone(self, source: inputs.Input, *, for_embedded_engine: bool) -> None:
        """In place of `write_ours`, for a query."""
        from ..sources.system import reader

        if replace(self.options, trace_processor=None) != Options():
            raise assemble.system_trace_alone(source.name)
        with inputs.blamed_on(source.name):
            if for_embedded_engine:
                reader.require_readable(source.content)
            self.system_bytes = source.content.seek(0, os.SEEK_END)

    def write_ours(self, sink: BinaryIO) -> list[str]:
        """As `write`, but without a system trace's own bytes."""
        if trace := self.existing_trace:
            with inputs.blamed_on(trace.name):
                data, system = envelope.split(memoryview(trace.data()))
                self.system_bytes = len(system)
                header = envelope.verify(data)
                self._require_nothing_to_redo(data, header)
            names = {mem_id: storable(name) for mem_id, name in self.options.arena_names.items()}
            envelope.copy(data, header, sink, arena_names=names, selection=self.selection)
            return []
        with collector_paused():
            capture = assemble.assemble(self.sources, self.options)
            writer.write(capture, sink, self.options.parts)
        self.system_bytes = capture.system.size_bytes if capture.system else 0
        self.find_problems = None if self.options.parts == WHOLE else capture.find_problems
        # Python callers may never read the notes, and these must not pass unseen.
        for note in capture.notes:
            if isinstance(note, SkipNote):
                warnings.warn(note, stacklevel=5)
        return capture.notes + [arena.note for method in capture.methods for arena in method.arenas if arena.note]

    def _require_nothing_to_redo(self, data: memoryview, header: envelope.Header) -> None:
        remedy = "Convert the original inputs with that option"
        if header.has_debug_info and not self.options.debug_info:
            raise FormatError("debug information cannot be taken out of a finished trace", remedy)
        if self.options.source_text and not envelope.has_source_text(data):
            raise FormatError("source text cannot be added to a finished trace", remedy)
        if self.options.shapes_prediction and not self._was_predicted_as_asked(header):
            raise FormatError("a finished trace's RAM cannot be predicted again", remedy)
        if self.options.clock_offset is not None:
            raise FormatError("a finished trace's clock offset cannot be changed", remedy)
        if self.options.run_methods:
            raise FormatError("a finished trace's runs cannot be given other methods", remedy)
        if self.options.prefill_runs is not None:
            raise FormatError("a finished trace's runs cannot be given other phases", remedy)
        if self.options.time_unit or self.options.tick_rate is not None or self.options.tensor_runs is not None:
            raise FormatError("a finished trace's clock and drawn runs cannot be changed", remedy)

    def _was_predicted_as_asked(self, header: envelope.Header) -> bool:
        options = self.options
        return assumptions.are_stated(header.assumptions, options.target, options.app, options.assume)

    def still_private(self) -> list[str]:
        """Notes on what a copy of a finished trace holds, which converting its inputs would leave out."""
        if not (trace := self.existing_trace):
            return []
        data, system = envelope.split(memoryview(trace.data()))
        held = [] if envelope.verify(data).has_short_paths else ["any full paths that its inputs had"]
        if not self.options.source_text and envelope.has_source_text(data):
            held.append("lines of source code")
        if system:
            held.append("everything that its system trace holds")
        remedy = "To leave those out, convert the original inputs again."
        return [f"A finished trace is copied as it is, with {' and '.join(held)}. {remedy}"] if held else []

    def default_output(self, suffix: str) -> Path:
        """Beside the model, or else the first input."""
        named = [each for each in self.sources if each.path]
        named.sort(key=lambda each: (each.kind not in sniff.PROGRAMS, each.kind == Kind.SYSTEM_TRACE))
        path = named[0].path if named else None
        if path is None or not path.is_file():
            return Path("model" + suffix)
        return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).with_suffix(suffix)


@contextlib.contextmanager
def prepare(given: Iterable[object], options: Options) -> Iterator[Conversion]:
    """Opens the inputs for as long as the block lasts."""
    with contextlib.ExitStack() as stack:
        sources = inputs.open_all(given, stack)
        if options.config and any(each.kind in sniff.PROGRAMS for each in sources):
            yield Conversion(sources, options.for_a_program(), options.config.notes)
        else:
            yield Conversion(sources, options, [])


class SavedTrace(NamedTuple):
    """Where a trace went, and the notes that converting added to it."""

    path: Path
    notes: list[str]


def to_file(
    given: Iterable[object], options: Options, output: str | os.PathLike[str] | None, force: bool
) -> SavedTrace:
    """Converts to `output`, or else to a file beside the input."""
    if options.runs is not None:
        raise InputError(CANNOT_CUT_RUNS)
    with prepare(given, options) as job:
        if job.selection is not None:
            raise InputError(CANNOT_CUT)
        target = job.default_output(".pftrace") if output is None else output
        is_own = partial(outputs.is_trace, kept=job.system_holder)
        with outputs.Output(target, force, is_own).opened(job.files) as sink:
            notes = job.local_notes + job.write(sink)
        for note in job.still_private():
            # Python callers may never read the notes.
            warnings.warn(note, stacklevel=3)
            notes.append(note)
        return SavedTrace(Path(target), notes)
