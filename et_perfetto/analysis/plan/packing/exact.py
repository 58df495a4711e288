"""Searches all packings of a few blocks, by branch and bound.

Any packing stays valid when its blocks sink as far as they can. So it is enough to try the orders in
which each block, dropped on those before it, lands no lower than the previous one.
"""

from collections.abc import Sequence

from .blocks import Block, Reserved


class ExactSearch:
    """Looks for packings smaller than `to_beat`, until one is within `goal` or `branches` are spent."""

    def __init__(self, blocks: Sequence[Block], reserved: Reserved, goal: int, to_beat: int, branches: int) -> None:
        self._blocks, self._reserved, self._goal, self._to_beat = blocks, reserved, goal, to_beat
        self.branches = branches
        self._steps = max(block.last for block in blocks) + 1
        self._offsets = [0] * len(blocks)
        self._best: list[int] | None = None

    def run(self, floor: int) -> list[int] | None:
        """The offsets of the best that it found."""
        landings = {index: self._reserved.first_fit(floor, block.size) for index, block in enumerate(self._blocks)}
        self._branch(landings, (floor, -1), floor)
        return self._best

    def _branch(self, landings: dict[int, int], previous: tuple[int, int], height: int) -> None:
        """`landings` has where each unplaced block would land. `previous` is the last offset and block placed."""
        if not landings:
            self._best, self._to_beat = self._offsets.copy(), height
            return
        self.branches -= 1
        blocks = self._blocks
        bound = max(height, self._bound(landings, previous[0]))
        # To go on above room that holds a whole block is never better than to put that block there.
        ceiling = min(offset + blocks[index].size for index, offset in landings.items())
        for offset, index in sorted((offset, index) for index, offset in landings.items()):
            if offset >= ceiling or bound >= self._to_beat or self._to_beat <= self._goal or self.branches <= 0:
                return
            if (offset, index) > previous:
                self._offsets[index] = offset
                end = offset + blocks[index].size
                self._branch(self._landings_after(landings, index, end), (offset, index), max(height, end))

    def _landings_after(self, landings: dict[int, int], placed: int, end: int) -> dict[int, int]:
        _, born, dies = self._blocks[placed]
        after = landings.copy()
        del after[placed]
        for index, offset in after.items():
            size, first, last = self._blocks[index]
            if first <= dies and born <= last and offset < end:
                after[index] = self._reserved.first_fit(end, size)
        return after

    def _bound(self, landings: dict[int, int], level: int) -> int:
        """At each step, the unplaced blocks must stack up, none below its landing or `level`."""
        heights = [level] * self._steps
        for index in sorted(landings, key=landings.__getitem__):
            size, first, last = self._blocks[index]
            landing = landings[index]
            for step in range(first, last + 1):
                heights[step] = (heights[step] if heights[step] > landing else landing) + size
        return max(heights)
