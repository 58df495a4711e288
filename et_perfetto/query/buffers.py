"""The summary's arenas, workspaces and devices, and what their peaks are made of."""

from itertools import groupby
from typing import Any

from . import readings
from .readings import Reading
from .session import Session
from .summary import BufferUsage, PeakCategory, PeakDetail, PeakPlace, PeakTensor

# How many of each sort get their detail. A program can have hundreds of workspaces, which would crowd out its arenas.
_DETAILED = {"arena": 3, "device": 3, "workspace": 1}
_CURVE_POINTS = 60


def largest_first(session: Session) -> tuple[BufferUsage, ...]:
    """Every row of `et_buffers`."""
    peaks, room = readings.peaks(session), dict(_DETAILED)
    rows = session.table("buffers").dicts()
    # Several arenas must still fit one screen.
    listed = 4 if sum(row["buffer"] == "arena" and row["peak_step"] is not None for row in rows) < 2 else 3
    found = []
    for row in rows:
        peak = peaks.get(row["arena_id"]) or _workspace_peak(row)
        usage = BufferUsage(
            **{field: row[field] for field in BufferUsage._fields if field in row},
            peak_is_lower_bound=peak.is_lower_bound,
            cause=peak.cause,
        )
        if usage.buffer == "device":
            usage = usage._replace(reserved_bytes=_reserved(session, row))
        holds_tensors = usage.peak_step is not None and (usage.buffer != "workspace" or usage.peak_live_bytes)
        if holds_tensors and room[usage.buffer]:
            room[usage.buffer] -= 1
            usage = usage._replace(detail=_detail(session, row, listed))
        found.append(usage)
    return tuple(found)


def _workspace_peak(row: dict[str, Any]) -> Reading:
    if row["basis"] in ("at least", "unknown") or row["peak_live_bytes"] is None:
        return readings.at_least(row["peak_live_bytes"], row["note"])
    return readings.known(row["peak_live_bytes"])


def _reserved(session: Session, row: dict[str, Any]) -> int | None:
    reserved: int | None = session.value("peak_reserved", arena_id=row["arena_id"])
    # Less than the peak is no true figure, and a note says so.
    return reserved if reserved and reserved >= row["peak_live_bytes"] else None


def _detail(session: Session, row: dict[str, Any], listed: int) -> PeakDetail:
    curve = tuple(curves(session, _CURVE_POINTS, row["id"]).get((row["id"], row["call_id"]), [0]))
    if row["buffer"] == "device":
        return PeakDetail(
            curve,
            categories=tuple(session.records(PeakCategory, "peak_categories", arena_id=row["arena_id"])),
            places=tuple(session.records(PeakPlace, "peak_places", buffer_id=row["id"])),
        )
    largest = session.table("largest_at_peak", buffer_id=row["id"], count=listed)
    tensors = largest.dicts()[0]["tensors_at_peak"] if largest.rows else None
    return PeakDetail(curve, tuple(largest.records(PeakTensor)), tensors)


def curves(session: Session, most_points: int, buffer_id: int | None = None) -> dict[tuple[int, int | None], list[int]]:
    """By buffer and call: the most live bytes in each of equal spans, so that no peak is lost."""
    rows = session.table("curves", points=most_points, buffer_id=buffer_id).rows
    found = {}
    for (buffer, call, points), own in groupby(rows, lambda row: row[:3]):
        sampled = {point: (highest, last) for *_, point, highest, last in own}
        values, held = [], 0
        for point in range(points):
            highest, held = sampled.get(point, (held, held))
            values.append(highest)
        found[buffer, call] = values
    return found
