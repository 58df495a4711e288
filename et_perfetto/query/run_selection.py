"""Holds a choice of runs against the runs that a trace has."""

from ..errors import InputError
from ..model.run_selection import RunSelection
from .session import Session

_LONGEST_LIST = 60


def require_runs(session: Session, selection: RunSelection, method: str | None) -> None:
    """Refuses a selection with a part that matches no run, or that ends past the last."""
    runs = session.values("all_runs")
    of_method = "" if method is None else f" of {method}"
    if not runs:
        raise InputError(f"There are no runs{of_method} to select. Add an ETDump with some, or leave out --runs.")
    for part in selection.ranges:
        if not any(map(part.holds, runs)):
            missing = f"run {part.first}" if part.last == part.first else f"run in {part}"
        elif part.last is not None and part.last > runs[-1]:
            missing = f"run {part.last}"
        else:
            continue
        choices = str(RunSelection.of(runs))
        if len(choices) > _LONGEST_LIST:
            choices = "those that the runs report lists"
        raise InputError(f"There is no {missing}{of_method}. Choose from {choices}.")
