"""Reads budgets, and finds the arenas that they mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..errors import InputError
from ..units import parse_size
from .session import Session

Given = Mapping[int | str, int | str] | Mapping[int, int | str] | Mapping[str, int | str]
_SCRATCH, _FILE = "scratch", "file"


@dataclass
class Budgets:
    arenas: dict[int, int] = field(default_factory=dict)
    scratch: int | None = None
    file: int | None = None


def resolve(session: Session, given: Given | None) -> Budgets:
    """A key is a mem_id, an arena's name, a device, `scratch` or `file`."""
    budgets = Budgets()
    arenas = session.select("SELECT method, mem_id, name, device, planned_bytes FROM et_arenas").dicts()
    for key, text in (given or {}).items():
        size, target = parse_size(text), str(key).strip().lower()
        mem_ids = {a["mem_id"] for a in arenas if target in (str(a["mem_id"]), (a["name"] or "").lower())}
        mem_ids = mem_ids or {a["mem_id"] for a in arenas if a["planned_bytes"] is None and target == a["device"]}
        if len(mem_ids) == 1:
            mem_id = mem_ids.pop()
            budgets.arenas[mem_id] = min(size, budgets.arenas.get(mem_id, size))
        elif mem_ids:
            raise InputError(f"Several arenas are called {key!r}. Give a budget for each mem_id.")
        elif target == _SCRATCH:
            budgets.scratch = size
        elif target == _FILE:
            budgets.file = size
        else:
            known = sorted({(arena["mem_id"], arena["name"] or "") for arena in arenas})
            choices = [f"{mem_id} ({name})" if name else str(mem_id) for mem_id, name in known]
            raise InputError(
                f"There is no arena {key!r} to budget. Choose from: {', '.join([*choices, _SCRATCH, _FILE])}."
            )
    return budgets
