"""The geometry of the memory maps, shared by the page and the SVG."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..analysis.plan.packing import Block, pack
from ..query import maps
from ..query.check import Checked
from ..query.maps import Box, ConflictMark, MapContents, MapSubject
from ..query.session import Session
from ..query.status import FAIL, CheckRow
from ..text import in_brackets
from ..units import format_size

_MOST_STACKED = 50_000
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
    method: str
    # A workspace has none.
    mem_id: int | None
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
    # A fuller call shares its workspace.
    is_further_call: bool
    # Like `one arena of 16 KiB, shared by 3 methods`. None if its memory is its own, or the trace does not tell.
    sharing: str | None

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
    """A map of each buffer that holds tensors, largest first, and then of the further calls of a shared workspace."""
    checked = checked or Checked([], {})
    contents = maps.contents(session)
    sharers = defaultdict(list)
    for each in contents:
        sharers[each.subject.memory_key].append(each.subject)
    return [
        _map(each, _verdict(each.subject, checked), _sharing(each.subject, sharers[each.subject.memory_key]))
        for each in contents
    ]


def leading(all_maps: list[MemoryMap], arenas: int, workspaces: int) -> list[MemoryMap]:
    """The largest few of each sort, since workspaces would crowd out the arenas, and all that need attention."""
    room = {"arena": arenas, "workspace": workspaces}
    chosen = []
    for each in all_maps:
        room[each.holder] -= 1
        if (room[each.holder] >= 0 and not each.is_further_call) or each.needs_attention:
            chosen.append(each)
    return chosen


def _verdict(subject: MapSubject, checked: Checked) -> CheckRow | None:
    rows, calls = checked
    if subject.call_id is not None:
        return calls.get(subject.call_id)
    budgeted = (row for row in rows if row.budget_bytes is not None)
    return next((row for row in budgeted if (row.method, row.mem_id) == (subject.method, subject.mem_id)), None)


def _sharing(subject: MapSubject, sharers: list[MapSubject]) -> str | None:
    if subject.memory_key is None or len(sharers) < 2:
        return None
    users = f"{len(sharers):,} {'delegate calls' if subject.buffer == 'workspace' else 'methods'}"
    largest = max(each.size_bytes or 0 for each in sharers)
    return f"one {subject.buffer} of {format_size(largest)}, shared by {users}"


def _map(contents: MapContents, verdict: CheckRow | None, sharing: str | None) -> MemoryMap:
    subject, boxes, axis = contents.subject, contents.boxes, "offset"
    if subject.size_bytes is None:
        boxes, axis = _place_profiled(subject, boxes)
    across, peak_at = ("step", subject.peak_step) if subject.peak_layer is None else ("layer", subject.peak_layer)
    operator = f", {subject.peak_operator}" if subject.peak_operator else ""
    return MemoryMap(
        title=_title(subject),
        method=subject.method,
        mem_id=subject.mem_id,
        holder="workspace" if subject.buffer == "workspace" else "arena",
        axis=axis,
        first_step=subject.first_step,
        last_step=subject.last_step,
        planned_bytes=subject.size_bytes,
        peak_bytes=subject.peak_live_bytes,
        peak_step=peak_at,
        peak_place=f"{across} {peak_at:,}{operator}{in_brackets(subject.peak_module, subject.peak_source)}",
        boxes=boxes,
        curve=contents.curve,
        conflicts=contents.conflicts,
        verdict=verdict,
        extent=_extent(subject.peak_live_bytes if subject.size_bytes is None else subject.size_bytes, boxes),
        is_further_call=subject.is_further_call,
        sharing=sharing,
    )


def _title(subject: MapSubject) -> str:
    """Like `forward, arena 1 DTCM`, or `cuda:0` in a profile."""
    if subject.buffer == "workspace":
        return f"{subject.method}, workspace of {subject.name} at step {subject.peak_step:,}"
    if subject.size_bytes is None and subject.name:
        return subject.name
    return f"{subject.method}, arena {subject.mem_id}" + (f" {subject.name}" if subject.name else "")


def _extent(size_bytes: int, boxes: list[Box]) -> int:
    return max([size_bytes, *(box.y + box.size_bytes for box in boxes)])


def _place_profiled(subject: MapSubject, boxes: list[Box]) -> tuple[list[Box], str]:
    """By address, which shows fragmentation. Scattered blocks, like a heap's, would hide what the peak is made of."""
    placed = _without_gaps([box for box in boxes if box.address])
    top = _extent(0, placed)
    is_scattered = subject.device == "cpu" or top > _SCATTERED * subject.peak_live_bytes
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
