"""The lines of the summary that say what is slow."""

from collections.abc import Iterator, Sequence

from ..query import times
from ..query.summary import GpuTime, MethodTime, OperatorShare, OperatorTime, SlowWork, Summary
from ..text import in_brackets, short_source
from ..units import count_of, format_duration
from . import phrases, time_phrases
from .canvas import Canvas, shortened
from .phrases import duration

_LISTED = 4


def lines(summary: Summary, canvas: Canvas) -> Iterator[str]:
    """A profile's devices, or else the runs and then the slowest methods."""
    if summary.gpu or summary.times:
        yield from ("", *canvas.heading("Time"))
    if summary.gpu:
        yield from _gpu(summary, summary.gpu, canvas)
    for method in summary.times:
        for number, sentence in enumerate(time_phrases.runs(summary, method)):
            yield from canvas.wrap(sentence, "    " if number else "  ")
    for method in times.slowest_first(summary.times)[: times.DETAILED_METHODS]:
        yield from _method(summary, method, canvas)


def _method(summary: Summary, method: MethodTime, canvas: Canvas) -> Iterator[str]:
    if method.runs is not None:
        which = "a run" if None in (method.first_time, method.median_time) else "a run after the first"
        which = f"a {method.phase} run" if method.phase else which
        whose = f" of {method.method}" if any(each.method != method.method for each in summary.times) else ""
        yield from canvas.wrap(f"By operator, in {which}{whose}", "  ")
    yield from _operators(summary, method.operators, canvas)
    for sentence in time_phrases.about_operators(summary, method):
        yield from canvas.wrap(sentence, "    ")
    yield from _slowest(summary, method, canvas)
    if method.backend_events:
        yield from canvas.wrap("Largest backend events", "  ")
        rows = [[format_duration(event.amount, event.unit), event.name] for event in method.backend_events]
        yield from canvas.columns(("Amount", "Event"), rows, "    ")
    if method.first_run_operators:
        yield from canvas.wrap("By operator, in the first run, which may be a prefill", "  ")
        yield from _operators(summary, method.first_run_operators, canvas)


def _operators(summary: Summary, operators: Sequence[OperatorTime | OperatorShare], canvas: Canvas) -> Iterator[str]:
    whole = sum(each.time for each in operators)
    rows = []
    for each in operators[:_LISTED]:
        cpu_time = each.cpu_time if isinstance(each, OperatorShare) else None
        rows.append(
            [
                duration(summary, each.time),
                # A GPU kernel's name can fill the line.
                shortened(each.operator) if summary.gpu else each.operator,
                canvas.share(each.time, whole),
                "" if cpu_time is None else f"CPU {duration(summary, cpu_time)}",
                "" if each.calls is None else count_of(each.calls, "call"),
            ]
        )
    if rest := operators[_LISTED:]:
        rows.append([duration(summary, sum(each.time for each in rest)), f"({len(rest):,} more)", "", "", ""])
    return canvas.columns(("Time", "Operator", "Share", "On the CPU", "Calls"), rows, "    ")


def _slowest(summary: Summary, method: MethodTime, canvas: Canvas) -> Iterator[str]:
    """Prose, since a module's path can fill a line and is what tells the layers of one line apart."""
    if len(method.slowest) < 2:
        return
    yield from canvas.wrap("Slowest", "  ")
    described = [(duration(summary, work.time), _work_phrase(work)) for work in method.slowest]
    for block in method.slowest_blocks:
        share = f"{100 * block.time / (method.operator_time or 1):.0f}%"
        described.append((duration(summary, block.time), f"in all in {block.module}: {share}"))
    if line := method.slowest_line:
        share = f"{100 * line.time / (method.operator_time or 1):.0f}%"
        phrase = f"in all at {short_source(line.source)}, the slowest line: {share}"
        described.append((duration(summary, line.time), phrase))
    widest = max(len(time) for time, _ in described)
    for time, phrase in described:
        yield from canvas.wrap(phrase, f"    {time:>{widest}}  ")


def _work_phrase(work: SlowWork) -> str:
    place = f"step {work.step:,}" + ("" if work.layer is None else f", layer {work.layer:,}")
    pieces = f" in {work.pieces:,} pieces, the first" if work.pieces else ""
    return f"{work.operator}{pieces} at {place}{in_brackets(work.module, work.source)}"


def _gpu(summary: Summary, gpu: GpuTime, canvas: Canvas) -> Iterator[str]:
    for sentence in phrases.devices(summary, gpu):
        yield from canvas.wrap(sentence, "  ")
    yield from canvas.wrap("On the device, by the operator that launched the work", "  ")
    yield from _operators(summary, gpu.on_device, canvas)
    if line := gpu.slowest_line:
        share = f"{100 * line.time / (sum(each.time for each in gpu.on_device) or 1):.0f}%"
        place = short_source(line.source)
        yield from canvas.wrap(f"The slowest line is {place}: {duration(summary, line.time)}, {share}", "    ")
    if gpu.on_cpu:
        yield from canvas.wrap("On the CPU, while no device was working", "  ")
        yield from _operators(summary, gpu.on_cpu, canvas)
