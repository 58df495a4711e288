"""An output as a list of new bytes and runs of the source, so that weights are never held in memory."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from ... import progress
from ...errors import damaged
from ...model.program import Extent


class LazyBytes(NamedTuple):
    """So many bytes, which are worked out from the source when their turn comes."""

    size: int
    chunks: Callable[[BinaryIO], Iterable[bytes]]


Piece = bytes | Extent | LazyBytes

_CHUNK = 1 << 20


def size_of(pieces: Iterable[Piece]) -> int:
    """How many bytes they write."""
    return sum(len(piece) if isinstance(piece, bytes) else piece.size for piece in pieces)


def alignment_of(positions: Iterable[int]) -> int:
    """The largest power of two that divides them all: the most that a file can have promised. 1 if all are 0."""
    bits = 0
    for position in positions:
        bits |= position
    return bits & -bits or 1


def overlap(extents: Iterable[Extent]) -> bool:
    """Whether any byte is in two of them."""
    ordered = sorted(extent for extent in extents if extent.size)
    return any(first.start + first.size > second.start for first, second in pairwise(ordered))


def read(source: BinaryIO, extent: Extent) -> bytes:
    """Exactly these bytes."""
    source.seek(extent.start)
    data = source.read(extent.size)
    while len(data) < extent.size:
        if not (more := source.read(extent.size - len(data))):
            raise damaged("it ends inside its data")
        data += more
    return data


def chunks(source: BinaryIO, extent: Extent) -> Iterable[bytes]:
    """These bytes, a little at a time."""
    end = extent.start + extent.size
    return (read(source, Extent(start, min(_CHUNK, end - start))) for start in range(extent.start, end, _CHUNK))


def is_padding(source: BinaryIO, start: int, end: int) -> bool:
    """Whether there are only zeros between the two."""
    return all(chunk.count(0) == len(chunk) for chunk in chunks(source, Extent(start, end - start)))


def _contents(piece: Piece, source: BinaryIO) -> Iterable[bytes]:
    if isinstance(piece, LazyBytes):
        return piece.chunks(source)
    return chunks(source, piece) if isinstance(piece, Extent) else [piece]


def write(pieces: Sequence[Piece], source: BinaryIO, sink: BinaryIO) -> None:
    """Writes them one after another."""
    total = size_of(pieces)
    done = reported = 0
    for piece in pieces:
        for chunk in _contents(piece, source):
            sink.write(chunk)
            done += len(chunk)
            if done - reported >= max(_CHUNK, total // 100):
                progress.report("Writing the program", done, total)
                reported = done
