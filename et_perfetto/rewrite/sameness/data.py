"""Compares the weights, blobs and other data of two files, a chunk at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ... import progress
from ...decoding.flatbuffer import Tables
from ...model.program import Extent
from ...sources.executorch import slots
from ...sources.executorch.file_layout import pick
from ...verify.equivalence.correspondence import Rewrite
from ...verify.equivalence.difference import DifferenceError
from . import fields
from .stored_file import StoredFile

_CHUNK = 1 << 20
_IN_SEGMENT = 1


class SameBytes(NamedTuple):
    """Bytes that must be equal, from the start of each program."""

    what: str
    old: Extent
    new: Extent


def require_same(old: StoredFile, new: StoredFile, rewrites: Sequence[Rewrite]) -> None:
    """Raises unless all data that the old program uses is in the new one, and aligned as well."""
    require_equal(old, new, [*_tensors(old, new, rewrites), *_blobs(old, new), *others(old, new)])


def require_equal(old: StoredFile, new: StoredFile, pairs: Sequence[SameBytes]) -> None:
    """Raises unless each of these is equal, and aligned as well."""
    for pair in pairs:
        if pair.old.size != pair.new.size:
            raise DifferenceError(f"the size of {pair.what} changed")
    distinct = sorted({pair[1:]: pair for pair in pairs if pair.old.size}.values(), key=lambda pair: pair.old)
    _require_equal_bytes(old, new, distinct)
    _require_alignment(old, new, distinct)


def _tensors(old: StoredFile, new: StoredFile, rewrites: Sequence[Rewrite]) -> Iterator[SameBytes]:
    # A kernel may change a constant for all who share it, so sharing must neither start nor stop.
    new_starts: dict[int, int] = {}
    old_starts: dict[int, int] = {}
    for rewrite in rewrites:
        # The runtime also looks for the data of tensors that nothing uses.
        located = {
            index: new.data_of(tensor)
            for index, tensor in rewrite.new.tensors.items()
            if tensor.has_data and not tensor.external
        }
        for value, counterpart in rewrite.counterparts.items():
            if counterpart not in located:
                continue
            before, after = old.data_of(rewrite.old.tensors[value]), located[counterpart]
            what = f"the data of value {value} in {rewrite.old.name}"
            yield SameBytes(what, before, after)
            if before.size and (
                new_starts.setdefault(before.start, after.start) != after.start
                or old_starts.setdefault(after.start, before.start) != before.start
            ):
                raise DifferenceError(f"{what} is not shared as it was")


def _blobs(old: StoredFile, new: StoredFile) -> Iterator[SameBytes]:
    for number, extents in enumerate(zip(blob_extents(old, old.plans), blob_extents(new, new.plans), strict=True)):
        yield SameBytes(f"the blob of delegate {number}", *extents)


def blob_extents(file: StoredFile, plans: Tables) -> Iterator[Extent]:
    """Of every delegate of these methods, since loading a method starts all of its own."""
    references = plans.all_children(slots.ExecutionPlan.DELEGATES).child(slots.BackendDelegate.PROCESSED)
    locations = references.scalar(slots.BackendDelegateDataReference.LOCATION, "i1").tolist()
    indexes = references.scalar(slots.BackendDelegateDataReference.INDEX, "<u4").tolist()
    for location, index in zip(locations, indexes, strict=True):
        yield pick(file.segments if location == _IN_SEGMENT else file.inline_blobs, index)


def others(old: StoredFile, new: StoredFile) -> Iterator[SameBytes]:
    """The data that no tensor or delegate of a method names."""
    if [key for key, _ in old.named_data] != [key for key, _ in new.named_data]:
        raise DifferenceError("the keys of the named data changed")
    for number, ((_, before), (_, after)) in enumerate(zip(old.named_data, new.named_data, strict=True)):
        yield SameBytes(f"named data {number}", before, after)
    if list(map(len, old.mutable_data)) != list(map(len, new.mutable_data)):
        raise DifferenceError("the segments of initial state changed")
    # No tensor's data is in the segments after the first, but a backend's may be.
    for old_extents, new_extents in zip(old.mutable_data[1:], new.mutable_data[1:], strict=True):
        yield from (
            SameBytes("a segment of initial state", *each) for each in zip(old_extents, new_extents, strict=True)
        )
    if old.bundle is not None and new.bundle is not None:
        for before, after in zip(fields.test_data(old.bundle), fields.test_data(new.bundle), strict=True):
            yield SameBytes(
                "a tensor of a test case",
                Extent(before.start - old.start, before.size),
                Extent(after.start - new.start, after.size),
            )


def _require_equal_bytes(old: StoredFile, new: StoredFile, pairs: list[SameBytes]) -> None:
    """Read from the streams, because the pages of a mapped file would stay resident."""
    total, done, reported = sum(pair.old.size for pair in pairs), 0, -_CHUNK
    for what, before, after in pairs:
        for offset in range(0, before.size, _CHUNK):
            if done - reported >= max(_CHUNK, total // 100):
                progress.report("Comparing weights", done, total)
                reported = done
            size = min(_CHUNK, before.size - offset)
            wanted = read(old, before.start + offset, size)
            if len(wanted) != size or wanted != read(new, after.start + offset, size):
                raise DifferenceError(f"{what} changed")
            done += size


def read(file: StoredFile, start: int, size: int) -> bytes:
    """`start` counts from the start of the program."""
    file.stream.seek(file.start + start)
    return file.stream.read(size)


def _require_alignment(old: StoredFile, new: StoredFile, pairs: list[SameBytes]) -> None:
    """A file does not store its alignments. Each may be as large as the places of its kind of data allow."""
    if new.start % _alignment([old.start]):
        raise DifferenceError("the program is less aligned in its bundle")
    common = _alignment(each.start for each in old.segments if each.size)
    if any(each.start % common for each in new.segments if each.size):
        raise DifferenceError(f"the segments are no longer aligned to {common}")
    needed = _needed_alignments(old, common)
    for what, before, after in pairs:
        alignment = needed.get(before.start, math.gcd(before.start, 16))
        if after.start % alignment:
            raise DifferenceError(f"{what} is no longer aligned to {alignment}")
    # A loader may put a segment anywhere, so constants must also be aligned within theirs.
    old_base, new_base = (file.constants[0].start if file.constants else 0 for file in (old, new))
    within = _alignment(each.start - old_base for each in old.constants)
    if any((each.start - new_base) % within for each in new.constants):
        raise DifferenceError(f"the constants are no longer aligned to {within} in their segment")


def _needed_alignments(file: StoredFile, common: int) -> dict[int, int]:
    """By where the data starts. `common` is the alignment of all segments."""
    needed = {}
    segments = sorted(each for each in file.segments if each.size)
    for kind in (file.inline_blobs, file.inline_constants):
        starts = [each.start for each in kind if each.size]
        needed.update(dict.fromkeys(starts, _alignment(starts)))
    for previous, segment in pairwise(segments):
        # More padding than the others need shows that this one asked for more.
        if (gap := segment.start - previous.start - previous.size) >= common:
            needed[segment.start] = math.gcd(segment.start, 1 << gap.bit_length())
    for kind in (file.constants, *file.mutable_data):
        starts = [each.start for each in kind]
        needed.update(dict.fromkeys(starts, math.gcd(common, _alignment(starts))))
    return needed


def _alignment(positions: Iterable[int]) -> int:
    """The largest power of two that divides them all, or 1 if all are 0."""
    divisor = math.gcd(*positions)
    return divisor & -divisor or 1
