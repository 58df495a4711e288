"""The records behind the flame graphs."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .series import SeriesKey
from .session import Session


class Portion(NamedTuple):
    """Some bytes, multiply-accumulates or time, and whose they are."""

    # A part of the RAM or the flash, a category of a profile's memory, or an operator.
    part: str
    # Empty for the model itself.
    module: str | None
    # A tensor, weight or layer. None for what is not told apart further.
    name: str | None
    amount: int


def of_ram(session: Session) -> list[Portion]:
    """What can be traced to a tensor, a layer or a weight. The parts of the RAM hold more."""
    return session.records(Portion, "flame_ram")


def of_flash(session: Session) -> list[Portion]:
    """What has a name. The parts of the file may hold more."""
    return session.records(Portion, "flame_flash")


def of_device(session: Session, mem_id: int | None) -> list[Portion]:
    """The tensors at the peak of a profile's device. Empty if it has only counters."""
    return session.records(Portion, "flame_device", mem_id=mem_id)


def of_macs(session: Session) -> dict[SeriesKey, list[Portion]]:
    """For each method that multiplies."""
    return _by_series(session.table("flame_macs").rows)


def of_time(session: Session) -> dict[SeriesKey, list[Portion]]:
    """For each method or phase whose operators were timed."""
    return _by_series(session.table("flame_time").rows)


def _by_series(rows: Iterable[tuple[str, str | None, str, str | None, int]]) -> dict[SeriesKey, list[Portion]]:
    found = defaultdict(list)
    for method, phase, operator, module, amount in rows:
        found[SeriesKey(method, phase)].append(Portion(operator, module, None, amount))
    return found
