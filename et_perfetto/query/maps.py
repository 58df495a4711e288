"""The records behind the memory maps. Each comes from a file sql/queries/map_*.sql."""

from collections import defaultdict
from typing import NamedTuple

from .overview import ArenaUsage
from .ram import Workspace
from .session import Session


class Box(NamedTuple):
    """A tensor's rectangle. In a workspace, its steps are layers."""

    id: int
    first_step: int
    last_step: int
    # Where it is drawn: its offset, unless the map's axis says otherwise.
    y: int
    size_bytes: int
    name: str
    shape: str | None
    dtype: str | None
    kind: str
    module: str | None
    operator: str | None
    source: str | None
    # As text, because JavaScript would round a large one.
    address: str | None
    # The delegate call whose workspace holds it. None in an arena.
    instruction_id: int | None


class ConflictMark(NamedTuple):
    """The rectangle that marks a conflict, with the boxes that it concerns."""

    first_step: int
    last_step: int
    y: int
    size_bytes: int
    problem: str
    is_error: bool
    tensor_id: int
    other_tensor_id: int | None


class WorkspaceContents(NamedTuple):
    """A workspace with its tensors, and its live bytes at each layer."""

    workspace: Workspace
    boxes: list[Box]
    curve: list[int]


class _Sample(NamedTuple):
    instruction_id: int
    live_bytes: int


def boxes(session: Session, arena: ArenaUsage) -> list[Box]:
    """A program's offsets are spelled in decimal, and a profile's addresses in hexadecimal."""
    address_format = "0x%x" if arena.planned_bytes is None else "%,d"
    return session.records(Box, "map_boxes", arena_id=arena.arena_id, address_format=address_format)


def conflicts(session: Session, arena: ArenaUsage) -> list[ConflictMark]:
    """Errors first."""
    return session.records(ConflictMark, "map_conflicts", arena_id=arena.arena_id)


def workspaces(session: Session) -> list[WorkspaceContents]:
    """Largest first. A program can have hundreds, so all are read at once."""
    found = session.records(Workspace, "map_workspaces")
    if not found:
        return []
    tensors, curves = defaultdict(list), defaultdict(list)
    for box in session.records(Box, "map_workspace_boxes"):
        tensors[box.instruction_id].append(box)
    for sample in session.records(_Sample, "map_workspace_curves"):
        curves[sample.instruction_id].append(sample.live_bytes)
    return [WorkspaceContents(each, tensors[each.instruction_id], curves[each.instruction_id]) for each in found]
