"""Puts together what one XNNPACK delegate takes: from its stored graph, through its layers, to figures."""

from ...model.assumptions import Assumptions, Target
from ...model.delegate_memory import Basis, DelegateMemory, Figure, PackedWeights
from . import costs, weights
from .graph import EXTRA_BYTES, Graph, Operator
from .rewrites import rewrite
from .workspace import plan_workspace

# The release whose XNNPACK the rules follow.
_MODELLED_RELEASE = (1, 5)
# sizeof(XNNExecutor) on 64 bits, with the event tracer as in the wheels. It is 184 without.
_EXECUTOR = Figure(272, Basis.EXACT)
# While it loads, XNNPACK holds the graph in two arrays, and ExecuTorch a map of value ids.
_NODE_BYTES, _VALUE_BYTES, _ID_MAP_ENTRY_BYTES = 232, 224, 28


def predict(stored: Graph, assumptions: Assumptions) -> DelegateMemory:
    """The memory of a delegate that has run at its largest shapes. It takes over the graph."""
    named_weights = weights.named_weights(stored, assumptions.weight_cache)
    if assumptions.target is Target.CORTEX_M:
        memory = _only_weights(weights.stored_bytes(stored), "XNNPACK does not run on Cortex-M")
        memory.method_allocator = memory.workspace
    elif stored.unknown:
        cause = f"this version does not know {', '.join(stored.unknown[:3])} in XNNPACK's graph"
        memory = _only_weights(weights.least_packed_bytes(stored), cause)
    else:
        memory = _from_layers(stored, assumptions)
    memory.named_weights = named_weights
    return memory


def _only_weights(size: int, cause: str) -> DelegateMemory:
    unknown = Figure(None, Basis.UNKNOWN, cause)
    return DelegateMemory(
        workspace=unknown,
        can_share_workspace=True,
        packed=Figure(size, Basis.AT_LEAST, cause) if size else unknown,
        tables=unknown,
        overhead=unknown,
        method_allocator=_EXECUTOR,
    )


def _from_layers(stored: Graph, assumptions: Assumptions) -> DelegateMemory:
    graph, node_slots = rewrite(stored, assumptions.target)
    value_slots = graph.external_slots + sum(not value.is_external for value in graph.values)
    layer_costs = [costs.layer_cost(layer, assumptions) for layer in graph.nodes]
    alignment = costs.allocation_alignment(assumptions.target)
    workspace = plan_workspace(graph, [cost.scratch for cost in layer_costs], alignment)
    overhead = costs.runtime_overhead(graph, value_slots, node_slots, assumptions)
    overhead += sum(cost.overhead for cost in layer_costs) + _made_constant_bytes(graph)
    basis, cause = _basis(layer_costs, assumptions)
    return DelegateMemory(
        workspace=Figure(workspace.size, basis, cause),
        can_share_workspace=True,
        layers=[layer.operator.value for layer in graph.nodes],
        workspace_tensors=workspace.tensors,
        packed=Figure(sum(cost.packed for cost in layer_costs), basis, cause),
        packed_weights=[
            PackedWeights(cost.packed, weights.cache_key(layer, cost.cache_seed))
            for layer, cost in zip(graph.nodes, layer_costs, strict=True)
            if cost.packed
        ],
        tables=Figure(sum(cost.tables for cost in layer_costs), basis, cause),
        overhead=Figure(overhead, basis, cause),
        method_allocator=_EXECUTOR,
        # ExecuTorch frees the blob once the operators exist.
        keeps_blob=False,
        load_only_bytes=node_slots * _NODE_BYTES
        + value_slots * (_VALUE_BYTES + _ID_MAP_ENTRY_BYTES)
        + max((cost.load_only for cost in layer_costs), default=0),
    )


def _basis(layer_costs: list[costs.LayerCost], assumptions: Assumptions) -> tuple[Basis, str | None]:
    if unknown := next((cost.unknown for cost in layer_costs if cost.unknown), None):
        return Basis.AT_LEAST, unknown
    if assumptions.executorch != _MODELLED_RELEASE:
        return Basis.MODELLED, "XNNPACK is modelled as it is in ExecuTorch {}.{}".format(*_MODELLED_RELEASE)
    return Basis.MODELLED, None


def _made_constant_bytes(graph: Graph) -> int:
    """Lookup tables, and fp32 copies of 16-bit constants. XNNPACK keeps a copy even after it has packed it."""
    return sum(
        value.size + (0 if layer.operator is Operator.LOOKUP_TABLE else EXTRA_BYTES)
        for value, layer in {value: layer for layer in graph.nodes for value in layer.inputs}.items()
        if value.constant and not value.constant.is_stored
    )
