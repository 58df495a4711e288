"""How each dimension of an operator's result comes from the dimensions of its operands."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from ...model.program import TensorValue
from ...model.splits import Along
from .boxes import Bounds, Sizes


class MisfitError(Exception):
    """A call is not of a form whose geometry is known, or its shapes do not fit. The message says which."""


class Slide(NamedTuple):
    """A window's path along one dimension."""

    reach: int
    stride: int
    before: int
    after: int


class Axis(NamedTuple):
    """One dimension of a result."""

    size: int
    # Otherwise `size` is a bound.
    is_fixed: bool
    # None if a piece of it is not the same operator on pieces of the operands.
    along: Along | None = None
    # The operands and their dimensions that it runs along. Each index of it needs all of the other dimensions.
    sources: tuple[tuple[int, int], ...] = ()
    slide: Slide | None = None


class Geometry(NamedTuple):
    """That of an operator's first result."""

    axes: tuple[Axis, ...]
    # The result is the first operand under another shape.
    is_reshape: bool = False
    # Each element is a copy of one of the first operand.
    is_move: bool = False
    # Its sizes are parameters, which its signature leaves out.
    has_size_list: bool = False
    # The dimensions whose product is the number of its rows or pixels.
    counted: tuple[int, ...] = ()
    # Its further results have one element in so many of the last dimensions, which are fixed, and are else alike.
    summed: int = 0

    @property
    def bounds(self) -> Bounds:
        """Of the first result."""
        varying = frozenset(dim for dim, axis in enumerate(self.axes) if not axis.is_fixed)
        return Bounds(tuple(axis.size for axis in self.axes), varying)

    def bounds_of(self, position: int) -> Bounds:
        """Of any result."""
        sizes, varying = self.bounds
        kept = len(sizes) - (self.summed if position else 0)
        return Bounds(sizes[:kept] + (1,) * (len(sizes) - kept), varying)


def require(condition: object, otherwise: str = "its shapes do not fit") -> None:
    """Raises a MisfitError."""
    if not condition:
        raise MisfitError(otherwise)


def carried(along: Along | None, shapes: Sequence[Bounds], sources: Iterable[tuple[int, int]]) -> Axis:
    """The dimension that these are broadcast to."""
    found = [(shapes[each].sizes[dim], dim not in shapes[each].varying, (each, dim)) for each, dim in sources]
    wide = [each for each in found if each[0] != 1]
    if not wide:
        return Axis(1, all(is_fixed for _, is_fixed, _ in found), along)
    fixed = {size for size, is_fixed, _ in wide if is_fixed}
    require(len(fixed) <= 1)
    size = max(fixed or {size for size, _, _ in wide})
    return Axis(size, bool(fixed), along, tuple(source for _, _, source in wide))


def kept(along: Along | None, shapes: Sequence[Bounds], dims: Iterable[int]) -> tuple[Axis, ...]:
    """These dimensions of the first operand."""
    return tuple(carried(along, shapes, [(0, dim)]) for dim in dims)


def broadcast(along: Along, shapes: Sequence[Bounds], spared: int = 0) -> tuple[Axis, ...]:
    """All but the last `spared` dimensions of the operands, aligned at their ends."""
    ranks = [len(shape.sizes) for shape in shapes]
    return tuple(
        carried(along, shapes, [(each, rank - back) for each, rank in enumerate(ranks) if rank >= back])
        for back in range(max(ranks), spared, -1)
    )


def permutation(shapes: Sequence[Bounds], dims: Sequence[int]) -> Geometry:
    """A transpose."""
    require(sorted(dims) == list(range(len(shapes[0].sizes))))
    return Geometry(kept(Along.ELEMENTS, shapes, dims))


def softmax(shapes: Sequence[Bounds], dim: int) -> Geometry:
    """A result of the operand's shape, in which the elements along `dim` depend on each other."""
    axes = kept(Along.BATCH, shapes, range(len(shapes[0].sizes)))
    return Geometry((*axes[:dim], axes[dim]._replace(along=None, sources=()), *axes[dim + 1 :]))


def matrix_product(shapes: Sequence[Bounds], is_right_transposed: bool = False) -> Geometry:
    """Of the first two operands."""
    left, right = (len(shape.sizes) for shape in shapes[:2])
    require(min(left, right) >= 2)
    rows = carried(Along.ROWS, shapes, [(0, left - 2)])
    columns = carried(None, shapes, [(1, right - (2 if is_right_transposed else 1))])
    axes = (*broadcast(Along.BATCH, shapes[:2], spared=2), rows, columns)
    return Geometry(axes, counted=(len(axes) - 2,))


def concatenation(shapes: Sequence[Bounds], dim: int) -> Geometry:
    """Of all the operands."""
    rank = len(shapes[0].sizes)
    require(0 <= dim < rank and all(len(shape.sizes) == rank for shape in shapes))
    joined = Axis(sum(shape.sizes[dim] for shape in shapes), all(dim not in shape.varying for shape in shapes))
    return Geometry(
        tuple(
            joined if each == dim else carried(Along.ELEMENTS, shapes, [(index, each) for index in range(len(shapes))])
            for each in range(rank)
        )
    )


def reshape(source: Bounds, listed: Sequence[Axis | None]) -> Geometry:
    """None is the dimension that takes what is left."""
    known = [axis for axis in listed if axis]
    others = prod(axis.size for axis in known)
    is_fixed = not source.varying and all(axis.is_fixed for axis in known)
    require(others and len(listed) - len(known) <= 1)
    rest = Axis(source.elements // others, is_fixed)
    axes = tuple((axis or rest)._replace(along=Along.ELEMENTS) for axis in listed)
    require(not is_fixed or prod(axis.size for axis in axes) == source.elements)
    return Geometry(axes, is_reshape=True, has_size_list=True)


def stored_sizes(tensor: TensorValue) -> Sizes:
    """Its shape in the order of memory."""
    return tuple(tensor.shape[dim] for dim in tensor.dim_order)


def declared(tensor: TensorValue) -> Bounds:
    """What the file alone says. A dimension of at most 1 is taken to be 1, unless no other can be the dynamic one."""
    sizes = stored_sizes(tensor)
    if not tensor.dynamic:
        return Bounds(sizes)
    return Bounds(sizes, frozenset([dim for dim, size in enumerate(sizes) if size != 1] or range(len(sizes))))


def held(result: Bounds, tensor: TensorValue) -> Bounds:
    """What is known of a result once the runtime has given this tensor its shape."""
    room = declared(tensor)
    cannot = f"a result of {list(result.sizes)} cannot be in a tensor of {list(room.sizes)}"
    require(len(room.sizes) == len(result.sizes), cannot)
    for dim, (size, limit) in enumerate(zip(result.sizes, room.sizes, strict=True)):
        if dim not in result.varying:
            require(size <= limit if tensor.dynamic else size == limit, cannot)
        elif not tensor.dynamic:
            require(limit <= size, cannot)
    return Bounds(tuple(map(min, result.sizes, room.sizes)), result.varying & room.varying)
