"""The loops of a method. A backward jump ends one."""

from typing import NamedTuple

from ...model.program import StoredMethod
from .difference import DifferenceError, describe_step


class Loop(NamedTuple):
    """Its first step, and its last, which is the jump."""

    first: int
    last: int


def innermost_loops(method: StoredMethod) -> list[Loop | None]:
    """By step, and for the end of the run. Raises unless loops nest, and no other jump enters or leaves one."""
    jumps = {step: each.jump_to for step, each in enumerate(method.instructions) if each.jump_to is not None}
    innermost: list[Loop | None] = [None] * (len(method.instructions) + 1)
    around: list[Loop] = []
    for step in reversed(range(len(method.instructions)) if jumps else ()):
        while around and around[-1].first > step:
            around.pop()
        if jumps.get(step, step + 1) <= step:
            if around and jumps[step] <= around[-1].first:
                raise DifferenceError(f"the loop that ends at {describe_step(method, step)} crosses another")
            around.append(Loop(jumps[step], step))
        innermost[step] = around[-1] if around else None
    for step, target in jumps.items():
        if target > step and innermost[step] != innermost[target]:
            raise DifferenceError(f"{describe_step(method, step)} enters or leaves a loop")
    return innermost
