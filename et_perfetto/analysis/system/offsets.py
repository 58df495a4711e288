"""Finds what to add to a dump's times to get a system trace's, and moves the dump there."""

import re
from collections.abc import Callable

import numpy as np

from ...errors import FormatError
from ...model.system import SystemAlignment, SystemEvents, TicksCounter
from ...model.timeline import NO_TIME, Timeline
from ...units import format_duration
from . import section_fits
from .section_fits import RunTimes, SectionFit

COUNTER_NAME = "et_pal_current_ticks"
_LOG_TICKS = f"log et_pal_current_ticks() as a counter named {COUNTER_NAME}"
_NAMES_THE_RUNTIME = re.compile(r"^et(?![a-z])|executorch", re.IGNORECASE)
# Readings further apart than this are not of one clock, in nanoseconds. A thread can wait that long for a core.
_READINGS_AGREE = 50_000_000
# A call starts its run soon after its section begins, but may copy results for long after. So the offset is near
# the low end of its range: at most this far above it, in nanoseconds.
_USUAL_LEAD = 100_000
_LISTED = 3


def run_times(timeline: Timeline) -> RunTimes:
    """In the dump's order."""
    starts, ends = np.array([(run.start, run.end) for run in timeline.runs], np.int64).T
    return RunTimes(starts, ends)


def overlaps(runs: RunTimes, offset: int, window: tuple[int, int]) -> bool:
    """Whether the trace was recording during any run."""
    return bool(((runs.ends >= window[0] - offset) & (runs.starts <= window[1] - offset)).any())


def find(
    timeline: Timeline, events: SystemEvents, window: tuple[int, int], to_ns: Callable[[int], int]
) -> SystemAlignment:
    """From a counter if there is one, and else from sections. `to_ns` converts the dump's ticks."""
    runs = run_times(timeline)
    found = [each for counter in events.counters if (each := _from_counter(runs, counter, window, to_ns))]
    if found and all(each.pid == found[0].pid and abs(each.offset - found[0].offset) < _USUAL_LEAD for each in found):
        return found[0]
    fits = [_from_fit(fit, events, timeline) for fit in section_fits.best_fits(runs, events.sections, window)]
    if len(fits) == 1:
        return fits[0]
    if several := found or fits:
        listed = ", ".join(
            f"{each.offset} ({each.evidence!r} in {events.process_label(each.pid)})" for each in several[:_LISTED]
        )
        raise FormatError(
            f"the dump fits it at several offsets, such as {listed}",
            f"Give the right one with --clock-offset, or {_LOG_TICKS} and record both again",
        )
    has_sections = len(events.sections.starts) > 0
    sections = "its sections do not fit the runs" if has_sections else "it has no sections as long as a run"
    raise FormatError(
        f"nothing in it shows when the dump's runs took place: no counter holds their ticks, and {sections}",
        f"Record both at once, with a trace section around each call, or {_LOG_TICKS}; or give --clock-offset",
    )


def _from_counter(
    runs: RunTimes, counter: TicksCounter, window: tuple[int, int], to_ns: Callable[[int], int]
) -> SystemAlignment | None:
    readings = sorted((to_ns(value), time) for time, value in zip(counter.times, counter.values, strict=True))
    # The runtime's clock stops while the device sleeps, so only the readings around the runs count.
    before = [each for each in readings if each[0] < runs.starts.min()]
    during = [each for each in readings if runs.starts.min() <= each[0] <= runs.ends.max()]
    after = [each for each in readings if each[0] > runs.ends.max()]
    offsets = sorted(time - ticks for ticks, time in (before[-1:] + during or after[:1]))
    # A reading is logged after it is taken, so the least is the closest.
    offset = offsets[0]
    delays = sorted(time - ticks - offset for ticks, time in readings)
    agreeing = [delay for delay in delays if abs(delay) < _READINGS_AGREE]
    span = readings[-1][0] - readings[0][0]
    keeps_time = span > 0 and np.ptp(agreeing) < span / 100 and len(agreeing) == len(readings)
    if not (keeps_time or _NAMES_THE_RUNTIME.search(counter.name)) or not overlaps(runs, offset, window):
        return None
    if len(offsets) > 2 and offsets[-2] - offset > _READINGS_AGREE:
        raise FormatError(
            f"the readings of its counter {counter.name!r} disagree by {format_duration(offsets[-2] - offset, 'ns')}",
            "Keep the device awake while recording, and give --time-unit or --tick-rate if a tick is no nanosecond",
        )
    uncertainty = None
    if len(agreeing) > 1:
        uncertainty = max(-agreeing[0], agreeing[len(agreeing) // 2])
    return SystemAlignment(offset, "counter", counter.name, uncertainty, counter.pid)


def _from_fit(fit: SectionFit, events: SystemEvents, timeline: Timeline) -> SystemAlignment:
    low = fit.low
    if len(timeline.runs) == 1 and timeline.spans:
        # A Module loads a method in its first call. With no later run to go by, a load that fits is taken to be inside.
        with_load = low + timeline.runs[0].start - min(span.start for span in timeline.spans)
        low = with_load if low < with_load <= fit.high else low
    offset = low + min(_USUAL_LEAD, (fit.high - low) // 2)
    name = events.section_names[int(np.bincount(events.sections.name_ids[fit.sections]).argmax())]
    threads = dict(zip(fit.runs.tolist(), events.sections.tids[fit.sections].tolist(), strict=True))
    return SystemAlignment(offset, "sections", name, max(offset - fit.low, fit.high - offset), fit.pid, threads)


def shift(timeline: Timeline, offset: int) -> None:
    """Adds to every time."""
    timeline.spans = [span._replace(start=span.start + offset, end=span.end + offset) for span in timeline.spans]
    for run in timeline.runs:
        run.start, run.end = run.start + offset, run.end + offset
        run.starts, run.ends = run.starts + offset, run.ends + offset
        has_kernel = run.kernel_starts != NO_TIME
        run.kernel_starts = np.where(has_kernel, run.kernel_starts + offset, NO_TIME)
        run.kernel_ends = np.where(has_kernel, run.kernel_ends + offset, NO_TIME)
        run.backend_calls = [call._replace(times=call.times + offset) for call in run.backend_calls]
