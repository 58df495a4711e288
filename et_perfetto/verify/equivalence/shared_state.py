"""Shows that state still survives other methods, where a caller gives several methods one arena.

The file does not say that they share. They can, if the other method's arena covers the state and spares it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations

from ...model.program import StoredMethod, TensorValue
from ...model.ranges import RangeMap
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
        moved = rewrite.moved_tensors()
        before = {value: rewrite.old.tensors[value] for value in moved if moved[value].size}
        kept_state = [moved[value] for value in rewrite.state if moved[value].offset == before[value].offset]
        # A tensor inside the method's own state is a view of it, or is on its way to be written back.
        own_before, own_after = _Footprint(before[value] for value in rewrite.state), _Footprint(kept_state)
        self.before = _Footprint(each for each in before.values() if not own_before.holds(each))
        self.after = _Footprint(moved[value] for value in before if not own_after.holds(moved[value]))


def require_kept(rewrites: Sequence[Rewrite]) -> None:
    """Takes all the methods of a program."""
    running = [each for each in rewrites if each.old.instructions or each.state]
    if len(running) < 2 or not any(each.state for each in running):
        return
    for owner, other in permutations(map(_Neighbour, running), 2):
        if other.rewrite.old.instructions:
            _require_spared(owner.rewrite, other)


def _require_spared(owner: Rewrite, other: _Neighbour) -> None:
    for value in owner.state:
        state = owner.old.tensors[value]
        if not _covers(other.rewrite.old, state) or other.before.touches(state):
            continue
        shared = f"the state in value {value} of {owner.old.name}, which {other.rewrite.old.name} may share,"
        if owner.new.tensors[owner.counterparts[value]].offset != state.offset:
            raise DifferenceError(f"{shared} has moved")
        if not _covers(other.rewrite.new, state) or other.after.touches(state):
            raise DifferenceError(f"{shared} is no longer safe from it")


def _covers(method: StoredMethod, tensor: TensorValue) -> bool:
    return tensor.offset + tensor.size <= method.arena_sizes.get(tensor.mem_id or 0, 0)
