"""What the packer works on."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple


class Block(NamedTuple):
    """Live from `first` to `last`, both included. `size` is already aligned."""

    size: int
    first: int
    last: int


class Packing(NamedTuple):
    """An offset for each block, in their order, and the bytes that they take."""

    offsets: list[int]
    size: int


class Reserved:
    """Byte ranges that no block may take, sorted and joined where they touch."""

    def __init__(self, ranges: Iterable[tuple[int, int]]) -> None:
        self.ranges: list[tuple[int, int]] = []
        for start, end in sorted(ranges):
            if self.ranges and start <= self.ranges[-1][1]:
                self.ranges[-1] = (self.ranges[-1][0], max(end, self.ranges[-1][1]))
            elif start < end:
                self.ranges.append((start, end))
        self._ends = [end for _, end in self.ranges]
        self.end = max(self._ends, default=0)

    def first_fit(self, offset: int, size: int) -> int:
        """The lowest place from `offset` up with `size` free bytes."""
        if offset >= self.end:
            return offset
        for index in range(bisect_right(self._ends, offset), len(self.ranges)):
            start, end = self.ranges[index]
            if offset + size <= start:
                break
            offset = end
        return offset

    def end_of_free(self, offset: int, size: int) -> int:
        """Where `size` free bytes from `offset` up end, if they may be in pieces."""
        end = offset + size
        for start, stop in self.ranges[bisect_right(self._ends, offset) :]:
            if start >= end:
                break
            end += stop - max(start, offset)
        return end


def in_fewest_steps(by_birth: Sequence[Block]) -> list[Block]:
    """The same blocks meet, but only the steps between a birth and the next death are kept."""
    deaths = sorted(block.last for block in by_birth)
    kept: list[int] = []
    for block in by_birth:
        if not kept or block.first > kept[-1]:
            kept.append(deaths[bisect_left(deaths, block.first)])
    return [Block(size, bisect_left(kept, first), bisect_right(kept, last) - 1) for size, first, last in by_birth]


def peak(blocks: Sequence[Block]) -> int:
    """The most bytes that are live at once."""
    changes: dict[int, int] = defaultdict(int)
    for size, first, last in blocks:
        changes[first] += size
        changes[last + 1] -= size
    return max(accumulate(changes[step] for step in sorted(changes)))


def top(blocks: Sequence[Block], offsets: Sequence[int]) -> int:
    """The end of the highest block."""
    return max(offset + block.size for block, offset in zip(blocks, offsets, strict=True))
