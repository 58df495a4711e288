"""Sets a method's first run apart: it gets the load, and is no typical run."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...errors import FormatError
from ...model.arrays import Integers
from ...model.timeline import Run


def keep_loads_on_first_runs(runs: list[Run]) -> None:
    """A load before a later run of a method may be another method's, which never ran."""
    seen = set()
    for run in runs:
        if run.method in seen:
            run.load_time = None
        seen.add(run.method)


def _typical_runs(runs: list[Run]) -> list[Run]:
    """One for each method, leaving out its first, which is cold, and those without an end."""
    by_method: dict[str, list[Run]] = {}
    for run in runs:
        by_method.setdefault(run.method, []).append(run)
    typical = []
    for cold, *warm in by_method.values():
        candidates = [run for run in warm if run.complete] or warm or [cold]
        typical.append(_closest_to_medians([run for run in candidates if run.phase != "prefill"] or candidates))
    return typical


def _closest_to_medians(runs: list[Run]) -> Run:
    """On the most common path, the run whose calls and layers are closest to their medians.

    The run of median duration can hold a stall, and would show it as a slow layer.
    """
    by_path: dict[tuple[bytes, int], list[tuple[Run, Integers]]] = {}
    for run in runs:
        calls = run.ends - run.starts
        layers = [call.times[:, 1] - call.times[:, 0] for call in run.backend_calls]
        parts = np.concatenate([calls, *layers, [run.end - run.start - calls.sum()]])
        by_path.setdefault((run.steps.tobytes(), len(parts)), []).append((run, parts))
    alike = max(by_path.values(), key=len)
    times = np.array([parts for _, parts in alike])
    # The lower median, which of two runs is the one that did not stall.
    medians = np.sort(times, axis=0)[(len(times) - 1) // 2]
    return alike[int(np.abs(times - medians).sum(axis=1).argmin())][0]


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
