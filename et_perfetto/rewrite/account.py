"""Tells the user what `optimize` did: the rows, and the notes below them."""

from collections.abc import Iterator
from dataclasses import replace

from ..model import splits
from ..model.edits import Transposed
from ..restructure.search import Step
from ..units import count_of
from .attempts import Attempt, Rewriter
from .planner import Choices
from .savings import OptimizeRow, RamRow

_PLANNING = "planning"
_NO_GAIN = "Nothing could be made smaller, so the output is a copy."
_IN_PLACE = (
    "Some kernels now write over an argument, which may be right only for ExecuTorch's portable, optimized, "
    "quantized and Cortex-M kernels. If you link others, leave out --stock-kernels."
)


def ram_rows(rewriter: Rewriter, attempt: Attempt) -> list[RamRow]:
    """The whole RAM and its peak, then the peak through each step that was taken."""
    before, after = rewriter.original, attempt.ram
    changes = [("ram", before.held, after.held), ("peak", before.peak, after.peak)]
    last = before.peak
    for name, peak in _peaks(rewriter, attempt):
        if peak != last or name != _PLANNING:
            changes.append((f"step: {name}", last, peak))
        last = peak
    return [RamRow(item, first, second, first - second) for item, first, second in changes]


def _peaks(rewriter: Rewriter, attempt: Attempt) -> Iterator[tuple[str, int]]:
    """The first and the last are those of real plans. Each estimate between is corrected by the one with its arenas."""
    if (proposal := attempt.proposal) is None:
        yield _PLANNING, attempt.ram.peak
        return
    yield _PLANNING, rewriter.planned.peak
    *earlier, last = proposal.peaks
    error_before = rewriter.search.untouched.weighed.peak - rewriter.planned.peak
    error_after = proposal.weighed.peak - attempt.ram.peak
    for step in earlier:
        is_like_the_last = last is Step.TABLES and step is earlier[-1]
        yield step.value, proposal.peaks[step] - (error_after if is_like_the_last else error_before)
    yield last.value, attempt.ram.peak


def arena_rows(rewriter: Rewriter, attempt: Attempt) -> Iterator[OptimizeRow]:
    """A restructured method was planned from a wasteful layout, and not from the original's."""
    original = {method.name: method.arena_sizes for method in rewriter.setting.program.methods}
    for row in attempt.plan.savings:
        size = original[row.method or ""][row.mem_id or 0]
        if size == row.before_bytes:
            yield row
        else:
            repacked = row.before_bytes - (row.repacking_bytes or 0)
            yield replace(row, before_bytes=size, restructuring_bytes=size - repacked, repacking_bytes=0)


def notes(rewriter: Rewriter, attempt: Attempt, choices: Choices) -> list[str]:
    """What the app must know comes first."""
    plan, assumptions = attempt.plan, rewriter.setting.assumptions.spelled()
    found = [*_needs(rewriter, attempt), *dict.fromkeys(rewriter.notes), *plan.notes]
    app = " ".join(filter(None, [assumptions["app"], assumptions["changes"]]))
    doubt = attempt.ram.doubt and f" It is a lower bound, since {attempt.ram.doubt}."
    found.append(f"The RAM is predicted for {app} on {assumptions['target']}.{doubt or ''}")
    if not (plan.edits or attempt.changes):
        is_explained = plan.is_held_back or rewriter.notes
        return [*found, "The output is a copy." if is_explained else _NO_GAIN]
    if plan.works_in_place and choices.stock_kernels:
        found.append(_IN_PLACE)
    if plan.repaired:
        found.append(f"Repaired {', '.join(plan.repaired)}: each value now has the storage that the exporter meant.")
    return [*found, f"Proven from the new bytes: {_what_was_proven(attempt)}."]


def _what_was_proven(attempt: Attempt) -> str:
    if attempt.changes:
        return "every element of every output comes from the same operations on the same values"
    meant = "the exporter meant" if attempt.plan.repaired else "it saw before"
    return f"in the {count_of(len(attempt.plan.edits), 'method')} that changed, every read sees the write that {meant}"


def _needs(rewriter: Rewriter, attempt: Attempt) -> Iterator[str]:
    if not (attempt.proposal and attempt.changes):
        return
    before, after = (
        {call.operator for method in program.methods for call in method.instructions if call.kind == "kernel"}
        for program in (rewriter.setting.program, attempt.program)
    )
    if added := sorted(after - before):
        yield f"The app must now link {' and '.join(added)}, which portable_ops_lib has."
    if tables := {each.dtype for each in attempt.changes.constants.values() if not isinstance(each, Transposed)}:
        dtypes = " and ".join(sorted(tables))
        yield f"A build that selects kernels by dtype needs the embedding and the conversion for {dtypes}."
    if count := attempt.proposal.region_count:
        regions = count_of(count, "region")
        yield f"Split {regions} into pieces. That such splits keep each bit was tested on {splits.TESTED_ON}."
