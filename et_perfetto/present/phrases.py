"""What the text and the page both say of a summary."""

from collections.abc import Iterator
from typing import NamedTuple

from ..query.ram import other_app_sentences
from ..query.summary import Finding, FlashPart, GpuTime, MethodWork, Ram, RamAmount, Summary
from ..units import count_of, format_duration, format_size

_PARTITIONED_METHODS = 6
_LISTED_DEVICES = 8
_OF_THE_PEAK = ("file_loader", "loading_peak", "unsplit")
_RESOURCES = {"ram": "RAM", "flash": "flash", "time": "time"}
_PEAK_MOMENTS = {"loading": "while loading", "workspace": "while its workspace grows", "call": "during a call"}
_PART_LABELS = {"arena": "arenas", "caller": "your buffers", "external": ".ptd files"}


def part_label(part: RamAmount | FlashPart) -> str:
    """Like `delegate workspace`."""
    return label_of(part.part)


def label_of(part: str) -> str:
    """The same, from a part's name."""
    return _PART_LABELS.get(part, part.replace("_", " "))


def at_least(is_lower_bound: bool) -> str:
    """What goes before a figure."""
    return "at least " if is_lower_bound else ""


def other_totals(ram: Ram) -> Iterator[str]:
    """Like `196 MiB while loading`, for each that differs from the whole RAM."""
    moment = _PEAK_MOMENTS.get(ram.peak_moment or "loading", "at its peak")
    for size, when in ((ram.peak_bytes, moment), (ram.one_method_bytes, "with one method at a time")):
        if size and format_size(size) != format_size(ram.total_bytes or 0):
            yield f"{at_least(ram.is_lower_bound)}{format_size(size)} {when}"


def ram_notes(summary: Summary) -> Iterator[str]:
    """What the RAM's figures leave out, and what they are for."""
    ram = summary.ram
    if ram.cause:
        yield f"A lower bound: {ram.cause}."
    if ram.droppable_bytes:
        yield f"Not counted: {format_size(ram.droppable_bytes)} of mapped pages, which the system can drop."
    if summary.assumptions:
        yield f"Predicted for {summary.assumptions}."
    yield from other_app_sentences(ram.other_app, ram.other_app_peak_bytes)


def duration(summary: Summary, time: int) -> str:
    """In the summary's unit."""
    return format_duration(time, summary.time_unit or "ns")


def work(summary: Summary) -> Iterator[str]:
    """A line for each method that multiplies."""
    for each in summary.work[:_PARTITIONED_METHODS]:
        yield f"{each.method}: {each.macs:,} multiply-accumulates{how_work_counts(each)}"


def how_work_counts(work: MethodWork) -> str:
    """What follows a count of multiply-accumulates, where that is not simply one run's."""
    bounds = " at its largest sizes" if work.is_at_bounds else ""
    flow = ", counting each branch and each loop's body once" if work.has_control_flow else ""
    unknown = ", besides what its other kernels or delegates do" if work.is_lower_bound else ""
    return bounds + flow + unknown


def partitions(summary: Summary) -> Iterator[str]:
    """A line for each method that calls a delegate."""
    for row in summary.partitions[:_PARTITIONED_METHODS]:
        inside = f", with {count_of(row.layers, 'layer')}" if row.layers else ""
        outside = f"{count_of(row.kernels, 'kernel call')} outside" if row.kernels else "nothing outside"
        breaks = f", making {count_of(row.graph_breaks, 'graph break')}" if row.graph_breaks else ""
        yield f"{row.method}: {count_of(row.partitions, 'partition')} ({row.backends}){inside}; {outside}{breaks}"
    if unlisted := len(summary.partitions[_PARTITIONED_METHODS:]):
        yield f"({count_of(unlisted, 'more method')} with partitions)"


def accelerators(summary: Summary) -> list[str]:
    """A line for each that a delegate was compiled for."""
    return [f"Compiled for {accelerator}" for accelerator in summary.firmware.accelerators]


def devices(summary: Summary, gpu: GpuTime) -> Iterator[str]:
    """A line for each device that did some work."""
    for device, launches, busy, elapsed in gpu.devices[:_LISTED_DEVICES]:
        yield (
            f"{device}: busy for {duration(summary, busy)} of {duration(summary, elapsed)} "
            f"({100 * busy / (elapsed or 1):.0f}%), "
            f"with {count_of(launches, 'kernel')} or {'copy' if launches == 1 else 'copies'}"
        )
    if unlisted := gpu.devices[_LISTED_DEVICES:]:
        yield f"({len(unlisted):,} more in the devices report)"


class WordedFinding(NamedTuple):
    """A finding as people read it. The headline and the advice have no last full stop."""

    stake: str
    headline: str
    advice: str
    is_fault: bool
    # Then the advice only says why.
    is_needed: bool


def findings(summary: Summary) -> list[WordedFinding]:
    """All of them, in rank order."""
    used = [each for each in summary.buffers if each.buffer != "workspace" and each.peak_step is not None]
    device_names = {each.mem_id: each.title for each in summary.buffers if each.buffer == "device"}
    worded = []
    for each in summary.findings:
        headline = each.finding
        # Its place is worth saying only if there are several to tell apart.
        if each.method is not None and len(used) > 1:
            arena = "" if each.mem_id is None else f", arena {each.mem_id}"
            headline = f"{device_names.get(each.mem_id, each.method + arena)}: {headline}"
        advice = each.advice + _promise(summary, each)
        worded.append(WordedFinding(_stake(each), headline, advice, each.is_fault, each.rule == "needed"))
    return worded


def _stake(finding: Finding) -> str:
    """Like `88% of RAM`. How much a fault matters has nothing to do with its share."""
    if finding.resource == "time" and finding.percent is None:
        return "Time"
    if finding.is_fault or finding.percent is None or finding.percent < 1:
        return format_size(finding.size_bytes or 0)
    whole = "peak RAM" if finding.rule in _OF_THE_PEAK else _RESOURCES[finding.resource]
    return f"{finding.percent:.0f}% of {whole}"


def _promise(summary: Summary, finding: Finding) -> str:
    if finding.saving is None:
        return ""
    if finding.resource == "time":
        return f". Saves up to {duration(summary, finding.saving)} a run"
    return f". Saves up to {format_size(finding.saving)}"
