"""Compares the figures of two traces."""

from collections.abc import Callable, Iterator
from enum import Enum
from typing import NamedTuple

from ..errors import InputError
from ..quantities import parse_percent, parse_size
from . import coverage, ram, times
from .reports import View
from .session import Session, Table
from .status import FAIL
from .times import TimedMethod

# Given the old figure and the growth, whether that is too much.
Limit = Callable[[int, int], bool]


class Section(Enum):
    """The values of `et_figures.section`. Those that explain a total are shown in this order."""

    RAM = "ram"
    RAM_PART = "ram part"
    FLASH = "flash"
    ARENA = "arena"
    PEAK = "peak"
    DELEGATE_SCRATCH = "delegate scratch"
    FILE = "file"
    FILE_PART = "file part"
    MODULE_WEIGHTS = "module weights"
    OPERATOR_MEMORY = "operator memory"
    MODULE_MEMORY = "module memory"
    RUN_TIME = "run time"
    FIRST_RUN_TIME = "first run time"
    DEVICE_TIME = "device time"
    OPERATOR_DEVICE_TIME = "operator device time"
    MODULE_DEVICE_TIME = "module device time"
    OPERATOR_TIME = "operator time"
    LAYER_TIME = "layer time"
    MODULE_TIME = "module time"


# What a device must provide. The other sections only explain these, and may grow while the whole shrinks.
_GATED_SIZES = (Section.RAM, Section.FLASH, Section.ARENA, Section.PEAK, Section.DELEGATE_SCRATCH, Section.FILE)
_RUN_TIMES = (Section.RUN_TIME, Section.FIRST_RUN_TIME)
# Where each section's rows go. The totals come first, so that a shortened table has them all.
_ORDER = {
    **{section: position for position, section in enumerate(Section)},
    **dict.fromkeys(_GATED_SIZES, -2),
    **dict.fromkeys((*_RUN_TIMES, Section.DEVICE_TIME), -1),
}
# A program with no figure in these has none, where any other input would leave them unknown.
_KNOWN_OF_EVERY_PROGRAM = (Section.ARENA, Section.PEAK, Section.OPERATOR_MEMORY, Section.DELEGATE_SCRATCH)


class Change(NamedTuple):
    """One line of `diff`. Its fields are the public columns, in their order."""

    section: str
    method: str | None
    item: str
    old: int | None
    new: int | None
    change: int
    percent: float | None
    unit: str
    status: str | None


class _Figure(NamedTuple):
    section: str
    method: str | None
    item: str
    value: int
    unit: str


class _Timing:
    """The methods that ran on each side."""

    def __init__(self, old: Session, new: Session) -> None:
        self._old, self._new = ({each.method: each for each in times.timed_methods(side)} for side in (old, new))

    def _sides(self, method: str | None) -> list[TimedMethod]:
        return [side[method] for side in (self._old, self._new) if method in side]

    def shows_first_run(self, method: str | None) -> bool:
        """Without later runs, the mean is the first run."""
        sides = self._sides(method)
        return len(sides) == 2 and any(side.has_later_runs for side in sides)

    def gates_first_run(self, method: str | None) -> bool:
        """A warm-up is too noisy to gate."""
        return any(side.first_run_differs for side in self._sides(method))

    def notes(self) -> Iterator[str]:
        """Where a mean is of a first run on one side, and of later runs on the other."""
        for method in sorted(self._old.keys() & self._new.keys()):
            if self._old[method].has_later_runs != self._new[method].has_later_runs:
                side = "new" if self._old[method].has_later_runs else "old"
                yield f"{method} ran once on the {side} side, so its mean there is a first run, unlike the other's."


class _Key(NamedTuple):
    section: Section
    method: str | None
    item: str


def parse_limit(text: str | int | None, *, sizes: bool) -> Limit | None:
    """Reads a threshold like `5%`, or with `sizes` also one like `4KiB`."""
    if text is None:
        return None
    if (fraction := parse_percent(str(text))) is not None:
        return lambda old, growth: growth > old * fraction
    if not sizes:
        raise InputError(f"{text!r} is not a time threshold. Write it like 10%.")
    most = parse_size(text)
    return lambda old, growth: growth > most


def compare(old: Session, new: Session, limit: Limit | None, time_limit: Limit | None) -> tuple[Table, list[str]]:
    """The figures that changed, totals first and then the largest, and notes on what was not compared."""
    before, after = _figures(old), _figures(new)
    old_facts, new_facts = coverage.input_facts(old), coverage.input_facts(new)
    units = _comparable(before, after, are_programs=old_facts.has_program and new_facts.has_program)
    if not units:
        raise InputError("The two inputs have no figures in common. Compare two models, two dumps or two profiles.")
    if time_limit and Section.RUN_TIME not in units:
        raise InputError("A time threshold needs an ETDump on both sides, in the same unit. Add them, or leave it out.")
    if limit:
        shared = {key.section for key in before.keys() & after.keys()}
        coverage.require_sizes(
            old_facts, new_facts, share_a_size=not shared.isdisjoint(_GATED_SIZES), share_a_peak=Section.PEAK in shared
        )
    notes = coverage.require_times(old, new) if time_limit else []
    keys = before.keys() | after.keys()
    timing = _Timing(old, new) if Section.RUN_TIME in units else None
    keys -= {
        key
        for key in keys
        if key.section is Section.FIRST_RUN_TIME and not (timing and timing.shows_first_run(key.method))
    }
    if skipped := sorted({key.section.value for key in keys if key.section not in units}):
        notes.append(f"Not compared, since only one side has it or the units differ: {', '.join(skipped)}.")
    if Section.RAM in units:
        notes += _prediction_notes(old, new)
    if timing:
        notes += timing.notes()

    limits = {**dict.fromkeys(_GATED_SIZES, limit), **dict.fromkeys(_RUN_TIMES, time_limit)}
    changes = []
    for key in keys:
        if key.section not in units:
            continue
        was = before[key].value if key in before else None
        now = after[key].value if key in after else None
        if growth := (now or 0) - (was or 0):
            percent = round(100 * growth / was, 1) if was else None
            status = _status(key.section, was, now, limits.get(key.section))
            unit = units[key.section]
            changes.append(Change(key.section.value, key.method, key.item, was, now, growth, percent, unit, status))
    changes.sort(key=_importance)
    for index, row in enumerate(changes):
        is_failed_first_run = row.status == FAIL and Section(row.section) is Section.FIRST_RUN_TIME
        if is_failed_first_run and timing and not timing.gates_first_run(row.method):
            changes[index] = row._replace(status=None)
            notes.append(
                f"The first run of {row.method} grew by {row.change:,} {row.unit}, past the threshold. "
                "It is taken for a warm-up, and does not fail. To gate it, select it alone, as with --runs 0."
            )
    return Table(Change._fields, list(changes), view=View()), notes


def _prediction_notes(old: Session, new: Session) -> list[str]:
    before, after = ram.assumptions(old), ram.assumptions(new)
    notes = [f"RAM is predicted for {after}."]
    if before != after:
        notes = [f"RAM is predicted for {before} on the old side, but for {after} on the new."]
    for side, session in (("old", old), ("new", new)):
        for total in ram.totals(session).values():
            if total.is_lower_bound and total.part in (ram.RAM_TOTAL, ram.FLASH_TOTAL):
                notes.append(f"The {side} {total.part} is only a lower bound: {total.cause}.")
    return notes


def _figures(session: Session) -> dict[_Key, _Figure]:
    figures = session.records(_Figure, "figures")
    return {_Key(Section(figure.section), figure.method, figure.item): figure for figure in figures}


def _comparable(before: dict[_Key, _Figure], after: dict[_Key, _Figure], *, are_programs: bool) -> dict[Section, str]:
    """The sections that both sides know, each with its unit.

    A side with no dump or no debug information has unknown figures there, not zero ones.
    """
    old_units = {key.section: figure.unit for key, figure in before.items()}
    new_units = {key.section: figure.unit for key, figure in after.items()}
    units = {section: unit for section, unit in old_units.items() if new_units.get(section) == unit}
    if are_programs:
        units.update(dict.fromkeys(_KNOWN_OF_EVERY_PROGRAM, "bytes"))
    return units


def _status(section: Section, was: int | None, now: int | None, too_much: Limit | None) -> str | None:
    # A method that only the new dump ran has not become slower.
    newly_timed = was is None and section in _RUN_TIMES
    if too_much and not newly_timed and too_much(was or 0, (now or 0) - (was or 0)):
        return FAIL
    if was is None:
        return "added"
    return "removed" if now is None else None


def _importance(row: Change) -> tuple[int, int, str, str, str]:
    return _ORDER[Section(row.section)], -abs(row.change), row.section, row.method or "", row.item
