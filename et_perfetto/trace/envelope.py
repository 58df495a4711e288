"""What makes a Perfetto trace ours: the descriptor and header first, and a checksum last.

A system trace may follow the checksum. `split` takes it off, and the other functions are for our part alone.
"""

import io
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

from google.protobuf.message import DecodeError

from ..errors import FormatError
from ..model.run_selection import RunSelection
from ..model.system import UNKNOWN, JoinedSystem
from . import packets
from .packets import PacketWriter
from .schema import DESCRIPTOR_SET, FORMAT_VERSION, WRITER_VERSION, Event, Trace

# This one sorts after all the root's other children.
FACTS_TRACK = 2**31 - 1
# Beside a system trace, our tracks and flows are numbered from here, clear of any that it numbers from 1.
FIRST_JOINED_ID = 0x65740000

_TRACE_ID_PREFIX = int.from_bytes(b"et_trace", "big")
_FRAME_WITH_CODE = re.compile(rb'", line \d+, in [^\0-\x1f]{1,1000}\n {4}(?!File ")')

_CUT_SHORT = "the trace is truncated or damaged: its checksum is missing or wrong"
_CONVERT_AGAIN = "Copy it again, or convert its inputs again"


class Header(NamedTuple):
    """What a copy needs to know of a trace. `time` is where its facts are drawn."""

    has_debug_info: bool
    has_short_paths: bool
    time: int
    # As `Assumptions.spelled` gives them. Empty if nothing was predicted.
    assumptions: Mapping[str, str]


def open_envelope(
    sink: BinaryIO, root_name: str, time: int, system: JoinedSystem | None, **header: Any
) -> tuple[PacketWriter, int]:
    """Starts a trace with its descriptor, its first tracks and its header. Returns the root track too."""
    writer = PacketWriter(sink, first_track=FIRST_JOINED_ID if system else 1)
    writer.packet(extension_descriptor={"extension_set": DESCRIPTOR_SET})
    process = None
    if system and system.alignment.pid != UNKNOWN:
        # A second track for one pid would be taken for a new process.
        process = system.process_track or FIRST_JOINED_ID - 1
        writer.packet(track_descriptor={"uuid": process, "process": {"pid": system.alignment.pid}})
    root = writer.track(root_name, process)
    writer.declare(FACTS_TRACK, "Facts", root, description="Facts that the SQL package reads.")
    header["system_trace_bytes"] = system.size_bytes if system else None
    fields = {"format_version": FORMAT_VERSION, "writer_version": WRITER_VERSION, "has_short_paths": True, **header}
    writer.mark(FACTS_TRACK, time, "et_perfetto", et_header=fields)
    writer.flush()
    return writer, root


def write_arena_names(writer: PacketWriter, time: int, names: Mapping[int, str]) -> None:
    """Names arenas by mem_id. A later name replaces an earlier one."""
    for mem_id, name in sorted(names.items()):
        writer.mark(FACTS_TRACK, time, name, et_arena_name={"mem_id": mem_id, "name": name})


def write_trace_id(writer: PacketWriter) -> None:
    """Derives an id from all that came before. A later id replaces an earlier one.

    The UI keeps a trace under its id for a reload. Without one it hashes the first bytes, which all our traces share.
    """
    writer.packet(trace_uuid={"msb": _TRACE_ID_PREFIX, "lsb": writer.flush()})


def close_envelope(writer: PacketWriter, time: int) -> None:
    """Ends a trace with the checksum of all that came before."""
    footer = packets.begin(FACTS_TRACK, "end of trace", et_footer={"crc32": writer.flush()})
    writer.slice(FACTS_TRACK, time, time, footer)
    writer.flush()


def _footer(crc32: int, time: int) -> bytes:
    sink = io.BytesIO()
    close_envelope(PacketWriter(sink, crc32), time)
    return sink.getvalue()


def _packet_spans(data: memoryview) -> Iterator[tuple[int, int]]:
    """Where each packet starts and ends. A packet is a tag byte, its length as a varint, and that many bytes."""
    start, size = 0, len(data)
    while start < size:
        length, position = 0, start + 1
        for shift in range(0, 35, 7):
            byte = data[position]
            length, position = length | (byte & 0x7F) << shift, position + 1
            if byte < 0x80:
                break
        yield start, position + length
        start = position + length


def _packet(encoded: memoryview) -> Any:
    return Trace.FromString(bytes(encoded)).packet[0]


def _arguments(packet: Any) -> Any:
    return Event.FromString(packet.track_event.SerializeToString())


def _first_event(data: memoryview) -> Any:
    for start, end in itertools.islice(_packet_spans(data), 8):
        if (packet := _packet(data[start:end])).HasField("track_event"):
            return packet
    raise IndexError("no event among the first packets")


def split(data: memoryview) -> tuple[memoryview, memoryview]:
    """Our part, and the system trace after it, which is empty if there is none."""
    try:
        system_bytes = _arguments(_first_event(data)).et_header.system_trace_bytes
    except (DecodeError, IndexError):
        raise FormatError(_CUT_SHORT, _CONVERT_AGAIN) from None
    size = max(0, len(data) - system_bytes)
    return data[:size], data[size:]


def verify(data: memoryview) -> Header:
    """Refuses a trace that is damaged, or newer than this version can read."""
    try:
        packet = _first_event(data)
        header = _arguments(packet).et_header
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
    assumptions = {field.name: value for field, value in header.assumptions.ListFields()}
    return Header(header.has_debug_info, header.has_short_paths, time, assumptions)


def has_source_text(data: memoryview) -> bool:
    """Whether a frame in any of its stacks has a line of code under it."""
    return bool(_FRAME_WITH_CODE.search(data))


def events(data: memoryview, category: str) -> Iterator[Any]:
    """The events of a verified trace that have this argument. Only the packets that spell its name are decoded."""
    mentions = (match.start() for match in re.finditer(category.encode(), data))
    mention = next(mentions, len(data))
    try:
        for start, end in _packet_spans(data):
            if end <= mention:
                continue
            if (event := _arguments(_packet(data[start:end]))).HasField(category):
                yield event
            mention = next((later for later in mentions if later >= end), len(data))
            if mention == len(data):
                return
    except (DecodeError, IndexError):
        raise FormatError("the trace is damaged: a packet cannot be read", _CONVERT_AGAIN) from None


def method_names(data: memoryview) -> list[str]:
    """The methods of a verified trace."""
    return [event.et_method.name for event in events(data, "et_method")]


def _reopen(data: memoryview, header: Header, sink: BinaryIO) -> PacketWriter:
    """Copies all but the footer, so that more can be added."""
    body = data[: len(data) - len(_footer(0, header.time))]
    sink.write(body)
    return PacketWriter(sink, zlib.crc32(body))


def with_trace_id(trace: bytes) -> bytes:
    """The trace itself, or a copy with an id if it is of format 1, which had none."""
    data, sink = memoryview(trace), io.BytesIO()
    header = verify(data)
    if _arguments(_first_event(data)).et_header.format_version > 1:
        return trace
    writer = _reopen(data, header, sink)
    write_trace_id(writer)
    close_envelope(writer, header.time)
    return sink.getvalue()


def with_facts(trace: bytes, facts: Iterable[tuple[str, Mapping[str, Any]]]) -> bytes:
    """A copy with more facts, and with today's descriptor, since the trace's own may lack their messages."""
    data, sink = memoryview(trace), io.BytesIO()
    header = verify(data)
    writer = _reopen(data, header, sink)
    writer.packet(extension_descriptor={"extension_set": DESCRIPTOR_SET})
    for name, argument in facts:
        writer.mark(FACTS_TRACK, header.time, name, **argument)
    close_envelope(writer, header.time)
    return sink.getvalue()


def with_runs_selected(trace: bytes, selection: RunSelection) -> bytes:
    """A copy in which the SQL package sees only these runs, and a note says so. It must not be saved."""
    data, sink = memoryview(trace), io.BytesIO()
    header = verify(data)
    writer = _reopen(data, header, sink)
    for first, last in selection.ranges:
        writer.mark(FACTS_TRACK, header.time, "selection", et_selection={"first_run": first, "last_run": last})
    note = f"Times count only the selected runs: {selection}."
    writer.mark(FACTS_TRACK, header.time, "note", et_note={"text": note})
    close_envelope(writer, header.time)
    return sink.getvalue()


def copy(
    data: memoryview, header: Header, sink: BinaryIO, *, arena_names: Mapping[int, str], selection: str | None = None
) -> None:
    """Copies a verified trace, adding names for its arenas, and the one method that the SQL package is to see."""
    writer = _reopen(data, header, sink)
    if arena_names:
        write_arena_names(writer, header.time, arena_names)
        write_trace_id(writer)
    if selection is not None:
        writer.mark(FACTS_TRACK, header.time, "selection", et_selection={"method": selection})
    close_envelope(writer, header.time)
