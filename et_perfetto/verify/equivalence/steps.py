"""The most that each instruction can touch."""

from collections import defaultdict
from typing import NamedTuple

from ...model import operators
from ...model.accesses import Access, Effect
from ...model.program import StoredInstruction, StoredMethod
from ...model.purity import READ_THEIR_RESULT, is_pure
from ..roles import Roles, slot_of


class StepValues(NamedTuple):
    """One instruction's values, with lists expanded."""

    pure: bool
    # The tensors whose bytes it may read, and those whose bytes it may write.
    reads: list[int]
    writes: list[int]
    # The scalars that it may set, and the tensors whose shape or address it may set.
    sets: list[int]
    # (name, source) if it makes one value another name for the bytes of a second.
    renames: tuple[int, int] | None = None
    # It fills one row of `writes[0]`, and keeps the rows of earlier turns.
    stacks: bool = False


def steps_of(method: StoredMethod, accesses: list[Access], roles: Roles) -> list[StepValues]:
    """In the method's own order."""
    produced = {value for access in accesses for value in access.writes}.union(method.inputs)
    defined = {*roles.state, *method.tensors_among(method.inputs)}
    outputs = _evident_outputs(method, roles)
    steps = []
    for index, (instruction, access) in enumerate(zip(method.instructions, accesses, strict=True)):
        if instruction.kind == "jump":
            step = StepValues(True, method.tensors_among(access.reads), [], [])
        elif instruction.operator in READ_THEIR_RESULT:
            step = _pure_step(method, instruction, access._replace(reads=access.reads + access.writes))
        elif is_pure(instruction) and _follows_convention(method, instruction, access):
            step = _pure_step(method, instruction, access)
        else:
            step = _unknown_step(
                method, instruction, access._replace(writes=access.writes + outputs[index]), defined, produced
            )
        steps.append(step)
        defined.update(access.writes, outputs[index])
    return steps


def _evident_outputs(method: StoredMethod, roles: Roles) -> dict[int, list[int]]:
    """By step, an unknown delegate's trailing arguments, from one on that is new, is read later and is no view."""
    outputs: dict[int, list[int]] = defaultdict(list)
    if roles.maybe_outputs:
        first_in_slot = {slot_of(tensor): value for value, tensor in sorted(roles.planned.items(), reverse=True)}
        for value in sorted(roles.maybe_outputs & roles.planned.keys()):
            step = roles.first_reads[value]
            is_no_view = first_in_slot[slot_of(method.tensors[value])] == value
            if outputs[step] or (is_no_view and roles.last_reads[value] > step):
                outputs[step].append(value)
    return outputs


def _follows_convention(method: StoredMethod, instruction: StoredInstruction, access: Access) -> bool:
    """An out variant writes its last arguments, which are known only if it also returns them."""
    results = access.writes
    if instruction.kind != "kernel" or access.effect is not Effect.COMPUTE:
        return True
    if results and results[0] in method.tensors:
        return method.expand(instruction.args[:-1])[-len(results) :] == results
    return not instruction.operator.endswith("out")


def _pure_step(method: StoredMethod, instruction: StoredInstruction, access: Access) -> StepValues:
    tensors = method.tensors
    if access.effect is Effect.VIEW or access.effect is Effect.MOVE:
        name, source = access.writes[0], access.reads[0]
        return StepValues(True, [], [], [name], (name, source) if source in tensors else None)
    reads = [value for value in access.reads if value in tensors]
    writes = [value for value in (*access.writes, *instruction.scratch) if value in tensors]
    operator = operators.without_overload(instruction.operator)
    if operator in operators.READ_NO_DATA:
        reads = []
    elif operator.endswith("_nop"):
        reads, writes = [], []
    sets = _settable(method, access, access.writes)
    return StepValues(True, reads, writes, sets, _returned(access), access.effect is Effect.STACK)


def _unknown_step(
    method: StoredMethod, instruction: StoredInstruction, access: Access, defined: set[int], produced: set[int]
) -> StepValues:
    arguments = list(dict.fromkeys([*method.expand(instruction.args), *instruction.scratch]))
    results = [*access.writes, *instruction.scratch]
    if access.effect is Effect.UNDIRECTED:
        # Its last argument is an output, and so may be any scalar that has no other source.
        results += arguments[: len(arguments) - len(instruction.scratch)][-1:]
        results += [value for value in arguments if value in method.literals and value not in produced]
    # A result that had no contents before has none to read.
    fresh = set(results) - defined - (set() if access.effect is Effect.UNDIRECTED else set(access.reads))
    if access.returned is not None:
        arguments.remove(access.returned)
    tensors = [value for value in arguments if value in method.tensors]
    reads = [value for value in tensors if value not in fresh]
    writes = reads + [value for value in tensors if value in fresh]
    return StepValues(False, reads, writes, _settable(method, access, [*results, *tensors]), _returned(access))


def _settable(method: StoredMethod, access: Access, written: list[int]) -> list[int]:
    sets = [value for value in written if value not in method.tensors or method.tensors[value].dynamic]
    return sets if access.returned is None else [*sets, access.returned]


def _returned(access: Access) -> tuple[int, int] | None:
    return None if access.returned is None else (access.returned, access.writes[0])
