"""Adds up the backends' answers, the allocators and the loader's copies into what each method needs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...model.assumptions import Assumptions, TempAllocator
from ...model.delegate_memory import Basis, DelegateMemory, Figure, total
from ...model.program import Delegate, StoredMethod
from ...model.ram import DelegateCall, MethodRam, Need, Prediction, RamPart
from . import loading
from .allocators import AllocatorUse
from .loading import Copies, Files

_TEMP_ALLOCATOR = "temp allocator"


class MethodFacts(NamedTuple):
    """A method, its backends' answers by step, and its use of the allocators."""

    stored: StoredMethod
    delegates: Mapping[int, DelegateMemory]
    allocators: AllocatorUse


class _Loaded(NamedTuple):
    delegate: Delegate
    memory: DelegateMemory


def predict(methods: list[MethodFacts], files: Files, assumptions: Assumptions) -> Prediction:
    """Needs of no bytes are left out."""
    loaded = {facts.stored.name: _loaded_delegates(facts, files) for facts in methods}
    cache_users: dict[str, list[str]] = defaultdict(list)
    for name, delegates in loaded.items() if assumptions.weight_cache else ():
        for key in _cached_weights(delegates):
            cache_users[key].append(name)
    prediction = Prediction(assumptions, [])
    for facts in methods:
        builder = _MethodNeeds(facts, loaded[facts.stored.name], files, assumptions, cache_users)
        prediction.methods.append(builder.build())
    writes_a_blob = any(each.memory.writes_blob for delegates in loaded.values() for each in delegates)
    prediction.needs = [
        each for each in loading.held_by_the_program(files, assumptions, writes_a_blob) if each.figure.size
    ]
    return prediction


def _loaded_delegates(facts: MethodFacts, files: Files) -> list[_Loaded]:
    """In load order. One that several steps call is loaded once."""
    by_index = {}
    for step, memory in facts.delegates.items():
        instruction = facts.stored.instructions[step]
        if instruction.delegate:
            by_index[step if instruction.delegate_index is None else instruction.delegate_index] = _Loaded(
                instruction.delegate, _with_known_weights(memory, files)
            )
    return [by_index[index] for index in sorted(by_index)]


def _with_known_weights(memory: DelegateMemory, files: Files) -> DelegateMemory:
    """A backend that only names its weights needs at least their bytes."""
    size = sum(files.size_of(each.key) or 0 for each in memory.named_weights)
    if memory.packed.size is None and size:
        return replace(memory, packed=Figure(size, Basis.AT_LEAST, memory.packed.cause))
    return memory


def _cached_weights(delegates: list[_Loaded]) -> dict[str, int]:
    """Bytes by key. The first layer to use a key packs it."""
    sizes: dict[str, int] = {}
    for each in delegates:
        for weights in each.memory.packed_weights:
            if weights.cache_key is not None:
                sizes.setdefault(weights.cache_key, weights.size)
    return sizes


class _MethodNeeds:
    def __init__(
        self,
        facts: MethodFacts,
        loaded: list[_Loaded],
        files: Files,
        assumptions: Assumptions,
        cache_users: Mapping[str, list[str]],
    ) -> None:
        self.facts, self.loaded, self.assumptions, self.cache_users = facts, loaded, assumptions, cache_users
        self.method = facts.stored.name
        self.copies = [loading.copies_for(each.delegate, each.memory, files, assumptions) for each in loaded]

    def build(self) -> MethodRam:
        needs = [*self._runtime()]
        for backend in dict.fromkeys(each.delegate.backend for each in self.loaded):
            needs += self._backend(backend, [each for each in self.loaded if each.delegate.backend == backend])
        calls = [
            DelegateCall(step, delegate.backend, memory)
            for step, memory in self.facts.delegates.items()
            if (delegate := self.facts.stored.instructions[step].delegate)
        ]
        listed = [need for need in needs if need.figure.size != 0 or need.figure.basis >= Basis.AT_LEAST]
        return MethodRam(self.method, listed, calls, self._load_extra())

    def _runtime(self) -> Iterator[Need]:
        use = self.facts.allocators
        yield Need(self.method, RamPart.METHOD_ALLOCATOR, "runtime structures", use.method_allocator)
        yield self._temp("kernels", use.temp)
        constants = Figure(loading.external_constants(self.facts.stored, self.assumptions), Basis.EXACT)
        kept = Figure(sum(each.kept for each in self.copies), Basis.EXACT)
        for name, figure in (("external constants", constants), ("delegate data", kept)):
            yield Need(self.method, RamPart.FILE_COPY, name, figure, note="the file loader keeps it on the heap")

    def _temp(self, name: str, figure: Figure) -> Need:
        """The temp allocator is reset after every call, so only the largest use counts."""
        is_pool = self.assumptions.temp_allocator is TempAllocator.POOL
        note = "from the temp allocator" if is_pool else "from the heap, during a call"
        return Need(self.method, RamPart.TEMP_ALLOCATOR, name, figure, _TEMP_ALLOCATOR, not is_pool, note)

    def _backend(self, backend: str, delegates: list[_Loaded]) -> Iterator[Need]:
        memories = [each.memory for each in delegates]
        yield self._temp(backend, total((each.temp for each in memories), max))
        fast_scratch = total((each.fast_scratch for each in memories), max)
        note = "in its own fast memory"
        yield Need(self.method, RamPart.FAST_SCRATCH, backend, fast_scratch, f"{backend} fast scratch", note=note)
        is_shared = self.assumptions.shared_workspace and all(each.can_share_workspace for each in memories)
        workspace = total((each.workspace for each in memories), max if is_shared else sum)
        shared_as = f"{backend} workspace" if is_shared else None
        yield Need(self.method, RamPart.DELEGATE_WORKSPACE, backend, workspace, shared_as, from_first_run=True)
        yield from self._packed(backend, delegates)
        tables = total(each.tables for each in memories)
        yield Need(self.method, RamPart.DELEGATE_TABLES, backend, tables, from_first_run=True)
        yield Need(self.method, RamPart.DELEGATE_OVERHEAD, backend, total(each.overhead for each in memories))

    def _packed(self, backend: str, delegates: list[_Loaded]) -> Iterator[Need]:
        """With a weight cache, there is one need for each set of methods that use the same weights."""
        if all(each.memory.workspace.basis is Basis.UNKNOWN for each in delegates):
            # An unknown backend may load a blob once for all its users, so a lower bound counts it once.
            by_blob = {each.delegate.blob: each.memory.packed for each in delegates}
            same_blobs = f"{backend} blobs at {sorted(blob.start for blob in by_blob if blob)}"
            yield Need(self.method, RamPart.PACKED_WEIGHTS, backend, total(by_blob.values()), same_blobs)
            return
        packed = total(each.memory.packed for each in delegates)
        if not self.assumptions.weight_cache or packed.size is None:
            yield Need(self.method, RamPart.PACKED_WEIGHTS, backend, packed)
            return
        keyed = [
            weights for each in delegates for weights in each.memory.packed_weights if weights.cache_key is not None
        ]
        alone = (self.method,)
        by_users: dict[tuple[str, ...], int] = defaultdict(int, {alone: packed.size - sum(each.size for each in keyed)})
        for key, size in _cached_weights(delegates).items():
            by_users[tuple(self.cache_users[key])] += size
        for users, size in by_users.items():
            shared_as = None if users == alone else f"{backend} weights of {users}"
            yield Need(self.method, RamPart.PACKED_WEIGHTS, backend, packed._replace(size=size), shared_as)

    def _load_extra(self) -> int:
        cached: set[str] = set()
        done_once: set[str] = set()
        steps = []
        for (_, memory), copies in zip(self.loaded, self.copies, strict=True):
            kept = copies.kept + (memory.packed.size or 0) + (memory.overhead.size or 0)
            for weights in memory.packed_weights if self.assumptions.weight_cache else ():
                if weights.cache_key in cached:
                    kept -= weights.size
                elif weights.cache_key is not None:
                    cached.add(weights.cache_key)
            once = [size for kind, size in memory.first_load_bytes.items() if kind not in done_once]
            done_once.update(memory.first_load_bytes)
            steps.append(Copies(kept, copies.dropped + max([memory.load_only_bytes, *once])))
        return loading.extra_while_loading(steps)
