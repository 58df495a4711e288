"""Starts the search for a restructured program, and takes a quick look at what it would give."""

from functools import cached_property
from typing import TYPE_CHECKING

from ..analysis.ram.totals import Setting
from ..backends.xnnpack.backend import Xnnpack
from ..model import operators
from ..model.planning import Problems
from ..model.ram import Outlook
from . import programs
from .programs import PreparedMethod

if TYPE_CHECKING:
    from ..restructure.search import Proposal, Search

# A look at more instructions would take longer than all the rest of a summary.
_MOST_INSTRUCTIONS = 5_000


def search(setting: Setting, changeable: list[PreparedMethod]) -> "Search":
    """Only these methods may get other instructions. They must have their conflicts."""
    from ..restructure import lifting
    from ..restructure.search import Search

    accesses = {each.method.name: each.accesses for each in changeable}
    return Search(setting, lifting.lift(setting.program, [each.method for each in changeable], accesses))


class Prospects:
    """What `optimize` would do to a program. Nothing is worked out until it is asked for."""

    def __init__(self, setting: Setting, analysed: list[PreparedMethod]) -> None:
        self._setting, self._analysed = setting, analysed

    @cached_property
    def _search(self) -> "Search | None":
        program = self._setting.program
        is_sound = not any(each.method.first_error for each in self._analysed)
        called = {call.operator for method in program.methods for call in method.instructions}
        has_xnnpack = any(f"delegate:{name}" in called for name in Xnnpack.delegate_names)
        may_gain = has_xnnpack or not operators.RESTRUCTURED.isdisjoint(called)
        return (
            search(self._setting, self._analysed) if is_sound and may_gain and not program.has_unknown_parts else None
        )

    @cached_property
    def _by_default(self) -> "Proposal | None":
        return self._search.best(split=False)[0] if self._search else None

    def problems(self) -> Problems:
        """Those that `optimize` plans: of each method as restructuring leaves it."""
        analysed, program = self._analysed, self._setting.program
        changes = self._search.restructuring(self._by_default).methods if self._search and self._by_default else {}
        if bodies := {name: change.body.method for name, change in changes.items() if change.body}:
            anew = programs.analyse_methods([bodies.get(each.name, each) for each in program.methods])
            analysed = [new if new.method.name in bodies else old for old, new in zip(analysed, anew, strict=True)]
        return programs.problems(analysed, may_change=not program.has_unknown_parts)

    def outlook(self) -> Outlook | None:
        """None for a program that restructuring leaves alone, or that is too long for a quick look."""
        if sum(len(each.instructions) for each in self._setting.program.methods) > _MOST_INSTRUCTIONS:
            return None
        if not (self._search and self._by_default):
            return None
        return self._search.outlook(self._by_default)
