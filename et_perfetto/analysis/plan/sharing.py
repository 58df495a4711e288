"""What a method must leave to the others, since an application may give them all one buffer for each mem_id.

That buffer has the size of the largest arena. State survives in it wherever the other methods write nothing, which
includes all that lies beyond their arenas.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.capture import Method, Tensor
from ...model.ranges import RangeMap
from ...units import align

Range = tuple[int, int]


@dataclass
class Duties:
    """What the other methods ask of one method's new plan."""

    # Its allocations that must stay where they are.
    fixed: set[Tensor] = field(default_factory=set)
    # Its state that may move, but not below this offset, where the arenas of other methods end.
    floors: dict[Tensor, int] = field(default_factory=dict)
    # By mem_id, the bytes of other methods' state.
    spared: dict[int, list[Range]] = field(default_factory=lambda: defaultdict(list))

    def places(self, mem_id: int, alignment: int) -> dict[Tensor, int]:
        """An offset in this arena for each allocation that the search may not move. State goes as low as it may."""
        places = {tensor: tensor.offset or 0 for tensor in self.fixed if tensor.mem_id == mem_id}
        taken = sorted([*self.spared[mem_id], *(each.byte_range for each in places)])
        top = 0
        for state in sorted((each for each in self.floors if each.mem_id == mem_id), key=lambda each: each.byte_range):
            offset = align(max(top, self.floors[state]), alignment)
            for start, end in taken:
                if start < offset + state.size and offset < end:
                    offset = align(end, alignment)
            places[state], top = offset, offset + state.size
        return places


def duties(methods: Sequence[Method]) -> dict[str, Duties]:
    """By method."""
    found = {method.name: Duties() for method in methods}
    planned = [_Arenas(each) for each in methods if any(tensor.mem_id for tensor in each.tensors)]
    # A repaired arena can grow, and so reach any state.
    may_grow = any(method.first_error for method in methods)
    # Methods often have their state in the same slots, and each slot is judged once.
    owners: dict[_Slot, list[tuple[str, Tensor]]] = defaultdict(list)
    for each in planned:
        for state in each.state:
            owners[_slot(state)].append((each.name, state))
    for slot, states in owners.items():
        is_fixed, floor = False, 0
        for other in (each for each in planned if len(states) > 1 or each.name != states[0][0]):
            reach = other.sizes.get(slot.mem_id, 0)
            if handed_over := other.outputs.get(slot):
                is_fixed = True
                found[other.name].fixed.add(handed_over)
            elif not reach or any(other.written[slot.mem_id].within(slot.start, slot.end)):
                continue
            elif slot.start >= reach and not may_grow:
                floor = max(floor, reach)
            else:
                is_fixed = True
                found[other.name].spared[slot.mem_id].append(
                    (slot.start, slot.end if may_grow else min(slot.end, reach))
                )
        for name, state in states:
            if is_fixed:
                found[name].fixed.add(state)
            elif floor:
                found[name].floors[state] = floor
    return found


class _Slot(NamedTuple):
    mem_id: int
    start: int
    end: int
    dtype: str | None


def _slot(tensor: Tensor) -> _Slot:
    return _Slot(tensor.mem_id or 0, *tensor.byte_range, tensor.dtype)


class _Arenas:
    """What one method does to its arenas."""

    def __init__(self, method: Method) -> None:
        assert method.stored is not None
        self.name, self.sizes = method.name, method.stored.arena_sizes
        tensors = [each for each in method.tensors if each.mem_id and each.size]
        self.state = [each for each in tensors if each.kind == "state"]
        # A planner can put one on another method's state, to pass it on with no copy.
        self.outputs = {_slot(each): each for each in tensors if each.kind == "output"}
        self.written: dict[int | None, RangeMap[bool]] = defaultdict(lambda: RangeMap(False))
        for tensor in tensors:
            # A cond's result has a slot, but only points to what an arm made.
            is_slot = tensor.producer is not None and method.instructions[tensor.producer].kind == "move"
            if tensor.kind != "state" and not is_slot:
                self.written[tensor.mem_id].assign(*tensor.byte_range, True)
