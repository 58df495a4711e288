"""Draws a PyTorch profile: threads of operators, and each device as an arena."""

from collections import defaultdict

from .. import progress
from ..model.capture import Activity, Arena, Instruction, Method, Tensor
from ..units import format_size
from . import packets
from .arena_tracks import ArenaTracks
from .arguments import Arguments
from .envelope import FACTS_TRACK
from .layout import NestingTracks
from .packets import PacketWriter

_CHUNK = 10_000


def draw(writer: PacketWriter, arguments: Arguments, method: Method, activity: Activity, group: int) -> None:
    time_of = activity.step_times.__getitem__
    if activity.periods:
        periods = NestingTracks(writer, "Steps", group)
        for name, first, last in activity.periods:
            track = periods.place(time_of(first), time_of(last))
            writer.add(time_of(first), packets.begin(track, name, et_period={"first_step": first, "last_step": last}))
        periods.finish()
    tracks = ArenaTracks(writer, arguments, method, group, time_of)
    for arena, tensors in method.arenas_with_tensors():
        tracks.live_bytes(arena, ends_empty=False)
        _extra_counters(tracks, arena)
        tracks.lifetimes(arena, tensors, addresses=True)
    _out_of_memory(writer, arguments, activity, group)
    _threads(writer, arguments, method, activity, group)
    for tensor in method.tensors:
        for step, category in tensor.categories[1:]:
            change = {"tensor_id": arguments.tensor_ids[tensor], "step": step, "category": category}
            writer.mark(FACTS_TRACK, time_of(step), f"{tensor.name} becomes {category}", et_category_change=change)


def _extra_counters(tracks: ArenaTracks, arena: Arena) -> None:
    arena_id = tracks.arguments.arena_id(tracks.method, arena)
    if arena.reserved:
        track = tracks.counter(arena, "reserved bytes")
        for step, size in arena.reserved:
            sample = {"arena_id": arena_id, "step": step}
            tracks.writer.add(tracks.time_of(step), packets.counter(track, size, et_reserved_sample=sample))
    for category, series in arena.categories.items():
        track = tracks.counter(arena, category.replace("_", " "), axis=" categories")
        for step, size in series:
            fields = {"arena_id": arena_id, "step": step, "category": category}
            tracks.writer.add(tracks.time_of(step), packets.counter(track, size, et_category_sample=fields))


def _out_of_memory(writer: PacketWriter, arguments: Arguments, activity: Activity, group: int) -> None:
    if not activity.out_of_memory:
        return
    track = writer.track("OUT OF MEMORY", group)
    for step, mem_id, requested, free, origin in activity.out_of_memory:
        fields = {"step": step, "mem_id": mem_id, "requested_bytes": requested, "device_free_bytes": free}
        located = {"source": origin.source, "stack_id": arguments.stack_id(origin)}
        name = "Out of memory" + (f" asking for {format_size(requested)}" if requested else "")
        writer.mark(track, activity.step_times[step], name, et_out_of_memory={**fields, **located})


def _version_flows(instructions: list[Instruction]) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
    """By step: flows out of the operator that made a version, and into each of its readers."""
    outgoing: dict[int, list[int]] = defaultdict(list)
    incoming: dict[int, list[int]] = defaultdict(list)
    last_writer: dict[Tensor, int] = {}
    flow_id = 0
    for instruction in instructions:
        for maker in dict.fromkeys(last_writer[tensor] for tensor in instruction.reads if tensor in last_writer):
            flow_id += 1
            outgoing[maker].append(flow_id)
            incoming[instruction.step].append(flow_id)
        last_writer.update(dict.fromkeys(instruction.writes, instruction.step))
    return outgoing, incoming


def _threads(writer: PacketWriter, arguments: Arguments, method: Method, activity: Activity, group: int) -> None:
    instructions = method.instructions_by_step()
    outgoing, incoming = _version_flows(method.instructions)
    for thread in activity.threads:
        tracks = NestingTracks(writer, thread.name, group)
        plain: dict[tuple[int, int], bytes] = {}
        for at in progress.track("Writing operators", range(0, len(thread.starts), _CHUNK)):
            columns = (thread.starts, thread.ends, thread.name_ids, thread.steps)
            for start, end, name_id, step in zip(
                *(column[at : at + _CHUNK].tolist() for column in columns), strict=True
            ):
                track = tracks.place(start, end)
                if step >= 0:
                    event = packets.begin(
                        track,
                        activity.names[name_id],
                        flows_out=outgoing.get(step),
                        flows_in=incoming.get(step),
                        et_operator=arguments.operator(method, instructions[step]),
                    )
                elif (event := plain.get((track, name_id), b"")) == b"":
                    event = plain[track, name_id] = packets.begin(track, activity.names[name_id])
                writer.add(start, event)
        tracks.finish()
