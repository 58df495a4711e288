"""What calls borrow while they run, and how much of that the temp allocator holds on to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...model.assumptions import Assumptions, TempAllocator
from ...model.delegate_memory import Basis, Figure, total
from ...model.ram import Need, RamPart, Stay
from . import caching_allocator
from .method_facts import LoadedMethod

_TEMP_ALLOCATOR = "temp allocator"
_NOTES = {TempAllocator.POOL: "from the temp allocator", TempAllocator.CACHING: "the caching allocator keeps it"}


class Borrowed(NamedTuple):
    """Bytes that stay between calls, and the most beyond them during one."""

    held: int
    brief: int


def by_methods(methods: Sequence[LoadedMethod], assumptions: Assumptions) -> Borrowed:
    """They share one temp allocator, which is reset after every call."""
    kernels = [each.allocators.kernels for each in methods]
    delegates = {loaded.memory.temp.size or 0 for each in methods for loaded in each.delegates} - {0}
    largest = max([0, *delegates, *(each.allocators.temp.size or 0 for each in methods)])
    heap = max((each.heap_bytes for each in kernels), default=0)
    if assumptions.has_temp_pool:
        return Borrowed(largest, heap)
    if assumptions.temp_allocator is not TempAllocator.CACHING:
        return Borrowed(0, max(heap, largest))
    blocks = Counter(delegates)
    for each in kernels:
        blocks |= each.blocks
    growing = {tile for each in kernels for tile in each.growing}
    cached = caching_allocator.predict(blocks, growing, largest, assumptions)
    return Borrowed(cached.held, cached.most - cached.held + heap)


def needs(method: LoadedMethod, assumptions: Assumptions) -> Iterator[Need]:
    """One for the kernels and one for each backend, which says so if it is unknown; then what is brief."""
    name, kind = method.stored.name, assumptions.temp_allocator
    borrowed, is_on_heap = by_methods([method], assumptions), not assumptions.has_temp_pool
    figures = {"kernels": method.allocators.temp}
    for backend in dict.fromkeys(each.delegate.backend for each in method.delegates):
        figures[backend] = total(
            (each.memory.temp for each in method.delegates if each.delegate.backend == backend), max
        )
    for user, figure in figures.items():
        held = figure._replace(size=borrowed.held) if figure.size and is_on_heap else figure
        yield Need(name, RamPart.TEMP_ALLOCATOR, user, held, _TEMP_ALLOCATOR, is_on_heap, _NOTES.get(kind))
    if borrowed.brief:
        note = (
            "more at times, as the context fills" if kind is TempAllocator.CACHING else "from the heap, during a call"
        )
        yield Need(
            name, RamPart.TEMP_ALLOCATOR, "calls", Figure(borrowed.brief, Basis.MODELLED), note=note, stay=Stay.BRIEF
        )
