"""Recovers conds and loops from jumps."""

from typing import NamedTuple

from ... import limits
from ...model.capture import Branch
from ...model.program import StoredInstruction


class Arm(NamedTuple):
    branch: Branch
    last_step: int | None


OUTSIDE = Arm((), None)


class ControlFlow(NamedTuple):
    # By step: the arms around it, outermost first.
    arms: list[tuple[Arm, ...]]
    # From the step of each backward jump to the first step of its loop.
    loops: dict[int, int]


def recover(calls: list[StoredInstruction]) -> ControlFlow:
    """A cond is a jump over its then arm, whose last instruction jumps over the else arm."""
    arms: list[tuple[Arm, ...]] = []
    loops: dict[int, int] = {}
    else_arms: dict[int, tuple[int, int]] = {}
    around: tuple[Arm, ...] = (OUTSIDE,)

    def enter(cond: int, is_else: bool, last_step: int) -> tuple[Arm, ...]:
        limits.require_at_most("nested branches", len(around), limits.CONTROL_FLOW_NESTING)
        return (*around, Arm((*around[-1].branch, (cond, is_else)), last_step))

    for step, call in enumerate(calls):
        while (last := around[-1].last_step) is not None and last < step:
            around = around[:-1]
        if step in else_arms and else_arms[step][1] >= step:
            around = enter(else_arms[step][0], True, else_arms[step][1])
        arms.append(around)
        target = call.jump_to
        if target is None or step + 1 in else_arms:
            continue
        if target <= step:
            loops[step] = target
        elif target - 1 > step and (end := calls[target - 1].jump_to) is not None and end >= target:
            else_arms[target] = (step, end - 1)
            around = enter(step, False, target - 1)
    looped_steps = sum(jump - start for jump, start in loops.items())
    limits.require_at_most("nested loops", looped_steps // max(1, len(calls)), limits.CONTROL_FLOW_NESTING)
    return ControlFlow(arms, loops)


def exclusive(one: Branch, other: Branch) -> bool:
    """Whether no run reaches both."""
    return any(a[0] == b[0] and a[1] != b[1] for a, b in zip(one, other, strict=False))
