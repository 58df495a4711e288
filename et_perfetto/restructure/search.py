"""Takes a program through the steps of restructuring, and keeps those that help."""

from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from ..analysis.ram.totals import Setting
from ..model.edits import MethodChange, Narrowed, Restructuring, Transposed
from ..model.ram import Outlook
from . import constants, copies, cutting
from .flow import Flow
from .splitting import SplitDraft, SplitSearch
from .weighing import Draft, Scales, Weighed

# Each cut must take this share off the peak, and this many bytes.
_LEAST_CUT_GAIN, _LEAST_CUT_BYTES = 0.003, 4096
_PATIENCE = 4
_peak = attrgetter("peak")


class Step(Enum):
    """One kind of change, as the rows of `optimize` name it."""

    LOAD_ORDER = "load order"
    CUTS = "cuts"
    COPIES = "copies"
    SPLITS = "splits"
    TABLES = "16-bit tables"


class Proposal(NamedTuple):
    """A program with some steps taken."""

    weighed: Weighed
    forms: Mapping[int, Transposed | Narrowed]
    # By step, in their order, the likely peak after it.
    peaks: Mapping[Step, int]
    # How many regions run in pieces.
    region_count: int = 0

    def after(self, step: Step, weighed: Weighed) -> "Proposal":
        """With one more step."""
        return self._replace(weighed=weighed, peaks={**self.peaks, step: weighed.peak})


class _Uncut(NamedTuple):
    forms: Mapping[int, Transposed | Narrowed]
    draft: Draft


class Search:
    """`flows` are those of the methods whose instructions may change."""

    def __init__(self, setting: Setting, flows: Mapping[str, Flow]) -> None:
        self._program, self._flows, self._scales = setting.program, flows, Scales(setting)
        self.untouched = Proposal(self._scales.weigh(Draft(flows)), {}, {})

    def best(self, split: bool) -> list[Proposal]:
        """All steps that help, then ever fewer, for if those cannot be proven. Only `split` needs further kernels."""
        cut = self._cut(self._ordered())
        plain = self._without_copies(cut)
        most = self._narrowed(self._with_splits(plain, self._splitter.best())) if split else plain
        return list({id(each): each for each in (most, plain, cut)}.values())

    def outlook(self, plain: Proposal) -> Outlook:
        """From the best proposal without splits, and a first guess at those."""
        split = self._with_splits(plain, self._splitter.first_guess())
        start, peak = self.untouched.weighed.peak, plain.weighed.peak
        loaded = plain.peaks.get(Step.CUTS, plain.peaks.get(Step.LOAD_ORDER, start))
        narrowed = self._narrowed(split).weighed.peak
        return Outlook(peak, start - loaded, peak - split.weighed.peak, max(split.weighed.peak - narrowed, 0))

    def ladder(self, budget: int) -> Iterator[Proposal]:
        """Ever more steps. Each is cut no further than the budget asks, and the last is the best of all."""
        yield (ordered := self._ordered())
        yield self._cut(ordered, budget)
        plain = self._without_copies(self._cut(ordered))
        yield plain
        yield self._narrowed(plain)
        rungs = [self._with_splits(plain, each, budget) for each in self._splitter.ladder()]
        yield from rungs
        yield from map(self._narrowed, rungs)
        yield self._narrowed(self._with_splits(plain, self._splitter.best()))

    def _ordered(self) -> Proposal:
        weighed = self._scales.weigh(Draft(self._flows, sorts_delegates=True))
        if weighed.peak < self.untouched.weighed.peak:
            return self.untouched.after(Step.LOAD_ORDER, weighed)
        return self.untouched

    def _cut(self, proposal: Proposal, budget: int = 0) -> Proposal:
        weighed = self._cut_down(proposal.weighed, budget)
        return proposal if weighed is proposal.weighed else proposal.after(Step.CUTS, weighed)

    def _cut_down(self, weighed: Weighed, budget: int = 0) -> Weighed:
        """Cuts whichever delegate makes the peak by loading. Equal pieces may need several cuts before it falls."""
        latest = self._scales.weigh(weighed.draft._replace(sorts_delegates=True))
        best, idle = min(weighed, latest, key=_peak), 0
        while best.peak > budget and idle < _PATIENCE and (drafts := self._cuts(latest)):
            latest, idle = min(map(self._scales.weigh, drafts), key=_peak), idle + 1
            if best.peak - latest.peak >= idle * max(best.peak * _LEAST_CUT_GAIN, _LEAST_CUT_BYTES):
                best, idle = latest, 0
        return best

    def _cuts(self, weighed: Weighed) -> list[Draft]:
        """Where one layer holds most of a delegate's weights, it can load sooner once those before it are lighter."""
        flows = weighed.draft.flows
        calls = (
            (name, call)
            for name, step in weighed.heavy_loads
            if name in flows and (call := self._scales.lowered(flows[name]).calls.get(step))
        )
        by_call = ([{**flows, name: each} for each in cutting.cuts_of(flows[name], call.nodes)] for name, call in calls)
        return [weighed.draft._replace(flows=each) for own in islice(filter(None, by_call), 2) for each in own]

    @cached_property
    def _uncut(self) -> _Uncut:
        """The program without its copies, and the constants that this folds."""
        folded = constants.fold_transposes(self._program, self._flows)
        return _Uncut(folded.forms, Draft({name: copies.dropped(flow) for name, flow in folded.flows.items()}))

    @cached_property
    def _splitter(self) -> SplitSearch:
        return SplitSearch(self._scales, self._uncut.draft)

    def _without_copies(self, proposal: Proposal) -> Proposal:
        """It is cut afresh, since less is now held beside what loads."""
        forms, uncut = self._uncut
        if all(flow is self._flows[name] for name, flow in uncut.flows.items()):
            return proposal
        return proposal._replace(forms=forms).after(Step.COPIES, self._cut_down(self._scales.weigh(uncut)))

    def _with_splits(self, proposal: Proposal, split: SplitDraft, budget: int = 0) -> Proposal:
        weighed = self._cut_down(split.weighed, budget)
        if not split.splits or weighed.peak >= proposal.weighed.peak:
            return proposal
        return proposal._replace(region_count=len(split.splits)).after(Step.SPLITS, weighed)

    def _narrowed(self, proposal: Proposal) -> Proposal:
        draft = proposal.weighed.draft
        flows, forms = constants.narrow_tables(self._program, draft.flows, taken=proposal.forms.keys())
        saved = sum(2 * each.elements for each in forms.values() if isinstance(each, Narrowed))
        if not saved:
            return proposal
        # The file shrinks in any app. The peak falls where the constants are in RAM.
        weighed = self._scales.weigh(draft._replace(flows=flows, narrowed_bytes=saved))
        if weighed.peak - proposal.weighed.peak > saved * _LEAST_CUT_GAIN:
            return proposal
        return proposal._replace(forms={**proposal.forms, **forms}).after(Step.TABLES, weighed)

    def restructuring(self, proposal: Proposal) -> Restructuring:
        """What to write."""
        changes = {}
        for name, order in proposal.weighed.load_orders.items():
            flow = proposal.weighed.draft.flows.get(name)
            if flow and flow is not self._flows[name]:
                lowered = self._scales.lowered(flow)
                changes[name] = MethodChange([lowered.delegates[each] for each in order], lowered.in_load_order(order))
            elif order != sorted(order):
                present = self._scales.lowered(flow).delegates if flow else None
                changes[name] = MethodChange([present[each] if present else each for each in order], None)
        return Restructuring(changes, proposal.forms)
