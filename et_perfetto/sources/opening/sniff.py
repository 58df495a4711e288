"""Tells formats apart by their first bytes. File names play no part."""

import re
from enum import Enum

from ...errors import FormatError

HEAD_BYTES = 65_536


class DamagedDumpError(FormatError):
    """A log holds a dump, which cannot be used. Unlike other text, it is not passed over in a folder."""


class OtherFormatError(FormatError):
    """A file is in none of our formats, as against being one of ours and damaged."""


class Kind(Enum):
    """The format of an input. The value is what messages call it."""

    PROGRAM = "program"
    BUNDLE = "bundled program"
    EXTERNAL_DATA = ".ptd"
    DUMP = "ETDump"
    RECORD = "ETRecord"
    RUNNER_LOG = "runner's log"
    TRACE = "et_perfetto trace"
    SYSTEM_TRACE = "system trace"
    JSON = "JSON trace"
    SNAPSHOT = "CUDA snapshot"
    LIVE_PROGRAM = "live program"
    LIVE_RECORD = "live ETRecord"
    INSPECTOR = "Inspector"
    LIVE_PROFILE = "live profile"


PROGRAMS = (Kind.PROGRAM, Kind.BUNDLE, Kind.LIVE_PROGRAM)
_IDENTIFIERS = {b"ET": Kind.PROGRAM, b"BP": Kind.BUNDLE, b"FT": Kind.EXTERNAL_DATA, b"ED": Kind.DUMP}
FLATBUFFERS = tuple(_IDENTIFIERS.values())
# The root's offset, which is small where text would not be, then two letters and a version.
_FLATBUFFER = re.compile(rb"...[\x00-\x1f](?P<letters>[A-Z]{2})\d(\d|\Z)", re.DOTALL)
_IDENTIFIER_OFFSET = 4
_SIZE_PREFIX_BYTES = 4
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*(\{\s*["}]|\[\s*(-?\d[\d.eE+-]*\s*[,\]]|\]\s*,)|\]\s*$))')
_PICKLE = re.compile(rb"\x80[\x02-\x05]|\([dl]p\d|[}\]]q[\x00\x01]")
_TORCH_SAVE_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_HTML = re.compile(rb"<(!doctype html|html|head|body|\?xml|!--)")
# Its IR version, then the tag of another field.
_ONNX = re.compile(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x10-\x1a\x80-\xbf]")
# The tag of `Trace.packet`, which opens every Perfetto trace.
_PACKET_TAG = b"\x0a"
_LENGTH_DELIMITED = 2
# By protobuf's wire type. The others have a varint.
_FIXED_BYTES = {1: 8, 5: 4}
ZSTD = b"\x28\xb5\x2f\xfd"
ZIP = b"PK\x03\x04"
_EMPTY_ZIP = b"PK\x05\x06"
_EXPORT = "Export the model with ExecuTorch's to_executorch(), and pass the .pte"
_SUPPORTED = "Pass a .pte, .ptd, ETDump, ETRecord, PyTorch profile, CUDA snapshot, system trace or et_perfetto trace"


def recognise(head: bytes) -> Kind | None:
    """The format that these first bytes suggest. Its reader may still refuse the file."""
    if kind := flatbuffer_kind(head):
        return kind
    # A trace of ours opens with the packet that holds our descriptor.
    if head.startswith(_PACKET_TAG) and b"et_perfetto.proto" in head[:64]:
        return Kind.TRACE
    if _is_system_trace(head):
        return Kind.SYSTEM_TRACE
    if head.startswith(ZIP):
        return Kind.RECORD
    if _JSON.match(head):
        return Kind.JSON
    return Kind.SNAPSHOT if _PICKLE.match(head) and not is_legacy_torch_save(head) else None


def varint_at(data: bytes, position: int) -> tuple[int, int] | None:
    """A protobuf integer and the position after it. None if it does not end."""
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    return None


def _field_at(data: bytes, position: int) -> tuple[int, int] | None:
    """Where the value of a protobuf field starts and ends. None if there is no field."""
    tag, start = varint_at(data, position) or (0, 0)
    if tag < 8:
        return None
    if tag & 7 in _FIXED_BYTES:
        return start, start + _FIXED_BYTES[tag & 7]
    if tag & 7 > _LENGTH_DELIMITED or (found := varint_at(data, start)) is None:
        return None
    value, after = found
    return (after, after + value) if tag & 7 else (start, after)


def _is_system_trace(head: bytes) -> bool:
    """Its first packets are made of whole fields. A text that opens with an empty line has the same first byte."""
    # The second would be a trace of ours whose start is damaged.
    if not _NOT_TEXT.search(head[:1024]) or b"et_header" in head:
        return False
    position = 0
    for count in range(3):
        if not head.startswith(_PACKET_TAG, position) or (packet := _field_at(head, position)) is None:
            return count > 0 and position + 1 >= len(head)
        position, end = packet
        while position < min(end, len(head)) and (field := _field_at(head, position)):
            position = field[1]
        if end > len(head):
            return (count > 0 or len(head) == HEAD_BYTES) and len(head) - 20 < position <= end
        if position != end:
            return False
    return True


def zstd_error() -> OtherFormatError:
    """For a file in Zstd, or a system trace whose packets are."""
    return OtherFormatError(
        "it is compressed with Zstd, which the embedded trace processor cannot read",
        "Unpack it with `zstd -d`, or a system trace's packets with `traceconv decompress_packets` from v58 on; "
        "or record with COMPRESSION_TYPE_DEFLATE",
    )


def flatbuffer_kind(head: bytes) -> Kind | None:
    """Which of ExecuTorch's flatbuffers these bytes start, if any. Only a dump may come with its size in front."""
    return _identified(head) or (Kind.DUMP if _identified(head[_SIZE_PREFIX_BYTES:]) == Kind.DUMP else None)


def _identified(head: bytes) -> Kind | None:
    found = _FLATBUFFER.match(head)
    return _IDENTIFIERS.get(found["letters"]) if found else None


def is_legacy_torch_save(head: bytes) -> bool:
    """The form without a zip archive, which opens with a pickle of one number."""
    return head.startswith(b"\x80") and _TORCH_SAVE_MAGIC in head[:32]


def torch_save_error() -> OtherFormatError:
    """For either form, given where a model or a profile belongs."""
    return OtherFormatError("it is a torch.save file, which holds pickled objects and no program", _EXPORT)


def explain(head: bytes) -> OtherFormatError:
    """What an unrecognised file most likely is."""
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not text:
        return OtherFormatError("the file is empty")
    if text.startswith(b"version https://git-lfs"):
        return OtherFormatError("it is a Git LFS pointer, not the file itself", "Run `git lfs pull`")
    if is_legacy_torch_save(head):
        return torch_save_error()
    if head.startswith(ZSTD):
        return zstd_error()
    if head.startswith(_EMPTY_ZIP):
        return OtherFormatError("it is an empty zip archive")
    if _HTML.match(text):
        return OtherFormatError("it is an HTML page, probably saved by a failed download", "Download the raw file")
    if head.startswith(b"TFL3", _IDENTIFIER_OFFSET):
        return OtherFormatError("it is a TFLite model, which et_perfetto does not read", _EXPORT)
    if _ONNX.match(head):
        return OtherFormatError("it looks like an ONNX model, which et_perfetto does not read", _EXPORT)
    if head.startswith(_PACKET_TAG) and _NOT_TEXT.search(head[:64]):
        return OtherFormatError(
            "it looks like a Perfetto trace that is damaged, or several traces in one file",
            "Pass a system trace as it was recorded, or a trace as `et-perfetto convert` wrote it",
        )
    return OtherFormatError("its format is not recognised", _SUPPORTED)
