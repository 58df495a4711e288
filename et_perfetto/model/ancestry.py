"""How a method that `optimize` rewrote relates to the one that was exported."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

# In place of the number of a node that the export did not have.
ADDED_NODE = -1


class Ancestry(NamedTuple):
    """Steps, delegates and values go by their numbers in the rewritten method."""

    # By step, the exported step that it comes from. Several can share one, and an exported step can have none.
    steps: Sequence[int]
    # The steps that only slice, join or widen the tensors of that exported step, and do none of its work.
    added: frozenset[int] = frozenset()
    # By delegate, if its blob was rebuilt: the number that each of its nodes had in the exported blob.
    nodes: Mapping[int, Sequence[int]] = {}
    # By value, the tensor in whose bytes it lies. No instruction says so.
    wholes: Mapping[int, int] = {}
    # The exported steps that no step comes from.
    dropped: frozenset[int] = frozenset()

    @property
    def is_restructured(self) -> bool:
        """Whether more changed than the order of the instructions."""
        has_same_steps = sorted(self.steps) == list(range(len(self.steps)))
        return bool(self.added or self.nodes or self.wholes or self.dropped) or not has_same_steps

    @property
    def is_as_exported(self) -> bool:
        """Whether it says nothing, and so is not stored."""
        return list(self.steps) == sorted(self.steps) and not self.is_restructured

    def with_delegates_in(self, order: Sequence[int]) -> "Ancestry":
        """That of the same method once these delegates have taken each other's places."""
        places = dict(zip(order, sorted(order), strict=True))
        return self._replace(nodes={places.get(delegate, delegate): own for delegate, own in self.nodes.items()})

    def after(self, order: Sequence[int], values: Sequence[int]) -> "Ancestry":
        """That of the same method once its steps and values are in these orders, as a `MethodEdit` gives them."""
        numbers = {value: number for number, value in enumerate(values)} if self.wholes else {}
        return self._replace(
            steps=[self.steps[step] for step in order],
            added=frozenset(position for position, step in enumerate(order) if step in self.added),
            wholes={numbers[part]: numbers[whole] for part, whole in self.wholes.items() if part in numbers},
        )
