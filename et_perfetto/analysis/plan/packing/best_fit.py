"""Places blocks one by one, each in the smallest gap that the blocks it meets have left."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ....model.arrays import Integers
from .blocks import Block, Reserved

# Work is counted, not timed, so that every machine gives the same result. A unit is what lists take for
# one pair of blocks that meet, about a quarter of a microsecond.
_LIST_WORK_PER_BLOCK = 8
_ARRAY_WORK_PER_BLOCK = 100
_ARRAY_PAIRS_PER_UNIT = 8
_CHECKPOINT = 64


def orders(blocks: Sequence[Block]) -> Iterator[list[int]]:
    """The largest first, then by area, by length of life, by birth and by death."""
    for keys in (
        ((-size, first - last) for size, first, last in blocks),
        ((-size * (last - first + 1), -size) for size, first, last in blocks),
        ((first - last, -size) for size, first, last in blocks),
        ((first, -size) for size, first, _ in blocks),
        ((-last, -size) for size, _, last in blocks),
    ):
        yield sorted(range(len(blocks)), key=list(keys).__getitem__)


def promoted(order: list[int], sticks_out: Sequence[bool]) -> list[int]:
    """The same order, with the blocks that ended too high placed much earlier."""
    turns = {block: turn / 4 - 0.5 if sticks_out[block] else turn for turn, block in enumerate(order)}
    return sorted(order, key=turns.__getitem__)


class BestFit:
    """Packs the same blocks in any number of orders, each of which takes `work`."""

    def __init__(self, by_birth: Sequence[Block], floor: int, reserved: Reserved) -> None:
        self._blocks = by_birth
        self._floor = floor
        self._reserved = [(start, end) for start, end in reserved.ranges if end > floor]
        births = [block.first for block in by_birth]
        self._born_by_end = [bisect_right(births, block.last) for block in by_birth]
        count = len(by_birth)
        pairs = sum(self._born_by_end) - count * (count + 1) // 2 + count * len(self._reserved)
        with_lists = count * _LIST_WORK_PER_BLOCK + pairs
        with_arrays = count * _ARRAY_WORK_PER_BLOCK + pairs // _ARRAY_PAIRS_PER_UNIT
        self._is_crowded = with_arrays < with_lists
        self.work = min(with_lists, with_arrays)

    def place(self, order: list[int]) -> list[int]:
        """An offset for each block. Both ways give the same."""
        return self._place_with_arrays(order) if self._is_crowded else self._place_with_lists(order)

    @cached_property
    def _neighbours(self) -> list[list[int]]:
        neighbours: list[list[int]] = [[] for _ in self._blocks]
        for index, stop in enumerate(self._born_by_end):
            neighbours[index] += range(index + 1, stop)
            for other in range(index + 1, stop):
                neighbours[other].append(index)
        return neighbours

    def _place_with_lists(self, order: list[int]) -> list[int]:
        offsets = [0] * len(order)
        extents: list[tuple[int, int] | None] = [None] * len(order)
        for block in order:
            size = self._blocks[block].size
            taken = sorted([*filter(None, map(extents.__getitem__, self._neighbours[block])), *self._reserved])
            free_from, offset, smallest_gap = self._floor, 0, 0
            for start, end in taken:
                gap = start - free_from
                if gap >= size and (gap < smallest_gap or not smallest_gap):
                    offset, smallest_gap = free_from, gap
                if end > free_from:
                    free_from = end
            offsets[block] = offset = offset if smallest_gap else free_from
            extents[block] = (offset, offset + size)
        return offsets

    def _live_at_checkpoints(self, lasts: Integers) -> list[Integers]:
        """For every so many blocks, the earlier ones that are live at its birth."""
        found, live = [], np.arange(0)
        for start in range(0, len(lasts), _CHECKPOINT):
            live = live[lasts[live] >= self._blocks[start].first]
            found.append(live)
            live = np.concatenate([live, np.arange(start, min(start + _CHECKPOINT, len(lasts)))])
        return found

    def _place_with_arrays(self, order: list[int]) -> list[int]:
        lasts = np.array([block.last for block in self._blocks])
        live_at = self._live_at_checkpoints(lasts)
        reserved = np.array(self._reserved, np.int64).reshape(-1, 2)
        offsets, ends = np.zeros((2, len(order)), np.int64)
        for block in order:
            size, first, _ = self._blocks[block]
            born_since = np.arange(block - block % _CHECKPOINT, self._born_by_end[block])
            near = np.concatenate([live_at[block // _CHECKPOINT], born_since])
            near = near[(ends[near] > 0) & (lasts[near] >= first)]
            # With starts and ends sorted apart, a start above the previous end is exactly a free gap.
            starts = np.sort(np.concatenate([offsets[near], reserved[:, 0]]))
            floors = np.sort(np.concatenate([(self._floor,), ends[near], reserved[:, 1]]))
            gaps = starts - floors[:-1]
            (fitting,) = (gaps >= size).nonzero()
            offsets[block] = floors[fitting[gaps[fitting].argmin()]] if len(fitting) else floors[-1]
            ends[block] = offsets[block] + size
        return [*map(int, offsets)]
