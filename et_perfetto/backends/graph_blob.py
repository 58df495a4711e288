"""The framing that XNNPACK and Vulkan blobs share: an optional header, a flatbuffer, then weights."""

import struct

from ..decoding.flatbuffer import FlatBuffer, Tables
from ..errors import UPGRADE, FormatError

# The magic and the header's length, then where the flatbuffer starts.
_HEADER = struct.Struct("<4x4sHI")


def root(blob: memoryview, header_magic: bytes, identifiers: tuple[bytes, ...]) -> Tables:
    """The graph's root table. Older blobs keep weights inside the flatbuffer, and those are not read."""
    if len(blob) >= _HEADER.size and blob[4:8] == header_magic:
        _, _, start = _HEADER.unpack_from(blob)
        blob = blob[start:]
    if bytes(blob[4:8]) not in identifiers:
        raise FormatError("its blob has a version that this version does not know", UPGRADE)
    return FlatBuffer(blob).root()
