"""Encodes tracks and events, and streams them out as packets.

All text from an input passes here as a slice or a track, so this is where any full path in it is cut short.
"""

import struct
import zlib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, BinaryIO

import numpy as np

from ..paths import without_folders
from .schema import CounterDescriptor, Event, Trace, TracePacket, TrackDescriptor, TrackEvent

SEQUENCE_ID = 1
_BATCH = 20_000
_BEGIN, _END, _COUNTER = TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_SLICE_END, TrackEvent.TYPE_COUNTER

_SLASH, _BACKSLASH = b"/\\"
# These hold base64 and JSON of our own making, and `source` has its short path already.
_FIELDS_LEFT_ALONE = frozenset(("encoded", "rows", "source"))

# Protobuf's wire types.
_VARINT, _FIXED64, _LENGTH_DELIMITED = 0, 1, 2


@lru_cache(maxsize=1024)
def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _tag(message: Any, field: str, wire_type: int) -> bytes:
    return _varint(message.DESCRIPTOR.fields_by_name[field].number << 3 | wire_type)


_PACKET_TAG = _tag(Trace, "packet", _LENGTH_DELIMITED)
_TRACK_EVENT_TAG = _tag(TracePacket, "track_event", _LENGTH_DELIMITED)
_SEQUENCE_TAG = _tag(TracePacket, "trusted_packet_sequence_id", _VARINT)
_TIMESTAMP_TAG = _tag(TracePacket, "timestamp", _VARINT)
_NAME_TAG = _tag(TrackEvent, "name", _LENGTH_DELIMITED)
_FLOW_OUT_TAG = _tag(TrackEvent, "flow_ids", _FIXED64)
_FLOW_IN_TAG = _tag(TrackEvent, "terminating_flow_ids", _FIXED64)
_fixed64 = struct.Struct("<Q").pack


@lru_cache(maxsize=4096)
def _opening(event_type: int, track: int, *categories: str) -> bytes:
    """The fields that the events of a track share. A message is its fields end to end, so the rest can follow."""
    return bytes(Event(type=event_type, track_uuid=track, categories=categories).SerializeToString())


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
    # Only the argument goes through a message: building one costs more than all the rest.
    text = (without_folders(name) if "/" in name or "\\" in name else name).encode()
    opening = _opening(_BEGIN, track, category) if category else _opening(_BEGIN, track, *arguments)
    fields = [opening, _NAME_TAG, _varint(len(text)), text]
    for flow in flows_out or ():
        fields += _FLOW_OUT_TAG, _fixed64(flow)
    for flow in flows_in or ():
        fields += _FLOW_IN_TAG, _fixed64(flow)
    if arguments:
        fields.append(_encoded(arguments))
    return b"".join(fields)


def _encoded(arguments: dict[str, dict[str, Any]]) -> bytes:
    encoded: bytes = Event(**arguments).SerializeToString()
    if _SLASH in encoded or _BACKSLASH in encoded:
        for extension, fields in arguments.items():
            for field in _text_fields(extension):
                text = fields.get(field)
                if text and ("/" in text or "\\" in text) and (short := without_folders(text)) != text:
                    fields = fields | {field: short}
                    encoded = Event(**arguments | {extension: fields}).SerializeToString()
    return encoded


@cache
def _text_fields(extension: str) -> list[str]:
    fields = Event.DESCRIPTOR.fields_by_name[extension].message_type.fields
    texts = (field.name for field in fields if isinstance(field.default_value, str))
    return [name for name in texts if name not in _FIELDS_LEFT_ALONE]


def with_flows_in(event: bytes, flows: Iterable[int]) -> bytes:
    """An event from `begin`, at which these flows end too."""
    return event + b"".join(_FLOW_IN_TAG + _fixed64(flow) for flow in flows)


@lru_cache(maxsize=4096)
def end(track: int) -> bytes:
    """The end of the innermost slice that is open on the track."""
    return _opening(_END, track)


def counter(track: int, value: int, **arguments: dict[str, Any]) -> bytes:
    """A counter's new value, which holds until its next."""
    own_fields: bytes = Event(counter_value=value, **arguments).SerializeToString()
    return _opening(_COUNTER, track) + own_fields


class PacketWriter:
    """Events on one track at one time take effect in the order that they are added.

    An encoded event can be added at many times. That is what keeps long dumps fast: each
    distinct event is encoded once, and timestamps are encoded in bulk.
    """

    def __init__(self, sink: BinaryIO, crc32: int = 0, first_track: int = 1) -> None:
        self._sink = sink
        self._crc32 = crc32
        self._times: list[int] = []
        self._events: list[bytes] = []
        self._last_track = first_track - 1

    def track(self, name: str, parent: int | None, *, description: str | None = None) -> int:
        """Children appear in the order that they are made. Siblings of one name share a row."""
        return self._track(name, parent, description=description, child_ordering=TrackDescriptor.EXPLICIT)

    def byte_counter(self, name: str, parent: int, share_axis: str | None = None) -> int:
        """A track of sizes. Those with the same `share_axis` are drawn to one scale."""
        unit = CounterDescriptor(unit=CounterDescriptor.UNIT_SIZE_BYTES, y_axis_share_key=share_axis)
        return self._track(name, parent, counter=unit)

    def process(self, pid: int, name: str) -> None:
        """Names a process. The UI makes it a group outside our root."""
        self._last_track += 1
        process = {"pid": pid, "process_name": without_folders(name)}
        self.packet(track_descriptor={"uuid": self._last_track, "process": process})

    def _track(self, name: str, parent: int | None, **fields: Any) -> int:
        self._last_track += 1
        self.declare(self._last_track, name, parent, **fields)
        return self._last_track

    def declare(self, uuid: int, name: str, parent: int | None, **fields: Any) -> None:
        """Makes a track under a uuid that the caller chose."""
        name = without_folders(name)
        descriptor = TrackDescriptor(uuid=uuid, name=name, parent_uuid=parent, sibling_order_rank=uuid, **fields)
        self.packet(track_descriptor=descriptor)

    def packet(self, **fields: Any) -> None:
        """Written at once, so it precedes every event that is still to be added."""
        self._write(Trace(packet=[{"trusted_packet_sequence_id": SEQUENCE_ID, **fields}]).SerializeToString())

    def add(self, time: int, event: bytes) -> None:
        """Queues an event from `begin`, `end` or `counter`."""
        self._times.append(time)
        self._events.append(event)
        if len(self._events) >= _BATCH:
            self.flush()

    def extend(self, times: Iterable[int], events: Sequence[bytes]) -> None:
        """Queues events, with one time for each."""
        self._times += times
        self._events += events
        if len(self._events) >= _BATCH:
            self.flush()

    def slice(self, track: int, start: int, stop: int, event: bytes) -> None:
        """Queues a `begin` event and its end."""
        self._times += start, stop
        self._events += event, end(track)
        if len(self._events) >= _BATCH:
            self.flush()

    def mark(self, track: int, time: int, name: str, **arguments: Any) -> None:
        """A slice of no length. True instants at one time would nest, and the depth is limited."""
        self.slice(track, time, time, begin(track, name, **arguments))

    def flush(self) -> int:
        """Returns the checksum of everything written."""
        if self._events:
            batch = _as_packets(self._times, self._events)
            self._times, self._events = [], []
            self._write(batch)
        return self._crc32

    def _write(self, data: bytes) -> None:
        self._crc32 = zlib.crc32(data, self._crc32)
        self._sink.write(data)


def _as_packets(times: list[int], events: list[bytes]) -> bytes:
    """Each packet is three pieces: a head that gives its lengths, the event, and a tail that gives its time."""
    tails = _tails(times)
    lengths = list(map(len, events))
    heads = {length: _head(length, len(tails[0])) for length in set(lengths)}
    pieces = [b""] * (3 * len(events))
    pieces[0::3] = map(heads.__getitem__, lengths)
    pieces[1::3] = events
    pieces[2::3] = tails
    return b"".join(pieces)


def _head(event_length: int, tail_length: int) -> bytes:
    before_event = _TRACK_EVENT_TAG + _varint(event_length)
    return _PACKET_TAG + _varint(len(before_event) + event_length + tail_length) + before_event


def _tails(times: list[int]) -> list[bytes]:
    """The sequence id and a timestamp. Varints may be padded, so one width serves the whole batch."""
    prefix = _SEQUENCE_TAG + _varint(SEQUENCE_ID) + _TIMESTAMP_TAG
    column = np.array(times, np.int64)
    width = len(_varint(int(column.max())))
    table = np.empty((len(times), len(prefix) + width), np.uint8)
    table[:, : len(prefix)] = list(prefix)
    for digit in range(width):
        # The top bit of a digit says that another follows.
        top_bit = 0x80 if digit < width - 1 else 0
        table[:, len(prefix) + digit] = (column >> 7 * digit).astype(np.uint8) & 0x7F | top_bit
    rows_as_bytes: list[bytes] = table.view(f"V{len(prefix) + width}").ravel().tolist()
    return rows_as_bytes
