"""Offsets and in-place choices for one order."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...model.planning import ArenaLimits, Problem
from ..plan.packing import Block, pack
from .lifetimes import BufferArrays, Lifetimes, Takeover
from .separating import Occupancy


class ArenaLayout(NamedTuple):
    """One arena."""

    size: int
    # For its buffers, in their order. None if they stay where they are.
    offsets: Sequence[int] | None = None
    overwrites: Sequence[Takeover] = ()


class Arrangement(NamedTuple):
    """An order, and by mem_id the layouts that go with it."""

    order: Sequence[int]
    layouts: Mapping[int, ArenaLayout]

    @property
    def total(self) -> int:
        """The bytes of all arenas."""
        return sum(layout.size for layout in self.layouts.values())

    @property
    def overwritten(self) -> dict[int, int]:
        """By step, the operand that its result lies on."""
        return {each.step: each.operand for layout in self.layouts.values() for each in layout.overwrites}


def least_size(limits: ArenaLimits, peak: int) -> int:
    """No arena is smaller that holds its reserved ranges and `peak` live bytes."""
    gaps, top = _gaps(limits)
    return top + max(0, peak - sum(gaps))


def likely_size(limits: ArenaLimits, peak: int, largest_buffer: int) -> int:
    """The same, allowing for the end of each gap between reserved ranges to go to waste."""
    gaps, top = _gaps(limits)
    if peak <= max(gaps, default=0):
        return top
    return top + max(largest_buffer, peak - sum(max(0, gap - largest_buffer) for gap in gaps))


def _gaps(limits: ArenaLimits) -> tuple[list[int], int]:
    """The free bytes before each reserved range, and the end of the last."""
    gaps = []
    top = 0
    for start, end in sorted(limits.reserved):
        gaps.append(max(0, start - top))
        top = max(top, end)
    return gaps, top


class Placer:
    """Lays out arenas, and packs the same blocks only once."""

    def __init__(self, problem: Problem, buffers: BufferArrays) -> None:
        self._problem = problem
        self._buffers = buffers
        self._packed: dict[tuple[int, bytes, bytes, tuple[Takeover, ...]], ArenaLayout] = {}
        self._present = list(range(problem.step_count))
        self.blocks_packed = 0

    def plan(self, order: Sequence[int], in_place: bool, below: float) -> Arrangement | None:
        """The smallest plan found for this order, if every arena is within its limit and the total is `below`."""
        problem = self._problem
        lifetimes = self._buffers.lifetimes(order)
        may_stay = self._may_stay(order)
        sizes = self._least_sizes(lifetimes, in_place, may_stay)
        layouts = {}
        for mem_id, limits in problem.arenas.items():
            if sum(sizes.values()) >= below:
                return None
            if may_stay and sizes[mem_id] == limits.size:
                layout = ArenaLayout(limits.size)
            else:
                layout = self._smallest(mem_id, lifetimes, in_place)
            if may_stay and layout.size >= limits.size:
                layout = ArenaLayout(limits.size)
            if layout.size > limits.size and not problem.is_unsound:
                return None
            layouts[mem_id], sizes[mem_id] = layout, layout.size
        return Arrangement(order, layouts) if sum(sizes.values()) < below else None

    def least_total(self, order: Sequence[int], in_place: bool) -> float:
        """No plan with this order is smaller. Infinite if an arena would have to grow."""
        sizes = self._least_sizes(self._buffers.lifetimes(order), in_place, self._may_stay(order))
        grows = any(sizes[mem_id] > limits.size for mem_id, limits in self._problem.arenas.items())
        return math.inf if grows and not self._problem.is_unsound else sum(sizes.values())

    def separated(self, plan: Arrangement) -> Arrangement:
        """A plan of the same size, with fewer results in place if there is room."""
        lifetimes = self._buffers.lifetimes(plan.order)
        layouts = dict(plan.layouts)
        for mem_id, layout in plan.layouts.items():
            if layout.overwrites and layout.offsets:
                members, reserved = self._buffers.members[mem_id], self._problem.arenas[mem_id].reserved
                sizes = self._buffers.weights([mem_id])
                offsets = np.zeros_like(sizes)
                offsets[members] = layout.offsets
                overwrites = Occupancy(offsets, sizes, lifetimes).separate(layout.overwrites, reserved, layout.size)
                layouts[mem_id] = ArenaLayout(layout.size, offsets[members].tolist(), overwrites)
        return Arrangement(plan.order, layouts)

    def trimmed(self, plan: Arrangement) -> Arrangement:
        """The same plan with a buffer on top that has spare bytes, in each arena where that is smaller."""
        lifetimes = self._buffers.lifetimes(plan.order)
        layouts = {mem_id: self._trimmed(mem_id, lifetimes, layout) for mem_id, layout in plan.layouts.items()}
        return Arrangement(plan.order, layouts)

    def _trimmed(self, mem_id: int, lifetimes: Lifetimes, layout: ArenaLayout) -> ArenaLayout:
        buffers = self._problem.buffers
        if layout.offsets is None or not any(buffer.spare for buffer in buffers):
            return layout
        blocks, hosts = self._blocks(mem_id, lifetimes, layout.overwrites)
        spares = {host: buffers[host].spare for host in blocks}
        for buffer, host in hosts.items():
            spares[host] = min(spares[host], buffers[buffer].spare)
        loads = self._buffers.loads(lifetimes, self._buffers.weights([mem_id]), in_place=bool(layout.overwrites))
        fullest = np.flatnonzero(loads == loads.max())
        # Only a block that is part of every peak leaves the others less to hold.
        at_peaks = [host for host, block in blocks.items() if block.first <= fullest[0] and fullest[-1] <= block.last]
        top = max(at_peaks, key=lambda host: (spares[host], -blocks[host].size), default=None)
        if top is None or not spares[top]:
            return layout
        needed = blocks.pop(top).size - spares[top]
        below = pack(list(blocks.values()), self._problem.arenas[mem_id].reserved)
        if below.size + needed >= layout.size:
            return layout
        offsets = {**dict(zip(blocks, below.offsets, strict=True)), top: below.size}
        return ArenaLayout(below.size + needed, [offsets[host] for host in hosts.values()], layout.overwrites)

    def _may_stay(self, order: Sequence[int]) -> bool:
        return not self._problem.is_unsound and order == self._present

    def _least_sizes(self, lifetimes: Lifetimes, in_place: bool, may_stay: bool) -> dict[int, int]:
        sizes = {}
        for mem_id, peak in self._buffers.peaks(lifetimes, in_place).items():
            limits = self._problem.arenas[mem_id]
            size = least_size(limits, peak)
            sizes[mem_id] = min(size, limits.size) if may_stay else size
        return sizes

    def _smallest(self, mem_id: int, lifetimes: Lifetimes, in_place: bool) -> ArenaLayout:
        """Tries the results in place that the peak calls for, then all, then none: joined blocks can pack worse."""
        possible = self._buffers.overwrites(lifetimes, mem_id) if in_place else []
        if not possible:
            return self._pack(mem_id, lifetimes, ())
        limits = self._problem.arenas[mem_id]
        weights = self._buffers.weights([mem_id])
        loads = self._buffers.loads(lifetimes, weights, in_place=False)
        peak = int(self._buffers.loads(lifetimes, weights, in_place=True).max())
        least = least_size(limits, peak)
        best = self._pack(mem_id, lifetimes, [choice for choice in possible if loads[choice.time] > peak])
        if best.size > least:
            best = min(best, self._pack(mem_id, lifetimes, possible), key=lambda layout: layout.size)
        if best.size >= least_size(limits, int(loads.max())):
            best = min(self._pack(mem_id, lifetimes, ()), best, key=lambda layout: layout.size)
        return best

    def _pack(self, mem_id: int, lifetimes: Lifetimes, overwrites: Sequence[Takeover]) -> ArenaLayout:
        members = self._buffers.members[mem_id]
        firsts, lasts = lifetimes.firsts[members], lifetimes.lasts[members]
        key = (mem_id, firsts.tobytes(), lasts.tobytes(), tuple(overwrites))
        if key not in self._packed:
            blocks, hosts = self._blocks(mem_id, lifetimes, overwrites)
            packing = pack(list(blocks.values()), self._problem.arenas[mem_id].reserved)
            offsets = dict(zip(blocks, packing.offsets, strict=True))
            self._packed[key] = ArenaLayout(packing.size, [offsets[host] for host in hosts.values()], overwrites)
            self.blocks_packed += len(blocks)
        return self._packed[key]

    def _blocks(
        self, mem_id: int, lifetimes: Lifetimes, overwrites: Sequence[Takeover]
    ) -> tuple[dict[int, Block], dict[int, int]]:
        """The blocks by their first buffers, and by buffer the first of its block."""
        members = self._buffers.members[mem_id]
        columns = (self._buffers.sizes, lifetimes.firsts, lifetimes.lasts)
        alone = map(Block, *(column[members].tolist() for column in columns))
        blocks = dict(zip(members.tolist(), alone, strict=True))
        hosts = {buffer: buffer for buffer in blocks}
        for overwrite in overwrites:
            host = hosts[overwrite.result] = hosts[overwrite.operand]
            blocks[host] = blocks[host]._replace(last=blocks.pop(overwrite.result).last)
        return blocks, hosts
