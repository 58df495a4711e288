"""Reads the scratch size from an Ethos-U delegate blob, skipping its weights."""

import struct
from collections.abc import Callable

from ...decoding.flatbuffer import Extent
from ...units import align

BACKENDS = ("EthosUBackend", "ArmBackend")
# A NUL-padded name and the length of the data that follows, which is padded to 16 bytes.
_BLOCK_HEADER = struct.Struct("<16sI12x")
_MOST_BLOCKS = 64


def scratch_bytes(read: Callable[[int, int], bytes], blob: Extent) -> int | None:
    position, end = blob.start, blob.start + blob.size
    for _ in range(_MOST_BLOCKS):
        if position + _BLOCK_HEADER.size + 4 > end:
            break
        name, length = _BLOCK_HEADER.unpack(read(position, _BLOCK_HEADER.size))
        position += _BLOCK_HEADER.size
        if name.rstrip(b"\0") == b"scratch_size":
            return int.from_bytes(read(position, 4), "little")
        # Older exporters embed the scratch buffer itself.
        if name.rstrip(b"\0") == b"scratch_data":
            return int(length)
        position += align(length, 16)
    return None
