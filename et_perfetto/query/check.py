"""Verifies a plan and holds it against budgets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..model.trace_parts import FOR_REPORTS, TraceParts
from ..units import COUNTED_BUDGETS, TIME_BUDGETS, format_exact_size, format_size
from . import delegation, loading, ram, readings, reporting, soundness, time_gates, workspaces
from .budgets import Budgets
from .judging import judge, nothing_to_measure
from .readings import ArenaPeak, Reading
from .session import Session
from .status import FAIL, OK, UNKNOWN, WARNING, CheckRow, Policy

_NAMED = 3
_RAM, _FLASH = "ram", "flash"


class _Sized(NamedTuple):
    name: str
    size_bytes: int


class _AffordedContext(NamedTuple):
    context_length: int
    estimated_longest_context: int | None


class Checked(NamedTuple):
    """All that a check finds. The command, the page and the SVG each show this."""

    rows: list[CheckRow]
    # How each delegate call stands against the workspace budget, by instruction id. The worst are among the rows.
    calls: dict[int, CheckRow]

    @property
    def ram(self) -> CheckRow | None:
        """The row of the RAM's budget."""
        return next((row for row in self.rows if row.check == _RAM), None)

    @property
    def flash(self) -> CheckRow | None:
        """The row of the flash's budget."""
        return next((row for row in self.rows if row.check == _FLASH), None)


def needs_for(budget_keys: Iterable[object]) -> TraceParts:
    """What a trace must hold to be checked against budgets of these keys."""
    if any(str(key).strip().lower() in (*COUNTED_BUDGETS, *TIME_BUDGETS) for key in budget_keys):
        return FOR_REPORTS
    return TraceParts.CONFLICTS | TraceParts.LOADING | TraceParts.PEAK_TENSORS


def run(session: Session, budgets: Budgets, policy: Policy) -> Checked:
    """The plan's soundness, whether it will load, then each budget with the totals first."""
    rows = [*soundness.rows(session), *loading.warnings(session)]
    # It is no verdict, so a gate with budgets is spared it.
    if budgets.is_empty:
        rows += loading.to_link(session)
    calls: dict[int, CheckRow] = {}
    if budgets.ram is not None:
        rows += _ram(session, budgets.ram)
    if budgets.flash is not None:
        rows.append(_flash(session, budgets.flash))
    if budgets.arenas:
        rows += _arenas(session, budgets.arenas)
    if budgets.workspace is not None:
        largest, calls = workspaces.against(session, budgets.workspace)
        rows += largest
    if budgets.workspace is not None or budgets.fast_scratch is not None:
        rows += workspaces.fast_rows(session, budgets.fast_scratch)
    if budgets.file is not None:
        rows.append(_file(session, budgets.file))
    if budgets.has_counts:
        rows += delegation.rows(session, budgets)
    if budgets.times:
        rows += time_gates.against_budgets(session, budgets.times)
    if not budgets.is_empty:
        rows += (CheckRow(WARNING, "input", detail=note) for note in session.values("skip_notes"))
    return Checked(list(map(policy.applied_to, rows)), {call: policy.applied_to(row) for call, row in calls.items()})


def _listed(items: list[_Sized]) -> str:
    return ", ".join(f"{item.name} ({format_size(item.size_bytes)})" for item in items[:_NAMED])


def _ram(session: Session, budget: int) -> Iterator[CheckRow]:
    """The budget holds the most that is needed at any moment."""
    totals = readings.totals(session)
    if not totals:
        yield nothing_to_measure(_RAM, budget, "Pass a .pte; a profile's budgets are by device")
        return
    peak, running = totals[ram.RAM_LOAD_PEAK], totals[ram.RAM_TOTAL]
    parts = [_Sized(each.part.replace("_", " "), each.size_bytes) for each in ram.parts(session) if each.size_bytes]
    advice = f"Largest parts: {_listed(parts)}."
    if format_size(peak.least) != format_size(running.least):
        advice = f"{_about_the_peak(session, running.least)} {advice}"
    row = judge(_RAM, peak, budget, advice=advice)
    yield row
    contexts = reporting.run(session, "context", {"ram": budget}).records(_AffordedContext)
    if contexts and (longest := contexts[0].estimated_longest_context) is not None:
        context = contexts[0]
        allowed = f"{'about' if peak.is_known else 'at most'} {longest:,} tokens"
        detail = (
            f"As an estimate, the budget allows a context of {allowed}. This export has {context.context_length:,}."
        )
        yield CheckRow(WARNING if row.status == FAIL else row.status, "context", budget_bytes=budget, detail=detail)


def _about_the_peak(session: Session, held_bytes: int) -> str:
    remarks, held = ram.remarks(session), f"it then holds {format_size(held_bytes)}"
    if remarks.peak_moment == "workspace":
        return f"That is while XNNPACK replaces its workspace with a larger one; {held}."
    if remarks.peak_moment == "call":
        return f"That is during a call; {held}."
    if remarks.loader_bytes:
        why = "The loader holds weights beside their packed copies, which loader=mmap does not."
    else:
        why = "It takes more for a moment as it builds its structures."
    return f"That is while it loads; {held}. {why}"


def _flash(session: Session, budget: int) -> CheckRow:
    if (total := readings.totals(session).get(ram.FLASH_TOTAL)) is None:
        return nothing_to_measure(_FLASH, budget)
    parts = [_Sized(*part) for part in ram.flash_parts(session)]
    return judge(_FLASH, total, budget, advice=f"Largest parts: {_listed(parts)}.")


def _arenas(session: Session, budgets: dict[int, int]) -> Iterator[CheckRow]:
    peaks = readings.peaks(session)
    for arena in readings.arenas(session):
        if (budget := budgets.get(arena.mem_id)) is None:
            continue
        check = f"arena {arena.mem_id}" + (f" {arena.name}" if arena.name else "")
        peak = peaks[arena.arena_id]
        used = readings.of_arena(session, arena, peak)
        advice = _what_to_shrink(session, arena, peak, budget) if used.least > budget else ""
        row = judge(check, used, budget, advice=advice, method=arena.method, mem_id=arena.mem_id)
        if arena.planned_bytes is None:
            row = _with_reserved(row, session.value("peak_reserved", arena_id=arena.arena_id))
        yield row


def _with_reserved(row: CheckRow, reserved: int | None) -> CheckRow:
    """An allocator frees its cache when memory runs short, but only whole segments. So it may or may not fit."""
    budget = row.budget_bytes or 0
    if reserved is None or reserved <= budget or row.status == FAIL:
        return row
    taken = f"The allocator reserved {format_size(reserved)}, and may not be able to give enough of that back."
    opening = f"Cannot tell whether it fits {format_exact_size(budget)}." if row.status == OK else row.detail
    return replace(row, status=UNKNOWN, detail=f"{opening} {taken}")


def _what_to_shrink(session: Session, arena: ArenaPeak, peak: Reading, budget: int) -> str:
    largest = session.records(_Sized, "tensors_to_shrink", arena_id=arena.arena_id, count=_NAMED)
    advice = f"Largest at the peak: {_listed(largest)}." if largest else ""
    if arena.planned_bytes is not None and peak.most is not None and peak.most <= budget:
        live = format_size(peak.most)
        return f"Only {live} is ever live, so a tighter plan may fit: see headroom, and optimize. {advice}"
    return advice


def _file(session: Session, budget: int) -> CheckRow:
    parts = [_Sized(*part) for part in ram.flash_parts(session) if part.part != "external"]
    if not parts:
        return nothing_to_measure("file", budget, "Pass a .pte or a .ptd")
    size = readings.known(sum(part.size_bytes for part in parts))
    return judge("file", size, budget, advice=f"Largest parts: {_listed(parts)}.")
