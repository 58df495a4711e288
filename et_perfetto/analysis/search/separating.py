"""Gives results their own bytes again where an arena has room, so that few kernels work in place."""

from collections.abc import Sequence

import numpy as np

from ...model.arrays import Integers
from .lifetimes import Lifetimes, Takeover

# How many pairs of buffers may be compared. In a huge method, the later results stay in place.
_BUDGET = 50_000_000


class Occupancy:
    """Where and when the buffers of one arena lie. By buffer of the problem; those of other arenas have size 0."""

    def __init__(self, offsets: Integers, sizes: Integers, lifetimes: Lifetimes) -> None:
        self.offsets = offsets
        self._sizes = sizes
        self._firsts = lifetimes.firsts
        self._lasts = np.where(sizes > 0, lifetimes.lasts, -1)

    def separate(self, overwrites: Sequence[Takeover], reserved: Sequence[tuple[int, int]], top: int) -> list[Takeover]:
        """Moves operands from under their results, to below `top`. Returns the overwrites that remain."""
        walls = np.array([*reserved, (top, top)], np.int64)
        # By result, the buffers that lie on one another up to it.
        chains: dict[int, list[int]] = {}
        remaining = []
        for tried, overwrite in enumerate(overwrites):
            chain = chains.pop(overwrite.operand, [overwrite.operand])
            offset = self.free_offset(chain, walls) if tried * len(self.offsets) < _BUDGET else None
            if offset is None:
                chain.append(overwrite.result)
                chains[overwrite.result] = chain
                remaining.append(overwrite)
            else:
                self.offsets[chain] = offset
        return remaining

    def free_offset(self, chain: list[int], walls: Integers) -> int | None:
        """Where buffers that lie on one another in turn have room, outside these (start, end) ranges."""
        meets = (self._firsts <= self._lasts[chain[-1]]) & (self._lasts >= self._firsts[chain[0]])
        offsets = self.offsets[meets]
        starts = np.sort(np.concatenate([offsets, walls[:, 0]]))
        floors = np.sort(np.concatenate([[0], offsets + self._sizes[meets], walls[:, 1]]))[:-1]
        # With starts and ends sorted apart, a start above the previous end is exactly a free gap.
        fitting = np.flatnonzero(starts - floors >= self._sizes[chain[0]])
        return int(floors[fitting[0]]) if len(fitting) else None
