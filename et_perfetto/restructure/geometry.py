"""What each operator reads for a box of its result, and how it must change to compute only that.

A box is a range in each dimension, in the order of the tensor's bytes. model/splits.py says which splits keep the bits.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from ..backends.xnnpack import cuts
from ..backends.xnnpack.graph import BINARY, Datatype, Node, Operator, Padding, Window
from ..model import kernels, splits
from ..model.kernels import Sizing
from ..model.splits import Along
from .flow import VIEW, FlowList, FlowScalar, FlowTensor, Operand, Operation, integers

Box = tuple[range, ...]

_RESHAPES = (VIEW, splits.XNNPACK + Operator.RESHAPE.value, "executorch_prim::et_view.default", "aten::view_copy.out")
_EXPAND = "aten::expand_copy.out"
_SAME_SHAPE = ("aten::full_like.out", "aten::clone.out", "aten::_to_copy.out")
_HEIGHT, _WIDTH = 1, 2


def whole(tensor: FlowTensor) -> Box:
    """All of it."""
    return tuple(map(range, tensor.shape))


def shape_of(box: Box) -> tuple[int, ...]:
    """That of a tensor which holds just the box."""
    return tuple(map(len, box))


def narrowed_dims(box: Box, tensor: FlowTensor) -> list[int]:
    """Where the box leaves something out."""
    return [dim for dim, (own, size) in enumerate(zip(box, tensor.shape, strict=True)) if len(own) != size]


class Axes(NamedTuple):
    """How the dimensions of a result follow from those of the arguments."""

    # By dimension of the result, what it means. None if it cannot be narrowed.
    meanings: Sequence[Along | None]
    # For each argument, by dimension of the result, the argument's dimension that runs beside it.
    sources: Sequence[Sequence[int | None]]


def can_be_split(operation: Operation) -> bool:
    """Whether some box of its result may be computed alone."""
    if operation.operator == VIEW:
        return operation.inputs[0].value.size == operation.results[0].value.size and _is_ordinary(operation)
    axes = axes_of(operation)
    return axes is not None and any(each and _least(operation, each) is not None for each in set(axes.meanings))


def needed(operation: Operation, axes: Axes | None, box: Box) -> list[Box] | None:
    """The box of each tensor that it reads, or None if it cannot compute just this box with the same bits."""
    [result] = operation.results
    dims = narrowed_dims(box, result)
    if not dims:
        return list(map(whole, operation.inputs))
    if axes is None or not all(result.is_fixed(dim) and _keeps_bits(operation, axes, box, dim) for dim in dims):
        return None
    if operation.operator in _RESHAPES:
        reshaped = _through_reshape(box, result, operation.inputs[0])
        return None if reshaped is None else [reshaped]
    boxes = []
    for tensor, sources in zip(operation.inputs, axes.sources, strict=True):
        narrowed = {sources[dim]: box[dim] for dim in dims}
        boxes.append(tuple(narrowed.get(dim, full) for dim, full in enumerate(whole(tensor))))
    if operation.node and (window := operation.node.window) and _HEIGHT in dims:
        image, height = boxes[0], operation.inputs[0].shape[_HEIGHT]
        boxes[0] = (image[0], _inside(_rows_under(window, box[_HEIGHT]), height), *image[2:])
    if operation.node and (padding := operation.node.padding):
        boxes[0] = tuple(map(_inside, _before_padding(padding, box), operation.inputs[0].shape))
    for tensor, own in zip(operation.inputs, boxes, strict=True):
        # A blob's constants cannot be sliced from outside.
        is_in_blob = tensor.value.is_constant and tensor.index is None and operation.node
        if not all(own[dim] and tensor.is_fixed(dim) and not is_in_blob for dim in narrowed_dims(own, tensor)):
            return None
    return boxes


def on_pieces(operation: Operation, box: Box, inputs: Sequence[FlowTensor], result: FlowTensor) -> Operation:
    """The operation that computes `box` in `result`, from `inputs` that hold what is `needed`."""
    dims = narrowed_dims(box, operation.results[0])
    pieces, writes = iter(inputs), [result]
    reads = [next(pieces) if isinstance(each, FlowTensor) else each for each in operation.reads]
    if node := operation.node:
        return replace(operation, reads=reads, writes=writes, node=_node_for(node, box, dims), is_piece=True)
    pieces = iter(inputs)
    arguments = [
        result if each is operation.results[0] else next(pieces) if isinstance(each, FlowTensor) else each
        for each in operation.arguments
    ]
    if arguments and operation.operator in (*_RESHAPES, _EXPAND):
        sizes = arguments[1]
        assert isinstance(sizes, FlowList)
        items: list[Operand | None] = list(sizes.items)
        for dim in dims:
            if integers(sizes)[dim] != -1:
                items[dim] = FlowScalar(len(box[dim]))
        arguments[1] = FlowList(sizes.kind, items)
    return replace(operation, reads=reads, writes=writes, arguments=arguments, is_piece=True)


def _node_for(node: Node, box: Box, dims: list[int]) -> Node:
    if node.operator is Operator.RESHAPE:
        return replace(node, sizes=tuple(size and len(own) for size, own in zip(node.sizes, box, strict=True)))
    if node.window and _HEIGHT in dims:
        _, right, _, left = node.window.padding
        top, bottom = _outside(_rows_under(node.window, box[_HEIGHT]), node.inputs[0].shape[_HEIGHT])
        return replace(node, window=node.window._replace(padding=(top, right, bottom, left)))
    if node.padding:
        before, after = zip(*map(_outside, _before_padding(node.padding, box), node.inputs[0].shape), strict=True)
        return replace(node, padding=node.padding._replace(before=before, after=after))
    return node


def _inside(wanted: range, size: int) -> range:
    return range(max(wanted.start, 0), min(wanted.stop, size))


def _outside(wanted: range, size: int) -> tuple[int, int]:
    """How far it reaches beyond each end of a dimension."""
    return max(-wanted.start, 0), max(wanted.stop - size, 0)


def _before_padding(padding: Padding, box: Box) -> Box:
    """Where a box of a pad node's result lies against its input."""
    return tuple(range(own.start - added, own.stop - added) for own, added in zip(box, padding.before, strict=True))


def _rows_under(window: Window, rows: range) -> range:
    """The input's rows under these rows of the result. Those outside the image are padding."""
    top, stride = window.padding[0], window.stride[0]
    reach = (window.kernel[0] - 1) * window.dilation[0] + 1
    return range(rows.start * stride - top, rows[-1] * stride - top + reach)


def mark_fixed_dims(operation: Operation) -> None:
    """Sets those of its result, once its arguments have theirs."""
    results = operation.results
    if len(results) != 1 or not results[0].value.dynamic or (axes := axes_of(operation)) is None:
        return
    [result] = results
    stated: Sequence[int | None] = ()
    if operation.node and operation.node.operator is Operator.RESHAPE:
        stated = operation.node.sizes
    elif operation.arguments and operation.operator in (*_RESHAPES, _EXPAND):
        stated = integers(operation.arguments[1])
    fixed = {dim for dim, size in enumerate(stated) if dim < len(result.shape) and size == result.shape[dim]}
    for tensor, sources in zip(operation.inputs, axes.sources, strict=True):
        fixed.update(dim for dim, source in enumerate(sources) if source is not None and tensor.is_fixed(source))
    result.fixed_dims = frozenset(fixed)


def _keeps_bits(operation: Operation, axes: Axes, box: Box, dim: int) -> bool:
    if operation.operator == VIEW:
        return True
    meaning = axes.meanings[dim]
    least = None if meaning is None else _least(operation, meaning)
    if least is None:
        return False
    [result] = operation.results
    counted = [at for at, each in enumerate(axes.meanings) if each is meaning]
    # The pixels are those of one image. A dynamic dimension can be 1.
    extents = (
        len(box[at]) for at in ((_HEIGHT, _WIDTH) if meaning is Along.PIXELS else counted) if result.is_fixed(at)
    )
    return prod(extents) >= least


def _least(operation: Operation, along: Along) -> int | None:
    if node := operation.node:
        dtypes = {value.dtype.label for value in node.inputs + node.outputs}
        return splits.least_piece(operation.operator, along, dtypes) if cuts.may_split(node) else None
    dtypes = {tensor.value.dtype for tensor in operation.inputs + operation.results}
    # Of the operators that have one, it follows the two operands.
    third = operation.arguments[2] if len(operation.arguments) > 2 else None
    alpha = third.literal if isinstance(third, FlowScalar) and not third.is_computed else None
    return splits.least_piece(operation.operator, along, dtypes, alpha=alpha)


def _through_reshape(box: Box, result: FlowTensor, source: FlowTensor) -> Box | None:
    """Dimensions are taken in the shortest runs that hold equally many elements on both sides."""
    last = narrowed_dims(box, result)[-1]
    found = list(whole(source))
    at = source_at = 0
    while at <= last:
        end, source_end = at + 1, source_at
        while (count := prod(result.shape[at:end])) != (source_count := prod(source.shape[source_at:source_end])):
            if source_count < count and source_end < len(source.shape):
                source_end += 1
            elif source_count > count and end < len(result.shape):
                end += 1
            else:
                return None
        if not all(map(result.is_fixed, range(at, end))) or not all(map(source.is_fixed, range(source_at, source_end))):
            return None
        span = span_of(box[at:end], result.shape[at:end])
        own = None if span is None else _box_of(span, source.shape[source_at:source_end])
        if own is None:
            return None
        found[source_at:source_end] = own
        at, source_at = end, source_end
    return tuple(found)


def span_of(box: Box, shape: Sequence[int]) -> range | None:
    """The positions of the box's elements, if they follow each other."""
    first = last = 0
    for own, size in zip(box, shape, strict=True):
        first, last = first * size + own.start, last * size + own[-1]
    return range(first, last + 1) if last + 1 - first == prod(shape_of(box)) else None


def _box_of(span: range, shape: Sequence[int]) -> Box | None:
    box: list[range] = []
    first, last = span.start, span[-1]
    for size in reversed(shape):
        (first, start), (last, end) = divmod(first, size), divmod(last, size)
        box.insert(0, range(start, end + 1))
    return tuple(box) if all(box) and span_of(tuple(box), shape) == span else None


def _is_ordinary(operation: Operation) -> bool:
    """It makes one tensor, and none is empty. Only XNNPACK goes by the order of the bytes."""
    tensors = operation.inputs + operation.results
    in_order = operation.node or all(each.is_contiguous for each in tensors)
    is_single = len(operation.writes) == len(operation.results) == 1 and bool(operation.inputs)
    return bool(operation.is_movable and is_single and in_order) and all(all(each.shape) for each in tensors)


def axes_of(operation: Operation) -> Axes | None:
    """None if no dimension of its result can be narrowed."""
    if not _is_ordinary(operation):
        return None
    if operation.operator in _RESHAPES:
        rank = len(operation.results[0].shape)
        return Axes([Along.ELEMENTS] * rank, [[None] * rank])
    if node := operation.node:
        rule = _NODE_RULES.get(node.operator, _pointwise if node.is_unary or node.operator in BINARY else None)
    else:
        is_pointwise = kernels.sizing(operation.operator) is Sizing.BROADCAST or operation.operator in _SAME_SHAPE
        rule = _KERNEL_RULES.get(operation.operator, _pointwise if is_pointwise else None)
    return rule(operation) if rule else None


def _broadcast(tensor: FlowTensor, shape: Sequence[int]) -> list[int | None]:
    """Dimensions pair up from the end."""
    shift = len(tensor.shape) - len(shape)
    return [
        dim + shift if dim + shift >= 0 and tensor.shape[dim + shift] == size else None
        for dim, size in enumerate(shape)
    ]


def _pointwise(operation: Operation, meaning: Along = Along.ELEMENTS, together: Sequence[int] = ()) -> Axes:
    """The dimensions in `together` stay whole."""
    shape = operation.results[0].shape
    meanings = [None if dim in together or dim - len(shape) in together else meaning for dim in range(len(shape))]
    return Axes(meanings, [_broadcast(each, shape) for each in operation.inputs])


def _convert(operation: Operation) -> Axes | None:
    """Dynamic quantization takes one range from all of its last dimensions."""
    assert operation.node
    [result] = operation.node.outputs
    if operation.node.is_unary:
        return _pointwise(operation)
    if result.dtype is not Datatype.QDINT8 or result.quantization is None:
        return None
    return _pointwise(operation, Along.BATCH, together=range(-max(result.quantization.nonbatch_dims, 1), 0))


def _concatenation(operation: Operation) -> Axes:
    assert operation.node
    [axis] = operation.node.axes
    # It is stored unsigned.
    axes = _pointwise(operation, together=[axis, axis - (1 << 32)])
    return axes._replace(
        sources=[[dim if each else None for dim, each in enumerate(axes.meanings)]] * len(axes.sources)
    )


def _permutation(operation: Operation) -> Axes | None:
    rank = len(operation.results[0].shape)
    order = operation.node.axes if operation.node else integers(operation.arguments[1])
    dims = [each % rank for each in order if each is not None]
    return Axes([Along.ELEMENTS] * rank, [dims]) if len(dims) == rank else None


def _along_one_dim(operation: Operation) -> Axes | None:
    """A softmax, or a reduction, which may drop the dimension."""
    [dim] = [-1] if operation.node else integers(operation.arguments[1])
    [source], rank = operation.inputs, len(operation.results[0].shape)
    if dim is None or not source.shape:
        return None
    dim %= len(source.shape)
    sources = [None if each == dim else each for each in range(len(source.shape))]
    if rank < len(sources):
        del sources[dim]
    return Axes([None if each is None else Along.BATCH for each in sources], [sources])


def _matrix_product(operation: Operation) -> Axes:
    left, right = operation.inputs
    shape = operation.results[0].shape
    batch = len(shape) - 2
    of_left, of_right = (_broadcast(each, shape)[:batch] for each in (left, right))
    sources = [[*of_left, len(left.shape) - 2, None], [*of_right, None, None]]
    return Axes([*[Along.BATCH] * batch, Along.ROWS, None], sources)


def _first_input_only(operation: Operation, meanings: Sequence[Along | None]) -> Axes:
    """The others are weights."""
    sources: list[int | None] = [dim if each else None for dim, each in enumerate(meanings)]
    return Axes(meanings, [sources, *[[None] * len(meanings)] * (len(operation.inputs) - 1)])


def _fully_connected(operation: Operation) -> Axes:
    return _first_input_only(operation, [*[Along.ROWS] * (len(operation.results[0].shape) - 1), None])


def _windowed(operation: Operation) -> Axes:
    return _first_input_only(operation, [Along.PIXELS, Along.PIXELS, None, None])


def _pad(operation: Operation) -> Axes:
    return _first_input_only(operation, [Along.ELEMENTS] * len(operation.results[0].shape))


def _resize(operation: Operation) -> Axes:
    return _first_input_only(operation, [None, None, None, Along.CHANNELS])


_Rule = Callable[[Operation], Axes | None]
_NODE_RULES: dict[Operator, _Rule] = {
    Operator.AVERAGE_POOLING: _windowed,
    Operator.BATCH_MATRIX_MULTIPLY: _matrix_product,
    Operator.CONCATENATE: _concatenation,
    Operator.CONVERT: _convert,
    Operator.CONVOLUTION: _windowed,
    Operator.DEPTHWISE_CONVOLUTION: _windowed,
    Operator.FULLY_CONNECTED: _fully_connected,
    Operator.MAX_POOLING: _windowed,
    Operator.PAD: _pad,
    Operator.RESIZE_BILINEAR: _resize,
    Operator.SOFTMAX: _along_one_dim,
    Operator.TRANSPOSE: _permutation,
}
_KERNEL_RULES: dict[str, _Rule] = {
    _EXPAND: _pointwise,
    "aten::_softmax.out": _along_one_dim,
    "aten::any.out": _along_one_dim,
    "aten::bmm.out": _matrix_product,
    "aten::permute_copy.out": _permutation,
    "dim_order_ops::_clone_dim_order.out": _pointwise,
    "dim_order_ops::_to_dim_order_copy.out": _pointwise,
}
