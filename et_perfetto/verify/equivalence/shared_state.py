"""Shows that state still survives other methods, where a caller gives them all one buffer for each mem_id.

That buffer has the size of the largest arena, so a method's own arena need not reach the state that it spares.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations

from ...model import accesses
from ...model.accesses import Effect
from ...model.program import StoredMethod, TensorValue
from ...model.ranges import RangeMap
from ..roles import slot_of
from .correspondence import Rewrite
from .difference import DifferenceError


class _Footprint:
    """The bytes that some tensors take, by arena."""

    def __init__(self, tensors: Iterable[TensorValue]) -> None:
        self._arenas: dict[int | None, RangeMap[bool]] = defaultdict(lambda: RangeMap(False))
        for tensor in tensors:
            if tensor.mem_id is not None and tensor.size:
                self._arenas[tensor.mem_id].assign(tensor.offset, tensor.offset + tensor.size, True)

    def touches(self, tensor: TensorValue) -> bool:
        return any(self._under(tensor))

    def holds(self, tensor: TensorValue) -> bool:
        return all(self._under(tensor))

    def _under(self, tensor: TensorValue) -> list[bool]:
        return self._arenas[tensor.mem_id].within(tensor.offset, tensor.offset + tensor.size)


class _Neighbour:
    """What one method does to the arenas, before and after."""

    def __init__(self, rewrite: Rewrite) -> None:
        self.rewrite = rewrite
        old, self.moved = rewrite.old.tensors, rewrite.moved_tensors()
        written = [value for value in _written(rewrite.old).union(rewrite.state) if value in self.moved]
        unmoved_state = [value for value in rewrite.state if self.moved[value].offset == old[value].offset]
        # A tensor inside the method's own state is a view of it, or is on its way to be written back.
        self.state = _Footprint(old[value] for value in rewrite.state)
        self.unmoved_state = _Footprint(old[value] for value in unmoved_state)
        self.before = _Footprint(old[value] for value in written if not self.state.holds(old[value]))
        self.after = _Footprint(self.moved[each] for each in written if not self.unmoved_state.holds(self.moved[each]))
        self.outputs = {slot_of(old[value]): value for value in rewrite.old.tensors_among(rewrite.old.outputs)}


def _written(method: StoredMethod) -> set[int]:
    """The values whose own bytes the caller or an instruction may write."""
    found = set(method.tensors_among(method.inputs))
    for instruction, access in zip(method.instructions, accesses.of_method(method), strict=True):
        if access.effect is not Effect.MOVE and access.effect is not Effect.VIEW:
            found.update(access.reads if access.effect is Effect.UNDIRECTED else access.writes, instruction.scratch)
    return found


def require_kept(rewrites: Sequence[Rewrite]) -> None:
    """Takes all the methods of a program."""
    planned = [each for each in rewrites if any(each.old.arena_sizes.values())]
    if len(planned) < 2 or not any(each.state for each in planned):
        return
    for owner, other in permutations(map(_Neighbour, planned), 2):
        for value in owner.rewrite.state:
            if fault := _fault(owner.rewrite.old.tensors[value], owner.moved[value], other):
                state = f"the state in value {value} of {owner.rewrite.old.name}"
                raise DifferenceError(f"{state}, which {other.rewrite.old.name} may share, {fault}")


def _fault(before: TensorValue, after: TensorValue, other: _Neighbour) -> str | None:
    has_moved = after.offset != before.offset
    if other.before.touches(before):
        # The other method destroys it, unless it hands over an output there.
        output = other.outputs.get(slot_of(before))
        if output is None or output in other.rewrite.old.inputs or other.moved[output].offset == after.offset:
            return None
        return "is no longer where that method leaves an output"
    if has_moved and other.state.touches(before):
        return "has moved"
    if other.after.touches(after) or (has_moved and other.unmoved_state.touches(after)):
        return "is no longer safe from it"
    return None
