"""Draws a method's plan on an axis that counts steps."""

from collections.abc import Iterator

from .. import progress
from ..model.capture import Instruction
from . import packets
from .arena_tracks import ArenaTracks
from .nesting import ModuleSpan, draw_modules


def draw(tracks: ArenaTracks, flow_ids: Iterator[int] | None) -> None:
    """Without `flow_ids`, only what reports read is drawn."""
    method = tracks.method
    if flow_ids and method.has_modules:
        _draw_modules(tracks)
    if method.instructions:
        _draw_operators(tracks, flow_ids)
    arenas = [arena for arena in method.arenas if arena.samples]
    # Counters come first, so that every arena's peak shows without scrolling.
    for arena in arenas:
        tracks.live_bytes(arena, ends_empty=True)
        if flow_ids and arena.samples[0].highest_byte is not None:
            tracks.highest_byte(arena)
    tensors = method.tensors_by_arena()
    for arena in arenas:
        tracks.lifetimes(arena, tensors[arena.mem_id])


def _draw_modules(tracks: ArenaTracks) -> None:
    draw_modules(tracks.writer, tracks.writer.track("Modules", tracks.group), _module_spans(tracks))


def _module_spans(tracks: ArenaTracks) -> Iterator[ModuleSpan]:
    for instruction in tracks.method.instructions:
        step = instruction.step
        if instruction.layers:
            for number, (start, end) in enumerate(tracks.layer_times(step, len(instruction.layers))):
                yield ModuleSpan(instruction.module_of(number), start, end)
        else:
            yield ModuleSpan(instruction.origin.module, tracks.time_of(step), tracks.time_of(step + 1))


def _draw_operators(tracks: ArenaTracks, flow_ids: Iterator[int] | None) -> None:
    method, time_of = tracks.method, tracks.time_of
    operators = tracks.writer.track("Operators", tracks.group)
    incoming = _draw_results(tracks, flow_ids) if flow_ids else {}
    for instruction in progress.track("Writing operators", method.instructions):
        step = instruction.step
        fields = tracks.arguments.operator(method, instruction)
        event = packets.begin(operators, instruction.operator, flows_in=incoming.get(step), et_operator=fields)
        if instruction.layers:
            tracks.writer.add(time_of(step), event)
            _draw_layers(tracks, operators, instruction)
            tracks.writer.add(time_of(step + 1), packets.end(operators))
        else:
            tracks.writer.slice(operators, time_of(step), time_of(step + 1), event)


def _draw_layers(tracks: ArenaTracks, track: int, call: Instruction) -> None:
    for number, (start, end) in enumerate(tracks.layer_times(call.step, len(call.layers))):
        fields = tracks.arguments.layer(tracks.method, call, number)
        tracks.writer.slice(track, start, end, packets.begin(track, call.layers[number].label, et_layer=fields))


def _draw_results(tracks: ArenaTracks, flow_ids: Iterator[int]) -> dict[int, list[int]]:
    """Numbers the flows into and out of each tensor, and returns by step those that end at an operator.

    Flows leave from a Results slice and not from the operator: selecting a slice draws every flow
    connected to it, and an unbroken chain would cover the screen.
    """
    results = tracks.writer.track("Results", tracks.group, description="Select one to see what an operator made.")
    incoming: dict[int, list[int]] = {}
    for instruction in progress.track("Writing flows", tracks.method.instructions):
        step = instruction.step
        incoming[step] = []
        for tensor in instruction.reads:
            if tensor.mem_id is not None and tensor.first_step < step:
                flow = next(flow_ids)
                incoming[step].append(flow)
                tracks.flows_out.setdefault(tensor, []).append(flow)
        born, outgoing = [], []
        for tensor in instruction.writes:
            if tensor.mem_id is not None and tensor.first_step == step:
                flow = next(flow_ids)
                born.append(tensor)
                outgoing.append(flow)
                tracks.flows_in[tensor] = [flow]
        if born:
            event = packets.begin(results, born[0].name, category="et_result", flows_out=outgoing)
            tracks.writer.slice(results, tracks.time_of(step), tracks.time_of(step + 1), event)
    return incoming
