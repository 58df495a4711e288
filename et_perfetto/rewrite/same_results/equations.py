"""Shows that new terms equal old ones, from the results backwards.

Some elements of a new term must equal as many of an old one. Where either was only moved, they are followed to where
they came from. Where both were computed, it must be by the same operator, and all of the new result must be a box of
the old one. That says which boxes its operands have to be, and so on down to the inputs and the weights.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from ...verify.equivalence.difference import DifferenceError
from . import boxes, constants, kernels, moves, pieces
from .boxes import Box
from .constants import StoredData
from .moves import Elements, TangleError, all_of
from .terms import Computation, Computed, Crop, FileData, Join, Operand, Supplied, Term, Unknowable, Unread, operand_of
from .xnnpack import neighbours


class Equations:
    """What has been shown for one method."""

    def __init__(self, stored: StoredData) -> None:
        self._stored = stored
        # Each with the words for what reads the new elements.
        self._open: list[tuple[Elements, Elements, str]] = []
        # A dictionary as an ordered set, so that a failed trial can be taken back.
        self._shown: dict[Hashable, None] = {}

    def require_equal(self, new: Operand, old: Operand, reader: str) -> None:
        """In shape, and in every element."""
        self._expect(new, old, boxes.whole(old.bounds.sizes), reader)
        self._settle()

    def require_same_call(self, new: Computation, old: Computation) -> None:
        """The same operator on equal operands."""
        self._match(new, old, None)
        self._settle()

    def require_known(self, new: Sequence[Computation], old: Sequence[Computation]) -> None:
        """What no result depends on can still fail, so the original must have computed it too."""
        candidates: dict[Hashable, list[Computation]] = defaultdict(list)
        for computation in reversed(old):
            candidates[computation.operator, computation.signature].append(computation)
        for computation in reversed(new):
            if computation in self._shown:
                continue
            alike = sorted(candidates[computation.operator, computation.signature], key=self._shown.__contains__)
            if not any(self._is_same_call(computation, each) for each in alike):
                raise DifferenceError(f"nothing uses {computation.where}, and the original does not compute it")

    def _is_same_call(self, new: Computation, old: Computation) -> bool:
        shown, pairs = len(self._shown), len(self._stored.pairs)
        try:
            self.require_same_call(new, old)
        except DifferenceError:
            self._open.clear()
            del self._stored.pairs[pairs:]
            while len(self._shown) > shown:
                self._shown.popitem()
            return False
        return True

    def _is_new(self, fact: Hashable) -> bool:
        is_new = fact not in self._shown
        self._shown[fact] = None
        return is_new

    def _expect(self, new: Operand, old: Operand, box: Box, reader: str) -> None:
        if new.bounds.sizes != boxes.extents(box) or new.term.width != old.term.width:
            found, wanted = list(new.bounds.sizes), list(boxes.extents(box))
            self._refuse_unknown(new.term, old.term, reader)
            raise DifferenceError(
                f"{reader} gets a tensor of {found} where it needs one of {wanted}{_misfit(new.term)}"
            )
        self._open.append((all_of(new), all_of(old)._replace(box=box), reader))

    def _settle(self) -> None:
        while self._open:
            new, old, reader = self._open.pop()
            try:
                self._advance(new, old, reader)
            except TangleError:
                raise DifferenceError(f"{reader} gets elements that are no box of the original's tensor") from None

    def _advance(self, new: Elements, old: Elements, reader: str) -> None:
        term, old_term = new.term, old.term
        # The same elements of terms of one size are shown equal by showing that for all of them, which is done once.
        # Not so where the original puts a part of a tensor back in its place, as cat(f(x[:n]), x[n:]) does.
        is_rearranged = isinstance(old_term, Crop | Join) and type(term) is not type(old_term)
        is_alike = term.bounds.elements == old_term.bounds.elements and not is_rearranged
        is_whole = is_alike and _are_same_elements(new, old)
        if is_whole:
            new, old = all_of(operand_of(term)), all_of(operand_of(old_term))
        if not self._is_new((new, old)):
            return
        if is_whole and isinstance(term, Crop) and isinstance(old_term, Crop) and _is_same_crop(term, old_term):
            self._open.append((all_of(term.source), all_of(old_term.source), reader))
        elif (found := moves.sources(new, old)) is not None:
            if isinstance(term, Computed):
                self._is_new(term.computation)
            self._open += [(source, other, reader) for source, other in found]
        elif (found := moves.sources(old, new)) is not None:
            self._open += [(other, source, reader) for source, other in found]
        elif isinstance(term, Computed) and isinstance(old_term, Computed):
            self._match_results(term, old_term, new, old, is_whole)
        else:
            self._match_leaves(term, old_term, is_whole, reader)

    def _match_results(self, term: Computed, old_term: Computed, new: Elements, old: Elements, is_whole: bool) -> None:
        computation, original = term.computation, old_term.computation
        if computation.operator == kernels.CONVERSION and original.operator == kernels.EMBEDDING and is_whole:
            self._match_narrowed_table(computation, original)
            return
        _require_same_operator(computation, original)
        if term.position != old_term.position:
            raise DifferenceError(f"another result of {computation.where} is used than of {original.where}")
        if is_whole:
            self._match(computation, original, None)
            return
        box, old_box = new.own_box(), old.own_box()
        if boxes.extents(box) != boxes.extents(old_box):
            raise TangleError
        corner = boxes.from_corner(old_box, box)
        place = tuple((start, size) for (start, _), size in zip(corner, term.bounds.sizes, strict=True))
        if boxes.intersection(place, boxes.whole(old_term.bounds.sizes)) != place:
            raise DifferenceError(f"the result of {computation.where} is used at another place than its own")
        if original.geometry and term.position:
            kept = len(place) - original.geometry.summed
            place = (*place[:kept], *boxes.whole(original.results[0].bounds.sizes[kept:]))
        self._match(computation, original, place)

    def _match(self, new: Computation, old: Computation, box: Box | None) -> None:
        """The first new result is `box` of the old one, or all results are whole."""
        if not self._is_new((new, old, box)):
            return
        self._is_new(new)
        self._is_new(old)
        _require_same_operator(new, old)
        _require_same_shapes(new, old, box)
        if new.geometry and old.geometry:
            needed = pieces.operand_boxes(new, old, box or boxes.whole(old.results[0].bounds.sizes))
        elif box is None:
            needed = [boxes.whole(each.bounds.sizes) for each in old.operands]
        else:
            raise DifferenceError(f"{new.where} gives only a piece of its result, and cannot be split{_why(new)}")
        if not new.overlaps <= (frozenset() if box else old.overlaps):
            raise DifferenceError(f"{new.where} writes over one of its own arguments")
        for operand, old_operand, old_box in zip(new.operands, old.operands, needed, strict=True):
            self._expect(operand, old_operand, old_box, new.where)
        if new.site:
            neighbours.require_same_kernel(new, old)

    def _match_narrowed_table(self, conversion: Computation, old: Computation) -> None:
        """An embedding in 16 bits whose result is widened at once."""
        lookup = _widened_lookup(conversion)
        if lookup is None or not old.operands:
            raise DifferenceError(f"{conversion.where} does not widen what the original's {old.where} looks up")
        table, old_table, dtype = lookup.operands[0], old.operands[0], conversion.dtypes[0]
        if not (isinstance(table.term, FileData) and isinstance(old_table.term, FileData)):
            raise DifferenceError(f"the table of {lookup.where} is no constant")
        if self._is_new((table.term, old_table.term, dtype)):
            self._stored.require_widened(f"the table of {lookup.where}", table.term, old_table.term, dtype)
        self._is_new(conversion)
        self._is_new(lookup)
        self._is_new(old)
        # Apart from the table's dtype, the two lookups must be one.
        tables = [operand_of(Unread(each.bounds, 0)) for each in (table, old_table)]
        signature = _with_dtype(lookup.signature, dtype, "float32")
        as_wide = replace(lookup, signature=signature, operands=[tables[0], *lookup.operands[1:]])
        self._match(as_wide, replace(old, operands=[tables[1], *old.operands[1:]]), None)

    def _match_leaves(self, new: Term, old: Term, is_whole: bool, reader: str) -> None:
        self._refuse_unknown(new, old, reader)
        if isinstance(new, Unread) and isinstance(old, Unread):
            return
        is_given = isinstance(new, Supplied) and isinstance(old, Supplied) and new.name == old.name
        if (is_given or isinstance(new, FileData)) and not is_whole:
            raise DifferenceError(f"{reader} gets other elements of {_describe(new)} than it needs")
        if isinstance(new, FileData) and isinstance(old, FileData):
            self._stored.require_same(f"the data that {reader} reads", new, old)
        elif isinstance(new, FileData) and isinstance(old, Computed) and constants.is_transposed_constant(old):
            self._stored.require_folded(f"the constant that {reader} reads", new, old)
        elif not is_given:
            raise DifferenceError(
                f"{reader} gets {_describe(new)} where the original has {_describe(old)}{_misfit(new)}"
            )

    def _refuse_unknown(self, new: Term, old: Term, reader: str) -> None:
        if isinstance(new, Unknowable):
            raise DifferenceError(f"{reader} reads {new.what}")
        if isinstance(old, Unknowable):
            raise DifferenceError(f"in place of what {reader} reads, the original has {old.what}")


def _are_same_elements(new: Elements, old: Elements) -> bool:
    return new[1:] == old[1:] or boxes.selection(*new[1:]) == boxes.selection(*old[1:])


def _is_same_crop(new: Crop, old: Crop) -> bool:
    return new.box == old.box and new.source.bounds.sizes == old.source.bounds.sizes


def _require_same_operator(new: Computation, old: Computation) -> None:
    if new.operator != old.operator:
        raise DifferenceError(f"{new.where} stands where the original has {old.where}{_why(new) or _why(old)}")
    if new.signature != old.signature or len(new.operands) != len(old.operands):
        raise DifferenceError(f"{new.where} has other parameters or types than the original's {old.where}{_why(new)}")


def _require_same_shapes(new: Computation, old: Computation, box: Box | None) -> None:
    """A result that has the old one's size at run time must also have a tensor that can take it."""
    for result, old_result in zip(new.results, old.results, strict=True):
        sizes, old_sizes = result.bounds.sizes, old_result.bounds.sizes
        wanted = old_sizes if box is None else tuple(map(min, boxes.extents(box), old_sizes))
        if sizes != wanted or len(sizes) != len(old_sizes):
            raise DifferenceError(f"{new.where} gives {list(sizes)} where the original's gives {list(old_sizes)}")
        if not old_result.bounds.varying <= result.bounds.varying:
            raise DifferenceError(f"{new.where} has a fixed size where the original's may vary")


def _widened_lookup(conversion: Computation) -> Computation | None:
    """The embedding, if the conversion does nothing but make float32 of all of its 16-bit result."""
    if not conversion.is_plain_copy or conversion.overlaps:
        return None
    (term, bounds), (narrow, wide) = conversion.operands[0], conversion.dtypes
    if not isinstance(term, Computed) or narrow not in constants.WIDENINGS or wide != "float32":
        return None
    lookup = term.computation
    is_lookup = lookup.operator == kernels.EMBEDDING and lookup.operands and not lookup.overlaps
    return lookup if is_lookup and bounds == term.bounds == conversion.results[0].bounds else None


def _with_dtype(signature: Hashable, dtype: str, other: str) -> Hashable:
    if isinstance(signature, tuple):
        return tuple(_with_dtype(each, dtype, other) for each in signature)
    return other if signature == dtype else signature


def _describe(term: Term) -> str:
    if isinstance(term, Computed):
        return f"the result of {term.computation.where}"
    return str(term.name) if isinstance(term, Supplied) else "a constant" if isinstance(term, FileData) else "no data"


def _misfit(term: Term) -> str:
    return _why(term.computation) if isinstance(term, Computed) else ""


def _why(computation: Computation) -> str:
    return f" ({computation.where} was not looked into, since {computation.misfit})" if computation.misfit else ""
