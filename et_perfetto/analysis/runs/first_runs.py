"""Sets a method's first run apart: it gets the load, and is no typical run."""

from collections.abc import Sequence
from typing import Literal

from ...errors import FormatError
from ...model.timeline import Run


def keep_loads_on_first_runs(runs: list[Run]) -> None:
    """A load before a later run of a method may be another method's, which never ran."""
    seen = set()
    for run in runs:
        if run.method in seen:
            run.load_time = None
        seen.add(run.method)


def _typical_runs(runs: list[Run]) -> list[Run]:
    """Each method's run of median duration, leaving out its first, which is cold."""
    by_method: dict[str, list[Run]] = {}
    for run in runs:
        by_method.setdefault(run.method, []).append(run)
    typical = []
    for cold, *warm in by_method.values():
        by_duration = sorted(warm or [cold], key=lambda run: run.end - run.start)
        typical.append(by_duration[(len(by_duration) - 1) // 2])
    return typical


def choose_drawn_runs(runs: list[Run], choice: Literal["all"] | Sequence[int] | None) -> None:
    """Sets which runs have their tensors drawn. By default, a typical run of each method."""
    if choice is None:
        chosen = {run.index for run in _typical_runs(runs)}
    else:
        chosen = {run.index for run in runs} if choice == "all" else set(map(int, choice))
    if missing := chosen - {run.index for run in runs}:
        raise FormatError(f"it has no run {min(missing)}", "The runs report lists those that --tensor-runs accepts")
    for run in runs:
        run.draw_tensors = run.index in chosen
