"""Turns stored methods into analysed ones: lifetimes, arenas, occupancy and shared state."""

from collections import Counter

from ... import limits
from ...model.capture import Arena, Method, Tensor
from ...model.program import StoredMethod
from ...units import align
from . import liveness, occupancy

DEFAULT_ALIGNMENT = 16
# The planner adds this to every arena of a method that calls XNNPACK, which reads past its inputs.
XNNPACK_PADDING = 64
# `share_mutable_buffers` puts state here in every method.
SHARED_STATE_MEM_ID = 2


def analyse(stored_methods: list[StoredMethod]) -> list[Method]:
    arena_steps = sum(len(stored.arena_sizes) * len(stored.calls) for stored in stored_methods)
    limits.require_at_most("steps across its arenas", arena_steps, limits.ARENA_STEPS)
    methods = [_analyse_method(stored) for stored in stored_methods]
    _mark_shared_state(methods)
    return methods


def _analyse_method(stored: StoredMethod) -> Method:
    method = liveness.derive(stored)
    method.arenas = [
        Arena(mem_id, size, device=stored.arena_devices.get(mem_id, "cpu"))
        for mem_id, size in stored.arena_sizes.items()
    ]
    steps = range(method.first_step, method.last_step + 1)
    uses_xnnpack = any(call.delegate and "xnnpack" in call.delegate.backend.lower() for call in stored.calls)
    for arena, tensors in method.arenas_with_tensors():
        size = stored.arena_sizes[arena.mem_id]
        top = max(((tensor.offset or 0) + tensor.size for tensor in tensors), default=0)
        padded = uses_xnnpack and bool(tensors) and size - top >= XNNPACK_PADDING
        arena.padding_bytes = XNNPACK_PADDING if padded else 0
        arena.alignment = infer_alignment(tensors, size - arena.padding_bytes)
        if tensors:
            arena.samples, arena.conflicts = occupancy.sweep(tensors, steps)
            arena.conflicts += occupancy.escapes(tensors, size)
    if any(tensor.ambiguous for tensor in method.tensors):
        _bound_ambiguity(stored, method, steps)
    return method


def _bound_ambiguity(stored: StoredMethod, method: Method, steps: range) -> None:
    other_reading = liveness.derive(stored, ambiguous_as_views=True).tensors
    for arena in method.arenas:
        if not arena.samples:
            continue
        samples, _ = occupancy.sweep((t for t in other_reading if t.mem_id == arena.mem_id), steps)
        peak = max(sample.live_bytes for sample in samples)
        if peak != max(sample.live_bytes for sample in arena.samples):
            arena.peak_if_views = peak
            arena.note = (
                "ambiguous: the file does not say whether a delegate argument is an output or a view. "
                f"As a view, the peak is {peak:,} bytes. Converting the live program settles it."
            )


def infer_alignment(tensors: list[Tensor], arena_end: int) -> int:
    """The file does not store it. The right one rounds the most tensors' ends up to another's start."""
    starts = {tensor.offset or 0 for tensor in tensors} | {arena_end}
    ends = {(tensor.offset or 0) + tensor.size for tensor in tensors}
    candidates = [
        alignment
        for alignment in (DEFAULT_ALIGNMENT, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8, 4, 2, 1)
        if all(start % alignment == 0 for start in starts)
    ]
    return max(candidates, key=lambda alignment: len(starts & {align(end, alignment) for end in ends}))


def _mark_shared_state(methods: list[Method]) -> None:
    """Sharing has no flag. It shows as an arena 2 of one size that holds only state in several methods."""
    holders: list[tuple[int | None, list[Tensor]]] = []
    for method in methods:
        tensors = method.tensors_by_arena().get(SHARED_STATE_MEM_ID)
        if tensors and all(tensor.kind == "state" for tensor in tensors):
            holders.append((method.arenas[SHARED_STATE_MEM_ID - 1].planned_bytes, tensors))
    sizes = Counter(size for size, _ in holders)
    shared = [tensor for size, tensors in holders if sizes[size] > 1 for tensor in tensors]
    names: dict[int | None, set[str]] = {}
    for tensor in shared:
        names.setdefault(tensor.offset, set()).add(tensor.name)
    # Different buffers at one address are each method's own, placed there by a custom pass.
    if all(len(at_offset) == 1 for at_offset in names.values()):
        for tensor in shared:
            tensor.shared = True
