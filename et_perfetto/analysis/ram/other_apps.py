"""Looks whether the app that we had to guess is much cheaper than another that the program may well run in."""

from collections.abc import Iterable

from ...model.assumptions import App, Assumptions, Target
from ...model.ram import HungrierApp, Prediction
from . import needs, totals
from .loading import Files
from .method_facts import MethodFacts

# Much more is a quarter more, and enough to notice.
_LEAST_SHARE, _LEAST_BYTES = 0.25, 128 * 1024


def likely(target: Target, *, is_language_model: bool) -> list[App]:
    """Those with a Module, whose backends and allocators ask for nearly the same as in the target's usual app."""
    if target is Target.CORTEX_M:
        return []
    if target.is_x86:
        return [App.PYTHON, *([App.CPP_LLM] if is_language_model else [])]
    return [App.CPP, *([App.ANDROID_LLM, App.IOS_LLM, App.CPP_LLM] if is_language_model else [])]


def hungriest(
    ours: Prediction, others: Iterable[Assumptions], facts: list[MethodFacts], files: Files
) -> HungrierApp | None:
    """The one with the highest peak, if that is much higher."""
    peak = _peak_bytes(ours, facts)
    found = [HungrierApp(each.app, _peak_bytes(needs.predict(facts, files, each), facts) - peak) for each in others]
    enough = max(peak * _LEAST_SHARE, _LEAST_BYTES)
    return max((each for each in found if each.more_bytes >= enough), key=lambda each: each.more_bytes, default=None)


def _peak_bytes(prediction: Prediction, facts: list[MethodFacts]) -> int:
    return totals.by_part(prediction, facts).total() + prediction.peak.extra_bytes
