"""Sums up what a method's kernel calls borrow, from the temp allocator and from malloc."""

from collections import Counter
from typing import NamedTuple

from ...model.assumptions import Assumptions, Target, TempAllocator
from ...model.delegate_memory import Basis, Figure
from ...model.operators import without_overload
from ...model.program import StoredMethod
from ...units import align
from . import kernel_heap, kernel_temp
from .kernel_temp import AttentionTile

_MOST_NAMED = 3
# Of the kernels that ask for several blocks, and of every block of the caching allocator.
BLOCK_ALIGNMENT = 64


class KernelUse(NamedTuple):
    """Over all of a method's calls, each at its largest shapes."""

    # The most that one takes from the temp allocator. Kernels that we do not know make it a lower bound, and are named.
    temp: Figure
    # The most that one takes from malloc; with that from the temp allocator, if malloc is behind it.
    heap_bytes: int
    # By size, the most blocks that one asks the temp allocator for.
    blocks: Counter[int]
    # The attentions that ask for other sizes at each position.
    growing: frozenset[AttentionTile]


def of_method(method: StoredMethod, assumptions: Assumptions) -> KernelUse:
    """The runtime empties the temp allocator after every instruction."""
    calls = [each for each in method.instructions if each.kind == "kernel" and not each.vouched.takes_no_temp]
    names = {operator: without_overload(operator) for operator in {call.operator for call in calls}}
    heap_rules = {} if assumptions.target is Target.CORTEX_M else kernel_heap.RULES
    ruled = {operator for operator, name in names.items() if name in kernel_temp.RULES or name in heap_rules}
    unknown = {
        name for operator, name in names.items() if not (operator in ruled or kernel_temp.takes_nothing(operator))
    }
    temp_is_on_heap = assumptions.temp_allocator in (TempAllocator.MALLOC, TempAllocator.NONE)

    most_temp = most_heap = 0
    blocks: Counter[int] = Counter()
    growing = set()
    for call in (each for each in calls if each.operator in ruled):
        name, temp = names[call.operator], 0
        if rule := kernel_temp.RULES.get(name):
            if (sizes := rule(call, method, assumptions)) is None:
                unknown.add(name)
                continue
            temp = sum(align(size, BLOCK_ALIGNMENT) for size in sizes[:-1]) + sum(sizes[-1:])
            blocks |= Counter(sizes)
            if (tile := kernel_temp.attention_tile(call, method)) and tile.follows_position:
                growing.add(tile)
        heap = heap_rules[name](call, method, assumptions) if name in heap_rules else 0
        most_temp, most_heap = max(most_temp, temp), max(most_heap, heap + (temp if temp_is_on_heap else 0))
    figure = Figure(most_temp, Basis.EXACT)
    if unknown:
        figure = Figure(most_temp, Basis.AT_LEAST, f"the temp memory of {_listed(sorted(unknown))} is unknown")
    return KernelUse(figure, most_heap, blocks, frozenset(growing))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
