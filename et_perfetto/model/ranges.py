"""The one interval structure."""

from bisect import bisect_left, bisect_right
from typing import Generic, TypeVar

T = TypeVar("T")


class RangeMap(Generic[T]):
    """Gives every byte from 0 up an item. Ranges are half open and not empty.

    `items[i]` holds from `edges[i]` to `edges[i + 1]`, and the last item has no end. A lookup is a
    binary search, and a change also moves the tail of both lists.
    """

    def __init__(self, default: T) -> None:
        self.edges = [-1]
        self.items = [default]

    def within(self, start: int, end: int) -> list[T]:
        """The items that hold any of these bytes, in order."""
        return self.items[bisect_right(self.edges, start) - 1 : bisect_left(self.edges, end)]

    def assign(self, start: int, end: int, item: T) -> list[T]:
        """Gives these bytes to `item`, and returns those that held them."""
        edges, items = self.edges, self.items
        low, high = bisect_right(edges, start) - 1, bisect_left(edges, end)
        displaced = items[low:high]
        # What reaches past either end keeps that part.
        if high == len(edges) or edges[high] != end:
            edges.insert(high, end)
            items.insert(high, displaced[-1])
        low += edges[low] != start
        edges[low:high], items[low:high] = (start,), (item,)
        return displaced

    def pieces(self, start: int, end: int) -> range:
        """The indexes into `items` that cover exactly these bytes, for changing them one by one."""
        return range(self._split(start), self._split(end))

    def merge_ends(self, pieces: range) -> None:
        """Joins the first and last of `pieces` to their outer neighbours, where the items are equal."""
        for index in (pieces.stop, pieces.start):
            if self.items[index] == self.items[index - 1]:
                del self.edges[index], self.items[index]

    def _split(self, at: int) -> int:
        index = bisect_left(self.edges, at)
        if index == len(self.edges) or self.edges[index] != at:
            self.edges.insert(index, at)
            self.items.insert(index, self.items[index - 1])
        return index
