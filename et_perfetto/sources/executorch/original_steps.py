"""The block in which a reordered program says where each of its instructions was when it was exported.

It follows the identifier and the extended header, if there is one. No table refers to it, so ExecuTorch ignores it.
All numbers are little-endian:

    "os00", u32 size of the block, u32 CRC-32 of the rest
    for each reordered method: u32 index of the method, u32 number of steps, the original step of each step

A step takes 1, 2 or 4 bytes: the fewest that hold the method's last step.

A rewritten program in which nothing is reordered has the four bytes "eo00" there. Either shows who wrote the file.

An ETRecord that is written for such a program goes by the new steps. Its zip comment says so: "et_perfetto order "
and then JSON, with the `order_id` of each reordered method by name.
"""

import json
import struct
import zlib
from collections.abc import Mapping, Sequence

from ...errors import FormatError
from ...model.record import order_id

_MAGIC = b"os00"
NOTHING_REORDERED = b"eo00"
PREFIX = struct.Struct("<4sII")
_METHOD = struct.Struct("<II")
_COMMENT = b"et_perfetto order "


def encode(steps_by_method: Mapping[int, Sequence[int]]) -> bytes:
    """The block, or the bare mark if no method is reordered."""
    body = b"".join(
        _METHOD.pack(method, len(steps)) + _steps_layout(len(steps)).pack(*steps)
        for method, steps in sorted(steps_by_method.items())
    )
    return PREFIX.pack(_MAGIC, PREFIX.size + len(body), zlib.crc32(body)) + body if body else NOTHING_REORDERED


def size_of(prefix: bytes, room: int) -> int:
    """The size of the block that starts with these bytes and has at most `room`, or 0 if none does."""
    if len(prefix) < PREFIX.size or not prefix.startswith(_MAGIC):
        return 0
    size: int = PREFIX.unpack_from(prefix)[1]
    if not PREFIX.size < size <= room:
        raise _damaged()
    return size


def decode(block: bytes, step_counts: Sequence[int]) -> dict[int, list[int]]:
    """The original steps by the method's index. `step_counts` has the number of instructions in each method."""
    if zlib.crc32(block[PREFIX.size :]) != PREFIX.unpack_from(block)[2]:
        raise _damaged()
    found = {}
    position = PREFIX.size
    try:
        while position < len(block):
            method, count = _METHOD.unpack_from(block, position)
            if method in found or count != step_counts[method]:
                raise _damaged()
            layout = _steps_layout(count)
            found[method] = list(layout.unpack_from(block, position + _METHOD.size))
            if sorted(found[method]) != list(range(count)):
                raise _damaged()
            position += _METHOD.size + layout.size
    except (struct.error, IndexError):
        raise _damaged() from None
    return found


def comment_on(steps_by_method: Mapping[str, Sequence[int] | None]) -> bytes:
    """For the record of a program whose methods have these original steps."""
    return _COMMENT + json.dumps({name: order_id(steps) for name, steps in steps_by_method.items() if steps}).encode()


def orders_in(comment: bytes) -> dict[str, int] | None:
    """What `comment_on` wrote, or None for the record of an export."""
    return dict(json.loads(comment.removeprefix(_COMMENT))) if comment.startswith(_COMMENT) else None


def _steps_layout(count: int) -> struct.Struct:
    code = "B" if count <= 1 << 8 else "H" if count <= 1 << 16 else "I"
    return struct.Struct(f"<{count}{code}")


def _damaged() -> FormatError:
    return FormatError("its list of the instructions' original order is damaged")
