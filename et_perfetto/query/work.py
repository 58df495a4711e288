"""Reads what a program computes, and how fast."""

from typing import NamedTuple

from .session import Session


class RooflinePoint(NamedTuple):
    """A timed kernel call or layer that multiplies. Rates are per unit of the trace's time."""

    operator: str
    step: int
    layer: int | None
    source: str | None
    macs_per_byte: float
    macs_per_time: float
    # Of one call.
    time: float
    limited_by: str
    percent_of_best: float
    best_macs_per_time: float
    best_bytes_per_time: float


def roofline(session: Session) -> list[RooflinePoint]:
    """Slowest first."""
    return session.records(RooflinePoint, "roofline")
