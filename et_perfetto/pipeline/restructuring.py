"""Starts the search for a restructured program."""

from ..analysis.ram.totals import Setting
from ..restructure import lifting
from ..restructure.search import Search
from .programs import PreparedMethod


def search(setting: Setting, changeable: list[PreparedMethod]) -> Search:
    """Only these methods may get other instructions. They must have their conflicts."""
    accesses = {each.method.name: each.accesses for each in changeable}
    return Search(setting, lifting.lift(setting.program, [each.method for each in changeable], accesses))
