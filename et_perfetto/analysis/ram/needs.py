"""Adds up the backends' answers, the allocators and the loader's pieces into what each method needs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...model.assumptions import App, Assumptions
from ...model.delegate_memory import Basis, Figure, PackedWeights, total
from ...model.ram import DelegateCall, MethodRam, Need, Prediction, RamPart, Stay
from ...units import align
from . import borrowing, loading, module, peak
from .loading import Files
from .method_facts import LoadedDelegate, LoadedMethod, MethodFacts


class _Users(NamedTuple):
    """The names of the methods that use each backend, and each key of the weight cache."""

    of_backend: dict[str, tuple[str, ...]]
    of_weights: dict[str, tuple[str, ...]]
    # A short name for each set of them.
    numbers: dict[tuple[str, ...], int]

    def buffer_name(self, what: str, users: tuple[str, ...]) -> str | None:
        """What the needs of these methods are shared as. None for a method alone."""
        return f"{what} {self.numbers.setdefault(users, len(self.numbers))}" if len(users) > 1 else None


def predict(facts: list[MethodFacts], files: Files, assumptions: Assumptions) -> Prediction:
    """Needs of no bytes are left out."""
    methods = [LoadedMethod(each.stored, each.allocators, each.loaded(files, assumptions)) for each in facts]
    users = _Users(defaultdict(tuple), defaultdict(tuple), {})
    for method in methods:
        for backend in {each.delegate.backend for each in method.delegates}:
            users.of_backend[backend] += (method.stored.name,)
        for key in _cached_weights(method.delegates):
            users.of_weights[key] += (method.stored.name,)
    all_requests = sum(each.allocators.requests for each in methods)

    prediction = Prediction(assumptions, [], peak=peak.of_methods(methods, assumptions))
    for each, method in zip(facts, methods, strict=True):
        needs = _MethodNeeds(method, assumptions, users).listed(all_requests)
        calls = [
            DelegateCall(step, delegate.backend, memory)
            for step, memory in each.delegates.items()
            if (delegate := each.stored.instructions[step].delegate)
        ]
        alone = prediction.peak if len(methods) == 1 else peak.of_methods([method], assumptions)
        prediction.methods.append(MethodRam(each.stored.name, needs, calls, alone))
    writes_a_blob = any(loaded.memory.writes_blob for each in methods for loaded in each.delegates)
    prediction.needs = [*loading.held_by_the_program(files, assumptions, writes_a_blob)]
    if module.is_used(assumptions):
        size = Figure(module.program_bytes(files), Basis.MODELLED)
        prediction.needs.append(Need(None, RamPart.METHOD_ALLOCATOR, "Module", size))
    return prediction


def _cached_weights(delegates: list[LoadedDelegate]) -> dict[str, PackedWeights]:
    """By key. The first layer to use a key packs it."""
    found: dict[str, PackedWeights] = {}
    for each in delegates:
        for weights in each.memory.packed_weights:
            if weights.cache_key is not None:
                found.setdefault(weights.cache_key, weights)
    return found


class _MethodNeeds:
    def __init__(self, method: LoadedMethod, assumptions: Assumptions, users: _Users) -> None:
        self.method, self.assumptions, self.users = method, assumptions, users
        self.name = method.stored.name

    def listed(self, all_requests: int) -> list[Need]:
        needs = [*self._runtime(all_requests), *borrowing.needs(self.method, self.assumptions), *self._pieces()]
        loaded = self.method.delegates
        for backend in dict.fromkeys(each.delegate.backend for each in loaded):
            needs += self._backend(backend, [each for each in loaded if each.delegate.backend == backend])
        return [need for need in needs if need.figure.size != 0 or need.figure.basis >= Basis.AT_LEAST]

    def _runtime(self, all_requests: int) -> Iterator[Need]:
        stored, use = self.method.stored, self.method.allocators
        structures = use.method_allocator
        if module.is_used(self.assumptions):
            # All methods are in one list of blocks, so each gets its share of that.
            share = module.block_list_bytes(all_requests, self.assumptions) * use.requests // all_requests
            structures = total([structures, Figure(module.method_bytes(stored) + share, Basis.MODELLED)])
        yield Need(self.name, RamPart.METHOD_ALLOCATOR, "runtime structures", structures)
        if self.assumptions.app is App.ZEPHYR:
            # The inputs that the plan leaves out are counted as the caller's already.
            inputs = [stored.tensors[index] for index in stored.tensors_among(stored.inputs)]
            copies = Figure(sum(each.size for each in inputs if each.mem_id is not None), Basis.EXACT)
            note = "Zephyr's samples allocate each input once more"
            yield Need(self.name, RamPart.METHOD_ALLOCATOR, "copies of the inputs", copies, note=note)

    def _pieces(self) -> Iterator[Need]:
        constants = loading.external_constants(self.method.stored, self.assumptions)
        yield from loading.need_for(self.name, "external constants", constants, self.assumptions)
        kept = sum(each.pieces.kept for each in self.method.delegates)
        yield from loading.need_for(self.name, "delegate data", kept, self.assumptions)

    def _backend(self, backend: str, delegates: list[LoadedDelegate]) -> Iterator[Need]:
        memories = [each.memory for each in delegates]
        fast_scratch = total((each.fast_scratch for each in memories), max)
        note = "in its own fast memory"
        yield Need(self.name, RamPart.FAST_SCRATCH, backend, fast_scratch, f"{backend} fast scratch", note=note)
        is_shared = self.assumptions.shared_workspace and all(each.can_share_workspace for each in memories)
        workspace = total((each.workspace for each in memories), max if is_shared else sum)
        shared_as = f"{backend} workspace" if is_shared else None
        yield Need(self.name, RamPart.DELEGATE_WORKSPACE, backend, workspace, shared_as, from_first_run=True)
        yield from self._packed(backend, delegates)
        tables = total(each.tables for each in memories)
        yield Need(self.name, RamPart.DELEGATE_TABLES, backend, tables, from_first_run=True)
        yield from self._overhead(backend, delegates)

    def _overhead(self, backend: str, delegates: list[LoadedDelegate]) -> Iterator[Need]:
        """One need for each set of methods that have the same records."""
        overhead = total(each.memory.overhead for each in delegates)
        if overhead.size is None:
            yield Need(self.name, RamPart.DELEGATE_OVERHEAD, backend, overhead)
            return
        alone = (self.name,)
        sizes: dict[tuple[str, ...], int] = defaultdict(int, {alone: overhead.size})
        sizes[self.users.of_backend[backend]] += max(each.memory.once_bytes for each in delegates)
        if self.assumptions.weight_cache:
            packed = [weights for each in delegates for weights in each.memory.packed_weights]
            sizes[alone] += sum(weights.entry_bytes for weights in packed if weights.cache_key is None)
            for key, weights in _cached_weights(delegates).items():
                sizes[self.users.of_weights[key]] += weights.entry_bytes
        for users, size in sizes.items():
            if size or users == alone:
                shared_as = self.users.buffer_name(f"{backend} records", users)
                yield Need(self.name, RamPart.DELEGATE_OVERHEAD, backend, overhead._replace(size=size), shared_as)

    def _packed(self, backend: str, delegates: list[LoadedDelegate]) -> Iterator[Need]:
        """With a weight cache, there is one need for each set of methods that use the same weights."""
        # An unknown backend may load its data once for all its users too, so a lower bound counts it once.
        is_unknown = all(each.memory.workspace.basis is Basis.UNKNOWN for each in delegates)
        packed = total(each.memory.packed for each in delegates)
        if not (self.assumptions.weight_cache or is_unknown) or packed.size is None:
            yield Need(self.name, RamPart.PACKED_WEIGHTS, backend, packed)
            return
        pieces = (weights for each in delegates for weights in each.memory.packed_weights)
        cached = [weights for weights in pieces if weights.entry_bytes or is_unknown]
        alone = (self.name,)
        sizes: dict[tuple[tuple[str, ...], Stay], int] = defaultdict(int)
        sizes[alone, Stay.HELD] = packed.size - sum(each.size for each in cached)
        is_mapped = self.assumptions.packed_file and not is_unknown
        stay, unit = (Stay.DROPPABLE, self.assumptions.page_bytes) if is_mapped else (Stay.HELD, 1)
        sizes[alone, stay] += sum(align(each.size, unit) for each in cached if each.cache_key is None)
        for key, weights in _cached_weights(delegates).items():
            sizes[self.users.of_weights[key], stay] += align(weights.size, unit)
        for (users, stay), size in sizes.items():
            shared_as = self.users.buffer_name(f"{backend} weights", users)
            note = "packed weights, mapped from their file" if stay is Stay.DROPPABLE else None
            figure = packed._replace(size=size)
            yield Need(self.name, RamPart.PACKED_WEIGHTS, backend, figure, shared_as, note=note, stay=stay)
