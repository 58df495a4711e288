"""The arithmetic of boxes in the proof of a restructuring, against numpy."""

import itertools
import random

import numpy as np
import pytest

from et_perfetto.rewrite.same_results import boxes, pieces
from et_perfetto.rewrite.same_results.boxes import Bounds
from et_perfetto.rewrite.same_results.geometry import Slide
from et_perfetto.verify.equivalence.difference import DifferenceError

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


def windows(pixels, slide):
    padded = [None] * slide.before + pixels + [None] * slide.after
    return [padded[start : start + slide.reach] for start in range(0, len(padded) - slide.reach + 1, slide.stride)]


@pytest.mark.parametrize(
    ("reach", "stride", "padding"), [(1, 1, 0), (1, 2, 0), (2, 2, 0), (3, 1, 1), (3, 2, 1), (5, 3, 2)]
)
def test_a_strip_is_placed_exactly_where_its_windows_are_the_originals(reach, stride, padding):
    image, old = list(range(9)), Slide(reach, stride, padding, padding)
    expected, accepted = windows(image, old), 0
    for before, after, size, first in itertools.product(range(3), range(3), range(1, 10), range(len(expected))):
        slide = Slide(reach, stride, before, after)
        count = len(windows(image[:size], slide))
        if not 0 < count <= len(expected) - first or before >= reach or after > padding:
            continue
        wanted = expected[first : first + count]
        right = [(start, size) for start in range(10 - size) if windows(image[start : start + size], slide) == wanted]
        try:
            found = [pieces.under_windows("it", (first, count), slide, old, size, len(image))]
        except DifferenceError:
            found = []
        assert found == right
        accepted += len(found)
    assert accepted


# Letters are dynamic sizes.
@pytest.mark.parametrize(
    ("source", "result"),
    [
        ((1, 4, "l", "l"), (4, "l", "l")),
        (("b", 2, 4, 3), ("b", 8, 3)),
        ((1, "l", 4, 2), (1, "l", 8)),
        ((4, "l"), ("l", 4)),
        ((2, "l", 2), (4, "l")),
        (("b", 4, "l"), (4, "b", "l")),
        (("b", 4, "l"), ("b", 2, 2, "l")),
    ],
)
def test_a_box_goes_through_a_dynamic_reshape_only_if_it_does_at_every_size(source, result):
    def sized(shape, sizes):
        return tuple(sizes.get(each, each) for each in shape)

    def box_at(box, shape, sizes):
        return tuple((0, sizes[each]) if each in sizes else taken for each, taken in zip(shape, box, strict=True))

    largest = {"b": 4, "l": 4}
    before, after = (
        Bounds(sized(shape, largest), frozenset(dim for dim, each in enumerate(shape) if each in largest))
        for shape in (source, result)
    )
    narrowed = 0
    for box in {box_at(each, result, largest) for each in every_box(after.sizes)}:
        try:
            found = pieces.before_reshape("it", after, box, before)
        except DifferenceError:
            continue
        narrowed += box != boxes.whole(after.sizes)
        for sizes in ({"b": batch, "l": length} for batch in (1, 3, 4) for length in (1, 2, 3, 4)):
            taken = elements(sized(source, sizes), box_at(found, source, sizes))
            assert taken == elements(sized(result, sizes), box_at(box, result, sizes))
    assert bool(narrowed) == (source not in [(4, "l"), ("b", 4, "l")])
