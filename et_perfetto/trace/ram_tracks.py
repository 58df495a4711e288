"""Draws the predicted RAM as a counter for each part."""

from collections import Counter
from typing import NamedTuple

from ..model.assumptions import Loader, MethodAllocator
from ..model.capture import Arena, Capture, Tensor
from ..model.delegate_memory import Basis
from ..model.ram import Need, Prediction
from ..units import format_size
from . import packets
from .packets import PacketWriter

_SHARED_AXIS = "RAM"


class HeldArena(NamedTuple):
    """An arena with its tensors."""

    arena: Arena
    tensors: list[Tensor]


class HeldBuffer(NamedTuple):
    """Some of the whole RAM. Its part is spelled as in `et_ram`, and a tensor as its owner is the caller's."""

    part: str
    size: int
    owner: HeldArena | Tensor | Need


def draw_counters(
    writer: PacketWriter, capture: Capture, prediction: Prediction, start: int, end: int, root: int
) -> None:
    """Each is level, since it shows what is held with every method loaded and run."""
    sizes: Counter[str] = Counter()
    for buffer in held_buffers(capture, prediction):
        sizes[buffer.part] += buffer.size
    bound = "at least " if is_lower_bound(capture, prediction) else ""
    where = f"{prediction.assumptions.app.value} on {prediction.assumptions.target.value}"
    title = f"RAM: {bound}{format_size(sum(sizes.values()))}, predicted for {where}"
    group = writer.track(title, root)
    for part, size in sizes.most_common():
        track = writer.byte_counter(f"RAM: {part}", group, _SHARED_AXIS)
        writer.extend((start, end), (packets.counter(track, size), packets.counter(track, 0)))


def is_lower_bound(capture: Capture, prediction: Prediction) -> bool:
    """Whether some of the RAM is unknown, as in `et_totals`."""
    lacks_data = any(part.is_missing for part in capture.file_parts)
    tensors = (tensor for method in capture.methods for tensor in method.tensors)
    return (
        any(need.figure.basis >= Basis.AT_LEAST for need in prediction.held_needs())
        or (lacks_data and prediction.assumptions.loader in (Loader.FILE, Loader.MLOCK))
        # Such a tensor is sized at run time.
        or any(tensor.mem_id is None and tensor.kind == "intermediate" for tensor in tensors)
    )


def held_buffers(capture: Capture, prediction: Prediction) -> list[HeldBuffer]:
    """The rows of `et_ram` that count and have bytes. Of those that share a buffer, that is the first largest."""
    buffers: dict[tuple[str, object], HeldBuffer] = {}

    def hold(part: str, buffer: object, size: int | None, owner: HeldArena | Tensor | Need) -> None:
        if size and ((part, buffer) not in buffers or size > buffers[part, buffer].size):
            buffers[part, buffer] = HeldBuffer(part, size, owner)

    assumptions = prediction.assumptions
    has_module = assumptions.method_allocator is MethodAllocator.MALLOC
    for method in capture.methods:
        for arena, tensors in method.arenas_with_tensors():
            is_shared_state = bool(tensors) and all(tensor.shared for tensor in tensors)
            is_shared = assumptions.shares_arena(arena.mem_id) or (is_shared_state and not has_module)
            buffer = arena.mem_id if is_shared else (method.name, arena.mem_id)
            hold("arena", buffer, arena.planned_bytes, HeldArena(arena, tensors))
        for tensor in method.tensors:
            if tensor.mem_id is None and tensor.kind != "intermediate":
                hold("caller", tensor.name if tensor.kind == "state" else tensor, tensor.size, tensor)
    for position, need in enumerate(prediction.held_needs()):
        hold(need.part.value, need.shared_as or position, need.figure.size, need)
    return list(buffers.values())
