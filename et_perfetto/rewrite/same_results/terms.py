"""What a method computes, as a graph in which neither delegates nor arenas appear.

A term is a tensor's elements in the order of memory, or a scalar. It is read under any shape with as many elements, but
one whose shape varies is read only under its own.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ...model.program import Extent
from . import boxes
from .boxes import Bounds, Box
from .geometry import Geometry, require

if TYPE_CHECKING:
    from .xnnpack.calls import NodeSite


@dataclass(eq=False, slots=True)
class Term:
    """`width` is the size of an element."""

    bounds: Bounds
    width: int


class Operand(NamedTuple):
    """A term, and the shape under which it is read."""

    term: Term
    bounds: Bounds


def operand_of(term: Term) -> Operand:
    """Under its own shape."""
    return Operand(term, term.bounds)


@dataclass(eq=False, slots=True)
class Supplied(Term):
    """An input, or state as the run finds it. `name` is the same in both methods."""

    name: Hashable


@dataclass(eq=False, slots=True)
class Unread(Term):
    """A tensor of which only the shape matters, and that is fixed."""


@dataclass(eq=False, slots=True)
class Unknowable(Term):
    """Equal to nothing."""

    what: str


@dataclass(eq=False, slots=True)
class FileData(Term):
    """A weight or a blob. It has a `key` if it is asked for by name, and an `extent` if this file holds it."""

    extent: Extent | None
    key: Hashable = None


@dataclass(eq=False, slots=True)
class Crop(Term):
    """A box of another term."""

    source: Operand
    box: Box


@dataclass(eq=False, slots=True)
class Join(Term):
    """Other terms, at boxes that tile it."""

    pieces: list[tuple[Box, Operand]]


class Patch(NamedTuple):
    """`length` elements from `start` on, which are those of `term` from `first` on."""

    start: int
    length: int
    term: Term
    first: int


@dataclass(eq=False, slots=True)
class Patchwork(Term):
    """Bytes that are not just one write: a part of one, or several side by side."""

    patches: list[Patch]


@dataclass(eq=False, slots=True)
class Computation:
    """One kernel call, one node of a blob, or one call of a delegate that is not looked into."""

    # In words, for objections.
    where: str
    operator: str
    # All else that decides its results, apart from what `geometry` has.
    signature: Hashable
    operands: list[Operand]
    geometry: Geometry | None = None
    # Of its tensors, as the table of splits spells them.
    dtypes: Sequence[str] = ()
    # The factor of a sum's second operand.
    alpha: object = None
    # Which results lie on which arguments, and how far in.
    overlaps: frozenset[tuple[int, int, int]] = frozenset()
    site: "NodeSite | None" = None
    # It puts each element of its operand in the same place of its result, in another dtype.
    is_plain_copy: bool = False
    # Why it was not looked into, if it is of a kind that usually is.
    misfit: str = ""
    results: list["Computed"] = field(default_factory=list)

    def add_result(self, bounds: Bounds, width: int) -> "Computed":
        """Its next result."""
        self.results.append(Computed(bounds, width, self, len(self.results)))
        return self.results[-1]


@dataclass(eq=False, slots=True)
class Computed(Term):
    """One result."""

    computation: Computation
    position: int


def crop(source: Operand, box: Box) -> Crop:
    """Only fixed dimensions can be narrowed, since the others need not reach the box."""
    sizes, varying = source.bounds
    require(all(count > 0 for _, count in box), "it is empty")
    require(all(box[dim] == (0, sizes[dim]) for dim in varying), "it narrows a dimension whose size may vary")
    return Crop(Bounds(boxes.extents(box), varying), source.term.width, source, box)


def join(sources: Sequence[Operand], dim: int) -> Join:
    """One after the other along a fixed dimension."""
    varying = frozenset().union(*(each.bounds.varying for each in sources))
    require(dim not in varying, "it joins along a dimension whose size may vary")
    first = sources[0].bounds.sizes
    outer, inner = first[:dim], first[dim + 1 :]
    pieces, start = [], 0
    for source in sources:
        sizes = source.bounds.sizes
        require(0 <= dim < len(sizes) and 0 not in sizes and (sizes[:dim], sizes[dim + 1 :]) == (outer, inner))
        pieces.append(((*boxes.whole(outer), (start, sizes[dim]), *boxes.whole(inner)), source))
        start += sizes[dim]
    return Join(Bounds((*outer, start, *inner), varying), sources[0].term.width, pieces)
