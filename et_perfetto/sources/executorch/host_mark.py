"""The mark by which a dump says that `run` recorded it, since an ETDump has no field for its machine.

It is the last 32 bytes that the size prefix covers: the machine's kind, padded with zeros, then "ethost00".
No table refers to it, so ExecuTorch's tools ignore it.
"""

import struct

from ...decoding.flatbuffer import Bytes
from ...text import storable

_MAGIC = b"ethost00"
_MARK = struct.Struct("<24s8s")
_SIZE_PREFIX = struct.Struct("<I")


def add(dump: bytes, machine: str) -> bytes:
    """`dump` has its size prefix, as the runtime writes it."""
    [size] = _SIZE_PREFIX.unpack_from(dump)
    content = dump[_SIZE_PREFIX.size : _SIZE_PREFIX.size + size]
    return _SIZE_PREFIX.pack(size + _MARK.size) + content + _MARK.pack(machine.encode(), _MAGIC)


def machine_of(dump: Bytes) -> str | None:
    """The kind of machine, such as `x86_64`, or None for a dump without the mark."""
    if bytes(dump[-len(_MAGIC) :]) != _MAGIC or len(dump) < _MARK.size:
        return None
    machine, _ = _MARK.unpack(dump[-_MARK.size :])
    return storable(machine.rstrip(b"\0").decode(errors="replace")) or "unknown"
