"""What the page opens with: the whole RAM, the flash and the time, or a profile's devices, each by part."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..query import times
from ..query.check import Checked
from ..query.status import CheckRow
from ..query.summary import Flash, GpuTime, RamAmount, Summary
from ..units import format_size
from . import phrases, time_phrases
from .paths import short_location
from .phrases import at_least, duration

_LISTED = 4
_DEVICES = 2
_TIMED_METHODS = 4
# Where the format's own names do not say what a part holds.
_FILE_PARTS = {"named_data": "named data (weights)", "constant": "constants", "delegate": "delegate blobs"}


class CardRow(NamedTuple):
    """One part of a card's whole."""

    name: str
    amount: str
    # Of the card's whole. None where the amount is unknown.
    share: float | None
    basis: str = ""


class Card(NamedTuple):
    """A whole, and what it is made of."""

    # Its element's id.
    key: str
    name: str
    figure: str
    # What follows the figure in small print.
    caption: str
    parts: list[CardRow]
    notes: list[str]
    # The row of `check` that holds the whole against a budget.
    verdict: CheckRow | None = None
    # The bytes of `figure`. The budget may hold more, such as what loading takes.
    size_bytes: int | None = None


def cards(summary: Summary, checked: Checked) -> list[Card]:
    """As many as the summary tells of."""
    time = _gpu_time(summary, summary.gpu) if summary.gpu else _time(summary)
    found = [_ram(summary, checked.ram), _flash(summary.flash, checked.flash), *_devices(summary, checked.rows), time]
    return [card for card in found if card]


def _largest(amounts: Sequence[tuple[str, int]], whole: int, spell: Callable[[int], str]) -> list[CardRow]:
    """The first few of the named `amounts`, and then the others as one."""
    listed = list(amounts[:_LISTED])
    if rest := amounts[_LISTED:]:
        listed.append((f"({len(rest):,} more)", sum(amount for _, amount in rest)))
    return [CardRow(name, spell(amount), amount / (whole or 1)) for name, amount in listed]


def _ram(summary: Summary, verdict: CheckRow | None) -> Card | None:
    ram = summary.ram
    if (whole := ram.total_bytes) is None:
        return None
    caption = ", ".join([f"{whole:,} B predicted", *phrases.other_totals(ram)])
    notes = list(phrases.ram_notes(summary))
    rows = [_ram_part(part, whole) for part in ram.parts]
    return Card("ram", "RAM", at_least(ram.is_lower_bound) + format_size(whole), caption, rows, notes, verdict, whole)


def _ram_part(part: RamAmount, whole: int) -> CardRow:
    if part.size_bytes is None:
        return CardRow(phrases.part_label(part), "unknown", None)
    return CardRow(phrases.part_label(part), format_size(part.size_bytes), part.size_bytes / whole, part.basis)


def _flash(flash: Flash, verdict: CheckRow | None) -> Card | None:
    if (whole := flash.total_bytes) is None:
        return None
    named = [(_FILE_PARTS.get(part.part, phrases.part_label(part)), part.size_bytes) for part in flash.parts]
    rows = [CardRow(name, format_size(size), size / whole) for name, size in named]
    notes = [f"A lower bound: {flash.cause}."] if flash.cause else []
    figure = at_least(flash.is_lower_bound) + format_size(whole)
    return Card("flash", "Flash", figure, f"{whole:,} B", rows, notes, verdict)


def _devices(summary: Summary, checked: Sequence[CheckRow]) -> Iterator[Card]:
    """The peaks of the devices that use most, by category if the profile has those, and otherwise by source line."""
    budgeted = {row.mem_id: row for row in checked if row.budget_bytes is not None}
    detailed = [(each, each.detail) for each in summary.buffers if each.buffer == "device" and each.detail]
    for device, detail in detailed[:_DEVICES]:
        peak = device.peak_live_bytes or 0
        caption = f"{peak:,} B live at the peak"
        if device.reserved_bytes:
            caption += f". With its cache, the allocator reserved up to {format_size(device.reserved_bytes)}."
        categories = [(category.replace("_", " "), size) for category, size in detail.categories]
        places = [(short_location(at.place) if at.is_source else at.place, at.size_bytes) for at in detail.places]
        parts = _largest(categories or places, peak, format_size)
        figure = at_least(device.peak_is_lower_bound) + format_size(peak)
        verdict = budgeted.get(device.mem_id)
        yield Card(f"device-{device.mem_id}", device.title, figure, caption, parts, [], verdict, peak)


def _gpu_time(summary: Summary, gpu: GpuTime) -> Card:
    whole = sum(each.time for each in gpu.on_device)
    parts = _largest([(each.operator, each.time) for each in gpu.on_device], whole, partial(duration, summary))
    caption = "of kernels and copies, by the operator that launched them"
    return Card("time", "GPU time", duration(summary, whole), caption, parts, list(phrases.devices(summary, gpu)))


def _time(summary: Summary) -> Card | None:
    """Of the method whose operators take longest. Any others get a line each."""
    if not summary.times:
        return None
    # A language model is known by the time of a token.
    method = min(times.slowest_first(summary.times) or summary.times, key=lambda each: each.phase == "prefill")
    whole = method.operator_time or 0
    if method.median_time is not None:
        time, caption = method.median_time, f"the median run of {time_phrases.title(method)}"
    elif method.first_time is not None:
        time, caption = method.first_time, f"the first run of {method.method}"
    else:
        time, caption = whole, "in all operators"
    notes = [sentence for each in summary.times[:_TIMED_METHODS] for sentence in time_phrases.runs(summary, each)]
    if unlisted := summary.times[_TIMED_METHODS:]:
        notes.append(f"The runs report has {len(unlisted):,} more.")
    notes[:0] = time_phrases.about_operators(summary, method)
    parts = _largest([(each.operator, each.time) for each in method.operators], whole, partial(duration, summary))
    return Card("time", "Time", duration(summary, time), caption, parts, notes)
