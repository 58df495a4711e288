"""Stands in for the nodes that could not be read, so that the rest of the graph still counts.

What such a node takes and gives shows in the loose ends that it leaves: values that nothing known reads or writes.
"""

from bisect import bisect_left
from collections.abc import Sequence

from .graph import Node, Operator, Value


def stand_ins(known: Sequence[Node], gaps: Sequence[int], values: Sequence[Value]) -> list[Node]:
    """`gaps` are the stored positions of the nodes that are missing from `known`, in order."""
    written = {value: _position(node) for node in known for value in node.outputs}
    first_read = {value: _position(node) for node in reversed(known) for value in node.inputs}
    nodes = [Node(Operator.UNKNOWN, [], [], blob_nodes=(position,)) for position in gaps]
    for value in values:
        if value.constant:
            continue
        if value in written or value.is_input:
            reader = bisect_left(gaps, written.get(value, -1))
            if value not in first_read and not value.is_output and reader < len(gaps):
                nodes[reader].inputs.append(value)
        elif value in first_read or value.is_output:
            writer = bisect_left(gaps, first_read.get(value, gaps[-1] + 1)) - 1
            nodes[max(writer, 0)].outputs.append(value)

    complete: list[Node] = []
    waiting: list[Value] = []
    for node in nodes:
        # Of several in a row, only the last has a result that shows.
        waiting += node.inputs
        if node.outputs:
            # An operand that known nodes read too leaves no trace. A value of its own holds the place.
            node.inputs, waiting = waiting or [Value(node.outputs[0].dtype, (0,), is_input=True, external_id=-1)], []
            complete.append(node)
    return complete


def _position(node: Node) -> int:
    """A convert that the blob only implies comes before all others."""
    return node.blob_nodes[0] if node.blob_nodes else -1
