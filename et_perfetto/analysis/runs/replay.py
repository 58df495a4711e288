"""Follows a plan along the instructions that really ran."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...model.arrays import Integers
from ...model.program import ENTRY_STEP
from ...model.capture import Method, Tensor
from ...model.timeline import BackendEvent, Run
from ..plan import occupancy


def _lifetimes_in_steps(method: Method, steps: Integers) -> dict[Tensor, tuple[int, int]]:
    """Leaves out what an arm that did not run would have made."""
    planned = (tensor for tensor in method.tensors if tensor.mem_id is not None)
    if all(instruction.kind != "jump" for instruction in method.instructions):
        return {tensor: (tensor.first_step, tensor.last_step) for tensor in planned}
    ran = set(steps.tolist())
    first_writes = {t: each.step for each in reversed(method.instructions) if each.step in ran for t in each.writes}
    lifetimes = {}
    for tensor in planned:
        if tensor.producer is None or tensor.producer in ran:
            lifetimes[tensor] = (tensor.first_step, tensor.last_step)
        elif tensor in first_writes:
            lifetimes[tensor] = (first_writes[tensor], tensor.last_step)
    return lifetimes


def usage_along(method: Method, steps: Integers) -> dict[int, tuple[Integers, Integers]]:
    """By mem_id: live bytes and the highest byte used, at each position of the run."""
    lifetimes = _lifetimes_in_steps(method, steps)
    usage = {}
    for arena, tensors in method.arenas_with_tensors():
        if not tensors:
            continue
        samples = arena.samples
        if any(lifetimes.get(tensor) != (tensor.first_step, tensor.last_step) for tensor in tensors):
            present = [replace(t, first_step=lifetimes[t][0]) for t in tensors if t in lifetimes]
            samples = occupancy.sweep(present, range(method.first_step, method.last_step + 1))
        table = np.array([sample[1:3] for sample in samples], np.int64)[steps - method.first_step]
        usage[arena.mem_id] = (table[:, 0], table[:, 1])
    return usage


def lifetimes_along(method: Method, steps: Integers) -> dict[Tensor, list[tuple[int, int]]]:
    """Each tensor's spans of positions in the run, ends included. Position -1 is entry."""
    path = [ENTRY_STEP, *steps.tolist()]
    # Between backward jumps the steps rise, so a lifetime is one span of each such stretch.
    bounds = [0, *(np.flatnonzero(np.diff(path) <= 0) + 1).tolist(), len(path)]
    spans: dict[Tensor, list[tuple[int, int]]] = defaultdict(list)
    for tensor, (first_step, last_step) in _lifetimes_in_steps(method, steps).items():
        for low, high in pairwise(bounds):
            first = bisect_left(path, first_step, low, high) - 1
            last = bisect_right(path, last_step, low, high) - 2
            if first > last:
                continue
            if spans[tensor] and spans[tensor][-1][1] + 1 == first:
                first = spans[tensor].pop()[0]
            spans[tensor].append((first, last))
    return spans


def call_times(run: Run) -> Integers:
    """Four to a call: its start, its kernel's start and end, and its end. A missing kernel's are -1."""
    return np.stack([run.starts, run.kernel_starts, run.kernel_ends, run.ends], 1).ravel()


def is_orderly(run: Run) -> bool:
    """Whether the calls follow one another inside the run, each around its kernel."""
    times = call_times(run)
    return bool((np.diff(times[times >= 0], prepend=run.start, append=run.end) >= 0).all())


def split_backend_events(run: Run) -> tuple[dict[int, list[BackendEvent]], list[BackendEvent]]:
    """Those that follow one another inside their call, by call in order; and the rest."""
    nested: dict[int, list[BackendEvent]] = {}
    loose = []
    for event in sorted(run.backend_events, key=lambda event: (event.call or 0, event.start, event.end)):
        if event.call is None or event.clock != "runtime":
            loose.append(event)
            continue
        siblings = nested.setdefault(event.call, [])
        (loose if siblings and event.start < siblings[-1].end else siblings).append(event)
    return nested, loose
