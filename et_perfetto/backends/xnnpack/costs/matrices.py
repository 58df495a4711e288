"""The costs of fully connected layers and batch matrix products, and of preparing their operands."""

import math
from typing import NamedTuple

from ....model.assumptions import Assumptions, Target
from ....units import align, divide_up
from ..graph import TRANSPOSE_WEIGHTS, Datatype, Node, Operator, Value
from . import descriptors
from .kernels import KernelFamily, conversion_bytes, kernel_of
from .record import Fingerprint, LayerCost, NotModelled, aligned
from .tiles import CPUS, Tile, has_kernel, tile_of

_CHANNEL_SCALE_BYTES = 4
_BLOCK_SCALE_BYTES = 2
# A dynamically quantized row has a scale and a zero point, and is aligned for them.
_ROW_HEADER_BYTES = 8
_ROW_ALIGNMENT = 4
_CACHE_LINE_BYTES = 64
_MADE_UP_DEPTH = 32


class _Product(NamedTuple):
    """[rows, depth] by [depth, columns], in one kernel's tiles."""

    rows: int
    depth: int
    columns: int
    tile: Tile
    # One packed column of the right side.
    column_bytes: int

    @property
    def packed_bytes(self) -> int:
        """The right side in the kernel's layout."""
        return align(self.columns, self.tile.columns) * self.column_bytes

    @property
    def tile_rows(self) -> int:
        """The rows that one call of the kernel takes."""
        return 1 if self.rows == 1 else self.tile.rows[-1]

    def packed_input_bytes(self, kernel: KernelFamily) -> int:
        """The left side in whole tiles, for a kernel that packs it. A single row is read where it is."""
        return 0 if self.rows == 1 else align(self.rows, self.tile_rows) * self.tile.input_bytes(kernel, self.depth)

    def quantized_bytes(self, rows: int) -> int:
        """That many rows of the left side, dynamically quantized."""
        together = 1 if self.rows == 1 else self.tile.packed_rows or self.tile_rows
        depth = align(align(self.depth, self.tile.planes), self.tile.depth)
        return align(rows, together) * align(_ROW_HEADER_BYTES + depth, _ROW_ALIGNMENT)


def fully_connected_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """Weights are packed once if the filter and the bias are constant, or else into the scratch at each run."""
    target, kernel, weights = assumptions.target, kernel_of(layer), layer.inputs[1]
    is_transposed = bool(layer.flags & TRANSPOSE_WEIGHTS)
    depth, columns = weights.shape[:2] if is_transposed else (weights.shape[-1], weights.shape[0])
    packing_tile = _packing_tile(layer, kernel, target)
    tile = packing_tile or tile_of(kernel, target)
    if kernel is KernelFamily.FP32 and not packing_tile and _prefers_narrow(columns, tile, CPUS[target].narrow_tile):
        tile = CPUS[target].narrow_tile
    rows = layer.inputs[0].elements // max(depth, 1)
    product = _Product(rows, depth, columns, tile, _column_bytes(kernel, tile, depth, weights))
    scratch = product.packed_input_bytes(kernel) if packing_tile else 0

    if not all(value.constant for value in layer.inputs[1:]):
        if kernel not in (KernelFamily.FP32, KernelFamily.FP16):
            raise NotModelled(f"{kernel.label} weights that are not constant")
        overhead = descriptors.fully_connected(target, constant_weights=False)
        return LayerCost(scratch=product.packed_bytes + scratch, overhead=overhead)

    if layer.packs_input_to and _quantizes_by_tile(product, rows, assumptions):
        scratch = assumptions.threads * product.quantized_bytes(product.tile_rows)
    elif layer.packs_input_to:
        scratch = product.quantized_bytes(rows)
    transposed_copy = (
        weights.elements if packing_tile and kernel is KernelFamily.STATIC_INT8 and not is_transposed else 0
    )
    return LayerCost(
        packed=aligned(product.packed_bytes, target),
        scratch=scratch,
        overhead=descriptors.fully_connected(target, constant_weights=True),
        load_only=conversion_bytes(layer, kernel, columns) + transposed_copy,
        fingerprint=_fingerprint(kernel, tile, target),
        # XNNPACK's seed is the same for a matrix of either shape.
        cache_seed=f"{kernel.label} {tile.columns} {depth ^ columns}" + (" transposed" if is_transposed else ""),
    )


def matrix_product_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """A constant right side is packed once, outside the weight cache; any other into the scratch at each run."""
    target, kernel, (left, right) = assumptions.target, kernel_of(layer), layer.inputs
    rows, depth = left.shape[-2:]
    columns = right.shape[-2 if layer.flags & TRANSPOSE_WEIGHTS else -1]
    packing_tile = _packing_tile(layer, kernel, target)
    tile = packing_tile or tile_of(kernel, target)
    product = _Product(rows, depth, columns, tile, _column_bytes(kernel, tile, depth, right))
    right_bytes = _batches(right) * product.packed_bytes
    packed, scratch = (aligned(right_bytes, target), 0) if right.constant else (0, right_bytes)

    if layer.packs_input_to:
        is_broadcast = _batches(left) < _batches(layer.outputs[0])
        if not is_broadcast and _quantizes_by_tile(product, _batches(left), assumptions):
            left_bytes = assumptions.threads * product.quantized_bytes(product.tile_rows)
        else:
            left_bytes = _batches(left) * product.quantized_bytes(rows)
        scratch = aligned(scratch, target) + left_bytes
    elif packing_tile:
        scratch = aligned(scratch, target) + _batches(left) * product.packed_input_bytes(kernel)
    return LayerCost(packed=packed, scratch=scratch, overhead=descriptors.matrix_product(target))


def convert_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """The convert that relabels a right side as per channel writes every channel's scale once for each row."""
    output, scale_bytes = layer.outputs[0], 0
    if output.dtype is Datatype.QCINT8 and output.quantization:
        channel_dim = output.quantization.channel_dim
        channels = output.shape[channel_dim] if channel_dim < len(output.shape) else 0
        scale_bytes = math.prod(output.shape[:-1]) * channels * _CHANNEL_SCALE_BYTES
    return LayerCost(tables=scale_bytes, overhead=descriptors.unweighted(layer))


def dynamic_input_type(layer: Node, target: Target) -> Datatype:
    """What the target's kernel wants of a layer's dynamically quantized input: QDINT8, QDUINT8 or QPINT8.

    The layer is a fully connected one, a convolution, a deconvolution or a matrix product, whose first input is
    still QDINT8.
    """
    is_matrix = layer.operator in (Operator.FULLY_CONNECTED, Operator.BATCH_MATRIX_MULTIPLY)
    if is_matrix and layer.outputs[0].dtype is Datatype.FP32 and has_kernel(KernelFamily.KLEIDI_INT8, target):
        return Datatype.QPINT8
    # x86 multiplies unsigned bytes by signed ones faster: 4-bit weights with AVX2, and most others with VNNI.
    weights, is_fp32 = layer.inputs[1].dtype, layer.outputs[0].dtype is Datatype.FP32
    if target.is_x86 and weights is Datatype.QCINT4:
        return Datatype.QDUINT8
    if target is Target.X86_AVX512 and (is_fp32 or weights is Datatype.QCINT8):
        return Datatype.QDUINT8
    return Datatype.QDINT8


def _fingerprint(kernel: KernelFamily, tile: Tile, target: Target) -> Fingerprint:
    """A made-up layer of one tile's columns, as stored and as packed."""
    size = 2 * tile.columns * (tile.weight_bytes(kernel, _MADE_UP_DEPTH) + kernel.channel_bytes)
    descriptor = descriptors.fully_connected(target, constant_weights=True)
    return Fingerprint(f"fully connected {kernel.label} {tile.columns}", size + descriptor)


def _packing_tile(layer: Node, kernel: KernelFamily, target: Target) -> Tile | None:
    """XNNPACK passes such a kernel over for int8 weights with one scale, and for fp32 weights of an fp16 layer."""
    if (kernel, layer.inputs[1].dtype) in (
        (KernelFamily.STATIC_INT8, Datatype.QINT8),
        (KernelFamily.FP16, Datatype.FP32),
    ):
        return None
    return CPUS[target].packing_tiles.get(kernel)


def _batches(matrices: Value) -> int:
    return math.prod(matrices.shape[:-2])


def _prefers_narrow(columns: int, wide: Tile, narrow: Tile) -> bool:
    """Whether one wide tile is too many columns, or it pads by over 1% and the narrow one pads less."""
    wide_padding, narrow_padding = -columns % wide.columns, -columns % narrow.columns
    return columns < wide.columns or (narrow_padding < wide_padding and 100 * wide_padding > columns)


def _column_bytes(kernel: KernelFamily, tile: Tile, depth: int, weights: Value) -> int:
    block_size = weights.quantization.block_size if weights.quantization else 0
    blocks = depth // block_size if block_size else 0
    return tile.weight_bytes(kernel, depth) + kernel.channel_bytes + blocks * _BLOCK_SCALE_BYTES


def _quantizes_by_tile(product: _Product, jobs: int, assumptions: Assumptions) -> bool:
    """Whether each thread quantizes one tile's rows at a time: if all get work, and a row of tiles fits the cache."""
    cache_bytes = CPUS[assumptions.target].l2_cache_bytes
    if cache_bytes is None or assumptions.threads * product.tile_rows > align(jobs, product.tile_rows):
        return False
    rows = min(product.tile_rows, product.rows)
    row_bytes = divide_up(product.quantized_bytes(product.tile_rows), product.tile_rows)
    input_bytes = align(rows * row_bytes, _CACHE_LINE_BYTES)
    weight_bytes = align(product.columns * product.column_bytes, _CACHE_LINE_BYTES)
    output_bytes = rows * align(product.columns * Datatype.FP32.bits // 8, _CACHE_LINE_BYTES)
    return input_bytes + weight_bytes + output_bytes <= cache_bytes
