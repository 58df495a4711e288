"""Cuts a delegate in two, so that one piece's unpacked weights are freed before the other's are loaded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from . import partitions
from .flow import Flow, Operation

# A tensor that crosses a cut moves to the arena, where it stays beside the workspace.
_CROSSING_WEIGHT = 4
# The shares of the weights that the first piece might get.
_SHARES = (1 / 2, 1 / 3, 2 / 3, 1 / 6, 5 / 6)


def cuts_of(flow: Flow, nodes: Sequence[Operation]) -> Iterator[Flow]:
    """The flow with the call of these nodes cut at each of a few likely places."""
    weights = list(accumulate(map(_weight_bytes, nodes), initial=0))
    crossing = _crossing_bytes(nodes)
    places = [place for place in range(1, len(nodes)) if 0 < weights[place] < weights[-1]]
    chosen: dict[int, None] = {}
    for share in _SHARES:
        ranked = sorted(places, key=lambda at: abs(weights[at] - share * weights[-1]) + _CROSSING_WEIGHT * crossing[at])
        if place := next((at for at in ranked if partitions.may_part(nodes[:at], nodes[at:])), None):
            chosen[place] = None
    for place in chosen:
        group, later = object(), set(nodes[place:])
        operations = [replace(each, group=group) if each in later else each for each in flow.operations]
        yield flow._replace(operations=operations)


def _weight_bytes(node: Operation) -> int:
    return sum(tensor.value.size for tensor in node.inputs if tensor.value.is_constant)


def _crossing_bytes(nodes: Sequence[Operation]) -> list[int]:
    """By place, the results of the nodes before it that the later ones read."""
    last_reads = {tensor: position for position, node in enumerate(nodes) for tensor in node.inputs}
    changes = [0] * (len(nodes) + 1)
    for position, node in enumerate(nodes):
        for result in node.results:
            changes[position + 1] += result.value.size
            changes[last_reads.get(result, position) + 1] -= result.value.size
    return list(accumulate(changes))
