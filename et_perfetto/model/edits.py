"""What is to change in a program's file."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class MethodEdit(NamedTuple):
    """Steps and values go by their present numbers."""

    # The steps in their new order. A method with jumps keeps its order.
    order: Sequence[int]
    # The values in their new order. One that is left out is dropped, and nothing that stays may name it.
    values: Sequence[int]
    # The new offset of each planned tensor that moves. A delegate's scratch is numbered as in `StoredMethod.tensors`.
    offsets: Mapping[int, int]
    # By mem_id, for each arena.
    arena_sizes: Mapping[int, int]
