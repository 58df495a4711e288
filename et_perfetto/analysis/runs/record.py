"""Joins an ETRecord's graph nodes to instructions, and notices when they do not belong together.

Its functions take a graph that goes by the steps which the method has now. `renumbering` makes one.
"""

from ...model.capture import Instruction, Method
from ...model.origin import NO_ORIGIN, Origin
from ...model.record import EdgeNode, RecordGraph, order_id
from .. import layer_origins
from . import record_evidence, renumbering
from .matching import UNKNOWN_BACKEND, Disagreement, has_jumps
from .record_evidence import Fit


def is_for_another_order(graph: RecordGraph, method: Method) -> bool:
    """Whether the graph was renumbered for a rewrite, and the method is not that rewrite."""
    if graph.order is None or method.stored is None:
        return False
    return graph.order != order_id(method.stored.ancestry.steps if method.stored.ancestry else ())


def _original_step(method: Method, step: int) -> int:
    steps = method.stored.exported_steps if method.stored else None
    return steps[step] if steps and 0 <= step < len(steps) else step


def first_disagreement(graph: RecordGraph, method: Method, partial: bool = False) -> Disagreement | None:
    """`partial` is for a method known only from a dump, which may lack arms that never ran."""
    # Without a program, the operators are all that tells one of a record's methods from another.
    strict = partial and not graph.is_only_method
    if partial and not has_jumps(method) and (moved := record_evidence.moved_operator(graph, method)):
        return moved
    comparisons = list(record_evidence.compare(graph, method))
    if structural := _other_structure(graph, method, partial):
        # No pass explains it, so an operator that differs before it is the plainer reason.
        earlier = [each for each in comparisons if each.step <= structural.position]
        return record_evidence.too_different(earlier, strict=True) or structural
    return record_evidence.too_different(comparisons, strict=strict) or record_evidence.contradiction(graph, method)


def _other_structure(graph: RecordGraph, method: Method, partial: bool) -> Disagreement | None:
    """The record's maps are made from the finished program, so they have its steps and its delegate calls."""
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


def _unrecorded_tail(graph: RecordGraph, method: Method) -> Disagreement | None:
    """Catches the record of a model that is only the beginning of this one."""
    last_recorded = max((_original_step(method, step) for step in graph.handles), default=-1)
    for instruction in method.instructions:
        step = instruction.step
        if _original_step(method, step) > last_recorded and not record_evidence.may_be_rewritten(instruction):
            return Disagreement(step, f"instruction {step} is {instruction.operator}, which the record lacks")
    return None


def annotate(graph: RecordGraph, method: Method) -> list[str]:
    """Gives the method's instructions their origins and backends, and its inputs and state their names.

    Returns the operators that a pass changed after the record was taken. They get no line.
    """
    comparisons = record_evidence.compare(graph, method)
    changed = {(each.step, each.layer): each.fit for each in comparisons if each.fit is not Fit.SAME}
    # By identity: the nodes of a decomposed operator can be equal, and each is for one instruction.
    used: set[int] = set()
    # By exported step, so that the pieces of a kernel have one node.
    chosen: dict[int, EdgeNode] = {}
    for exported, calls in renumbering.calls_with_layers(method).items():
        handles = graph.partitions.get(exported)
        layer_origins.locate(calls, graph.nodes_under(handles) if handles else graph.partition_at(calls[0].step))
    for instruction in sorted(method.instructions, key=lambda each: _original_step(method, each.step)):
        if instruction.step in graph.backends and instruction.delegate:
            backend = graph.backends[instruction.step]
            instruction.operator = f"delegate:{backend}"
            instruction.delegate = instruction.delegate._replace(backend=backend)
        if instruction.layers:
            instruction.layers = [
                layer._replace(nodes=(), origin=NO_ORIGIN) if (instruction.step, number) in changed else layer
                for number, layer in enumerate(instruction.layers)
            ]
        if instruction.step not in graph.handles:
            continue
        fit = changed.get((instruction.step, None), Fit.SAME)
        if fit <= Fit.RELATED and not instruction.nodes:
            instruction.nodes = graph.partition_at(instruction.step)
        if fit is not Fit.SAME:
            if fit is Fit.RELATED and instruction.origin is NO_ORIGIN:
                instruction.origin = Origin(module=graph.merged_origin(graph.handles[instruction.step]).module)
            continue
        has_node = not instruction.delegate and instruction.step not in graph.added
        if candidates := record_evidence.candidates(graph, instruction) if has_node else []:
            unused = next((node for node in candidates if id(node) not in used), candidates[0])
            node = chosen.setdefault(_original_step(method, instruction.step), unused)
            used.add(id(node))
            instruction.origin = node.origin
        else:
            instruction.origin = graph.merged_origin(graph.handles[instruction.step])._replace(node=None)
    _name_placeholders(graph, method)
    by_step = method.instructions_by_step()
    return [
        by_step[step].operator if layer is None else by_step[step].layers[layer].operator for step, layer in changed
    ]


def _name_placeholders(graph: RecordGraph, method: Method) -> None:
    if len(graph.input_names) == len(method.inputs):
        for name, tensor in zip(graph.input_names, method.inputs, strict=True):
            if tensor and not tensor.name:
                tensor.name = name
    state = [tensor for tensor in method.tensors if tensor.kind == "state"]
    if [tensor.shape for tensor in state] == [buffer.shape for buffer in graph.state]:
        for buffer, tensor in zip(graph.state, state, strict=True):
            tensor.name = tensor.name or buffer.name
