"""Cuts a packing problem into independent parts, in ways that cost no bytes.

A block that meets all the others can go at the bottom. Without it, the rest often falls into
groups that are never live together, such as the layers of a model, and the same holds in each.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .blocks import Block, Reserved

# Each level reads all blocks again, and nested lifetimes could have as many levels as blocks.
_MOST_LEVELS = 4


class Part(NamedTuple):
    """Blocks that have the bytes from `floor` up to themselves. They are in order of birth, from step 0."""

    floor: int
    blocks: tuple[Block, ...]
    # Where each is among the blocks of the whole problem.
    indexes: list[int]


def split(blocks: Sequence[Block], reserved: Reserved) -> tuple[list[int], list[Part]]:
    """An offset for each block, which is final unless the block is in one of the parts."""
    offsets = [0] * len(blocks)
    by_birth = sorted((index for index, block in enumerate(blocks) if block.size), key=lambda i: blocks[i].first)
    parts = []
    pending = [(group, reserved.first_fit(0, 1), 1) for group in _groups(blocks, by_birth)]
    while pending:
        group, floor, level = pending.pop()
        rest = group
        # Among reserved ranges, the bottom may be the only room for some other block.
        if level <= _MOST_LEVELS and floor >= reserved.end:
            first_death, last_birth = min(blocks[index].last for index in group), blocks[group[-1]].first
            rest = []
            for index in group:
                size, first, last = blocks[index]
                if first <= first_death and last >= last_birth:
                    offsets[index] = floor
                    floor += size
                else:
                    rest.append(index)
        if len(rest) == len(group):
            parts.append(Part(floor, _from_step_zero([blocks[index] for index in group]), group))
        else:
            pending += [(smaller, floor, level + 1) for smaller in _groups(blocks, rest)]
    return offsets, parts


def _groups(blocks: Sequence[Block], by_birth: list[int]) -> list[list[int]]:
    """Cuts wherever nothing is live."""
    groups: list[list[int]] = []
    busy_until = 0
    for index in by_birth:
        _, first, last = blocks[index]
        if not groups or first > busy_until:
            groups.append([])
            busy_until = last
        groups[-1].append(index)
        busy_until = max(busy_until, last)
    return groups


def _from_step_zero(by_birth: list[Block]) -> tuple[Block, ...]:
    start = by_birth[0].first
    return tuple(Block(size, first - start, last - start) for size, first, last in by_birth)
