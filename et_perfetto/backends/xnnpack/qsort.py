"""The order in which each C library's `qsort` leaves equal items, which decides where XNNPACK's planner puts them.

GNU's is a merge sort, and keeps them as they are. Android's and Apple's are both Bentley and McIlroy's quicksort.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from ...model.assumptions import App

Item = TypeVar("Item")

# A longer run takes its pivot from nine items, not three.
_MOST_FOR_THREE_SAMPLES = 40
_SHORT_RUN = 7


def sorted_in(app: App, items: Sequence[Item], key: Callable[[Item], int]) -> list[Item]:
    """Ascending, as that app's C library has it."""
    if not app.is_on_a_phone:
        return sorted(items, key=key)
    sort = _Quicksort([(key(item), item) for item in items], app.is_apple)
    # Apple's gives up on a bad input at this depth, and Android's never. Real graphs do not get there.
    sort.run(0, len(items), depth=2 * (len(items).bit_length() - 1) * (1 if app.is_apple else 4))
    return [item for _, item in sort.pairs]


class _Quicksort(Generic[Item]):
    def __init__(self, pairs: list[tuple[int, Item]], is_apple: bool) -> None:
        self.pairs, self.is_apple = pairs, is_apple

    def run(self, start: int, end: int, depth: int) -> None:
        count = end - start
        if depth <= 0 or count < _SHORT_RUN or (self.is_apple and count == _SHORT_RUN):
            self._sort_stably(start, end)
            return
        self._swap(start, self._pivot(start, end))
        first_greater, equal_below, equal_above, has_moved = self._partition(start, end)
        # A run in which nothing moved is taken to be nearly sorted, and finished by insertion.
        if not has_moved and not self.is_apple:
            self._sort_stably(start, end)
            return
        less, greater = first_greater - start - equal_below, end - first_greater - equal_above
        self._swap_ends(start, first_greater, min(equal_below, less))
        self._swap_ends(first_greater, end, min(equal_above, greater))
        if has_moved or not self._insert(start, end, most_swaps=1 + count // 4):
            self.run(start, start + less, depth - 1)
            self.run(end - greater, end, depth - 1)

    def _pivot(self, start: int, end: int) -> int:
        count = end - start
        first, middle, last = start, start + count // 2, end - 1
        if count == _SHORT_RUN:
            return middle
        if count > _MOST_FOR_THREE_SAMPLES:
            step = count // 8
            first = self._median(first, first + step, first + 2 * step)
            middle = self._median(middle - step, middle, middle + step)
            last = self._median(last - 2 * step, last - step, last)
        return self._median(first, middle, last)

    def _median(self, first: int, second: int, third: int) -> int:
        a, b, c = (self.pairs[index][0] for index in (first, second, third))
        if a < b < c or (a >= b > c):
            return second
        return third if (a < c) == (a < b) else first

    def _partition(self, start: int, end: int) -> tuple[int, int, int, bool]:
        """Leaves equal, less, greater and equal items, the pivot among the first.

        Returns where the greater ones start, how many are equal at either end, and whether any was swapped.
        """
        pairs, pivot = self.pairs, self.pairs[start][0]
        low, high = start + 1, end - 1
        below, above, has_moved = 1, 0, False
        while True:
            while low <= high and pairs[low][0] <= pivot:
                if pairs[low][0] == pivot:
                    self._swap(start + below, low)
                    below, has_moved = below + 1, True
                low += 1
            while low <= high and pairs[high][0] >= pivot:
                if pairs[high][0] == pivot:
                    self._swap(high, end - 1 - above)
                    above, has_moved = above + 1, True
                high -= 1
            if low > high:
                return low, below, above, has_moved
            self._swap(low, high)
            low, high, has_moved = low + 1, high - 1, True

    def _insert(self, start: int, end: int, most_swaps: int) -> bool:
        """An insertion sort that stops, returning False, once it has made more swaps than that."""
        for position in range(start + 1, end):
            while position > start and self.pairs[position - 1][0] > self.pairs[position][0]:
                self._swap(position - 1, position)
                position, most_swaps = position - 1, most_swaps - 1
                if most_swaps < 0:
                    return False
        return True

    def _sort_stably(self, start: int, end: int) -> None:
        self.pairs[start:end] = sorted(self.pairs[start:end], key=lambda pair: pair[0])

    def _swap_ends(self, start: int, end: int, count: int) -> None:
        for offset in range(count):
            self._swap(start + offset, end - count + offset)

    def _swap(self, first: int, second: int) -> None:
        self.pairs[first], self.pairs[second] = self.pairs[second], self.pairs[first]
