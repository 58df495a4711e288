"""Puts together what one XNNPACK delegate takes: from its stored graph, through its layers, to figures."""

from ... import limits
from ...errors import FormatError
from ...model.assumptions import Assumptions, Target
from ...model.delegate_memory import Basis, DelegateMemory, Figure, NamedWeights
from . import costs, layers, weights
from .graph import EXTRA_BYTES, Graph, Operator
from .rewrites import Rewritten, rewrite
from .workspace import plan_workspace

# The releases whose XNNPACK the rules follow, with sizeof(XNNExecutor) on 64 bits. That is with the event tracer, as in
# the wheels, and 88 less without.
_EXECUTOR_BYTES = {(1, 5): 272, (1, 6): 296}
# While it loads, XNNPACK holds the graph in two arrays, and ExecuTorch a map of value ids.
_NODE_BYTES, _VALUE_BYTES, _ID_MAP_ENTRY_BYTES = 232, 224, 28
# The planner's record of each value and layer.
_USAGE_BYTES = 32


def predict(stored: Graph, assumptions: Assumptions) -> DelegateMemory:
    """The memory of a delegate that has run at its largest shapes. It takes over the graph."""
    named_weights = weights.named_weights(stored, assumptions)
    caveat = _release_caveat(assumptions)
    executor = Figure(_EXECUTOR_BYTES[_nearest_release(assumptions)], Basis.MODELLED if caveat else Basis.EXACT, caveat)
    if assumptions.target is Target.CORTEX_M:
        memory = _only_weights(weights.stored_bytes(stored), "XNNPACK does not run on Cortex-M")
        executor = Figure(None, Basis.UNKNOWN, memory.workspace.cause)
    elif stored.unknown:
        memory = _from_known_part(stored, named_weights, assumptions)
    else:
        memory = _from_layers(stored, named_weights, assumptions)
    memory.named_weights, memory.method_allocator = named_weights, executor
    return memory


def _from_known_part(stored: Graph, named: list[NamedWeights], assumptions: Assumptions) -> DelegateMemory:
    """Lower bounds. The known layers count, unless they make no sense without the rest."""
    cause = f"this version does not know {', '.join(stored.unknown[:3])} in XNNPACK's graph"
    only_weights = _only_weights(weights.least_packed_bytes(stored), cause)
    try:
        return _from_layers(stored, named, assumptions).as_lower_bound(cause) if stored.nodes else only_weights
    except FormatError:
        return only_weights


def _only_weights(size: int, cause: str) -> DelegateMemory:
    unknown = Figure(None, Basis.UNKNOWN, cause)
    return DelegateMemory(
        workspace=unknown,
        can_share_workspace=True,
        packed=Figure(size, Basis.AT_LEAST, cause) if size else unknown,
        tables=unknown,
        overhead=unknown,
    )


def _from_layers(stored: Graph, named: list[NamedWeights], assumptions: Assumptions) -> DelegateMemory:
    handles = layers.stored_handles(stored)
    rewritten = rewrite(stored, assumptions.target)
    graph = rewritten.graph
    layer_costs = [costs.layer_cost(layer, assumptions) for layer in graph.nodes]
    alignment = costs.allocation_alignment(assumptions.target)
    workspace = plan_workspace(graph, [cost.scratch for cost in layer_costs], alignment, assumptions.app)
    overhead = costs.runtime_overhead(graph, rewritten.value_slots, rewritten.node_slots, assumptions)
    overhead += sum(cost.overhead for cost in layer_costs) + _made_constant_bytes(graph)
    packed_weights = weights.packed_weights(graph.nodes, layer_costs, assumptions)
    records = weights.records(named, packed_weights, assumptions)
    overhead += records.kept
    while_loading = _subgraph_bytes(rewritten) + records.while_loading
    packed, tables = sum(cost.packed for cost in layer_costs), sum(cost.tables for cost in layer_costs)
    limits.require_at_most("bytes in a delegate", workspace.size + packed + tables + overhead, limits.BYTES)
    basis, cause = _basis(layer_costs, assumptions)
    return DelegateMemory(
        workspace=Figure(workspace.size, basis, cause),
        can_share_workspace=True,
        layers=layers.describe(graph, handles, layer_costs),
        workspace_tensors=workspace.tensors,
        packed=Figure(packed, basis, cause),
        packed_weights=packed_weights,
        tables=Figure(tables, basis, cause),
        overhead=Figure(overhead, basis, cause),
        # ExecuTorch frees the blob once the operators exist.
        keeps_blob=False,
        load_only_bytes=while_loading + _packing_bytes(layer_costs),
        first_load_bytes=_first_load_bytes(layer_costs, while_loading),
        first_run_only_bytes=(rewritten.value_slots + rewritten.node_slots) * _USAGE_BYTES,
        once_bytes=records.once,
    )


def _packing_bytes(layer_costs: list[costs.LayerCost]) -> int:
    """The most that packing one layer borrows, beyond what the later layers will take anyway."""
    most = not_yet_made = 0
    for cost in reversed(layer_costs):
        most = max(most, cost.load_only - not_yet_made)
        not_yet_made += cost.packed + cost.overhead
    return most


def _first_load_bytes(layer_costs: list[costs.LayerCost], subgraph_bytes: int) -> dict[str, int]:
    """When a fingerprint is made, its own layer and the later ones do not exist yet."""
    by_kind, not_yet_made = {}, 0
    for cost in reversed(layer_costs):
        not_yet_made += cost.packed + cost.overhead
        if cost.fingerprint:
            by_kind[cost.fingerprint.kind] = subgraph_bytes + cost.fingerprint.size - not_yet_made
    return by_kind


def _basis(layer_costs: list[costs.LayerCost], assumptions: Assumptions) -> tuple[Basis, str | None]:
    if unknown := next((cost.unknown for cost in layer_costs if cost.unknown), None):
        return Basis.AT_LEAST, unknown
    emulated = "SME2 was measured under emulation" if assumptions.target is Target.ARM64_SME2 else None
    return Basis.MODELLED, _release_caveat(assumptions) or emulated


def _nearest_release(assumptions: Assumptions) -> tuple[int, int]:
    return min(max(assumptions.executorch, min(_EXECUTOR_BYTES)), max(_EXECUTOR_BYTES))


def _release_caveat(assumptions: Assumptions) -> str | None:
    if assumptions.executorch in _EXECUTOR_BYTES:
        return None
    return "XNNPACK is modelled as it is in ExecuTorch {}.{}".format(*_nearest_release(assumptions))


def _made_constant_bytes(graph: Graph) -> int:
    """Lookup tables, and fp32 copies of 16-bit constants. XNNPACK keeps a copy even after it has packed it."""
    return sum(
        value.size + (0 if layer.operator is Operator.LOOKUP_TABLE else EXTRA_BYTES)
        for value, layer in {value: layer for layer in graph.nodes for value in layer.inputs}.items()
        if value.constant and not value.constant.is_stored
    )


def _subgraph_bytes(rewritten: Rewritten) -> int:
    """Its rewrites reserve one spare entry in each array before they look at a node."""
    nodes = _capacity(0, rewritten.node_slots + 1)
    values = _capacity(rewritten.graph.external_slots, rewritten.value_slots + 1)
    return nodes * _NODE_BYTES + values * _VALUE_BYTES + rewritten.value_slots * _ID_MAP_ENTRY_BYTES


def _capacity(initial: int, needed: int) -> int:
    """XNNPACK's arrays double, but by no less than 64 entries and no more than 512."""
    capacity = initial
    while capacity < needed:
        capacity += min(max(capacity, 64), 512)
    return capacity
