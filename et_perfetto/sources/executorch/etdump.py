"""Reads an ETDump."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from ... import limits, progress
from ...decoding.flatbuffer import Bytes, FlatBuffer, Tables, split
from ...errors import UPGRADE, FormatError, damaged
from ...model.arrays import Integers
from ...model.dump import NO_LABEL, NO_NAME, NO_STEP, AllocatorEvent, BackendLabel, Dump
from ...text import storable
from . import host_mark
from .etdump_slots import (
    AllocationEvent,
    Allocator,
    Bool,
    DebugEvent,
    ETDump,
    Event,
    ProfileEvent,
    RunData,
    Tensor,
    Value,
)

# Of events. The arrays for so few stay in the cache, and their memory is used again.
_BATCH = 1 << 13
_SIZE_PREFIX_BYTES = 4
_OFFSET_BYTES = 4
# The schema's default for a backend's numeric id.
_NO_DEBUG_ID = -1
# The runtime's own limit.
_MOST_DIMENSIONS = 16

# A backend event's numeric id, text id and metadata.
_StoredLabel = tuple[int, bytes, bytes]


def read(data: Bytes) -> Dump:
    """Takes a dump with or without its size prefix. Of debug events, only the sizes of outputs are read."""
    root = _root(data)
    blocks, _ = root.children(ETDump.RUN_DATA)
    blocks.known(RunData)
    # The names are not used, but one that points outside the file shows damage.
    blocks.extents(RunData.NAME)
    _, claimed = blocks.extents(RunData.EVENTS, _OFFSET_BYTES)
    limits.require_at_most("events", int(claimed.sum()), limits.EVENTS)

    events, counts = blocks.children(RunData.EVENTS)
    events.known(Event)
    block_of = np.repeat(np.arange(len(blocks)), counts)
    is_profile = events.has(Event.PROFILE_EVENT)
    dump = _profile_events(events[is_profile], block_of[is_profile])
    is_allocation = events.has(Event.ALLOCATION_EVENT)
    allocations = events[is_allocation].child(Event.ALLOCATION_EVENT)
    dump.allocator_events = _allocator_events(blocks, allocations, block_of[is_allocation])
    if not len(dump.steps) and not dump.allocator_events:
        raise FormatError(
            "the ETDump holds no events",
            "Build the runtime with EXECUTORCH_ENABLE_EVENT_TRACER=ON, and run a method before saving the dump",
        )
    is_debug = events.has(Event.DEBUG_EVENT)
    dump.output_elements = _output_elements(events[is_debug].child(Event.DEBUG_EVENT), block_of[is_debug])
    dump.notes = root.buffer.unknown_field_notes("ETDump")
    if machine := host_mark.machine_of(root.buffer.data):
        # The runtime in ExecuTorch's Python package counts nanoseconds.
        dump.unit = "ns"
        dump.token_steps = host_mark.token_steps_of(root.buffer.data)
        dump.notes.append(
            f"The ETDump holds host times, from `et-perfetto run` on {machine}. "
            "A device's times and their shares differ."
        )
    return dump


def _root(data: Bytes) -> Tables:
    start, size = 0, len(data)
    if _identifier(data, _SIZE_PREFIX_BYTES).startswith(b"ED"):
        # The prefix also marks where the dump ends in a device buffer that was saved whole.
        start = _SIZE_PREFIX_BYTES
        size = start + int.from_bytes(data[:start], "little")
    if size > len(data):
        raise damaged(f"it has {len(data):,} bytes, but its size prefix promises {size:,}")
    root = FlatBuffer(memoryview(data)[:size]).root(start).known(ETDump)
    if _identifier(data, start) != b"ED00" or root.scalar(ETDump.VERSION, "<u4").item() != 0:
        raise FormatError("it is an ETDump in a schema version that this version does not know", UPGRADE)
    return root


def _identifier(data: Bytes, start: int) -> bytes:
    """The four characters after the root's offset, in a FlatBuffer that begins at `start`."""
    at = start + _OFFSET_BYTES
    return bytes(data[at : at + 4])


def _profile_events(events: Tables, block_of: Integers) -> Dump:
    name_ids, label_ids, steps, starts, ends = np.zeros((5, len(events)), np.int64)
    names: dict[str, int] = {}
    # Every run repeats the same few labels. A new one gets the next number.
    labels: dict[_StoredLabel, int] = defaultdict(count().__next__)

    @cache
    def name_id(name: bytes) -> int:
        return names.setdefault(_text(name), len(names))

    for at in progress.track("Reading events", range(0, len(events), _BATCH)):
        rows = slice(at, at + _BATCH)
        batch = events[rows].child(Event.PROFILE_EVENT).known(ProfileEvent)
        from_backend = _is_from_backend(batch)
        name_ids[rows], label_ids[rows] = NO_NAME, NO_LABEL
        name_ids[rows][~from_backend] = list(map(name_id, _short_blobs(batch[~from_backend], ProfileEvent.NAME)))
        label_ids[rows][from_backend] = list(map(labels.__getitem__, _stored_labels(batch[from_backend])))
        steps[rows] = _steps(batch)
        starts[rows] = batch.scalar(ProfileEvent.START_TIME, "<u8")
        ends[rows] = batch.scalar(ProfileEvent.END_TIME, "<u8")
    decoded = [BackendLabel(_text(text) or number, metadata) for number, text, metadata in labels]
    return Dump(block_of, name_ids, list(names), steps, starts, ends, label_ids, decoded)


def _steps(events: Tables) -> Integers:
    # Events of the method as a whole have chain -1, but instruction 0.
    of_whole_method = events.scalar(ProfileEvent.CHAIN_INDEX, "<i4") < 0
    instructions = events.scalar(ProfileEvent.INSTRUCTION_ID, "<i4", NO_STEP)
    return np.where(of_whole_method | (instructions < 0), NO_STEP, instructions)


def _debug_ids(events: Tables) -> Integers:
    return events.scalar(ProfileEvent.DELEGATE_DEBUG_ID_INT, "<i4", _NO_DEBUG_ID)


def _is_from_backend(events: Tables) -> NDArray[np.bool_]:
    has_number: NDArray[np.bool_] = _debug_ids(events) != _NO_DEBUG_ID
    # An empty text id is none, as it is to Inspector.
    _, text_lengths = events.extents(ProfileEvent.DELEGATE_DEBUG_ID_STR)
    return has_number | (text_lengths > 0)


def _stored_labels(events: Tables) -> Iterator[_StoredLabel]:
    return zip(
        _debug_ids(events).tolist(),
        _short_blobs(events, ProfileEvent.DELEGATE_DEBUG_ID_STR),
        _short_blobs(events, ProfileEvent.DELEGATE_DEBUG_METADATA),
        strict=True,
    )


def _text(data: bytes) -> str:
    return storable(data.decode("utf-8", "replace"))


def _short_blobs(tables: Tables, slot: int) -> list[bytes]:
    """Like `Tables.blobs`, but faster for many with few lengths: each is one gather. An absent one is empty."""
    starts, lengths = tables.extents(slot)
    buffer = tables.buffer
    if not lengths.any():
        return [b""] * len(tables)
    if lengths.sum() > buffer.size:
        # They share their bytes, and must not be copied once for each use.
        return [blob or b"" for blob in tables.blobs(slot)]
    blobs = np.full(len(tables), b"", object)
    for length in set(lengths[lengths > 0].tolist()):
        rows = np.flatnonzero(lengths == length)
        at_every_byte: NDArray[np.void] = np.ndarray(
            (buffer.size - length + 1,), f"V{length}", buffer.data, strides=(1,)
        )
        blobs[rows] = at_every_byte[starts[rows]].astype(object)
    found: list[bytes] = blobs.tolist()
    return found


def _output_elements(debug_events: Tables, block_of: Integers) -> dict[int, tuple[int, ...]]:
    values = debug_events.child(DebugEvent.DEBUG_ENTRY)
    is_output = values.child(Value.OUTPUT).scalar(Bool.BOOL_VAL, "u1") != 0
    is_output &= values.has(Value.TENSOR)
    shapes = values[is_output].child(Value.TENSOR).vectors(Tensor.SIZES, "<i8")
    by_block: dict[int, list[int]] = {}
    for block, shape in zip(block_of[is_output].tolist(), shapes, strict=True):
        by_block.setdefault(block, []).append(math.prod(shape[:_MOST_DIMENSIONS]))
    return {block: tuple(elements) for block, elements in by_block.items()}


def _allocator_events(blocks: Tables, allocations: Tables, block_of: Integers) -> list[AllocatorEvent]:
    allocators, counts = blocks.children(RunData.ALLOCATORS)
    if not len(allocators) and not len(allocations):
        return []
    names_by_block = split(allocators.names(Allocator.NAME), counts)
    sizes = allocations.scalar(AllocationEvent.ALLOCATION_SIZE, "<u8")
    if ((sizes < 0) | (sizes > limits.BYTES)).any():
        raise damaged("an allocation has no real size")
    allocator_ids = allocations.scalar(AllocationEvent.ALLOCATOR_ID, "<i4")
    events = [AllocatorEvent(block, name, None) for block, names in enumerate(names_by_block) for name in names]
    for block, allocator_id, size in zip(block_of.tolist(), allocator_ids.tolist(), sizes.tolist(), strict=True):
        names = names_by_block[block]
        name = names[allocator_id - 1] if 1 <= allocator_id <= len(names) else f"allocator {allocator_id}"
        events.append(AllocatorEvent(block, name, size))
    return events
