"""The packer places blocks without overlap, around reserved ranges, in few bytes."""

import itertools
import random

import numpy as np
import pytest

from et_perfetto.analysis.plan.packing import Block, Packing, best_fit, exact, pack, parts, skyline
from et_perfetto.analysis.plan.packing.blocks import Reserved, peak, top


def random_blocks(rng, count, steps=20, longest=8, largest=9):
    firsts = [rng.randrange(steps) for _ in range(count)]
    return [Block(16 * rng.randint(0, largest), first, first + rng.randrange(longest)) for first in firsts]


def random_ranges(rng):
    starts = [16 * rng.randrange(40) for _ in range(rng.randint(1, 4))]
    return [(start, start + 16 * rng.randint(1, 6)) for start in starts]


def by_birth(blocks):
    return sorted((block for block in blocks if block.size), key=lambda block: block.first)


def optimum(blocks, reserved=()):
    """First fit in every order. The order of the offsets in a best packing gives that packing or a lower one."""

    def first_fit(order):
        placed = [(start, end, -1, 1000) for start, end in reserved]
        for size, first, last in order:
            offset = 0
            for start, end, born, dies in sorted(placed):
                if born <= last and first <= dies and start < offset + size:
                    offset = max(offset, end)
            placed.append((offset, offset + size, first, last))
        return max(end for _, end, _, _ in placed)

    return min(map(first_fit, itertools.permutations(blocks)))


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
    reserved = random_ranges(rng)
    assert_sound(blocks, pack(blocks, reserved), reserved)


def test_blocks_fill_the_room_between_reserved_ranges():
    assert pack([Block(32, 0, 1), Block(16, 1, 2)], [(64, 80), (16, 32)]) == Packing([32, 0], 80)


def test_reserved_ranges_count_without_any_block():
    assert pack([], [(16, 48)]) == Packing([], 48)


@pytest.mark.parametrize("seed", range(40))
def test_a_few_blocks_get_the_optimum(seed):
    rng = random.Random(seed)
    blocks = by_birth(random_blocks(rng, 6, steps=6, longest=4, largest=20))
    reserved = random_ranges(rng) if seed % 2 else []
    smallest = optimum(blocks, reserved)
    packing = pack(blocks, reserved)
    assert_sound(blocks, packing, reserved)
    assert packing.size == smallest
    # The other ways seldom leave the search anything to do, so it is also tried alone, with a goal out of reach.
    offsets = exact.ExactSearch(blocks, Reserved(reserved), goal=0, to_beat=10**9, branches=10**6).run(0)
    searched = Packing(offsets, max(top(blocks, offsets), Reserved(reserved).end))
    assert_sound(blocks, searched, reserved)
    assert searched.size == smallest


def test_the_optimum_can_be_above_the_peak():
    lifetimes = [(2, 0, 0), (2, 0, 1), (1, 1, 3), (1, 1, 2), (1, 2, 3), (1, 2, 2), (2, 3, 4), (2, 4, 4)]
    blocks = [Block(16 * size, first, last) for size, first, last in lifetimes]
    assert peak(blocks) == 64
    assert pack(blocks).size == optimum(blocks) == 80


@pytest.mark.parametrize("seed", range(20))
def test_each_way_of_packing_is_sound_alone(seed):
    rng = random.Random(seed)
    blocks, reserved = by_birth(random_blocks(rng, 200, steps=60, longest=30)), random_ranges(rng)
    fit = best_fit.BestFit(blocks, 32, Reserved(reserved))
    order = rng.sample(range(len(blocks)), len(blocks))
    assert fit._place_with_arrays(order) == fit._place_with_lists(order)
    for offsets in (fit.place(order), skyline.place(blocks, 32, Reserved(reserved))):
        assert_sound(blocks, Packing(offsets, top(blocks, offsets)), [(0, 32), *reserved])


def test_layers_over_state_fall_into_equal_parts():
    layer = [(16, 0, 1), (48, 1, 2), (32, 2, 3), (16, 3, 4)]
    blocks = [Block(size, first + 5 * index, last + 5 * index) for index in range(50) for size, first, last in layer]
    _, found = parts.split([*blocks, Block(160, -1, 250)], Reserved([]))
    assert len(found) == 50 and len({(part.floor, part.blocks) for part in found}) == 1


@pytest.mark.parametrize(
    "lifetime",
    [lambda index: (0, 1), lambda index: (index, 20_000), lambda index: (index, 40_000 - index)],
    ids=["together", "to the end", "nested"],
)
def test_many_blocks_that_pile_up_are_never_compared_in_pairs(lifetime, monkeypatch):
    monkeypatch.delattr(best_fit, "BestFit")
    blocks = [Block(16 * (1 + index % 7), *lifetime(index)) for index in range(20_000)]
    passing = [Block(16, step, step) for step in range(0, 40_000, 5)]
    assert pack(blocks + passing).size == peak(blocks + passing)
