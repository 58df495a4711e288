"""State that another method overwrites, where the app gives all methods one buffer for a mem_id."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ...model.assumptions import Assumptions
from ...model.capture import Method
from ...model.obstacles import Obstacle, ObstacleKind
from ...model.ranges import RangeMap
from ...units import count_of

# Where ExecuTorch's planner puts all that it is not told to share.
_GENERAL_MEM_ID = 1
_REMEDY = (
    "Give each method its own buffers, or export with MemoryPlanningPass(share_mutable_buffers=True), which plans "
    "state in an arena of its own"
)


class _StateSlot(NamedTuple):
    mem_id: int | None
    byte_range: tuple[int, int]
    dtype: str | None
    # As the file itself has it, so that an ETRecord does not change the verdict.
    name: str


def by_method(methods: Sequence[Method], assumed: Assumptions) -> dict[str, list[Obstacle]]:
    """At most one for each method that has state. It names the first method that overwrites some."""
    if not assumed.shared_arenas:
        return {}
    uses = {method.name: _SharedUse(method, assumed) for method in methods}

    # Methods often have their state in the same slots, and each slot is judged once.
    @cache
    def writers(slot: _StateSlot) -> list[str]:
        return [name for name, use in uses.items() if use.overwrites(slot)]

    found = {}
    for name, use in uses.items():
        other = next((each for slot in use.state for each in writers(slot) if each != name), None)
        if other is not None:
            found[name] = [_obstacle(name, other, [slot for slot in use.state if other in writers(slot)])]
    return found


class _SharedUse:
    """What one method does to the arenas that the app shares."""

    def __init__(self, method: Method, assumed: Assumptions) -> None:
        stored = method.stored.tensors.values() if method.stored else ()
        names = {(each.mem_id, each.offset): each.name for each in stored if each.name}
        self.state: list[_StateSlot] = []
        # Where it can mean another method's state: its own state, and outputs that it hands over.
        self._meant: set[_StateSlot] = set()
        self._written: dict[int | None, RangeMap[bool]] = defaultdict(lambda: RangeMap(False))
        for tensor in (each for each in method.tensors if each.mem_id and each.size):
            if not assumed.shares_arena(tensor.mem_id or 0):
                continue
            # A cond's result has a slot, but only points to what an arm made.
            if tensor.producer is None or method.instructions[tensor.producer].kind != "move":
                self._written[tensor.mem_id].assign(*tensor.byte_range, True)
            slot = _StateSlot(tensor.mem_id, tensor.byte_range, tensor.dtype, "")
            if tensor.kind == "state":
                slot = slot._replace(name=names.get((tensor.mem_id, tensor.byte_range[0]), ""))
                self.state.append(slot)
            if tensor.kind in ("state", "output"):
                self._meant.add(slot)

    def overwrites(self, state: _StateSlot) -> bool:
        """The same slot is shared on purpose if it has the same name, or lies in an arena that was set apart."""
        if state.name and state in self._meant:
            return False
        if state.mem_id != _GENERAL_MEM_ID and state._replace(name="") in self._meant:
            return False
        return any(self._written[state.mem_id].within(*state.byte_range))


def _obstacle(owner: str, writer: str, state: list[_StateSlot]) -> Obstacle:
    first = state[0]
    what = f"{count_of(len(state), 'tensor')} of its state, from offset {first.byte_range[0]:,} of arena {first.mem_id}"
    return Obstacle(
        ObstacleKind.SHARED_STATE,
        f"the app gives all methods one buffer, and {writer} overwrites {what}",
        f"Once {writer} has run, {owner} computes wrong results",
        None,
        _REMEDY,
    )
