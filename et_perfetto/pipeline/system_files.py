"""Puts a capture's runs on the clock of a system trace, and says how."""

import io

from ..analysis.runs import clocks, first_runs
from ..analysis.system import callers, offsets
from ..errors import FormatError, InputError
from ..model.capture import Capture
from ..model.system import UNKNOWN, JoinedSystem, SystemAlignment, SystemEvents
from ..model.timeline import Run, Timeline
from ..sources.opening.inputs import Input, blamed_on
from ..sources.system import reader
from ..text import storable
from ..units import count_of, format_duration
from .options import Options

_HOLDS_EVERYTHING = (
    "A trace of these inputs holds everything that the system trace does, such as other apps' names, events and logs. "
    "Check that before you share it."
)
_CUT_SHORT = "The system trace ends in the middle of a packet, so its last events are missing."
_NO_SWITCHES = "The system trace has no context switches, so scheduling is unknown. Record sched/sched_switch too."
_NO_CALLER = (
    "The system trace does not show which thread made the runs, so scheduling and process memory are unknown. "
    "Check the offset, or put a trace section around each call."
)


def add(capture: Capture, source: Input, options: Options) -> None:
    """Refuses a trace in which the runs cannot be found, unless it merely lay in a folder."""
    try:
        with blamed_on(source.name):
            _join(capture, source, options)
    except InputError as error:
        if not source.came_by_folder or options.clock_offset is not None:
            raise
        name = source.path.name if source.path else source.name
        capture.notes.append(f"The folder's system trace was left out. {str(error).replace(source.name, name)}")


def _join(capture: Capture, source: Input, options: Options) -> None:
    timeline = capture.timeline
    if not timeline or not timeline.runs:
        raise FormatError("a system trace is joined to the runs of an ETDump, and there are none", "Pass the dump too")
    if timeline.unit != "ns":
        raise FormatError(f"its times cannot be joined to a dump's {timeline.unit}", "Give --tick-rate")
    events = reader.read(source.content, min(run.end - run.start for run in timeline.runs))
    if (window := events.window) is None:
        raise FormatError("the system trace holds no events", "Check the trace's configuration, and record it again")
    alignment = _align(timeline, events, window, options)
    offsets.shift(timeline, alignment.offset)
    covered = [run for run in timeline.runs if run.end >= window[0] and run.start <= window[1]]
    if options.tensor_runs is None:
        _draw_covered_runs(timeline.runs, covered)
    if not alignment.threads:
        _find_callers(alignment, covered, events, source)
    size = source.content.seek(0, io.SEEK_END)
    process_track = events.process_tracks.get(alignment.pid)
    capture.system = JoinedSystem(alignment, size, window, process_track, events.clocks, events.has_heap_profile)
    capture.notes += map(storable, _notes(alignment, events, len(timeline.runs), len(covered)))


def _align(timeline: Timeline, events: SystemEvents, window: tuple[int, int], options: Options) -> SystemAlignment:
    runs = offsets.run_times(timeline)
    if options.clock_offset is None:
        found = offsets.find(timeline, events, window, clocks.choose(options.time_unit, options.tick_rate).convert_one)
    else:
        found = SystemAlignment(options.clock_offset, "given")
    earliest = min([int(runs.starts.min()), *(span.start for span in timeline.spans)])
    if not offsets.overlaps(runs, found.offset, window) or earliest + found.offset < 0:
        raise FormatError(
            f"it covers {window[0]} to {window[1]} ns, but an offset of {found.offset} puts the dump at "
            f"{earliest + found.offset} to {int(runs.ends.max()) + found.offset}",
            "Give --clock-offset as the nanoseconds to add to the dump's times",
        )
    return found


def _draw_covered_runs(runs: list[Run], covered: list[Run]) -> None:
    """The UI opens on the drawn runs, which should have the system's events beside them."""
    methods = {run.method for run in covered}
    for run in runs:
        run.draw_tensors &= run.method not in methods
    first_runs.choose_drawn_runs(covered, None)


def _find_callers(alignment: SystemAlignment, runs: list[Run], events: SystemEvents, source: Input) -> None:
    """Another process's section can lie around a run by chance, so context switches come first if that is unknown."""
    counters = (each for each in events.counters if (each.pid, each.name) == (alignment.pid, alignment.evidence))
    logger = next((each.tid for each in counters), UNKNOWN)
    found = None
    if alignment.pid == UNKNOWN and events.has_switches:
        found = callers.from_switches(runs, reader.switches(source.content), events.pid_of_thread, UNKNOWN, logger)
    found = callers.from_sections(runs, events.sections, found.pid if found else alignment.pid) or found
    if not found and alignment.pid != UNKNOWN and events.has_switches:
        switches = reader.switches(source.content)
        found = callers.from_switches(runs, switches, events.pid_of_thread, alignment.pid, logger)
    if found:
        alignment.pid, alignment.threads = found
    elif logger != UNKNOWN:
        alignment.threads = {run.index: logger for run in runs}


def _notes(alignment: SystemAlignment, events: SystemEvents, runs: int, covered: int) -> list[str]:
    where = "" if alignment.pid == UNKNOWN else f" The runs are in {events.process_label(alignment.pid)}."
    notes = [
        f"The dump is on the system trace's clock, with an offset of {alignment.offset} ns{_how(alignment)}{where}"
    ]
    if covered < runs:
        notes.append(f"The system trace covers {covered:,} of the {runs:,} runs.")
    if not alignment.threads:
        notes.append(_NO_CALLER)
    elif (unmarked := covered - len(alignment.threads)) > 0:
        notes.append(f"Scheduling is unknown for {count_of(unmarked, 'run')} with no whole section in the trace.")
    if not events.has_switches:
        notes.append(_NO_SWITCHES)
    return [*notes, *([_CUT_SHORT] if events.is_cut_short else []), _HOLDS_EVERYTHING]


def _how(alignment: SystemAlignment) -> str:
    if alignment.method == "given":
        return ", as given. It is as certain as its source."
    if alignment.uncertainty is None:
        return (
            f" from one reading of the counter {alignment.evidence!r}. "
            "It is uncertain by the time that logging the reading took."
        )
    within = format_duration(alignment.uncertainty, "ns")
    if alignment.method == "counter":
        return f" from the counter {alignment.evidence!r}. It is uncertain by about {within}, as its readings differ."
    return f" from the sections {alignment.evidence!r} around the calls. It is uncertain by at most {within}."
