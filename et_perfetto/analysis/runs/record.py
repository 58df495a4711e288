"""Joins an ETRecord's graph nodes to instructions, and notices when they do not belong together."""

from ...model.capture import Instruction, Method
from ...model.operators import short_name
from ...model.program import Delegate
from ...model.record import Node, RecordGraph
from .matching import UNKNOWN_BACKEND, UNNAMED_KERNEL

# Passes after the record is taken swap these for one another.
_SAME = {
    "et_view": "view_copy",
    "to_dim_order_copy": "to_copy",
    "clone_dim_order": "clone",
    "empty_dim_order": "empty",
}
# They also add these, under the handle of the node that they serve.
_INSERTED = {"copy", "h2d_copy", "d2h_copy", "local_scalar_dense"}


def _candidates(record: RecordGraph, instruction: Instruction) -> list[Node]:
    operator = short_name(instruction.operator)
    nodes = [node for handle in record.handles[instruction.step] for node in record.nodes.get(handle, ())]
    return [node for node in nodes if _SAME.get(node.operator, node.operator) == _SAME.get(operator, operator)]


def _may_be_rewritten(instruction: Instruction) -> bool:
    """A backend's passes replace ATen nodes with its own operators, and keep their handles."""
    namespace, separator, _ = instruction.operator.partition("::")
    own_namespace = bool(separator) and namespace not in ("aten", "dim_order_ops")
    return own_namespace or short_name(instruction.operator) in _INSERTED or instruction.operator == UNNAMED_KERNEL


def first_disagreement(record: RecordGraph, method: Method, partial: bool = False) -> tuple[int, str] | None:
    """`partial` is for a method known only from a dump, which may lack arms that never ran."""
    instructions = method.instructions_by_step()
    branches = any(instruction.kind == "jump" for instruction in method.instructions)
    for step in sorted({*record.handles, *record.backends, *instructions}):
        instruction, backend = instructions.get(step), record.backends.get(step)
        if instruction is None:
            if partial and (branches or not instructions):
                continue
            return step, f"the record has an instruction {step}, which {method.name or 'the run'} lacks"
        ours = instruction.delegate.backend if instruction.delegate else None
        if backend != ours and not (backend and ours == UNKNOWN_BACKEND) and not (branches and not backend):
            theirs = f"a call to {backend}" if backend else "no delegate call"
            return step, f"instruction {step} is {instruction.operator}, but in the record it is {theirs}"
        if ours or step not in record.handles or _may_be_rewritten(instruction):
            continue
        nodes = [node.operator for handle in record.handles[step] for node in record.nodes.get(handle, ())]
        if nodes and not _candidates(record, instruction):
            return step, f"instruction {step} is {instruction.operator}, but in the record it is {nodes[0]}"
    return None if branches else _unrecorded_tail(record, method)


def _unrecorded_tail(record: RecordGraph, method: Method) -> tuple[int, str] | None:
    """Catches the record of a model that is only the beginning of this one."""
    last = max(record.handles, default=-1)
    for instruction in method.instructions:
        if instruction.step > last and not _may_be_rewritten(instruction):
            return (
                instruction.step,
                f"instruction {instruction.step} is {instruction.operator}, which the record lacks",
            )
    return None


def annotate(record: RecordGraph, method: Method) -> None:
    used: set[int] = set()
    for instruction in method.instructions:
        if instruction.step in record.backends and instruction.delegate:
            backend = record.backends[instruction.step]
            instruction.operator = f"delegate:{backend}"
            instruction.delegate = Delegate(backend, *instruction.delegate[1:])
        if instruction.step not in record.handles:
            continue
        candidates = [] if instruction.delegate else _candidates(record, instruction)
        if candidates:
            node = next((node for node in candidates if id(node) not in used), candidates[0])
            used.add(id(node))
            instruction.origin = node.origin
        else:
            instruction.origin = record.merged(record.handles[instruction.step])._replace(node=None)
    _name_placeholders(record, method)


def _name_placeholders(record: RecordGraph, method: Method) -> None:
    if len(record.input_names) == len(method.inputs):
        for name, tensor in zip(record.input_names, method.inputs, strict=True):
            if tensor and not tensor.name:
                tensor.name = name
    state = [tensor for tensor in method.tensors if tensor.kind == "state"]
    if [tensor.shape for tensor in state] == [shape for _, shape in record.state]:
        for (name, _), tensor in zip(record.state, state, strict=True):
            tensor.name = tensor.name or name
