"""Verifies a plan and holds it against budgets."""

from collections.abc import Iterator
from typing import NamedTuple

from ..errors import InputError
from ..units import count_of, format_exact_size, format_size
from . import coverage, delegation, overview, ram, soundness
from .budgets import Budgets
from .overview import ArenaUsage
from .session import Session, Table
from .status import FAIL, OK, WARNING, CheckRow

_NAMED = 3


class _Sized(NamedTuple):
    name: str
    size_bytes: int


class _Scratch(NamedTuple):
    method: str
    backend: str
    scratch_bytes: int | None
    step: int
    unknown_calls: int


def run(session: Session, budgets: Budgets) -> Table:
    """The plan's soundness, then each budget. Refuses an input that leaves nothing to check."""
    rows = [*soundness.rows(session), *against_budgets(session, budgets)]
    if not rows:
        raise InputError("There is nothing to check: the input has no memory plan. Pass a .pte, or give a budget.")
    scratch = [row for row in rows if row.check == "scratch"]
    if scratch and all(row.used_bytes is None for row in scratch) and all(row.status != FAIL for row in rows):
        raise InputError(
            "The scratch budget has nothing to measure: the file does not show what any of its delegate calls needs. "
            "Measure that on the device, and leave this budget out."
        )
    width = len(CheckRow._fields) if budgets.has_counts else CheckRow._fields.index("used_count")
    return Table(CheckRow._fields[:width], [row[:width] for row in rows])


def against_budgets(session: Session, budgets: Budgets) -> Iterator[CheckRow]:
    """The totals first."""
    if budgets.ram is not None:
        yield from _ram(session, budgets.ram)
    if budgets.flash is not None:
        yield _flash(session, budgets.flash)
    if budgets.arenas:
        yield from _arenas(session, budgets.arenas)
    if budgets.scratch is not None:
        yield from _scratch(session, budgets.scratch)
    if budgets.scratch is not None or budgets.fast_scratch is not None:
        yield from _fast_scratch(session, budgets.fast_scratch)
    if budgets.file is not None:
        yield _file(session, budgets.file)
    if budgets.has_counts:
        yield from delegation.rows(session, budgets)


def _against_budget(
    check: str, used: int, budget: int, *, advice: str = "", method: str | None = None, mem_id: int | None = None
) -> CheckRow:
    if used <= budget:
        detail = f"{format_size(budget - used)} to spare in {format_exact_size(budget)}."
        return CheckRow(OK, check, method, mem_id, used, budget, detail)
    detail = f"{format_size(used - budget)} over {format_exact_size(budget)}. {advice}"
    return CheckRow(FAIL, check, method, mem_id, used, budget, detail)


def _listed(items: list[_Sized]) -> str:
    return ", ".join(f"{item.name} ({format_size(item.size_bytes)})" for item in items)


def _total_against_budget(check: str, total: ram.Amount, budget: int, advice: str) -> CheckRow:
    """A lower bound can fail, but it cannot plainly pass."""
    row = _against_budget(check, total.size_bytes or 0, budget, advice=advice)
    if not total.is_lower_bound:
        return row
    if row.status == FAIL:
        return row._replace(detail=f"At least {row.detail}")
    return row._replace(
        status=WARNING, detail=f"At most {row.detail} The figure is a lower bound, since {total.cause}."
    )


def _ram(session: Session, budget: int) -> Iterator[CheckRow]:
    totals = ram.totals(session)
    if ram.RAM_TOTAL not in totals:
        raise InputError("The RAM budget has nothing to measure. Pass a .pte; a profile's budgets are by device.")
    total = totals[ram.RAM_TOTAL]
    if ram.assumptions(session) is None:
        total = total._replace(cause="this trace has no prediction; check the .pte itself")
    parts = [_Sized(each.part.replace("_", " "), each.size_bytes) for each in ram.parts(session) if each.size_bytes]
    row = _total_against_budget("ram", total, budget, f"Largest parts: {_listed(parts[:_NAMED])}.")
    yield row
    peak = totals[ram.RAM_LOAD_PEAK].size_bytes if ram.RAM_LOAD_PEAK in totals else None
    if row.status != FAIL and peak is not None and peak > budget:
        advice = "Loading holds the file's weights beside their packed copies; with loader=mmap it does not."
        yield _against_budget("ram while loading", peak, budget, advice=advice)._replace(status=WARNING)
    if (context := ram.context(session, budget)) and (longest := context.estimated_longest_context) is not None:
        allowed = f"{'at most' if total.is_lower_bound else 'about'} {longest:,} tokens"
        detail = (
            f"As an estimate, the budget allows a context of {allowed}. This export has {context.context_length:,}."
        )
        yield CheckRow(
            OK if longest >= context.context_length else WARNING, "context", budget_bytes=budget, detail=detail
        )


def _flash(session: Session, budget: int) -> CheckRow:
    if (total := ram.totals(session).get(ram.FLASH_TOTAL)) is None:
        raise InputError("The flash budget has nothing to measure. Pass a .pte, or a trace that this release wrote.")
    parts = [_Sized(part.part, part.size_bytes + (part.external_bytes or 0)) for part in overview.file_parts(session)]
    parts.sort(key=lambda part: -part.size_bytes)
    return _total_against_budget("flash", total, budget, f"Largest parts: {_listed(parts[:_NAMED])}.")


def _arenas(session: Session, budgets: dict[int, int]) -> Iterator[CheckRow]:
    for arena in sorted(overview.arenas(session), key=lambda arena: arena.arena_id):
        if (budget := budgets.get(arena.mem_id)) is None:
            continue
        check = f"arena {arena.mem_id}" + (f" {arena.name}" if arena.name else "")
        advice = _what_to_shrink(session, arena, budget) if arena.needed_bytes > budget else ""
        yield _against_budget(
            check, arena.needed_bytes, budget, advice=advice, method=arena.method, mem_id=arena.mem_id
        )


def _what_to_shrink(session: Session, arena: ArenaUsage, budget: int) -> str:
    largest = session.records(_Sized, "tensors_to_shrink", arena_id=arena.arena_id, count=_NAMED)
    advice = f"Largest at the peak: {_listed(largest)}." if largest else ""
    if arena.planned_bytes is not None and arena.peak_live_bytes <= budget:
        live = format_size(arena.peak_live_bytes)
        return f"Only {live} is ever live, so a tighter plan may fit: see headroom, and optimize. {advice}"
    return advice


def _scratch(session: Session, budget: int) -> Iterator[CheckRow]:
    if not coverage.input_facts(session).has_program:
        raise InputError("The scratch budget has nothing to measure. Pass a .pte.")
    needs = session.records(_Scratch, "largest_scratch")
    for need in needs:
        if need.scratch_bytes is not None:
            advice = f"Shrink the {need.backend} partition at step {need.step}."
            yield _against_budget("scratch", need.scratch_bytes, budget, advice=advice, method=need.method)
        if need.unknown_calls:
            calls = "" if need.scratch_bytes is None else f" in {count_of(need.unknown_calls, 'other call')}"
            unknown = f"the file does not show what {need.backend} needs{calls}"
            detail = f"Not checked against {format_exact_size(budget)}: {unknown}."
            yield CheckRow(WARNING, "scratch", need.method, budget_bytes=budget, detail=detail)
    if not needs:
        yield _against_budget("scratch", 0, budget)


def _fast_scratch(session: Session, budget: int | None) -> Iterator[CheckRow]:
    """It lies in another memory than the rest of the scratch, so a budget for that does not cover it."""
    need = next((part for part in ram.parts(session) if part.part == "fast_scratch"), None)
    if budget is not None:
        if ram.assumptions(session) is None:
            raise InputError("The fast_scratch budget has nothing to measure. Pass a .pte.")
        advice = "Compile with a smaller --arena-cache-size."
        yield (
            _total_against_budget("fast scratch", need, budget, advice)
            if need
            else _against_budget("fast scratch", 0, budget)
        )
    elif need and need.size_bytes:
        detail = f"Another {format_size(need.size_bytes)} is needed in a fast memory. Budget it with fast_scratch=SIZE."
        yield CheckRow(WARNING, "fast scratch", used_bytes=need.size_bytes, detail=detail)


def _file(session: Session, budget: int) -> CheckRow:
    parts = [_Sized(part.part, part.size_bytes) for part in overview.file_parts(session)]
    if not parts:
        raise InputError("The file budget has nothing to measure. Pass a .pte or a .ptd.")
    size = sum(part.size_bytes for part in parts)
    return _against_budget("file", size, budget, advice=f"Largest parts: {_listed(parts[:_NAMED])}.")
