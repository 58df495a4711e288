"""What a method must leave to the others, since an application may give them all one buffer for each mem_id.

That buffer has the size of the largest arena. State survives in it wherever the other methods write nothing, which
includes all that lies beyond their arenas.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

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
    for owner, other in permutations(planned, 2) if any(each.state for each in planned) else ():
        own, others = found[owner.name], found[other.name]
        for state in owner.state:
            assert state.mem_id is not None
            start, end = state.byte_range
            reach = other.sizes.get(state.mem_id, 0)
            if handed_over := other.outputs.get((state.mem_id, start, end, state.dtype)):
                own.fixed.add(state)
                others.fixed.add(handed_over)
            elif not reach or any(other.written[state.mem_id].within(start, end)):
                continue
            elif start >= reach and not may_grow:
                own.floors[state] = max(reach, own.floors.get(state, 0))
            else:
                own.fixed.add(state)
                others.spared[state.mem_id].append((start, end if may_grow else min(end, reach)))
    for each in found.values():
        each.floors = {state: floor for state, floor in each.floors.items() if state not in each.fixed}
    return found


class _Arenas:
    """What one method does to its arenas."""

    def __init__(self, method: Method) -> None:
        assert method.stored is not None
        self.name, self.sizes = method.name, method.stored.arena_sizes
        tensors = [each for each in method.tensors if each.mem_id and each.size]
        self.state = [each for each in tensors if each.kind == "state"]
        # A planner can put one on another method's state, to pass it on with no copy.
        self.outputs = {(each.mem_id, *each.byte_range, each.dtype): each for each in tensors if each.kind == "output"}
        self.written: dict[int | None, RangeMap[bool]] = defaultdict(lambda: RangeMap(False))
        for tensor in tensors:
            # A cond's result has a slot, but only points to what an arm made.
            is_slot = tensor.producer is not None and method.instructions[tensor.producer].kind == "move"
            if tensor.kind != "state" and not is_slot:
                self.written[tensor.mem_id].assign(*tensor.byte_range, True)
