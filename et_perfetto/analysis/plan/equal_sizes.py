"""Finds the dynamic operands that are certain to have the size of their kernel's result."""

from collections.abc import Hashable
from math import prod

from ...model import kernels
from ...model.accesses import Access, Effect
from ...model.kernels import Sizing
from ...model.program import StoredMethod
from ...model.purity import is_pure


def find(stored: StoredMethod, accesses: list[Access]) -> set[tuple[int, int]]:
    """(step, value), for a method without jumps. Equal bounds prove nothing: one size may be 1, and be broadcast."""
    # Dynamic tensors with one label have one shape.
    labels: dict[int, Hashable] = {}

    def label(value: int) -> Hashable:
        tensor = stored.tensors[value]
        return labels.get(value, value) if tensor.dynamic else tensor.shape

    found: set[tuple[int, int]] = set()
    for step, (instruction, access) in enumerate(zip(stored.instructions, accesses, strict=True)):
        if not is_pure(instruction):
            # It may resize any of them.
            labels.update((value, object()) for value in stored.tensors_among(instruction.args))
            continue
        if access.effect is Effect.CHANGE or access.effect is Effect.REPLACE:
            continue
        sizing, operands = kernels.sizing(instruction.operator), stored.tensors_among(access.reads)
        deciding = operands[:1]
        if sizing is Sizing.BROADCAST:
            deciding = [
                each for each in operands if stored.tensors[each].dynamic or prod(stored.tensors[each].shape) != 1
            ]
        shapes = set(map(label, deciding))
        labels.update((value, object()) for value in access.writes)
        if sizing is Sizing.UNKNOWN or len(shapes) != 1 or not access.writes:
            continue
        found.update((step, value) for value in deciding)
        if sizing is not Sizing.FIRST_COUNT:
            labels[access.writes[0]] = shapes.pop()
    return found
