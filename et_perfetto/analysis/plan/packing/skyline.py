"""Fills an arena from the bottom up, in about n log n time however many blocks are live together.

The tops of the placed blocks form a skyline over the steps. A valley in it takes a long block whose
life lies within the valley. If there is none, the valley is given up and rises to its lower side.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .blocks import Block, Reserved

# How many blocks of about the same length compete for a valley.
_CANDIDATES = 16


class _Ledge(NamedTuple):
    """A flat stretch of the skyline."""

    height: float
    first: int
    last: int


class _Waiting:
    """The blocks that have no place yet, on shelves by the power of two of their length."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        # The latest birth comes first, so that most blocks leave from the end of their list.
        shelves: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for index, (_, first, last) in enumerate(blocks):
            shelves[(last - first).bit_length()].append((-first, last, index))
        # Each shelf comes with the least that `last - first` can be on it.
        self._shelves = [(2**power // 2, sorted(shelves[power])) for power in sorted(shelves, reverse=True)]

    def take(self, valley: _Ledge) -> int | None:
        """Removes the longest block that it finds within the valley, and of those the largest."""
        _, start, end = valley
        for shortest, shelf in self._shelves:
            if start + shortest > end or not shelf:
                continue
            stop = bisect_right(shelf, (-start, math.inf))
            best, best_merit = None, (-1, 0)
            for position in range(stop - 1, max(stop - _CANDIDATES, 0) - 1, -1):
                size, first, last = self._blocks[shelf[position][-1]]
                if first + shortest > end:
                    break
                if last <= end and (last - first, size) > best_merit:
                    best, best_merit = position, (last - first, size)
            if best is not None:
                return shelf.pop(best)[-1]
        return None


def place(blocks: Sequence[Block], floor: int, reserved: Reserved) -> list[int]:
    """An offset for each block."""
    offsets = [0] * len(blocks)
    waiting = _Waiting(blocks)
    ground = _Ledge(floor, min(block.first for block in blocks), max(block.last for block in blocks))
    # The skyline between two walls, as two stacks that meet at the level in hand. `before` only descends.
    wall = _Ledge(math.inf, 0, 0)
    before, after = [wall], [wall, ground]
    unplaced = len(blocks)
    while unplaced:
        level = after.pop()
        if after[-1].height == level.height:
            after[-1] = _Ledge(level.height, level.first, after[-1].last)
        elif before[-1].height <= level.height:
            after += (level, before.pop())
        elif after[-1].height < level.height:
            before.append(level)
        elif (index := waiting.take(level)) is None:
            after.append(_Ledge(min(before[-1].height, after[-1].height), level.first, level.last))
        else:
            size, first, last = blocks[index]
            offsets[index] = reserved.first_fit(int(level.height), size)
            unplaced -= 1
            if last < level.last:
                after.append(_Ledge(level.height, last + 1, level.last))
            after.append(_Ledge(offsets[index] + size, first, last))
            if first > level.first:
                after.append(_Ledge(level.height, level.first, first - 1))
    return offsets
