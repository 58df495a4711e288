"""Reads the table of contents of a .ptd, which holds a program's external weights."""

import struct
from dataclasses import dataclass

from ...decoding.flatbuffer import Buffer, Bytes
from ...errors import UPGRADE, FormatError, damaged
from ...model.program import FilePart
from .file_layout import FileLayout

# The header's magic and length, the flatbuffer's offset and size, and where segments start.
_HEADER = struct.Struct("<8x4sIQQQ")


@dataclass
class ExternalData:
    parts: list[FilePart]
    sizes: dict[str, int]
    notes: list[str]


def read(data: Bytes) -> ExternalData:
    if len(data) < _HEADER.size or data[8:12] != b"FH01":
        raise damaged("its header is missing")
    _, _, offset, size, segment_base = _HEADER.unpack_from(data)
    layout = FileLayout(len(data), offset + size)
    buffer = Buffer(memoryview(data)[: offset + size])
    root = buffer.root().known("FlatTensor", 3)
    if data[4:8] != b"FT01" or root.scalar(0, "<u4")[0] != 0:
        raise FormatError("it is a .ptd in a schema version that this version does not know", UPGRADE)
    segments = layout.segments(root.children(1)[0], segment_base)
    sizes = layout.claim_named_data(root.children(2)[0], segments)
    return ExternalData(layout.parts("table of contents"), sizes, buffer.unknown_field_notes(".ptd"))
