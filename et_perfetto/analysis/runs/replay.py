"""Follows a plan along the instructions that really ran."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...model.arrays import Integers
from ...model.capture import Method, Tensor
from ...model.program import ENTRY_STEP
from ...model.timeline import NO_TIME, BackendCall, Run, TimedEvent
from ..plan import occupancy
from .matching import has_jumps

# A position counts the calls of a run from 0. This one is before them all.
ENTRY_POSITION = -1
TIMES_PER_CALL = 4


class Usage(NamedTuple):
    """An arena at each position of a run."""

    live_bytes: Integers
    highest_byte: Integers


class Stretch(NamedTuple):
    """Consecutive positions of a run, both ends included."""

    first: int
    last: int


def _births(method: Method, steps: Integers) -> dict[Tensor, int]:
    """The step at which each planned tensor appears. Leaves out what an arm that did not run would have made."""
    planned = (tensor for tensor in method.tensors if tensor.mem_id is not None)
    if not has_jumps(method):
        return {tensor: tensor.first_step for tensor in planned}
    ran = set(steps.tolist())
    first_writes: dict[Tensor, int] = {}
    for instruction in method.instructions:
        if instruction.step in ran:
            for tensor in instruction.writes:
                first_writes.setdefault(tensor, instruction.step)
    births = {}
    for tensor in planned:
        if tensor.producer is None or tensor.producer in ran:
            births[tensor] = tensor.first_step
        elif tensor in first_writes:
            births[tensor] = first_writes[tensor]
    return births


def usage_along(method: Method, steps: Integers) -> dict[int, Usage]:
    """By mem_id, for the arenas that hold tensors."""
    births = _births(method, steps)
    sample_of_call = steps - method.first_step
    usage = {}
    for arena, tensors in method.arenas_with_tensors():
        if not tensors:
            continue
        samples = arena.samples
        if any(births.get(tensor) != tensor.first_step for tensor in tensors):
            present = [replace(tensor, first_step=births[tensor]) for tensor in tensors if tensor in births]
            samples = occupancy.sweep(present, range(method.first_step, method.last_step + 1))
        live_bytes = np.array([sample.live_bytes for sample in samples], np.int64)
        highest_byte = np.array([sample.highest_byte for sample in samples], np.int64)
        usage[arena.mem_id] = Usage(live_bytes[sample_of_call], highest_byte[sample_of_call])
    return usage


def lifetimes_along(method: Method, steps: Integers) -> dict[Tensor, list[Stretch]]:
    """When each tensor is alive in the run. One that a loop makes is alive many times."""
    path = [ENTRY_STEP, *steps.tolist()]
    # Between backward jumps the steps rise, so a lifetime is one stretch of each such pass.
    after_backward_jumps = np.flatnonzero(np.diff(path) <= 0) + 1
    passes = list(pairwise([0, *after_backward_jumps.tolist(), len(path)]))
    lifetimes: dict[Tensor, list[Stretch]] = defaultdict(list)
    for tensor, birth in _births(method, steps).items():
        for low, high in passes:
            first = ENTRY_POSITION + bisect_left(path, birth, low, high)
            last = ENTRY_POSITION + bisect_right(path, tensor.last_step, low, high) - 1
            if first > last:
                continue
            stretches = lifetimes[tensor]
            if stretches and stretches[-1].last + 1 == first:
                first = stretches.pop().first
            stretches.append(Stretch(first, last))
    return lifetimes


def call_times(run: Run) -> Integers:
    """Four to a call: its start, its kernel's start and end, and its end. A missing kernel's are NO_TIME."""
    return np.array([run.starts, run.kernel_starts, run.kernel_ends, run.ends]).T.ravel()


def is_orderly(run: Run) -> bool:
    """Whether the calls follow one another inside the run, each around its kernel."""
    times = call_times(run)
    times = np.concatenate([[run.start], times[times != NO_TIME], [run.end]])
    return bool((times[:-1] <= times[1:]).all())


def split_backend_events(run: Run) -> tuple[dict[int, BackendCall], list[TimedEvent]]:
    """Those that follow one another inside their call, by position in order; and the rest.

    Where one holds others, they are the ones kept, since they say more.
    """
    nested: dict[int, BackendCall] = {}
    loose: list[TimedEvent] = []
    for call in run.backend_calls:
        if call.position is None:
            loose += call.timed()
        elif call.is_sequence and call.position not in nested:
            nested[call.position] = call
        else:
            # An event with another step cuts a call's events in two.
            siblings = nested[call.position].timed() if call.position in nested else []
            for each in sorted(call.timed(), key=attrgetter("end", "start")):
                follows = each.event.clock == "runtime" and (not siblings or each.start >= siblings[-1].end)
                (siblings if follows else loose).append(each)
            if siblings:
                nested[call.position] = BackendCall.of(call.position, siblings)
    return nested, loose
