"""The records behind the summary and the memory map. Each comes from the file of its name in sql/queries."""

from typing import NamedTuple

from .session import Session


class ArenaUsage(NamedTuple):
    """An arena with its peak, and its method's span of steps."""

    arena_id: int
    method: str
    mem_id: int
    # The user's name for it, or else its device unless that is a program's CPU.
    name: str | None
    device: str | None
    # None in a profile.
    planned_bytes: int | None
    peak_live_bytes: int
    # None when it holds no tensor.
    peak_step: int | None
    peak_operator: str | None
    peak_module: str | None
    peak_source: str | None
    first_step: int
    last_step: int

    @property
    def needed_bytes(self) -> int:
        """What a device must provide: a program's planned bytes, or a profile's peak."""
        return self.peak_live_bytes if self.planned_bytes is None else self.planned_bytes


class PeakTensor(NamedTuple):
    """A tensor that adds to its arena's peak."""

    name: str
    shape: str | None
    dtype: str | None
    module: str | None
    source: str | None
    category: str | None
    counted_bytes: int
    # How many add to that peak, this one included.
    tensors_at_peak: int


class FilePart(NamedTuple):
    """All the file's bytes of one kind."""

    part: str
    size_bytes: int
    external_bytes: int | None


class _ArenaNote(NamedTuple):
    method: str
    mem_id: int
    device: str | None
    is_planned: bool
    note: str


class _CurvePoint(NamedTuple):
    point: int
    highest_bytes: int
    last_bytes: int


def notes(session: Session) -> list[str]:
    """The trace's own notes, then each arena's."""
    found: list[str] = session.values("notes")
    for arena in session.records(_ArenaNote, "arena_notes"):
        place = f"{arena.method}, arena {arena.mem_id}" if arena.is_planned else arena.device
        found.append(f"{place}: {arena.note}")
    return found


def arenas(session: Session) -> list[ArenaUsage]:
    """Every arena, largest first."""
    return session.records(ArenaUsage, "arenas")


def curve(session: Session, arena: ArenaUsage, most_points: int) -> list[int]:
    """The most live bytes in each of equal spans of steps, so that no peak is lost."""
    steps = arena.last_step - arena.first_step + 1
    points = min(most_points, steps)
    sampled = session.records(
        _CurvePoint, "curve", arena_id=arena.arena_id, first_step=arena.first_step, steps=steps, points=points
    )
    by_point = {each.point: each for each in sampled}
    values, held = [], 0
    for point in range(points):
        if sample := by_point.get(point):
            values.append(sample.highest_bytes)
            held = sample.last_bytes
        else:
            values.append(held)
    return values


def largest_at_peak(session: Session, arena: ArenaUsage, count: int) -> list[PeakTensor]:
    """The `count` tensors that add most to the arena's peak."""
    return session.records(PeakTensor, "largest_at_peak", arena_id=arena.arena_id, count=count)


def file_parts(session: Session) -> list[FilePart]:
    """What the file is made of, largest first."""
    return session.records(FilePart, "file_parts")
