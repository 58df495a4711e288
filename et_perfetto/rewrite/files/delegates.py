"""Reorders the methods' tables of delegates, and stores the blobs of new ones."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import BinaryIO, NamedTuple

from ...errors import damaged
from ...model.edits import MethodChange, Partition
from ...model.program import Extent
from ...sources.executorch import slots
from ...sources.executorch.slots import ONLY_FIELD, BackendDelegate, ExecutionPlan, InstructionArguments, Program
from ..blobs.source_blob import SourceBlob
from . import methods
from .fields import Blob, Row
from .pieces import Piece
from .segments import Segments

_IN_SEGMENT = 1


class _BlobPlace(NamedTuple):
    """As a BackendDelegateDataReference table."""

    location: int
    number: int


def _place_of(delegate: Row) -> _BlobPlace:
    return _BlobPlace(*(each or 0 for each in delegate[BackendDelegate.PROCESSED]))


class DelegateTables:
    """Of all methods, since two can share a blob."""

    def __init__(self, source: BinaryIO, root: Row, segments: Segments) -> None:
        self._source, self._root, self._segments = source, root, segments

    def apply(self, changes: Mapping[int, MethodChange]) -> None:
        """By the method's number. A new blob takes the place of the one that it comes from, if that is now unused."""
        plans = self._root[Program.EXECUTION_PLAN]
        read: Callable[[_BlobPlace], SourceBlob] = cache(lambda place: SourceBlob(self._source, self._extent(place)))
        made: list[tuple[Row, list[Piece]]] = []
        for number, change in changes.items():
            plan = plans[number]
            table = plan[ExecutionPlan.DELEGATES] or []
            if change.body is None:
                _reorder(plan, [each for each in change.delegates if isinstance(each, int)])
                continue
            plan[ExecutionPlan.DELEGATES] = rows = []
            for delegate in change.delegates:
                rows.append(list(table[delegate.delegate if isinstance(delegate, Partition) else delegate]))
                if isinstance(delegate, Partition):
                    made.append((rows[-1], read(_place_of(rows[-1])).of_partition(delegate)))
        new_rows = {id(row) for row, _ in made}
        kept = (row for plan in plans for row in plan[ExecutionPlan.DELEGATES] or () if id(row) not in new_rows)
        taken = set(map(_place_of, kept))
        for row, blob in made:
            place = self._store(_place_of(row), blob, beside=_place_of(row) in taken)
            taken.add(place)
            row[BackendDelegate.PROCESSED] = [each or None for each in place]

    def _extent(self, place: _BlobPlace) -> Extent:
        if place.location == _IN_SEGMENT:
            return self._segments.pick(place.number).source
        inline = self._root[Program.BACKEND_DELEGATE_DATA] or []
        if place.number >= len(inline) or not inline[place.number][ONLY_FIELD]:
            raise damaged("it refers to data that does not exist")
        [extent] = inline[place.number][ONLY_FIELD].pieces
        assert isinstance(extent, Extent)
        return extent

    def _store(self, place: _BlobPlace, blob: list[Piece], beside: bool) -> _BlobPlace:
        if place.location == _IN_SEGMENT:
            number = self._segments.add_beside(place.number) if beside else place.number
            self._segments.pick(number).pieces = blob
            return place._replace(number=number)
        inline = self._root[Program.BACKEND_DELEGATE_DATA]
        number = len(inline) if beside else place.number
        inline[number : number + 1] = [[Blob(blob, inline[place.number][ONLY_FIELD].alignment)]]
        return place._replace(number=number)


def _reorder(plan: Row, order: Sequence[int]) -> None:
    """These delegates take each other's places. One that nothing calls stays where it is."""
    places, table = dict(zip(order, sorted(order), strict=True)), list(plan[ExecutionPlan.DELEGATES])
    for present, place in places.items():
        plan[ExecutionPlan.DELEGATES][place] = table[present]
    for kind, call in methods.instructions_of(plan):
        if kind == InstructionArguments.DELEGATE_CALL:
            call[slots.DelegateCall.DELEGATE_INDEX] = places[call[slots.DelegateCall.DELEGATE_INDEX] or 0] or None
