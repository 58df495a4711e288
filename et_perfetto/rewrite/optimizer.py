"""From a finished program to a smaller one: plan, write aside, prove, and only then hand over."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .. import progress
from ..errors import InputError, OutputError, RewriteError
from ..pipeline import conversion, programs
from ..pipeline.outputs import Output
from ..sources.opening import inputs, unwrapping
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import PROGRAMS, Kind
from ..units import count_of
from . import comparison, earlier_output, planner, proof
from .files import c_header, writer
from .planner import Choices, Plan, Saving

_C_SUFFIXES = (".h", ".hh", ".hpp", ".c", ".cc", ".cpp", ".inc")
_BINARY_SUFFIXES = (".pte", ".bpte")
_NEW = "the new program"
_REORDERED = (
    "Instructions have moved. To get source lines from the original ETRecord, pass the new program with it; "
    "ExecuTorch's Inspector would give wrong ones."
)
_IN_PLACE = (
    "Some kernels now write over an argument. That is proven for ExecuTorch's portable, optimized, quantized and "
    "Cortex-M kernels. If you link other kernels for ATen operators, pass --no-in-place."
)


class Outcome(NamedTuple):
    """What `optimize` did."""

    savings: list[Saving]
    notes: list[str]


def optimize(
    given: Sequence[object], output: str | os.PathLike[str], choices: Choices, *, force: bool, compare_outputs: bool
) -> Outcome:
    """Writes `output` only once the new program is proven to compute what the old one does."""
    with contextlib.ExitStack() as stack:
        found = list(map(_as_file, inputs.open_all(given, stack)))
        is_own = partial(earlier_output.is_own, sources=found)
        target = Output(output, force, partial(is_own, writes_copy=True))
        sources = target.without_own(found)
        if not any(each.kind in PROGRAMS for each in sources):
            # The earlier result is the only program, so it is the input.
            sources = found
        target.require_replaceable(inputs.files_of(sources))
        source = _the_program(sources)
        as_text = _writes_text(source, output)
        with blamed_on(source.name), conversion.collector_paused():
            plan = _plan(source, choices)
        target = Output(output, force, partial(is_own, writes_copy=not plan.edits))
        result = _rewritten(source, plan, as_text, output, stack) if plan.edits else source
        if compare_outputs:
            data_files = [each for each in sources if each.kind == Kind.EXTERNAL_DATA]
            plan.notes += comparison.require_same_outputs(source, result, data_files, plan.repaired)
        if source.kind == Kind.BUNDLE and Path(output).suffix.lower() == ".pte":
            plan.notes.append("The output is a bundle like the input, so a runner of plain .pte files cannot load it.")
        written = result.c_source if as_text and result.c_source else result.content
        with target.opened(inputs.files_of(sources)) as sink:
            progress.report("Saving", 0, 0)
            written.seek(0)
            shutil.copyfileobj(written, sink)
        file = Saving("file", None, None, _size(source.content), _size(result.content))
        return Outcome([*plan.savings, file], plan.notes)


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
    if suffix == ".gz":
        raise OutputError(f"{output}: the result is not compressed. Choose a name without .gz.")
    if suffix in _C_SUFFIXES and not source.c_source:
        raise OutputError(f"{output}: only a C header gives a C header. Name a .pte, or pass the model's header.")
    return bool(source.c_source) and suffix not in _BINARY_SUFFIXES


def _plan(source: Input, choices: Choices) -> Plan:
    analysed = planner.analyse(programs.read(source, debug_info=False), choices.repair)
    obstacle = writer.obstacle(source.content)
    plan = planner.unchanged(analysed, obstacle) if obstacle else planner.make(analysed, choices)
    if plan.works_in_place:
        plan.notes.append(_IN_PLACE)
    if any(list(edit.order) != sorted(edit.order) for edit in plan.edits.values()):
        plan.notes.append(_REORDERED)
    if plan.repaired:
        plan.notes.append(
            f"Repaired {', '.join(plan.repaired)}: each value now has the storage that the exporter meant."
        )
    if not plan.edits:
        plan.notes.append(
            "Nothing could be made smaller, so the output is a copy." if not obstacle else "The output is a copy."
        )
    return plan


def _rewritten(
    source: Input, plan: Plan, as_text: bool, output: str | os.PathLike[str], stack: contextlib.ExitStack
) -> Input:
    """The new program in a file with no name, read afresh as any input is, and proven."""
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
    orders = {name: edit.order for name, edit in plan.edits.items()}
    try:
        with blamed_on(_NEW), conversion.collector_paused():
            found, *_ = unwrapping.unwrap(staged, stack)
            result = Input(_NEW, found.kind, found.stream, c_source=found.c_source)
            objection = proof.first_objection(source.content, result.content, orders, repaired=plan.repaired)
    except InputError as error:
        objection = str(error)
    if objection and plan.repaired:
        raise InputError(
            f"{source.name}: the file does not say enough to repair it ({objection}), so nothing was written. "
            "Export it again with the remedy that `check` gives."
        )
    if objection:
        raise RewriteError(
            f"{source.name}: the new program could not be proven equal ({objection}), so nothing was written. "
            "Try --no-reorder or --no-in-place, and report this as a fault of et_perfetto."
        )
    changed = count_of(len(plan.edits), "method")
    meant = "the exporter meant" if plan.repaired else "it saw before"
    plan.notes.append(
        f"Proven from the new bytes: in the {changed} that changed, every read sees the write that {meant}."
    )
    return result


def _file_beside(output: str | os.PathLike[str], stack: contextlib.ExitStack) -> BinaryIO:
    """The temporary folder may be in RAM, and too small for a model's weights."""
    with contextlib.suppress(OSError):
        if not Path(output).exists() or Path(output).is_file():
            return stack.enter_context(tempfile.TemporaryFile(dir=Path(output).parent))
    return stack.enter_context(tempfile.TemporaryFile())


def _size(stream: BinaryIO) -> int:
    return stream.seek(0, os.SEEK_END)
