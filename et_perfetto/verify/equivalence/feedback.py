"""Shows that an output can still be passed straight back as an input, wherever the original allowed that."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ...model.program import StoredMethod, TensorValue
from .difference import DifferenceError
from .steps import StepValues


def require_kept(old: StoredMethod, moved: Mapping[int, TensorValue], steps: list[StepValues]) -> None:
    """`moved` has the new tensors under their old numbers."""
    inputs = [value for value in old.inputs if value in old.tensors]
    before, after = _Inputs(old.tensors, inputs), _Inputs(moved, inputs)
    sources: dict[int, list[int]] = defaultdict(list)
    for name, source in (step.renames for step in steps if step.renames):
        sources[name].append(source)
    for output in old.tensors_among(old.outputs):
        for owner in _owners(output, sources):
            for value in inputs[after.reached_by(owner) : before.reached_by(owner)]:
                if _could_take(old.tensors[value], old.tensors[output]):
                    raise DifferenceError(f"the output in value {output} can no longer be passed back as value {value}")


class _Inputs:
    """The runtime copies each into its place in turn."""

    def __init__(self, tensors: Mapping[int, TensorValue], inputs: list[int]) -> None:
        self._tensors = tensors
        places = [(each.mem_id or 0, each.offset, each.offset + each.size) for each in map(tensors.__getitem__, inputs)]
        self._mem_ids, self._starts, self._ends = np.array(places, np.int64).reshape(-1, 3).T

    def reached_by(self, output: int) -> int:
        """How many of the first inputs would get this output's bytes unharmed."""
        held = self._tensors[output]
        shared = np.minimum(self._ends, held.offset + held.size) > np.maximum(self._starts, held.offset)
        [on_it] = np.nonzero(shared & (self._mem_ids == held.mem_id))
        if not len(on_it):
            return len(self._starts)
        return int(on_it[0] + (self._starts[on_it[0]] == held.offset))


def _could_take(wanted: TensorValue, output: TensorValue) -> bool:
    if (wanted.dtype, wanted.dynamic) != (output.dtype, output.dynamic):
        return False
    return len(wanted.shape) == len(output.shape) if wanted.dynamic else wanted.size == output.size


def _owners(name: int, sources: Mapping[int, list[int]]) -> set[int]:
    """The values whose bytes a dynamic view or a cond's result can stand for."""
    seen, waiting = set(), [name]
    while waiting:
        if (value := waiting.pop()) not in seen:
            seen.add(value)
            waiting += sources.get(value, ())
    return seen - sources.keys()
