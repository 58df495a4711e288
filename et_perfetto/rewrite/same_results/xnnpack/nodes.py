"""The geometry of each kind of node, as XNNPACK works it out before a run. Images are NHWC."""

from collections.abc import Callable, Sequence

from ....backends.xnnpack import slots
from ....backends.xnnpack.graph import Datatype
from ....backends.xnnpack.slots import XNodeUnion as Kind
from ....model.splits import Along
from .. import geometry
from ..boxes import Bounds, Box
from ..geometry import Axis, Geometry, Slide, require
from .blobs import NODE_TABLES, BlobNode, BlobValue

_TRANSPOSE_WEIGHTS = 0x1
# TensorFlow's SAME padding on a window, and its flattening on a fully connected node.
_TENSORFLOW = 0x4
_KEEP_DIMS = 0x40
_PADDINGS = ("PADDING_TOP", "PADDING_BOTTOM", "PADDING_LEFT", "PADDING_RIGHT")
_SLIDING = (Kind.CONV2D, Kind.DEPTHWISE_CONV2D, Kind.AVG_POOLING2D, Kind.MAX_POOLING2D)


def geometry_of(node: BlobNode, shapes: Sequence[Bounds], result: BlobValue) -> Geometry:
    """Raises a MisfitError if the node cannot run on these shapes."""
    if result.datatype in (Datatype.QDINT8, Datatype.QPINT8):
        return _dynamic_quantization(node, shapes, result)
    for name in ("PERM", "NEW_SHAPE", "OFFSETS", "SIZES"):
        require(name not in node.fields or len(node.fields[name]) == node.fields["NUM_DIMS"])
    rule = _RULES.get(node.kind) or _RULES_BY_TABLE[NODE_TABLES[node.kind]]
    return rule(node, shapes)


def parameters_of(node: BlobNode) -> tuple[object, ...]:
    """The fields that its geometry does not stand for."""
    left_out = _PADDINGS if node.kind in _SLIDING else ("NEW_SHAPE", "PRE_PADDINGS", "POST_PADDINGS")
    return node.kind, *(each for each in node.fields.items() if each[0] not in left_out)


def sliced(node: BlobNode, source: Bounds) -> Box:
    """What a slice takes at the largest shape. A size of 0 means all, and XNNPACK stops at the edge."""
    offsets, sizes = node.fields["OFFSETS"], node.fields["SIZES"]
    require(len(offsets) == len(sizes) == len(source.sizes))
    require(all(size or not offset for offset, size in zip(offsets, sizes, strict=True)), "a slice has no size")
    return tuple(
        (offset, max(min(size or extent, extent - offset), 0))
        for offset, size, extent in zip(offsets, sizes, source.sizes, strict=True)
    )


def joined_dim(node: BlobNode, rank: int) -> int:
    """The axis is stored unsigned, and read as signed."""
    axis: int = node.fields["AXIS"]
    return axis if axis < 1 << 31 else axis - (1 << 32) + rank


def _pointwise(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    return Geometry(geometry.broadcast(Along.ELEMENTS, shapes))


def _dynamic_quantization(node: BlobNode, shapes: Sequence[Bounds], result: BlobValue) -> Geometry:
    """The last dimensions share one range, which comes from all their elements."""
    rank = len(shapes[0].sizes)
    require(node.kind is Kind.CONVERT, "a node would move dynamically quantized elements without their scales")
    require(0 < result.nonbatch_dims <= rank)
    apart = rank - result.nonbatch_dims
    return Geometry(geometry.kept(Along.BATCH, shapes, range(apart)) + geometry.kept(None, shapes, range(apart, rank)))


def _softmax(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    require(shapes[0].sizes)
    return geometry.softmax(shapes, len(shapes[0].sizes) - 1)


def _matrix_product(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    return geometry.matrix_product(shapes, bool(node.fields["FLAGS"] & _TRANSPOSE_WEIGHTS))


def _fully_connected(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    flags, rows = node.fields["FLAGS"], range(len(shapes[0].sizes) - 1)
    require(shapes[0].sizes and len(shapes[1].sizes) == 2 and not flags & _TENSORFLOW)
    channels = geometry.carried(None, shapes, [(1, 1 if flags & _TRANSPOSE_WEIGHTS else 0)])
    return Geometry((*geometry.kept(Along.ROWS, shapes, rows), channels), counted=tuple(rows))


def _windows(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    fields, (sizes, varying) = node.fields, shapes[0]
    require(len(sizes) == 4 and not fields["FLAGS"] & _TENSORFLOW)
    has_filter = "GROUPS" in fields
    axes = []
    for dim, name, paddings in ((1, "HEIGHT", _PADDINGS[:2]), (2, "WIDTH", _PADDINGS[2:])):
        kernel = fields[f"KERNEL_{name}" if has_filter else f"POOLING_{name}"]
        # An argmax pool steps by its own size, and an average pool stores a dilation of 0.
        stride = fields.get(f"SUBSAMPLING_{name}" if has_filter else f"STRIDE_{name}", kernel)
        dilation = 1 if node.kind is Kind.AVG_POOLING2D else fields.get(f"DILATION_{name}", 1)
        require(kernel and stride and dilation)
        slide = Slide((kernel - 1) * dilation + 1, stride, *(fields[each] for each in paddings))
        padding = slide.before + slide.after
        if node.kind is Kind.CONV_TRANSPOSE2D:
            size = stride * (sizes[dim] - 1) + fields[f"ADJUSTMENT_{name}"] + slide.reach - padding
        else:
            size = max(sizes[dim] + padding - slide.reach, 0) // stride + 1
        axis = Axis(max(size, 0), dim not in varying)
        axes.append(
            axis._replace(along=Along.PIXELS, sources=((0, dim),), slide=slide) if node.kind in _SLIDING else axis
        )
    channels = Axis(fields["GROUPS"] * fields["GROUP_OUTPUT_CHANNELS"], True) if has_filter else None
    images = geometry.carried(Along.PIXELS, shapes, [(0, 0)])
    return Geometry((images, *axes, channels or geometry.carried(None, shapes, [(0, 3)])), counted=(1, 2))


def _global_pool(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    axes = geometry.kept(Along.BATCH, shapes, range(len(shapes[0].sizes)))
    require(len(axes) >= 3)
    pooled = [Axis(1, True)] * (2 if node.fields["FLAGS"] & _KEEP_DIMS else 0)
    return Geometry((*axes[:-3], *pooled, axes[-1]))


def _resize(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    require(len(shapes[0].sizes) == 4)
    pixels = (Axis(node.fields[name], True) for name in ("NEW_HEIGHT", "NEW_WIDTH"))
    return Geometry((*geometry.kept(Along.BATCH, shapes, [0]), *pixels, *geometry.kept(Along.CHANNELS, shapes, [3])))


def _pad(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    """It is a window of one element along every dimension."""
    before, after = node.fields["PRE_PADDINGS"], node.fields["POST_PADDINGS"]
    sizes, varying = shapes[0]
    require(len(before) == len(after) == len(sizes))
    axes = (
        Axis(low + size + high, dim not in varying, Along.ELEMENTS, ((0, dim),), Slide(1, 1, low, high))
        for dim, (low, size, high) in enumerate(zip(before, sizes, after, strict=True))
    )
    return Geometry(tuple(axes))


def _slice(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    box = sliced(node, shapes[0])
    return Geometry(tuple(Axis(count, dim not in shapes[0].varying) for dim, (_, count) in enumerate(box)))


def _reshape(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    return geometry.reshape(shapes[0], [Axis(size, True) if size else None for size in node.fields["NEW_SHAPE"]])


def _transpose(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    return geometry.permutation(shapes, node.fields["PERM"])


def _concatenation(node: BlobNode, shapes: Sequence[Bounds]) -> Geometry:
    return geometry.concatenation(shapes, joined_dim(node, len(shapes[0].sizes)))


_Rule = Callable[[BlobNode, Sequence[Bounds]], Geometry]
_RULES: dict[Kind, _Rule] = {
    Kind.BATCH_MATRIX_MULTIPLY: _matrix_product,
    Kind.GLOBAL_AVG_POOLING2D: _global_pool,
    Kind.SOFTMAX: _softmax,
}
_RULES_BY_TABLE: dict[type, _Rule] = {
    **dict.fromkeys((slots.XNNNode1x1, slots.XNNNode2x1, slots.XNNELU, slots.XNNLeakyReLU), _pointwise),
    **dict.fromkeys((slots.XNNNodeConv, slots.XNNPooling2D, slots.XNNArgMaxPooling2d), _windows),
    slots.XNNCat: _concatenation,
    slots.XNNFullyConnected: _fully_connected,
    slots.XNNStaticConstantPad: _pad,
    slots.XNNStaticReshape: _reshape,
    slots.XNNStaticResizeBilinear2D: _resize,
    slots.XNNStaticSlice: _slice,
    slots.XNNStaticTranspose: _transpose,
}
