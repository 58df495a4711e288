"""What a release of ExecuTorch cannot do with a graph."""

from collections.abc import Iterator

from ...model.assumptions import Assumptions, Loader, Target
from ...model.obstacles import DOES_NOT_LOAD, Obstacle, ObstacleKind, needs_release, spelled
from .graph import WEIGHTED, Datatype, Graph, Operator
from .slots import XNodeUnion
from .weights import CACHE_SPARES_UNPACKED_SINCE

# Node types are only appended. These are the last that each release added.
LAST_NODE_TYPES = {
    (0, 4): XNodeUnion.BATCH_MATRIX_MULTIPLY,
    (0, 6): XNodeUnion.RECIPROCAL_SQUARE_ROOT,
    (0, 7): XNodeUnion.EXP,
    (1, 1): XNodeUnion.COS,
    (1, 6): XNodeUnion.APPROX_GELU,
}
# From 1.4.1 on, the runtime keeps a constant that its operator reads in place. The weight cache took longer.
_KEEPS_CONSTANTS_SINCE = (1, 4)
# The one release that was run with SME2, under emulation.
_FAILS_ON_SME2 = (1, 6)
_PACK_THEIR_CONSTANTS = {*WEIGHTED, Operator.BATCH_MATRIX_MULTIPLY, Operator.UNKNOWN}


def of_graph(graph: Graph, assumptions: Assumptions) -> list[Obstacle]:
    """The graph must have been rewritten, since that does away with some constants."""
    return [each for find in (_newer_nodes, _freed_constants, _blocks_on_sme2) for each in find(graph, assumptions)]


def _newer_nodes(graph: Graph, assumptions: Assumptions) -> Iterator[Obstacle]:
    newest = max((each for each in XNodeUnion if each in graph.node_types), default=None)
    if newest is None or newest <= LAST_NODE_TYPES[min(LAST_NODE_TYPES)]:
        return
    since = min(release for release, last in LAST_NODE_TYPES.items() if newest <= last)
    if assumptions.executorch < since:
        what = f"XNNPACK's {newest.name.lower()} node"
        yield needs_release(what, since, assumptions.executorch, DOES_NOT_LOAD, "Unhandled node type")


def _freed_constants(graph: Graph, assumptions: Assumptions) -> Iterator[Obstacle]:
    release = assumptions.executorch
    fixed = CACHE_SPARES_UNPACKED_SINCE if assumptions.weight_cache else _KEEPS_CONSTANTS_SINCE
    # The buffer loader has nothing to free.
    if release >= fixed or assumptions.loader is Loader.BUFFER:
        return
    readers = {
        node.operator.value
        for node in graph.nodes
        if node.operator not in _PACK_THEIR_CONSTANTS
        and any(each.constant and each.constant.key for each in node.inputs)
    }
    if not readers:
        return
    is_the_cache = release >= _KEEPS_CONSTANTS_SINCE
    culprit = f"{'the weight cache of ' if is_the_cache else ''}ExecuTorch {spelled(release)}"
    other_way = "turn the weight cache off" if is_the_cache else "load the program from a buffer"
    yield Obstacle(
        ObstacleKind.RELEASE_FAULT,
        f"{culprit} frees constants that XNNPACK still reads, in {', '.join(sorted(readers))}",
        "The results are garbage, or the app crashes",
        None,
        f"Upgrade the app's runtime to {spelled(CACHE_SPARES_UNPACKED_SINCE)}, or {other_way}",
    )


def _blocks_on_sme2(graph: Graph, assumptions: Assumptions) -> Iterator[Obstacle]:
    if assumptions.target is not Target.ARM64_SME2 or assumptions.executorch != _FAILS_ON_SME2:
        return
    weighted = (node for node in graph.nodes if node.operator is Operator.FULLY_CONNECTED)
    if any(node.inputs[1].dtype is Datatype.QBINT4 and node.outputs[0].dtype is Datatype.FP16 for node in weighted):
        yield Obstacle(
            ObstacleKind.RELEASE_FAULT,
            "XNNPACK has no SME2 kernel for a float16 layer with blocks of 4-bit weights",
            DOES_NOT_LOAD,
            "XNN Runtime creation failed with code: xnn_status_unsupported_hardware",
            "Export the model in float32 before you quantize it",
        )
