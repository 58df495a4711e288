"""The answers of Cadence's DSP flow."""

import math
from itertools import accumulate

from ..model.program import Placement, StoredInstruction, StoredMethod
from .backend import Backend

_CAT = "aten::_cat_nop"


class Cadence(Backend):
    """Its planner lays a cat's arguments end to end and a slice inside its base, and then the kernel does nothing."""

    kernel_prefixes = (_CAT, "aten::_slice_copy_nop", "aten::_select_copy_nop")

    def describe_kernel(self, instruction: StoredInstruction, method: StoredMethod) -> None:
        operands, results = method.tensors_among(instruction.args[:1]), method.tensors_among(instruction.args[-1:])
        if not operands or len(results) != 1:
            return
        [result] = results
        if instruction.operator.startswith(_CAT):
            offsets = accumulate((method.tensors[part].size for part in operands), initial=0)
            instruction.placements = tuple(map(Placement, operands, [result] * len(operands), offsets))
        else:
            instruction.placements = (Placement(result, operands[0], _slice_offset(instruction, method, operands[0])),)


def _slice_offset(instruction: StoredInstruction, method: StoredMethod, base_index: int) -> int | None:
    """A slice and a select both take the dimension second, and the first index third."""
    base = method.tensors[base_index]
    if len(instruction.args) < 4 or base.dynamic or not base.size:
        return None
    dim, start = (method.literals.get(index) for index in instruction.args[1:3])
    start = 0 if start is None else start
    if not isinstance(dim, int) or not isinstance(start, int) or not -len(base.shape) <= dim < len(base.shape):
        return None
    first = min(start, base.shape[dim]) if start >= 0 else max(0, start + base.shape[dim])
    return first * (base.size // math.prod(base.shape[: dim % len(base.shape) + 1]))
