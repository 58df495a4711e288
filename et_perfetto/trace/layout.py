"""Lays tensors out in rows by address, so that no two in a row are alive together."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ..model.capture import Tensor

_MOST_ADDRESS_ROWS = 64
_BANDS = 16
_UNITS = {"MiB": 1 << 20, "KiB": 1 << 10, "B": 1}
_birth = attrgetter("first_step")

_Spelling = Callable[[int], str]


class TensorRow(NamedTuple):
    """Tensors whose lifetimes do not meet, in order of birth."""

    name: str
    tensors: list[Tensor]


def _exact_spelling(offsets: list[int]) -> _Spelling:
    """In the largest unit that divides them all. The UI merges rows of one name, so no offset may be rounded."""
    common = math.gcd(*offsets)
    unit, scale = next((unit, scale) for unit, scale in _UNITS.items() if common % scale == 0)
    return lambda offset: f"{offset // scale:,} {unit}" if offset else "0 B"


def _row_name(tensors: list[Tensor], spell: _Spelling) -> str:
    offsets = [tensor.offset for tensor in tensors if tensor.offset is not None]
    lowest, highest = min(offsets), max(offsets)
    return f"@ {spell(lowest)}" if lowest == highest else f"@ {spell(lowest)} to {spell(highest)}"


def address_rows(tensors: list[Tensor], addresses: bool = False) -> list[TensorRow]:
    """Rows in address order. Too many for a screen become bands, whose lanes the UI merges by name."""
    placed = [tensor for tensor in tensors if tensor.offset is not None and tensor.size]
    # These overlap nothing, but at their offset they would seem to.
    empty = [tensor for tensor in tensors if tensor.offset is not None and not tensor.size]
    unplaced = [tensor for tensor in tensors if tensor.offset is None]
    by_address = sorted(placed, key=attrgetter("offset", "first_step"))
    spell = hex if addresses else _exact_spelling([tensor.offset or 0 for tensor in placed])
    rows = _rows_by_offset(by_address, spell)
    if rows is None:
        rows = _bands(by_address, spell)
    rows += _band("No bytes", empty)
    return rows + _band("Address unknown", unplaced)


def _rows_by_offset(by_address: list[Tensor], spell: _Spelling) -> list[TensorRow] | None:
    """Each offset joins the row above it if their lifetimes allow. None if that takes too many rows."""
    rows: list[list[Tensor]] = []
    for _, at_offset in groupby(by_address, attrgetter("offset")):
        for lane in _lanes(at_offset):
            if rows and all(_fits(rows[-1], tensor) for tensor in lane):
                for tensor in lane:
                    rows[-1].insert(_position(rows[-1], tensor), tensor)
            else:
                rows.append(lane)
        if len(rows) > _MOST_ADDRESS_ROWS:
            return None
    return [TensorRow(_row_name(row, spell), row) for row in rows]


def _bands(by_address: list[Tensor], spell: _Spelling) -> list[TensorRow]:
    per_band = math.ceil(len(by_address) / _BANDS)
    rows = []
    for first in range(0, len(by_address), per_band):
        band = by_address[first : first + per_band]
        rows += _band(_row_name(band, spell), band)
    return rows


def _band(name: str, tensors: list[Tensor]) -> list[TensorRow]:
    return [TensorRow(name, lane) for lane in _lanes(sorted(tensors, key=_birth))]


def _position(row: list[Tensor], tensor: Tensor) -> int:
    return bisect_left(row, tensor.first_step, key=_birth)


def _fits(row: list[Tensor], tensor: Tensor) -> bool:
    index = _position(row, tensor)
    after_previous = index == 0 or row[index - 1].last_step < tensor.first_step
    before_next = index == len(row) or tensor.last_step < row[index].first_step
    return after_previous and before_next


def _lanes(by_birth: Iterable[Tensor]) -> list[list[Tensor]]:
    """Gives each tensor the lowest lane that is free at its birth."""
    lanes: list[list[Tensor]] = []
    # Two heaps: of (last step, lane), and of lanes.
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for tensor in by_birth:
        while busy:
            busy_until, lane = busy[0]
            if busy_until >= tensor.first_step:
                break
            heapq.heappop(busy)
            heapq.heappush(free, lane)
        if free:
            lane = heapq.heappop(free)
            lanes[lane].append(tensor)
        else:
            lane = len(lanes)
            lanes.append([tensor])
        heapq.heappush(busy, (tensor.last_step, lane))
    return lanes
