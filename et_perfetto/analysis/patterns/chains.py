"""What every recogniser reads a graph with."""

from collections import defaultdict
from collections.abc import Iterable

from ...model.capture import Instruction, Method, Tensor


class CallChains:
    """A method's instructions, joined by their first computed argument and first result."""

    def __init__(self, method: Method) -> None:
        self.method = method
        self.by_step = method.instructions_by_step()
        self._calls: dict[str, list[Instruction]] = defaultdict(list)
        for instruction in method.instructions:
            self._calls[instruction.operator].append(instruction)

    def calls(self, name: str) -> list[Instruction]:
        """Those of the operators that have `name` in theirs."""
        return [call for operator, calls in self._calls.items() if name in operator for call in calls]

    def previous(self, call: Instruction | None, operator: str | None = None) -> Instruction | None:
        """What made its argument, if that is `operator` or none is asked for."""
        step = call.reads[0].producer if call and call.reads else None
        maker = None if step is None else self.by_step.get(step)
        return maker if maker and operator in (None, maker.operator) else None


def results(calls: Iterable[Instruction]) -> list[Tensor]:
    """The first of each."""
    return [call.writes[0] for call in calls if call.writes]


def last_reads(calls: Iterable[Instruction], kind: str) -> list[Tensor]:
    """The arguments of this kind that die in these calls."""
    read = [(call.reads[0], call.step) for call in calls if call.reads]
    return [tensor for tensor, step in read if tensor.kind == kind and tensor.last_step == step]


def written(call: Instruction) -> int:
    """The size of its first result, or -1."""
    return call.writes[0].size if call.writes else -1
