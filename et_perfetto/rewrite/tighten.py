"""Replaces ExecuTorch's default plan with a tighter one, if the verifier agrees."""

import warnings
from typing import Any

from ..sources.live import fx_nodes, graph
from ..verify.faults import Fault
from .spec_plan import SpecPlace, SpecPlan


def apply(result: Any, specs: list[Any], graph_module: Any, signature: Any, padding: int) -> None:
    """Changes the default `result` in place. A graph with control flow, or inside it, is left alone."""
    if specs and not _has_or_is_subgraph(graph_module, signature):
        _tighten(result, graph.read(graph_module.graph, _input_names(signature), specs), padding)


def _input_names(signature: Any) -> set[str] | None:
    if signature is None:
        return None
    return {each.arg.name for each in signature.input_specs if each.kind.name == "USER_INPUT"}


def _has_or_is_subgraph(graph_module: Any, signature: Any) -> bool:
    """Subgraphs are all planned from offset 0, so moving their tensors can make results collide."""
    nodes = graph_module.graph.nodes
    if any(getattr(graph_module, "input_mem_buffer_sizes", None) or ()):
        return True
    if any(fx_nodes.target_name(node) in (*fx_nodes.CONTROL_FLOW, "while_loop") for node in nodes):
        return True
    if signature is None:
        return False
    # A subgraph comes with the signature of the graph around it.
    names = [node.name for node in fx_nodes.placeholders(graph_module.graph)]
    declared = [each.arg.name for each in signature.input_specs]
    return len(names) != len(declared) or any(each and each != name for each, name in zip(declared, names, strict=True))


def _tighten(result: Any, found: graph.GraphMethod, padding: int) -> None:
    """Changes ExecuTorch's default `result`, unless the verifier objects."""
    default = {fx_nodes.placed_spec(spec): SpecPlace(at.mem_id, at.mem_offset) for spec, at in result.spec_dict.items()}
    plan = SpecPlan(found, default, len(result.bufsizes) - 1)
    places, sizes = dict(default), list(result.bufsizes)
    default_faults = plan.verify(places, sizes)
    unsound = {plan.arena_of(fault) for fault in default_faults if fault.certain}
    changed = set()
    for mem_id, packed in plan.pack().items():
        if packed.size + padding < sizes[mem_id] or mem_id in unsound:
            places.update(packed.places)
            sizes[mem_id] = packed.size + padding
            changed.add(mem_id)
    if not changed:
        return
    if objection := _first_objection(plan.verify(places, sizes), default_faults):
        also = " The default is unsound too: run `et-perfetto check` on the result." if unsound else ""
        _warn(f"its own plan did not verify ({plan.describe(objection)}), so it kept ExecuTorch's default.{also}")
        return
    if unsound:
        first = next(fault for fault in default_faults if fault.certain)
        _warn(f"ExecuTorch's default plan is unsound ({plan.describe(first)}). This plan is sound, and may be larger.")
    plan.update_lifetimes(changed)
    result.bufsizes = sizes
    for spec, allocation in result.spec_dict.items():
        place = places[fx_nodes.placed_spec(spec)]
        if place.mem_id in changed:
            # ExecuTorch's verifier wants one id for all specs that share bytes.
            allocation.mem_offset, allocation.mem_obj_id = place.offset, 0


def _first_objection(faults: list[Fault], default_faults: list[Fault]) -> Fault | None:
    """An alias that the model asked for draws the same warning in any plan."""
    return next((fault for fault in faults if fault.certain or fault not in default_faults), None)


def _warn(message: str) -> None:
    warnings.warn(f"tight_planner: {message}", stacklevel=5)
