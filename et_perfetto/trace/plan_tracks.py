"""Draws a method's plan on an axis that counts steps."""

from collections.abc import Iterator

from .. import progress
from . import packets
from .arena_tracks import ArenaTracks
from .layout import draw_modules


def draw(tracks: ArenaTracks, flow_ids: Iterator[int] | None) -> None:
    """Without `flow_ids`, only what reports read is drawn."""
    method, time_of = tracks.method, tracks.time_of
    if flow_ids and any(instruction.origin.module for instruction in method.instructions):
        spans = ((each.origin.module, time_of(each.step), time_of(each.step + 1)) for each in method.instructions)
        draw_modules(tracks.writer, tracks.writer.track("Modules", tracks.group), spans)
    if method.instructions:
        operators = tracks.writer.track("Operators", tracks.group)
        incoming = _draw_results(tracks, flow_ids) if flow_ids else {}
        for instruction in progress.track("Writing operators", method.instructions):
            step, fields = instruction.step, tracks.arguments.operator(method, instruction)
            event = packets.begin(operators, instruction.operator, flows_in=incoming.get(step), et_operator=fields)
            tracks.writer.slice(operators, time_of(step), time_of(step + 1), event)
    # Counters come first, so that every arena's peak shows without scrolling.
    arenas, tensors = [arena for arena in method.arenas if arena.samples], method.tensors_by_arena()
    for arena in arenas:
        tracks.live_bytes(arena, ends_empty=True)
        if flow_ids and arena.samples[0].highest_byte is not None:
            tracks.highest_byte(arena)
    for arena in arenas:
        tracks.lifetimes(arena, tensors[arena.mem_id])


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
                incoming[step].append(next(flow_ids))
                tracks.flows_out.setdefault(tensor, []).append(incoming[step][-1])
        born = [tensor for tensor in instruction.writes if tensor.mem_id is not None and tensor.first_step == step]
        if born:
            outgoing = [next(flow_ids) for _ in born]
            tracks.flows_in.update((tensor, [flow]) for tensor, flow in zip(born, outgoing, strict=True))
            event = packets.begin(results, born[0].name, category="et_result", flows_out=outgoing)
            tracks.writer.slice(results, tracks.time_of(step), tracks.time_of(step + 1), event)
    return incoming
