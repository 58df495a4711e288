"""Chooses which ways of packing to try on each part, and when to stop."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from . import best_fit, exact, parts, skyline
from .blocks import Block, Packing, Reserved, in_fewest_steps, peak, top
from .parts import Part

# Every part may try this many orders, unless it is huge. Work is in the units of `best_fit`.
_GRANTED_ORDERS = 6
_MOST_GRANTED_WORK = 9_000_000
# All further tries, of all parts, come out of this.
_ALLOWANCE = 120_000
_MOST_ORDERS = 100
# For each block of the part.
_WORK_PER_BRANCH = 20
# Up to this many blocks are searched to the end, which the limit only guards.
_SOLVED_BLOCKS = 10
_MOST_BRANCHES = 50_000
# Up to this many are searched while the allowance lasts.
_SEARCHED_BLOCKS = 40


def pack(blocks: Sequence[Block], reserved: Iterable[tuple[int, int]] = ()) -> Packing:
    """The result depends only on the arguments. For up to ten blocks, it is the smallest there is.

    No block takes any of the `reserved` (start, end) byte ranges, and the size covers them.
    A block may start where one of them ends, so their ends must be aligned as the sizes are.
    """
    taken = Reserved(reserved)
    offsets, unsolved = parts.split(blocks, taken)
    bounds = [taken.end_of_free(part.floor, peak(part.blocks)) for part in unsolved]
    # Blocks in parts are still at offset 0, so they cannot raise this too far.
    packer = _Packer(taken, goal=max(taken.end, top(blocks, offsets) if blocks else 0, *bounds))
    # The fullest parts are the likeliest to raise the goal, which makes the others easier.
    for number in sorted(range(len(unsolved)), key=lambda number: -bounds[number]):
        part = unsolved[number]
        for index, offset in zip(part.indexes, packer.solve(part), strict=True):
            offsets[index] = offset
    return Packing(offsets, packer.goal)


class _Packer:
    """Packs parts within `goal`, the size that the arena needs anyway, and raises it when it cannot."""

    def __init__(self, reserved: Reserved, goal: int) -> None:
        self.goal = goal
        self._reserved = reserved
        self._allowance = _ALLOWANCE
        # A model's layers repeat.
        self._solved: dict[tuple[int, tuple[Block, ...]], list[int]] = {}

    def solve(self, part: Part) -> list[int]:
        key = (part.floor, part.blocks)
        if key not in self._solved:
            self._solved[key] = self._best_offsets(part)
            self.goal = max(self.goal, top(part.blocks, self._solved[key]))
        return self._solved[key]

    def _best_offsets(self, part: Part) -> list[int]:
        tries = []
        for offsets in self._tries(part):
            size = top(part.blocks, offsets)
            if size <= self.goal:
                return offsets
            tries.append((size, offsets))
        size, offsets = min(tries)
        return self._searched(part, size) or offsets

    def _tries(self, part: Part) -> Iterator[list[int]]:
        """Packings of the part, the most promising first."""
        blocks = part.blocks
        forwards = in_fewest_steps(blocks)
        yield skyline.place(forwards, part.floor, self._reserved)
        backwards = [Block(size, -last, -first) for size, first, last in forwards]
        yield skyline.place(backwards, part.floor, self._reserved)
        fit = best_fit.BestFit(blocks, part.floor, self._reserved)
        first_orders = best_fit.orders(blocks)
        revised: deque[list[int]] = deque()
        granted = min(_GRANTED_ORDERS, _MOST_GRANTED_WORK // fit.work)
        for turn in range(_MOST_ORDERS if len(blocks) > _SOLVED_BLOCKS else granted):
            if turn >= granted:
                if fit.work > self._allowance:
                    return
                self._allowance -= fit.work
            order = next(first_orders, None) or revised.popleft()
            offsets = fit.place(order)
            yield offsets
            sticks_out = [offset + block.size > self.goal for block, offset in zip(blocks, offsets, strict=True)]
            revised.append(best_fit.promoted(order, sticks_out))

    def _searched(self, part: Part, to_beat: int) -> list[int] | None:
        count = len(part.blocks)
        if count > _SEARCHED_BLOCKS:
            return None
        branches = _MOST_BRANCHES if count <= _SOLVED_BLOCKS else self._allowance // (_WORK_PER_BRANCH * count)
        search = exact.ExactSearch(in_fewest_steps(part.blocks), self._reserved, self.goal, to_beat, branches)
        offsets = search.run(part.floor)
        self._allowance -= (branches - search.branches) * _WORK_PER_BRANCH * count
        return offsets
