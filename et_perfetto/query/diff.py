"""Compares the figures of two traces."""

from collections.abc import Iterator
from dataclasses import replace

from ..errors import InputError
from . import coverage, ram, readings, series, thresholds, time_gates, times
from .figures import Key, Section, Side
from .readings import Reading
from .series import SeriesKey
from .session import Session
from .status import ACCEPTED, FAIL, OK, UNKNOWN, DiffRow, DiffStatus
from .thresholds import Judgement, Limit, Thresholds
from .times import TimedMethod

# What a device must provide. The other sections only explain these, and may grow while the whole shrinks.
_GATED_SIZES = (Section.RAM, Section.FLASH, Section.ARENA, Section.PEAK, Section.DELEGATE_WORKSPACE, Section.FILE)
_RUN_TIMES = (Section.RUN_TIME, Section.FIRST_RUN_TIME)
# Where each section's rows go. The totals come first, so that a shortened table has them all.
_ORDER = {
    **{section: position for position, section in enumerate(Section)},
    **dict.fromkeys(_GATED_SIZES, -4),
    **dict.fromkeys((*_RUN_TIMES, Section.DEVICE_TIME), -3),
    Section.PARTITIONS: -2,
    Section.GRAPH_BREAKS: -1,
}
# A program with no figure in these has none, where any other input would leave them unknown.
_KNOWN_OF_EVERY_PROGRAM = (Section.ARENA, Section.PEAK, Section.OPERATOR_MEMORY, Section.DELEGATE_WORKSPACE)
_NOT_HELD = readings.at_least(None, "that input does not hold it, so pass the .pte itself")
_NOT_RUN = readings.at_least(None, "the method did not run there, so record it or choose another with --method")


class _Timing:
    """The methods that ran on each side."""

    def __init__(self, old: Session, new: Session) -> None:
        self._old, self._new = (times.timed_methods(old), times.timed_methods(new))
        self._old_series, self._new_series = (series.read(old), series.read(new))
        self._unit = new.value("time_unit")

    def _sides(self, method: str | None) -> list[TimedMethod]:
        return [side[method] for side in (self._old, self._new) if method in side]

    def shows_first_run(self, method: str | None) -> bool:
        """Not where it is the median itself, as it is of a method or a prefill that ran once."""
        own = [
            runs for side in (self._old_series, self._new_series) for key, runs in side.items() if key.method == method
        ]
        return len(self._sides(method)) == 2 and any(
            run.first_run and not run.is_counted for runs in own for run in runs.runs
        )

    def gates_first_run(self, method: str | None) -> bool:
        """A warm-up is too noisy to gate."""
        return any(side.first_run_may_be_prefill for side in self._sides(method))

    def judge(self, key: Key, limit: Limit) -> Judgement | None:
        """Of a median run. None for a method that only one side ran."""
        if len(self._sides(key.method)) < 2:
            return None
        old, new = (side.get(SeriesKey(key.method or "", key.phase)) for side in (self._old_series, self._new_series))
        if old and new:
            return time_gates.against_earlier(old, new, limit, self._unit)
        return Judgement(UNKNOWN, "Only one side has runs of this phase. Name the prefills with --prefill-runs.")

    def notes(self, is_gate: bool) -> Iterator[str]:
        """Where a median is of a first run on one side only, of a single run, or of runs that were not alike."""
        for key, old in self._old_series.items():
            if not (new := self._new_series.get(key)):
                continue
            name = " ".join(filter(None, key))
            if old.counted[0].first_run != new.counted[0].first_run:
                side = "old" if old.counted[0].first_run else "new"
                yield f"{name} ran once on the {side} side, so its time there is a first run, unlike the other's."
            elif is_gate and 1 in (len(old.counted), len(new.counted)):
                yield f"{name} is judged on a single run, which shows no spread. A stall in it would go unnoticed."
            for side, runs in (("old", old), ("new", new)):
                yield from (f"{name}, on the {side} side: {each.description}." for each in runs.unsteady)


def compare(old: Session, new: Session, gate: Thresholds) -> tuple[list[DiffRow], list[str]]:
    """The figures that changed, totals first and then the largest, and notes on what was not compared."""
    before, after = Side(old), Side(new)
    units = _comparable(before, after)
    if not units:
        raise InputError("The two inputs have no figures in common. Compare two models, two dumps or two profiles.")
    if gate.time and Section.RUN_TIME not in units:
        raise InputError("A time threshold needs an ETDump on both sides, in the same unit. Add them, or leave it out.")
    if gate.size:
        shared = {key.section for key in before.listed.keys() & after.listed.keys()}
        share_a_size = not shared.isdisjoint(_GATED_SIZES)
        coverage.require_sizes(
            before.facts, after.facts, share_a_size=share_a_size, share_a_peak=Section.PEAK in shared
        )
    if gate.time:
        coverage.require_times(old, new)
    timing = _Timing(old, new) if Section.RUN_TIME in units else None
    keys = {
        key
        for key in before.listed.keys() | after.listed.keys()
        if key.section is not Section.FIRST_RUN_TIME or (timing and timing.shows_first_run(key.method))
    }
    notes = []
    if skipped := sorted({key.section.value for key in keys if key.section not in units}):
        notes.append(f"Not compared, since only one side has it or the units differ: {', '.join(skipped)}.")
    if Section.RAM in units:
        notes += _prediction_notes(old, new)
    if timing:
        notes += timing.notes(is_gate=gate.time is not None)

    limits = {**dict.fromkeys(_GATED_SIZES, gate.size), **dict.fromkeys(_RUN_TIMES, gate.time)}
    changes = []
    for key in sorted(keys, key=lambda key: (key.section.value, key.method or "", key.item)):
        limit, was, now = limits.get(key.section), before.reading(key), after.reading(key)
        if key.section not in units:
            if limit and key.section in _GATED_SIZES:
                was, now = (each if key in side.listed else _NOT_HELD for each, side in ((was, before), (now, after)))
                changes.append(_uncertain_change(key, was, now, "bytes", limit))
            continue
        if key.section is Section.RUN_TIME and timing and limit and (judged := timing.judge(key, limit)):
            row = _known_change(key, was, now, units[key.section], None)
            if judged.status != OK:
                changes.append(_with_judgement(row, judged))
            elif row.change:
                changes.append(row)
            continue
        if key.section is Section.RUN_TIME:
            # A method that only the new dump ran has not become slower. One that it left out may have.
            limit = None if was.size is None else limit
            now = _NOT_RUN if now.size is None and key.method in new.values("method_names") else now
        if was.is_known and now.is_known:
            if was.least != now.least:
                changes.append(_known_change(key, was, now, units[key.section], limit))
        elif limit or was.size != now.size or (key.section in _GATED_SIZES and was.cause != now.cause):
            changes.append(_uncertain_change(key, was, now, units[key.section], limit))
        elif key.section in _GATED_SIZES:
            notes.append(
                f"No change is known in {key.section.value} ({key.item}). {_doubts(was, now, with_causes=True)}"
            )
    changes.sort(key=_importance)
    for index, row in enumerate(changes):
        is_failed_first_run = row.status == FAIL and Section(row.section) is Section.FIRST_RUN_TIME
        if is_failed_first_run and timing and not timing.gates_first_run(row.method):
            changes[index] = replace(row, status=None)
            notes.append(
                f"The first run of {row.method} grew by {row.change:,} {row.unit}, past the threshold. "
                "It is taken for a warm-up, and does not fail. To gate it, select it alone, as with --runs 0."
            )
        elif row.status == UNKNOWN and gate.allow_unknown:
            changes[index] = replace(row, status=ACCEPTED)
    return changes, notes


def _prediction_notes(old: Session, new: Session) -> list[str]:
    before, after = ram.assumptions(old), ram.assumptions(new)
    if before and after and before != after:
        return [f"RAM is predicted for {before} on the old side, but for {after} on the new."]
    return [f"RAM is predicted for {after or before}."] if after or before else []


def _comparable(before: Side, after: Side) -> dict[Section, str]:
    """The sections that both sides know, each with its unit.

    A side with no dump or no debug information has unknown figures there, not zero ones.
    """
    units = {section: unit for section, unit in before.units.items() if after.units.get(section) == unit}
    if before.facts.has_program and after.facts.has_program:
        units.update(dict.fromkeys(_KNOWN_OF_EVERY_PROGRAM, "bytes"))
    return units


def _known_change(key: Key, was: Reading, now: Reading, unit: str, limit: Limit | None) -> DiffRow:
    growth = now.least - was.least
    percent = round(100 * growth / was.least, 1) if was.least else None
    status: DiffStatus | None = "added" if was.size is None else "removed" if now.size is None else None
    if limit and thresholds.judge(was, now, limit).status == FAIL:
        status = FAIL
    return DiffRow(status, key.section.value, key.method, key.item, was.size, now.size, growth, percent, unit)


def _with_judgement(row: DiffRow, judged: Judgement) -> DiffRow:
    """A failure needs no words where its figures show it. A figure that one side lacks has no difference."""
    if row.old is None or row.new is None:
        row = replace(row, change=None, percent=None)
    is_plain = judged.status == FAIL and (row.change or 0) > 0
    return replace(row, status=judged.status, detail=None if is_plain else judged.reason)


def _uncertain_change(key: Key, was: Reading, now: Reading, unit: str, limit: Limit | None) -> DiffRow:
    """It has no difference, which would read as a saving or as growth. Only a total repeats the causes."""
    detail, status = _doubts(was, now, with_causes=key.section in (*_GATED_SIZES, *_RUN_TIMES)), None
    if limit:
        judged = thresholds.judge(was, now, limit)
        detail, status = f"{judged.reason} {detail}", None if judged.status == OK else judged.status
    return DiffRow(status, key.section.value, key.method, key.item, was.size, now.size, None, None, unit, detail)


def _doubts(was: Reading, now: Reading, with_causes: bool) -> str:
    """Like `The new figure is a lower bound: it needs a .ptd that was not given.`"""
    sides = {"The old figure": was, "The new figure": now}
    is_alike = was.doubt == now.doubt and (was.cause == now.cause or not with_causes)
    if is_alike and not was.is_known and not now.is_known:
        sides = {"Each figure": was}
    return " ".join(
        f"{side} is {reading.doubt}" + (f": {reading.cause}." if with_causes else ".")
        for side, reading in sides.items()
        if not reading.is_known
    )


def _importance(row: DiffRow) -> tuple[int, int, str, str, str]:
    difference = abs((row.new or 0) - (row.old or 0))
    return _ORDER[Section(row.section)], -difference, row.section, row.method or "", row.item
