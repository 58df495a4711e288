"""Finds the method behind each run. A dump names none, so this goes by structure."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...errors import FormatError
from ...model.capture import Instruction, Method
from ...model.program import ENTRY_STEP, Delegate, InstructionKind
from ...model.timeline import CallType, Run

UNKNOWN_BACKEND = "unknown"
UNNAMED_KERNEL = "(primitive operator)"
_OPERATORS: dict[InstructionKind, str] = {
    "kernel": UNNAMED_KERNEL,
    "delegate": f"delegate:{UNKNOWN_BACKEND}",
    "jump": "JumpFalseCall",
    "move": "MoveCall",
    "free": "FreeCall",
}


class Disagreement(NamedTuple):
    """The first difference between a method and a run or record, which shows that they do not belong together."""

    # How far the two agree. The method that agrees furthest is the one to tell the user about.
    position: int
    reason: str


def _group_by_path(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs that made the same calls, so that the first can stand for its group."""
    groups: dict[tuple[bytes, int, bool], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.steps.tobytes(), id(run.call_types), run.complete), []).append(run)
    return list(groups.values())


def has_jumps(method: Method) -> bool:
    """Whether a run of the method can leave instructions out, or repeat them."""
    return any(instruction.kind == "jump" for instruction in method.instructions)


def _could_be(call: CallType, instruction: Instruction) -> bool:
    *_, without_namespace = instruction.operator.rpartition("::")
    return call.kind == instruction.kind and call.kernel in (None, without_namespace)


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


def choose_method(
    subject: str, disagreements: dict[str, Disagreement | None], selected: str | None, against: str
) -> str:
    """The one method with no disagreement, or `selected` among several. `subject` and `against` are for errors."""
    fitting = [name for name, found in disagreements.items() if found is None]
    if not fitting:
        closest = max(filter(None, disagreements.values()), key=lambda found: found.position, default=None)
        reason = closest.reason if closest else "there is no method"
        raise FormatError(f"{subject} does not match {against}: {reason}", "Pass files from the same export")
    if selected in fitting:
        return selected
    if len(fitting) > 1 and selected is None:
        raise FormatError(f"{subject} fits the methods {', '.join(fitting)} equally", "Choose one with --method")
    return fitting[0]


def match_runs(
    runs: list[Run], methods: Sequence[Method], selected: str | None, may_skip_steps: bool, program: str
) -> None:
    """Sets each run's method, or raises FormatError. `program` names the methods' file in that error."""
    runnable = [method for method in methods if method.instructions] or methods
    for group in _group_by_path(runs):
        first = group[0]
        candidates = runnable if len(first.steps) or selected is None else methods
        disagreements = {method.name: first_disagreement(first, method, may_skip_steps) for method in candidates}
        name = choose_method(f"run {first.index}", disagreements, selected, program)
        for run in group:
            run.method = name


@dataclass
class _Cluster:
    """Runs that seem to be of one method, and by step all that they called."""

    calls: dict[int, CallType]
    runs: list[Run]

    def agrees_with(self, calls: dict[int, CallType], partial: bool) -> bool:
        if not partial:
            return calls == self.calls
        return all(self.calls.get(step, call) == call for step, call in calls.items())

    def as_method(self) -> Method:
        method = Method("", ENTRY_STEP, max(self.calls, default=ENTRY_STEP))
        for step, call in sorted(self.calls.items()):
            delegate = Delegate(backend=UNKNOWN_BACKEND) if call.kind == "delegate" else None
            operator = call.kernel or _OPERATORS[call.kind]
            method.instructions.append(Instruction(step, operator, call.kind, delegate=delegate))
        return method


def _clusters(runs: list[Run]) -> list[_Cluster]:
    clusters: list[_Cluster] = []
    for group in _group_by_path(runs):
        first = group[0]
        calls = dict(zip(first.steps.tolist(), first.call_types, strict=True))
        partial = not first.complete or any(call.kind == "jump" for call in first.call_types)
        if cluster := next((each for each in clusters if each.agrees_with(calls, partial)), None):
            cluster.calls.update(calls)
            cluster.runs += group
        else:
            clusters.append(_Cluster(calls, group))
    return clusters


def infer_methods(runs: list[Run], name_of: Callable[[Method, int], str]) -> list[Method]:
    """Without a program, runs that never disagree on an instruction count as one method."""
    methods: dict[str, Method] = {}
    for number, cluster in enumerate(_clusters(runs)):
        method = cluster.as_method()
        method.name = name_of(method, number)
        if method.name in methods:
            method.name += f" ({number + 1})"
        methods[method.name] = method
        for run in cluster.runs:
            run.method = method.name
    return list(methods.values())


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
