"""What each byte of the arenas holds, and what each value expects to find there."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from ..model.ranges import RangeMap
from . import paths
from .faults import FaultKind
from .paths import ALWAYS, Condition

# Contents that are lost on this many different paths count as possibly lost on all, which keeps the walk linear.
_MOST_LOSSES = 16


class Loss(NamedTuple):
    """A write that took some of the bytes of earlier contents, on the paths that meet `condition`."""

    kind: FaultKind
    write: "Contents"
    condition: Condition
    certain: bool


@dataclass(slots=True, eq=False)
class Contents:
    """The data that one write put in [start, end) of an arena, on the paths that meet `condition`."""

    value: int
    mem_id: int
    start: int
    end: int
    step: int
    condition: Condition
    losses: tuple[Loss, ...] = ()
    # Lost on every path, so that later writes need not be noted.
    gone: bool = False
    # The latest step that read it.
    read_step: int | None = None

    def overlap(self, other: "Contents") -> int:
        """How many bytes the two share."""
        if self.mem_id != other.mem_id:
            return 0
        return max(0, min(self.end, other.end) - max(self.start, other.start))


class Binding(NamedTuple):
    """A value stands for these contents on the paths that meet `condition`. A cond's result has one per arm."""

    contents: Contents
    condition: Condition

    def losses(self, condition: Condition) -> list[Loss]:
        """What a read on the paths that meet `condition` can suffer."""
        if not self.contents.losses or not paths.compatible(self.condition, condition):
            return []
        paths_here = paths.both(self.condition, condition)
        return [loss for loss in self.contents.losses if paths.compatible(loss.condition, paths_here)]


class Memory:
    """By arena and byte, the contents that are still there on some path."""

    def __init__(self) -> None:
        self._arenas: dict[int, RangeMap[tuple[Contents, ...]]] = defaultdict(lambda: RangeMap(()))
        # Every write that surely replaced its bytes, on all paths.
        self._history: list[Contents] = []

    def under(self, contents: Contents) -> list[Contents]:
        """What may now be in the bytes that `contents` covers."""
        holders = self._arenas[contents.mem_id].within(contents.start, contents.end)
        found = dict.fromkeys(held for piece in holders for held in piece)
        return [held for held in found if not held.gone and paths.compatible(held.condition, contents.condition)]

    def losses_within(self, source: Contents, part: Contents) -> list[Loss]:
        """What `source` has lost of the bytes that it shares with `part`, in a method without jumps."""
        shared = replace(source, start=max(source.start, part.start), end=min(source.end, part.end))
        losses = [loss for loss in source.losses if loss.write.overlap(shared)]
        if source.gone and not any(loss.certain for loss in losses):
            # Its losses were noted only up to the first sure one.
            since = bisect_left(self._history, source.losses[-1].write.step, key=lambda each: each.step)
            later = (each for each in islice(self._history, since, None) if each is not source and each.overlap(shared))
            losses += (Loss(FaultKind.OVERWRITTEN, write, ALWAYS, True) for write in islice(later, 1))
        return losses

    def share(self, contents: Contents, start: int, end: int) -> None:
        """Adds contents to these bytes without disturbing what is there."""
        arena = self._arenas[contents.mem_id]
        for index in arena.pieces(start, end):
            arena.items[index] = (*(held for held in arena.items[index] if not held.gone), contents)

    def write(
        self,
        contents: Contents,
        *,
        certain: bool = True,
        changes: Contents | None = None,
        spares: Container[Contents] = (),
    ) -> list[Contents]:
        """Puts new contents in place, and returns those that lost bytes to them.

        `changes` is what an in-place kernel means to change. `spares` are rewritten with the same data.
        """
        displaced = self._arenas[contents.mem_id].assign(contents.start, contents.end, (contents,))
        is_sure = certain and not spares and not contents.condition
        if is_sure:
            self._history.append(contents)
        hit = []
        for held in (
            displaced[0] if len(displaced) == 1 else dict.fromkeys(each for piece in displaced for each in piece)
        ):
            if held.gone:
                continue
            loss = Loss(
                FaultKind.CHANGED if held is changes else FaultKind.OVERWRITTEN, contents, contents.condition, certain
            )
            if is_sure:
                held.losses, held.gone = (*held.losses, loss), True
                hit.append(held)
            elif held not in spares and paths.compatible(held.condition, contents.condition):
                _lose(held, loss)
                hit.append(held)
            if not held.gone:
                self.share(held, max(held.start, contents.start), min(held.end, contents.end))
        return hit


def _lose(held: Contents, loss: Loss) -> None:
    if len(held.losses) >= _MOST_LOSSES:
        held.losses += (loss, loss._replace(condition=ALWAYS, certain=False))
        held.gone = True
    elif not any(known.condition == loss.condition and known.certain >= loss.certain for known in held.losses):
        held.losses += (loss,)
        held.gone = loss.certain and paths.implies(held.condition, loss.condition)
