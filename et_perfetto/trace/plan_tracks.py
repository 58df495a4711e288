"""Draws a method's plan on an axis that counts steps."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from .. import progress
from ..model import Method, Tensor
from . import packets
from .arena_tracks import ArenaTracks
from .catalogue import Catalogue
from .layout import draw_modules
from .packets import PacketWriter


def draw(
    writer: PacketWriter,
    catalogue: Catalogue,
    method: Method,
    group: int,
    time_of: Callable[[int], int],
    flow_ids: Iterator[int],
) -> None:
    if any(instruction.origin.module for instruction in method.instructions):
        spans = ((each.origin.module, time_of(each.step), time_of(each.step + 1)) for each in method.instructions)
        draw_modules(writer, writer.track("Modules", group), spans)
    made, read = _draw_operators(writer, catalogue, method, group, time_of, flow_ids)
    tracks = ArenaTracks(writer, catalogue, method, group, time_of, made, read)
    for arena, tensors in zip(method.arenas, method.tensors_by_arena().values(), strict=True):
        if arena.samples:
            tracks.live_bytes(arena, ends_empty=True)
            if arena.samples[0].highest_byte is not None:
                tracks.highest_byte(arena)
            tracks.lifetimes(arena, tensors)


def _draw_operators(
    writer: PacketWriter,
    catalogue: Catalogue,
    method: Method,
    group: int,
    time_of: Callable[[int], int],
    flow_ids: Iterator[int],
) -> tuple[dict[Tensor, list[int]], dict[Tensor, list[int]]]:
    """Returns the flows that end at each tensor, and those that start at it.

    Flows leave from a Results slice and not from the operator: selecting a slice draws every flow
    connected to it, and an unbroken chain would cover the screen.
    """
    made: dict[Tensor, list[int]] = {}
    read: dict[Tensor, list[int]] = defaultdict(list)
    if not method.instructions:
        return made, read
    operators = writer.track("Operators", group)
    results = writer.track("Results", group, description="Select one to see which tensors an operator made.")
    for instruction in progress.track("Writing operators", method.instructions):
        step = instruction.step
        start, stop = time_of(step), time_of(step + 1)
        incoming = []
        for tensor in instruction.reads:
            if tensor.mem_id is not None and tensor.first_step < step:
                incoming.append(next(flow_ids))
                read[tensor].append(incoming[-1])
        fields = catalogue.operator(method, instruction)
        event = packets.begin(operators, instruction.operator, flows_in=incoming, et_operator=fields)
        writer.slice(operators, start, stop, event)
        born = [tensor for tensor in instruction.writes if tensor.mem_id is not None and tensor.first_step == step]
        if born:
            made.update((tensor, [next(flow_ids)]) for tensor in born)
            outgoing = [made[tensor][0] for tensor in born]
            event = packets.begin(results, born[0].name, category="et_result", flows_out=outgoing)
            writer.slice(results, start, stop, event)
    return made, read
