"""Reads budgets, and finds the arenas that they mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import arguments
from ..errors import InputError
from ..quantities import parse_size
from ..units import COUNTED_BUDGETS
from .session import Session

Given = Mapping[int | str, int | str] | Mapping[int, int | str] | Mapping[str, int | str]
# By key, the field of Budgets that it sets.
_TOTALS = {
    "total": "ram",
    **{name: name for name in ("ram", "flash", "scratch", "fast_scratch", "file", *COUNTED_BUDGETS)},
}


@dataclass
class Budgets:
    """Limits in bytes, but for the last two, which count within a method. Those of arenas are by mem_id."""

    arenas: dict[int, int] = field(default_factory=dict)
    ram: int | None = None
    flash: int | None = None
    scratch: int | None = None
    fast_scratch: int | None = None
    file: int | None = None
    partitions: int | None = None
    graph_breaks: int | None = None

    @property
    def is_empty(self) -> bool:
        """Whether nothing is limited."""
        return self == Budgets()

    @property
    def has_counts(self) -> bool:
        """Whether partitions or graph breaks are limited."""
        return self.partitions is not None or self.graph_breaks is not None


class _Arena(NamedTuple):
    mem_id: int
    name: str
    # None for a planned arena, since a program can have several on one device.
    profiled_device: str | None


def resolve(session: Session, given: Given | None) -> Budgets:
    """A key is a mem_id, an arena's name, a device, one of the totals, or a count."""
    budgets = Budgets()
    pairs = arguments.mapping("budgets", given, '{1: "512KiB"}')
    arenas = session.records(_Arena, "arena_names") if pairs else []
    for key, text in pairs.items():
        target = str(key).strip().lower()
        mem_ids = _mem_ids_called(target, arenas)
        is_count = target in COUNTED_BUDGETS and not mem_ids
        limit = _parse_count(target, text) if is_count else parse_size(text)
        if len(mem_ids) == 1:
            mem_id = mem_ids.pop()
            budgets.arenas[mem_id] = min(limit, budgets.arenas.get(mem_id, limit))
        elif mem_ids:
            raise InputError(f"Several arenas are called {key!r}. Give a budget for each mem_id.")
        elif target in _TOTALS:
            earlier = getattr(budgets, _TOTALS[target])
            setattr(budgets, _TOTALS[target], limit if earlier is None else min(limit, earlier))
        else:
            raise InputError(f"There is no arena {key!r} to budget. Choose from: {_choices(arenas)}.")
    return budgets


def _parse_count(key: str, given: object) -> int:
    if (count := arguments.as_whole_number(given)) is None:
        raise InputError(f"{given!r} is not a count. Write it like {key}=2.")
    return count


def _mem_ids_called(target: str, arenas: list[_Arena]) -> set[int]:
    named = {arena.mem_id for arena in arenas if target in (str(arena.mem_id), arena.name.lower())}
    return named or {arena.mem_id for arena in arenas if target == arena.profiled_device}


def _choices(arenas: list[_Arena]) -> str:
    known = sorted({(arena.mem_id, arena.name) for arena in arenas})
    labels = [f"{mem_id} ({name})" if name else str(mem_id) for mem_id, name in known]
    return ", ".join([*labels, *dict.fromkeys(_TOTALS.values())])
