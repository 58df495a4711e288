"""Puts a fault into words: what is wrong, what the runtime then does, and how to export around it."""

from collections.abc import Callable
from typing import NamedTuple

from ..model.accesses import Access, Effect
from ..model.operators import short_name
from ..model.program import ENTRY_STEP, StoredMethod
from .faults import Fault, FaultKind

_SUBGRAPH = (
    "ExecuTorch plans every cond arm and loop body from offset 0, and a cond's result stays where its arm put it. "
    "Copy each cond's result at once, as in `torch.cond(...).clone()`, and use only the copy"
)
_NESTED_VIEW = (
    "ExecuTorch points a view of a cond's result, or of a loop's argument, at bytes that are never filled. "
    "Export with ExecutorchBackendConfig(remove_view_copy=False)"
)
_IN_PLACE_VIEW = (
    "Before 1.6, ExecuTorch's reinplace pass does not allow for views. Export with 1.6 or later, or without "
    "run_reinplace_pass, or with ExecutorchBackendConfig(remove_view_copy=False)"
)
_WRITE_BACK_VIEW = "Export with ExecutorchBackendConfig(remove_view_copy=False)"
_IN_PLACE = (
    "ExecuTorch can free a tensor too early once it is changed in place. Export without run_reinplace_pass, "
    "or with MemoryPlanningPass(memory_planning_algo=et_perfetto.tight_planner)"
)
_PLANNER = "Export with ExecuTorch's default memory planner, or correct the pass that placed these tensors"
_RESTRUCTURED = "The program has been changed since `optimize` proved it. Optimize the original again"
_ASK_LIVE = "To settle it, check the live program: et_perfetto.load(manager).check()"
_COMPARE = "Compare the outputs with eager PyTorch's on the device"


class Explanation(NamedTuple):
    """Three phrases, without final stops."""

    problem: str
    effect: str
    remedy: str


class Explainer:
    """Explains the faults of one method. `name_of` gives a value's name as the reports show it."""

    def __init__(self, method: StoredMethod, accesses: list[Access], name_of: Callable[[int], str]) -> None:
        self._method, self._accesses, self._name_of = method, accesses, name_of
        self._changed = {each.writes[0] for each in accesses if each.effect is Effect.CHANGE}
        self._moved = {value for each in accesses if each.effect is Effect.MOVE for value in each.reads + each.writes}
        self._is_restructured = bool(method.ancestry and method.ancestry.is_restructured)
        self._has_jumps = any(each.jump_to is not None for each in method.instructions)

    def explain(self, fault: Fault) -> Explanation:
        """The remedy is for the likeliest cause."""
        return Explanation(self._problem(fault), self._effect(fault), self._remedy(fault))

    def _at(self, step: int | None) -> str:
        if step is None or step >= len(self._method.instructions):
            return "the caller or the next run"
        return "the caller" if step == ENTRY_STEP else f"{self._method.instructions[step].operator} at step {step}"

    def _problem(self, fault: Fault) -> str:
        name = self._name_of(fault.value)
        other = "" if fault.other is None else self._name_of(fault.other)
        if fault.kind is FaultKind.ON_OPERAND:
            kernel = short_name(self._method.instructions[fault.step].operator)
            return f"the result of {kernel} overwrites its own argument {name}"
        return {
            FaultKind.OVERWRITTEN: f"{other} overwrites {name}",
            FaultKind.CHANGED: f"{name} is changed in place under an older view",
            FaultKind.UNWRITTEN: f"nothing writes an argument that lies in the bytes of {name}",
            FaultKind.MISPLACED: f"a view or part of {other} {'is' if fault.certain else 'may be'} in the wrong place",
            FaultKind.ON_RESULT: f"{other} overwrites {name}, from the same call",
            FaultKind.OUTSIDE: f"{name} leaves the arena",
        }[fault.kind]

    def _effect(self, fault: Fault) -> str:
        reader, writer = self._at(fault.read_step), self._at(fault.step)
        reads = "reads" if fault.certain else "may read"
        if fault.kind is FaultKind.OUTSIDE:
            return "The runtime refuses to load the method, or writes past the end of its buffer"
        if fault.kind is FaultKind.ON_OPERAND and not fault.certain:
            return f"It is not known whether {writer} can work in place. If not, its result is wrong"
        effect = {
            FaultKind.OVERWRITTEN: f"{reader} {reads} the wrong data",
            FaultKind.CHANGED: f"{reader} {reads} the new data where the model means the old",
            FaultKind.UNWRITTEN: f"{reader} {reads} whatever was left in those bytes",
            FaultKind.MISPLACED: f"{reader} {reads} other bytes than the model means",
            FaultKind.ON_OPERAND: f"{writer} reads data that it has already replaced",
            FaultKind.ON_RESULT: f"{writer} writes two things to the same bytes",
        }[fault.kind]
        return f"At run time {effect}, with no error"

    def _remedy(self, fault: Fault) -> str:
        kind = fault.kind
        if fault.certain and self._is_restructured:
            return _RESTRUCTURED
        if kind is FaultKind.CHANGED:
            remedy = _IN_PLACE_VIEW if self._changed else _WRITE_BACK_VIEW
        elif kind in (FaultKind.UNWRITTEN, FaultKind.MISPLACED):
            remedy = self._remedy_for_view(fault)
        elif kind is not FaultKind.OUTSIDE and fault.value in self._moved:
            remedy = _SUBGRAPH
        elif kind is not FaultKind.OUTSIDE and fault.value in self._changed:
            remedy = _IN_PLACE
        else:
            remedy = _PLANNER
        if fault.certain:
            return remedy
        concerns_view = kind in (FaultKind.UNWRITTEN, FaultKind.MISPLACED, FaultKind.CHANGED)
        return f"{_ASK_LIVE if concerns_view and not self._method.view_bases else _COMPARE}. {remedy}"

    def _remedy_for_view(self, fault: Fault) -> str:
        if fault.other in self._changed or (self._changed and fault.other not in self._moved):
            return _IN_PLACE_VIEW
        return _NESTED_VIEW if self._has_jumps else _PLANNER
