"""Bounds-checked FlatBuffers access, one column of many tables at a time.

Generated Python accessors cost microseconds per field. Here a field of every table of a
type is one numpy gather.
"""

from __future__ import annotations

import copy
import mmap
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..errors import damaged, skip_note
from ..model.arrays import Integers
from ..text import storable

Bytes = bytes | bytearray | memoryview | mmap.mmap
Items = TypeVar("Items", list[Any], tuple[Any, ...])


class FlatBuffer:
    """One flatbuffer. Anything that points outside it raises a FormatError."""

    def __init__(self, data: Bytes) -> None:
        self.data = data
        self.size = len(data)
        # Offsets may point at one vector many times, so a small file can describe a huge tree.
        self._budget = 2 * self.size + (1 << 20)
        self.unknown_fields: set[str] = set()

    def root(self, at: int = 0) -> Tables:
        """The root table, of a buffer whose first offset is at `at`."""
        position = np.array([at], np.int64)
        return Tables(self, position + self.gather(position, "<u4"))

    def unknown_field_notes(self, what: str) -> list[str]:
        """A note for the user, if `Tables.known` met a field that it had no name for."""
        if not self.unknown_fields:
            return []
        tables = ", ".join(sorted(self.unknown_fields))
        return [skip_note(f"The {what} sets fields of {tables} that this version ignores")]

    def require(self, starts: Integers, lengths: Integers | int) -> None:
        """Raises unless all these ranges are inside the buffer."""
        if len(starts) and (starts.min() < 0 or (starts + lengths).max() > self.size):
            raise damaged("an offset points outside it")

    def spend(self, elements: int) -> None:
        """Raises once more has been decoded than a buffer of this size can honestly hold."""
        self._budget -= elements
        if self._budget < 0:
            raise damaged("it describes more elements than it has bytes")

    def gather(self, positions: Integers, dtype: str) -> Integers:
        """Values at any alignment. Unsigned 64-bit values from 2**63 up come back negative."""
        if not len(positions):
            return np.zeros(0, np.int64)
        width = np.dtype(dtype).itemsize
        self.require(positions, width)
        view: NDArray[Any] = np.ndarray((self.size - width + 1,), dtype, self.data, strides=(1,))
        return view[positions].astype(np.int64)


class Tables:
    """Tables of one type. Position -1 is an absent table, whose fields all have their defaults."""

    def __init__(self, buffer: FlatBuffer, positions: Integers) -> None:
        self.buffer = buffer
        self.positions = positions
        self.present = positions >= 0
        self._vtables = np.zeros(len(positions), np.int64)
        self._vtable_sizes = np.zeros(len(positions), np.int64)
        at = positions[self.present]
        self._vtables[self.present] = at - buffer.gather(at, "<i4")
        self._vtable_sizes[self.present] = buffer.gather(self._vtables[self.present], "<u2")
        buffer.require(self._vtables, self._vtable_sizes)
        if (self._vtable_sizes[self.present] < 4).any():
            raise damaged("a table has no layout")

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, selection: Any) -> Tables:
        """Their layouts are already read and checked, so they are taken over."""
        chosen = copy.copy(self)
        chosen.positions = np.atleast_1d(self.positions[selection])
        chosen.present = np.atleast_1d(self.present[selection])
        chosen._vtables = np.atleast_1d(self._vtables[selection])
        chosen._vtable_sizes = np.atleast_1d(self._vtable_sizes[selection])
        return chosen

    def known(self, slots: type[IntEnum]) -> Tables:
        """Notes on the buffer when a table sets a field past `slots`, which is named after the schema's table."""
        if self.has_field_past(max(slots) + 1):
            self.buffer.unknown_fields.add(slots.__name__)
        return self

    def has_field_past(self, fields: int) -> bool:
        """Whether any table stores more than its first `fields` slots."""
        longest = int(self._vtable_sizes.max(initial=0) - 4) // 2
        return longest > fields + 16 or any(self.has(slot).any() for slot in range(fields, longest))

    def _locate(self, slot: int) -> tuple[NDArray[np.bool_], Integers]:
        entry = 4 + 2 * slot
        listed = self._vtable_sizes >= entry + 2
        offsets = np.zeros(len(self), np.int64)
        offsets[listed] = self.buffer.gather(self._vtables[listed] + entry, "<u2")
        found = offsets > 0
        return found, (self.positions + offsets)[found]

    def _follow(self, slot: int) -> Integers:
        found, at = self._locate(slot)
        targets = np.full(len(self), -1, np.int64)
        targets[found] = at + self.buffer.gather(at, "<u4")
        return targets

    def has(self, slot: int) -> NDArray[np.bool_]:
        """Which tables store this field. One at its default value is usually not stored."""
        return self._locate(slot)[0]

    def scalar(self, slot: int, dtype: str, default: int = 0) -> Integers:
        """An integer field of every table."""
        found, at = self._locate(slot)
        values = np.full(len(self), default, np.int64)
        values[found] = self.buffer.gather(at, dtype)
        return values

    def scalar_rows(self, slots: Sequence[int], dtype: str) -> Integers:
        """Several integer fields of one type whose default is 0, at the cost of one: a row for every table."""
        entries = 4 + 2 * np.array(slots, np.int64)
        listed = self._vtable_sizes[:, None] >= entries + 2
        offsets = np.zeros(listed.shape, np.int64)
        offsets[listed] = self.buffer.gather((self._vtables[:, None] + entries)[listed], "<u2")
        found = offsets > 0
        values = np.zeros(listed.shape, np.int64)
        values[found] = self.buffer.gather((self.positions[:, None] + offsets)[found], dtype)
        return values

    def doubles(self, slot: int) -> list[float]:
        """A double field of every table."""
        return list(self.scalar(slot, "<i8").view("<f8").tolist())

    def child(self, slot: int) -> Tables:
        """The table that each holds in this field."""
        return Tables(self.buffer, self._follow(slot))

    def extents(self, slot: int, width: int = 1) -> tuple[Integers, Integers]:
        """The start and element count of each vector, without reading it. Absent ones start at -1."""
        starts = self._follow(slot)
        found = starts >= 0
        counts = np.zeros(len(self), np.int64)
        counts[found] = self.buffer.gather(starts[found], "<u4")
        starts[found] += 4
        self.buffer.require(starts[found], counts[found] * width)
        return starts, counts

    def _elements(self, slot: int, width: int) -> tuple[Integers, Integers]:
        starts, counts = self.extents(slot, width)
        total = int(counts.sum())
        self.buffer.spend(total)
        before = np.cumsum(counts) - counts
        return np.repeat(starts - before * width, counts) + np.arange(total) * width, counts

    def vectors(self, slot: int, dtype: str) -> list[list[int]]:
        """A vector of integers from every table. An absent one is empty."""
        at, counts = self._elements(slot, np.dtype(dtype).itemsize)
        return split(self.buffer.gather(at, dtype).tolist(), counts)

    def tuples(self, slot: int, dtype: str) -> list[tuple[int, ...]]:
        """Like `vectors`, and quicker than making a tuple of each."""
        at, counts = self._elements(slot, np.dtype(dtype).itemsize)
        return split(tuple(self.buffer.gather(at, dtype).tolist()), counts)

    def double_vectors(self, slot: int) -> list[list[float]]:
        """A vector of doubles from every table."""
        at, counts = self._elements(slot, 8)
        return split(self.buffer.gather(at, "<i8").view("<f8").tolist(), counts)

    def all_children(self, slot: int) -> Tables:
        """The tables of every vector end to end."""
        return self.children(slot)[0]

    def lengths(self, slot: int, width: int = 4) -> Integers:
        """The element count of each vector, which is checked to be inside the buffer but not read."""
        return self.extents(slot, width)[1]

    def children(self, slot: int) -> tuple[Tables, Integers]:
        """The tables of every vector end to end, and how many each vector has."""
        at, counts = self._elements(slot, 4)
        return Tables(self.buffer, at + self.buffer.gather(at, "<u4")), counts

    def blobs(self, slot: int) -> list[bytes | None]:
        """A copy of a vector of bytes from every table."""
        starts, counts = self.extents(slot)
        distinct, first, inverse = np.unique(starts, return_index=True, return_inverse=True)
        self.buffer.spend(int(counts[first].sum()))
        data = self.buffer.data
        blobs = [
            None if start < 0 else bytes(data[start : start + count])
            for start, count in zip(distinct.tolist(), counts[first].tolist(), strict=True)
        ]
        return [blobs[index] for index in inverse.tolist()]

    def strings(self, slot: int) -> list[str]:
        """A string from every table, fit to store. An absent one is empty."""
        blobs = self.blobs(slot)
        decoded = {blob: storable((blob or b"").decode("utf-8", "replace")) for blob in set(blobs)}
        return [decoded[blob] for blob in blobs]

    def names(self, slot: int) -> list[str]:
        """The same, for strings that are shown wherever they are used, and so must be short."""
        names = self.strings(slot)
        limits.require_at_most("characters in a name", max(map(len, names), default=0), limits.NAME_CHARACTERS)
        return names

    def table_bytes(self) -> int:
        """The size of the distinct tables themselves, without what they point to."""
        _, first = np.unique(self.positions[self.present], return_index=True)
        return int(self.buffer.gather(self._vtables[self.present][first] + 2, "<u2").sum())

    def vector_bytes(self, slot: int, width: int, terminator: int = 0) -> int:
        """The size of the distinct vectors or strings in a slot, with their length words."""
        starts, counts = self.extents(slot, width)
        _, first = np.unique(starts[starts >= 0], return_index=True)
        return int((4 + (counts[starts >= 0][first] * width + terminator + 3) // 4 * 4).sum())


def split(items: Items, counts: Integers) -> list[Items]:
    """Cuts `items` into consecutive pieces of these lengths."""
    return [items[start:end] for start, end in pairwise([0, *np.cumsum(counts).tolist()])]
