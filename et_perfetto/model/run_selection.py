"""A choice of runs by their numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class RunRange(NamedTuple):
    """Both ends are included. Without a `last` it has no end."""

    first: int
    last: int | None

    def __str__(self) -> str:
        if self.last == self.first:
            return str(self.first)
        return f"{self.first}-{'' if self.last is None else self.last}"

    def holds(self, run: int) -> bool:
        """Whether `run` is in the range."""
        return self.first <= run and (self.last is None or run <= self.last)


@dataclass(frozen=True)
class RunSelection:
    """Ranges in ascending order. It prints as the command line spells it, like `0,2-5`."""

    ranges: tuple[RunRange, ...]

    @classmethod
    def of(cls, runs: Iterable[int]) -> "RunSelection":
        """The fewest ranges that hold just these runs."""
        ranges: list[RunRange] = []
        for run in sorted(set(runs)):
            if ranges and ranges[-1].last == run - 1:
                ranges[-1] = ranges[-1]._replace(last=run)
            else:
                ranges.append(RunRange(run, run))
        return cls(tuple(ranges))

    def __str__(self) -> str:
        return ",".join(map(str, self.ranges))
