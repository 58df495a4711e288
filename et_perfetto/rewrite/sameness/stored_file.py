"""One of the two files of a proof: its program, its tables, and where the runtime finds its data."""

import contextlib
import io
import mmap
import os
import struct
from typing import BinaryIO

from ...backends import registry
from ...decoding.flatbuffer import Bytes, FlatBuffer, Tables
from ...errors import damaged
from ...model.program import Extent, TensorValue
from ...sources.executorch import pte, slots
from ...sources.executorch.file_layout import pick, vector_extents
from ...sources.executorch.slots import ONLY_FIELD, Program, SubsegmentOffsets

# The extended header's magic and length, where segments start and, in a long one, how many bytes they take.
_HEADER = struct.Struct("<8x4sI8xQQ")
_LONG_HEADER_SIZE = 32


class StoredFile:
    """Extents count from the start of the program, which is at `start` of the file."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        whole = _window(stream)
        self.bundle: Tables | None = None
        self.start, size = 0, len(whole)
        self.identifier = bytes(whole[4:8])
        if self.identifier.startswith(b"BP"):
            self.program = pte.read_bundled(whole, debug_info=False)
            self.bundle = FlatBuffer(whole).root()
            [(self.start, size)] = vector_extents(self.bundle, slots.BundledProgram.PROGRAM)
        else:
            self.program = pte.read(whole, debug_info=False)
        registry.annotate(self.program)
        embedded = memoryview(whole)[self.start : self.start + size]
        self.root = root = FlatBuffer(embedded[: self.program.layout.structure_bytes]).root()
        self.plans = root.all_children(Program.EXECUTION_PLAN)
        self.segments = _segments(root, embedded)
        self.inline_blobs = vector_extents(root.all_children(Program.BACKEND_DELEGATE_DATA), ONLY_FIELD)
        self.inline_constants = vector_extents(root.all_children(Program.CONSTANT_BUFFER), ONLY_FIELD)
        # Each from where it starts to the end of its segment.
        self.constants = self._subsegments(root.child(Program.CONSTANT_SEGMENT))
        mutable = root.all_children(Program.MUTABLE_DATA_SEGMENTS)
        self.mutable_data = [self._subsegments(mutable[index]) for index in range(len(mutable))]
        named = root.all_children(Program.NAMED_DATA)
        indexes = named.scalar(slots.NamedData.SEGMENT_INDEX, "<u4").tolist()
        self.named_data = [
            (key or b"", pick(self.segments, index))
            for key, index in zip(named.blobs(slots.NamedData.KEY), indexes, strict=True)
        ]

    def data_of(self, tensor: TensorValue) -> Extent:
        """For a tensor whose data is in this file. Raises where the runtime would refuse to load it."""
        if tensor.mem_id is not None and self.mutable_data:
            room = pick(self.mutable_data[0], tensor.data_index)
        else:
            room = pick(self.constants if len(self.constants) > 1 else self.inline_constants, tensor.data_index)
        if tensor.size > room.size:
            raise damaged("a tensor's data is cut short")
        return Extent(room.start, tensor.size)

    def _subsegments(self, table: Tables) -> list[Extent]:
        [offsets] = table.vectors(SubsegmentOffsets.OFFSETS, "<u8")
        if len(offsets) < 2:
            return []
        segment = pick(self.segments, table.scalar(SubsegmentOffsets.SEGMENT_INDEX, "<u4").item())
        if min(offsets) < 0:
            raise damaged("it refers to data that does not exist")
        return [Extent(segment.start + offset, segment.size - offset) for offset in offsets]


def _window(stream: BinaryIO) -> Bytes:
    """All of the file. Of one on disk, only the pages that are looked at take memory."""
    size = stream.seek(0, os.SEEK_END)
    if isinstance(stream, io.BytesIO):
        return stream.getvalue()
    with contextlib.suppress(OSError, ValueError, AttributeError):
        stream.flush()
        mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        # A stream that unpacks a file gives that file's descriptor.
        stream.seek(0)
        if len(mapped) == size and mapped[: _HEADER.size] == stream.read(_HEADER.size):
            return mapped
    stream.seek(0)
    return stream.read()


def _segments(root: Tables, program: memoryview) -> list[Extent]:
    magic, header_size, base, promised = _HEADER.unpack(bytes(program[: _HEADER.size]).ljust(_HEADER.size, b"\0"))
    tables = root.all_children(Program.SEGMENTS)
    offsets, sizes = (tables.scalar(slot, "<u8").tolist() for slot in slots.DataSegment)
    if magic != b"eh00" or not base:
        if any(sizes):
            raise damaged("its header does not say where its segments are")
        return [Extent(0, 0)] * len(sizes)
    if header_size >= _LONG_HEADER_SIZE and base + promised > len(program):
        raise damaged("its header promises more bytes than it has")
    return [Extent(base + offset, size) for offset, size in zip(offsets, sizes, strict=True)]
