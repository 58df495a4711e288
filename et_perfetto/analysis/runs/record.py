"""Joins an ETRecord's graph nodes to instructions, and notices when they do not belong together."""

from ...model.capture import Instruction, Method
from ...model.operators import short_name
from ...model.record import Node, RecordGraph
from .. import layer_origins
from .matching import UNKNOWN_BACKEND, UNNAMED_KERNEL, Disagreement, has_jumps

# Passes after the record is taken swap these for one another.
_SAME = {
    "et_view": "view_copy",
    "to_dim_order_copy": "to_copy",
    "clone_dim_order": "clone",
    "empty_dim_order": "empty",
}
# They also add these, under the handle of the node that they serve.
_INSERTED = {"copy", "h2d_copy", "d2h_copy", "local_scalar_dense"}


def _canonical(operator: str) -> str:
    return _SAME.get(operator, operator)


def _candidates(graph: RecordGraph, instruction: Instruction) -> list[Node]:
    """The nodes under the instruction's handles that have its operator."""
    operator = _canonical(short_name(instruction.operator))
    return [node for node in graph.nodes_at(instruction.step) if _canonical(node.operator) == operator]


def _may_be_rewritten(instruction: Instruction) -> bool:
    """A backend's passes replace ATen nodes with its own operators, and keep their handles."""
    namespace, separator, _ = instruction.operator.partition("::")
    own_namespace = bool(separator) and namespace not in ("aten", "dim_order_ops")
    return own_namespace or short_name(instruction.operator) in _INSERTED or instruction.operator == UNNAMED_KERNEL


def first_disagreement(graph: RecordGraph, method: Method, partial: bool = False) -> Disagreement | None:
    """`partial` is for a method known only from a dump, which may lack arms that never ran."""
    instructions = method.instructions_by_step()
    branches = has_jumps(method)
    may_lack_steps = partial and (branches or not instructions)
    for step in sorted({*graph.handles, *graph.backends, *instructions}):
        instruction = instructions.get(step)
        if instruction is None:
            if may_lack_steps:
                continue
            return Disagreement(step, f"the record has an instruction {step}, which {method.name or 'the run'} lacks")
        recorded = _other_backend(graph, instruction, branches)
        if recorded is None:
            recorded = _other_operator(graph, instruction)
        if recorded is not None:
            reason = f"instruction {step} is {instruction.operator}, but in the record it is {recorded}"
            return Disagreement(step, reason)
    return None if branches else _unrecorded_tail(graph, method)


def _other_backend(graph: RecordGraph, instruction: Instruction, branches: bool) -> str | None:
    """What the record has at this step, if the two differ on which backend it calls."""
    recorded = graph.backends.get(instruction.step)
    called = instruction.delegate.backend if instruction.delegate else None
    if recorded == called:
        return None
    if recorded:
        return None if called == UNKNOWN_BACKEND else f"a call to {recorded}"
    # A record may leave out the delegate calls of a method with control flow.
    return None if branches else "no delegate call"


def _other_operator(graph: RecordGraph, instruction: Instruction) -> str | None:
    """What the record has at this step, if none of its nodes there has the instruction's operator."""
    calls_backend = instruction.delegate and instruction.delegate.backend
    if calls_backend or instruction.step not in graph.handles or _may_be_rewritten(instruction):
        return None
    nodes = graph.nodes_at(instruction.step)
    return nodes[0].operator if nodes and not _candidates(graph, instruction) else None


def _unrecorded_tail(graph: RecordGraph, method: Method) -> Disagreement | None:
    """Catches the record of a model that is only the beginning of this one."""
    last_recorded = max(graph.handles, default=-1)
    for instruction in method.instructions:
        step = instruction.step
        if step > last_recorded and not _may_be_rewritten(instruction):
            return Disagreement(step, f"instruction {step} is {instruction.operator}, which the record lacks")
    return None


def annotate(graph: RecordGraph, method: Method) -> None:
    """Gives the method's instructions their origins and backends, and its inputs and state their names."""
    # By identity: the nodes of a decomposed operator can be equal, and each is for one instruction.
    used: set[int] = set()
    for instruction in method.instructions:
        if instruction.step in graph.backends and instruction.delegate:
            backend = graph.backends[instruction.step]
            instruction.operator = f"delegate:{backend}"
            instruction.delegate = instruction.delegate._replace(backend=backend)
        if instruction.layers:
            layer_origins.locate(instruction, graph.partition_at(instruction.step))
        if instruction.step not in graph.handles:
            continue
        candidates = [] if instruction.delegate else _candidates(graph, instruction)
        if candidates:
            node = next((node for node in candidates if id(node) not in used), candidates[0])
            used.add(id(node))
            instruction.origin = node.origin
        else:
            instruction.origin = graph.merged_origin(graph.handles[instruction.step])._replace(node=None)
    _name_placeholders(graph, method)


def _name_placeholders(graph: RecordGraph, method: Method) -> None:
    if len(graph.input_names) == len(method.inputs):
        for name, tensor in zip(graph.input_names, method.inputs, strict=True):
            if tensor and not tensor.name:
                tensor.name = name
    state = [tensor for tensor in method.tensors if tensor.kind == "state"]
    if [tensor.shape for tensor in state] == [buffer.shape for buffer in graph.state]:
        for buffer, tensor in zip(graph.state, state, strict=True):
            tensor.name = tensor.name or buffer.name
