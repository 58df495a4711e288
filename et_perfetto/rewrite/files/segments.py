"""The data behind a program's flatbuffer, and where it goes when some of it shrinks."""

from dataclasses import dataclass
from typing import BinaryIO

from ...errors import UPGRADE, FormatError, damaged
from ...model.program import Extent
from ...sources.executorch.slots import DataSegment, NamedData, Program
from . import pieces
from .fields import Row
from .pieces import Piece

# A segment that lies on a larger boundary than any page does so by chance, unless it was padded to get there.
_LARGEST_PAGE = 1 << 16


@dataclass
class Segment:
    """A DataSegment table and its contents. Its offset from the first segment is a multiple of `alignment`."""

    row: Row
    source: Extent
    pieces: list[Piece]
    alignment: int


class Segments:
    """`area` runs from the first segment to the end of the program, which starts at `program_start`."""

    def __init__(self, source: BinaryIO, root: Row, program_start: int, area: Extent) -> None:
        self._root = root
        self.all: list[Segment] = []
        for row in root[Program.SEGMENTS] or ():
            offset, size = row[DataSegment.OFFSET] or 0, row[DataSegment.SIZE] or 0
            if min(offset, size) < 0 or (size and offset + size > area.size):
                raise damaged("a segment lies outside it")
            extent = Extent(area.start + offset, size)
            self.all.append(Segment(row, extent, [extent], 1))
        if pieces.overlap(segment.source for segment in self.all):
            raise FormatError("some of its segments overlap")
        filled = [segment for segment in self._in_file_order() if segment.source.size]
        base = area.start - program_start
        common = pieces.alignment_of([base, *(segment.source.start - program_start for segment in filled)])
        # Of the first segment's place in the program.
        self.base_alignment = common
        named = {id(self.pick(each[NamedData.SEGMENT_INDEX])) for each in root[Program.NAMED_DATA] or ()}
        reached = area.start
        for segment in filled:
            _require_padding(source, reached, segment.source.start)
            gap, own = segment.source.start - reached, pieces.alignment_of([segment.source.start - area.start])
            segment.alignment = common
            if gap >= common:
                segment.alignment = max(common, own)
                self.base_alignment = pieces.alignment_of([base])
            elif id(segment) in named:
                # Each piece of named data can ask for an alignment of its own.
                segment.alignment = max(common, min(own, _LARGEST_PAGE))
            reached = segment.source.start + segment.source.size
        _require_padding(source, reached, area.start + area.size)

    def pick(self, index: int | None) -> Segment:
        """The segment at an index that comes from the file."""
        if (index or 0) >= len(self.all):
            raise damaged("it refers to data that does not exist")
        return self.all[index or 0]

    def add_beside(self, index: int) -> int:
        """Adds an empty segment that follows this one and is aligned like it, and returns its index."""
        other = self.pick(index)
        self.all.append(Segment([None] * len(DataSegment), other.source, [], other.alignment))
        self._root[Program.SEGMENTS].append(self.all[-1].row)
        return len(self.all) - 1

    def lay_out(self) -> list[Piece]:
        """Puts them end to end, and brings their tables up to date."""
        result: list[Piece] = []
        end = 0
        for segment in self._in_file_order():
            padding, size = -end % segment.alignment, pieces.size_of(segment.pieces)
            segment.row[DataSegment.OFFSET] = end + padding or None
            segment.row[DataSegment.SIZE] = size or None
            result += [bytes(padding), *segment.pieces]
            end += padding + size
        return result

    def _in_file_order(self) -> list[Segment]:
        return sorted(self.all, key=lambda segment: segment.source)


def _require_padding(source: BinaryIO, start: int, end: int) -> None:
    if not pieces.is_padding(source, start, end):
        raise FormatError("it has bytes outside its segments that this version does not know", UPGRADE)
