"""Draws a method's plan on an axis that counts steps."""

from collections.abc import Iterator
from dataclasses import replace

from .. import progress
from ..model.capture import Instruction
from ..units import format_size
from . import packets
from .arena_tracks import ArenaTracks
from .arguments import operator_label, short_tensor_name
from .excerpts import Excerpt
from .nesting import ModuleSpan, draw_modules
from .packets import PacketWriter
from .workspace_tracks import SharedWorkspace, TimedCall, WorkspaceTracks


def draw(
    tracks: ArenaTracks, excerpt: Excerpt, flow_ids: Iterator[int] | None, workspaces: list[SharedWorkspace]
) -> None:
    """Without `flow_ids`, only what reports read is drawn."""
    method = tracks.method
    if flow_ids and method.has_modules:
        _draw_modules(tracks)
    if method.instructions:
        _draw_operators(tracks, excerpt.instructions, flow_ids)
    arenas = [arena for arena in method.arenas if arena.samples]
    # Counters come first, so that every arena's peak shows without scrolling.
    for arena in arenas:
        tracks.live_bytes(arena, excerpt.samples[arena.mem_id], ends_empty=True)
        if flow_ids and arena.samples[0].highest_byte is not None:
            tracks.highest_byte(arena)
    workspace_tracks = [_declare_workspace(tracks, workspace) for workspace in workspaces]
    tensors = replace(method, tensors=excerpt.tensors).tensors_by_arena()
    for arena in arenas:
        tracks.lifetimes(arena, tensors[arena.mem_id])
    _draw_workspaces(tracks, workspace_tracks)


def _draw_workspaces(tracks: ArenaTracks, workspace_tracks: list[WorkspaceTracks]) -> None:
    instructions = tracks.method.instructions
    for each in workspace_tracks:
        workspace = each.workspace
        each.declare_rows("", tracks.group, f"The workspace takes {format_size(workspace.size)}.")
        each.draw([TimedCall(step, tracks.layer_times(instructions[step])) for step in workspace.calls])


def _declare_workspace(tracks: ArenaTracks, workspace: SharedWorkspace) -> WorkspaceTracks:
    counter = tracks.writer.byte_counter(f"{workspace.label}: live bytes", tracks.group)
    return WorkspaceTracks(tracks.writer, tracks.arguments, tracks.method, workspace, counter)


def _draw_modules(tracks: ArenaTracks) -> None:
    draw_modules(tracks.writer, tracks.writer.track("Modules", tracks.group), _module_spans(tracks))


def _module_spans(tracks: ArenaTracks) -> Iterator[ModuleSpan]:
    for instruction in tracks.method.instructions:
        step = instruction.step
        if instruction.layers:
            for number, (start, end) in enumerate(tracks.layer_times(instruction)):
                yield ModuleSpan(instruction.module_of(number), start, end)
        else:
            yield ModuleSpan(instruction.origin.module, tracks.time_of(step), tracks.time_of(step + 1))


def _draw_operators(tracks: ArenaTracks, instructions: list[Instruction], flow_ids: Iterator[int] | None) -> None:
    method, time_of = tracks.method, tracks.time_of
    operators = tracks.writer.track("Operators", tracks.group)
    incoming = _draw_results(tracks, flow_ids) if flow_ids else {}
    for instruction in progress.track("Writing operators", instructions):
        step = instruction.step
        fields = tracks.arguments.operator(method, instruction)
        name = operator_label(instruction.operator)
        if name != instruction.operator:
            fields["operator"] = instruction.operator
        event = packets.begin(operators, name, flows_in=incoming.get(step), et_operator=fields)
        if instruction.layers:
            tracks.writer.add(time_of(step), event)
            _draw_layers(tracks, operators, instruction)
            tracks.writer.add(time_of(step + 1), packets.end(operators))
        else:
            tracks.writer.slice(operators, time_of(step), time_of(step + 1), event)


def _draw_layers(tracks: ArenaTracks, track: int, call: Instruction) -> None:
    for number, (start, end) in enumerate(tracks.layer_times(call)):
        fields = tracks.arguments.layer(tracks.method, call, number)
        tracks.writer.slice(track, start, end, packets.begin(track, call.layers[number].label, et_layer=fields))


def declare_results(writer: PacketWriter, group: int) -> int:
    """The track from which the flows to new tensors leave."""
    return writer.track("Results", group, description="Select one to see what an operator made.")


def _draw_results(tracks: ArenaTracks, flow_ids: Iterator[int]) -> dict[int, list[int]]:
    """Numbers the flows into and out of each tensor, and returns by step those that end at an operator.

    Flows leave from a Results slice and not from the operator: selecting a slice draws every flow
    connected to it, and an unbroken chain would cover the screen.
    """
    results = declare_results(tracks.writer, tracks.group)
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
            event = packets.begin(results, short_tensor_name(born[0]), category="et_result", flows_out=outgoing)
            tracks.writer.slice(results, tracks.time_of(step), tracks.time_of(step + 1), event)
    return incoming
