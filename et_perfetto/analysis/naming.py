"""Gives every tensor a name that is unique in its method, and its producer's origin."""

from collections import Counter

from ..model.capture import Instruction, Method
from ..model.operators import short_name
from ..model.origin import NO_ORIGIN, Origin


def name_tensors(method: Method) -> None:
    """A tensor keeps its own name, or else is named after its position or its producer."""
    instructions = method.instructions_by_step()
    stems = _result_stems(method.instructions)
    results = Counter(tensor.producer for tensor in method.tensors if tensor.kind != "scratch")
    positions = {tensor: position for position, tensor in enumerate(method.inputs)}
    numbered: Counter[object] = Counter()
    taken: Counter[str] = Counter()
    for tensor in method.tensors:
        producer = tensor.producer
        if producer is not None and tensor.origin is NO_ORIGIN:
            tensor.origin = instructions[producer].origin
        if tensor.name:
            name = tensor.name
        elif tensor in positions:
            name = f"input_{positions[tensor]}"
        elif producer is None:
            name = f"{tensor.kind}_{numbered[tensor.kind]}"
            numbered[tensor.kind] += 1
        elif tensor.kind == "scratch":
            name = f"{stems[producer]}.scratch"
        else:
            name = stems[producer] + (f"[{numbered[producer]}]" if results[producer] > 1 else "")
            numbered[producer] += 1
        taken[name] += 1
        tensor.name = name if taken[name] == 1 else f"{name}#{taken[name]}"


def locate_state(method: Method) -> None:
    """A buffer's full name holds the path of its module."""
    for tensor in method.tensors:
        if tensor.kind == "state" and tensor.name:
            tensor.origin = Origin(module=tensor.name.rpartition(".")[0])


def _result_stems(instructions: list[Instruction]) -> dict[int, str]:
    """Numbered as torch.fx numbers nodes, so that an edit renames only later calls of one operator."""
    short = {operator: short_name(operator) for operator in {each.operator for each in instructions}}
    calls: Counter[str] = Counter()
    stems = {}
    for instruction in instructions:
        stem = short[instruction.operator]
        stems[instruction.step] = instruction.origin.node or (f"{stem}_{calls[stem]}" if calls[stem] else stem)
        calls[stem] += 1
    return stems
