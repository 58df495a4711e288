"""Adds a prediction up as sql/executorch/ram.sql does, for whatever must compare programs without a trace."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...model.assumptions import Assumptions, MethodAllocator
from ...model.capture import Method
from ...model.delegate_memory import Basis, DelegateMemories, Figure, total
from ...model.program import Program
from ...model.ram import Prediction
from . import allocators, loading, needs
from .loading import Files
from .method_facts import MethodFacts


class Setting(NamedTuple):
    """A program, and all else that its RAM depends on."""

    program: Program
    methods: Sequence[Method]
    memories: DelegateMemories
    files: Files
    assumptions: Assumptions

    def facts(self) -> list[MethodFacts]:
        """Of each method."""
        found = []
        for method in self.program.methods:
            own = self.memories[method.name]
            use = allocators.predict(method, allocators.known(own), self.files.merges_data_maps, self.assumptions)
            found.append(MethodFacts(method, own, use))
        return found


class RamTotal(NamedTuple):
    """With all methods loaded together."""

    # What is held, by part as `provision` spells it.
    parts: Mapping[str, int]
    peak: int
    # Why the two are only lower bounds, if they are.
    doubt: str | None

    @property
    def held(self) -> int:
        """Once every method has run."""
        return sum(self.parts.values())


def of_setting(setting: Setting, arena_sizes: Mapping[str, Mapping[int, int]]) -> RamTotal:
    """With these sizes, by method, in place of the arenas' own."""
    facts = [
        each._replace(stored=replace(each.stored, arena_sizes={**arena_sizes[each.stored.name]}))
        if each.stored.name in arena_sizes
        else each
        for each in setting.facts()
    ]
    prediction = needs.predict(facts, setting.files, setting.assumptions)
    parts = by_part(prediction, facts)
    parts.update(unchanging(setting))
    figures = [need.figure for need in prediction.held_needs()]
    if any(each.mem_id is None and each.kind == "intermediate" for own in setting.methods for each in own.tensors):
        figures.append(Figure(None, Basis.UNKNOWN, "a tensor is sized at run time"))
    if setting.files.missing and loading.holds_pieces(setting.assumptions):
        figures.append(Figure(None, Basis.UNKNOWN, "it needs a .ptd that was not given"))
    _, basis, cause = total(figures)
    doubt = (cause or "a part is unknown") if basis >= Basis.AT_LEAST else None
    return RamTotal(+parts, parts.total() + prediction.peak.extra_bytes, doubt)


def by_part(prediction: Prediction, facts: Sequence[MethodFacts]) -> Counter[str]:
    """What is held, without `unchanging`."""
    buffers: dict[tuple[str, object], int] = {}
    for position, need in enumerate(prediction.held_needs()):
        key: tuple[str, object] = need.part.value, need.shared_as or position
        buffers[key] = max(buffers.get(key, 0), need.figure.size or 0)
    for each in facts:
        for mem_id, size in each.stored.arena_sizes.items():
            key = "arena", (None if prediction.assumptions.shares_arena(mem_id) else each.stored.name, mem_id)
            buffers[key] = max(buffers.get(key, 0), size)
    parts: Counter[str] = Counter()
    for (part, _), size in buffers.items():
        parts[part] += size
    return parts


def unchanging(setting: Setting) -> dict[str, int]:
    """The caller's tensors, less the arenas of shared state that an app with pools has only once."""
    supplied: dict[object, int] = {}
    state_arenas: dict[int, list[int]] = {}
    has_pools = setting.assumptions.method_allocator is MethodAllocator.POOL
    for method in setting.methods:
        for tensor in method.tensors:
            if tensor.mem_id is None and tensor.kind != "intermediate":
                key = tensor.name if tensor.kind == "state" else tensor
                supplied[key] = max(supplied.get(key, 0), tensor.size)
        for arena, tensors in method.arenas_with_tensors():
            is_state = bool(tensors) and all(each.shared for each in tensors)
            if is_state and has_pools and not setting.assumptions.shares_arena(arena.mem_id):
                state_arenas.setdefault(arena.mem_id, []).append(arena.planned_bytes or 0)
    return {"caller": sum(supplied.values()), "arena": sum(max(own) - sum(own) for own in state_arenas.values())}
