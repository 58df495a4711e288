"""Searches for the regions to run in pieces, and for how many pieces."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .. import progress
from . import grids, pieces, regions
from .flow import Flow, Operation
from .grids import Grid, Tiling
from .regions import Region, RegionFinder
from .weighing import Draft, Scales, Weighed

# Halos and further calls may add this share to a method's work.
_MOST_EXTRA_COST = 0.06
# A smaller share of the peak is not worth more instructions.
_LEAST_GAIN = 0.01
# The search ends after so many sizes of tensor in a row that gain nothing.
_PATIENCE = 3
_MOST_HALVINGS = 7


class Split(NamedTuple):
    """A region of a method, and the operations that run it in pieces."""

    method: str
    region: Region
    tiling: Tiling
    operations: list[Operation]


class SplitDraft(NamedTuple):
    """A program with these splits."""

    splits: list[Split]
    weighed: Weighed


class SplitSearch:
    """Tensors are split from the largest down, all of one size together, since a repeated block gains only so."""

    def __init__(self, scales: Scales, start: Draft) -> None:
        self._scales, self._start = scales, start
        self._finders = {name: RegionFinder(flow) for name, flow in start.flows.items()}
        self._budgets = {
            name: grids.whole_cost(flow.operations) * _MOST_EXTRA_COST for name, flow in start.flows.items()
        }
        self._tried: dict[frozenset[tuple[Region, Grid]], SplitDraft | None] = {}
        self._splits: dict[tuple[Region, int], Split | None] = {}
        self._unsplit = SplitDraft([], scales.weigh(start))

    def best(self) -> SplitDraft:
        """The one with the fewest instructions, of those whose running peak is near the lowest."""
        self._search(coarse_too=False)
        return self._pruned(self._simplest())

    def ladder(self) -> list[SplitDraft]:
        """Each has more instructions than the one before, and a lower running peak."""
        self._search(coarse_too=True)
        rungs = [self._unsplit]
        for each in sorted(filter(None, self._tried.values()), key=lambda each: each.weighed.instruction_count):
            if each.weighed.running_peak < rungs[-1].weighed.running_peak:
                rungs.append(each)
        return rungs[1:]

    def _simplest(self) -> SplitDraft:
        drafts = [self._unsplit, *filter(None, self._tried.values())]
        lowest = min(each.weighed.running_peak for each in drafts)
        near = (each for each in drafts if each.weighed.running_peak <= lowest * (1 + _LEAST_GAIN))
        return min(near, key=lambda each: each.weighed.instruction_count)

    def _search(self, coarse_too: bool) -> None:
        sizes = sorted({size for finder in self._finders.values() for size in finder.sizes()}, reverse=True)
        lowest, idle = self._unsplit.weighed.running_peak, 0
        chosen: list[tuple[str, Region]] = []
        for size, next_size in zip(sizes, [*sizes[1:], 0], strict=False):
            if idle == _PATIENCE or size < lowest * _LEAST_GAIN:
                return
            chosen = self._regions(size, chosen)
            # Pieces that are larger than what stays whole cannot give the lowest peak.
            limits = (size >> halvings for halvings in range(1, _MOST_HALVINGS))
            peaks = self._peaks(
                chosen, [each for each in limits if each and (coarse_too or each <= max(next_size, size // 8))]
            )
            reached = min(peaks, default=lowest)
            idle = 0 if reached < lowest * (1 - _LEAST_GAIN) else idle + 1
            lowest = min(lowest, reached)

    def _regions(self, size: int, earlier: list[tuple[str, Region]]) -> list[tuple[str, Region]]:
        """Where a region has grown past what can be split, or split cheaply, the earlier ones inside it stay."""
        found = [(name, region) for name, finder in self._finders.items() for region in finder.regions(size)]
        found = [(name, region) for name, region in found if self._split(name, region, region.largest // 2)]
        taken = {operation for _, region in found for operation in region.operations}
        return found + [(name, region) for name, region in earlier if taken.isdisjoint(region.operations)]

    def _peaks(self, chosen: list[tuple[str, Region]], limits: list[int]) -> Iterator[int]:
        """For ever smaller pieces, as long as those help."""
        last = None
        for limit in limits:
            progress.report("Splitting", 0, 0)
            splits = [split for name, region in chosen if (split := self._split(name, region, limit))]
            if (draft := self._weigh(splits)) is None:
                return
            peak = draft.weighed.running_peak
            yield peak
            if last is not None and peak > last * (1 - _LEAST_GAIN):
                return
            last = peak

    def _split(self, name: str, region: Region, limit: int) -> Split | None:
        """With larger pieces, if those that were asked for cost too much."""
        if limit >= region.largest or not limit:
            return None
        if (region, limit) not in self._splits:
            flow = self._start.flows[name]
            tiling = grids.tiling(region, limit)
            operations = tiling and pieces.operations_for(region, tiling, flow.arenas)
            if tiling and operations and tiling.extra_cost <= self._budgets[name]:
                is_in_the_way = regions.replaced(flow, {region: []}) is None
                self._splits[region, limit] = None if is_in_the_way else Split(name, region, tiling, operations)
            else:
                self._splits[region, limit] = self._split(name, region, limit * 2) if tiling else None
        return self._splits[region, limit]

    def _weigh(self, splits: list[Split]) -> SplitDraft | None:
        key = frozenset((each.region, each.tiling.grid) for each in splits)
        if key not in self._tried and (flows := self._flows(splits)):
            self._tried[key] = SplitDraft(splits, self._scales.weigh(self._start._replace(flows=flows)))
        return self._tried.setdefault(key, None)

    def _flows(self, splits: list[Split]) -> Mapping[str, Flow] | None:
        flows = dict(self._start.flows)
        for name in dict.fromkeys(each.method for each in splits):
            own = [each for each in splits if each.method == name]
            if sum(each.tiling.extra_cost for each in own) > self._budgets[name]:
                return None
            if (flow := regions.replaced(flows[name], {each.region: each.operations for each in own})) is None:
                return None
            flows[name] = flow
        return flows

    def _pruned(self, draft: SplitDraft) -> SplitDraft:
        """Without each kind of region that gains next to nothing."""
        lowest = draft.weighed.running_peak
        kinds = list(dict.fromkeys(each.region.kind for each in draft.splits))
        for kind in kinds if len(kinds) > 1 else ():
            fewer = self._weigh([each for each in draft.splits if each.region.kind != kind])
            if fewer and fewer.weighed.running_peak <= lowest * (1 + _LEAST_GAIN / 4):
                draft, lowest = fewer, min(lowest, fewer.weighed.running_peak)
        return draft
