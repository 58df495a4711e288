"""Changes a graph while keeping track of who writes and reads each value."""

import heapq
from collections import defaultdict
from collections.abc import Iterator

from ....errors import damaged
from ..graph import Datatype, Graph, Node, Value


class Editor:
    """A graph under rewriting. New nodes go last, and removed ones keep their slot, until `clean_up`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._producers: dict[Value, Node] = {}
        # Dictionaries as ordered sets.
        self._consumers: defaultdict[Value, dict[Node, None]] = defaultdict(dict)
        self._removed: set[Node] = set()
        for node in graph.nodes:
            self._link(node)

    def nodes(self) -> Iterator[Node]:
        """The nodes that exist now, skipping those that are removed on the way."""
        return (node for node in list(self.graph.nodes) if node not in self._removed)

    def producer(self, value: Value) -> Node | None:
        """The node that writes it."""
        return self._producers.get(value)

    def consumers(self, value: Value) -> list[Node]:
        """The nodes that read it."""
        return list(self._consumers[value])

    def uses(self, value: Value) -> int:
        """How many nodes read it. The caller counts as one for an output."""
        return len(self._consumers[value]) + value.is_output

    def sole_consumer(self, value: Value) -> Node | None:
        """The node that reads it, if nothing else does."""
        return next(iter(self._consumers[value]), None) if self.uses(value) == 1 else None

    def private_producer(self, value: Value) -> Node | None:
        """The node that writes it, if it has only one use."""
        return self._producers.get(value) if self.uses(value) == 1 else None

    def new_value(self, like: Value, dtype: Datatype) -> Value:
        """Adds a value of that shape, which is neither constant nor external."""
        value = Value(dtype, like.shape, quantization=like.quantization, stored_elements=like.stored_elements)
        self.graph.values.append(value)
        return value

    def append(self, node: Node) -> None:
        """Adds a node."""
        self.graph.nodes.append(node)
        self._link(node)

    def remove(self, node: Node, into: Node | None = None) -> None:
        """Removes a node. `into` takes over its work."""
        self._removed.add(node)
        for value in node.inputs:
            self._consumers[value].pop(node, None)
        for value in node.outputs:
            del self._producers[value]
        if into:
            into.absorb(node)

    def set_inputs(self, node: Node, inputs: list[Value]) -> None:
        """Makes a node read these values."""
        for value in node.inputs:
            self._consumers[value].pop(node, None)
        node.inputs = inputs
        for value in inputs:
            self._consumers[value][node] = None

    def replace_input(self, node: Node, old: Value, new: Value) -> None:
        """Makes a node read `new` wherever it reads `old`."""
        self.set_inputs(node, [new if value is old else value for value in node.inputs])

    def replace_output(self, node: Node, old: Value, new: Value) -> None:
        """Makes a node write `new`, which nothing else writes, in place of `old`."""
        node.outputs = [new if value is old else value for value in node.outputs]
        del self._producers[old]
        self._producers[new] = node

    def redirect_readers(self, old: Value, new: Value) -> None:
        """Makes all that read `old` read `new`."""
        for node in self.consumers(old):
            self.replace_input(node, old, new)

    def bypass(self, node: Node) -> bool:
        """Removes a node that changes nothing, unless it has to fill the caller's memory. Says whether it did."""
        source, result = node.inputs[0], node.outputs[0]
        if not result.is_output:
            self.remove(node)
            self.redirect_readers(result, source)
            return True
        producer = self.producer(source)
        if producer is None or source.is_external:
            return False
        self.remove(node)
        self.replace_output(producer, source, result)
        self.redirect_readers(source, result)
        return True

    def clean_up(self) -> None:
        """Drops the nodes whose result nothing reads, and puts the rest in an order in which they can run."""
        unchecked = list(self.nodes())
        while unchecked:
            node = unchecked.pop()
            if node not in self._removed and len(node.outputs) == 1 and not self.uses(node.outputs[0]):
                self.remove(node)
                unchecked += filter(None, map(self.producer, node.inputs))
        self.graph.nodes = self._in_sweeps(list(self.nodes()))
        self._removed.clear()

    def _in_sweeps(self, nodes: list[Node]) -> list[Node]:
        """The order of sweeping over the nodes again and again, each time taking those whose inputs are ready."""
        positions = {node: position for position, node in enumerate(nodes)}
        missing = {node: len({value for value in node.inputs if value in self._producers}) for node in nodes}
        ready = [(0, positions[node]) for node in nodes if not missing[node]]
        ordered = []
        while ready:
            sweep, position = heapq.heappop(ready)
            ordered.append(nodes[position])
            for value in nodes[position].outputs:
                for consumer in self._consumers[value]:
                    missing[consumer] -= 1
                    if not missing[consumer]:
                        is_behind = positions[consumer] < position
                        heapq.heappush(ready, (sweep + is_behind, positions[consumer]))
        if len(ordered) < len(nodes):
            raise damaged("its graph has a cycle")
        return ordered

    def _link(self, node: Node) -> None:
        for value in node.inputs:
            self._consumers[value][node] = None
        for value in node.outputs:
            if value in self._producers or value.constant:
                raise damaged("a value has two sources")
            self._producers[value] = node
