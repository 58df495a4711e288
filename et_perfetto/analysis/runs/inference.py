"""Makes up methods for a dump that comes without its program."""

from collections.abc import Callable
from dataclasses import dataclass

from ...errors import FormatError
from ...model.capture import Instruction, Method
from ...model.program import ENTRY_STEP, Delegate, InstructionKind
from ...model.timeline import CallType, Run
from .matching import UNKNOWN_BACKEND, UNNAMED_KERNEL, group_by_path

_OPERATORS: dict[InstructionKind, str] = {
    "kernel": UNNAMED_KERNEL,
    "delegate": f"delegate:{UNKNOWN_BACKEND}",
    "jump": "JumpFalseCall",
    "move": "MoveCall",
    "free": "FreeCall",
}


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
    for group in group_by_path(runs):
        first = group[0]
        calls = dict(zip(first.steps.tolist(), first.call_types, strict=True))
        partial = not first.complete or any(call.kind == "jump" for call in first.call_types)
        namesakes = [each for each in clusters if each.runs[0].method == first.method]
        if cluster := next((each for each in namesakes if each.agrees_with(calls, partial)), None):
            cluster.calls.update(calls)
            cluster.runs += group
        elif first.method and namesakes:
            both = f"runs {namesakes[0].runs[0].index} and {first.index}"
            cause = f"--run-methods calls {both} {first.method}, but they ran different instructions"
            raise FormatError(cause, "Give them different names")
        else:
            clusters.append(_Cluster(calls, group))
    return clusters


def infer_methods(runs: list[Run], name_of: Callable[[Method, list[Run], int], str]) -> list[Method]:
    """Without a program, runs count as one method if they have one label and never disagree on an instruction.

    `name_of` takes such a method, its runs and its number.
    """
    methods: dict[str, Method] = {}
    for number, cluster in enumerate(_clusters(runs)):
        method = cluster.as_method()
        method.name = name_of(method, cluster.runs, number)
        if method.name in methods:
            method.name += f" ({number + 1})"
        methods[method.name] = method
        for run in cluster.runs:
            run.method = method.name
    return list(methods.values())
