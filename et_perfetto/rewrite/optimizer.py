"""From a finished program to a smaller one: plan, write aside, prove, and only then hand over."""

import contextlib
import io
import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .. import atomic, progress
from ..analysis.ram.totals import Setting
from ..errors import InputError, OutputError
from ..model.capture import Capture
from ..model.program import Program
from ..pipeline import ram
from ..pipeline.options import Options
from ..pipeline.outputs import STANDARD_OUTPUT, Output
from ..pipeline.programs import PreparedMethod
from ..sources.opening import inputs
from ..sources.opening.inputs import Input
from ..sources.opening.sniff import PROGRAMS, Kind
from . import account, comparison, earlier_output, records
from .attempts import Rewriter
from .planner import Choices
from .savings import OptimizeRow, RamRow
from .staging import Staging

_PACKED_SUFFIXES = (".gz", ".zip", ".apk", ".aab", ".aar", ".ipa")
_C_SUFFIXES = (".h", ".hh", ".hpp", ".c", ".cc", ".cpp", ".inc")
_BINARY_SUFFIXES = (".pte", ".bpte")
_RECORD_SUFFIX = ".etrecord"
_NO_RECORD = (
    "Instructions have moved, so ExecuTorch's Inspector would give wrong lines with the original ETRecord. "
    "Pass that too, and name a file as the output, to get one that matches."
)


class Outcome(NamedTuple):
    """What `optimize` did."""

    savings: list[OptimizeRow]
    ram: list[RamRow]
    notes: list[str]


def optimize(
    given: Sequence[object],
    output: str | os.PathLike[str],
    choices: Choices,
    options: Options,
    *,
    force: bool,
    compare_outputs: bool,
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

        data_files = [each for each in sources if each.kind == Kind.EXTERNAL_DATA]
        options, config_notes = options.for_a_program(), options.config.notes if options.config else []
        rewriter = Rewriter(
            Staging(source, output, as_text, stack), choices, partial(_setting, source, data_files, options)
        )
        attempt = rewriter.smallest(choices.split) if choices.fit is None else rewriter.fitting(choices.fit)
        result, notes = attempt.result, config_notes + account.notes(rewriter, attempt, choices)
        if compare_outputs:
            notes += comparison.require_same_outputs(source, result, data_files, attempt.plan.repaired)
        if source.kind == Kind.BUNDLE and Path(output).suffix.lower() == ".pte":
            notes.append("The output is a bundle like the input, so a runner of plain .pte files cannot load it.")

        progress.report("Saving", 0, 0)
        written = result.c_source if as_text and result.c_source else result.content
        with Output(output, force, partial(is_own, writes_copy=result is source)).opened(protected) as sink:
            written.seek(0)
            shutil.copyfileobj(written, sink)
            sink.flush()
            if record and record_target:
                with record_target.opened(protected) as record_sink:
                    records.write(record, source, result, record_sink)
                notes.append(f"The ETRecord of the new program is {os.fspath(record_target.path)}.")
            elif _steps(attempt.program) != _steps(rewriter.setting.program):
                notes.insert(0, _NO_RECORD)
        file = OptimizeRow("file", None, None, _size(source.content), _size(result.content))
        return Outcome([*account.arena_rows(rewriter, attempt), file], account.ram_rows(rewriter, attempt), notes)


def _setting(
    source: Input, data_files: list[Input], options: Options, program: Program, analysed: list[PreparedMethod]
) -> Setting:
    assumptions = ram.assumptions_for(program, options, None, is_c_array=source.c_source is not None)
    return ram.setting_of(Capture(methods=[each.method for each in analysed]), program, data_files, assumptions)


def _steps(program: Program) -> list[list[int]]:
    return [list(method.exported_steps) for method in program.methods]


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


def _size(stream: BinaryIO) -> int:
    return stream.seek(0, os.SEEK_END)
