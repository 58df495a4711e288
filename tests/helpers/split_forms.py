"""Forms of each operator to try in pieces, with sizes that leave tails and values that are awkward."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from separate_calls import VIEW, Call, Operand
from wheels import RELEASE
from xnnpack_graphs import NO_VALUE, xnn

from et_perfetto.backends.xnnpack.graph import TRANSPOSE_WEIGHTS, Window
from et_perfetto.model.splits import XNNPACK, Along

# The size of the dimension that is split.
EXTENT = 37
# With that, past the sizes from which kernels use threads, and no multiple of a vector's length.
WIDE = 1031
ALIGN_CORNERS = 0x8
SPECIAL = np.array([0.0, -0.0, 1e-45, -1e-39, 3e38, -3e38, 1.0, 88.7, -104.0, np.inf, -np.inf, np.nan], np.float32)
FINITE_SPECIALS = 4

_random = np.random.default_rng(0)


class Form(NamedTuple):
    """A call, and the call for a range of one dimension of its results. None if that range cannot be had."""

    operator: str
    along: Along
    dtypes: frozenset[str]
    whole: Call
    dim: int
    piece: Callable[[int, int], Call | None]
    # What `least` counts in a piece.
    count: Callable[[Call], int] = lambda call: math.prod(call.results[0].shape)
    alpha: int | None = None
    note: str = ""
    window: Window | None = None

    def __str__(self):
        shapes = [f"{each.dtype}{list(each.shape)}" for each in self.whole.arguments if isinstance(each, Operand)]
        return f"{self.operator} along {self.along.value} (dimension {self.dim}) of {', '.join(shapes)} {self.note}"


def result(dtype, shape, scale=0.11, **fields):
    quantization = xnn.PerTensorQuant(scale, 5) if dtype == "qint8" else None
    return Operand(dtype, tuple(shape), quantization=quantization, **fields)


def tensor(dtype, shape, *, summed=False, **fields):
    """Random data. Where it is `summed`, infinities and NaNs are so few that they leave most results finite."""
    if dtype == "bool":
        return Operand(dtype, tuple(shape), np.asarray(_random.random(shape) < 0.3), **fields)
    if dtype != "float32":
        quantization = xnn.PerTensorQuant(float(_random.uniform(0.02, 0.09)), int(_random.integers(-9, 9)))
        data = np.asarray(_random.integers(-128, 128, shape), np.int64 if dtype == "int64" else np.int8)
        return Operand(dtype, tuple(shape), data, quantization if dtype == "qint8" else None, **fields)
    data = np.asarray(_random.standard_normal(shape) * np.exp(_random.standard_normal(shape)), np.float32)
    specials = _random.choice(SPECIAL[:FINITE_SPECIALS] if summed else SPECIAL, shape)
    data = np.where(_random.random(shape) < (0.1 if summed else 0.4) * (data.size > 1), specials, data)
    if summed and not fields.get("is_constant"):
        data.flat[_random.integers(data.size, size=2)] = np.inf, np.nan
    return Operand(dtype, tuple(shape), data, **fields)


def weights(dtype, shape, channel_dim=0):
    if dtype == "float32":
        return tensor(dtype, shape, summed=True, is_constant=True)
    if dtype in ("qint32", "qcint32"):
        data = _random.integers(-999, 999, shape, np.int32)
    else:
        data = _random.integers(-127, 128, (shape[0], shape[1] // 2) if "4" in dtype else shape, np.int8)
    if dtype == "qbint4":
        scales = _random.uniform(0.01, 0.1, math.prod(shape) // 32).tolist()
        quantization = xnn.PerChannelGroupQuant(scales, 0, 32, None, 0, 0)
    elif dtype.startswith("qc"):
        quantization = xnn.PerChannelQuant(
            _random.uniform(0.001, 0.004, shape[channel_dim]).tolist(), channel_dim, 0, 0
        )
    else:
        quantization = xnn.PerTensorQuant(0.003, 0)
    return Operand(dtype, tuple(shape), data, quantization, is_constant=True)


def narrowing(operator, along, whole, dim, argument_dims, **fields):
    """A form whose pieces only have other shapes. The arguments are narrowed in their dimensions, or None."""

    def piece(start, stop):
        dims = [*argument_dims, *[None] * len(whole.arguments)]
        arguments = [
            each if at is None else each.narrowed(at, start, stop)
            for each, at in zip(whole.arguments, dims, strict=False)
        ]
        return Call(whole.operator, tuple(arguments), tuple(each.narrowed(dim, start, stop) for each in whole.results))

    return Form(operator, along, _dtypes(whole), whole, dim, piece, **fields)


def _dtypes(call):
    return frozenset(each.dtype for each in (*call.arguments, *call.results) if isinstance(each, Operand))


def one_node(kind, *parameters, output_range=None, flags=0):
    return lambda blob, *ids: blob.node(kind(*parameters, *ids, flags), output_range)


# Pointwise operators

ONE_SHAPE = [(EXTENT,), (3, EXTENT, 11), (EXTENT, WIDE)]
# A piece of size 1 turns some of these into a broadcast of another kind, or into a single number.
BROADCASTS = [
    ((3, EXTENT), (3, EXTENT)),
    ((3, EXTENT), (3, 1)),
    ((EXTENT, 19), (EXTENT, 1)),
    ((EXTENT, 19), (19,)),
    ((EXTENT, 1), (1, 19)),
    ((EXTENT, 3), (1,)),
    ((2, EXTENT, 3, 5), (1, 1, 3, 5)),
]
TWO_SHAPES = [*BROADCASTS, *(pair[::-1] for pair in BROADCASTS[1:]), ((EXTENT, WIDE), (EXTENT, WIDE))]
UNARY_NODES = {
    "abs": [one_node(xnn.XNNAbs)],
    "ceiling": [one_node(xnn.XNNCeiling)],
    "clamp": [one_node(xnn.XNNClamp, output_range=each) for each in [(0.0, "+inf"), (-1.0, 6.0)]],
    "copy": [one_node(xnn.XNNCopy)],
    "cosine": [one_node(xnn.XNNCos)],
    "elu": [one_node(xnn.XNNELU, 1.5)],
    "exp": [one_node(xnn.XNNExp)],
    "floor": [one_node(xnn.XNNFloor)],
    "gelu": [one_node(xnn.XNNGelu), *([one_node(xnn.XNNApproxGelu)] if RELEASE >= (1, 6) else [])],
    "hardswish": [one_node(xnn.XNNHardswish)],
    "leaky_relu": [one_node(xnn.XNNLeakyReLU, 0.1)],
    "log": [one_node(xnn.XNNLog)],
    "negate": [one_node(xnn.XNNNegate)],
    "reciprocal_square_root": [one_node(xnn.XNNReciprocalSquareRoot)],
    "sigmoid": [one_node(xnn.XNNSigmoid)],
    "sine": [one_node(xnn.XNNSin)],
    "square": [one_node(xnn.XNNSquare)],
    "square_root": [one_node(xnn.XNNSquareRoot)],
    "tanh": [one_node(xnn.XNNTanh)],
}
BINARY_NODES = {
    "add": xnn.XNNAdd,
    "divide": xnn.XNNDiv,
    "multiply": xnn.XNNMultiply,
    "prelu": xnn.XNNPReLU,
    "subtract": xnn.XNNSubtract,
}
_COMPARISONS = ("eq", "ne", "ge", "gt", "le", "lt")
# The dtypes of the tensors and of the result, and the other arguments.
POINTWISE_KERNELS = {
    **{f"aten::{name}.Scalar_out": [("float32", "bool", each) for each in (-math.inf, 0)] for name in _COMPARISONS},
    **{f"aten::{name}.Tensor_out": [("float32 float32", "bool")] for name in _COMPARISONS},
    "aten::logical_not.out": [("bool", "bool"), ("float32", "bool")],
    "aten::logical_and.out": [("bool bool", "bool")],
    "aten::logical_or.out": [("bool bool", "bool")],
    "aten::bitwise_not.out": [("bool", "bool")],
    "aten::bitwise_and.Tensor_out": [("bool bool", "bool")],
    "aten::bitwise_or.Tensor_out": [("bool bool", "bool")],
    "aten::full_like.out": [("float32", "float32", 0, 1), ("bool", "float32", -math.inf, None)],
    "aten::where.self_out": [("bool float32 float32", "float32"), ("bool bool float32", "float32")],
    "aten::masked_fill.Scalar_out": [("float32 bool", "float32", -math.inf)],
    "aten::add.out": [("float32 float32", "float32", 1), ("float32 bool", "float32", 1)],
    "aten::sub.out": [("float32 float32", "float32", 1)],
    "aten::mul.out": [("float32 float32", "float32"), ("float32 bool", "float32")],
    "aten::div.out": [("float32 float32", "float32")],
    "aten::mul.Scalar_out": [("float32", "float32", 0.42), ("bool", "float32", 0.42)],
    "aten::div.Scalar_out": [("float32", "float32", 0.42)],
    "aten::neg.out": [("float32", "float32")],
    "aten::relu.out": [("float32", "float32")],
    "aten::hardtanh.out": [("float32", "float32", 0.0, 6.0)],
    "aten::clone.out": [(each, each, None) for each in ("float32", "bool")],
    "dim_order_ops::_clone_dim_order.out": [(each, each, False, None) for each in ("float32", "bool")],
}


def _pointwise(operator, callee, arguments, dtype, literals=(), **fields):
    shape = np.broadcast_shapes(*(each.shape for each in arguments))
    dim = shape.index(EXTENT)
    dims = [each.shape.index(EXTENT) if EXTENT in each.shape else None for each in arguments]
    made = result(dtype, shape)
    return narrowing(operator, Along.ELEMENTS, Call(callee, (*arguments, *literals), (made,)), dim, dims, **fields)


def pointwise_nodes():
    for dtype in ("float32", "qint8"):
        for name, variants in UNARY_NODES.items():
            for nodes in variants:
                for shape in ONE_SHAPE:
                    source = tensor(dtype, shape)
                    if name in ("copy", "clamp") and dtype == "qint8":
                        source = replace(source, quantization=result(dtype, shape).quantization)
                    yield _pointwise(XNNPACK + name, nodes, [source], dtype)
        for name, kind in BINARY_NODES.items():
            for shapes in TWO_SHAPES:
                yield _pointwise(XNNPACK + name, one_node(kind), [tensor(dtype, each) for each in shapes], dtype)
            for shape in [(19,), (1,)]:
                arguments = [tensor(dtype, (EXTENT, 19)), tensor(dtype, shape, is_constant=True)]
                yield _pointwise(XNNPACK + name, one_node(kind, output_range=(0.0, 6.0)), arguments, dtype)
    for source, target in [("float32", "qint8"), ("qint8", "float32"), ("qint8", "qint8")]:
        for shape in ONE_SHAPE:
            yield _pointwise(XNNPACK + "convert", one_node(xnn.XNNConvert), [tensor(source, shape)], target)


def pointwise_kernels():
    for operator, variants in POINTWISE_KERNELS.items():
        alpha = 1 if operator in ("aten::add.out", "aten::sub.out") else None
        for names, target, *literals in variants:
            dtypes = names.split()
            cases = [(shape,) for shape in ONE_SHAPE] if len(dtypes) == 1 else TWO_SHAPES
            for shapes in cases:
                arguments = [tensor(dtype, shapes[at % len(shapes)]) for at, dtype in enumerate(dtypes)]
                yield _pointwise(operator, operator, arguments, target, literals, alpha=alpha)


# Operators that only move elements


def _moving(operator, source, dim, call_for):
    """`call_for` takes the source, or a piece of it. The result's dimension of size EXTENT is split."""
    whole = call_for(source)
    result_dim = whole.results[0].shape.index(EXTENT)
    return Form(
        operator, Along.ELEMENTS, _dtypes(whole), whole, result_dim, lambda *ends: call_for(source.narrowed(dim, *ends))
    )


def moved(source, shape):
    return (Operand(source.dtype, tuple(shape), quantization=source.quantization),)


def _merged(source):
    return (*source.shape[:-2], source.shape[-2] * source.shape[-1])


def _permutations(dtype):
    for axes in [(0, 2, 1, 3), (0, 1, 3, 2), (0, 3, 1, 2), (2, 0, 1, 3)]:
        for dim in (1, 3):
            shape = [2, 3, 33, 5]
            shape[dim] = EXTENT
            yield tensor(dtype, shape), dim, axes


def moving_nodes():
    def reshape(source):
        return Call(one_node(xnn.XNNStaticReshape, 3, list(_merged(source))), (source,), moved(source, _merged(source)))

    def transpose(axes):
        nodes = one_node(xnn.XNNStaticTranspose, 4, list(axes))
        return lambda source: Call(nodes, (source,), moved(source, [source.shape[at] for at in axes]))

    def concatenate(axis):
        def nodes(blob, first, second, made):
            blob.node(xnn.XNNConcatenate2(axis, first, second, NO_VALUE, NO_VALUE, made, 0, NO_VALUE))

        def call_for(source):
            shape = [size * (1 + (at == axis)) for at, size in enumerate(source.shape)]
            return Call(nodes, (source, replace(source, data=source.data[::-1])), moved(source, shape))

        return call_for

    for dtype in ("float32", "qint8"):
        yield _moving(XNNPACK + "reshape", tensor(dtype, (2, EXTENT, 3, 5)), 1, reshape)
        for source, dim, axes in _permutations(dtype):
            yield _moving(XNNPACK + "transpose", source, dim, transpose(axes))
        for axis in (0, 2, 3):
            yield _moving(XNNPACK + "concatenate", tensor(dtype, (2, EXTENT, 3, 5)), 1, concatenate(axis))


def _padded(source, before, after, fill):
    shape = [sum(each) for each in zip(before, source.shape, after, strict=True)]
    return Call(one_node(xnn.XNNStaticConstantPad, list(before), list(after), fill), (source,), moved(source, shape))


def _pad_in_pieces(source, before, after, fill, dim):
    def piece(start, stop):
        first, end, size = start - before[dim], stop - before[dim], source.shape[dim]
        if end <= 0 or first >= size:
            return None
        low, high = list(before), list(after)
        low[dim], high[dim] = max(-first, 0), max(end - size, 0)
        return _padded(source.narrowed(dim, max(first, 0), min(end, size)), low, high, fill)

    whole = _padded(source, before, after, fill)
    return Form(XNNPACK + "pad", Along.ELEMENTS, _dtypes(whole), whole, dim, piece)


def pads():
    borders = [((0, 0, 0, 0), (0, 0, 0, 0)), ((0, 1, 2, 0), (0, 3, 1, 0)), ((0, 0, 0, 2), (0, 0, 1, 1))]
    for dtype, (before, after), dim in itertools.product(("float32", "qint8"), borders, range(4)):
        source = tensor(dtype, [EXTENT if at == dim else size for at, size in enumerate((2, 3, 5, 19))])
        yield _pad_in_pieces(source, before, after, 1.5 if dim % 2 else 0.0, dim)


def moving_kernels():
    def view(operator):
        return lambda source: Call(operator, (source, _merged(source)), moved(source, _merged(source)))

    def expand(source):
        shape = (3, *source.shape[1:-1], 7)
        return Call("aten::expand_copy.out", (source, shape, False), moved(source, shape))

    def permute(axes):
        operator = "aten::permute_copy.out"
        return lambda source: Call(operator, (source, axes), moved(source, [source.shape[at] for at in axes]))

    for dtype in ("float32", "bool"):
        for operator in ("aten::view_copy.out", VIEW):
            yield _moving(operator, tensor(dtype, (2, EXTENT, 3, 5)), 1, view(operator))
        for shape in [(1, EXTENT, 5, 1), (3, EXTENT, 5, 7)]:
            yield _moving("aten::expand_copy.out", tensor(dtype, shape), 1, expand)
        for source, dim, axes in _permutations(dtype):
            yield _moving("aten::permute_copy.out", source, dim, permute(axes))


# Operators that work on each row or matrix apart

ROW_LENGTHS = (1, 3, 16, 67, 256, WIDE)


def row_operators():
    for length in ROW_LENGTHS:
        source = tensor("float32", (2, EXTENT, length), summed=True)
        # Masked scores, and a row that is masked all through.
        source.data[:, 1::2, ::2], source.data[0, 4] = -np.inf, -np.inf
        made = (result("float32", source.shape),)
        yield narrowing(XNNPACK + "softmax", Along.BATCH, Call(one_node(xnn.XNNSoftmax), (source,), made), 1, [1])
        for dim in (0, 2):
            operator = "aten::_softmax.out"
            yield narrowing(operator, Along.BATCH, Call(operator, (source, dim, False), made), 1, [1])

        for dtype in ("bool", "float32"):
            flags = tensor(dtype, source.shape)
            flags.data[:, ::3] = 0
            for shape in [(2, EXTENT, 1), (2, EXTENT)]:
                call = Call("aten::any.out", (flags, -1, len(shape) == 3), (result("bool", shape),))
                yield narrowing(call.operator, Along.BATCH, call, 1, [1])

        source = tensor("float32", source.shape, summed=True)
        statistics = [result("float32", (2, EXTENT, 1)) for _ in range(2)]
        for affine in [(None, None), (weights("float32", (length,)), weights("float32", (length,)))]:
            call = Call("aten::native_layer_norm.out", (source, (length,), *affine, 1e-5), (*made, *statistics))
            yield narrowing(call.operator, Along.BATCH, call, 1, [1])


# Products

# The depth and the columns. Few columns get a kernel of their own.
MATRICES = [(1, 9), (7, 1), (13, 2), (38, 7), (64, 64), (203, 35)]
EVEN_MATRICES = [(32, 3), (96, 21), (256, 64)]
# The dtypes of the source, the weights and the bias.
STATIC = [("float32", "float32", "float32"), ("qint8", "qint8", "qint32"), ("qint8", "qcint8", "qcint32")]


def _matrix_rows(call):
    return call.results[0].shape[-2]


def _all_rows(call):
    return math.prod(call.results[0].shape[:-1])


def _linear(output_range=None, flags=0, dynamic=False):
    def nodes(blob, source, filter_id, *rest):
        *bias, made = rest
        if dynamic:
            quantized = blob.value(Operand("qdint8", blob.shape(source), quantization=xnn.PerTokenDynamicQuant(1)))
            blob.node(xnn.XNNConvert(source, quantized, 0))
            source = quantized
        blob.node(xnn.XNNFullyConnected(source, filter_id, *(bias or [NO_VALUE]), made, flags), output_range)

    return nodes


def _by_rows(nodes, source, *others, **fields):
    columns = fields.pop("columns", others[0].shape[0])
    call = Call(nodes, (source, *others), (result(source.dtype, (*source.shape[:-1], columns)),))
    dim = source.shape.index(EXTENT)
    return narrowing(XNNPACK + "fully_connected", Along.ROWS, call, dim, [dim], count=_all_rows, **fields)


def fully_connected():
    for dtype, filter_dtype, bias_dtype in STATIC:
        for at, (depth, columns) in enumerate(MATRICES):
            for leading in [(EXTENT,), (2, EXTENT)]:
                source = tensor(dtype, (*leading, depth), summed=True)
                bias = [weights(bias_dtype, (columns,))] * (at % 3 > 0)
                nodes = _linear((0.0, 6.0) if at % 2 else None)
                yield _by_rows(nodes, source, weights(filter_dtype, (columns, depth)), *bias)
    for depth, columns in MATRICES:
        source = tensor("float32", (EXTENT, depth), summed=True)
        yield _by_rows(_linear(), source, replace(weights("float32", (columns, depth)), is_constant=False))
        yield _by_rows(_linear(flags=TRANSPOSE_WEIGHTS), source, weights("float32", (depth, columns)), columns=columns)


def dynamic_fully_connected():
    for filter_dtype in ("qcint8", "qcint4", "qbint4"):
        for depth, columns in EVEN_MATRICES + [(38, 7)] * (filter_dtype != "qbint4"):
            stored = weights(filter_dtype, (columns, depth)), weights("float32", (columns,))
            if filter_dtype != "qbint4":
                yield _by_rows(_linear(), tensor("float32", (EXTENT, depth), summed=True), *stored, note="in floats")
            for leading in [(EXTENT,), (EXTENT, 3)]:
                source = tensor("float32", (*leading, depth), summed=True)
                source.data[4] = 0
                form = _by_rows(_linear(dynamic=True), source, *stored, note="quantized row by row")
                yield form._replace(dtypes=form.dtypes | {"qdint8"})
            # Only a product can read what the convert makes. Each of these pieces has three rows or more.
            dtypes = frozenset({"float32", "qdint8"})
            yield form._replace(operator=XNNPACK + "convert", along=Along.BATCH, dtypes=dtypes)


def _dequantized_product(blob, left, right, made):
    """XNNPACK turns these two into one product with an 8-bit right side."""
    dequantized = blob.value(Operand("float32", blob.shape(right)))
    blob.node(xnn.XNNConvert(right, dequantized, 0))
    blob.node(xnn.XNNBatchMatrixMultiply(left, dequantized, made, 0))


def _right_sides(batch, depth, columns):
    """With the nodes that multiply by each."""
    shape = (batch, depth, columns)
    plain, transposed = (one_node(xnn.XNNBatchMatrixMultiply, flags=flags) for flags in (0, TRANSPOSE_WEIGHTS))
    return [
        (plain, replace(weights("float32", shape), is_constant=False)),
        (plain, weights("float32", (1, depth, columns))),
        (transposed, replace(weights("float32", (batch, columns, depth)), is_constant=False)),
        (_dequantized_product, replace(tensor("qint8", shape), quantization=xnn.PerTensorQuant(0.003, 0))),
    ]


def matrix_products():
    for depth, columns in MATRICES:
        for along, batch, rows in [(Along.ROWS, 2, EXTENT), (Along.BATCH, EXTENT, 1), (Along.BATCH, EXTENT, 5)]:
            left = tensor("float32", (batch, rows, depth), summed=True)
            made = (result("float32", (batch, rows, columns)),)
            dim = left.shape.index(EXTENT)
            for nodes, right in _right_sides(batch, depth, columns):
                dims = [dim, 0 if right.shape[0] == EXTENT else None]
                call = Call(nodes, (left, right), made)
                form = narrowing(XNNPACK + "batch_matrix_multiply", along, call, dim, dims, count=_matrix_rows)
                yield form._replace(dtypes=frozenset({"float32"}))
            if along is Along.BATCH:
                call = Call("aten::bmm.out", (left, weights("float32", (batch, depth, columns))), made)
                yield narrowing(call.operator, along, call, 0, [0, 0])


# Images


def _window(kernel, stride=1, dilation=1, padding=(0, 0, 0, 0), channels=(1, 5, 11)):
    kernel = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (padding,) * 4 if isinstance(padding, int) else padding
    return Window(kernel, (stride, stride), (dilation, dilation), padding, *channels)


# With the width of the result. Where that is 1, a piece has as few pixels as rows.
CONVOLUTIONS = [
    (_window(3, padding=1), 7),
    (_window(3, padding=1, channels=(1, 32, 40)), 1),
    (_window(7, 2, padding=3, channels=(1, 3, 16)), 5),
    (_window(3, 2, padding=(0, 1, 1, 0)), 2),
    (_window(3, dilation=2, padding=2, channels=(2, 7, 2)), 1),
    (_window((3, 1), padding=(1, 0, 1, 0), channels=(1, 19, 17)), 1),
    (_window(4, 4), 3),
    (_window(1, channels=(1, 35, 19)), 1),
    (_window(1, 2, channels=(1, 35, 19)), 1),
    (_window(1, channels=(3, 9, 4)), 3),
    (_window(1, channels=(1, 1, 1)), 3),
    (_window(3, padding=1, channels=(19, 1, 1)), 3),
    (_window(1, padding=1, channels=(1, 35, 19)), 3),
    (_window(1, padding=1, channels=(3, 9, 4)), 3),
    (_window(1, 2, padding=(2, 0, 2, 0), channels=(1, 35, 19)), 1),
    # Without their padding, these would run as other layers.
    (_window(1, padding=(1, 0, 1, 0), channels=(1, 35, 19)), 3),
    (_window(1, padding=(1, 0, 1, 0), channels=(1, 35, 2)), 3),
]
DEPTHWISE = [
    (_window(3, padding=1, channels=(19, 1, 1)), 7),
    (_window(3, 2, padding=1, channels=(67, 1, 1)), 1),
    (_window(5, padding=2, channels=(33, 1, 1)), 2),
    (_window(3, dilation=3, padding=3, channels=(8, 1, 1)), 3),
    (_window((3, 1), padding=(1, 0, 1, 0), channels=(5, 1, 1)), 1),
    (_window(7, padding=3, channels=(3, 1, 1)), 1),
    (_window(3, padding=1, channels=(3, 1, 2)), 1),
    (_window(2, channels=(19, 1, 1)), 3),
    (_window((1, 3), padding=(0, 1, 0, 1), channels=(19, 1, 1)), 3),
    (_window((9, 1), 2, padding=(4, 0, 4, 0), channels=(19, 1, 1)), 1),
    (_window((13, 2), channels=(5, 1, 1)), 2),
    # No kernel has just so many taps.
    (_window((5, 1), padding=(2, 0, 2, 0), channels=(2, 1, 1)), 1),
    (_window(4, padding=2, channels=(2, 1, 1)), 2),
    (_window(1, channels=(19, 1, 1)), 1),
    (_window(1, padding=(1, 0, 1, 0), channels=(19, 1, 1)), 1),
]
POOLS = [
    (_window(3, 2, padding=1), 5),
    (_window(2, 2), 1),
    (_window(3, padding=(1, 0, 1, 0)), 1),
    (_window(3, 2, padding=(0, 1, 1, 0)), 2),
    (_window(5, padding=2), 3),
    (_window(2, 3), 4),
]
DILATED_POOLS = [(_window(3, dilation=2, padding=1), 4), (_window(2, 2, dilation=3, padding=1), 1)]


def _image(dtype, window, channels, batch, height, width):
    """What gives a result of this size. Where the stride allows, it has a row and a column that are never read."""
    top, right, bottom, left = window.padding
    sizes = [
        size * stride + (kernel - 1) * dilation - padding
        for size, kernel, stride, dilation, padding in zip(
            (height, width), window.kernel, window.stride, window.dilation, (top + bottom, left + right), strict=True
        )
    ]
    return tensor(dtype, (batch, *sizes, channels), summed=True)


def _pixels(call):
    _, height, width, _ = call.results[0].shape
    return height * width


def _in_strips(operator, nodes_for, window, source, others, made):
    whole = Call(nodes_for(window), (source, *others), (made,))
    top, right, _, left = window.padding
    height = source.shape[1]

    def strip(start, stop):
        first = start * window.stride[0] - top
        end = (stop - 1) * window.stride[0] - top + (window.kernel[0] - 1) * window.dilation[0] + 1
        if end <= 0 or first >= height:
            return None
        padded = window._replace(padding=(max(0, -first), right, max(0, end - height), left))
        rows = source.narrowed(1, max(0, first), min(end, height))
        return Call(nodes_for(padded), (rows, *others), (made.narrowed(1, start, stop),))

    fields = {"count": _pixels, "note": str(window), "window": window}
    if source.shape[0] == EXTENT:
        return narrowing(XNNPACK + operator, Along.PIXELS, whole, 0, [0], **fields)
    return Form(XNNPACK + operator, Along.PIXELS, _dtypes(whole), whole, 1, strip, **fields)


def _image_sizes(width):
    return [(1, EXTENT, width), (2, EXTENT, width), (EXTENT, 3, width)]


def _convolution(kind, output_range):
    def nodes_for(window):
        channels = window.group_input_channels, window.group_output_channels, window.groups
        geometry = (*window.padding, *window.kernel, *window.stride, *window.dilation, *channels, 0, 0)
        return one_node(kind, *geometry, output_range=output_range)

    return nodes_for


def _behind_pad(nodes_for):
    """The padding comes from a node of its own, which XNNPACK merges into most convolutions."""

    def with_pad(window):
        def nodes(blob, source, *rest):
            top, right, bottom, left = window.padding
            batch, height, width, channels = blob.shape(source)
            shape = (batch, top + height + bottom, left + width + right, channels)
            padded = blob.value(*moved(blob.operands[source], shape))
            blob.node(xnn.XNNStaticConstantPad([0, top, left, 0], [0, bottom, right, 0], 0.0, source, padded, 0))
            nodes_for(window._replace(padding=(0, 0, 0, 0)))(blob, padded, *rest)

        return nodes

    return with_pad


def convolutions():
    kinds = [("convolution", xnn.XNNConv2d, CONVOLUTIONS), ("depthwise_convolution", xnn.XNNDepthwiseConv2d, DEPTHWISE)]
    for dtype, filter_dtype, bias_dtype in STATIC:
        for operator, kind, windows in kinds:
            for at, (window, width) in enumerate(windows):
                outputs = window.groups * window.group_output_channels
                if kind is xnn.XNNConv2d:
                    stored = weights(filter_dtype, (outputs, *window.kernel, window.group_input_channels))
                else:
                    stored = weights(filter_dtype, (1, *window.kernel, outputs), channel_dim=3)
                others = stored, weights(bias_dtype, (outputs,))
                nodes_for = _convolution(kind, (0.0, 6.0) if at % 2 else None)
                for sizes in _image_sizes(width):
                    source = _image(dtype, window, window.groups * window.group_input_channels, *sizes)
                    made = result(dtype, (*sizes, outputs))
                    yield _in_strips(operator, nodes_for, window, source, others, made)
                    if sizes[0] == 1 and any(window.padding):
                        # A 1x1 one is now fully connected, and the weight cache would mix up the two layouts.
                        own = [replace(each) for each in others]
                        yield _in_strips(operator, _behind_pad(nodes_for), window, source, own, made)


def _pool(kind):
    return lambda window: one_node(kind, *window.padding, *window.kernel, *window.stride, *window.dilation)


def pools():
    for operator, kind, dtype, windows in [
        ("max_pooling", xnn.XNNMaxPooling2d, "float32", POOLS + DILATED_POOLS),
        ("max_pooling", xnn.XNNMaxPooling2d, "qint8", POOLS + DILATED_POOLS),
        ("average_pooling", xnn.XNNAvgPooling2d, "float32", POOLS),
    ]:
        for window, width in windows:
            for sizes in _image_sizes(width):
                source = _image(dtype, window, 19, *sizes)
                if dtype == "float32" and kind is xnn.XNNMaxPooling2d:
                    # Then zeros of both signs are often the largest.
                    source.data[..., ::2] = np.where(source.data > 1e-38, -source.data, source.data)[..., ::2]
                yield _in_strips(operator, _pool(kind), window, source, (), *moved(source, (*sizes, 19)))


def resizes():
    for dtype in ("float32", "qint8"):
        for size, flags in [((13, 7), 0), ((10, 12), ALIGN_CORNERS), ((3, 2), 0)]:
            source = tensor(dtype, (2, 5, 6, EXTENT), summed=True)
            nodes = one_node(xnn.XNNStaticResizeBilinear2D, *size, flags=flags)
            call = Call(nodes, (source,), moved(source, (2, *size, EXTENT)))
            yield narrowing(XNNPACK + "resize_bilinear", Along.CHANNELS, call, 3, [3])


def all_forms():
    """Also of what the table leaves out."""
    makers = [pointwise_nodes, pointwise_kernels, moving_nodes, moving_kernels, row_operators, fully_connected]
    makers += [dynamic_fully_connected, matrix_products, pads, convolutions, pools, resizes]
    return [form for make in makers for form in make()]
