"""The geometry of the memory maps, shared by the page and the SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..analysis.plan.packing import Block, pack
from ..query import maps, overview
from ..query.check import Checked
from ..query.maps import Box, ConflictMark, WorkspaceContents
from ..query.overview import ArenaUsage
from ..query.session import Session
from ..query.status import FAIL, CheckRow
from ..text import in_brackets
from . import verdicts
from .summary import arena_title, peak_place

_MOST_STACKED = 50_000
_CURVE_POINTS = 20_000
# Addresses that reach this many times the peak leave a map that is mostly empty.
_SCATTERED = 3


class Limit(NamedTuple):
    """A line across the map, or across the curve of live bytes."""

    name: Literal["arena", "workspace", "budget"]
    size_bytes: int
    on_curve: bool = False


@dataclass(frozen=True)
class MemoryMap:
    """All that is drawn for one arena or one delegate's workspace. `axis` says what y means."""

    title: str
    holder: Literal["arena", "workspace"]
    axis: str
    first_step: int
    last_step: int
    # None in a profile.
    planned_bytes: int | None
    peak_bytes: int
    peak_step: int
    peak_place: str
    boxes: list[Box]
    curve: list[int]
    conflicts: list[ConflictMark]
    # The row of `check` that holds it against a budget.
    verdict: CheckRow | None
    # The highest byte that it or any tensor reaches.
    extent: int

    @property
    def step_name(self) -> str:
        """What goes across."""
        return "layer" if self.holder == "workspace" else "step"

    @property
    def size_basis(self) -> str:
        """The file states an arena's size, but not a workspace's."""
        return "predicted" if self.holder == "workspace" else "planned"

    @property
    def needed_bytes(self) -> int:
        """A program's planned bytes, or a profile's peak."""
        return self.peak_bytes if self.planned_bytes is None else self.planned_bytes

    @property
    def needs_attention(self) -> bool:
        """Whether it has a conflict or exceeds its budget."""
        return bool(self.conflicts) or (self.verdict is not None and self.verdict.status == FAIL)

    @property
    def curve_leads(self) -> bool:
        """Whichever of curve and map has the budget goes on top, so that nothing is above a budget that is met."""
        return self.planned_bytes is None

    @property
    def limits(self) -> list[Limit]:
        """A profile's addresses reach higher than its live bytes, so its budget belongs on the curve."""
        found = [] if self.planned_bytes is None else [Limit(self.holder, self.planned_bytes)]
        budget = self.verdict.budget_bytes if self.verdict else None
        # A budget far above would flatten the picture. Its verdict is still shown.
        if budget is not None and budget <= 2 * self.needed_bytes:
            found.append(Limit("budget", budget, on_curve=self.curve_leads))
        return found

    @property
    def top(self) -> int:
        """The top of the map's axis."""
        return max([1, self.extent, *(limit.size_bytes for limit in self.limits if not limit.on_curve)])

    @property
    def curve_top(self) -> int:
        """The top of the curve's axis."""
        return max([1, self.peak_bytes, *(limit.size_bytes for limit in self.limits if limit.on_curve)])


def build(session: Session, checked: Checked | None = None) -> list[MemoryMap]:
    """A map of each arena and workspace that holds tensors, largest first."""
    rows, calls = checked or Checked([], {})
    arenas = [
        _arena(session, arena, arena.peak_step, rows)
        for arena in overview.arenas(session)
        if arena.peak_step is not None
    ]
    workspaces = [_workspace(each, calls.get(each.workspace.instruction_id)) for each in maps.workspaces(session)]
    return sorted([*arenas, *workspaces], key=lambda each: -each.needed_bytes)


def leading(all_maps: list[MemoryMap], arenas: int, workspaces: int) -> list[MemoryMap]:
    """The largest few of each sort, since workspaces would crowd out the arenas, and all that need attention."""
    room = {"arena": arenas, "workspace": workspaces}
    chosen = []
    for each in all_maps:
        room[each.holder] -= 1
        if room[each.holder] >= 0 or each.needs_attention:
            chosen.append(each)
    return chosen


def _arena(session: Session, arena: ArenaUsage, peak_step: int, checked: Sequence[CheckRow]) -> MemoryMap:
    boxes, axis = maps.boxes(session, arena), "offset"
    if arena.planned_bytes is None:
        boxes, axis = _place_profiled(arena, boxes)
    return MemoryMap(
        title=arena_title(arena),
        holder="arena",
        axis=axis,
        first_step=arena.first_step,
        last_step=arena.last_step,
        planned_bytes=arena.planned_bytes,
        peak_bytes=arena.peak_live_bytes,
        peak_step=peak_step,
        peak_place=peak_place(arena),
        boxes=boxes,
        curve=overview.curve(session, arena, _CURVE_POINTS),
        conflicts=maps.conflicts(session, arena),
        verdict=verdicts.of_arena(checked, arena),
        extent=_extent(arena.needed_bytes, boxes),
    )


def _workspace(contents: WorkspaceContents, verdict: CheckRow | None) -> MemoryMap:
    workspace, boxes, curve = contents
    where = in_brackets(workspace.peak_module, workspace.peak_source)
    return MemoryMap(
        title=f"{workspace.method}, workspace of {workspace.backend} at step {workspace.step:,}",
        holder="workspace",
        axis="offset",
        first_step=0,
        last_step=len(curve) - 1,
        planned_bytes=workspace.workspace_bytes,
        peak_bytes=workspace.peak_live_bytes,
        peak_step=workspace.peak_layer,
        peak_place=f"layer {workspace.peak_layer:,}, {workspace.peak_operator}{where}",
        boxes=boxes,
        curve=curve,
        conflicts=[],
        verdict=verdict,
        extent=_extent(workspace.workspace_bytes, boxes),
    )


def _extent(size_bytes: int, boxes: list[Box]) -> int:
    return max([size_bytes, *(box.y + box.size_bytes for box in boxes)])


def _place_profiled(arena: ArenaUsage, boxes: list[Box]) -> tuple[list[Box], str]:
    """By address, which shows fragmentation. Scattered blocks, like a heap's, would hide what the peak is made of."""
    placed = _without_gaps([box for box in boxes if box.address])
    top = _extent(0, placed)
    is_scattered = arena.device == "cpu" or top > _SCATTERED * arena.peak_live_bytes
    if not placed or (is_scattered and len(boxes) <= _MOST_STACKED):
        return _stacked(boxes, 0), "bytes, stacked for display and not by address"
    return placed + _stacked([box for box in boxes if not box.address], top), "address, without the ranges never used"


def _without_gaps(boxes: list[Box]) -> list[Box]:
    """Real addresses are far apart, so ranges that nothing ever uses are cut out."""
    placed = []
    top = reached = 0
    for box in sorted(boxes, key=lambda box: box.y):
        y = top - max(0, reached - box.y)
        placed.append(box._replace(y=y))
        top, reached = max(top, y + box.size_bytes), max(reached, box.y + box.size_bytes)
    return placed


def _stacked(boxes: list[Box], floor: int) -> list[Box]:
    offsets = pack([Block(box.size_bytes, box.first_step, box.last_step) for box in boxes]).offsets
    return [box._replace(y=floor + offset) for box, offset in zip(boxes, offsets, strict=True)]
