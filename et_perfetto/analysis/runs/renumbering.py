"""Takes a record's graph from the steps of an export to those of its rewrite, and back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ...model.capture import Instruction, Method
from ...model.program import StoredMethod
from ...model.record import RecordGraph, order_id
from .. import layer_origins

T = TypeVar("T")


def for_method(graph: RecordGraph, method: Method) -> RecordGraph:
    """The graph with the steps that the method has now. Each call of a cut partition gets its own nodes' handles."""
    if graph.order is not None or not (method.stored and (ancestry := method.stored.ancestry)):
        return graph
    exported_count = max([*ancestry.steps, *ancestry.dropped], default=-1) + 1
    sources = {step: exported for step, exported in enumerate(ancestry.steps) if step not in ancestry.added}
    # Steps that the export lacked stay beyond the end, where they show that this is the record of another.
    beyond = (step for step in (*graph.handles, *graph.backends) if step >= exported_count)
    sources.update((step - exported_count + len(ancestry.steps), step) for step in beyond)
    result = replace(_moved(graph, sources), order=order_id(ancestry.steps), added=ancestry.added, partitions={})
    for exported, calls in calls_with_layers(method).items():
        is_rebuilt = method.stored.instructions[calls[0].step].delegate_index in ancestry.nodes
        if is_rebuilt and exported in graph.handles:
            result.partitions[exported] = graph.handles[exported]
            result.handles.update(_own_handles(graph, calls, graph.handles[exported]))
    for step in ancestry.added:
        served = method.instructions[step].serves
        if handles := (served is not None and result.handles.get(served)) or graph.handles.get(ancestry.steps[step]):
            result.handles[step] = handles
    return result


def as_exported(graph: RecordGraph, stored: StoredMethod) -> RecordGraph:
    """The graph with the steps of the export, less those that `stored` has dropped."""
    if graph.order is None:
        return graph
    result = replace(_moved(graph, recorded_steps(graph, stored)), order=None, added=frozenset(), partitions={})
    result.handles.update(graph.partitions)
    return result


def recorded_steps(graph: RecordGraph, stored: StoredMethod) -> dict[int, int]:
    """By exported step, one of the graph's that comes from it. Empty for the export's own graph."""
    if graph.order is None:
        return {}
    return {exported: step for step, exported in enumerate(stored.exported_steps) if step not in graph.added}


def calls_with_layers(method: Method) -> dict[int, list[Instruction]]:
    """By the exported step that they come from."""
    found = defaultdict(list)
    for call in (each for each in method.instructions if each.layers):
        found[method.stored.exported_steps[call.step] if method.stored else call.step].append(call)
    return found


def _moved(graph: RecordGraph, sources: Mapping[int, int]) -> RecordGraph:
    def moved(by_step: dict[int, T]) -> dict[int, T]:
        return {step: by_step[source] for step, source in sources.items() if source in by_step}

    return replace(
        graph,
        handles=moved(graph.handles),
        backends=moved(graph.backends),
        backend_handles=moved(graph.backend_handles),
    )


def _own_handles(
    graph: RecordGraph, calls: Sequence[Instruction], partition: list[int]
) -> Iterator[tuple[int, list[int]]]:
    """By step. A call keeps those of the whole partition unless the nodes of all its work are known."""
    for call, found in zip(calls, layer_origins.nodes_of_layers(calls, graph.nodes_under(partition)), strict=True):
        own = {handle for layer in call.layers for handle in layer.handles}
        own.update(node.handle for nodes in found for node in nodes if node.handle is not None)
        is_known = all(nodes or not layer.edge_operators for layer, nodes in zip(call.layers, found, strict=True))
        if is_known and (handles := [handle for handle in partition if handle in own]):
            yield call.step, handles
