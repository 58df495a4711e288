"""Lines up the headline figures of several traces."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..units import format_size
from . import ram, readings, series, together
from .figures import Key, Section, Side
from .readings import Reading
from .session import Session
from .summary import MethodWork
from .together import AppRam, ProgramRam

TOGETHER = "together"
_MACS = "macs"
# In the order of their rows.
_SECTIONS = (
    *(Section.RAM.value, Section.RAM_PART.value, Section.PEAK.value, Section.FLASH.value, _MACS),
    *(Section.PARTITIONS.value, Section.GRAPH_BREAKS.value, Section.RUN_TIME.value, Section.DEVICE_TIME.value),
)


class Subject(NamedTuple):
    """What a row is about."""

    section: str
    method: str | None
    item: str
    unit: str


class Variant(NamedTuple):
    """All that a comparison needs of one trace."""

    figures: Mapping[Subject, Reading]
    side: Side
    ram: ProgramRam | None
    has_external_data: bool
    notes: Sequence[str]

    def figure(self, subject: Subject) -> Reading | None:
        """None where it has no such thing. A part of the RAM that a program does not list is 0, unless it is hidden."""
        if subject in self.figures or subject.section != Section.RAM_PART.value or not self.ram:
            return self.figures.get(subject)
        unlisted = self.side.reading(Key(Section.RAM_PART, None, subject.item))
        return readings.known(0) if unlisted.is_known else unlisted


class SideBySide(NamedTuple):
    """For each subject, a figure for each column. The last column is `TOGETHER`."""

    columns: tuple[str, ...]
    rows: Mapping[Subject, Sequence[Reading | None]]
    notes: Sequence[str]


def read(session: Session, notes: Sequence[str]) -> Variant:
    """It outlives the session, so that only one trace is loaded at a time."""
    side = Side(session)
    figures = {
        Subject(key.section.value, key.method, key.item, side.units[key.section]): side.reading(key)
        for key in side.listed
        # A program's peaks are inside its arenas.
        if key.section.value in _SECTIONS and (key.section is not Section.PEAK or side.facts.is_profile)
    }
    # A method that only returns a constant has neither work nor partitions.
    for work in session.records(MethodWork, "method_work"):
        cause = "the file does not show the work of every kernel and delegate"
        macs = readings.at_least(work.macs, cause) if work.is_lower_bound else readings.known(work.macs)
        figures[Subject(_MACS, work.method, "total", "count")] = macs
    unsteady = [
        f"{' '.join(filter(None, key))}: {each.description}."
        for key, runs in series.read(session).items()
        for each in runs.unsteady
    ]
    has_external_data = any(each.part == "external" for each in ram.flash_parts(session))
    return Variant(figures, side, together.of_program(session), has_external_data, [*notes, *unsteady])


def line_up(variants: Mapping[str, Variant]) -> SideBySide:
    """Parts of the RAM are largest first. Other rows keep the order of the variants' methods."""
    programs = [each.ram for each in variants.values() if each.ram]
    fit_one_app = len(programs) == len(variants) and len({each.assumptions for each in programs}) == 1
    app = together.of_app(programs) if fit_one_app else None
    rows = {}
    for subject in dict.fromkeys(subject for each in variants.values() for subject in each.figures):
        cells = [each.figure(subject) for each in variants.values()]
        rows[subject] = [*cells, _together(subject, cells, app, variants) if app else None]

    def place(subject: Subject) -> tuple[int, int]:
        largest = max(each.least for each in rows[subject] if each)
        return _SECTIONS.index(subject.section), -largest if subject.section == Section.RAM_PART.value else 0

    ordered = {subject: rows[subject] for subject in sorted(rows, key=place)}
    return SideBySide((*variants, TOGETHER), ordered, list(_notes(variants, app)))


def _together(
    subject: Subject, cells: Sequence[Reading | None], app: AppRam, variants: Mapping[str, Variant]
) -> Reading | None:
    figures = [each for each in cells if each]
    if subject.section == Section.RAM.value:
        return app.total if subject.item == "total" else app.peak
    if subject.section == Section.RAM_PART.value:
        return together.added(figures, -app.saved_bytes.get(subject.item, 0))
    # Programs may share a .ptd, and their traces do not tell.
    if subject.section == Section.FLASH.value and sum(each.has_external_data for each in variants.values()) < 2:
        return together.added(figures)
    return None


def _notes(variants: Mapping[str, Variant], app: AppRam | None) -> Iterator[str]:
    said: dict[str, list[str]] = {}
    for name, each in variants.items():
        causes = (figure.cause for figure in each.figures.values() if not figure.is_known and figure.cause)
        predicted = [f"RAM is predicted for {each.ram.assumptions}."] if each.ram else []
        doubts = [f"Some figures are not known in full: {cause}." for cause in list(causes)[:1]]
        for note in dict.fromkeys([*each.notes, *predicted, *doubts]):
            said.setdefault(note, []).append(name)
    for note, names in said.items():
        yield note if len(names) == len(variants) else f"{', '.join(names)}: {note}"
    if app:
        savings = [f"{format_size(size)} of {part.replace('_', ' ')}" for part, size in app.saved_bytes.items() if size]
        yield (
            f"{TOGETHER} is one app that loads them all and runs one at a time. They share "
            f"{' and '.join(savings) or 'nothing'}. Its peak is for the worst order of loading."
        )
    elif all(each.ram for each in variants.values()):
        yield f"{TOGETHER} is empty, since they are predicted for different apps. Choose one with --target and --app."
    elif any(each.ram for each in variants.values()):
        yield f"{TOGETHER} is empty, since it needs the program of each."
