"""What `optimize` returns."""

from dataclasses import dataclass

from ..typed_row import TypedRow


@dataclass(frozen=True)
class OptimizeRow(TypedRow):
    """One row of `optimize`: an arena, or the file."""

    item: str
    method: str | None
    mem_id: int | None
    before_bytes: int
    after_bytes: int
    lower_bound_bytes: int | None = None
    # What each step gave back of an arena. They add up to the difference.
    repacking_bytes: int | None = None
    reordering_bytes: int | None = None
    in_place_bytes: int | None = None
    # With other instructions, what those and their first packing gave. A cut takes some.
    restructuring_bytes: int | None = None


@dataclass(frozen=True)
class RamRow(TypedRow):
    """All the RAM that is held, its peak, or the peak before and after one step."""

    item: str
    before_bytes: int
    after_bytes: int
    saved_bytes: int
