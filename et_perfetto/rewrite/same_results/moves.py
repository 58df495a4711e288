"""Follows some elements back through the terms that only move them."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from . import boxes
from .boxes import Box, Sizes
from .terms import Computed, Crop, Join, Operand, Patchwork, Term


class TangleError(Exception):
    """The elements are no box where they would have to be one."""


class Elements(NamedTuple):
    """A box of a term that is read under `sizes`. Its elements count in the order of memory."""

    term: Term
    sizes: Sizes
    box: Box

    def own_box(self) -> Box:
        """The same under the term's own shape."""
        found = boxes.reshaped(self.sizes, self.box, self.term.bounds.sizes)
        if found is None:
            raise TangleError
        return found


# Elements that have to be equal, one by one.
Equation = tuple[Elements, Elements]


def all_of(operand: Operand) -> Elements:
    """Under the shape with which it is read."""
    return Elements(operand.term, operand.bounds.sizes, boxes.whole(operand.bounds.sizes))


def sources(these: Elements, others: Elements) -> list[Equation] | None:
    """Where each part of `these` was moved from, with the same part of `others`. None if they were not moved."""
    term = these.term
    if isinstance(term, Crop):
        return [(all_of(term.source)._replace(box=boxes.within(these.own_box(), term.box)), others)]
    if isinstance(term, Join):
        return list(_pieces(term, these.own_box(), others))
    if isinstance(term, Patchwork):
        stretch = boxes.interval(these.sizes, these.box)
        return list(_stretches(term, stretch, others) if stretch else _patches(term, these, others))
    source = _copied(term, these) if isinstance(term, Computed) else None
    return None if source is None else [(source, others)]


def _forms(elements: Elements) -> list[Elements]:
    """The term's own shape comes first, since pieces were made as boxes of that."""
    own = boxes.reshaped(elements.sizes, elements.box, elements.term.bounds.sizes)
    return [elements] if own is None else [Elements(elements.term, elements.term.bounds.sizes, own), elements]


def _same_part(part: Box, box: Box, others: Elements) -> Elements:
    """Of `others`, what `part` is of `box`."""
    for form in _forms(others):
        found = boxes.reshaped(boxes.extents(box), boxes.from_corner(part, box), boxes.extents(form.box))
        if found is not None:
            return form._replace(box=boxes.within(found, form.box))
    raise TangleError


def _pieces(term: Join, box: Box, others: Elements) -> Iterator[Equation]:
    for place, piece in term.pieces:
        if (shared := boxes.intersection(box, place)) is not None:
            yield all_of(piece)._replace(box=boxes.from_corner(shared, place)), _same_part(shared, box, others)


def _stretches(term: Patchwork, stretch: tuple[int, int], others: Elements) -> Iterator[Equation]:
    first, count = stretch
    form = _forms(others)[0]
    for patch in term.patches:
        low, high = max(first, patch.start), min(first + count, patch.start + patch.length)
        for start, box in boxes.covering(boxes.extents(form.box), low - first, high - first) if low < high else ():
            taken = (patch.first + first + start - patch.start, prod(boxes.extents(box)))
            source = Elements(patch.term, (patch.term.bounds.elements,), (taken,))
            yield source, form._replace(box=boxes.within(box, form.box))


def _patches(term: Patchwork, these: Elements, others: Elements) -> Iterator[Equation]:
    for patch in term.patches:
        for start, box in boxes.covering(these.sizes, patch.start, patch.start + patch.length):
            if (shared := boxes.intersection(these.box, box)) is None:
                continue
            # The box is some rows of a fixed shape, and its term must be made of such rows too.
            extents = boxes.extents(box)
            outer = next((dim for dim, count in enumerate(extents) if count != 1), len(extents) - 1)
            row = extents[outer + 1 :]
            first_row, shift = divmod(patch.first + start - patch.start, prod(row))
            rows, rest = divmod(patch.term.bounds.elements, prod(row))
            if shift or rest:
                raise TangleError
            inside = boxes.within(boxes.from_corner(shared, box)[outer:], ((first_row, 0), *boxes.whole(row)))
            yield Elements(patch.term, (rows, *row), inside), _same_part(shared, these.box, others)


def _copied(term: Computed, these: Elements) -> Elements | None:
    """A narrow piece of a transpose or an expansion may leave its elements in order, and then needs no call."""
    found = term.computation.geometry
    if not (found and found.is_move) or found.bounds.varying or term.computation.overlaps:
        return None
    source = term.computation.operands[0]
    box = boxes.reshaped(these.sizes, these.box, term.bounds.sizes)
    if box is None or source.bounds.varying:
        return None
    wide = [axis.sources for axis, (_, count) in zip(found.axes, box, strict=True) if count != 1]
    if not all(wide) or wide != sorted(wide):
        return None
    needed = list(boxes.whole(source.bounds.sizes))
    for axis, taken in zip(found.axes, box, strict=True):
        for _, dim in axis.sources:
            needed[dim] = taken
    return all_of(source)._replace(box=tuple(needed))
