"""Works out each value's shape from the graph's inputs, as XNNPACK does before a run, whatever the blob says.

Inputs have the upper bounds of their dynamic shapes. Those need not agree with each other, so only ranks must fit.
"""

import math
from collections.abc import Callable
from itertools import zip_longest

from ... import limits
from ...errors import damaged
from .graph import BINARY, MAX_RANK, TRANSPOSE_WEIGHTS, Graph, Node, Operator, Window

Shape = tuple[int, ...]

_KEEP_DIMS = 0x40


def infer_shapes(graph: Graph) -> None:
    """Sets the shape of every result, and a mean's axes. The nodes are in order. FormatError if they cannot run."""
    for node in graph.nodes:
        if node.operator is Operator.UNKNOWN:
            continue
        rule = _RULES.get(node.operator)
        shape = rule(node) if rule else node.inputs[0].shape
        limits.require_at_most("elements in a tensor", math.prod(shape), limits.BYTES)
        for result in node.outputs:
            result.shape = shape


def _require(condition: object, node: Node) -> None:
    if not condition:
        raise damaged(f"the shapes of a {node.operator.value} node do not fit")


def _broadcast(left: Shape, right: Shape) -> Shape:
    pairs = list(zip_longest(reversed(left), reversed(right), fillvalue=1))
    return tuple(max(pair) if all(pair) else 0 for pair in reversed(pairs))


def _binary(node: Node) -> Shape:
    left, right = node.inputs
    return left.shape if left.shape == right.shape else _broadcast(left.shape, right.shape)


def _fully_connected(node: Node) -> Shape:
    source, weights = node.inputs[0].shape, node.inputs[1].shape
    _require(source and len(weights) >= 2 and all(weights), node)
    return (*source[:-1], weights[1 if node.flags & TRANSPOSE_WEIGHTS else 0])


def _matrix_product(node: Node) -> Shape:
    left, right = (value.shape for value in node.inputs)
    _require(len(left) >= 2 and len(right) >= 2, node)
    columns = right[-2 if node.flags & TRANSPOSE_WEIGHTS else -1]
    return (*_broadcast(left[:-2], right[:-2]), left[-2], columns)


def _image(node: Node) -> Shape:
    _require(len(node.inputs[0].shape) == 4, node)
    return node.inputs[0].shape


def _output_channels(node: Node, window: Window) -> int:
    group_weights = window.group_input_channels * window.group_output_channels * math.prod(window.kernel)
    _require(node.inputs[1].constant and node.inputs[1].elements == window.groups * group_weights > 0, node)
    return window.groups * window.group_output_channels


def _windowed(node: Node) -> Shape:
    window = node.window
    assert window
    batch, *extents, channels = _image(node)
    top, right, bottom, left = window.padding
    sizes = []
    for axis, padding in enumerate((top + bottom, left + right)):
        reach = (window.kernel[axis] - 1) * window.dilation[axis] + 1
        if node.operator is Operator.DECONVOLUTION:
            sizes.append(max(window.stride[axis] * (extents[axis] - 1) + window.adjustment[axis] + reach - padding, 0))
        else:
            sizes.append(max(extents[axis] + padding - reach, 0) // window.stride[axis] + 1)
    has_filter = len(node.inputs) > 1
    return (batch, *sizes, _output_channels(node, window) if has_filter else channels)


def _resize(node: Node) -> Shape:
    batch, _, _, channels = _image(node)
    return (batch, *node.sizes, channels)


def _mean(node: Node) -> Shape:
    """The only stored mean is global pooling, over the height and the width."""
    source = node.inputs[0].shape
    _require(len(source) >= 3, node)
    node.axes = (len(source) - 3, len(source) - 2)
    return (*source[:-3], *((1, 1) if node.flags & _KEEP_DIMS else ()), source[-1])


def _concatenate(node: Node) -> Shape:
    [axis], first = node.axes, node.inputs[0].shape
    # The axis is stored unsigned, and read as signed.
    if axis >= 1 << 31:
        axis += len(first) - (1 << 32)
    _require(0 <= axis < len(first) and all(len(value.shape) == len(first) for value in node.inputs), node)
    return (*first[:axis], sum(value.shape[axis] for value in node.inputs), *first[axis + 1 :])


def _pad(node: Node) -> Shape:
    assert node.padding
    source, before, after = node.inputs[0].shape, node.padding.before, node.padding.after
    _require(len(source) == len(before) == len(after), node)
    return tuple(map(sum, zip(before, source, after, strict=True)))


def _reshape(node: Node) -> Shape:
    _require(node.sizes.count(0) <= 1 and len(node.sizes) <= MAX_RANK, node)
    rest = node.inputs[0].elements // math.prod(filter(None, node.sizes))
    return tuple(size or rest for size in node.sizes)


def _slice(node: Node) -> Shape:
    source = node.inputs[0].shape
    _require(len(source) == len(node.offsets) == len(node.sizes), node)
    return tuple(
        max(min(offset + size or extent, extent) - offset, 0)
        for extent, offset, size in zip(source, node.offsets, node.sizes, strict=True)
    )


def _transpose(node: Node) -> Shape:
    source = node.inputs[0].shape
    _require(sorted(node.axes) == list(range(len(source))), node)
    return tuple(source[axis] for axis in node.axes)


# Any other node's result has the shape of its input.
_RULES: dict[Operator, Callable[[Node], Shape]] = {
    **dict.fromkeys(BINARY, _binary),
    Operator.ARGMAX_POOLING: _windowed,
    Operator.AVERAGE_POOLING: _windowed,
    Operator.BATCH_MATRIX_MULTIPLY: _matrix_product,
    Operator.CONCATENATE: _concatenate,
    Operator.CONVOLUTION: _windowed,
    Operator.DECONVOLUTION: _windowed,
    Operator.DEPTHWISE_CONVOLUTION: _windowed,
    Operator.FULLY_CONNECTED: _fully_connected,
    Operator.MAX_POOLING: _windowed,
    Operator.MEAN: _mean,
    Operator.PAD: _pad,
    Operator.RESHAPE: _reshape,
    Operator.RESIZE_BILINEAR: _resize,
    Operator.SLICE: _slice,
    Operator.TRANSPOSE: _transpose,
}
