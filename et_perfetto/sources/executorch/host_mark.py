"""The mark by which a dump says that `run` recorded it, since an ETDump has no field for its machine.

It is the last 32 bytes that the size prefix covers: the machine's kind, padded with zeros, then "ethost00".
A generation's steps stand before that: three numbers for each run, then the count of runs and "ettoken0".
No table refers to it, so ExecuTorch's tools ignore it.
"""

import struct
from collections.abc import Sequence

from ...decoding.flatbuffer import Bytes
from ...errors import damaged
from ...model.dump import TokenStep
from ...text import storable

_MAGIC = b"ethost00"
_MARK = struct.Struct("<24s8s")
_STEPS_MAGIC = b"ettoken0"
# Tokens, position and whether it is a prefill. A run of another method has no tokens.
_STEP = struct.Struct("<III")
_STEPS_END = struct.Struct("<I8s")
_SIZE_PREFIX = struct.Struct("<I")


def add(dump: bytes, machine: str, steps: Sequence[TokenStep | None] = ()) -> bytes:
    """`dump` has its size prefix, as the runtime writes it."""
    [size] = _SIZE_PREFIX.unpack_from(dump)
    content = dump[_SIZE_PREFIX.size : _SIZE_PREFIX.size + size]
    if any(steps):
        content += b"".join(_STEP.pack(*(step or (0, 0, 0))) for step in steps)
        content += _STEPS_END.pack(len(steps), _STEPS_MAGIC)
    return _SIZE_PREFIX.pack(len(content) + _MARK.size) + content + _MARK.pack(machine.encode(), _MAGIC)


def machine_of(dump: Bytes) -> str | None:
    """The kind of machine, such as `x86_64`, or None for a dump without the mark."""
    if bytes(dump[-len(_MAGIC) :]) != _MAGIC or len(dump) < _MARK.size:
        return None
    machine, _ = _MARK.unpack(dump[-_MARK.size :])
    return storable(machine.rstrip(b"\0").decode(errors="replace")) or "unknown"


def token_steps_of(dump: Bytes) -> list[TokenStep | None]:
    """Of a dump that has the mark. Empty unless it is of a generation."""
    end = len(dump) - _MARK.size - _STEPS_END.size
    count, magic = _STEPS_END.unpack_from(dump, end) if end >= 0 else (0, b"")
    if magic != _STEPS_MAGIC:
        return []
    if (start := end - count * _STEP.size) < 0:
        raise damaged("it lists more tokens than it can hold")
    stored = _STEP.iter_unpack(dump[start:end])
    return [TokenStep(tokens, position, bool(prefill)) if tokens else None for tokens, position, prefill in stored]
