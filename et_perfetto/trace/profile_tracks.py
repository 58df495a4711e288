"""Draws a PyTorch profile: threads of operators, streams of kernels, and each device as an arena."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from .. import progress
from ..model.capture import Activity, Arena, Instruction, Method, Tensor, ThreadSpans
from ..units import format_size
from . import counters, packets, stream_tracks
from .arena_tracks import ArenaTracks
from .arguments import Arguments
from .envelope import FACTS_TRACK
from .nesting import NestingTracks
from .packets import PacketWriter
from .stream_tracks import LaunchFlows

_CHUNK = 10_000


def draw(writer: PacketWriter, arguments: Arguments, method: Method, activity: Activity, group: int) -> None:
    """Draws under `group`, with each step at the time that the activity gives it."""
    _periods(writer, activity, group)
    tracks = ArenaTracks(writer, arguments, method, group, activity.step_times.__getitem__)
    for arena, tensors in method.arenas_with_tensors():
        tracks.live_bytes(arena, arena.samples, ends_empty=False)
        _extra_counters(tracks, arena)
        tracks.lifetimes(arena, tensors, addresses=True)
    _out_of_memory(writer, arguments, activity, group)
    versions = _version_flows(method.instructions)
    launches = LaunchFlows(activity, last_id=sum(map(len, versions.outgoing.values())))
    _threads(writer, arguments, method, activity, versions, launches, group)
    stream_tracks.draw(writer, arguments, method, activity, launches, group)
    _category_changes(tracks)


def _periods(writer: PacketWriter, activity: Activity, group: int) -> None:
    tracks = NestingTracks(writer, "Steps", group)
    for period in activity.periods:
        start, end = activity.step_times[period.first_step], activity.step_times[period.last_step]
        fields = {"first_step": period.first_step, "last_step": period.last_step}
        writer.add(start, packets.begin(tracks.place(start, end), period.name, et_period=fields))
    tracks.finish()


def _category_changes(tracks: ArenaTracks) -> None:
    for tensor in tracks.method.tensors:
        # The first category is among the tensor's own fields.
        for step, category in tensor.categories[1:]:
            name = f"{tensor.name} becomes {category}"
            fields = {"tensor_id": tracks.arguments.tensor_ids[tensor], "step": step, "category": category}
            tracks.writer.mark(FACTS_TRACK, tracks.time_of(step), name, et_category_change=fields)


def _extra_counters(tracks: ArenaTracks, arena: Arena) -> None:
    arena_id = tracks.arguments.arena_id(tracks.method, arena)
    if arena.reserved:
        track = tracks.counter(arena, "reserved bytes")
        # Several changes can share a step.
        times = counters.apart([tracks.time_of(step) for step, _ in arena.reserved])
        for time, (step, size) in zip(times.tolist(), arena.reserved, strict=True):
            sample = {"arena_id": arena_id, "step": step}
            tracks.writer.add(time, packets.counter(track, size, et_reserved_sample=sample))
    for category, series in arena.categories.items():
        track = tracks.counter(arena, category.replace("_", " "), axis=" categories")
        for step, size in series:
            fields = {"arena_id": arena_id, "step": step, "category": category}
            tracks.writer.add(tracks.time_of(step), packets.counter(track, size, et_category_sample=fields))


def _out_of_memory(writer: PacketWriter, arguments: Arguments, activity: Activity, group: int) -> None:
    if not activity.out_of_memory:
        return
    track = writer.track("OUT OF MEMORY", group)
    for event in activity.out_of_memory:
        fields = {
            "step": event.step,
            "mem_id": event.mem_id,
            "requested_bytes": event.requested_bytes,
            "device_free_bytes": event.device_free_bytes,
            "source": event.origin.source,
            "stack_id": arguments.stack_id(event.origin),
        }
        asking = f" asking for {format_size(event.requested_bytes)}" if event.requested_bytes else ""
        writer.mark(track, activity.step_times[event.step], f"Out of memory{asking}", et_out_of_memory=fields)


class _OperatorFlows(NamedTuple):
    """Flow ids, by the step of the operator that they leave or enter."""

    outgoing: dict[int, list[int]]
    incoming: dict[int, list[int]]


def _version_flows(instructions: list[Instruction]) -> _OperatorFlows:
    """A flow from the operator that made a version of a tensor to each of its readers."""
    flows = _OperatorFlows(defaultdict(list), defaultdict(list))
    last_writer: dict[Tensor, int] = {}
    flow_id = 0
    for instruction in instructions:
        makers = dict.fromkeys(last_writer[tensor] for tensor in instruction.reads if tensor in last_writer)
        for maker in makers:
            flow_id += 1
            flows.outgoing[maker].append(flow_id)
            flows.incoming[instruction.step].append(flow_id)
        for tensor in instruction.writes:
            last_writer[tensor] = instruction.step
    return flows


def _rows(thread: ThreadSpans) -> Iterator[tuple[int, ...]]:
    """Each span's start, end, name id and step. Only a chunk at a time becomes Python integers."""
    columns = (thread.starts, thread.ends, thread.name_ids, thread.steps)
    for at in progress.track("Writing operators", range(0, len(thread.starts), _CHUNK)):
        yield from zip(*(column[at : at + _CHUNK].tolist() for column in columns), strict=True)


def _threads(
    writer: PacketWriter,
    arguments: Arguments,
    method: Method,
    activity: Activity,
    versions: _OperatorFlows,
    launches: LaunchFlows,
    group: int,
) -> None:
    instructions = method.instructions_by_step()
    # Spans that are no top-level operator have no argument, so those of one name are all alike.
    plain_begin = cache(packets.begin)
    for thread, launched in zip(activity.threads, launches.outgoing, strict=True):
        tracks = NestingTracks(writer, thread.name, group)
        for row, (start, end, name_id, step) in enumerate(_rows(thread)):
            track, name = tracks.place(start, end), activity.names[name_id]
            if step >= 0:
                event = packets.begin(
                    track,
                    name,
                    flows_out=versions.outgoing.get(step, []) + launched.get(row, []),
                    flows_in=versions.incoming.get(step),
                    et_operator=arguments.operator(method, instructions[step]),
                )
            elif row in launched:
                event = packets.begin(track, name, flows_out=launched[row])
            else:
                event = plain_begin(track, name)
            writer.add(start, event)
        tracks.finish()
