"""Recovers conds and loops from jumps."""

from typing import NamedTuple

from ... import limits
from ...model.program import StoredInstruction


class ControlFlow(NamedTuple):
    """The structure of a method."""

    # By step: the last step of each cond arm around it, outermost first.
    arm_ends: list[tuple[int, ...]]
    # From the step of each backward jump to the first step of its loop.
    loops: dict[int, int]


def recover(instructions: list[StoredInstruction]) -> ControlFlow:
    """A cond is a jump over its then arm, whose last instruction jumps over the else arm."""
    flow = ControlFlow([], {})
    # From the first step of each else arm to its last.
    else_arms: dict[int, int] = {}
    around: tuple[int, ...] = ()
    for step, instruction in enumerate(instructions):
        while around and around[-1] < step:
            around = around[:-1]
        if else_arms.get(step, -1) >= step:
            around = _enter(around, else_arms[step])
        flow.arm_ends.append(around)
        target = instruction.jump_to
        if target is None or step + 1 in else_arms:
            continue
        if target <= step:
            flow.loops[step] = target
        elif target - 1 > step and (end := instructions[target - 1].jump_to) is not None and end >= target:
            else_arms[target] = end - 1
            around = _enter(around, target - 1)
    looped_steps = sum(jump - start for jump, start in flow.loops.items())
    limits.require_at_most("nested loops", looped_steps // max(1, len(instructions)), limits.CONTROL_FLOW_NESTING)
    return flow


def _enter(around: tuple[int, ...], last_step: int) -> tuple[int, ...]:
    limits.require_at_most("nested branches", len(around) + 1, limits.CONTROL_FLOW_NESTING)
    return (*around, last_step)
