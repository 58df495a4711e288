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
