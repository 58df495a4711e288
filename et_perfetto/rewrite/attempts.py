"""Carries the search's proposals out, and chooses among the results by their own figures."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

from ..analysis.ram import totals
from ..analysis.ram.totals import RamTotal, Setting
from ..errors import CheckError, InputError
from ..model.edits import Restructuring
from ..model.program import Program
from ..pipeline import conversion, programs, restructuring
from ..pipeline.programs import PreparedMethod
from ..restructure.search import Proposal, Search
from ..sources.opening.inputs import Input, blamed_on
from ..units import format_exact_size, format_size
from . import planner, replanning, same_results
from .files import writer
from .planner import Choices, Plan
from .staging import NEW_PROGRAM, Staging

# A proposal's arenas are estimates. One that seems to miss a budget by more than this share of them is not tried.
_LIKELY_ERROR = 0.25
_MOST_NAMED_PARTS = 3
_AFTER_A_MISS = "Raise the budget, or see `et-perfetto report findings` for what a new export can give."

SettingOf = Callable[[Program, list[PreparedMethod]], Setting]


class Attempt(NamedTuple):
    """A program that is proven to compute what the original does."""

    result: Input
    program: Program
    ram: RamTotal
    plan: Plan
    # What was done before planning, if anything.
    proposal: Proposal | None = None
    changes: Restructuring | None = None


class Rewriter:
    """For one program. Its `notes` say what was given up."""

    def __init__(self, staging: Staging, choices: Choices, setting_of: SettingOf) -> None:
        self._staging, self._choices, self._setting_of = staging, choices, setting_of
        self._source = source = staging.source
        self.notes: list[str] = []
        with blamed_on(source.name), conversion.collector_paused():
            program = programs.read(source, debug_info=False)
            self._analysed = planner.analyse(program, choices.repair)
            self.setting = setting_of(program, self._analysed)
            self.original = totals.of_setting(self.setting, {})
            self._obstacle = writer.obstacle(source.content)
            self._plan = (
                planner.unchanged(self._analysed, self._obstacle)
                if self._obstacle
                else planner.make(self._analysed, choices, {})
            )
            sizes = {name: edit.arena_sizes for name, edit in self._plan.edits.items()}
            # What planning alone gives.
            self.planned = totals.of_setting(self.setting, sizes)

    @cached_property
    def search(self) -> Search:
        """Instructions that must keep their order are not replaced either."""
        return restructuring.search(self.setting, self._analysed if self._choices.reorder else [])

    @property
    def _may_restructure(self) -> bool:
        return not (self._obstacle or self._plan.repaired)

    def smallest(self, split: bool) -> Attempt:
        """With every step that helps and can be proven."""
        with blamed_on(self._source.name), conversion.collector_paused():
            proposals = self.search.best(split) if self._may_restructure else []
        for proposal in proposals:
            staging = self._staging.apart()
            if (attempt := self._restructured(proposal, staging)) and attempt.ram.peak <= self.planned.peak:
                return attempt
            staging.stack.close()
        return self._replanned(self._staging)

    def fitting(self, budget: int) -> Attempt:
        """With the fewest steps that bring the peak within the budget."""
        name = self._source.name
        if self.original.doubt:
            raise InputError(
                f"{name}: its RAM is only known as a lower bound, since {self.original.doubt}, so nothing can be shown "
                "to fit. Supply what is missing, or use --split in place of --fit."
            )
        if self.original.peak <= budget and not self._plan.repaired:
            plan = planner.unchanged(self._analysed, "it fits")
            return Attempt(self._source, self.setting.program, self.original, plan)
        smallest = self.original
        for proposal in chain([None], self._worth_trying(budget)):
            staging = self._staging.apart()
            if attempt := self._restructured(proposal, staging) if proposal else self._replanned(staging):
                if attempt.ram.peak <= budget:
                    return attempt
                smallest = min(smallest, attempt.ram, key=lambda each: each.peak)
            staging.stack.close()
        remedy = " ".join([*self.notes[:1], _AFTER_A_MISS])
        raise CheckError(
            f"{name}: it does not fit in {format_exact_size(budget)}, so nothing was written. The smallest peak that "
            f"was reached is {format_exact_size(smallest.peak)}: {_what_holds(smallest)}. {remedy}"
        )

    def _worth_trying(self, budget: int) -> Iterator[Proposal]:
        """Those that may meet the budget, and else the best of all."""
        tried: set[int] = set()
        last = None
        for last in self.search.ladder(budget) if self._may_restructure else ():
            weighed = last.weighed
            if weighed.peak - weighed.arena_bytes * _LIKELY_ERROR <= budget and weighed.peak not in tried:
                tried.add(weighed.peak)
                yield last
        if last and last.weighed.peak not in tried:
            yield last

    def _replanned(self, staging: Staging) -> Attempt:
        plan, result = replanning.proven(self._source, self._analysed, self._plan, self._choices, staging)
        if result is self._source:
            return Attempt(result, self.setting.program, self.original, plan)
        return self._measured(result, plan)

    def _restructured(self, proposal: Proposal, staging: Staging) -> Attempt | None:
        changes, between = self.search.restructuring(proposal), staging.apart()
        if not changes.methods or (rebuilt := self._proven(proposal, changes, between)) is None:
            return None
        with blamed_on(NEW_PROGRAM), conversion.collector_paused():
            analysed = planner.analyse(programs.read(rebuilt, debug_info=False), repair=False)
            plan = planner.make(analysed, self._choices, {})
        plan, result = replanning.proven(rebuilt, analysed, plan, self._choices, staging)
        between.stack.close()
        # Without a new plan, a restructured method would keep its wasteful one.
        if result is rebuilt or any(change.body and name not in plan.edits for name, change in changes.methods.items()):
            self.notes += plan.notes
            return None
        return self._measured(result, plan)._replace(proposal=proposal, changes=changes)

    def _proven(self, proposal: Proposal, changes: Restructuring, staging: Staging) -> Input | None:
        original = self._source.content
        try:
            rebuilt = staging.staged(partial(writer.restructure, original, changes), is_final=False)
        except InputError as error:
            self.notes.append(f"Left the delegates as they are, since a blob could not be copied. {error}")
            return None
        with blamed_on(NEW_PROGRAM), conversion.collector_paused():
            objections = same_results.objections(original, rebuilt.content)
        if objections:
            steps = ", ".join(step.value for step in proposal.peaks)
            self.notes.append(f"Left out a rewrite with {steps}, which could not be proven equal ({objections[0]}).")
        return None if objections else rebuilt

    def _measured(self, result: Input, plan: Plan) -> Attempt:
        with blamed_on(NEW_PROGRAM), conversion.collector_paused():
            program = programs.read(result, debug_info=False)
            ram = totals.of_setting(self._setting_of(program, programs.analyse(program)), {})
        return Attempt(result, program, ram, plan)


def _what_holds(ram: RamTotal) -> str:
    parts = {name.replace("_", " "): size for name, size in ram.parts.items()}
    parts["what is borrowed for a moment"] = ram.peak - ram.held
    largest = sorted(parts, key=parts.__getitem__, reverse=True)[:_MOST_NAMED_PARTS]
    return ", ".join(f"{name} {format_size(parts[name])}" for name in largest if parts[name])
