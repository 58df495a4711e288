"""Finds the offsets at which a dump's runs lie inside an app's sections, one run in each.

A real trace has thousands of sections, and some hold a few runs by chance. So each fit gets a weight: the logarithm
of how unlikely it is by chance. A run adds much if its place in its section is narrow beside the sections' spacing.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...model.arrays import Integers
from ...model.system import Sections

# A fit starts at one of the first runs or one of the first sections. More than one is tried, since either may be odd.
_ANCHORS = 3
# Lost events leave a run without a section. One such is allowed for every so many that have one.
_RUNS_PER_MISS = 5
# Agreement closer than this is luck, in nanoseconds.
_FINEST = 20_000
# A weight of 7 is about one chance in a thousand.
_CONVINCING = 7.0
_CLEARLY_BETTER = math.log(100)
_TWICE = math.log(2)
_MISS_WEIGHT = 3.0
# Only the fits with the most runs are weighed, of each kind of section.
_WEIGHED = 100


class RunTimes(NamedTuple):
    """The starts and ends of a dump's runs, in order."""

    starts: Integers
    ends: Integers


class SectionFit(NamedTuple):
    """At any offset from `low` to `high`, each of `runs` lies inside the section at the same place in `sections`."""

    low: int
    high: int
    runs: Integers
    sections: Integers
    pid: int
    weight: float
    # The median of how much longer a section is than its run.
    slack: float
    # What each run adds to the weight.
    weight_per_run: float
    # Whether the trace was recording during a run that has no section.
    has_misses: bool

    def agrees_with(self, other: "SectionFit") -> bool:
        """Whether both can be true, as for a section inside another."""
        return self.pid == other.pid and self.low <= other.high and other.low <= self.high


def best_fits(runs: RunTimes, sections: Sections, window: tuple[int, int]) -> list[SectionFit]:
    """The best fit, and then those that contradict it and are about as good. Empty if none is better than chance."""
    all_rows = np.arange(len(sections.starts))
    groups = [rows for rows in _groups(sections, all_rows) if len(rows) >= min(2, len(runs.starts))]
    fits = [fit for rows in groups for fit in _fits_in(runs, sections, rows, window, is_only_group=len(groups) == 1)]
    if not fits:
        return []
    best = max(fits, key=lambda fit: fit.weight)
    is_whole = len(best.runs) == len(runs.starts)
    tries = math.log(len(all_rows) + len(runs.starts) * len(groups) - 1)
    others = [fit for fit in fits if not fit.agrees_with(best)]
    rivals = [fit for fit in others if _is_about_as_good(fit, best)]
    if best.weight < tries + (min(_CONVINCING, 2 * tries) if is_whole else _CONVINCING):
        whole_rivals = [fit for fit in rivals if len(fit.runs) == len(runs.starts)]
        return [best, *whole_rivals] if is_whole and whole_rivals else []
    # At an even pace, runs fit their neighbours' sections too. A longer overlap is then no proof, unless it is whole.
    least = best.weight_per_run + (_TWICE if is_whole else -_TWICE)
    convincing = [fit for fit in others if fit.weight >= tries + _CONVINCING and not fit.has_misses]
    rivals = rivals or [fit for fit in convincing if fit.weight_per_run > least]
    nested = [fit for fit in fits if fit.agrees_with(best) and len(fit.runs) >= len(best.runs)]
    return [min(nested, key=lambda fit: fit.slack), *sorted(rivals, key=lambda fit: -fit.weight)]


def _is_about_as_good(fit: SectionFit, best: SectionFit) -> bool:
    """Between fits of as many runs, small differences add up by chance. One must be better run by run."""
    margin = max(_CLEARLY_BETTER, len(best.runs) - 1) if len(fit.runs) >= len(best.runs) else _CLEARLY_BETTER
    return fit.weight > best.weight - margin


def _split(rows: Integers, first_key: Integers, second_key: Integers) -> list[Integers]:
    rows = rows[np.lexsort((second_key[rows], first_key[rows]))]
    changes = (np.diff(first_key[rows]) != 0) | (np.diff(second_key[rows]) != 0)
    return np.split(rows, np.flatnonzero(changes) + 1) if len(rows) else []


def _groups(sections: Sections, rows: Integers) -> Iterator[Integers]:
    """An app calls under one name from any thread, or from one thread under several names."""
    for group in _split(rows, sections.pids, sections.name_ids):
        if (sections.starts[group[1:]] >= sections.ends[group[:-1]]).all():
            yield group
        else:
            yield from _split(group, sections.tids, sections.depths)
    for group in _split(rows, sections.tids, sections.depths):
        if np.ptp(sections.name_ids[group]):
            yield group


def _fits_in(
    runs: RunTimes, sections: Sections, rows: Integers, window: tuple[int, int], *, is_only_group: bool
) -> Iterator[SectionFit]:
    starts, ends = sections.starts[rows], sections.ends[rows]
    for low, high in _ranges(runs, starts, ends):
        places = np.minimum(np.searchsorted(ends, runs.ends + low), len(rows) - 1)
        inside = np.flatnonzero((starts[places] <= runs.starts + low) & (runs.ends + low <= ends[places]))
        held = places[inside]
        if (np.diff(held) == 0).any():
            continue
        slacks = ends[held] - starts[held] - (runs.ends - runs.starts)[inside]
        high = min(high, int((ends[held] - runs.ends[inside]).min()))
        per_run = _weight_per_run(runs.starts[inside] + low - starts[held], slacks, starts, held)
        # One run fits anywhere, so it counts only by how well its length does.
        weight = per_run * (len(held) - 1)
        weight += math.log(max(1, float(np.median((ends - starts)[held] / np.maximum(slacks, _FINEST)))))
        if len(inside) == len(runs.starts) == len(rows) and (len(rows) >= _ANCHORS or is_only_group):
            # A section for each run, and no more, is enough by itself unless there are many groups to try.
            weight += _CONVINCING + math.log(2 * len(rows))
        # Runs before the first section or after the last cost only once: the app may not have marked them.
        misses = np.count_nonzero((runs.starts + low >= window[0]) & (runs.ends + high <= window[1])) - len(inside)
        between = int(inside[-1] - inside[0]) + 1 - len(inside)
        weight -= _MISS_WEIGHT * (between + (misses > between))
        pid, slack = int(sections.pids[rows[0]]), float(np.median(slacks))
        yield SectionFit(low, high, inside, rows[held], pid, weight, slack, per_run, has_misses=bool(misses > 0))


def _weight_per_run(leads: Integers, slacks: Integers, starts: Integers, held: Integers) -> float:
    """`leads` is how long after its section's start each run begins."""
    if len(held) < 2:
        return 0.0
    spacings = np.diff(starts[held[0] : held[-1] + 1])
    room = np.maximum(np.minimum(slacks, 2 * np.maximum(leads, np.median(leads))), _FINEST)
    # The 2 allows for having picked the offset that suits them best.
    return max(0.0, float(np.log(max(1.0, float(np.median(spacings))) / (2 * room)).mean()))


def _anchors(run_count: int, section_count: int) -> tuple[Integers, Integers]:
    """Pairs of a run and a section. Either recording may have begun first."""
    early_runs = np.indices((min(_ANCHORS, run_count), section_count)).reshape(2, -1)
    early_sections = np.indices((max(0, run_count - _ANCHORS), min(_ANCHORS, section_count))).reshape(2, -1)
    runs = np.concatenate([early_runs[0], early_sections[0] + _ANCHORS])
    return runs, np.concatenate([early_runs[1], early_sections[1]])


def _ranges(runs: RunTimes, starts: Integers, ends: Integers) -> list[tuple[int, int]]:
    """Follows all anchors at once, run by run, narrowing the offsets of each until it fails or runs out."""
    run, section = _anchors(len(runs.starts), len(starts))
    low, high = starts[section] - runs.starts[run], ends[section] - runs.ends[run]
    walks = np.stack([run, section, low, high, np.ones_like(run), np.zeros_like(run)])[:, low <= high]
    finished = [walks[:, :0]]
    while walks.size:
        run, section, low, high, matched, missed = walks
        run += 1
        at = np.minimum(run, len(runs.starts) - 1)
        following = np.maximum(section + 1, np.searchsorted(ends, runs.ends[at] + low))
        is_over = (run == len(runs.starts)) | (following == len(starts))
        following = np.minimum(following, len(starts) - 1)
        new_low = np.maximum(low, starts[following] - runs.starts[at])
        new_high = np.minimum(high, ends[following] - runs.ends[at])
        fits = (new_low <= new_high) & ~is_over
        section[fits], low[fits], high[fits] = following[fits], new_low[fits], new_high[fits]
        matched += fits
        missed += ~fits & ~is_over
        if is_over.any():
            finished.append(walks[:, is_over])
        walks = walks[:, ~is_over & (missed * _RUNS_PER_MISS <= matched)]
    _, _, low, high, matched, _ = np.concatenate(finished, axis=1)
    order = np.argsort(-matched, kind="stable")
    order = order[matched[order] >= min(2, len(runs.starts))]
    # Anchors of one fit end with ranges that overlap, and the longest walk has the narrowest.
    ranges: list[tuple[int, int]] = []
    for each_low, each_high in zip(low[order].tolist(), high[order].tolist(), strict=True):
        if not any(each_low <= known_low and known_high <= each_high for known_low, known_high in ranges):
            ranges.append((each_low, each_high))
        if len(ranges) == _WEIGHED:
            break
    return ranges
