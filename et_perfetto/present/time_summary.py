"""The part of the summary that says how a program is partitioned, and what is slow."""

from collections.abc import Iterator

from ..query import times
from ..query.session import Session
from ..query.times import OperatorTime, SlowWork
from ..text import in_brackets, short_source
from ..units import count_of, format_duration
from .canvas import Canvas

_LISTED = 4
_DETAILED_METHODS = 3
_PARTITIONED_METHODS = 6
_BAR_CELLS = 12


def partition_sentences(session: Session) -> Iterator[str]:
    """A line for each method that calls a delegate."""
    methods = times.partitions(session)
    for row in methods[:_PARTITIONED_METHODS]:
        inside = f", with {count_of(row.layers, 'layer')}" if row.layers else ""
        outside = f"{count_of(row.kernels, 'kernel call')} outside" if row.kernels else "nothing outside"
        breaks = f", making {count_of(row.graph_breaks, 'graph break')}" if row.graph_breaks else ""
        yield f"{row.method}: {count_of(row.partitions, 'partition')} ({row.backends}){inside}; {outside}{breaks}"
    if unlisted := len(methods[_PARTITIONED_METHODS:]):
        yield f"({count_of(unlisted, 'more method')} with partitions)"


def run_sentences(session: Session) -> Iterator[str]:
    """A line for each method that ran."""
    for row in times.run_times(session):
        named = (("median", row.median_time), ("first", row.first_time), ("load", row.load_time))
        listed = ", ".join(f"{label} {format_duration(time, row.unit)}" for label, time in named if time is not None)
        yield f"{row.method}, {count_of(row.runs, 'run')}: {listed}"


def lines(session: Session, canvas: Canvas) -> Iterator[str]:
    """The runs, then for each of the slowest methods its operators, its slowest steps and other backend events."""
    runs, operators = times.run_times(session), times.operator_times(session)
    if runs or operators:
        yield from ("", "Time")
    for sentence in run_sentences(session):
        yield from canvas.wrap(sentence, "  ")
    by_method: dict[str, list[OperatorTime]] = {}
    for row in sorted(operators, key=lambda row: -row.method_time):
        by_method.setdefault(row.method, []).append(row)
    first_is_apart = {row.method for row in runs if row.first_time is not None and row.median_time is not None}
    may_prefill = {row.method for row in times.timed_methods(session) if row.first_run_differs} if runs else set()
    for method, own in list(by_method.items())[:_DETAILED_METHODS]:
        if runs:
            which = "a run after the first" if method in first_is_apart else "a run"
            yield from canvas.wrap(f"By operator, in {which}" + (f" of {method}" if len(runs) > 1 else ""), "  ")
        yield from canvas.columns(_operator_rows(own, canvas), "    ")
        yield from _slowest(session, canvas, method, own[0].method_time)
        yield from _unmatched(session, canvas, method)
        if method in first_is_apart and method in may_prefill:
            yield from _first_run(session, canvas, method)


def _first_run(session: Session, canvas: Canvas, method: str) -> Iterator[str]:
    operators = [row for row in times.operator_times(session, first_run=True) if row.method == method]
    if operators:
        yield from canvas.wrap("By operator, in the first run, which may be a prefill", "  ")
        # The counts of calls are those of the later runs.
        yield from canvas.columns([cells[:-1] for cells in _operator_rows(operators, canvas)], "    ")


def _operator_rows(operators: list[OperatorTime], canvas: Canvas) -> list[list[str]]:
    rows = [
        [
            format_duration(row.time, row.unit),
            row.operator,
            f"{canvas.bar(row.time, row.method_time, _BAR_CELLS)} {100 * row.time / (row.method_time or 1):.0f}%",
            count_of(row.calls, "call"),
        ]
        for row in operators[:_LISTED]
    ]
    if rest := operators[_LISTED:]:
        rows.append([format_duration(sum(row.time for row in rest), rest[0].unit), f"({len(rest):,} more)", "", ""])
    return rows


def _slowest(session: Session, canvas: Canvas, method: str, method_time: int) -> Iterator[str]:
    """Prose, since a module's path can fill a line and is what tells the layers of one line apart."""
    slowest = times.slowest(session, method, _LISTED - 1)
    if len(slowest) < 2:
        return
    yield "  Slowest"
    described = [(work.time, _work_phrase(work)) for work in slowest]
    if line := times.slowest_line(session, method):
        share = f"{100 * line.time / (method_time or 1):.0f}%"
        described.append((line.time, f"in all at {short_source(line.source)}, the slowest line: {share}"))
    durations = [format_duration(time, slowest[0].unit) for time, _ in described]
    for duration, (_, phrase) in zip(durations, described, strict=True):
        yield from canvas.wrap(phrase, f"    {duration.rjust(max(map(len, durations)))}  ")


def _work_phrase(work: SlowWork) -> str:
    place = f"step {work.step:,}" + ("" if work.layer is None else f", layer {work.layer:,}")
    return f"{work.operator} at {place}{in_brackets(work.module, work.source)}"


def _unmatched(session: Session, canvas: Canvas, method: str) -> Iterator[str]:
    if events := times.unmatched_events(session, method, _LISTED):
        yield "  Largest backend events"
        yield from canvas.columns([[format_duration(event.amount, event.unit), event.name] for event in events], "    ")
