"""The runs behind each median: those of one method and, for a language model, one phase."""

from collections import defaultdict
from typing import NamedTuple

from .session import Session
from .summary import Unsteadiness


class SeriesKey(NamedTuple):
    """A method, with `prefill`, `decode` or None."""

    method: str
    phase: str | None


class SeriesRun(NamedTuple):
    """Most fields are those of `et_runs`."""

    method: str
    phase: str | None
    run: int
    duration: int
    # Whether the median counts it.
    is_counted: bool
    first_run: bool
    complete: bool
    tokens: int | None
    position: int | None


class Series(NamedTuple):
    """Runs in their order, and the ways in which they were not alike."""

    runs: list[SeriesRun]
    unsteady: tuple[Unsteadiness, ...]

    @property
    def counted(self) -> list[SeriesRun]:
        """The runs behind the median. There is at least one."""
        return [run for run in self.runs if run.is_counted]


def read(session: Session) -> dict[SeriesKey, Series]:
    """In the order of their first runs."""
    runs, unsteady = defaultdict(list), defaultdict(list)
    for run in session.records(SeriesRun, "series_runs"):
        runs[SeriesKey(run.method, run.phase)].append(run)
    for each in session.records(Unsteadiness, "unsteady_runs") if runs else ():
        unsteady[SeriesKey(each.method, each.phase)].append(each)
    return {key: Series(own, tuple(unsteady[key])) for key, own in runs.items()}
