"""Writes a capture as one trace. See docs/trace-format.md.

The tracks that a plain .pte does not need are imported on use, to keep its start-up short.
"""

import itertools
from collections.abc import Callable
from typing import BinaryIO

from ..model.capture import Capture, Method
from ..model.timeline import Run, Span, Timeline
from ..units import format_size
from . import envelope, facts, plan_tracks, ram_tracks, workspace_tracks
from .arena_tracks import ArenaTracks
from .arguments import Arguments
from .envelope import ROOT_TRACK
from .packets import PacketWriter


def write(capture: Capture, sink: BinaryIO, *, reports_only: bool = False) -> None:
    """`reports_only` leaves out what no report reads, for a trace that nobody will see."""
    drawn = [method for method in capture.methods if method.instructions or any(a.samples for a in method.arenas)]
    start, end = _time_span(capture)
    writer = envelope.open_envelope(
        sink,
        _root_name(capture, drawn),
        start,
        kind="profile" if capture.activity else "plan",
        time_unit=capture.timeline.unit if capture.timeline else "ns" if capture.activity else None,
        has_debug_info=_has_debug_info(capture),
        verified=capture.verified or None,
        assumptions=capture.prediction.assumptions.spelled() if capture.prediction else None,
    )
    arguments = Arguments(capture)
    if capture.activity:
        from . import profile_tracks

        profile_tracks.draw(writer, arguments, capture.methods[0], capture.activity, ROOT_TRACK)
    else:
        if capture.timeline:
            from .run_tracks import RunTracks

            RunTracks(writer, arguments, capture.timeline, capture.methods, ROOT_TRACK).draw(reports_only)
        end = max(end, _draw_plans(writer, arguments, capture, drawn, reports_only))
        if capture.prediction and not reports_only:
            ram_tracks.draw_counters(writer, capture, capture.prediction, start, max(start + 1, end))
    facts.write(writer, arguments, capture, start, reports_only=reports_only)
    envelope.close_envelope(writer, start)


def _draw_plans(
    writer: PacketWriter, arguments: Arguments, capture: Capture, drawn: list[Method], reports_only: bool
) -> int:
    """Returns the time at which the longest one ends."""
    start, end = _time_span(capture)
    delegate_calls = (
        {each.name: each.delegate_calls for each in capture.prediction.methods} if capture.prediction else {}
    )
    least_width = _least_step_width(capture)
    flow_ids = itertools.count(1)
    ends = [start]
    for method in drawn:
        alone = len(drawn) == 1 and not capture.timeline
        group = ROOT_TRACK if alone else writer.track(_method_name(method, capture.timeline), ROOT_TRACK)
        tracks = ArenaTracks(writer, arguments, method, group, _step_axis(method, start, end, least_width))
        plan_tracks.draw(tracks, None if reports_only else flow_ids)
        if calls := delegate_calls.get(method.name):
            workspace_tracks.draw(tracks, calls)
        ends.append(tracks.time_of(method.last_step + 1))
    return max(ends)


def _least_step_width(capture: Capture) -> int:
    """Wide enough for each layer of a delegate to have a nanosecond."""
    methods = capture.prediction.methods if capture.prediction else []
    return max([1, *(len(call.memory.layers) for method in methods for call in method.delegate_calls)])


def _time_span(capture: Capture) -> tuple[int, int]:
    if capture.activity:
        return capture.activity.step_times[0], capture.activity.step_times[-1]
    timed: list[Run | Span] = [*capture.timeline.runs, *capture.timeline.spans] if capture.timeline else []
    return min((each.start for each in timed), default=0), max((each.end for each in timed), default=0)


def _step_axis(method: Method, start: int, end: int, least_width: int) -> Callable[[int], int]:
    """Beside measured time, a plan is stretched over the same span: at 1 ns a step it would be invisible."""
    width = max(least_width, (end - start) // (method.last_step - method.first_step + 1))
    origin = start - method.first_step * width
    return lambda step: origin + step * width


def _root_name(capture: Capture, drawn: list[Method]) -> str:
    step_axis = f"{_least_step_width(capture)} ns = 1 step, not time"
    if capture.activity:
        return "PyTorch profile" + ("" if capture.activity.timed else f" ({step_axis})")
    if capture.timeline:
        unit = capture.timeline.unit
        return "Measured time" + ("" if unit == "ns" else f" (1 ns = 1 {unit.removesuffix('s')})")
    return f"{drawn[0].name if len(drawn) == 1 else 'Methods'} ({step_axis})"


def _method_name(method: Method, timeline: Timeline | None) -> str:
    if timeline:
        return f"Plan of {method.name} (steps spread evenly, not time)"
    sizes = [arena.planned_bytes for arena in method.arenas if arena.planned_bytes is not None]
    return f"{method.name} ({format_size(sum(sizes))} planned)" if sizes else method.name


def _has_debug_info(capture: Capture) -> bool:
    origins = [each.origin for method in capture.methods for each in method.instructions]
    origins += (tensor.origin for method in capture.methods for tensor in method.tensors)
    if capture.activity:
        origins += (event.origin for event in capture.activity.out_of_memory)
    return any(map(any, origins)) or bool(capture.activity and capture.activity.python_calls)
