"""Writes what a run on this machine saw of itself as a system trace: a section for each call, and its memory."""

import zlib
from typing import BinaryIO

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from .messages import Watched

_PROCESS_NAME = "et-perfetto run"
_SECTION_NAME = "call"
_PROCESS_TRACK, _THREAD_TRACK = 1, 2
_ID_PREFIX = int.from_bytes(b"et_local", "big")
# By their names in /proc/self/status.
_MEMORY_FIELDS = {
    "VmRSS": "vm_rss_kb",
    "RssAnon": "rss_anon_kb",
    "RssFile": "rss_file_kb",
    "RssShmem": "rss_shmem_kb",
    "VmSwap": "vm_swap_kb",
    "VmHWM": "vm_hwm_kb",
}


def _mark(crc32: int) -> bytes:
    """The trace's id has the checksum of the rest, which tells it from a recording that cannot be made again."""
    packet = {"trusted_packet_sequence_id": 1, "trace_uuid": {"msb": _ID_PREFIX, "lsb": 1 << 32 | crc32}}
    return bytes(Trace(packet=[packet]).SerializeToString())


def encode(watched: Watched) -> bytes:
    """A Perfetto trace with no context switches, which only a privileged recorder sees."""
    trace, pid = Trace(), watched.pid

    def add(**fields: object) -> None:
        trace.packet.add(trusted_packet_sequence_id=1, **fields)

    add(track_descriptor={"uuid": _PROCESS_TRACK, "process": {"pid": pid, "process_name": _PROCESS_NAME}})
    add(track_descriptor={"uuid": _THREAD_TRACK, "thread": {"pid": pid, "tid": watched.tid, "thread_name": "main"}})
    for time, status in watched.memory.items():
        sizes = {field: status[name] for name, field in _MEMORY_FIELDS.items() if name in status}
        add(timestamp=time, process_stats={"processes": [{"pid": pid, **sizes}]})
    begins = {"type": TrackEvent.TYPE_SLICE_BEGIN, "track_uuid": _THREAD_TRACK, "name": _SECTION_NAME}
    for start, end in watched.calls:
        add(timestamp=start, track_event=begins)
        add(timestamp=end, track_event={"type": TrackEvent.TYPE_SLICE_END, "track_uuid": _THREAD_TRACK})
    body: bytes = trace.SerializeToString()
    return _mark(zlib.crc32(body)) + body


def is_own(existing: BinaryIO) -> bool:
    """Whether `encode` made the file, and nothing was added."""
    mark = existing.read(len(_mark(0)))
    return mark[:-5] == _mark(0)[:-5] and mark == _mark(zlib.crc32(existing.read()))
