"""Divides a profile into its training or inference steps."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from ...model.capture import Period
from .operators import Annotation


def find_periods(annotations: list[Annotation], step_times: Sequence[int]) -> list[Period]:
    """The profiler's own steps, or else what lies between the ends of optimizer steps."""
    spans = sorted(each for each in annotations if each.name.startswith("ProfilerStep#"))
    periods = []
    for span in spans or _up_to_each_optimizer_step(annotations, step_times[0]):
        last_step = max(0, bisect_right(step_times, span.end) - 1)
        first_step = min(bisect_left(step_times, span.start), last_step)
        periods.append(Period(span.name, first_step, last_step))
    return periods


def _up_to_each_optimizer_step(annotations: list[Annotation], beginning: int) -> list[Annotation]:
    ends = sorted(each.end for each in annotations if each.name.startswith("Optimizer.step#"))
    return [
        Annotation(start, end, f"Step {number}") for number, (start, end) in enumerate(pairwise([beginning, *ends]))
    ]
