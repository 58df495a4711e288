"""Draws the predicted RAM as a counter for each part."""

from collections import defaultdict

from ..model.assumptions import MethodAllocator
from ..model.capture import Capture
from ..model.delegate_memory import Basis
from ..model.ram import Prediction
from ..units import format_size
from . import packets
from .packets import PacketWriter

_SHARED_AXIS = "RAM"


def draw_counters(
    writer: PacketWriter, capture: Capture, prediction: Prediction, start: int, end: int, root: int
) -> None:
    """Each is level, since it shows what is held with every method loaded and run."""
    sizes = _bytes_by_part(capture, prediction)
    needs = prediction.held_needs()
    bound = "at least " if any(need.figure.basis >= Basis.AT_LEAST for need in needs) else ""
    where = f"{prediction.assumptions.app.value} on {prediction.assumptions.target.value}"
    title = f"RAM: {bound}{format_size(sum(sizes.values()))}, predicted for {where}"
    group = writer.track(title, root)
    for part, size in sorted(sizes.items(), key=lambda item: -item[1]):
        track = writer.byte_counter(f"RAM: {part}", group, _SHARED_AXIS)
        writer.extend((start, end), (packets.counter(track, size), packets.counter(track, 0)))


def _bytes_by_part(capture: Capture, prediction: Prediction) -> dict[str, int]:
    """The same sums as `et_ram`, in which a buffer that is shared counts once."""
    buffers: dict[tuple[str, object], int] = defaultdict(int)

    def hold(part: str, buffer: object, size: int | None) -> None:
        buffers[part, buffer] = max(buffers[part, buffer], size or 0)

    assumptions = prediction.assumptions
    has_module = assumptions.method_allocator is MethodAllocator.MALLOC
    for method in capture.methods:
        for arena, tensors in method.arenas_with_tensors():
            is_shared_state = bool(tensors) and all(tensor.shared for tensor in tensors)
            is_shared = assumptions.shares_arena(arena.mem_id) or (is_shared_state and not has_module)
            hold("arena", arena.mem_id if is_shared else (method.name, arena.mem_id), arena.planned_bytes)
        for tensor in method.tensors:
            if tensor.mem_id is None and tensor.kind != "intermediate":
                hold("caller", tensor.name if tensor.kind == "state" else tensor, tensor.size)
    for position, need in enumerate(prediction.held_needs()):
        hold(need.part.value, need.shared_as or position, need.figure.size)
    sizes: dict[str, int] = defaultdict(int)
    for (part, _), size in buffers.items():
        sizes[part] += size
    return {part: size for part, size in sizes.items() if size}
