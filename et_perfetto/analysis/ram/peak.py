"""Finds the most RAM in use at any moment. The methods load in the file's order, and then run in that order.

Only changes are followed. What is there from the start, such as a pool or the program's own copy, is left out.
"""

from collections.abc import Sequence

from ...model.assumptions import Assumptions
from ...model.delegate_memory import Basis, DelegateMemory
from ...model.ram import PeakMoment, RamPeak
from . import borrowing, loading, module
from .method_facts import LoadedDelegate, LoadedMethod


def of_methods(methods: Sequence[LoadedMethod], assumptions: Assumptions) -> RamPeak:
    """With these methods loaded together."""
    extra, moment = _RamLevel(assumptions, loading.holds_pieces(assumptions)).extra_bytes(methods)
    if moment is not PeakMoment.LOADING or not loading.holds_pieces(assumptions):
        return RamPeak(extra, moment)
    when_mapped, _ = _RamLevel(assumptions, holds_pieces=False).extra_bytes(methods)
    return RamPeak(extra, moment, max(extra - when_mapped, 0))


class _RamLevel:
    def __init__(self, assumptions: Assumptions, holds_pieces: bool) -> None:
        self.assumptions, self.holds_pieces = assumptions, holds_pieces
        self.held = self.most = self.requests = 0
        self.moment = PeakMoment.LOADING
        self.cached: set[str] = set()
        self.done_once: set[str] = set()
        # By backend.
        self.shared_workspaces: dict[str, int] = {}

    def extra_bytes(self, methods: Sequence[LoadedMethod]) -> tuple[int, PeakMoment]:
        for method in methods:
            self._load(method)
        for method in methods:
            for each in sorted(method.delegates, key=lambda each: each.first_step):
                self._run_first(each)
        # From the second run on, each call comes on top of everything else.
        borrowed = borrowing.by_methods(methods, self.assumptions)
        self._take(0 if self.assumptions.has_temp_pool else borrowed.held, borrowed.brief, PeakMoment.CALL)
        return self.most - self.held, self.moment

    def _take(self, kept: int, brief: int = 0, moment: PeakMoment = PeakMoment.LOADING) -> None:
        """Both are in use at once, and then only what is kept."""
        self.held += kept
        if self.held + max(brief, 0) > self.most:
            self.most, self.moment = self.held + max(brief, 0), moment

    def _load(self, method: LoadedMethod) -> None:
        use, has_module = method.allocators, module.is_used(self.assumptions)
        structures = use.method_allocator.size or 0
        early_requests = use.requests * use.value_bytes // max(structures, 1)
        if has_module:
            arenas = method.stored.arena_sizes
            self._take(sum(size for mem_id, size in arenas.items() if not self.assumptions.shares_arena(mem_id)))
            self._request(early_requests, use.value_bytes)
        if self.holds_pieces:
            self._take(loading.external_constants(method.stored, self.assumptions))
        rest = structures - use.value_bytes + module.method_bytes(method.stored)
        for each in method.delegates:
            share = (each.memory.method_allocator.size or 0) if has_module else 0
            rest -= share
            self._take(share)
            self._load_delegate(each)
        if has_module:
            self._request(use.requests - early_requests, rest)

    def _request(self, count: int, size: int) -> None:
        """Of Module's method allocator. While its list of blocks doubles, the old list is still there."""
        before = module.block_list_bytes(self.requests, self.assumptions)
        self.requests += count
        after = module.block_list_bytes(self.requests, self.assumptions)
        if after == before:
            self._take(size)
            return
        since_doubling = self.requests - after // 2 // self.assumptions.target.pointer_bytes
        self._take(size + after - before, after // 2 - size * since_doubling // count)

    def _load_delegate(self, loaded: LoadedDelegate) -> None:
        memory = loaded.memory
        first_only = [size for kind, size in memory.first_load_bytes.items() if kind not in self.done_once]
        self.done_once.update(memory.first_load_bytes)
        kept, freed = loaded.pieces if self.holds_pieces else (0, 0)
        kept += self._newly_packed(memory) + (memory.overhead.size or 0)
        self._take(kept, freed + max([memory.load_only_bytes, *first_only]))

    def _newly_packed(self, memory: DelegateMemory) -> int:
        size = memory.packed.size or 0
        is_shared = self.assumptions.weight_cache or memory.workspace.basis is Basis.UNKNOWN
        for weights in memory.packed_weights if is_shared else ():
            if weights.cache_key in self.cached:
                size -= weights.size
                continue
            size += weights.entry_bytes - (weights.size if weights.entry_bytes and self.assumptions.packed_file else 0)
            if weights.cache_key is not None:
                self.cached.add(weights.cache_key)
        return size

    def _run_first(self, loaded: LoadedDelegate) -> None:
        memory, backend = loaded.memory, loaded.delegate.backend
        size, old = memory.workspace.size or 0, 0
        if self.assumptions.shared_workspace and memory.can_share_workspace:
            old = self.shared_workspaces.get(backend, 0)
            self.shared_workspaces[backend] = max(old, size)
        replaced = old if size > old else 0
        kept = (memory.tables.size or 0) + max(size - old, 0)
        self._take(kept, replaced + memory.first_run_only_bytes, PeakMoment.WORKSPACE if replaced else PeakMoment.CALL)
