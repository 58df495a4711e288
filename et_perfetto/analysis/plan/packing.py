"""Places blocks with known lifetimes in as few bytes as it can."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.arrays import Integers

# Trying further orders stops once a packing is this close to the bound.
_CLOSE_ENOUGH = 1.001
# It also stops after comparing this many pairs of blocks, which keeps huge plans to one or two orders.
_PAIR_BUDGET = 100_000_000
# Small plans can afford to revise their orders, up to this many times and this many blocks placed.
_MOST_REVISIONS = 100
_REVISION_BUDGET = 20_000
_CHECKPOINT = 64


class Block(NamedTuple):
    """Live from `first` to `last`, both included. `size` is already aligned."""

    size: int
    first: int
    last: int


class Packing(NamedTuple):
    """An offset for each block, in their order, and the bytes that they take."""

    offsets: list[int]
    size: int


def pack(blocks: Sequence[Block], reserved: Iterable[tuple[int, int]] = ()) -> Packing:
    """Best fit in several orders. The result depends only on the arguments.

    No block takes any of the `reserved` (start, end) byte ranges, and the size covers them.
    A block may start where one of them ends, so their ends must be aligned as the sizes are.
    """
    taken = sorted((start, end) for start, end in reserved if start < end)
    floor = max((end for _, end in taken), default=0)
    if not blocks:
        return Packing([], floor)
    table = np.array(blocks, np.int64)
    by_birth = np.argsort(table[:, 1], kind="stable")
    sizes, firsts, lasts = np.ascontiguousarray(table[by_birth].T)
    neighbours = _Neighbours(firsts, lasts)
    bound = max(floor, _lower_bound(sizes, firsts, lasts))
    best: tuple[int, Integers] | None = None
    orders = deque(_orders(sizes, firsts, lasts))
    for _ in range(len(orders) + min(_MOST_REVISIONS, _REVISION_BUDGET // len(blocks))):
        order = orders.popleft()
        offsets = _best_fit(order, sizes, neighbours, np.array(taken, np.int64).reshape(-1, 2))
        size = max(floor, int((offsets + sizes).max()))
        if best is None or size < best[0]:
            best = (size, offsets)
        if best[0] <= bound * _CLOSE_ENOUGH or neighbours.pairs > _PAIR_BUDGET:
            break
        orders.append(_promoted(order, offsets + sizes > bound))
    assert best is not None
    return Packing(best[1][np.argsort(by_birth)].tolist(), best[0])


def _lower_bound(sizes: Integers, firsts: Integers, lasts: Integers) -> int:
    changes = np.concatenate([-sizes, sizes])
    return int(np.cumsum(changes[np.argsort(np.concatenate([lasts + 1, firsts]), kind="stable")]).max())


def _orders(sizes: Integers, firsts: Integers, lasts: Integers) -> Iterator[Integers]:
    durations = lasts - firsts + 1
    # Blocks that are always live go at the bottom, where they split no gap.
    transient = durations < lasts.max() - firsts.min() + 1
    yield np.lexsort((-durations, -sizes, transient))
    yield np.lexsort((-sizes, -sizes.astype(float) * durations, transient))
    yield np.lexsort((-sizes, -durations, transient))
    yield np.lexsort((-sizes, firsts, transient))
    yield np.lexsort((-sizes, -lasts, transient))


def _promoted(order: Integers, sticks_out: NDArray[np.bool_]) -> Integers:
    """The same order, with the blocks that ended above the bound placed much earlier."""
    turns = np.arange(len(order))
    return order[np.argsort(np.where(sticks_out[order], turns / 4 - 0.5, turns), kind="stable")]


class _Neighbours:
    """Finds the blocks whose lifetimes meet one block's, among blocks sorted by birth."""

    def __init__(self, firsts: Integers, lasts: Integers) -> None:
        self._firsts = firsts.tolist()
        self._lasts = lasts
        self._indexes = np.arange(len(firsts))
        self._born_by_end = np.searchsorted(firsts, lasts, "right").tolist()
        self._live_at_checkpoint = []
        live = self._indexes[:0]
        for start in range(0, len(firsts), _CHECKPOINT):
            live = live[lasts[live] >= firsts[start]]
            self._live_at_checkpoint.append(live)
            live = np.concatenate([live, self._indexes[start : start + _CHECKPOINT]])
        self.pairs = 0

    def placed(self, block: int, offsets: Integers) -> Integers:
        checkpoint = block // _CHECKPOINT
        born_since = self._indexes[checkpoint * _CHECKPOINT : self._born_by_end[block]]
        near = np.concatenate([self._live_at_checkpoint[checkpoint], born_since])
        self.pairs += len(near)
        return np.compress((offsets[near] >= 0) & (self._lasts[near] >= self._firsts[block]), near)


def _best_fit(order: Integers, sizes: Integers, neighbours: _Neighbours, reserved: Integers) -> Integers:
    offsets = np.full(len(sizes), -1, np.int64)
    ends = np.zeros(len(sizes), np.int64)
    for block, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        near = neighbours.placed(block, offsets)
        offset = 0
        if size:
            # With starts and ends sorted apart, a start above the previous end is exactly a free gap.
            starts = np.sort(np.concatenate([offsets[near], reserved[:, 0]]))
            floors = np.sort(np.concatenate([(0,), ends[near], reserved[:, 1]]))
            gaps = starts - floors[:-1]
            (fitting,) = (gaps >= size).nonzero()
            offset = int(floors[fitting[gaps[fitting].argmin()]] if len(fitting) else floors[-1])
        offsets[block], ends[block] = offset, offset + size
    return offsets
