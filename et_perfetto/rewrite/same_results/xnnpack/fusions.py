"""What the tables and the model of XNNPACK's rewrites say of the nodes of one blob."""

from collections import defaultdict
from collections.abc import Hashable

from ....backends.xnnpack import cuts
from ....backends.xnnpack.decode import decode
from ....backends.xnnpack.graph import Operator
from ....backends.xnnpack.rewrites import rewrite
from ....model import splits
from ....model.assumptions import Target

# Whether XNNPACK drops or merges these changes no bit.
_MOVES = {Operator.COPY, Operator.RESHAPE, Operator.TRANSPOSE}


class NodeFacts:
    """Nodes go by their position in the blob."""

    def __init__(self, blob: memoryview) -> None:
        graph = decode(blob)
        self.names = [splits.XNNPACK + node.operator.value for node in graph.nodes]
        self.may_divide = cuts.may_divide(graph)
        self.indivisible = {index for index, node in enumerate(graph.nodes) if not cuts.may_split(node)}
        producers = {value: index for index, node in enumerate(graph.nodes) for value in node.outputs}
        # Producers and consumers that must stay in one blob.
        self.inseparable = {
            (producers[value], index)
            for index, node in enumerate(graph.nodes)
            for value in node.inputs
            if value in producers and not cuts.may_part(graph.nodes[producers[value]], node)
        }
        computing = {index for index, node in enumerate(graph.nodes) if node.operator not in _MOVES}
        # By node, the kernels that do its work once XNNPACK has rewritten the graph, and for how many nodes.
        self.kernels: dict[int, set[Hashable]] = defaultdict(set)
        for layer in rewrite(graph, Target.ARM64).graph.nodes:
            served = computing.intersection(layer.blob_nodes)
            for index in served:
                dtypes = tuple(value.dtype for value in layer.inputs)
                self.kernels[index].add((layer.operator, layer.packs_input_to, dtypes, len(served)))
