"""Reads the table of contents of a .ptd, which holds a program's external weights."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from math import prod

from ... import limits
from ...decoding.flatbuffer import Bytes, FlatBuffer, Tables
from ...errors import UPGRADE, FormatError, damaged
from ...model.program import Extent, FilePart, Layout
from . import dtypes
from .file_layout import FileLayout, pick
from .slots import FlatTensor

# The header's magic and length, the flatbuffer's offset and size, and where segments start.
_HEADER = struct.Struct("<8x4sIQQQ")


class EarlyFlatTensor(IntEnum):
    """The root's slots up to ExecuTorch 0.6, under the same identifier and version as today's."""

    VERSION = 0
    TENSOR_ALIGNMENT = 1
    TENSORS = 2
    SEGMENTS = 3
    NAMED_DATA = 4


class TensorMetadata(IntEnum):
    """One of those `TENSORS`, which lie together in a segment."""

    FULLY_QUALIFIED_NAME = 0
    SCALAR_TYPE = 1
    SIZES = 2
    DIM_ORDER = 3
    SEGMENT_INDEX = 4
    OFFSET = 5


@dataclass
class ExternalData:
    """What a .ptd holds."""

    parts: list[FilePart]
    layout: Layout
    notes: list[str]


def read(data: Bytes) -> ExternalData:
    """Reads a whole .ptd, without its weights."""
    if len(data) < _HEADER.size or data[8:12] != b"FH01":
        raise damaged("its header is missing")
    _, _, offset, size, segment_base = _HEADER.unpack_from(data)
    layout = FileLayout(len(data), offset + size)
    buffer = FlatBuffer(memoryview(data)[: offset + size])
    root = buffer.root()
    if data[4:8] != b"FT01" or root.scalar(FlatTensor.VERSION, "<u4")[0] != 0:
        raise FormatError("it is a .ptd in a schema version that this version does not know", UPGRADE)
    slots = EarlyFlatTensor if _is_early(root) else FlatTensor
    segments = layout.segments(root.known(slots).all_children(slots.SEGMENTS), segment_base)
    extents = layout.claim_named_data(root.all_children(slots.NAMED_DATA), segments)
    sizes = {key: extent.size for key, extent in extents.items()}
    if slots is EarlyFlatTensor:
        sizes |= _claim_tensors(layout, root.all_children(EarlyFlatTensor.TENSORS), segments)
    return ExternalData(
        layout.parts("table of contents"), Layout(len(data), offset + size, sizes), buffer.unknown_field_notes(".ptd")
    )


def _is_early(root: Tables) -> bool:
    """It has more slots, and a power of two where today's has an offset."""
    alignment: int = root.scalar(EarlyFlatTensor.TENSOR_ALIGNMENT, "<u4").item()
    return bool(root.has(EarlyFlatTensor.SEGMENTS).item()) and alignment.bit_count() == 1


def _claim_tensors(layout: FileLayout, tensors: Tables, segments: list[Extent]) -> dict[str, int]:
    """Returns each name's size."""
    sizes = {}
    for name, scalar_type, shape, index, offset in zip(
        tensors.known(TensorMetadata).names(TensorMetadata.FULLY_QUALIFIED_NAME),
        tensors.scalar(TensorMetadata.SCALAR_TYPE, "i1").tolist(),
        tensors.vectors(TensorMetadata.SIZES, "<i4"),
        tensors.scalar(TensorMetadata.SEGMENT_INDEX, "<u4").tolist(),
        tensors.scalar(TensorMetadata.OFFSET, "<u8").tolist(),
        strict=True,
    ):
        limits.require_at_most("dimensions", len(shape), limits.TENSOR_RANK)
        _, element_bytes = dtypes.describe(scalar_type)
        segment, size = pick(segments, index), prod(shape) * element_bytes
        if min(offset, *shape, 0) < 0 or offset + size > segment.size:
            raise damaged("a tensor lies outside its segment")
        layout.claim(Extent(segment.start + offset, size), "named_data", name, ("named_data", name))
        sizes[name] = size
    return sizes
