"""Splits an Ethos-U blob into its named blocks, without reading its weights."""

import struct
from collections.abc import Iterator

from ...text import storable
from ...units import align

# A NUL-padded name, the length of the data that follows, which is padded to 16 bytes, and where the data is.
_BLOCK_HEADER = struct.Struct("<16sIB11x")
# The block holds only the key of some named data.
_EXTERNAL = 1
_KEY_BYTES = 64
_MOST_BLOCKS = 64
KNOWN_BLOCKS = frozenset(
    {
        *("vela_bin_stream", "cmd_data", "weight_data", "scratch_data", "scratch_size"),
        *("persistent_size", "persistent_init", "inputs", "outputs", "vela_end_stream"),
    }
)


def blocks(blob: memoryview) -> dict[str, memoryview]:
    """The data of each block that the blob itself holds, by name, up to the first one that is cut short."""
    found: dict[str, memoryview] = {}
    for name, data, is_external in _walk(blob):
        if not is_external:
            found.setdefault(name, data)
    return found


def external_keys(blob: memoryview) -> dict[str, str]:
    """The key of each block that was moved to named data, by the block's name."""
    return {
        name: storable(bytes(data[:_KEY_BYTES]).decode("utf-8", "replace"))
        for name, data, is_external in _walk(blob)
        if is_external
    }


def _walk(blob: memoryview) -> Iterator[tuple[str, memoryview, bool]]:
    position = 0
    for _ in range(_MOST_BLOCKS):
        if position + _BLOCK_HEADER.size > len(blob):
            return
        name, length, location = _BLOCK_HEADER.unpack_from(blob, position)
        position += _BLOCK_HEADER.size
        if position + length > len(blob):
            return
        yield name.rstrip(b"\0").decode("latin-1"), blob[position : position + length], location == _EXTERNAL
        position += align(length, 16)


def leading_number(block: memoryview | None) -> int | None:
    """The 32-bit size or count that a block begins with."""
    return int.from_bytes(block[:4], "little") if block is not None and len(block) >= 4 else None
