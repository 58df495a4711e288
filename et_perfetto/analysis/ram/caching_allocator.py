"""What the text runners' temp allocator keeps.

It reuses a block only for a request of exactly its size, and frees them all after a call that takes it past its limit.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ...model.assumptions import Assumptions
from .kernel_calls import BLOCK_ALIGNMENT
from .kernel_temp import AttentionTile

_LIMIT_BYTES = 10 * 1024 * 1024
# Each block's padding, and its nodes in two maps.
_BLOCK_BYTES = BLOCK_ALIGNMENT + 120


class CachedBlocks(NamedTuple):
    """Bytes on the heap."""

    # Once each call has been made at its largest shapes.
    held: int
    # At any moment, as a context fills token by token.
    most: int


def predict(
    blocks: Counter[int], growing: Iterable[AttentionTile], largest_call: int, assumptions: Assumptions
) -> CachedBlocks:
    """`blocks` has, by size, the most that one call asks for."""
    ever = Counter(blocks)
    for tile in growing:
        for keys in range(1, tile.keys + 1):
            ever |= Counter(tile._replace(queries=1, keys=keys).blocks(assumptions))
    # A call that passes the limit by itself leaves nothing behind.
    held = 0 if largest_call > _LIMIT_BYTES else min(_bytes_of(blocks), _LIMIT_BYTES)
    return CachedBlocks(held, min(_bytes_of(ever), _LIMIT_BYTES + largest_call))


def _bytes_of(blocks: Counter[int]) -> int:
    return sum((size + _BLOCK_BYTES) * count for size, count in blocks.items())
