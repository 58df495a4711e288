"""Turns stored methods into analysed ones: lifetimes, arenas, occupancy and shared state."""

import math
from collections import Counter

import numpy as np

from ...model.accesses import Access
from ...model.capture import Arena, Method, Tensor
from ...model.program import StoredMethod
from . import liveness, occupancy

DEFAULT_ALIGNMENT = 16
# `share_mutable_buffers` puts state here in every method.
SHARED_STATE_MEM_ID = 2


def analyse(stored: StoredMethod, accesses: list[Access]) -> Method:
    """The method with its lifetimes, and each arena's layout and occupancy."""
    method = liveness.derive(stored, accesses)
    steps = range(method.first_step, method.last_step + 1)
    padding = max((each.delegate.arena_padding for each in stored.instructions if each.delegate), default=0)
    pinned = {stored.tensors[placement.whole].mem_id for each in stored.instructions for placement in each.placements}
    method.arenas = [
        Arena(mem_id, size, device=stored.arena_devices.get(mem_id, "cpu"), pinned=mem_id in pinned)
        for mem_id, size in stored.arena_sizes.items()
    ]
    for arena, tensors in method.arenas_with_tensors():
        size = stored.arena_sizes[arena.mem_id]
        top = max(((tensor.offset or 0) + tensor.size for tensor in tensors), default=0)
        arena.padding_bytes = padding if tensors and size - top >= padding else 0
        arena.alignment = infer_alignment(tensors, size - arena.padding_bytes)
        if tensors:
            arena.samples = occupancy.sweep(tensors, steps)
    if any(tensor.ambiguous for tensor in method.tensors):
        _bound_ambiguity(method, liveness.derive(stored, accesses, ambiguous_as_views=True), steps)
    return method


def _bound_ambiguity(method: Method, other_reading: Method, steps: range) -> None:
    for arena in method.arenas:
        if not arena.samples:
            continue
        samples = occupancy.sweep((each for each in other_reading.tensors if each.mem_id == arena.mem_id), steps)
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
    ends = np.array([(tensor.offset or 0) + tensor.size for tensor in tensors], np.int64)
    common_divisor = math.gcd(*starts)
    candidates = [
        alignment
        for alignment in (DEFAULT_ALIGNMENT, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8, 4, 2, 1)
        if common_divisor % alignment == 0
    ]

    def starts_met(alignment: int) -> int:
        return len(starts.intersection((-(-ends // alignment) * alignment).tolist()))

    return max(candidates, key=starts_met)


def mark_shared_state(methods: list[Method]) -> None:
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
