"""Gives a program a new memory plan, and proves the result."""

from functools import partial

from ..errors import InputError
from ..pipeline import conversion
from ..pipeline.programs import PreparedMethod
from ..sources.opening.inputs import Input, blamed_on
from . import planner, proof
from .files import writer
from .planner import Choices, Plan
from .staging import NEW_PROGRAM, Staging


def proven(
    source: Input, analysed: list[PreparedMethod], plan: Plan, choices: Choices, staging: Staging
) -> tuple[Plan, Input]:
    """The plan and its result. What the proof objects to stays as it was, so a sound program is never refused."""
    unproven: dict[str, str] = {}
    while True:
        if not plan.edits and source is staging.source:
            return plan, source
        result = staging.staged(partial(writer.write, source.content, plan.edits), is_final=True)
        orders = {name: edit.order for name, edit in plan.edits.items()}
        with blamed_on(NEW_PROGRAM), conversion.collector_paused():
            objections = proof.objections(
                source.content, result.content, orders, repaired=plan.repaired, stock_kernels=choices.stock_kernels
            )
        if not objections:
            return plan, result
        obstacle = None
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
        with blamed_on(source.name), conversion.collector_paused():
            if obstacle:
                return planner.unchanged(analysed, obstacle), source
            plan = planner.make(analysed, choices, unproven)
