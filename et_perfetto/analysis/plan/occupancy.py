"""Sweeps an arena's lifetimes for live bytes, the highest byte used, and conflicts."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from ... import limits
from ...model.capture import Conflict, Sample, Tensor
from .control_flow import exclusive


class Coverage:
    """The union of a changing set of byte ranges, as counts between sorted edges."""

    def __init__(self) -> None:
        self._edges = [-1]
        self._counts = [0]
        self.covered = 0

    @property
    def highest(self) -> int:
        return max(0, self._edges[-1])

    def _split(self, at: int) -> int:
        index = bisect_left(self._edges, at)
        if index == len(self._edges) or self._edges[index] != at:
            self._edges.insert(index, at)
            self._counts.insert(index, self._counts[index - 1])
        return index

    def change(self, start: int, end: int, by: int) -> None:
        edges, counts = self._edges, self._counts
        low, high = self._split(start), self._split(end)
        for index in range(low, high):
            before = counts[index]
            counts[index] += by
            if not before or not counts[index]:
                self.covered += by * (edges[index + 1] - edges[index])
        for index in (high, low):
            if counts[index] == counts[index - 1]:
                del edges[index], counts[index]


def sweep(tensors: Iterable[Tensor], steps: range) -> tuple[list[Sample], list[Conflict]]:
    """One sample per step. Every tensor needs an offset."""
    born: dict[int, list[tuple[int, int, Tensor]]] = defaultdict(list)
    dying: dict[int, list[tuple[int, int, Tensor]]] = defaultdict(list)
    for tensor in tensors:
        if tensor.size and tensor.offset is not None:
            extent = (tensor.offset, tensor.offset + tensor.size, tensor)
            born[tensor.first_step].append(extent)
            dying[tensor.last_step].append(extent)
    coverage = Coverage()
    live: dict[Tensor, tuple[int, int]] = {}
    samples: list[Sample] = []
    conflicts: list[Conflict] = []
    for step in steps:
        for start, end, tensor in born.get(step, ()):
            before = coverage.covered
            coverage.change(start, end, 1)
            if coverage.covered - before < tensor.size and len(conflicts) < limits.CONFLICTS_PER_ARENA:
                conflicts += _conflicts(tensor, start, end, live)
            live[tensor] = (start, end)
        samples.append(Sample(step, coverage.covered, coverage.highest, step if step >= 0 else None))
        for start, end, tensor in dying.get(step, ()):
            coverage.change(start, end, -1)
            del live[tensor]
    return samples, conflicts[: limits.CONFLICTS_PER_ARENA]


def _conflicts(tensor: Tensor, start: int, end: int, live: dict[Tensor, tuple[int, int]]) -> list[Conflict]:
    return [
        Conflict(
            tensor.first_step,
            other,
            tensor,
            min(end, other_end) - max(start, other_start),
            certain=not (tensor.ambiguous or other.ambiguous),
        )
        for other, (other_start, other_end) in live.items()
        if other_start < end and start < other_end and not exclusive(tensor.branch, other.branch)
    ]


def escapes(tensors: Iterable[Tensor], arena_size: int) -> list[Conflict]:
    return [
        Conflict(tensor.first_step, tensor, None, min(tensor.size, beyond), certain=True)
        for tensor in tensors
        if tensor.size and (beyond := (tensor.offset or 0) + tensor.size - arena_size) > 0
    ]


def summed(tensors: Iterable[Tensor], steps: range) -> list[Sample]:
    """One sample per step, for tensors whose offsets are unknown."""
    changes: dict[int, int] = defaultdict(int)
    for tensor in tensors:
        changes[tensor.first_step] += tensor.size
        changes[tensor.last_step + 1] -= tensor.size
    totals = accumulate(changes[step] for step in steps)
    return [Sample(step, live_bytes, None, step) for step, live_bytes in zip(steps, totals, strict=True)]
