"""Follows the NPU's commands to find how far it writes into one of its memory regions.

A command either sets a register or starts an operation, which uses the registers as they then are. Names are those
of Vela's ethos_u65_interface.hpp and ethos_u85_interface.hpp. The U55's are the U65's.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...errors import UPGRADE, FormatError, damaged
from ...units import divide_up
from .payload import NpuModel, Payload

# A command is a 16-bit code and a 16-bit parameter. With this bit in its code, a 32-bit payload follows.
_COMMAND = struct.Struct("<HH")
_HAS_PAYLOAD = 0x4000
# The parameter then holds the top of a 40-bit value, which is signed if it is a stride.
_VALUE_BITS = 40

# Codes below this start an operation.
_FIRST_REGISTER = 0x100
# Convolution, depthwise convolution, pooling, elementwise and resize.
_WRITES_OUTPUT = frozenset({2, 3, 5, 6, 7})
_DMA_START = 16
# Stop, interrupt, two waits and the profiling mask.
_WRITES_NOTHING = frozenset({0, 1, 17, 18, 19})

# OFM is the output feature map. Its sizes are stored less one.
_OFM_WIDTH, _OFM_HEIGHT, _OFM_DEPTH, _OFM_PRECISION = 0x111, 0x112, 0x113, 0x114
_OFM_WIDTH0, _OFM_HEIGHT0, _OFM_HEIGHT1, _OFM_REGION = 0x11A, 0x11B, 0x11C, 0x11F
_OFM_BASES = (0x4010, 0x4011, 0x4012, 0x4013)
_OFM_STRIDE_X, _OFM_STRIDE_Y, _OFM_STRIDE_C = 0x4014, 0x4015, 0x4016
_DMA_SRC_REGION, _DMA_DST_REGION, _DMA_SIZE0, _DMA_SIZE1 = 0x130, 0x131, 0x132, 0x133
_DMA_DST, _DMA_LEN = 0x4031, 0x4032
_U65_DMA_SKIP0, _U65_DMA_SKIP1 = 0x4033, 0x4034
_U85_DMA_DST_STRIDE0, _U85_DMA_DST_STRIDE1, _U85_DMA_IDX_MAX = 0x4035, 0x4036, 0x4038


class _Field(NamedTuple):
    """Some bits of a register."""

    shift: int
    width: int

    def of(self, register: int) -> int:
        return register >> self.shift & (1 << self.width) - 1


_REGION = _Field(0, 3)
# Of the DMA's region registers. An internal transfer fills the NPU's own lookup table.
_IS_INTERNAL, _EXTRA_DIMENSIONS, _U85_IS_INDEXED = _Field(8, 1), _Field(9, 2), _Field(11, 1)
# Of OFM_PRECISION.
_LOG2_ELEMENT_BYTES, _IS_BRICKED = _Field(1, 2), _Field(6, 2)
_U85_TRANSPOSE, _U85_STORAGE = _Field(11, 3), _Field(14, 2)
# Which of the computed height, width and depth is stored as each.
_TRANSPOSES = {0: "HWC", 1: "WHC", 2: "HCW", 3: "WCH", 6: "CHW", 7: "CWH"}
_TWO_BY_TWO_TILES = 0
# The result goes straight to the next operation, or nowhere. Its region register then means something else.
_NOT_STORED = (2, 3)
# NHCWB16 keeps channels in bricks of this many.
_BRICK = 16

Registers = defaultdict[int, int]


def written_end(payload: Payload, region: int) -> int:
    """The offset just past the last byte written to the region, or 0. Raises FormatError on an unknown operation."""
    registers: Registers = defaultdict(int)
    end = 0
    for code, value in _commands(payload.commands):
        if code >= _FIRST_REGISTER:
            registers[code] = value
        elif code in _WRITES_OUTPUT:
            if _REGION.of(registers[_OFM_REGION]) == region:
                end = max(end, _output_end(registers, payload.product))
        elif code == _DMA_START:
            destination = registers[_DMA_DST_REGION]
            if _REGION.of(destination) == region and not _IS_INTERNAL.of(destination):
                end = max(end, _transfer_end(registers, payload.product))
        elif code not in _WRITES_NOTHING:
            raise _unknown()
    return end


def _commands(stream: memoryview) -> Iterator[tuple[int, int]]:
    words = _COMMAND.iter_unpack(stream)
    for code, value in words:
        if code & _HAS_PAYLOAD:
            payload = next(words, None)
            if payload is None:
                raise damaged("its command stream is cut short")
            low, high = payload
            value = (value << 32 | high << 16 | low) % (1 << _VALUE_BITS)
        yield code, value


def _reach(count: int, stride: int) -> int:
    """How far above the first of `count` items the last one starts. A reversed axis runs down instead."""
    is_negative = stride >> _VALUE_BITS - 1
    return 0 if is_negative else max(count - 1, 0) * stride


def _output_end(registers: Registers, product: NpuModel) -> int:
    precision = registers[_OFM_PRECISION]
    sizes = {"H": registers[_OFM_HEIGHT] + 1, "W": registers[_OFM_WIDTH] + 1, "C": registers[_OFM_DEPTH] + 1}
    order = "HWC"
    if product is NpuModel.U85:
        storage, transpose = _U85_STORAGE.of(precision), _U85_TRANSPOSE.of(precision)
        if storage in _NOT_STORED:
            return 0
        if storage != _TWO_BY_TWO_TILES or transpose not in _TRANSPOSES:
            raise _unknown()
        order = _TRANSPOSES[transpose]
    height, width, depth = (sizes[axis] for axis in order)
    element_bytes = 1 << _LOG2_ELEMENT_BYTES.of(precision)
    if _IS_BRICKED.of(precision):
        column_stride = _BRICK * element_bytes
        pixel_reach = _reach(divide_up(depth, _BRICK), registers[_OFM_STRIDE_C]) + column_stride
    else:
        column_stride, pixel_reach = registers[_OFM_STRIDE_X], depth * element_bytes
    return pixel_reach + max(
        base + _reach(rows, registers[_OFM_STRIDE_Y]) + _reach(columns, column_stride)
        for base, rows, columns in _tiles(registers, height, width)
    )


def _tiles(registers: Registers, height: int, width: int) -> list[tuple[int, int, int]]:
    """The address, rows and columns of each tile in use. A rolling buffer wraps around by splitting into tiles.

    Tiles 0 and 1 are the top left and top right. Tiles 2 and 3 are the rest of the rows below each.
    """
    left = min(width, registers[_OFM_WIDTH0] + 1)
    top_left, top_right = (min(height, registers[each] + 1) for each in (_OFM_HEIGHT0, _OFM_HEIGHT1))
    rows = (top_left, top_right, height - top_left, height - top_right)
    columns = (left, width - left, left, width - left)
    tiles = zip((registers[base] for base in _OFM_BASES), rows, columns, strict=True)
    return [(base, rows, columns) for base, rows, columns in tiles if rows and columns]


def _transfer_end(registers: Registers, product: NpuModel) -> int:
    """A transfer writes planes of rows of `length` bytes."""
    length, rows, planes = registers[_DMA_LEN], registers[_DMA_SIZE0], registers[_DMA_SIZE1]
    if product is NpuModel.U85:
        dimensions = _EXTRA_DIMENSIONS.of(registers[_DMA_SRC_REGION])
        row_stride, plane_stride = registers[_U85_DMA_DST_STRIDE0], registers[_U85_DMA_DST_STRIDE1]
        if _U85_IS_INDEXED.of(registers[_DMA_DST_REGION]):
            # A scatter may write any row up to its highest index.
            dimensions, rows = max(dimensions, 1), registers[_U85_DMA_IDX_MAX] + 1
    else:
        dimensions = _EXTRA_DIMENSIONS.of(registers[_DMA_DST_REGION])
        row_stride = length + registers[_U65_DMA_SKIP0]
        plane_stride = length * rows + registers[_U65_DMA_SKIP1]
    reaches = (_reach(rows, row_stride), _reach(planes, plane_stride))
    return registers[_DMA_DST] + sum(reaches[:dimensions]) + length


def _unknown() -> FormatError:
    return FormatError("its command stream has an operation that this version does not know", UPGRADE)
