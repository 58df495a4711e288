"""The cards that only a profile has: each device's memory, and time on a GPU."""

from collections.abc import Iterator, Sequence

from ..query import overview, profiles, readings
from ..query.overview import ArenaUsage
from ..query.session import Session
from ..query.status import CheckRow
from ..units import format_duration, format_size
from . import profile_summary, verdicts
from .page_card import Card, largest_parts
from .paths import short_location
from .summary import arena_title

_DEVICES = 2


def memory(session: Session, checked: Sequence[CheckRow]) -> Iterator[Card]:
    """The peaks of the devices that use most, by category if the profile has those, and otherwise by source line."""
    peaks = readings.peaks(session)
    for arena in [arena for arena in overview.arenas(session) if arena.peak_step is not None][:_DEVICES]:
        peak, reserved = arena.peak_live_bytes, profiles.peak_reserved(session, arena)
        caption = f"{peak:,} B live at the peak"
        # Less than the peak is no true figure, and a note says so.
        if reserved and reserved >= peak:
            caption += f". With its cache, the allocator reserved up to {format_size(reserved)}."
        parts = largest_parts(_peak_parts(session, arena), peak, format_size)
        verdict = verdicts.of_arena(checked, arena)
        figure = ("at least " if peaks[arena.arena_id].is_lower_bound else "") + format_size(peak)
        yield Card(f"device-{arena.mem_id}", arena_title(arena), figure, caption, parts, [], verdict, peak)


def _peak_parts(session: Session, arena: ArenaUsage) -> list[tuple[str, int]]:
    if categories := profiles.peak_categories(session, arena):
        return [(category.replace("_", " "), size) for category, size in categories]
    places = profiles.peak_places(session, arena)
    return [(place.stand_in or short_location(place.source or ""), place.size_bytes) for place in places]


def device_time(session: Session) -> Card | None:
    """None unless a GPU did some work. An operator's own span is then only its launch, or its wait."""
    operators = profiles.device_times(session)
    if not operators:
        return None
    whole = operators[0].whole_time
    parts = largest_parts([(row.operator, row.time) for row in operators], whole, _duration)
    caption = "of kernels and copies, by the operator that launched them"
    return Card("time", "GPU time", _duration(whole), caption, parts, list(profile_summary.device_sentences(session)))


def _duration(nanoseconds: int) -> str:
    return format_duration(nanoseconds, "ns")
