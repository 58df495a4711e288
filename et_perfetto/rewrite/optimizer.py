"""From a finished program to a smaller one: plan, write aside, prove, and only then hand over."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .. import atomic, progress
from ..errors import FormatError, InputError, OutputError, RewriteError
from ..pipeline import conversion, programs
from ..pipeline.outputs import STANDARD_OUTPUT, Output
from ..sources.opening import inputs, unwrapping
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import PROGRAMS, Kind
from ..units import count_of
from . import comparison, earlier_output, planner, proof, records
from .files import c_header, writer
from .planner import Choices, Plan
from .savings import OptimizeRow

_PACKED_SUFFIXES = (".gz", ".zip", ".apk", ".aab", ".aar", ".ipa")
_C_SUFFIXES = (".h", ".hh", ".hpp", ".c", ".cc", ".cpp", ".inc")
_BINARY_SUFFIXES = (".pte", ".bpte")
_RECORD_SUFFIX = ".etrecord"
_NEW = "the new program"
_NO_RECORD = (
    "Instructions have moved, so ExecuTorch's Inspector would give wrong lines with the original ETRecord. "
    "Pass that too, and name a file as the output, to get one that matches."
)
_IN_PLACE = (
    "Some kernels now write over an argument, which may be right only for ExecuTorch's portable, optimized, "
    "quantized and Cortex-M kernels. If you link others, leave out --stock-kernels."
)


class Outcome(NamedTuple):
    """What `optimize` did."""

    savings: list[OptimizeRow]
    notes: list[str]


def optimize(
    given: Sequence[object], output: str | os.PathLike[str], choices: Choices, *, force: bool, compare_outputs: bool
) -> Outcome:
    """Writes `output` only once the new program is proven to compute what the old one does."""
    with contextlib.ExitStack() as stack:
        found = list(map(_as_file, inputs.open_all(given, stack)))
        is_own = partial(earlier_output.is_own, sources=found)
        target = Output(output, force, partial(is_own, writes_copy=True))
        record_target = _record_beside(target)
        sources = _without_earlier_outputs(found, target, record_target)
        protected = inputs.files_of(sources)
        target.require_replaceable(protected)
        source = _the_program(sources)
        as_text = _writes_text(source, output)
        record = record_target and records.among(sources, source)
        if record and record_target:
            record_target.require_replaceable(protected)

        plan, result = _proven(source, choices, partial(_staged, source, as_text=as_text, output=output, stack=stack))
        if compare_outputs:
            data_files = [each for each in sources if each.kind == Kind.EXTERNAL_DATA]
            plan.notes += comparison.require_same_outputs(source, result, data_files, plan.repaired)
        if source.kind == Kind.BUNDLE and Path(output).suffix.lower() == ".pte":
            plan.notes.append("The output is a bundle like the input, so a runner of plain .pte files cannot load it.")

        progress.report("Saving", 0, 0)
        written = result.c_source if as_text and result.c_source else result.content
        with Output(output, force, partial(is_own, writes_copy=not plan.edits)).opened(protected) as sink:
            written.seek(0)
            shutil.copyfileobj(written, sink)
            sink.flush()
            if record and record_target:
                with record_target.opened(protected) as record_sink:
                    records.write(record, source, result, record_sink)
                plan.notes.append(f"The ETRecord of the new program is {os.fspath(record_target.path)}.")
            elif any(list(edit.order) != sorted(edit.order) for edit in plan.edits.values()):
                plan.notes.insert(0, _NO_RECORD)
        file = OptimizeRow("file", None, None, _size(source.content), _size(result.content))
        return Outcome([*plan.savings, file], plan.notes)


def _record_beside(target: Output) -> Output | None:
    """Nothing is beside a stream."""
    path = target.path
    if path != STANDARD_OUTPUT:
        atomic.require_file_name(path)
    if path == STANDARD_OUTPUT or atomic.descriptor_behind(path) or (os.path.exists(path) and not os.path.isfile(path)):
        return None
    if Path(path).suffix.lower() == _RECORD_SUFFIX:
        raise OutputError(f"{path}: the output is a program, and its record goes beside it. Name a .pte.")
    return Output(Path(path).with_suffix(_RECORD_SUFFIX), target.force, records.is_own)


def _without_earlier_outputs(found: list[Input], target: Output, record_target: Output | None) -> list[Input]:
    """If the earlier result is the only program in its folder, it is the input."""
    sources = target.without_own(record_target.without_own(found) if record_target else found)
    return sources if any(each.kind in PROGRAMS for each in sources) else found


def _the_program(sources: list[Input]) -> Input:
    found = {each.name: each for each in sources if each.kind in PROGRAMS}
    if not found:
        named = f"{sources[0].name}: this {sources[0].kind.value} is" if sources else "There is"
        raise InputError(f"{named} no program to optimize. Pass a .pte.")
    if len(found) > 1:
        raise InputError(f"There are several programs to optimize: {', '.join(found)}. Pass one.")
    return found.popitem()[1]


def _as_file(source: Input) -> Input:
    """What is flashed is the file, so a live program counts for no more than its bytes."""
    if source.kind == Kind.LIVE_PROGRAM:
        return Input(source.name, Kind.PROGRAM, io.BytesIO(source.content.buffer))
    return source


def _writes_text(source: Input, output: str | os.PathLike[str]) -> bool:
    suffix = Path(output).suffix.lower()
    if suffix in _PACKED_SUFFIXES:
        raise OutputError(f"{output}: the result is not compressed. Choose a name without {suffix}.")
    if suffix in _C_SUFFIXES and not source.c_source:
        raise OutputError(f"{output}: only a C header gives a C header. Name a .pte, or pass the model's header.")
    return bool(source.c_source) and suffix not in _BINARY_SUFFIXES


def _proven(source: Input, choices: Choices, stage: Callable[[Plan], Input]) -> tuple[Plan, Input]:
    """The plan and its result. What the proof objects to stays as it was, so a sound program is never refused."""
    with blamed_on(source.name), conversion.collector_paused():
        analysed = planner.analyse(programs.read(source, debug_info=False), choices.repair)
        obstacle = writer.obstacle(source.content)
    unproven: dict[str, str] = {}
    while True:
        with blamed_on(source.name), conversion.collector_paused():
            plan = planner.unchanged(analysed, obstacle) if obstacle else planner.make(analysed, choices, unproven)
        if not plan.edits:
            said = obstacle or unproven
            plan.notes.append(
                "The output is a copy." if said else "Nothing could be made smaller, so the output is a copy."
            )
            return plan, source
        result, objections = _judged(source, plan, choices, stage)
        if not objections:
            plan.notes += _notes_on_changes(plan, choices)
            return plan, result
        for objection in objections:
            if plan.repaired and objection.method in (None, *plan.repaired):
                raise InputError(
                    f"{source.name}: the file does not say enough to repair it ({objection}), so nothing was written. "
                    "Export it again with the remedy that `check` gives."
                )
            reason = f"a smaller one could not be proven equal ({objection.reason})"
            if objection.method is None or objection.method in unproven:
                obstacle = reason
            else:
                unproven[objection.method] = reason


def _judged(
    source: Input, plan: Plan, choices: Choices, stage: Callable[[Plan], Input]
) -> tuple[Input, list[proof.Objection]]:
    result = stage(plan)
    orders = {name: edit.order for name, edit in plan.edits.items()}
    with blamed_on(_NEW), conversion.collector_paused():
        return result, proof.objections(
            source.content, result.content, orders, repaired=plan.repaired, stock_kernels=choices.stock_kernels
        )


def _notes_on_changes(plan: Plan, choices: Choices) -> list[str]:
    notes = [_IN_PLACE] if plan.works_in_place and choices.stock_kernels else []
    if plan.repaired:
        notes.append(f"Repaired {', '.join(plan.repaired)}: each value now has the storage that the exporter meant.")
    changed = count_of(len(plan.edits), "method")
    meant = "the exporter meant" if plan.repaired else "it saw before"
    return [
        *notes,
        f"Proven from the new bytes: in the {changed} that changed, every read sees the write that {meant}.",
    ]


def _staged(
    source: Input, plan: Plan, as_text: bool, output: str | os.PathLike[str], stack: contextlib.ExitStack
) -> Input:
    """The new program in a file with no name, read afresh as any input is."""
    try:
        staged = _file_beside(output, stack)
        with blamed_on(source.name), conversion.collector_paused():
            writer.write(source.content, plan.edits, staged)
        if as_text and source.c_source:
            binary, staged = staged, _file_beside(output, stack)
            with blamed_on(source.name):
                c_header.write(source.c_source, binary, staged)
        staged.flush()
    except OSError as error:
        raise OutputError(f"{output}: cannot write it ({error.strerror}). Check the folder's free space.") from None
    try:
        found, *_ = unwrapping.unwrap(staged, stack)
    except FormatError as error:
        raise RewriteError(
            f"{source.name}: the new program cannot be read back ({error.cause}), so nothing was written. "
            "Report this as a fault of et_perfetto."
        ) from None
    return Input(_NEW, found.kind, found.stream, c_source=found.c_source)


def _file_beside(output: str | os.PathLike[str], stack: contextlib.ExitStack) -> BinaryIO:
    """The temporary folder may be in RAM, and too small for a model's weights."""
    with contextlib.suppress(OSError):
        if not Path(output).exists() or Path(output).is_file():
            return stack.enter_context(tempfile.TemporaryFile(dir=Path(output).parent))
    return stack.enter_context(tempfile.TemporaryFile())


def _size(stream: BinaryIO) -> int:
    return stream.seek(0, os.SEEK_END)
