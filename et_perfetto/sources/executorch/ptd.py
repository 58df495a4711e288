"""Reads the table of contents of a .ptd, which holds a program's external weights."""

import struct
from dataclasses import dataclass

from ...decoding.flatbuffer import Buffer, Bytes
from ...errors import UPGRADE, FormatError, damaged
from ...model.program import FilePart, Layout
from .file_layout import FileLayout
from .slots import FlatTensor

# The header's magic and length, the flatbuffer's offset and size, and where segments start.
_HEADER = struct.Struct("<8x4sIQQQ")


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
    buffer = Buffer(memoryview(data)[: offset + size])
    root = buffer.root().known(FlatTensor)
    if data[4:8] != b"FT01" or root.scalar(FlatTensor.VERSION, "<u4")[0] != 0:
        raise FormatError("it is a .ptd in a schema version that this version does not know", UPGRADE)
    segments = layout.segments(root.all_children(FlatTensor.SEGMENTS), segment_base)
    sizes = layout.claim_named_data(root.all_children(FlatTensor.NAMED_DATA), segments)
    return ExternalData(
        layout.parts("table of contents"), Layout(len(data), offset + size, sizes), buffer.unknown_field_notes(".ptd")
    )
