"""Which bytes of a workspace are taken at any time in a run of layers, without listing who takes them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator


class TakenBytes:
    """Two lifetimes meet exactly when one holds the other's first layer, so a range is filed under both.

    The layers are the leaves of a binary tree. Each node keeps its ranges merged, as their edges in ascending order.
    """

    def __init__(self, layer_count: int) -> None:
        self._first_leaf = layer_count
        # By node: the ranges that are live in all of its layers, and those that are born in one of them.
        self._throughout: dict[int, list[int]] = defaultdict(list)
        self._born: dict[int, list[int]] = defaultdict(list)

    def add(self, start: int, end: int, first_layer: int, last_layer: int) -> None:
        """Takes [start, end) in these layers and those between."""
        for node in self._nodes_covering(first_layer, last_layer):
            _merge(self._throughout[node], start, end)
        for node in self._nodes_above(first_layer):
            _merge(self._born[node], start, end)

    def during(self, first_layer: int, last_layer: int) -> list[tuple[int, int]]:
        """Ranges in order of their starts. They may overlap."""
        found = [self._throughout[node] for node in self._nodes_above(first_layer)]
        found += (self._born[node] for node in self._nodes_covering(first_layer, last_layer))
        return sorted(taken for edges in found if edges for taken in zip(edges[::2], edges[1::2], strict=True))

    def _nodes_above(self, layer: int) -> Iterator[int]:
        node = self._first_leaf + layer
        while node:
            yield node
            node //= 2

    def _nodes_covering(self, first_layer: int, last_layer: int) -> Iterator[int]:
        low, high = self._first_leaf + first_layer, self._first_leaf + last_layer + 1
        while low < high:
            if low % 2:
                yield low
            if high % 2:
                yield high - 1
            low, high = (low + 1) // 2, high // 2


def _merge(edges: list[int], start: int, end: int) -> None:
    """An edge at an odd place lies inside a range that is already there, and is dropped."""
    low, high = bisect_left(edges, start), bisect_right(edges, end)
    edges[low:high] = [edge for edge, place in ((start, low), (end, high)) if place % 2 == 0]
