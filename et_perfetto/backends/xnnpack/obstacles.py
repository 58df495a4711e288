"""What a release of ExecuTorch cannot do with a graph."""

from collections.abc import Iterator

from ...model.assumptions import Assumptions, Loader
from ...model.obstacles import DOES_NOT_LOAD, Obstacle, ObstacleKind, needs_release, spelled
from .graph import WEIGHTED, Graph, Operator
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
_PACK_THEIR_CONSTANTS = {*WEIGHTED, Operator.BATCH_MATRIX_MULTIPLY, Operator.UNKNOWN}


def of_graph(graph: Graph, assumptions: Assumptions) -> list[Obstacle]:
    """The graph must have been rewritten, since that does away with some constants."""
    return [*_newer_nodes(graph, assumptions), *_freed_constants(graph, assumptions)]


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
