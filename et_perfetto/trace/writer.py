"""Writes a capture as one trace. See docs/trace-format.md.

The tracks that a plain .pte does not need are imported on use, to keep its start-up short.
"""

import itertools
from array import array
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from ..model.capture import Activity, Capture, Method
from ..model.timeline import Run, Span, Timeline
from ..model.trace_parts import WHOLE, TraceParts
from ..units import format_size
from . import counters, envelope, excerpts, facts, plan_tracks, ram_tracks, system_facts
from .arena_tracks import ArenaTracks
from .arguments import Arguments
from .packets import PacketWriter
from .step_axis import SLOT_WIDTH, Interval, StepAxis
from .workspace_tracks import SharedWorkspace, workspaces_of


def write(capture: Capture, sink: BinaryIO, parts: TraceParts = WHOLE) -> None:
    """A trace that lacks some of its `parts` is for answering questions, and nobody will see it."""
    if TraceParts.RUNS not in parts:
        capture = replace(capture, timeline=None)
    drawn = [method for method in capture.methods if method.instructions or any(a.samples for a in method.arenas)]
    if capture.activity:
        capture = replace(capture, activity=_with_distinct_times(capture.activity))
    activity = capture.activity
    measured = _time_span(capture.timeline) if capture.timeline else None
    axes = {} if activity else {method.name: StepAxis(method, measured) for method in drawn}
    span = _whole_span(activity, measured, axes)
    writer, root = envelope.open_envelope(
        sink,
        _root_name(capture, drawn),
        span.end,
        capture.system,
        kind="profile" if activity else "plan",
        time_unit=capture.timeline.unit if capture.timeline else "ns" if activity else None,
        has_debug_info=_has_debug_info(capture),
        verified=capture.verified or None,
        assumptions=capture.prediction.assumptions.spelled() if capture.prediction else None,
    )
    arguments = Arguments(capture)
    predicted = capture.prediction.methods if capture.prediction else []
    workspaces = {method.name: workspaces_of(method.delegate_calls) for method in predicted}
    if activity:
        from . import profile_tracks

        profile_tracks.draw(writer, arguments, capture.methods[0], activity, root)
    else:
        _draw_program(writer, arguments, capture, drawn, axes, workspaces, span, parts, root)
    if TraceParts.DRAWING in parts:
        _draw_flame_graphs(writer, capture, axes, workspaces, span)
    if capture.system:
        system_facts.write(writer, capture.system, span.end)
    facts.write(writer, arguments, capture, span.end, parts)
    envelope.write_trace_id(writer)
    envelope.close_envelope(writer, span.end)


def _draw_program(
    writer: PacketWriter,
    arguments: Arguments,
    capture: Capture,
    drawn: list[Method],
    axes: dict[str, StepAxis],
    workspaces: dict[str, list[SharedWorkspace]],
    span: Interval,
    parts: TraceParts,
    root: int,
) -> None:
    """The whole RAM, then any runs, then each method's plan."""
    if capture.prediction and TraceParts.DRAWING in parts:
        ram_tracks.draw_counters(writer, capture, capture.prediction, span.start, span.end, root)
    first_flow = envelope.FIRST_JOINED_ID if capture.system else 1
    flow_ids = itertools.count(first_flow) if TraceParts.DRAWING in parts else None
    if capture.timeline:
        from .run_tracks import RunTracks

        RunTracks(writer, arguments, capture.timeline, capture.methods, workspaces, root).draw(flow_ids)
    chosen = excerpts.of_capture(capture, parts)
    for method in drawn:
        alone = len(drawn) == 1 and not capture.timeline
        group = root if alone else writer.track(_method_name(method, capture.timeline), root)
        tracks = ArenaTracks(writer, arguments, method, group, axes[method.name].time_of)
        plan_tracks.draw(tracks, chosen[method.name], flow_ids, workspaces.get(method.name, []))


def _draw_flame_graphs(
    writer: PacketWriter,
    capture: Capture,
    axes: dict[str, StepAxis],
    workspaces: dict[str, list[SharedWorkspace]],
    span: Interval,
) -> None:
    """Each marker stands at its peak. Beside runs, they stand in the first that the UI zooms onto."""
    from . import flame_graphs, heap_profiles

    runs = capture.timeline.runs if capture.timeline else []
    shown = next((Interval(run.start, run.end) for run in runs if run.draw_tensors), None)

    def time_of(method: Method, step: int, layer: int | None) -> int:
        if capture.activity:
            return capture.activity.step_times[step]
        if shown:
            return shown.middle
        axis = axes[method.name]
        slots = Interval(axis.time_of(step), axis.time_of(step + 1))
        return (slots if layer is None else slots.split(len(method.instructions[step].layers))[layer]).middle

    # A marker at the very edge would be half hidden.
    first, *_ = (shown or span).split(50)
    graphs = flame_graphs.of_capture(capture, workspaces, first.end, time_of)
    heap_profiles.write(writer, graphs, capture.system)


def _with_distinct_times(activity: Activity) -> Activity:
    """Each step gets a time of its own. Without a clock, times only count events, and are drawn wider."""
    times = counters.apart(np.multiply(activity.step_times, 1 if activity.timed else SLOT_WIDTH))
    return replace(activity, step_times=array("q", times.tobytes()))


def _whole_span(activity: Activity | None, measured: Interval | None, axes: dict[str, StepAxis]) -> Interval:
    """Of all that is drawn. The facts go at its end, since a search shows the earliest match first."""
    if activity:
        return Interval(activity.step_times[0], activity.step_times[-1])
    start, end = measured or (0, 0)
    return Interval(start, max(start + 1, end, *(axis.end for axis in axes.values())))


def _time_span(timeline: Timeline) -> Interval:
    timed: list[Run | Span] = [*timeline.runs, *timeline.spans]
    return Interval(min((each.start for each in timed), default=0), max((each.end for each in timed), default=0))


def _root_name(capture: Capture, drawn: list[Method]) -> str:
    if capture.activity:
        return "PyTorch profile" + ("" if capture.activity.timed else " (1 us = 1 event, not time)")
    if capture.timeline:
        unit = capture.timeline.unit
        return "Measured time" + ("" if unit == "ns" else f" (1 ns = 1 {unit.removesuffix('s')})")
    has_layers = any(each.layers for method in drawn for each in method.instructions)
    slot = "step or layer" if has_layers else "step"
    return f"{drawn[0].name if len(drawn) == 1 else 'Methods'} (1 us = 1 {slot}, not time)"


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
