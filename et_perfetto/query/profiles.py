"""The records behind the summary of a profile. Each comes from a file in sql/queries."""

from typing import NamedTuple

from .overview import ArenaUsage
from .session import Session
from .times import SlowLine


class PeakPlace(NamedTuple):
    """The tensors of a peak that one source line made."""

    source: str | None
    # What they go by if they have no line.
    stand_in: str | None
    size_bytes: int
    tensors: int
    # The line's operator, if it has only one.
    operator: str | None


class PeakCategory(NamedTuple):
    """The bytes of a peak that serve one purpose."""

    category: str
    size_bytes: int


class DeviceUsage(NamedTuple):
    """How much of the profile a device spent working."""

    device: str
    launches: int
    busy_time: int
    elapsed_time: int


class OperatorShare(NamedTuple):
    """An operator's part of some time, beside all of its CPU time."""

    operator: str
    time: int
    whole_time: int
    # Both None for work that no operator launched.
    cpu_time: int | None
    calls: int | None


def is_profile(session: Session) -> bool:
    """True of a snapshot too."""
    return bool(session.value("is_profile"))


def peak_places(session: Session, arena: ArenaUsage) -> list[PeakPlace]:
    """Largest first. Empty for a source that has counters but no lifetimes."""
    return session.records(PeakPlace, "peak_places", arena_id=arena.arena_id)


def peak_categories(session: Session, arena: ArenaUsage) -> list[PeakCategory]:
    """Largest first. Empty for a source that has none."""
    return session.records(PeakCategory, "peak_categories", arena_id=arena.arena_id)


def peak_reserved(session: Session, arena: ArenaUsage) -> int | None:
    """The most that a caching allocator held from the device."""
    reserved: int | None = session.value("peak_reserved", arena_id=arena.arena_id)
    return reserved


def devices(session: Session) -> list[DeviceUsage]:
    """Those that ran kernels or copies, busiest first."""
    return session.records(DeviceUsage, "devices")


def device_times(session: Session) -> list[OperatorShare]:
    """What each operator's work took on the devices, largest first."""
    return session.records(OperatorShare, "device_times")


def cpu_only_times(session: Session) -> list[OperatorShare]:
    """What each operator took while no device was working, largest first."""
    return session.records(OperatorShare, "cpu_only_times")


def slowest_device_line(session: Session) -> SlowLine | None:
    """None without source lines."""
    return next(iter(session.records(SlowLine, "slowest_device_line")), None)
