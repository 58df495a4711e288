"""Carries the search's proposals out, and chooses among the results by their own figures."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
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
            # What planning alone gives.
            self.planned = totals.of_setting(
                self.setting, {name: e.arena_sizes for name, e in self._plan.edits.items()}
            )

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
        for attempt in filter(None, map(self._restructured, proposals)):
            if attempt.ram.peak <= self.planned.peak:
                return attempt
        return self._replanned()

    def fitting(self, budget: int) -> Attempt:
        """With the fewest steps that bring the peak within the budget."""
        name = self._source.name
        if self.original.doubt:
            raise InputError(
                f"{name}: its RAM is only known as a lower bound, since {self.original.doubt}, so nothing can be shown "
                "to fit. Supply what is missing, or use --split in place of --fit."
            )
        if self.original.peak <= budget and not self._plan.repaired:
            return Attempt(
                self._source, self.setting.program, self.original, planner.unchanged(self._analysed, "it fits")
            )
        smallest = None
        for attempt in self._attempts(budget):
            if attempt.ram.peak <= budget:
                return attempt
            smallest = min(smallest or attempt, attempt, key=lambda each: each.ram.peak)
        assert smallest
        raise CheckError(
            f"{name}: it does not fit in {format_exact_size(budget)}, so nothing was written. The smallest peak that "
            f"was reached is {format_exact_size(smallest.ram.peak)}: {_what_holds(smallest.ram)}. "
            f"{' '.join([*self.notes[:1], _AFTER_A_MISS])}"
        )

    def _attempts(self, budget: int) -> Iterator[Attempt]:
        yield self._replanned()
        if not self._may_restructure:
            return
        tried: list[Proposal] = []
        for proposal in self.search.ladder(budget):
            weighed = proposal.weighed
            is_near = weighed.peak - weighed.arena_bytes * _LIKELY_ERROR <= budget
            if is_near and not any(each.weighed is weighed for each in tried):
                tried.append(proposal)
                yield from filter(None, [self._restructured(proposal)])
        if not tried or tried[-1] is not proposal:
            yield from filter(None, [self._restructured(proposal)])

    def _replanned(self) -> Attempt:
        plan, result = replanning.proven(self._source, self._analysed, self._plan, self._choices, self._staging)
        if result is self._source:
            return Attempt(result, self.setting.program, self.original, plan)
        return self._measured(result, plan)

    def _restructured(self, proposal: Proposal) -> Attempt | None:
        changes, source = self.search.restructuring(proposal), self._source
        if not changes.methods:
            return None
        try:
            rebuilt = self._staging.staged(partial(writer.restructure, source.content, changes), is_final=False)
        except InputError as error:
            self.notes.append(f"Left the delegates as they are, since a blob could not be copied ({error})")
            return None
        with blamed_on(NEW_PROGRAM), conversion.collector_paused():
            if objections := same_results.objections(source.content, rebuilt.content):
                steps = ", ".join(step.value for step in proposal.peaks)
                self.notes.append(
                    f"Left out a rewrite with {steps}, which could not be proven equal ({objections[0]})."
                )
                return None
            analysed = planner.analyse(programs.read(rebuilt, debug_info=False), repair=False)
            plan = planner.make(analysed, self._choices, {})
        plan, result = replanning.proven(rebuilt, analysed, plan, self._choices, self._staging)
        if result is rebuilt or any(change.body and name not in plan.edits for name, change in changes.methods.items()):
            self.notes += plan.notes
            return None
        return self._measured(result, plan)._replace(proposal=proposal, changes=changes)

    def _measured(self, result: Input, plan: Plan) -> Attempt:
        with blamed_on(NEW_PROGRAM), conversion.collector_paused():
            program = programs.read(result, debug_info=False)
            return Attempt(
                result, program, totals.of_setting(self._setting_of(program, programs.analyse(program)), {}), plan
            )


def _what_holds(ram: RamTotal) -> str:
    parts = {name.replace("_", " "): size for name, size in ram.parts.items()}
    parts["what is borrowed for a moment"] = ram.peak - ram.held
    largest = sorted(parts, key=parts.__getitem__, reverse=True)[:_MOST_NAMED_PARTS]
    return ", ".join(f"{name} {format_size(parts[name])}" for name in largest if parts[name])
