"""Sweeps an arena's lifetimes for live bytes and the highest byte used."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from ...model.capture import Sample, Tensor
from ...model.ranges import RangeMap


class _Coverage:
    """The union of a changing set of byte ranges."""

    def __init__(self) -> None:
        self._counts = RangeMap(0)
        self.covered = 0

    @property
    def highest(self) -> int:
        return max(0, self._counts.edges[-1])

    def change(self, start: int, end: int, by: int) -> None:
        edges, counts = self._counts.edges, self._counts.items
        pieces = self._counts.pieces(start, end)
        for index in pieces:
            before = counts[index]
            counts[index] += by
            if not before or not counts[index]:
                self.covered += by * (edges[index + 1] - edges[index])
        self._counts.merge_ends(pieces)


Extents = dict[int, list[tuple[int, int]]]


def _sweep_apart(born: Extents, dying: Extents, steps: range) -> list[Sample] | None:
    """The usual case, in which no two live tensors share a byte, and a sum will do. None for any other."""
    starts: list[int] = []
    # One ahead of `starts`, so that the last is always the highest byte used.
    ends = [0]
    live_bytes, samples = 0, []
    for step in steps:
        for start, end in born.get(step, ()):
            index = bisect_left(starts, start)
            if ends[index] > start or (index < len(starts) and starts[index] < end):
                return None
            starts.insert(index, start)
            ends.insert(index + 1, end)
            live_bytes += end - start
        samples.append(Sample(step, live_bytes, ends[-1], step if step >= 0 else None))
        for start, end in dying.get(step, ()):
            index = bisect_left(starts, start)
            del starts[index], ends[index + 1]
            live_bytes -= end - start
    return samples


def sweep(tensors: Iterable[Tensor], steps: range) -> list[Sample]:
    """One sample per step. Every tensor needs an offset."""
    born: Extents = defaultdict(list)
    dying: Extents = defaultdict(list)
    for tensor in tensors:
        if tensor.size and tensor.offset is not None:
            extent = (tensor.offset, tensor.offset + tensor.size)
            born[tensor.first_step].append(extent)
            dying[tensor.last_step].append(extent)
    if (samples := _sweep_apart(born, dying, steps)) is not None:
        return samples
    coverage = _Coverage()
    samples = []
    for step in steps:
        for start, end in born.get(step, ()):
            coverage.change(start, end, 1)
        samples.append(Sample(step, coverage.covered, coverage.highest, step if step >= 0 else None))
        for start, end in dying.get(step, ()):
            coverage.change(start, end, -1)
    return samples


def summed(tensors: Iterable[Tensor], steps: range) -> list[Sample]:
    """One sample per step, for tensors whose offsets are unknown."""
    changes: dict[int, int] = defaultdict(int)
    for tensor in tensors:
        changes[tensor.first_step] += tensor.size
        changes[tensor.last_step + 1] -= tensor.size
    totals = accumulate(changes[step] for step in steps)
    return [Sample(step, live_bytes, None, step) for step, live_bytes in zip(steps, totals, strict=True)]
