"""The search's objective: the RAM that our own model predicts for a program whose methods are these flows."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from ..analysis.ram import allocators, loading, needs, totals
from ..analysis.ram.method_facts import LoadedDelegate, MethodFacts
from ..analysis.ram.totals import Setting
from ..backends.xnnpack import memory as xnnpack_memory
from ..backends.xnnpack.backend import Xnnpack
from ..model.delegate_memory import DelegateMemory
from ..model.edits import Partition
from ..model.program import Delegate, StoredMethod
from ..model.ram import PeakMoment
from . import lowering, partitions
from .flow import Flow, OpenBlob
from .lowering import Lowered

# About what a value and an instruction take in the file, and a node with its values in a blob.
_VALUE_BYTES, _INSTRUCTION_BYTES, _NODE_BYTES = 50, 40, 250


class Draft(NamedTuple):
    """What the search makes of a program."""

    # By method, for those that have a flow.
    flows: Mapping[str, Flow]
    sorts_delegates: bool = False
    # What narrowed tables take off the constants.
    narrowed_bytes: int = 0


class Weighed(NamedTuple):
    """A draft with its figures."""

    draft: Draft
    peak: int
    # The peak, were nothing borrowed from the loader.
    running_peak: int
    # The part of both that is only estimated.
    arena_bytes: int
    # If a delegate makes the peak by loading: its method and step, then those of the ones that load before it.
    heavy_loads: list[tuple[str, int]]
    # By method, its delegates' indexes in the order in which they load.
    load_orders: Mapping[str, list[int]]
    instruction_count: int


class Scales:
    """Weighs drafts, and remembers what it has worked out of each flow and each new blob."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._unchanging_bytes = sum(totals.unchanging(setting).values())
        self._memories: dict[tuple[OpenBlob, Partition], tuple[Delegate, DelegateMemory]] = {}
        # By the identity of a flow, which is kept so that no other takes it.
        self._lowered: dict[int, tuple[Flow, Lowered]] = {}
        self._facts: dict[int, MethodFacts] = {}

    def lowered(self, flow: Flow) -> Lowered:
        """As `lowering.lower`."""
        if id(flow) not in self._lowered:
            self._lowered[id(flow)] = flow, lowering.lower(flow)
        return self._lowered[id(flow)][1]

    def weigh(self, draft: Draft) -> Weighed:
        """With the arenas at their likely sizes."""
        program, _, _, files, assumptions = self._setting
        facts = [self._facts_of(each, draft.flows.get(each.name)) for each in program.methods]
        growth = sum(_file_bytes(each.stored) for each in facts) - sum(map(_file_bytes, program.methods))
        layout = files.program._replace(
            constant_segment_bytes=files.program.constant_segment_bytes - draft.narrowed_bytes
        )
        files = files._replace(program=layout)
        loaded = {each.stored.name: each.loaded(files, assumptions) for each in facts}
        if draft.sorts_delegates:
            loaded = {name: _heaviest_first(own) for name, own in loaded.items()}
        orders = {
            each.stored.name: [
                each.stored.instructions[one.first_step].delegate_index or 0 for one in loaded[each.stored.name]
            ]
            for each in facts
        }
        facts = [each._replace(stored=lowering.reordered(each.stored, orders[each.stored.name])) for each in facts]
        prediction = needs.predict(facts, files, assumptions)
        held = totals.by_part(prediction, facts).total() + self._unchanging_bytes
        held += growth if loading.holds_pieces(assumptions) else 0
        peak = prediction.peak
        return Weighed(
            draft,
            peak=held + peak.extra_bytes,
            running_peak=held + peak.extra_bytes - peak.loader_bytes,
            arena_bytes=sum(size for each in facts for size in each.stored.arena_sizes.values()),
            heavy_loads=_heavy_loads(loaded) if peak.moment is PeakMoment.LOADING and peak.loader_bytes else [],
            load_orders=orders,
            instruction_count=sum(len(each.stored.instructions) for each in facts),
        )

    def _facts_of(self, stored: StoredMethod, flow: Flow | None) -> MethodFacts:
        key = id(flow or stored)
        if key not in self._facts:
            _, _, by_method, files, assumptions = self._setting
            memories = by_method[stored.name]
            if flow:
                stored, memories = self._with_new_blobs(self.lowered(flow), memories)
            use = allocators.predict(stored, allocators.known(memories), files.merges_data_maps, assumptions)
            self._facts[key] = MethodFacts(stored, memories, use)
        return self._facts[key]

    def _with_new_blobs(
        self, lowered: Lowered, present: Mapping[int, DelegateMemory]
    ) -> tuple[StoredMethod, dict[int, DelegateMemory]]:
        method = lowered.body.method
        instructions, memories = list(method.instructions), {}
        for step, call in enumerate(method.instructions):
            if call.delegate_index is None:
                continue
            if isinstance(partition := lowered.delegates[call.delegate_index], Partition):
                delegate, memories[step] = self._predict(lowered.calls[step].blob, partition)
                instructions[step] = replace(call, delegate=delegate)
            else:
                memories[step] = present[lowered.body.steps[step]]
        return replace(method, instructions=instructions, arena_sizes=dict(lowered.likely_sizes)), memories

    def _predict(self, blob: OpenBlob, partition: Partition) -> tuple[Delegate, DelegateMemory]:
        if (blob, partition) not in self._memories:
            graph = partitions.graph_of(partition, blob)
            inline = sum(each.constant.size for each in graph.values if each.constant and each.constant.key is None)
            assert blob.delegate.blob
            extent = blob.delegate.blob._replace(size=inline + _NODE_BYTES * len(graph.nodes))
            memory = xnnpack_memory.predict(graph, self._setting.assumptions)
            self._memories[blob, partition] = blob.delegate._replace(blob=extent), memory
        return self._memories[blob, partition]


def _file_bytes(method: StoredMethod) -> int:
    return method.value_count * _VALUE_BYTES + len(method.instructions) * _INSTRUCTION_BYTES


def _borrowed(loaded: LoadedDelegate) -> int:
    return loaded.pieces.freed + loaded.memory.load_only_bytes


def _heaviest_first(loaded: list[LoadedDelegate]) -> list[LoadedDelegate]:
    """What a delegate borrows comes on top of all that is loaded before it. Other backends' keep their places."""
    own = iter(sorted((each for each in loaded if _is_xnnpack(each)), key=_borrowed, reverse=True))
    return [next(own) if _is_xnnpack(each) else each for each in loaded]


def _is_xnnpack(loaded: LoadedDelegate) -> bool:
    return loaded.delegate.backend in Xnnpack.delegate_names


def _heavy_loads(loaded: Mapping[str, list[LoadedDelegate]]) -> list[tuple[str, int]]:
    held, levels = 0, {}
    for name, own in loaded.items():
        for each in own:
            held += each.pieces.kept + (each.memory.packed.size or 0)
            levels[name, each.first_step] = held + _borrowed(each)
    highest = max(levels, key=levels.__getitem__, default=None)
    return [highest, *takewhile(lambda each: each != highest, levels)] if highest else []
