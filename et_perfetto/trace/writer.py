"""Writes a capture as one trace. See docs/trace-format.md.

The tracks that a plain .pte does not need are imported on use, to keep its start-up short.
"""

import itertools
from collections.abc import Callable
from typing import BinaryIO

from ..model.capture import Capture, Method
from ..model.timeline import Run, Span, Timeline
from ..units import format_size
from . import envelope, plan_tracks
from .arena_tracks import ArenaTracks
from .arguments import Arguments, tensor_label
from .envelope import FACTS_TRACK, ROOT_TRACK
from .packets import PacketWriter

_STEP_AXIS = "1 ns = 1 step, not time"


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
    )
    arguments = Arguments(capture)
    if capture.activity:
        from . import profile_tracks

        profile_tracks.draw(writer, arguments, capture.methods[0], capture.activity, ROOT_TRACK)
    else:
        if capture.timeline:
            from .run_tracks import RunTracks

            RunTracks(writer, arguments, capture.timeline, capture.methods, ROOT_TRACK).draw(reports_only)
        flow_ids = itertools.count(1)
        for method in drawn:
            alone = len(drawn) == 1 and not capture.timeline
            group = ROOT_TRACK if alone else writer.track(_method_name(method, capture.timeline), ROOT_TRACK)
            tracks = ArenaTracks(writer, arguments, method, group, _step_axis(method, start, end))
            plan_tracks.draw(tracks, None if reports_only else flow_ids)
    _write_facts(writer, arguments, capture, start)
    envelope.close_envelope(writer, start)


def _time_span(capture: Capture) -> tuple[int, int]:
    if capture.activity:
        return capture.activity.step_times[0], capture.activity.step_times[-1]
    timed: list[Run | Span] = [*capture.timeline.runs, *capture.timeline.spans] if capture.timeline else []
    return min((each.start for each in timed), default=0), max((each.end for each in timed), default=0)


def _step_axis(method: Method, start: int, end: int) -> Callable[[int], int]:
    """Beside measured time, a plan is stretched over the same span: at 1 ns a step it would be invisible."""
    width = max(1, (end - start) // (method.last_step - method.first_step + 1))
    origin = start - method.first_step * width
    return lambda step: origin + step * width


def _root_name(capture: Capture, drawn: list[Method]) -> str:
    if capture.activity:
        return "PyTorch profile" + ("" if capture.activity.timed else f" ({_STEP_AXIS})")
    if capture.timeline:
        unit = capture.timeline.unit
        return "Measured time" + ("" if unit == "ns" else f" (1 ns = 1 {unit.removesuffix('s')})")
    return f"{drawn[0].name if len(drawn) == 1 else 'Methods'} ({_STEP_AXIS})"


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


def _write_facts(writer: PacketWriter, arguments: Arguments, capture: Capture, time: int) -> None:
    def fact(name: str, **arguments: object) -> None:
        writer.mark(FACTS_TRACK, time, name, **arguments)

    for method in capture.methods:
        fact(
            method.name,
            et_method={"name": method.name, "first_step": method.first_step, "last_step": method.last_step},
        )
        for arena in method.arenas:
            fact(f"{method.name}: arena {arena.mem_id}", et_arena=arguments.arena(method, arena))
        for tensor in method.tensors:
            if tensor.mem_id is None:
                fact(tensor_label(tensor), et_tensor=arguments.tensor(method, tensor))
    names = {arena.mem_id: arena.name for method in capture.methods for arena in method.arenas if arena.name}
    envelope.write_arena_names(writer, time, names)
    for part in capture.file_parts:
        fact(part.part, et_file_part=part._asdict())
    for text, stack_id in arguments.stack_ids.items():
        fact("stack", et_stack={"id": stack_id, "text": text})
    for note in capture.notes:
        fact("note", et_note={"text": note})
