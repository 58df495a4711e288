"""Verifies a plan and holds it against budgets."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..errors import InputError
from ..units import format_exact_size, format_size
from . import soundness
from .budgets import Budgets
from .session import Session, Table
from .status import FAIL, CheckRow

Row = tuple[Any, ...]


def run(session: Session, budgets: Budgets) -> Table:
    rows = [*soundness.rows(session), *_arenas(session, budgets.arenas)]
    if budgets.scratch is not None:
        rows += _scratch(session, budgets.scratch)
    if budgets.file is not None:
        rows.append(_file(session, budgets.file))
    if not rows:
        raise InputError("There is nothing to check: the input has no memory plan. Pass a .pte, or give a budget.")
    return Table(CheckRow._fields, rows)


def _verdict(check: str, method: str | None, mem_id: int | None, used: int, budget: int, shrink: str) -> Row:
    if used <= budget:
        detail = f"{format_size(budget - used)} to spare in {format_exact_size(budget)}."
        return "ok", check, method, mem_id, used, budget, detail
    detail = f"{format_size(used - budget)} over {format_exact_size(budget)}. {shrink}"
    return FAIL, check, method, mem_id, used, budget, detail


def _listed(rows: Sequence[Row]) -> str:
    return ", ".join(f"{name} ({format_size(size)})" for name, size in rows)


def _arenas(session: Session, budgets: dict[int, int]) -> Iterator[Row]:
    """A program is held to its planned bytes. A profile has none, and is held to its peak."""
    for arena in session.select("SELECT * FROM et_peak_usage").dicts() if budgets else ():
        if (budget := budgets.get(arena["mem_id"])) is None:
            continue
        used = arena["peak_live_bytes"] if arena["planned_bytes"] is None else arena["planned_bytes"]
        check = f"arena {arena['mem_id']}" + (f" {arena['arena']}" if arena["arena"] else "")
        shrink = _what_to_shrink(session, arena, budget) if used > budget else ""
        yield _verdict(check, arena["method"], arena["mem_id"], used, budget, shrink)


def _what_to_shrink(session: Session, arena: dict[str, Any], budget: int) -> str:
    largest = session.query(
        f"""SELECT t.name || coalesce(' from ' || t.source, ''), t.size_bytes
        FROM et_peak_tensors AS p CROSS JOIN et_tensors AS t ON t.id = p.tensor_id
        WHERE p.arena_id = {arena["arena_id"]} ORDER BY 2 DESC, t.id LIMIT 3"""
    ).rows
    advice = f"Largest at the peak: {_listed(largest)}." if largest else ""
    if arena["planned_bytes"] is not None and arena["peak_live_bytes"] <= budget:
        live = format_size(arena["peak_live_bytes"])
        return f"Only {live} is ever live, so a tighter plan may fit: see headroom. {advice}"
    return advice


def _scratch(session: Session, budget: int) -> Iterator[Row]:
    delegates = session.select(
        "SELECT method, backend, max(scratch_bytes), step FROM et_delegates GROUP BY method, backend"
    ).rows
    for method, backend, size, step in delegates:
        if size is None:
            detail = f"Not checked against {format_exact_size(budget)}: the file does not show what {backend} needs."
            yield "warning", "scratch", method, None, None, budget, detail
        else:
            yield _verdict("scratch", method, None, size, budget, f"Shrink the {backend} partition at step {step}.")
    if not delegates:
        yield _verdict("scratch", None, None, 0, budget, "")


def _file(session: Session, budget: int) -> Row:
    parts = session.query("SELECT part, sum(size_bytes) FROM et_file_parts GROUP BY part ORDER BY 2 DESC").rows
    if not parts:
        raise InputError("The file budget has nothing to measure. Pass a .pte or a .ptd.")
    return _verdict("file", None, None, sum(size for _, size in parts), budget, f"Largest parts: {_listed(parts[:3])}.")
