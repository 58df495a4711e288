"""Classes a language model's runs where the dump has their sizes, or the user says. The SQL tries the rest by times."""

import math
from collections.abc import Sequence

from ...errors import FormatError
from ...model.capture import Method
from ...model.dump import TokenStep
from ...model.run_selection import RunSelection
from ...model.timeline import Run

_TOKEN_TYPES = ("int32", "int64")


def from_steps(runs: Sequence[Run], steps: Sequence[TokenStep | None]) -> None:
    """`steps` are those that `run` stored, one for each run."""
    if len(steps) != len(runs):
        return
    for run, step in zip(runs, steps, strict=True):
        if step:
            run.tokens, run.position = step.tokens, step.position
            run.phase, run.phase_basis = step.phase, "sizes"


def from_outputs(runs: Sequence[Run], methods: Sequence[Method]) -> None:
    """For a method whose every run logged an output with a row for each token."""
    for method in methods:
        if not (growth := _output_growth(method)):
            continue
        own = [run for run in runs if run.method == method.name]
        counts = [_tokens(run, *growth) for run in own]
        if all(counts) and not any(run.phase for run in own):
            for run, tokens in zip(own, counts, strict=True):
                run.tokens = tokens
                run.phase, run.phase_basis = "decode" if tokens == 1 else "prefill", "sizes"


def _output_growth(method: Method) -> tuple[int, int] | None:
    """The most tokens that a method with state takes, and the elements that each adds to its largest output."""
    if not any(each.kind == "state" for each in method.tensors):
        return None
    shaped = [(each, each.shape) for each in method.tensors if each.shape]
    bounds = [
        max(shape) for each, shape in shaped if each.kind == "input" and each.dynamic and each.dtype in _TOKEN_TYPES
    ]
    outputs = [(math.prod(shape), each.dynamic, shape) for each, shape in shaped if each.kind == "output"]
    if not bounds or not outputs:
        return None
    elements, is_dynamic, shape = max(outputs)
    return (bounds[0], elements // bounds[0]) if elements and is_dynamic and bounds[0] in shape else None


def _tokens(run: Run, most_tokens: int, elements_per_token: int) -> int | None:
    tokens, rest = divmod(max(run.output_elements, default=0), elements_per_token)
    return tokens if 0 < tokens <= most_tokens and not rest else None


def as_given(runs: Sequence[Run], prefills: RunSelection) -> None:
    """The other runs of the same methods are decodes. With no prefills, no run has a phase."""
    for part in prefills.ranges:
        if (last := part.first if part.last is None else part.last) >= len(runs):
            raise FormatError(f"it has no run {last}", "The runs report lists those that --prefill-runs accepts")
    named = {run.index for run in runs if any(part.holds(run.index) for part in prefills.ranges)}
    methods = {run.method for run in runs if run.index in named}
    for run in runs:
        if not named:
            run.phase, run.phase_basis = "none", "given"
        elif run.method in methods:
            run.phase, run.phase_basis = "prefill" if run.index in named else "decode", "given"
