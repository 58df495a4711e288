"""Searches for the regions to run in pieces, and for how many pieces."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .. import progress
from . import grids, pieces, regions
from .flow import Flow, Operation
from .grids import Grid, Tiling
from .regions import RegionFinder, SplitRegion
from .weighing import Draft, Scales, Weighed

# Halos and further calls may add this share to a method's work. Pieces that fit the caches win some of it back.
_MOST_EXTRA_COST = 0.07
# A smaller share of the peak is not worth more instructions.
_LEAST_GAIN = 0.01
# The search ends after so many sizes of tensor in a row that gain nothing.
_PATIENCE = 3
_MOST_HALVINGS = 7
# Sizes this near, such as those of an image with and without its padding, count as one.
_NEARLY = 0.88

# By method.
_Chosen = Mapping[str, list[SplitRegion]]


class Split(NamedTuple):
    """A region of a method, and its pieces."""

    method: str
    region: SplitRegion
    grid: Grid


class SplitDraft(NamedTuple):
    """A program with these splits."""

    splits: tuple[Split, ...]
    weighed: Weighed


class SplitSearch:
    """Tensors are split from the largest down, all of one size together, since a repeated block gains only so."""

    def __init__(self, scales: Scales, start: Draft) -> None:
        self._scales, self._start = scales, start
        self._finders = {name: RegionFinder(flow) for name, flow in start.flows.items()}
        self._budgets = {
            name: grids.whole_cost(each.operations) * _MOST_EXTRA_COST for name, each in start.flows.items()
        }
        self._unsplit = SplitDraft((), scales.weigh(start))
        self._tried: dict[tuple[Split, ...], SplitDraft | None] = {(): self._unsplit}
        self._tilings: dict[tuple[str, int], Tiling | None] = {}
        self._bodies: dict[Split, list[Operation] | None] = {}

    def best(self) -> SplitDraft:
        """The one with the fewest instructions, of those whose running peak is near the lowest."""
        self._search(coarse_too=False)
        return self._pruned(self._simplest())

    def first_guess(self) -> SplitDraft:
        """As `best`, but with one size of piece for each size of tensor."""
        self._search(coarse_too=False, most_limits=1)
        return self._simplest()

    def _simplest(self) -> SplitDraft:
        drafts = self._by_instructions()
        lowest = min(each.weighed.running_peak for each in drafts)
        return next(each for each in drafts if each.weighed.running_peak <= lowest * (1 + _LEAST_GAIN))

    def ladder(self) -> list[SplitDraft]:
        """Each has more instructions than the one before, and a lower running peak."""
        self._search(coarse_too=True)
        rungs = [self._unsplit]
        for each in self._by_instructions():
            if each.weighed.running_peak < rungs[-1].weighed.running_peak:
                rungs.append(each)
        return rungs[1:]

    def _by_instructions(self) -> list[SplitDraft]:
        return sorted(filter(None, self._tried.values()), key=lambda each: each.weighed.instruction_count)

    def _search(self, coarse_too: bool, most_limits: int = _MOST_HALVINGS) -> None:
        sizes = _levels({size for finder in self._finders.values() for size in finder.sizes()})
        lowest, idle = self._unsplit.weighed.running_peak, 0
        chosen: _Chosen = {name: [] for name in self._finders}
        for size, next_size in zip(sizes, [*sizes[1:], 0], strict=False):
            if idle == _PATIENCE or size < lowest * _LEAST_GAIN:
                return
            grown = {name: self._regions(name, size, earlier) for name, earlier in chosen.items()}
            # Pieces that are larger than what stays whole cannot give the lowest peak.
            coarsest = size if coarse_too else max(next_size, size // 8)
            limits = [limit for halvings in range(1, _MOST_HALVINGS) if 0 < (limit := size >> halvings) <= coarsest]
            reached = min(self._peaks(grown, limits[:most_limits]), default=lowest) if grown != chosen else lowest
            idle = 0 if reached < lowest * (1 - _LEAST_GAIN) else idle + 1
            lowest, chosen = min(lowest, reached), grown

    def _regions(self, name: str, size: int, earlier: list[SplitRegion]) -> list[SplitRegion]:
        """Where a region has grown past what can be split cheaply, the earlier ones inside it stay."""
        found = list(self._finders[name].regions(size))
        tilings = {region: tiling for region in found if (tiling := self._tiling(region, size * 2 // 3))}
        spent: dict[str, int] = {}
        for region, tiling in tilings.items():
            spent[region.kind] = spent.get(region.kind, 0) + tiling.extra_cost
        cheap = [each for each in tilings if spent[each.kind] <= self._budgets[name] and tilings[each].largest < size]
        taken = {operation for region in cheap for operation in region.operations}
        return cheap + [region for region in earlier if taken.isdisjoint(region.operations)]

    def _tiling(self, region: SplitRegion, limit: int) -> Tiling | None:
        if (region.kind, limit) not in self._tilings:
            self._tilings[region.kind, limit] = grids.tiling(region, limit) if limit else None
        return self._tilings[region.kind, limit]

    def _peaks(self, chosen: _Chosen, limits: list[int]) -> Iterator[int]:
        """For ever smaller pieces, as long as those help."""
        last = None
        for limit in limits:
            progress.report("Splitting", 0, 0)
            splits = (split for name, own in chosen.items() for split in self._affordable(name, own, limit))
            if (draft := self._weigh(tuple(filter(self._body, splits)))) is None:
                return
            peak = draft.weighed.running_peak
            yield peak
            if limit < peak * _LEAST_GAIN or (last is not None and peak > last * (1 - _LEAST_GAIN)):
                return
            last = peak

    def _affordable(self, name: str, chosen: list[SplitRegion], limit: int) -> list[Split]:
        """While a method's splits cost too much together, the dearest kind of region gets larger pieces."""
        limits = {region.kind: limit for region in chosen}
        while True:
            tilings = {region: tiling for region in chosen if (tiling := self._tiling(region, limits[region.kind]))}
            if sum(each.extra_cost for each in tilings.values()) <= self._budgets[name]:
                return [Split(name, region, tiling.grid) for region, tiling in tilings.items()]
            limits[max(tilings, key=lambda region: tilings[region].extra_cost).kind] *= 2

    def _body(self, split: Split) -> list[Operation] | None:
        if split not in self._bodies:
            flow = self._start.flows[split.method]
            is_free = regions.replaced(flow, {split.region: []}) is not None
            self._bodies[split] = pieces.operations_for(split.region, split.grid, flow.arenas) if is_free else None
        return self._bodies[split]

    def _weigh(self, splits: tuple[Split, ...]) -> SplitDraft | None:
        if splits not in self._tried and (flows := self._flows(splits)):
            self._tried[splits] = SplitDraft(splits, self._scales.weigh(self._start._replace(flows=flows)))
        return self._tried.setdefault(splits, None)

    def _flows(self, splits: tuple[Split, ...]) -> Mapping[str, Flow] | None:
        flows = dict(self._start.flows)
        for name in dict.fromkeys(each.method for each in splits):
            bodies = {each.region: self._body(each) or [] for each in splits if each.method == name}
            if (flow := regions.replaced(flows[name], bodies)) is None:
                return None
            flows[name] = flow
        return flows

    def _pruned(self, draft: SplitDraft) -> SplitDraft:
        """Without each kind of region that gains next to nothing. The largest cannot be one."""
        lowest = draft.weighed.running_peak
        by_size = sorted((each.region for each in draft.splits), key=lambda region: region.largest)
        for kind in list(dict.fromkeys(region.kind for region in by_size))[:-1]:
            fewer = self._weigh(tuple(each for each in draft.splits if each.region.kind != kind))
            if fewer and fewer.weighed.running_peak <= lowest * (1 + _LEAST_GAIN / 4):
                draft, lowest = fewer, min(lowest, fewer.weighed.running_peak)
        return draft


def _levels(sizes: set[int]) -> list[int]:
    """The smallest of each run of nearly equal sizes, largest first."""
    runs: list[list[int]] = []
    for size in sorted(sizes, reverse=True):
        if not runs or size < runs[-1][0] * _NEARLY:
            runs.append([])
        runs[-1].append(size)
    return [run[-1] for run in runs]
