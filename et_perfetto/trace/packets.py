"""Encodes tracks and events, and streams them out as packets."""

import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np

from .schema import CounterDescriptor, Event, Trace, TrackDescriptor, TrackEvent

SEQUENCE_ID = 1
_BATCH = 20_000
# Tags: Trace.packet; TracePacket.track_event; then trusted_packet_sequence_id with its value, and timestamp.
_PACKET, _TRACK_EVENT, _SEQUENCE_THEN_TIMESTAMP = b"\x0a", b"\x5a", bytes([0x50, SEQUENCE_ID, 0x40])
_BEGIN, _END, _COUNTER = TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_SLICE_END, TrackEvent.TYPE_COUNTER


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def begin(
    track: int,
    name: str,
    *,
    category: str | None = None,
    flows_out: Iterable[int] | None = None,
    flows_in: Iterable[int] | None = None,
    **arguments: dict[str, Any],
) -> bytes:
    """The start of a slice. Its one argument, an extension by name, is also its category."""
    encoded: bytes = Event(
        type=_BEGIN,
        track_uuid=track,
        name=name,
        categories=(category,) if category else list(arguments),
        flow_ids=flows_out,
        terminating_flow_ids=flows_in,
        **arguments,
    ).SerializeToString()
    return encoded


@lru_cache(maxsize=4096)
def end(track: int) -> bytes:
    return bytes(Event(type=_END, track_uuid=track).SerializeToString())


def counter(track: int, value: int, **arguments: dict[str, Any]) -> bytes:
    encoded: bytes = Event(type=_COUNTER, track_uuid=track, counter_value=value, **arguments).SerializeToString()
    return encoded


class PacketWriter:
    """Events on one track at one time take effect in the order that they are added.

    An encoded event can be added at many times. That is what keeps long dumps fast: each
    distinct event is encoded once, and timestamps are encoded in bulk.
    """

    def __init__(self, sink: BinaryIO, crc32: int = 0) -> None:
        self._sink = sink
        self._crc32 = crc32
        self._times: list[int] = []
        self._events: list[bytes] = []
        self._last_track = 0

    def track(self, name: str, parent: int | None, *, description: str | None = None) -> int:
        """Children appear in the order that they are made. Siblings of one name share a row."""
        return self._track(name, parent, description=description, child_ordering=TrackDescriptor.EXPLICIT)

    def byte_counter(self, name: str, parent: int, share_axis: str | None = None) -> int:
        unit = CounterDescriptor(unit=CounterDescriptor.UNIT_SIZE_BYTES, y_axis_share_key=share_axis)
        return self._track(name, parent, counter=unit)

    def _track(self, name: str, parent: int | None, **fields: Any) -> int:
        self._last_track += 1
        self.declare(self._last_track, name, parent, **fields)
        return self._last_track

    def declare(self, uuid: int, name: str, parent: int | None, **fields: Any) -> None:
        descriptor = TrackDescriptor(uuid=uuid, name=name, parent_uuid=parent, sibling_order_rank=uuid, **fields)
        self.packet(track_descriptor=descriptor)

    def packet(self, **fields: Any) -> None:
        """Written at once, so it precedes every event that is still to be added."""
        self._write(Trace(packet=[{"trusted_packet_sequence_id": SEQUENCE_ID, **fields}]).SerializeToString())

    def add(self, time: int, event: bytes) -> None:
        self._times.append(time)
        self._events.append(event)
        if len(self._events) >= _BATCH:
            self.flush()

    def extend(self, times: Iterable[int], events: Sequence[bytes]) -> None:
        self._times += times
        self._events += events
        if len(self._events) >= _BATCH:
            self.flush()

    def slice(self, track: int, start: int, stop: int, event: bytes) -> None:
        self.extend((start, stop), (event, end(track)))

    def mark(self, track: int, time: int, name: str, **arguments: Any) -> None:
        """A slice of no length. True instants at one time would nest, and the depth is limited."""
        self.slice(track, time, time, begin(track, name, **arguments))

    def flush(self) -> int:
        """Returns the checksum of everything written."""
        if self._events:
            # Varints may be padded, so one width serves the whole batch.
            width = len(_varint(max(self._times)))
            digits = np.array(self._times, np.int64)[:, None] >> np.arange(0, 7 * width, 7) & 0x7F
            digits[:, :-1] |= 0x80
            tails = np.hstack([np.tile(list(_SEQUENCE_THEN_TIMESTAMP), (len(digits), 1)), digits]).astype(np.uint8)
            lengths = list(map(len, self._events))
            heads = {length: _head(length, tails.shape[1]) for length in set(lengths)}
            pieces = [b""] * (3 * len(lengths))
            pieces[0::3] = map(heads.__getitem__, lengths)
            pieces[1::3] = self._events
            pieces[2::3] = tails.view(f"V{tails.shape[1]}").ravel().tolist()
            self._times, self._events = [], []
            self._write(b"".join(pieces))
        return self._crc32

    def _write(self, data: bytes) -> None:
        self._crc32 = zlib.crc32(data, self._crc32)
        self._sink.write(data)


def _head(event_length: int, tail_length: int) -> bytes:
    opening = _TRACK_EVENT + _varint(event_length)
    return _PACKET + _varint(len(opening) + event_length + tail_length) + opening
