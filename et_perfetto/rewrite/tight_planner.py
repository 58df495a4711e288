"""The packer behind `headroom`, as an algorithm for ExecuTorch's MemoryPlanningPass."""

from typing import Any


class _ArenaSizes(list[int]):
    """Arena sizes, which MemoryPlanningPass wants, that also have the fields which an algorithm suite wants."""

    def __init__(self, result: Any) -> None:
        super().__init__(result.bufsizes)
        self.bufsizes = list(result.bufsizes)
        self.spec_dict = result.spec_dict


def tight_planner(
    alignment: int, specs: Any, graph_module: Any, graph_signature: Any, extra_padding: int = 0
) -> list[int]:
    """Plans each arena as tightly as it can, alone or inside a MemoryPlanningAlgorithmSuite.

        MemoryPlanningPass(memory_planning_algo=et_perfetto.tight_planner)

    The plan is verified, and is never larger than a sound default. A graph with cond, map or scan keeps the default.
    """
    from executorch.exir.memory_planning import greedy

    from . import tighten

    specs = list(specs)
    # The default also settles each spec's mem_id and alignment, and where an alias sits in its base.
    result = greedy(alignment, specs, graph_module, graph_signature, extra_padding)
    tighten.apply(result, specs, graph_module, graph_signature, extra_padding)
    for spec, place in result.spec_dict.items():
        spec.mem_id, spec.mem_offset, spec.mem_obj_id = place.mem_id, place.mem_offset, place.mem_obj_id
    return _ArenaSizes(result)
