"""Reads the packets of a Perfetto trace a batch at a time, so that its size does not matter."""

import io
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from google.protobuf.message import DecodeError
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from ... import progress
from ...errors import FormatError
from ..opening import sniff

_BATCH_BYTES = 1 << 20
# The trace processor takes no longer packet either.
_LONGEST_PACKET = 256 << 20
_PACKET_TAG = 0x0A
_RECORD_AGAIN = "Copy it from the device again, with adb pull, or record it again"


def _damaged(detail: str) -> FormatError:
    return FormatError(f"the system trace is damaged ({detail})", _RECORD_AGAIN)


def _whole_packets(data: bytes) -> int:
    """How many of these bytes are whole packets."""
    start, size = 0, len(data)
    while start + 1 < size:
        if data[start] != _PACKET_TAG:
            raise _damaged("a packet does not start where the last one ends")
        length, position = data[start + 1], start + 2
        if length >= 0x80:
            if (found := sniff.varint_at(data, start + 1)) is None:
                break
            length, position = found
            if length > _LONGEST_PACKET:
                raise _damaged("a packet is too long")
        if position + length > size:
            break
        start = position + length
    return start


def _inflated(compressed: bytes) -> BinaryIO:
    if compressed.startswith(sniff.ZSTD):
        raise sniff.zstd_error()
    try:
        return io.BytesIO(zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(compressed, _LONGEST_PACKET))
    except zlib.error:
        raise _damaged("a compressed packet cannot be unpacked") from None


class PacketStream:
    """Iterates over the packets, with compressed ones unpacked."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        # Whether the file ended inside a packet, as that of a recorder that was killed does.
        self.is_cut_short = False

    def __iter__(self) -> Iterator[Any]:
        size = self._stream.seek(0, io.SEEK_END)
        self._stream.seek(0)
        for batch in self._batches(self._stream):
            progress.report("Reading the system trace", self._stream.tell(), size)
            for packet in batch:
                if packet.HasField("compressed_packets"):
                    for inner in self._batches(_inflated(packet.compressed_packets)):
                        yield from inner
                elif packet.HasField("zstd_compressed_packets"):
                    raise sniff.zstd_error()
                else:
                    yield packet

    def _batches(self, stream: BinaryIO) -> Iterator[Any]:
        rest = b""
        while chunk := stream.read(max(_BATCH_BYTES, len(rest))):
            data = rest + chunk
            whole = _whole_packets(data)
            try:
                yield Trace.FromString(data[:whole]).packet
            except DecodeError:
                raise _damaged("a packet cannot be read") from None
            rest = data[whole:]
        self.is_cut_short |= bool(rest)
