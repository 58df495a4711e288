"""Holds the number of partitions and of graph breaks against budgets."""

from collections.abc import Iterator

from ..units import count_of
from . import coverage
from .budgets import Budgets
from .session import Session
from .status import FAIL, OK, UNKNOWN, WARNING, CheckRow, Status
from .summary import Partitions

_NAMED = 8


def rows(session: Session, budgets: Budgets) -> Iterator[CheckRow]:
    """One for each budget and method."""
    methods = session.records(Partitions, "partitions")
    # A dump shows only the calls that ran.
    if not (methods and coverage.input_facts(session).has_program):
        for check, budget in (("partitions", budgets.partitions), ("graph breaks", budgets.graph_breaks)):
            if budget is not None:
                detail = f"The budget of {check} has nothing to count. Pass a .pte that computes something."
                yield CheckRow(UNKNOWN, check, detail=detail, budget_count=budget)
        return
    # A small method beside delegated ones is often left to kernels on purpose.
    undelegated: Status = WARNING if any(method.partitions for method in methods) else FAIL

    def row(method: Partitions, noun: str, count: int, budget: int) -> CheckRow:
        status: Status = OK
        detail = f"{count_of(count, noun)}, with {budget:,} allowed."
        if count > budget:
            status, detail = FAIL, f"{detail} {_cause(session, method)}"
        elif not method.partitions and budgets.partitions != 0:
            status = undelegated
            detail = f"Nothing is delegated: it runs {count_of(method.kernels, 'kernel')}. Export with a partitioner."
        elif method.kernels:
            detail += f" Outside the delegates: {count_of(method.kernels, 'kernel')}."
        return CheckRow(status, f"{noun}s", method.method, detail=detail, used_count=count, budget_count=budget)

    for method in methods:
        if budgets.partitions is not None:
            yield row(method, "partition", method.partitions, budgets.partitions)
        if budgets.graph_breaks is not None:
            yield row(method, "graph break", method.graph_breaks, budgets.graph_breaks)


def _cause(session: Session, method: Partitions) -> str:
    operators = session.values("breaking_operators", method=method.method)
    if not operators:
        return "No kernel lies between delegate calls: see the delegates report."
    more = f" and {len(operators) - _NAMED} more" if len(operators) > _NAMED else ""
    return f"The graph breaks at {', '.join(operators[:_NAMED])}{more}: see the graph_breaks report."
