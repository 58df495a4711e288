"""Stores constants in new forms, and drops the data of those that no value refers to."""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise

from ...errors import UPGRADE, FormatError, damaged
from ...model.edits import Narrowed, Transposed
from ...model.program import Extent
from ...sources.executorch import dtypes, slots
from ...sources.executorch.slots import ONLY_FIELD, Program, SubsegmentOffsets, Tensor
from . import constant_forms, methods, pieces
from .fields import Blob, Row
from .pieces import Piece
from .segments import Segment, Segments

_EXTERNAL = _IN_SEGMENT = 1


class Constants:
    """The constants of all methods: in one segment or, in files from 2024, inside the flatbuffer."""

    def __init__(self, root: Row, segments: Segments) -> None:
        self._root = root
        self._segment: Segment | None = None
        # The bytes of each in the segment, with the padding that aligns the next one.
        self._contents: list[list[Piece]] = []
        self._starts: list[int] = []
        table = root[Program.CONSTANT_SEGMENT]
        if table and len(table[SubsegmentOffsets.OFFSETS] or ()) > 1:
            self._segment = segment = segments.pick(table[SubsegmentOffsets.SEGMENT_INDEX])
            bounds = [*table[SubsegmentOffsets.OFFSETS], segment.source.size]
            if bounds[0] or bounds != sorted(bounds):
                raise FormatError("its constants are not stored in order")
            if any(segments.pick(index) is segment for index in _other_segments(root)):
                raise FormatError("its constants share a segment with other data")
            extents = [Extent(segment.source.start + start, end - start) for start, end in pairwise(bounds)]
            self._contents, self._starts = [[each] for each in extents], [each.start for each in extents]
            sizes = [extent.size for extent in extents]
        else:
            blobs = (buffer[ONLY_FIELD] for buffer in root[Program.CONSTANT_BUFFER] or ())
            sizes = [pieces.size_of(blob.pieces) if blob else 0 for blob in blobs]
        for tensor in self._users():
            if tensor[Tensor.DATA_BUFFER_IDX] >= len(sizes):
                raise damaged("it refers to data that does not exist")
            if _size_of(tensor) > sizes[tensor[Tensor.DATA_BUFFER_IDX]]:
                raise FormatError("some of its constants overlap")

    def convert(self, forms: Mapping[int, Transposed | Narrowed]) -> None:
        """By index. `drop_unused` must follow. Each later constant stays as well aligned as all were."""
        if self._segment is None:
            for index, form in forms.items():
                buffer = self._root[Program.CONSTANT_BUFFER][index]
                [extent], alignment = buffer[ONLY_FIELD]
                buffer[ONLY_FIELD] = Blob([constant_forms.converted(extent.start, form)], alignment)
            return
        offsets = self._root[Program.CONSTANT_SEGMENT][SubsegmentOffsets.OFFSETS]
        alignment = pieces.alignment_of(offsets)
        for index, form in forms.items():
            data = constant_forms.converted(self._starts[index], form)
            room = pieces.size_of(self._contents[index])
            self._contents[index] = [data, bytes((room - data.size) % alignment)]

    def drop_unused(self) -> None:
        """The rest keep their order and their alignment."""
        users = list(self._users())
        # Index 0 means no data, and has a placeholder.
        kept = sorted({0, *(tensor[Tensor.DATA_BUFFER_IDX] for tensor in users)})
        numbers = {old: new for new, old in enumerate(kept)}
        for tensor in users:
            tensor[Tensor.DATA_BUFFER_IDX] = numbers[tensor[Tensor.DATA_BUFFER_IDX]]
        if self._segment:
            contents = [self._contents[old] for old in kept]
            self._segment.pieces = [piece for own in contents for piece in own]
            offsets = accumulate(map(pieces.size_of, contents[:-1]), initial=0)
            self._root[Program.CONSTANT_SEGMENT][SubsegmentOffsets.OFFSETS] = list(offsets)
        elif buffers := self._root[Program.CONSTANT_BUFFER]:
            self._root[Program.CONSTANT_BUFFER] = [buffers[old] for old in kept]

    def _users(self) -> Iterator[Row]:
        has_initial_state = bool(self._root[Program.MUTABLE_DATA_SEGMENTS])
        for plan in self._root[Program.EXECUTION_PLAN] or ():
            for tensor in methods.tensors_of(plan):
                if not tensor[Tensor.DATA_BUFFER_IDX]:
                    continue
                is_state = has_initial_state and tensor[Tensor.ALLOCATION_INFO] is not None
                if not is_state and not _is_at(
                    tensor[Tensor.EXTRA_TENSOR_INFO], slots.ExtraTensorInfo.LOCATION, _EXTERNAL
                ):
                    yield tensor


def _is_at(row: Row | None, slot: int, location: int) -> bool:
    """Both of the schema's kinds of location have two values."""
    stored = (row[slot] if row else None) or 0
    if stored > 1:
        raise FormatError("it keeps data in a place that this version does not know", UPGRADE)
    return stored == location


def _other_segments(root: Row) -> Iterator[int | None]:
    yield from (each[slots.NamedData.SEGMENT_INDEX] for each in root[Program.NAMED_DATA] or ())
    yield from (each[SubsegmentOffsets.SEGMENT_INDEX] for each in root[Program.MUTABLE_DATA_SEGMENTS] or ())
    for plan in root[Program.EXECUTION_PLAN] or ():
        for delegate in plan[slots.ExecutionPlan.DELEGATES] or ():
            reference = delegate[slots.BackendDelegate.PROCESSED]
            if _is_at(reference, slots.BackendDelegateDataReference.LOCATION, _IN_SEGMENT):
                yield reference[slots.BackendDelegateDataReference.INDEX]


def _size_of(tensor: Row) -> int:
    _, width = dtypes.describe(tensor[Tensor.SCALAR_TYPE] or 0)
    return int(math.prod(tensor[Tensor.SIZES] or ())) * width
