"""Decodes a whole flatbuffer to a tree of rows. Vectors of data are located, never read."""

import mmap
import struct
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from ...decoding.flatbuffer import FlatBuffer, Tables, split
from ...errors import UPGRADE, FormatError, damaged
from ...model.arrays import Integers
from ...model.program import Extent
from . import pieces
from .fields import Blob, Child, Children, Data, Field, Member, Numbers, Row, Scalar, Table

# FlatBuffers' offsets cannot span more.
MAX_BYTES = 2**31 - 1
_PAGE = 4096


def decode(source: BinaryIO, extent: Extent, table: Table, header_size: int) -> Row:
    """The root of the flatbuffer at `extent`. Raises if it holds anything that the tree would lose."""
    if not header_size < extent.size <= MAX_BYTES:
        raise damaged("its tables have an impossible size")
    buffer = _PagedBuffer(source, extent)
    root = buffer.root()
    decoder = _Decoder(buffer)
    [row] = decoder.rows(root, table)
    if pieces.overlap(decoder.data):
        raise FormatError("some of its data overlaps")
    first = min(int(root.positions[0]), int(root.positions[0] - buffer.gather(root.positions, "<i4")[0]))
    if not pieces.is_padding(source, extent.start + header_size, extent.start + first):
        raise FormatError("it has a header that this version does not know", UPGRADE)
    if not pieces.is_padding(source, extent.start + buffer.reach, extent.start + extent.size):
        raise FormatError("it has bytes after its tables that this version does not know", UPGRADE)
    return row


class _PagedBuffer(FlatBuffer):
    """Reads a page of the file when it is first needed. The others take no memory."""

    def __init__(self, source: BinaryIO, extent: Extent) -> None:
        self._memory = mmap.mmap(-1, extent.size)
        super().__init__(self._memory)
        self._source = source
        self.start = extent.start
        self._is_loaded = np.zeros(extent.size // _PAGE + 1, bool)
        # The end of the last thing that was referred to.
        self.reach = 0

    def require(self, starts: Integers, lengths: Integers | int) -> None:
        super().require(starts, lengths)
        self.reach = max(self.reach, int((starts + lengths).max(initial=0)))

    def gather(self, positions: Integers, dtype: str) -> Integers:
        width = np.dtype(dtype).itemsize
        self.require(positions, width)
        self._load_pages(positions // _PAGE)
        self._load_pages((positions + width - 1) // _PAGE)
        return super().gather(positions, dtype)

    def load(self, starts: Integers, sizes: Integers) -> None:
        """Reads these ranges, which are inside the buffer. One that starts at -1 is absent."""
        ranges = zip(
            (starts[starts >= 0] // _PAGE).tolist(), ((starts + sizes)[starts >= 0] // _PAGE).tolist(), strict=True
        )
        for first, last in set(ranges):
            self._load_pages(np.arange(first, last + 1))

    def _load_pages(self, pages: Integers) -> None:
        for page in set(pages[~self._is_loaded[pages]].tolist()):
            start, end = page * _PAGE, min((page + 1) * _PAGE, self.size)
            self._memory[start:end] = pieces.read(self._source, Extent(self.start + start, end - start))
            self._is_loaded[page] = True


class _Decoder:
    """Works a column at a time: one field of all the tables of a type."""

    def __init__(self, buffer: _PagedBuffer) -> None:
        self._buffer = buffer
        self.data: list[Extent] = []

    def rows(self, tables: Tables, table: Table) -> list[Row]:
        if tables.has_field_past(len(table.fields)):
            raise FormatError(f"it sets a field of {table.name} that this version does not know", UPGRADE)
        if not len(tables) or not table.fields:
            return [[] for _ in range(len(tables))]
        columns = [self._column(tables, slot, field) for slot, field in enumerate(table.fields)]
        return list(map(list, zip(*columns, strict=True)))

    def _column(self, tables: Tables, slot: int, field: Field) -> list[Any]:
        stored = tables.has(slot)
        if stored.all():
            return self._stored(tables, slot, field)
        column = [None] * len(tables)
        if stored.any():
            _scatter(column, np.flatnonzero(stored), self._stored(tables[stored], slot, field))
        return column

    def _stored(self, tables: Tables, slot: int, field: Field) -> list[Any]:
        match field:
            case Scalar(code):
                return list(tables.scalar(slot, _dtype(code)).tolist())
            case Numbers(code):
                return tables.vectors(slot, _dtype(code))
            case Child(table):
                return self.rows(tables.child(slot), table)
            case Children(table):
                children, counts = tables.children(slot)
                return split(self.rows(children, table), counts)
            case Member():
                return self._members(tables, slot, field)
            case Data():
                return self._blobs(tables, slot, field)
        self._buffer.load(*tables.extents(slot))
        return tables.blobs(slot)

    def _members(self, tables: Tables, slot: int, field: Member) -> list[Any]:
        types, members = tables.scalar(slot - 1, "u1"), tables.child(slot)
        column = [None] * len(tables)
        for member_type in np.flatnonzero(np.bincount(types)).tolist():
            if member_type not in field.tables:
                raise FormatError(f"it uses a type {member_type} that this version does not know", UPGRADE)
            indexes = np.flatnonzero(types == member_type)
            _scatter(column, indexes, self.rows(members[indexes], field.tables[member_type]))
        return column

    def _blobs(self, tables: Tables, slot: int, field: Data) -> list[Blob]:
        starts, sizes = tables.extents(slot)
        alignment = pieces.alignment_of(starts[sizes > 0].tolist()) if field.is_aligned else 1
        extents = list(map(Extent, (starts + self._buffer.start).tolist(), sizes.tolist()))
        self.data += extents
        return [Blob([extent], alignment if extent.size else 1) for extent in extents]


def _dtype(code: str) -> str:
    return f"<{'u' if code.isupper() else 'i'}{struct.calcsize('<' + code)}"


def _scatter(column: list[Any], indexes: Integers, values: Iterable[Any]) -> None:
    for index, value in zip(indexes.tolist(), values, strict=True):
        column[index] = value
