"""The packer places blocks without overlap, around reserved ranges, in few bytes."""

import random

import numpy as np
import pytest

from et_perfetto.analysis.plan.packing import Block, Packing, pack


def random_blocks(rng, count, steps=20, longest=8, largest=9):
    firsts = [rng.randrange(steps) for _ in range(count)]
    return [Block(16 * rng.randint(0, largest), first, first + rng.randrange(longest)) for first in firsts]


def assert_sound(blocks, packing, reserved=()):
    taken = np.zeros((max(block.last for block in blocks) + 1, packing.size // 16), bool)
    for start, end in reserved:
        assert end <= packing.size
        taken[:, start // 16 : end // 16] = True
    for block, offset in zip(blocks, packing.offsets, strict=True):
        assert offset % 16 == 0 and 0 <= offset <= packing.size - block.size
        cells = taken[block.first : block.last + 1, offset // 16 : (offset + block.size) // 16]
        assert not cells.any()
        cells[:] = True


@pytest.mark.parametrize("seed", range(30))
def test_no_block_takes_a_reserved_range(seed):
    rng = random.Random(seed)
    blocks = random_blocks(rng, rng.randint(1, 40))
    starts = [16 * rng.randrange(40) for _ in range(rng.randint(1, 4))]
    reserved = [(start, start + 16 * rng.randint(1, 6)) for start in starts]
    assert_sound(blocks, pack(blocks, reserved), reserved)


def test_blocks_fill_the_room_between_reserved_ranges():
    assert pack([Block(32, 0, 1), Block(16, 1, 2)], [(64, 80), (16, 32)]) == Packing([32, 0], 80)


def test_reserved_ranges_count_without_any_block():
    assert pack([], [(16, 48)]) == Packing([], 48)
