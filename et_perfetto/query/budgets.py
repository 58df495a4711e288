"""Reads budgets, and finds the arenas that they mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import arguments
from ..errors import InputError
from ..quantities import Duration, parse_duration, parse_size
from ..units import COUNTED_BUDGETS, TIME_BUDGETS
from .session import Session

Given = Mapping[int | str, int | str] | Mapping[int, int | str] | Mapping[str, int | str]
EXAMPLE = '{1: "512KiB"}'
# The keys that mean no arena. Each is a field of Budgets.
_FIXED_KEYS = ("ram", "flash", "workspace", "fast_scratch", "file", *COUNTED_BUDGETS)


@dataclass
class Budgets:
    """Limits in bytes, but for the two counts within a method, and the times. Those of arenas are by mem_id."""

    arenas: dict[int, int] = field(default_factory=dict)
    ram: int | None = None
    flash: int | None = None
    workspace: int | None = None
    fast_scratch: int | None = None
    file: int | None = None
    partitions: int | None = None
    graph_breaks: int | None = None
    # By the keys of TIME_BUDGETS.
    times: dict[str, Duration] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        """Whether nothing is limited."""
        return self == Budgets()

    @property
    def has_counts(self) -> bool:
        """Whether partitions or graph breaks are limited."""
        return self.partitions is not None or self.graph_breaks is not None


class _ArenaKeys(NamedTuple):
    mem_id: int
    name: str
    # None for a planned arena, since a program can have several on one device.
    profiled_device: str | None

    @property
    def keys(self) -> list[str]:
        return [key.lower() for key in (str(self.mem_id), self.name, self.profiled_device) if key]


def resolve(session: Session, given: Given | None) -> Budgets:
    """A key is a mem_id, an arena's name, a device, one of the totals, or a count."""
    budgets = Budgets()
    pairs = arguments.mapping("budgets", given, EXAMPLE)
    arenas = session.records(_ArenaKeys, "arena_names") if pairs else []
    for key, text in pairs.items():
        target = str(key).strip().lower()
        mem_ids = {arena.mem_id for arena in arenas if target in arena.keys}
        if mem_ids and target in (*_FIXED_KEYS, *TIME_BUDGETS):
            raise _two_meanings(target, min(mem_ids))
        if target in TIME_BUDGETS:
            time = parse_duration(text)
            budgets.times[target] = min(time, budgets.times.get(target, time))
        elif target in _FIXED_KEYS:
            limit = _parse_count(target, text) if target in COUNTED_BUDGETS else parse_size(text)
            earlier = getattr(budgets, target)
            setattr(budgets, target, limit if earlier is None else min(limit, earlier))
        elif len(mem_ids) == 1:
            mem_id, limit = mem_ids.pop(), parse_size(text)
            budgets.arenas[mem_id] = min(limit, budgets.arenas.get(mem_id, limit))
        elif mem_ids:
            raise InputError(f"Several arenas are called {key!r}. Give a budget for each mem_id.")
        else:
            raise InputError(f"There is no arena {key!r} to budget. Choose from: {_choices(arenas)}.")
    return budgets


def _parse_count(key: str, given: object) -> int:
    if (count := arguments.as_whole_number(given)) is None:
        raise InputError(f"{given!r} is not a count. Write it like {key}=2.")
    return count


def _two_meanings(key: str, mem_id: int) -> InputError:
    return InputError(
        f"The budget {key} has two meanings, since arena {mem_id} has that name too. "
        f"For the arena, write {mem_id}=SIZE. For the other, rename the arena with --arena-name {mem_id}=NAME."
    )


def _choices(arenas: list[_ArenaKeys]) -> str:
    known = sorted({(arena.mem_id, arena.name) for arena in arenas})
    labels = [f"{mem_id} ({name})" if name else str(mem_id) for mem_id, name in known]
    return ", ".join([*labels, *_FIXED_KEYS, *TIME_BUDGETS])
