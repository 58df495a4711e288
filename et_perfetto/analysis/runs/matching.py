"""Finds the method behind each run. A dump names none, so this goes by structure."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from ...errors import FormatError
from ...model.program import ENTRY_STEP
from ...model.capture import Instruction, Method
from ...model.program import Delegate, InstructionKind
from ...model.timeline import Run

UNKNOWN_BACKEND = "unknown"
UNNAMED_KERNEL = "(primitive operator)"
_OPERATORS: dict[InstructionKind, str] = {
    "kernel": UNNAMED_KERNEL,
    "delegate": f"delegate:{UNKNOWN_BACKEND}",
    "jump": "JumpFalseCall",
    "move": "MoveCall",
    "free": "FreeCall",
}


def _group_by_path(runs: Iterable[Run]) -> list[list[Run]]:
    groups: dict[tuple[bytes, int, bool], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.steps.tobytes(), id(run.recorded), run.complete), []).append(run)
    return list(groups.values())


def first_disagreement(run: Run, method: Method, may_skip_steps: bool) -> tuple[int, str] | None:
    """How far into the run the two agree, and what differs there."""
    instructions = method.instructions
    expected = {0}
    for position, (step, (kind, kernel)) in enumerate(zip(run.steps.tolist(), run.recorded, strict=True)):
        if step >= len(instructions):
            return position, f"it ran instruction {step}, but {method.name} has only {len(instructions)}"
        instruction = instructions[step]
        if step not in expected and not may_skip_steps:
            return position, f"it ran instruction {step} where {method.name} goes to {min(expected)}"
        if kind != instruction.kind or kernel not in (None, instruction.operator.rpartition("::")[2]):
            ran = kernel or f"a {kind}"
            return (
                position,
                f"instruction {step} ran {ran}, but in {method.name} it is {instruction.operator}",
            )
        expected = {step + 1} if instruction.jump_to is None else {step + 1, instruction.jump_to}
    # A run with no calls at all was recorded at the level of methods only.
    stopped_early = run.complete and len(run.steps) and len(instructions) not in expected
    if stopped_early and not (may_skip_steps and any(each.kind == "jump" for each in instructions)):
        return len(run.steps), f"it ended before instruction {min(expected)} of {method.name}"
    return None


def choose_method(subject: str, verdicts: dict[str, tuple[int, str] | None], selected: str | None, against: str) -> str:
    fitting = [name for name, verdict in verdicts.items() if verdict is None]
    if not fitting:
        _, closest = max((v for v in verdicts.values() if v), key=lambda v: v[0], default=(0, "there is no method"))
        raise FormatError(f"{subject} does not match {against}: {closest}", "Pass files from the same export")
    if selected in fitting:
        return selected
    if len(fitting) > 1 and selected is None:
        raise FormatError(f"{subject} fits the methods {', '.join(fitting)} equally", "Choose one with --method")
    return fitting[0]


def match_runs(
    runs: list[Run], methods: Sequence[Method], selected: str | None, may_skip_steps: bool, program: str
) -> None:
    runnable = [method for method in methods if method.instructions] or methods
    for group in _group_by_path(runs):
        candidates = runnable if len(group[0].steps) or selected is None else methods
        verdicts = {method.name: first_disagreement(group[0], method, may_skip_steps) for method in candidates}
        name = choose_method(f"run {group[0].index}", verdicts, selected, program)
        for run in group:
            run.method = name


def infer_methods(runs: list[Run], name_of: Callable[[Method, int], str]) -> list[Method]:
    """Without a program, runs that never disagree on an instruction count as one method."""
    clusters: list[tuple[dict[int, tuple[InstructionKind, str | None]], list[Run]]] = []
    for group in _group_by_path(runs):
        seen = dict(zip(group[0].steps.tolist(), group[0].recorded, strict=True))
        branches = not group[0].complete or any(kind == "jump" for kind, _ in group[0].recorded)
        for known, members in clusters:
            if known == seen or (branches and all(known.get(step, ran) == ran for step, ran in seen.items())):
                known.update(seen)
                members += group
                break
        else:
            clusters.append((seen, list(group)))
    methods: dict[str, Method] = {}
    for number, (known, members) in enumerate(clusters):
        method = Method("", ENTRY_STEP, max(known, default=ENTRY_STEP))
        for step, (kind, kernel) in sorted(known.items()):
            delegate = Delegate(UNKNOWN_BACKEND) if kind == "delegate" else None
            method.instructions.append(Instruction(step, kernel or _OPERATORS[kind], kind, delegate=delegate))
        method.name = name_of(method, number)
        if method.name in methods:
            method.name += f" ({number + 1})"
        methods[method.name] = method
        for run in members:
            run.method = method.name
    return list(methods.values())


def keep_loads_on_first_runs(runs: list[Run]) -> None:
    """A load before a later run of a method may be another method's, which never ran."""
    seen = set()
    for run in runs:
        if run.method in seen:
            run.load_time = None
        seen.add(run.method)


def choose_drawn_runs(runs: list[Run], choice: Literal["all"] | Sequence[int] | None) -> None:
    """By default, each method's run of median duration, leaving out its first."""
    if choice is None:
        by_method: dict[str, list[Run]] = {}
        for run in runs:
            by_method.setdefault(run.method, []).append(run)
        warm = [sorted(own[1:] or own, key=lambda run: run.end - run.start) for own in by_method.values()]
        chosen = {own[(len(own) - 1) // 2].index for own in warm}
    else:
        chosen = {run.index for run in runs} if choice == "all" else set(map(int, choice))
    if missing := chosen - {run.index for run in runs}:
        raise FormatError(f"it has no run {min(missing)}", "The runs report lists those that --tensor-runs accepts")
    for run in runs:
        run.draw_tensors = run.index in chosen
