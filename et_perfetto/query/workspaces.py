"""Holds the working memory of delegate calls against budgets."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..backends.remedies import SMALLER_FAST_SCRATCH
from ..units import count_of, format_size
from . import coverage, ram, readings
from .judging import judge, nothing_to_measure
from .readings import WorkspaceNeed
from .session import Session
from .status import WARNING, CheckRow

_NAMED = 8


class Judged(NamedTuple):
    """What a workspace budget gives."""

    # For each method and backend: the largest call that is known, and the largest that is not.
    rows: list[CheckRow]
    # Every call, by instruction id.
    calls: dict[int, CheckRow]


def against(session: Session, budget: int) -> Judged:
    """Each call is held to the budget alone."""
    if not coverage.input_facts(session).has_program:
        return Judged([nothing_to_measure("workspace", budget)], {})
    groups = defaultdict(list)
    for call in readings.calls(session):
        groups[call.method, call.backend, call.is_lower_bound].append(call)
    judged = Judged([] if groups else [judge("workspace", readings.known(0), budget)], {})
    for _, group in sorted(groups.items()):
        largest = max(group, key=lambda call: call.workspace.least)
        advice = _advice([call for call in group if call.workspace.least > budget])
        for call in group:
            judged.calls[call.instruction_id] = judge(
                "workspace", call.workspace, budget, advice=advice if call is largest else "", method=call.method
            )
        judged.rows.append(judged.calls[largest.instruction_id])
    return judged


def _advice(over: list[WorkspaceNeed]) -> str:
    if not over:
        return ""
    if len(over) == 1:
        return f"Shrink the {over[0].backend} partition at step {over[0].step}."
    steps = ", ".join(str(call.step) for call in over[:_NAMED])
    more = f" and {len(over) - _NAMED:,} more" if len(over) > _NAMED else ""
    return f"{count_of(len(over), 'call')} are over it. Shrink the {over[0].backend} partitions at steps {steps}{more}."


def fast_rows(session: Session, budget: int | None) -> Iterator[CheckRow]:
    """Fast scratch lies in another memory than the rest, so a budget for that does not cover it."""
    need = next((part for part in ram.parts(session) if part.part == "fast_scratch"), None)
    if budget is None:
        if need and need.size_bytes:
            size = format_size(need.size_bytes)
            detail = f"Another {size} is needed in a fast memory. Budget it with fast_scratch=SIZE."
            yield CheckRow(WARNING, "fast scratch", used_bytes=need.size_bytes, detail=detail)
    elif ram.assumptions(session) is None:
        yield nothing_to_measure("fast scratch", budget)
    else:
        used = readings.of_amount(need) if need else readings.known(0)
        if used.is_known and (cause := readings.hidden_delegate_memory(session)):
            used = readings.at_least(used.size or None, cause)
        yield judge("fast scratch", used, budget, advice=SMALLER_FAST_SCRATCH)
