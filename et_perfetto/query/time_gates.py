"""Holds median run times against a budget or against each other, as far as their spread allows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from ..quantities import Duration
from ..units import TIME_BUDGETS, format_duration
from . import series
from .judging import nothing_to_measure
from .series import Series, SeriesKey
from .session import Session
from .status import FAIL, OK, UNKNOWN, CheckRow, Status
from .thresholds import Judgement, Limit

# Of a normal distribution. Two such ranges that do not overlap differ with a confidence of about 95%.
_DEVIATIONS = 1.4
# A value this many times the median is a stall, if at most a quarter of them are.
_STALL = 1.5
_REMEDY = "Record more runs on an idle device, or choose some with --runs."


class MedianRange(NamedTuple):
    """Where the median of many more such runs would lie."""

    least: float
    most: float


def median_range(values: Sequence[float]) -> MedianRange:
    """Two of the values, picked by rank, which assumes nothing of their distribution."""
    ordered, middle = sorted(values), median(values)
    outside = max(0, round((len(ordered) - 1 - _DEVIATIONS * math.sqrt(len(ordered))) / 2))
    usual = [value for value in ordered if value <= _STALL * middle]
    most = ordered[-1 - outside]
    if 4 * len(usual) >= 3 * len(ordered):
        most = min(most, max(middle, usual[-1]))
    return MedianRange(ordered[outside], most)


def _range_of(runs: Series) -> MedianRange:
    """Runs that drifted or fell into groups have two typical times. Where many stalled, the median may hold a stall."""
    levels: list[float] = list(median_range([run.duration for run in runs.counted]))
    for each in runs.unsteady:
        if each.kind != "stall":
            levels += (each.usual_time, each.other_time)
        elif 4 * each.runs > len(runs.counted):
            levels.append(each.usual_time)
    return MedianRange(min(levels), max(levels))


def _spelled(found: MedianRange, unit: str) -> str:
    least, most = (format_duration(time, unit) for time in found)
    return least if least == most else f"{least} to {most}"


def _doubts(*sides: Series) -> str:
    described = dict.fromkeys(f"{each.description}." for side in sides for each in side.unsteady)
    return " ".join([*described, _REMEDY])


def against_budgets(session: Session, budgets: Mapping[str, Duration]) -> Iterator[CheckRow]:
    """A row for each budget, and each method and phase that it covers. The keys are those of `TIME_BUDGETS`."""
    every, unit = series.read(session), session.value("time_unit")
    for name, budget in budgets.items():
        phase = TIME_BUDGETS[name]
        covered = {key: runs for key, runs in every.items() if phase in (None, key.phase)}
        if not covered:
            remedy = f"No run is classed as {phase}; see --prefill-runs" if every else "Pass an ETDump"
        elif unit != budget.unit:
            remedy = f"The dump counts {unit}; give --tick-rate or --time-unit, or a budget in that unit"
        else:
            yield from (_against_budget(key, runs, budget) for key, runs in covered.items())
            continue
        yield replace(
            nothing_to_measure(name, 0, remedy), budget_bytes=None, budget_time=budget.amount, unit=budget.unit
        )


def _against_budget(key: SeriesKey, runs: Series, budget: Duration) -> CheckRow:
    time, found = round(median(run.duration for run in runs.counted)), _range_of(runs)
    limit, margin = (format_duration(each, budget.unit) for each in (budget.amount, abs(budget.amount - time)))
    of_runs = f"The median of {len(runs.counted):,} runs" if len(runs.counted) > 1 else "The one run that counts"
    unfinished = next((run.run for run in runs.runs if not run.complete), None)
    status: Status
    if found.least > budget.amount:
        status, detail = FAIL, f"{of_runs} is {margin} over {limit}."
    elif unfinished is not None:
        status, detail = UNKNOWN, f"Run {unfinished} has no end. Record it again, or leave it out with --runs."
    elif not time:
        status, detail = UNKNOWN, "Most runs took no time. Record them again with a finer clock."
    elif found.most <= budget.amount:
        status, detail = OK, f"{of_runs} has {margin} to spare in {limit}."
    else:
        spread = f"the median may be {_spelled(found, budget.unit)}"
        status, detail = UNKNOWN, f"The spread is too wide to tell whether it fits {limit}: {spread}. {_doubts(runs)}"
    check = f"{key.phase}_time" if key.phase else "time"
    return CheckRow(
        status, check, key.method, used_time=time, budget_time=budget.amount, unit=budget.unit, detail=detail
    )


def against_earlier(old: Series, new: Series, too_much: Limit, unit: str) -> Judgement:
    """It fails if even the least likely growth is too much, and is ok if even the greatest is not."""
    if _workload(old) and _workload(new) and _workload(old) != _workload(new):
        return Judgement(UNKNOWN, "The two sides ran other tokens or positions. Record both with the same ones.")
    before, after = _range_of(old), _range_of(new)
    spread = f"the old median may be {_spelled(before, unit)}, and the new {_spelled(after, unit)}"
    if ratios := _paired_ratios(old, new):
        before, after = MedianRange(1, 1), median_range(ratios)
        spread = f"run for run, the new side takes {after.least:.2f} to {after.most:.2f} times as long"
    if too_much(before.most, after.least - before.most):
        return Judgement(FAIL, f"It grew past the threshold: {spread}.")
    if not too_much(before.least, after.most - before.least):
        return Judgement(OK, "")
    return Judgement(UNKNOWN, f"The spread is too wide to tell: {spread}. {_doubts(old, new)}")


def _workload(runs: Series) -> set[tuple[int, int | None]]:
    """Empty without token counts. Decodes at unknown positions are alike, however many there are."""
    return {(run.tokens, run.position) for run in runs.counted if run.tokens}


def _paired_ratios(old: Series, new: Series) -> list[float]:
    """A language model slows down as it goes on. That is no noise, and cancels out between runs of the same place."""
    is_steady = all(
        each.kind == "stall" and 4 * each.runs <= len(side.counted) for side in (old, new) for each in side.unsteady
    )
    same_runs = [run.run for run in old.counted] == [run.run for run in new.counted]
    if not (old.runs[0].phase and same_runs and is_steady and all(run.duration for run in old.counted)):
        return []
    return [after.duration / before.duration for before, after in zip(old.counted, new.counted, strict=True)]
