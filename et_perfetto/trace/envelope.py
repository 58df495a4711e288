"""What makes a Perfetto trace ours: the descriptor and header first, and a checksum last."""

import io
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO, NamedTuple

from google.protobuf.message import DecodeError

from ..errors import FormatError
from . import packets
from .packets import PacketWriter
from .schema import DESCRIPTOR_SET, FORMAT_VERSION, Event, Trace

# The first track that a writer makes is the root. This one sorts after all its other children.
ROOT_TRACK = 1
FACTS_TRACK = 2**31 - 1

_CUT_SHORT = "the trace is truncated or damaged: its checksum is missing or wrong"
_CONVERT_AGAIN = "Copy it again, or convert its inputs again"


class Header(NamedTuple):
    has_debug_info: bool
    time: int


def open_envelope(sink: BinaryIO, root_name: str, time: int, **header: Any) -> PacketWriter:
    writer = PacketWriter(sink)
    descriptor = Trace().packet.add().extension_descriptor
    descriptor.extension_set.ParseFromString(DESCRIPTOR_SET)
    writer.packet(extension_descriptor=descriptor)
    writer.track(root_name, None)
    writer.declare(FACTS_TRACK, "Facts", ROOT_TRACK, description="Facts that the SQL package reads.")
    writer.mark(FACTS_TRACK, time, "et_perfetto", et_header={"format_version": FORMAT_VERSION, **header})
    writer.flush()
    return writer


def write_arena_names(writer: PacketWriter, time: int, names: Mapping[int, str]) -> None:
    for mem_id, name in sorted(names.items()):
        writer.mark(FACTS_TRACK, time, name, et_arena_name={"mem_id": mem_id, "name": name})


def close_envelope(writer: PacketWriter, time: int) -> None:
    footer = packets.begin(FACTS_TRACK, "end of trace", et_footer={"crc32": writer.flush()})
    writer.slice(FACTS_TRACK, time, time, footer)
    writer.flush()


def _footer(crc32: int, time: int) -> bytes:
    sink = io.BytesIO()
    close_envelope(PacketWriter(sink, crc32), time)
    return sink.getvalue()


def _first_event(data: memoryview) -> Any:
    position = 0
    for _ in range(8):
        length, shift, end = 0, 0, position + 1
        while shift < 35:
            length |= (data[end] & 0x7F) << shift
            shift, end = shift + 7, end + 1
            if data[end - 1] < 0x80:
                break
        packet = Trace.FromString(bytes(data[position : end + length])).packet[0]
        if packet.HasField("track_event"):
            return packet
        position = end + length
    raise IndexError("no event among the first packets")


def verify(data: memoryview) -> Header:
    try:
        packet = _first_event(data)
        header = Event.FromString(packet.track_event.SerializeToString()).et_header
    except (DecodeError, IndexError):
        raise FormatError(_CUT_SHORT, _CONVERT_AGAIN) from None
    if header.format_version > FORMAT_VERSION:
        raise FormatError(
            f"the trace has format version {header.format_version}, and this version reads up to {FORMAT_VERSION}",
            "Upgrade et_perfetto",
        )
    time = packet.timestamp & (2**63 - 1)
    body_size = max(0, len(data) - len(_footer(0, time)))
    if data[body_size:] != _footer(zlib.crc32(data[:body_size]), time):
        raise FormatError(_CUT_SHORT, _CONVERT_AGAIN)
    return Header(header.has_debug_info, time)


def copy(data: memoryview, header: Header, arena_names: Mapping[int, str], sink: BinaryIO) -> None:
    """Copies a verified trace, adding names that its reports will use."""
    body = data[: len(data) - len(_footer(0, header.time))]
    sink.write(body)
    writer = PacketWriter(sink, zlib.crc32(body))
    write_arena_names(writer, header.time, arena_names)
    close_envelope(writer, header.time)
