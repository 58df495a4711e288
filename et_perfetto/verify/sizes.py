"""Whether an operand is as large as the result that lies on it, at every size that the method can run with.

The file holds only bounds. Two tensors with equal bounds can differ at run time, and the smaller is then broadcast.
"""

from collections import defaultdict
from functools import cached_property, reduce
from math import prod
from operator import or_

from ..model import kernels
from ..model.accesses import Access, Effect
from ..model.kernels import Sizing
from ..model.program import StoredMethod
from ..model.purity import is_pure


class ShapeSources:
    """Each shape is the broadcast of some shapes that nothing is known of. A mask has one bit for each of those."""

    def __init__(self, method: StoredMethod, accesses: list[Access]) -> None:
        self._method, self._accesses = method, accesses

    def fills_result(self, step: int, operand: int) -> bool:
        """The two must have equal bounds. No result is smaller than an operand that a kernel may work on."""
        if not self._method.tensors[operand].dynamic:
            return True
        sizing = kernels.sizing(self._method.instructions[step].operator)
        return operand in self._largest_operands[step] if sizing is Sizing.BROADCAST else sizing is not Sizing.UNKNOWN

    @cached_property
    def _largest_operands(self) -> dict[int, set[int]]:
        """By step of a kernel that broadcasts, the operands whose masks hold those of all the others."""
        method = self._method
        bits: dict[object, int] = defaultdict(lambda: 1 << len(bits))
        masks: dict[int, int] = {}

        def mask_of(value: int) -> int:
            tensor = method.tensors[value]
            if tensor.dynamic:
                return masks.get(value) or bits["value", value]
            return 0 if prod(tensor.shape) == 1 else bits["shape", tensor.shape]

        # With jumps, the step before a read need not be the one that ran before it.
        is_straight = all(each.jump_to is None for each in method.instructions)
        largest = {}
        for step, (instruction, access) in enumerate(zip(method.instructions, self._accesses, strict=True)):
            sizing, operands = kernels.sizing(instruction.operator), method.tensors_among(access.reads)
            made = 0
            if sizing is Sizing.BROADCAST:
                targets = method.tensors_among(access.writes) if access.effect is Effect.REPLACE else []
                made = reduce(or_, map(mask_of, operands + targets), 0)
                largest[step] = {value for value in operands if mask_of(value) == made}
            elif sizing is Sizing.FIRST_SHAPE and operands:
                made = mask_of(operands[0])
            if not is_pure(instruction):
                masks.update((value, bits["step", step, value]) for value in method.tensors_among(instruction.args))
            elif access.effect is not Effect.CHANGE and access.effect is not Effect.REPLACE:
                masks.update((value, bits["step", step, value]) for value in access.writes)
                if made and is_straight and access.writes:
                    masks[access.writes[0]] = made
        return largest
