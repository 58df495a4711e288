"""One side of a diff: its figures, each with how far the truth can be from it."""

from enum import Enum
from typing import NamedTuple

from . import coverage, ram, readings
from .readings import Reading
from .session import Session
from .summary import Partitions


class Section(Enum):
    """The values of `et_figures.section`, and two counts. Those that explain a total are shown in this order."""

    RAM = "ram"
    RAM_PART = "ram part"
    FLASH = "flash"
    ARENA = "arena"
    PEAK = "peak"
    DELEGATE_WORKSPACE = "delegate workspace"
    FILE = "file"
    PARTITIONS = "partitions"
    GRAPH_BREAKS = "graph breaks"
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


class Key(NamedTuple):
    """What lines a figure up with the other side's."""

    section: Section
    method: str | None
    item: str
    # Of a language model's median run.
    phase: str | None = None


class _FigureRow(NamedTuple):
    section: str
    method: str | None
    item: str
    value: int
    unit: str
    phase: str | None


_TOTALS = {
    ram.RAM_TOTAL: Key(Section.RAM, None, "total"),
    ram.RAM_LOAD_PEAK: Key(Section.RAM, None, "peak, with loading"),
    ram.FLASH_TOTAL: Key(Section.FLASH, None, "total"),
}
# Any of these can hold more of a delegate whose workspace is not known.
_DELEGATE_PARTS = (
    "delegate_workspace",
    "packed_weights",
    "delegate_tables",
    "delegate_overhead",
    "temp_allocator",
    "fast_scratch",
)


class Side:
    """The figures of one trace. One that it does not list is 0, unless something hides it."""

    def __init__(self, session: Session) -> None:
        self.facts = coverage.input_facts(session)
        self.listed: dict[Key, Reading] = {}
        self.units: dict[Section, str] = {}
        # Why a figure, or every figure of a section, can be more than is listed.
        self._gaps: dict[Key | Section, str | None] = {}
        for figure in session.records(_FigureRow, "figures"):
            key = Key(Section(figure.section), figure.method, figure.item, figure.phase)
            self._add(key, readings.known(figure.value), figure.unit)
        self._add_peaks(session)
        if self.facts.has_program:
            self._add_totals(session)
            self._find_gaps(session)
            self._add_counts(session)

    def reading(self, key: Key) -> Reading:
        """Its size is None if the trace does not list it."""
        listed = self.listed.get(key, Reading(None, 0, 0))
        cause = self._gaps.get(key) or self._gaps.get(key.section)
        return readings.at_least(listed.size, cause) if cause and listed.is_known else listed

    def _add(self, key: Key, reading: Reading, unit: str = "bytes") -> None:
        self.listed[key] = reading
        self.units[key.section] = unit

    def _add_peaks(self, session: Session) -> None:
        peaks = readings.peaks(session)
        for arena in readings.arenas(session):
            self._add(Key(Section.PEAK, arena.method, f"mem_id {arena.mem_id}"), peaks[arena.arena_id])

    def _add_totals(self, session: Session) -> None:
        totals = readings.totals(session)
        for name, key in _TOTALS.items():
            self._add(key, totals[name])
        if Section.RAM_PART in self.units:
            for part in ram.parts(session):
                self._add(Key(Section.RAM_PART, None, part.part), readings.of_amount(part))

    def _add_counts(self, session: Session) -> None:
        for each in session.records(Partitions, "partitions"):
            self._add(Key(Section.PARTITIONS, each.method, "total"), readings.known(each.partitions), "count")
            self._add(Key(Section.GRAPH_BREAKS, each.method, "total"), readings.known(each.graph_breaks), "count")

    def _find_gaps(self, session: Session) -> None:
        for call in readings.calls(session):
            if call.is_lower_bound:
                self._gaps[Key(Section.DELEGATE_WORKSPACE, call.method, call.backend)] = call.workspace.cause
        if hidden := readings.hidden_delegate_memory(session):
            self._gaps.update({Key(Section.RAM_PART, None, part): hidden for part in _DELEGATE_PARTS})
            self._gaps[Section.MODULE_MEMORY] = hidden
        if session.value("lacks_weight_sizes"):
            missing = self.listed[_TOTALS[ram.FLASH_TOTAL]].cause
            self._gaps[Key(Section.FILE_PART, None, "external")] = missing
            self._gaps[Section.MODULE_WEIGHTS] = missing
