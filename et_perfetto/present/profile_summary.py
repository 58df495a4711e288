"""The parts of the summary that only a profile has: each device's memory, and time on a GPU."""

from collections.abc import Iterator

from ..query import overview, profiles
from ..query.overview import ArenaUsage
from ..query.profiles import OperatorShare, PeakPlace
from ..query.session import Session
from ..text import short_source
from ..units import count_of, format_duration, format_exact_size, format_size
from .canvas import Canvas

_LISTED = 4
_LISTED_DEVICES = 8
_BAR_CELLS = 12
_WIDEST_NAME = 40


def memory(session: Session, canvas: Canvas, arena: ArenaUsage, peak_place: str) -> Iterator[str]:
    """What follows a device's name: its peak, what its allocator held, and what the peak is made of."""
    peak, cells = arena.peak_live_bytes, min(60, canvas.width - 18)
    yield from canvas.wrap(f"{format_exact_size(peak)} live at {peak_place}", "  peak      ")
    # Less than the peak is no true figure, and a note says so.
    if (reserved := profiles.peak_reserved(session, arena)) and reserved >= peak:
        yield from canvas.wrap(f"{format_exact_size(reserved)} at most, with the allocator's cache", "  reserved  ")
    yield f"  live      {canvas.curve(overview.curve(session, arena, cells), cells)}".rstrip()
    if categories := profiles.peak_categories(session, arena):
        yield "  By category"
        rows = [
            [format_size(size), category.replace("_", " "), _share(canvas, size, peak)] for category, size in categories
        ]
        yield from canvas.columns(rows, "    ")
    if places := profiles.peak_places(session, arena):
        yield "  By source line" if any(place.source for place in places) else "  By origin, with no source lines"
        yield from canvas.columns(_place_rows(places, peak, canvas), "    ")


def _share(canvas: Canvas, part: int, whole: int) -> str:
    return f"{canvas.bar(part, whole, _BAR_CELLS)} {100 * part / (whole or 1):3.0f}%"


def _shortened(name: str) -> str:
    """A long name would push the columns after it off the screen. A line's number is at its end."""
    return name if len(name) <= _WIDEST_NAME else f"{name[: _WIDEST_NAME - 14]}...{name[-11:]}"


def _place_rows(places: list[PeakPlace], peak: int, canvas: Canvas) -> list[list[str]]:
    rows = [
        [
            format_size(place.size_bytes),
            _shortened(place.stand_in or short_source(place.source)),
            _share(canvas, place.size_bytes, peak),
            count_of(place.tensors, "allocation"),
            place.operator or "",
        ]
        for place in places[:_LISTED]
    ]
    if rest := places[_LISTED:]:
        rows.append([format_size(sum(place.size_bytes for place in rest)), f"({len(rest):,} more)", "", "", ""])
    return rows


def device_sentences(session: Session) -> Iterator[str]:
    """A line for each device that did some work."""
    devices = profiles.devices(session)
    for device, launches, busy, elapsed in devices[:_LISTED_DEVICES]:
        yield (
            f"{device}: busy for {_duration(busy)} of {_duration(elapsed)} ({100 * busy / (elapsed or 1):.0f}%), "
            f"with {count_of(launches, 'kernel')} or {'copy' if launches == 1 else 'copies'}"
        )
    if unlisted := devices[_LISTED_DEVICES:]:
        yield f"({len(unlisted):,} more in the devices report)"


def device_time(session: Session, canvas: Canvas) -> Iterator[str]:
    """Nothing, unless a device did some work. Time spent waiting for a device is in neither list."""
    sentences = list(device_sentences(session))
    if not sentences:
        return
    yield from ("", "Time")
    for sentence in sentences:
        yield from canvas.wrap(sentence, "  ")
    operators = profiles.device_times(session)
    yield from canvas.wrap("On the device, by the operator that launched the work", "  ")
    yield from canvas.columns(_operator_rows(operators, canvas), "    ")
    if line := profiles.slowest_device_line(session):
        share = f"{100 * line.time / (operators[0].whole_time or 1):.0f}%"
        yield from canvas.wrap(
            f"The slowest line is {short_source(line.source)}: {_duration(line.time)}, {share}", "    "
        )
    if on_cpu := profiles.cpu_only_times(session):
        yield from canvas.wrap("On the CPU, while no device was working", "  ")
        yield from canvas.columns(_operator_rows(on_cpu, canvas), "    ")


def _duration(nanoseconds: int) -> str:
    return format_duration(nanoseconds, "ns")


def _operator_rows(operators: list[OperatorShare], canvas: Canvas) -> list[list[str]]:
    rows = [
        [
            _duration(row.time),
            _shortened(row.operator),
            _share(canvas, row.time, row.whole_time),
            "" if row.cpu_time is None else f"CPU {_duration(row.cpu_time)}",
            "" if row.calls is None else count_of(row.calls, "call"),
        ]
        for row in operators[:_LISTED]
    ]
    if rest := operators[_LISTED:]:
        rows.append([_duration(sum(row.time for row in rest)), f"({len(rest):,} more)", "", "", ""])
    return rows
