"""Shows that a new order keeps every dependency that does not pass through an arena.

Scalars, shapes and the addresses of views belong to their values. Constants belong to the file. All of the caller's
tensors count as one, since any two may overlap, and so does whatever an impure instruction keeps to itself.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...model.program import ENTRY_STEP, StoredMethod
from .difference import DifferenceError, describe_step
from .steps import StepValues

_CALLERS_MEMORY = "the caller's tensors"
_HIDDEN = "effects that the file does not show"


class _Use(NamedTuple):
    """What a step depends on, which includes what it changes."""

    needs: list[Hashable]
    changes: list[Hashable]


def require_kept(method: StoredMethod, steps: list[StepValues], order: Sequence[int]) -> None:
    """Raises unless each step finds all of these as the same earlier step left them."""
    if any(instruction.kind in ("jump", "move") for instruction in method.instructions):
        raise DifferenceError("it has control flow, and its order changed")
    uses = _uses(method, steps)
    expected, found = _last_changes(uses, range(len(uses))), _last_changes(uses, order)
    for step in order:
        for needed, before, after in zip(uses[step].needs, expected[step], found[step], strict=True):
            if before != after:
                raise DifferenceError(
                    f"{describe_step(method, step)} depends on {_describe(needed)}, and comes after "
                    f"{describe_step(method, after)} where it came after {describe_step(method, before)}"
                )


def _uses(method: StoredMethod, steps: list[StepValues]) -> list[_Use]:
    homes: dict[int, Hashable] = {
        value: tensor.data_key if tensor.has_data else _CALLERS_MEMORY
        for value, tensor in method.tensors.items()
        if tensor.mem_id is None
    }
    uses = []
    for instruction, step in zip(method.instructions, steps, strict=True):
        changes: list[Hashable] = [*step.sets, *(homes[value] for value in step.writes if value in homes)]
        if not step.pure:
            changes.append(_HIDDEN)
        read = [homes[value] for value in step.reads if value in homes]
        uses.append(_Use([*method.expand(instruction.args), *read, *changes], changes))
        if step.renames:
            name, source = step.renames
            if source in homes:
                homes[name] = homes[source]
            else:
                homes.pop(name, None)
    return uses


def _last_changes(uses: list[_Use], order: Sequence[int]) -> dict[int, list[int]]:
    """By step, the step that last changed each thing that it needs."""
    changed_at: dict[Hashable, int] = {}
    seen = {}
    for step in order:
        needs, changes = uses[step]
        seen[step] = [changed_at.get(each, ENTRY_STEP) for each in needs]
        for each in changes:
            changed_at[each] = step
    return seen


def _describe(needed: Hashable) -> str:
    if isinstance(needed, int):
        return f"value {needed}"
    return needed if isinstance(needed, str) else "a constant that may be changed"
