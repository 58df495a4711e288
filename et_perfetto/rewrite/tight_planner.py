"""The packer behind `headroom`, as an algorithm for ExecuTorch's MemoryPlanningPass."""

from collections import defaultdict
from typing import Any

from ..analysis.plan.packing import Block, pack
from ..sources.live import fx_nodes


def tight_planner(
    alignment: int, specs: Any, graph_module: Any, graph_signature: Any, extra_padding: int = 0
) -> list[int]:
    """Plans each arena as tightly as it can, and never larger than ExecuTorch's default does.

        MemoryPlanningPass(memory_planning_algo=et_perfetto.tight_planner)

    A graph with cond, map or scan, or whose lifetimes cannot be trusted, keeps the default plan.
    """
    from executorch.exir.memory_planning import MemoryPlanningAlgorithmSuite

    specs = list(specs)
    # The default also settles each spec's mem_id and alignment, and where an alias sits in its base.
    sizes = list(MemoryPlanningAlgorithmSuite()(alignment, specs, graph_module, graph_signature, extra_padding))
    if not _can_repack(specs, graph_module, graph_signature):
        return sizes
    _end_at_last_use(specs, list(graph_module.graph.nodes))
    arenas = defaultdict(list)
    for spec in specs:
        arenas[spec.mem_id].append(spec)
    for mem_id, members in arenas.items():
        sizes[mem_id] = extra_padding + _repack(members, sizes[mem_id] - extra_padding)
    return sizes


def _base(spec: Any) -> Any:
    while getattr(spec, "storage_base", None) is not None:
        spec = spec.storage_base
    return spec


def _can_repack(specs: list[Any], graph_module: Any, graph_signature: Any) -> bool:
    nodes = list(graph_module.graph.nodes)
    # Subgraphs are all planned from offset 0, so moving their tensors can make results collide.
    has_subgraphs = any(getattr(graph_module, "input_mem_buffer_sizes", None) or ())
    placeholders = [node.name for node in nodes if node.op == "placeholder"]
    is_subgraph = graph_signature is not None and len(placeholders) != len(graph_signature.input_specs)
    is_subgraph = is_subgraph or (
        graph_signature is not None
        and any(
            spec.arg.name and spec.arg.name != name
            for spec, name in zip(graph_signature.input_specs, placeholders, strict=True)
        )
    )
    known = {id(spec) for spec in specs}
    return not (
        has_subgraphs
        or is_subgraph
        or any(fx_nodes.target_name(node) in ("cond", "map_impl", "scan", "while_loop") for node in nodes)
        or any(map(_changes_an_intermediate, nodes))
        or any(None in spec.lifetime or id(_base(spec)) not in known for spec in specs)
    )


def _changes_an_intermediate(node: Any) -> bool:
    """ExecuTorch can end such a tensor's lifetime too early, which a tighter plan would expose."""

    def in_place(node: Any) -> bool:
        return (fx_nodes.operator(node) or "").partition(".")[0].endswith("_")

    target = node
    while (in_place(target) or fx_nodes.target_name(target) == "view") and target.args:
        target = target.args[0]
    return in_place(node) and target.op != "placeholder"


def _end_at_last_use(specs: list[Any], nodes: list[Any]) -> None:
    """ExecuTorch holds every result of a call until the last getitem on that call, which runs nothing."""
    from executorch.exir.memory_planning import get_node_tensor_specs

    getitems = {index for index, node in enumerate(nodes) if fx_nodes.target_name(node) == "getitem"}
    last_use = {
        id(spec): index
        for index, node in enumerate(nodes)
        if index not in getitems
        for mentioned in (node, *node.all_input_nodes)
        for spec in get_node_tensor_specs(mentioned)
    }
    for spec in specs:
        if spec.lifetime[1] in getitems:
            spec.lifetime[1] = last_use.get(id(spec), spec.lifetime[1])


def _repack(specs: list[Any], default_size: int) -> int:
    groups = defaultdict(list)
    for spec in specs:
        groups[id(_base(spec))].append(spec)
    # Older versions pass a set. Sorting makes the plan the same on every export.
    ordered = sorted(groups.values(), key=lambda group: (_block(group), _base(group[0]).mem_offset))
    packing = pack([_block(group) for group in ordered])
    if packing.size >= default_size:
        return default_size
    for group, offset in zip(ordered, packing.offsets, strict=True):
        shift = offset - _base(group[0]).mem_offset
        for spec in group:
            spec.mem_offset += shift
            # ExecuTorch's verifier wants one id for all specs that share bytes.
            spec.mem_obj_id = 0
    return packing.size


def _block(group: list[Any]) -> Block:
    first, last = min(spec.lifetime[0] for spec in group), max(spec.lifetime[1] for spec in group)
    return Block(_base(group[0]).allocated_memory, first, last)
