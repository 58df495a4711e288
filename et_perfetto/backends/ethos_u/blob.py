"""Splits an Ethos-U blob into its named blocks, without reading its weights."""

import struct

from ...units import align

# A NUL-padded name and the length of the data that follows, which is padded to 16 bytes.
_BLOCK_HEADER = struct.Struct("<16sI12x")
_MOST_BLOCKS = 64


def blocks(blob: memoryview) -> dict[str, memoryview]:
    """Each block's data by name, up to the first one that is cut short."""
    found: dict[str, memoryview] = {}
    position = 0
    for _ in range(_MOST_BLOCKS):
        if position + _BLOCK_HEADER.size > len(blob):
            break
        name, length = _BLOCK_HEADER.unpack_from(blob, position)
        position += _BLOCK_HEADER.size
        if position + length > len(blob):
            break
        found.setdefault(name.rstrip(b"\0").decode("latin-1"), blob[position : position + length])
        position += align(length, 16)
    return found


def leading_number(block: memoryview | None) -> int | None:
    """The 32-bit size or count that a block begins with."""
    return int.from_bytes(block[:4], "little") if block is not None and len(block) >= 4 else None
