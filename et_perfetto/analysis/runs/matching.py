"""Finds the method behind each run. A dump names none, so this goes by structure."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...errors import FormatError
from ...model.capture import Instruction, Method, Tensor
from ...model.timeline import CallType, Run
from ...text import storable

UNKNOWN_BACKEND = "unknown"
UNNAMED_KERNEL = "(primitive operator)"
_MOST_STRETCHES = 4


class Disagreement(NamedTuple):
    """The first difference between a method and a run or record, which shows that they do not belong together."""

    # How far the two agree. The method that agrees furthest is the one to tell the user about.
    position: int
    reason: str


# By method. None for one that fits.
Disagreements = dict[str, Disagreement | None]


def group_by_path(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs that made the same calls and have the same label, so that the first can stand for its group."""
    groups: dict[tuple[bytes, int, bool, bool, str], list[Run]] = {}
    for run in runs:
        path = run.steps.tobytes(), id(run.call_types), run.complete, run.stepped, run.method
        groups.setdefault(path, []).append(run)
    return list(groups.values())


def has_jumps(method: Method) -> bool:
    """Whether a run of the method can leave instructions out, or repeat them."""
    return any(instruction.kind == "jump" for instruction in method.instructions)


def _could_be(call: CallType, instruction: Instruction) -> bool:
    *_, without_namespace = instruction.operator.rpartition("::")
    return call.kind == instruction.kind and call.kernel in (None, without_namespace, instruction.operator)


def first_disagreement(run: Run, method: Method, may_skip_steps: bool) -> Disagreement | None:
    """None if the run could be one of this method."""
    instructions, name = method.instructions, method.name
    expected = {0}
    for position, (step, call) in enumerate(zip(run.steps.tolist(), run.call_types, strict=True)):
        if step >= len(instructions):
            return Disagreement(position, f"it ran instruction {step}, but {name} has only {len(instructions)}")
        instruction = instructions[step]
        if step not in expected and not may_skip_steps:
            return Disagreement(position, f"it ran instruction {step} where {name} goes to {min(expected)}")
        if not _could_be(call, instruction):
            ran = call.kernel or f"a {call.kind}"
            return Disagreement(position, f"instruction {step} ran {ran}, but in {name} it is {instruction.operator}")
        expected = {step + 1} if instruction.jump_to is None else {step + 1, instruction.jump_to}
    # A run with no calls at all was recorded at the level of methods only.
    stopped_early = run.complete and len(run.steps) and len(instructions) not in expected
    if stopped_early and not (may_skip_steps and has_jumps(method)):
        return Disagreement(len(run.steps), f"it ended before instruction {min(expected)} of {name}")
    return None


def describe(runs: Sequence[Run]) -> str:
    """Like `run 0` or `runs 0, 2-5`, cut short if it is long."""
    stretches: list[list[int]] = []
    for index in sorted(run.index for run in runs):
        if stretches and stretches[-1][-1] + 1 == index:
            stretches[-1].append(index)
        else:
            stretches.append([index])
    shown = [f"{each[0]}-{each[-1]}" if len(each) > 1 else str(each[0]) for each in stretches[:_MOST_STRETCHES]]
    more = " and more" if len(stretches) > _MOST_STRETCHES else ""
    return f"run{'s' if len(runs) > 1 else ''} {', '.join(shown)}{more}"


def label_runs(runs: list[Run], names: Sequence[str], known: Collection[str] | None) -> None:
    """Sets each run's method to the user's name for it. The last name stands for all later runs."""
    if len(names) > len(runs):
        cause = f"it has {len(runs)} run{'' if len(runs) == 1 else 's'}, but --run-methods names {len(names)}"
        raise FormatError(cause, "Give at most one name for each run")
    for name in names:
        if known is not None and name not in known:
            raise FormatError(f"--run-methods names {name!r}, which is no method", f"Choose from: {', '.join(known)}")
    for run in runs:
        run.method = storable(names[min(run.index, len(names) - 1)])


@dataclass
class Chooser:
    """Picks the method of runs that made the same calls, and notes when that is the user's word alone."""

    # The file that the methods are from.
    against: str
    selected: str | None
    # How many loads the dump holds.
    loads: int
    notes: list[str] = field(default_factory=list)

    def choose(self, runs: Sequence[Run], disagreements: Disagreements) -> str:
        """The method that the runs are labelled with, or the only one that fits, or `selected` among several."""
        fitting = [name for name, found in disagreements.items() if found is None]
        first = runs[0]
        if not fitting:
            closest = max(filter(None, disagreements.values()), key=lambda found: found.position, default=None)
            reason = closest.reason if closest else "there is no method"
            cause = f"run {first.index} does not match {self.against}: {reason}"
            raise FormatError(cause, "Pass files from the same export")
        if first.method:
            if found := disagreements[first.method]:
                cause = f"--run-methods calls run {first.index} {first.method}, but {found.reason}"
                raise FormatError(cause, f"That run fits {' or '.join(fitting)}")
            return first.method
        if len(fitting) == 1:
            return fitting[0]
        doubt = f"{describe(runs)} fit{'' if len(runs) > 1 else 's'} the methods {', '.join(fitting)} equally"
        if self.loads > 1:
            doubt += f", and the dump loads {self.loads} methods"
        if self.selected is None:
            example = ",".join(sorted(fitting, key=lambda name: "prefill" not in name)[: min(2, len(runs))])
            raise FormatError(
                doubt, f"Name them in order, like --run-methods {example}, or give --method if all are of one"
            )
        if self.selected not in fitting:
            return fitting[0]
        self.notes.append(
            f"In the ETDump, {doubt}. All are counted as {self.selected}, only because that method was selected. "
            "If some are of another, name each run's method with --run-methods."
        )
        return self.selected


def match_runs(runs: list[Run], methods: Sequence[Method], may_skip_steps: bool, chooser: Chooser) -> None:
    """Sets each run's method, or checks the one that it is labelled with. Raises FormatError."""
    runnable = [method for method in methods if method.instructions] or methods
    constant = [method.name for method in methods if not method.instructions]
    records_calls = any(len(run.steps) for run in runs)
    for group in group_by_path(runs):
        first = group[0]
        if records_calls and constant and first.complete and not len(first.steps):
            _assign(group, _constant_method(group, constant, chooser))
            continue
        may_be_constant = first.method or (chooser.selected is not None and not len(first.steps))
        candidates = methods if may_be_constant else runnable
        by_calls = _compare_calls(group, candidates, may_skip_steps)
        for alike, found in _split_by_outputs(group, candidates, by_calls):
            _assign(alike, chooser.choose(alike, found))


def _assign(runs: list[Run], method: str) -> None:
    for run in runs:
        run.method = method


def _constant_method(runs: list[Run], constant: list[str], chooser: Chooser) -> str:
    """For runs with no calls among runs that have some, as when a runner asks for `get_max_seq_len`."""
    label = runs[0].method
    if label and label not in constant:
        cause = f"--run-methods calls run {runs[0].index} {label}, but it ran no instruction"
        raise FormatError(cause, f"That run fits {' or '.join(constant)}")
    name = label or (chooser.selected if chooser.selected in constant else None) or constant[0]
    if not label and len(constant) > 1:
        chooser.notes.append(
            f"No instruction ran in {describe(runs)}, which could be of any method that only returns constants. "
            f"They are listed under {name}."
        )
    return name


def _compare_calls(runs: list[Run], methods: Sequence[Method], may_skip_steps: bool) -> Disagreements:
    """For runs that made the same calls. Marks stepped ones as incomplete if only that lets them fit."""

    def disagreements(run: Run) -> Disagreements:
        return {method.name: first_disagreement(run, method, may_skip_steps) for method in methods}

    first = runs[0]
    found = disagreements(first)
    if first.stepped and (found[first.method] if first.method else all(found.values())):
        # The caller may have stopped stepping.
        found = disagreements(replace(first, complete=False))
        for run in runs:
            run.complete = False
    return found


def _split_by_outputs(
    runs: list[Run], methods: Sequence[Method], by_calls: Disagreements
) -> list[tuple[list[Run], Disagreements]]:
    """Where several methods fit the calls, the sizes of logged outputs may rule some out. They never rule out all."""
    outputs = {
        method.name: [tensor for tensor in method.tensors if tensor.kind == "output"]
        for method in methods
        if by_calls[method.name] is None
    }
    if len(outputs) < 2:
        return [(runs, by_calls)]
    groups: dict[frozenset[str], tuple[list[Run], Disagreements]] = {}
    for run in runs:
        ruled_out = {name: found for name in outputs if (found := _unlogged_output(run, name, outputs[name]))}
        if len(ruled_out) == len(outputs):
            ruled_out = {}
        alike, _ = groups.setdefault(frozenset(ruled_out), ([], by_calls | ruled_out))
        alike.append(run)
    return list(groups.values())


def _unlogged_output(run: Run, method: str, outputs: list[Tensor]) -> Disagreement | None:
    """Goes by element counts, since a method may return a view in another shape."""
    logged = run.output_elements
    for tensor in outputs:
        if not logged or tensor.shape is None:
            continue
        elements = math.prod(tensor.shape)
        if elements not in logged and not (tensor.dynamic and min(logged) <= elements):
            return Disagreement(len(run.steps), f"it returned no tensor like the {list(tensor.shape)} of {method}")
    return None
