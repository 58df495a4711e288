"""Spreads slices over tracks. Partly overlapping slices on one track would be changed on import."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from ..model.capture import Tensor
from ..units import format_size
from . import packets
from .packets import PacketWriter

_MOST_ADDRESS_ROWS = 64
_BANDS = 16
# The trace processor drops slices nested deeper than 255.
_DEEPEST = 200


class Row(NamedTuple):
    """Tensors whose lifetimes do not meet, in order of birth."""

    name: str
    tensors: list[Tensor]


def _offset(tensor: Tensor) -> int:
    return tensor.offset or 0


def _row_name(tensors: list[Tensor], addresses: bool) -> str:
    if any(tensor.offset is None for tensor in tensors):
        return "Address unknown"
    ends = sorted({min(map(_offset, tensors)), max(map(_offset, tensors))})
    return "@ " + " to ".join(map(hex if addresses else format_size, ends))


def address_rows(tensors: list[Tensor], addresses: bool = False) -> list[Row]:
    """Rows in address order. Too many for a screen become bands, whose lanes the UI merges by name."""
    ordered = sorted(tensors, key=lambda tensor: (_offset(tensor), tensor.first_step))
    if any(tensor.offset is None for tensor in tensors):
        placed = [tensor for tensor in tensors if tensor.offset is not None]
        unplaced = [tensor for tensor in tensors if tensor.offset is None]
        return address_rows(placed, addresses) + _band(unplaced, addresses)
    rows: list[list[Tensor]] = []
    for _, at_offset in groupby(ordered, _offset):
        for lane in _lanes(at_offset):
            if rows and all(_fits(rows[-1], tensor) for tensor in lane):
                for tensor in lane:
                    rows[-1].insert(_position(rows[-1], tensor), tensor)
            else:
                rows.append(lane)
        if len(rows) > _MOST_ADDRESS_ROWS:
            size = -(-len(ordered) // _BANDS)
            return [row for at in range(0, len(ordered), size) for row in _band(ordered[at : at + size], addresses)]
    return [Row(_row_name(row, addresses), row) for row in rows]


def _band(tensors: list[Tensor], addresses: bool) -> list[Row]:
    name = _row_name(tensors, addresses)
    return [Row(name, lane) for lane in _lanes(sorted(tensors, key=lambda tensor: tensor.first_step))]


def _position(row: list[Tensor], tensor: Tensor) -> int:
    return bisect_left(row, tensor.first_step, key=lambda placed: placed.first_step)


def _fits(row: list[Tensor], tensor: Tensor) -> bool:
    index = _position(row, tensor)
    return (index == 0 or row[index - 1].last_step < tensor.first_step) and (
        index == len(row) or tensor.last_step < row[index].first_step
    )


def _lanes(by_birth: Iterable[Tensor]) -> list[list[Tensor]]:
    lanes: list[list[Tensor]] = []
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for tensor in by_birth:
        while busy and busy[0][0] < tensor.first_step:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(lanes)
        if lane == len(lanes):
            lanes.append([])
        lanes[lane].append(tensor)
        heapq.heappush(busy, (tensor.last_step, lane))
    return lanes


class NestingTracks:
    """Same-named tracks, made as needed, that take spans in order of start and then outermost first."""

    def __init__(self, writer: PacketWriter, name: str, parent: int, description: str | None = None) -> None:
        self._writer = writer
        self._describe = (name, parent, description)
        self._lanes: list[tuple[int, list[int]]] = []
        # Where the last span went. Trying there first keeps a long overlap from scanning every lane.
        self._recent = 0

    def place(self, start: int, end: int) -> int:
        """The track on which the caller must now add the span's beginning."""
        for index in self._candidates():
            track, open_ends = self._lanes[index]
            self._close(track, open_ends, start)
            if not open_ends or (end <= open_ends[-1] and len(open_ends) < _DEEPEST):
                open_ends.append(end)
                self._recent = index
                return track
        name, parent, description = self._describe
        self._lanes.append((self._writer.track(name, parent, description=description), [end]))
        self._recent = len(self._lanes) - 1
        return self._lanes[-1][0]

    def _candidates(self) -> Iterator[int]:
        count = len(self._lanes)
        yield from range(min(count, 8))
        if count > 8:
            yield from ((self._recent + ahead) % count for ahead in range(8))

    def _close(self, track: int, open_ends: list[int], until: float) -> None:
        while open_ends and open_ends[-1] <= until:
            self._writer.add(open_ends.pop(), packets.end(track))

    def finish(self) -> None:
        for track, open_ends in self._lanes:
            self._close(track, open_ends, float("inf"))


def draw_modules(writer: PacketWriter, track: int, spans: Iterable[tuple[str | None, int, int]]) -> None:
    """Nested slices from (module path, start, end) of consecutive instructions."""
    open_path: list[str] = []
    reached = 0
    for module, start, end in (*spans, (None, 0, 0)):
        path = module.split(".")[:_DEEPEST] if module else []
        while open_path != path[: len(open_path)]:
            open_path.pop()
            writer.add(reached, packets.end(track))
        for name in path[len(open_path) :]:
            open_path.append(name)
            writer.add(max(start, reached), packets.begin(track, ".".join(open_path), category="et_module"))
        reached = max(end, reached)
