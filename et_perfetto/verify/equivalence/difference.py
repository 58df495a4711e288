"""How the proof gives up."""

from ...model.program import ENTRY_STEP, StoredMethod


class DifferenceError(Exception):
    """The two programs differ, or cannot be shown not to. The message says where."""


def describe_step(method: StoredMethod, step: int) -> str:
    """Names an instruction, or what comes before the first or after the last."""
    if step == ENTRY_STEP:
        return "the start of the run"
    if step == len(method.instructions):
        return "the end of the run"
    return f"step {step} ({method.instructions[step].operator})"
