"""One .pte, taken apart so that it can be edited and put together again."""

import struct
from collections.abc import Mapping
from typing import BinaryIO

from ...errors import UPGRADE, FormatError, damaged
from ...model.ancestry import Ancestry
from ...model.edits import MethodEdit, Restructuring
from ...model.program import Extent
from ...sources.executorch import original_steps
from ...sources.executorch.slots import Program
from . import bodies, decoder, encoder, methods, pieces, schemas
from .constants import Constants
from .delegates import DelegateTables
from .pieces import Piece
from .segments import Segments

_IDENTIFIER = b"ET12"
# The root's offset and the identifier.
_PREFIX_SIZE = 8
_HEADER_MAGIC = b"eh00"
# The magic, the header's size, the flatbuffer's size, where segments start and, from ExecuTorch 1.0, their size.
_HEADER = struct.Struct("<4sIQQQ")
_OLD_HEADER_SIZE = _HEADER.size - 8
_NO_STEPS = (b"", original_steps.NOTHING_REORDERED)


class ProgramFile:
    """The program at `extent` of the source. Raises FormatError for one that could not be written faithfully."""

    def __init__(self, source: BinaryIO, extent: Extent) -> None:
        head_size = _PREFIX_SIZE + _HEADER.size
        head = pieces.read(source, Extent(extent.start, min(extent.size, head_size))).ljust(head_size, b"\0")
        if head[4:_PREFIX_SIZE] != _IDENTIFIER:
            raise FormatError("it is not a program in a schema version that this version knows", UPGRADE)
        magic, self._header_size, structure_size, base, _ = _HEADER.unpack_from(head, _PREFIX_SIZE)
        if magic != _HEADER_MAGIC:
            self._header_size, structure_size, base = 0, extent.size, 0
        elif self._header_size not in (_OLD_HEADER_SIZE, _HEADER.size):
            raise FormatError("it has a header that this version does not know", UPGRADE)
        self._has_base = base > 0
        base = base or structure_size
        if not structure_size <= base <= extent.size:
            raise damaged("its header promises more bytes than it has")
        if not pieces.is_padding(source, extent.start + structure_size, extent.start + base):
            raise FormatError("it has bytes after its tables that this version does not know", UPGRADE)

        block_start = _PREFIX_SIZE + self._header_size
        block = _read_block(source, Extent(extent.start + block_start, structure_size - block_start))
        self.was_rewritten = bool(block)
        structure = Extent(extent.start, structure_size)
        self._root = decoder.decode(source, structure, schemas.PROGRAM, block_start + len(block))
        if self._root[Program.VERSION]:
            raise FormatError("it is a program in a schema version that this version does not know", UPGRADE)
        self._plans = self._root[Program.EXECUTION_PLAN] or []
        for plan in self._plans:
            methods.require_intact(plan)
        step_counts = [len(methods.instructions_of(plan)) for plan in self._plans]
        # By the method's number. One that has none is as it was exported.
        self.ancestries: dict[int, Ancestry] = (
            original_steps.decode(block, step_counts) if block not in _NO_STEPS else {}
        )
        area = Extent(extent.start + base, extent.size - base if self._has_base else 0)
        if not self._has_base and not pieces.is_padding(source, area.start, extent.start + extent.size):
            raise FormatError("it has bytes after its tables that this version does not know", UPGRADE)
        self._segments = Segments(source, self._root, extent.start, area)
        self._constants = Constants(self._root, self._segments)
        self._delegates = DelegateTables(source, self._root, self._segments)

    def apply(self, edits: Mapping[str, MethodEdit]) -> None:
        """Edits the methods, and drops the constants that none of them has any longer."""
        numbers = {methods.name_of(plan): number for number, plan in enumerate(self._plans)}
        for name, edit in edits.items():
            if name not in numbers:
                raise ValueError(f"there is no method {name!r}")
            number = numbers[name]
            methods.apply(self._plans[number], edit)
            earlier = self.ancestries.get(number) or Ancestry(range(len(edit.order)))
            self.ancestries[number] = earlier.after(edit.order, edit.values)
        self._constants.drop_unused()

    def restructure(self, changes: Restructuring) -> None:
        """Gives methods other instructions and delegates, and constants other forms."""
        numbers = {methods.name_of(plan): number for number, plan in enumerate(self._plans)}
        by_number = {numbers[name]: change for name, change in changes.methods.items()}
        self._delegates.apply(by_number)
        for number, (delegates, body) in by_number.items():
            if body:
                bodies.apply(self._plans[number], body)
                self.ancestries[number] = body.ancestry
            elif earlier := self.ancestries.get(number):
                order = [each for each in delegates if isinstance(each, int)]
                self.ancestries[number] = earlier.with_delegates_in(order)
        self._constants.convert(changes.constants)
        self._constants.drop_unused()

    def serialize(self) -> list[Piece]:
        """The whole file."""
        data = self._segments.lay_out()
        headers = bytes(self._header_size) + original_steps.encode(self.ancestries)
        first, *rest = structure = encoder.encode(self._root, schemas.PROGRAM, _IDENTIFIER, headers)
        assert isinstance(first, bytes)
        structure_size = pieces.size_of(structure)
        padding = -structure_size % self._segments.base_alignment if self._has_base else 0
        base = structure_size + padding if self._has_base else 0
        header = _HEADER.pack(_HEADER_MAGIC, self._header_size, structure_size, base, pieces.size_of(data))
        first = first[:_PREFIX_SIZE] + header[: self._header_size] + first[_PREFIX_SIZE + self._header_size :]
        return [first, *rest, bytes(padding), *data]


def _read_block(source: BinaryIO, room: Extent) -> bytes:
    """The block of original steps or the bare mark at the start of `room`, or nothing."""
    prefix = pieces.read(source, Extent(room.start, max(0, min(room.size, original_steps.PREFIX.size))))
    if prefix.startswith(original_steps.NOTHING_REORDERED):
        return original_steps.NOTHING_REORDERED
    return pieces.read(source, Extent(room.start, original_steps.size_of(prefix, room.size)))
