"""Serializes a tree of rows as a flatbuffer, from front to back, with nothing in it that the root does not reach."""

import struct
from typing import NamedTuple

from ...errors import FormatError
from . import pieces
from .decoder import MAX_BYTES
from .fields import Blob, Child, Children, Data, Field, Member, Numbers, Row, Scalar, Table
from .pieces import Piece

_WORD = struct.Struct("<I")


def encode(root: Row, table: Table, identifier: bytes, header: bytes) -> list[Piece]:
    """`header` follows the identifier. The first piece is bytes, and holds both."""
    encoder = _Encoder(bytes(4) + identifier + header)
    encoder.point(0, 0, encoder.table(root, table))
    return encoder.finish()


class _TableLayout(NamedTuple):
    """The layout that the tables of one type share when they store the same fields."""

    vtable_position: int
    # Packs the distance to the vtable and the `scalar_slots`, and leaves room for the references.
    packer: struct.Struct
    scalar_slots: list[int]
    # Each one's slot, field and offset in the table.
    references: list[tuple[int, Field, int]]
    # Its 8-byte fields come first, right after the 4 bytes that locate the vtable.
    has_wide_field: bool


class _Encoder:
    """An index counts the bytes in `_out`. A position is in the result, and counts the blobs before it too."""

    def __init__(self, head: bytes) -> None:
        self._out = bytearray(head)
        self._blob_bytes = 0
        self._pad(4)
        self._shapes: dict[tuple[object, ...], _TableLayout] = {}
        self._vtables: dict[bytes, int] = {}
        # The index and position of each reference to a string, by the string's identity.
        self._strings: dict[int, tuple[bytes, list[tuple[int, int]]]] = {}
        # The same for each shared table, by its type and fields.
        self._shared: dict[tuple[Table, tuple[object, ...]], list[tuple[int, int]]] = {}
        self._blobs: list[tuple[int, Blob]] = []

    def _pad(self, alignment: int, ahead: int = 0) -> int:
        """Pads until the position `ahead` bytes on is aligned, and returns the position reached."""
        position = len(self._out) + self._blob_bytes
        padding = -(position + ahead) % alignment
        self._out += bytes(padding)
        return position + padding

    def point(self, index: int, position: int, target: int) -> None:
        if target > MAX_BYTES:
            raise FormatError("its tables would pass the 2 GiB that a flatbuffer can hold", "Export it with segments")
        _WORD.pack_into(self._out, index, target - position)

    def table(self, row: Row, table: Table) -> int:
        key = (table, *[value is None for value in row])
        shape = self._shapes.get(key) or self._shapes.setdefault(key, self._shape(row, table))
        if shape.has_wide_field:
            self._pad(8, ahead=4)
        index = len(self._out)
        position = index + self._blob_bytes
        self._out += shape.packer.pack(position - shape.vtable_position, *[row[slot] for slot in shape.scalar_slots])
        for slot, field, offset in shape.references:
            value = row[slot]
            if isinstance(field, Member):
                target = self.table(value, field.tables[row[slot - 1]])
            elif isinstance(field, Numbers):
                target = self._numbers(value, field.code)
            elif isinstance(field, Child) and field.is_shared:
                self._shared.setdefault((field.table, tuple(value)), []).append((index + offset, position + offset))
                continue
            elif isinstance(field, Child):
                target = self.table(value, field.table)
            elif isinstance(field, Children):
                target = self._tables(value, field.table)
            elif isinstance(field, Data):
                target = self._blob(value)
            else:
                self._strings.setdefault(id(value), (value, []))[1].append((index + offset, position + offset))
                continue
            self.point(index + offset, position + offset, target)
        return position

    def _shape(self, row: Row, table: Table) -> _TableLayout:
        codes = {
            slot: field.code if isinstance(field, Scalar) else "4x"
            for slot, field in enumerate(table.fields)
            if row[slot] is not None
        }
        layout = "<i"
        offsets = [0] * (max(codes, default=-1) + 1)
        widest_first = sorted(codes, key=lambda slot: -struct.calcsize("<" + codes[slot]))
        for slot in widest_first:
            offsets[slot] = struct.calcsize(layout)
            layout += codes[slot]
        size = struct.calcsize(layout)
        vtable = struct.pack(f"<{2 + len(offsets)}H", 4 + 2 * len(offsets), size, *offsets)
        if vtable not in self._vtables:
            self._vtables[vtable] = self._pad(4, ahead=len(vtable))
            self._out += vtable
        # The last field first, as in ExecuTorch's own files. So methods follow inline data, and a kernel that
        # reads a little past its weights stays inside the file.
        references = [(slot, table.fields[slot], offsets[slot]) for slot in reversed(codes) if codes[slot] == "4x"]
        return _TableLayout(
            self._vtables[vtable],
            struct.Struct(layout + "x" * (-size % 4)),
            [slot for slot in widest_first if codes[slot] != "4x"],
            references,
            has_wide_field="q" in layout,
        )

    def _numbers(self, items: list[int], code: str) -> int:
        position = self._pad(8, ahead=4) if code == "q" else len(self._out) + self._blob_bytes
        self._out += struct.pack(f"<I{len(items)}{code}", len(items), *items)
        if code == "B":
            self._pad(4)
        return position

    def _tables(self, rows: list[Row], table: Table) -> int:
        index = len(self._out)
        position = index + self._blob_bytes
        self._out += _WORD.pack(len(rows)) + bytes(4 * len(rows))
        for number, row in enumerate(rows, 1):
            self.point(index + 4 * number, position + 4 * number, self.table(row, table))
        return position

    def _blob(self, blob: Blob) -> int:
        position = self._pad(max(4, blob.alignment), ahead=4)
        size = pieces.size_of(blob.pieces)
        self._out += _WORD.pack(size)
        self._blobs.append((len(self._out), blob))
        self._blob_bytes += size
        self._pad(4)
        return position

    def finish(self) -> list[Piece]:
        # References point forward, so what is shared must come after all its owners.
        for (table, fields), references in self._shared.items():
            target = self.table(list(fields), table)
            for index, position in references:
                self.point(index, position, target)
        for text, references in self._strings.values():
            target = self._pad(4)
            self._out += _WORD.pack(len(text)) + text + b"\0"
            for index, position in references:
                self.point(index, position, target)
        self._pad(4)
        result: list[Piece] = []
        done = 0
        for index, blob in self._blobs:
            result += [bytes(self._out[done:index]), *blob.pieces]
            done = index
        return [*result, bytes(self._out[done:])]
