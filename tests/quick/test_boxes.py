"""The arithmetic of boxes in the proof of a restructuring, against numpy."""

import itertools
import random

import numpy as np
import pytest

from et_perfetto.rewrite.same_results import boxes

SHAPES = [(24,), (4, 6), (6, 4), (2, 12), (2, 3, 4), (1, 4, 1, 6), (2, 2, 6), (3, 2, 2, 2)]


def elements(sizes, box):
    taken = tuple(slice(start, start + count) for start, count in box)
    return tuple(np.arange(np.prod(sizes)).reshape(sizes)[taken].ravel().tolist())


def every_box(sizes):
    ranges = ([(low, high - low) for low, high in itertools.combinations(range(size + 1), 2)] for size in sizes)
    return list(itertools.product(*ranges))


@pytest.mark.parametrize("target", SHAPES)
def test_a_box_is_reshaped_exactly_where_its_elements_are_a_box_again(target):
    expected = {elements(target, box): box for box in every_box(target)}
    for sizes in SHAPES:
        for box in every_box(sizes):
            assert boxes.reshaped(sizes, box, target) == expected.get(elements(sizes, box))


def test_selections_are_equal_exactly_if_their_elements_are():
    found = {(boxes.selection(sizes, box), elements(sizes, box)) for sizes in SHAPES for box in every_box(sizes)}
    assert len(found) == len({selection for selection, _ in found}) == len({listed for _, listed in found})


def test_an_interval_is_covered_in_order():
    chance = random.Random(0)
    for sizes in SHAPES * 30:
        start, stop = sorted(chance.sample(range(25), 2))
        covering = [(first, elements(sizes, box)) for first, box in boxes.covering(sizes, start, stop)]
        assert [each for _, listed in covering for each in listed] == list(range(start, stop))
        assert all(first == listed[0] for first, listed in covering)
