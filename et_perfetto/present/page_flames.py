"""The flame graphs that the page offers. Each adds up to a figure of the summary or of a report."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..query import flames, times
from ..query.flames import Portion
from ..query.series import SeriesKey
from ..query.session import Session
from ..query.summary import FlashPart, RamAmount, Summary
from ..units import format_size
from . import flame_tree, phrases, time_phrases


class _OfferedGraph(NamedTuple):
    # The button that shows it.
    resource: str
    # The name of its root, which tells it from the other graphs of that resource.
    title: str
    caption: str
    portions: list[Portion]
    spell: Callable[[int], str]
    is_lower_bound: bool = False


def graphs(session: Session, summary: Summary) -> list[dict[str, Any]]:
    """The JSON that flame.js reads."""
    found = [each for of in (_ram, _devices, _flash, _macs, _time) for each in of(session, summary)]
    return [
        {
            "resource": each.resource,
            "caption": each.caption,
            "isLowerBound": each.is_lower_bound,
            **flame_tree.tree(each.title, each.portions, each.spell),
        }
        for each in found
        if any(portion.amount for portion in each.portions)
    ]


def _filling(parts: Sequence[RamAmount | FlashPart], portions: list[Portion]) -> list[Portion]:
    """The portions of each part, and its rest. Portions that exceed a part are not what it counts: it stays whole."""
    by_part = defaultdict(list)
    for portion in portions:
        by_part[portion.part].append(portion)
    filled = []
    for part in parts:
        size, label = part.size_bytes or 0, phrases.part_label(part)
        own = by_part[part.part] if sum(each.amount for each in by_part[part.part]) <= size else []
        filled += [each._replace(part=label) for each in own]
        filled.append(Portion(label, None, None, size - sum(each.amount for each in own)))
    return filled


def _ram(session: Session, summary: Summary) -> Iterator[_OfferedGraph]:
    ram = summary.ram
    if ram.total_bytes is not None:
        caption = "With all methods loaded. Each arena and workspace is split as it is at its own peak."
        portions = _filling(ram.parts, flames.of_ram(session))
        yield _OfferedGraph("RAM", "RAM", caption, portions, format_size, ram.is_lower_bound)


def _devices(session: Session, summary: Summary) -> Iterator[_OfferedGraph]:
    for device in summary.buffers:
        if device.buffer == "device":
            portions = [
                each._replace(part=each.part.replace("_", " ")) for each in flames.of_device(session, device.mem_id)
            ]
            caption = "What is live at the peak, under the module that made or owns it."
            yield _OfferedGraph("RAM", device.title, caption, portions, format_size, device.peak_is_lower_bound)


def _flash(session: Session, summary: Summary) -> Iterator[_OfferedGraph]:
    flash = summary.flash
    if flash.total_bytes is not None:
        caption = "A weight stands once, under the module that holds all its users."
        portions = _filling(flash.parts, flames.of_flash(session))
        yield _OfferedGraph("Flash", "Flash", caption, portions, format_size, flash.is_lower_bound)


def _macs(session: Session, summary: Summary) -> Iterator[_OfferedGraph]:
    portions = flames.of_macs(session)
    for work in summary.work:
        caption = f"The multiply-accumulates of one run{phrases.how_work_counts(work)}."
        own = portions[SeriesKey(work.method, None)]
        yield _OfferedGraph("MACs", work.method, caption, own, "{:,}".format, work.is_lower_bound)


def _time(session: Session, summary: Summary) -> Iterator[_OfferedGraph]:
    portions, spell = flames.of_time(session), partial(phrases.duration, summary)
    if summary.gpu:
        caption = "The kernels and copies on all devices, under the module that launched them."
        yield _OfferedGraph("Time", "GPU time", caption, [each for own in portions.values() for each in own], spell)
    for timed in times.slowest_first(summary.times):
        caption = "Each operator's median in a run. Their sum is not the median run."
        if timed.runs is None:
            caption = "The operators' time in all of the profile."
        elif timed.median_time is None:
            caption = "The operators' time in the first run."
        yield _OfferedGraph(
            "Time", time_phrases.title(timed), caption, portions[SeriesKey(timed.method, timed.phase)], spell
        )
