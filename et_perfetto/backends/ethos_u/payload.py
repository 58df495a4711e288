"""Takes the driver's framing off the `cmd_data` block. Vela writes one of two formats, COP1 or COP2."""

import struct
from enum import IntEnum
from typing import NamedTuple

from ...errors import UPGRADE, FormatError, damaged

_WORD_BYTES = 4

# COP1 is a list of actions. Each opens with a word: its id, then the high and low parts of a length in words.
_ACTION = struct.Struct("<BBH")
_CONFIGURE, _RUN, _NO_ACTION = 1, 2, 5
# The NPU's configuration register, and its architecture's version.
_CONFIGURATION = struct.Struct("<I4x")
_MOST_ACTIONS = 16

# COP2 has a header, an entry's type and length, its metadata's length and header, and then the metadata.
_COP2 = struct.Struct("<4xH10xIII4s8xI8xQ")
_COP2_VERSION = _COMMAND_STREAM_ENTRY = 1
_COP2_ENTRY_START, _COP2_METADATA_START = 24, 28

_PRODUCT_SHIFT = 28
_LOG2_MACS_MASK = 0xF


class NpuModel(IntEnum):
    """As the configuration register numbers them."""

    U55 = 0
    U65 = 1
    U85 = 2


class Payload(NamedTuple):
    """The NPU's commands, and the NPU that they are for."""

    product: NpuModel
    macs_per_cycle: int
    commands: memoryview
    # COP2 states the size of the memory that Vela stages data in. That may be the ordinary scratch.
    staging_bytes: int | None = None


def read(data: memoryview) -> Payload:
    """Raises FormatError for any other format, or an NPU that we do not know."""
    try:
        if bytes(data[:4]) == b"COP1":
            return _read_cop1(data)
        if bytes(data[:4]) == b"COP2":
            return _read_cop2(data)
    except struct.error:
        raise damaged("its command stream is cut short") from None
    raise _unknown()


def _read_cop1(data: memoryview) -> Payload:
    position, configuration = _WORD_BYTES, None
    for _ in range(_MOST_ACTIONS):
        action, length_high, length_low = _ACTION.unpack_from(data, position)
        position += _ACTION.size
        if action == _CONFIGURE:
            [configuration] = _CONFIGURATION.unpack_from(data, position)
            position += _CONFIGURATION.size
        elif action == _RUN and configuration is not None:
            return _payload(configuration, data, position, position + (length_high << 16 | length_low) * _WORD_BYTES)
        elif action != _NO_ACTION:
            break
    raise _unknown()


def _read_cop2(data: memoryview) -> Payload:
    version, entry, entry_bytes, metadata_bytes, magic, configuration, staging_bytes = _COP2.unpack_from(data)
    if (version, entry, magic) != (_COP2_VERSION, _COMMAND_STREAM_ENTRY, b"VEUM"):
        raise _unknown()
    start, end = _COP2_METADATA_START + metadata_bytes, _COP2_ENTRY_START + entry_bytes
    return _payload(configuration, data, start, end)._replace(staging_bytes=staging_bytes)


def _payload(configuration: int, data: memoryview, start: int, end: int) -> Payload:
    if not start <= end <= len(data) or (end - start) % _WORD_BYTES:
        raise damaged("its command stream is cut short")
    product = configuration >> _PRODUCT_SHIFT
    if product > max(NpuModel):
        raise _unknown()
    return Payload(NpuModel(product), 1 << (configuration & _LOG2_MACS_MASK), data[start:end])


def _unknown() -> FormatError:
    return FormatError("its command stream has a format that this version does not know", UPGRADE)
