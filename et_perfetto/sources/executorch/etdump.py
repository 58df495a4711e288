"""Reads an ETDump. The numbers passed to `Tables` are field slots in etdump_schema_flatcc.fbs."""

import numpy as np

from ... import limits, progress
from ...decoding.flatbuffer import Buffer, Bytes, Tables, split
from ...errors import UPGRADE, FormatError, damaged
from ...model.arrays import Integers
from ...model.dump import AllocatorEvent, Dump

_BATCH = 100_000


def read(data: Bytes) -> Dump:
    start = 4 if data[8:10] == b"ED" else 0
    # The prefix also marks where the dump ends in a device buffer that was saved whole.
    size = 4 + int.from_bytes(data[:4], "little") if start else len(data)
    if size > len(data):
        raise damaged(f"it has {len(data):,} bytes, but its size prefix promises {size:,}")
    buffer = Buffer(memoryview(data)[:size])
    root = buffer.root(start).known("ETDump", 2)
    if data[start + 4 : start + 8] != b"ED00" or root.scalar(0, "<u4")[0] != 0:
        raise FormatError("it is an ETDump in a schema version that this version does not know", UPGRADE)
    blocks = root.children(1)[0].known("RunData", 4)
    blocks.extents(0)
    limits.require_at_most("events", int(blocks.extents(3, 4)[1].sum()), limits.EVENTS)
    events, counts = blocks.children(3)
    block_of = np.repeat(np.arange(len(blocks)), counts)
    is_profile = events.known("Event", 3).has(0)
    dump = _profile_events(events[is_profile], block_of[is_profile])
    dump.allocator_events = _allocator_events(blocks, events[events.has(1)].child(1), block_of[events.has(1)])
    if not len(dump.steps) and not dump.allocator_events:
        raise FormatError(
            "the ETDump holds no events",
            "Build the runtime with EXECUTORCH_ENABLE_EVENT_TRACER=ON, and run a method before saving the dump",
        )
    dump.notes = buffer.unknown_field_notes("ETDump")
    return dump


def _profile_events(events: Tables, blocks: Integers) -> Dump:
    name_ids, steps, starts, ends = np.zeros((4, len(events)), np.int64)
    names: dict[str, int] = {}
    backend: dict[int, tuple[int | str, bytes]] = {}
    for at in progress.track("Reading events", range(0, len(events), _BATCH)):
        rows = slice(at, at + _BATCH)
        batch = events[rows].child(0).known("ProfileEvent", 8)
        name_ids[rows] = [names.setdefault(name, len(names)) for name in batch.strings(0)]
        # Events of the method as a whole have chain -1, but instruction 0.
        steps[rows] = np.where(batch.scalar(1, "<i4") < 0, -1, np.maximum(-1, batch.scalar(2, "<i4", -1)))
        starts[rows], ends[rows] = batch.scalar(6, "<u8"), batch.scalar(7, "<u8")
        from_backend = (batch.scalar(3, "<i4", -1) != -1) | batch.has(4)
        own = batch[from_backend]
        for row, number, text, metadata in zip(
            (np.flatnonzero(from_backend) + at).tolist(),
            own.scalar(3, "<i4", -1).tolist(),
            own.strings(4),
            own.blobs(5),
            strict=True,
        ):
            backend[row] = (text or number, metadata or b"")
    name_ids[list(backend)] = -1
    return Dump(blocks, name_ids, list(names), steps, starts, ends, backend)


def _allocator_events(blocks: Tables, allocations: Tables, block_of: Integers) -> list[AllocatorEvent]:
    allocators, counts = blocks.children(2)
    if not len(allocators) and not len(allocations):
        return []
    names = split(allocators.strings(0), counts)
    sizes = allocations.scalar(1, "<u8")
    if ((sizes < 0) | (sizes > limits.BYTES)).any():
        raise damaged("an allocation has no real size")
    events = [AllocatorEvent(block, name, None) for block, own in enumerate(names) for name in own]
    for block, number, size in zip(
        block_of.tolist(), allocations.scalar(0, "<i4").tolist(), sizes.tolist(), strict=True
    ):
        known = 1 <= number <= len(names[block])
        events.append(AllocatorEvent(block, names[block][number - 1] if known else f"allocator {number}", size))
    return events
