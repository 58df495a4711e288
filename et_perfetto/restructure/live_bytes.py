"""Estimates what planning will make of a flow's arenas, quickly enough for a search."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..model import kernels
from ..model.kernels import Sizing
from ..units import align
from .flow import Flow, FlowTensor, Operation, flattened


class Home(NamedTuple):
    """Where a tensor lies in another."""

    whole: FlowTensor
    offset: int


def most_live(flow: Flow, operations: Sequence[Operation], homes: Mapping[FlowTensor, Home]) -> dict[int, int]:
    """By mem_id, the most bytes that are live at once in this order, with padding."""
    spans: dict[FlowTensor, list[int]] = {}

    def touch(position: int, values: Sequence[object]) -> None:
        for value in values:
            if isinstance(value, FlowTensor) and value.value.mem_id:
                whole = homes[value].whole if value in homes else value
                spans.setdefault(whole, [position, position])[1] = position

    touch(-1, [*flow.lasting, *flattened(flow.inputs)])
    for position, operation in enumerate(operations):
        touch(position, [*operation.reads, *operation.writes])
    touch(len(operations), [*flow.lasting, *flow.returned()])
    for position, operation in enumerate(operations):
        if (operand := _overwritten(operation)) and spans.get(operand, [0, None])[1] == position:
            spans[operand][1] -= 1
    changes: dict[int, Counter[int]] = defaultdict(Counter)
    for tensor, (first, last) in spans.items():
        if mem_id := tensor.value.mem_id:
            size = align(tensor.value.size, flow.arenas[mem_id].alignment)
            changes[mem_id][first] += size
            changes[mem_id][last + 1] -= size
    sizes = dict(flow.stored.arena_sizes)
    for mem_id, by_position in changes.items():
        live = most = 0
        for position in sorted(by_position):
            live += by_position[position]
            most = max(most, live)
        sizes[mem_id] = most + flow.arenas[mem_id].padding
    return sizes


def _overwritten(operation: Operation) -> FlowTensor | None:
    """The last argument that a pointwise kernel could put its result on."""
    if kernels.sizing(operation.operator) is not Sizing.BROADCAST or not operation.results:
        return None
    result, inputs = operation.results[0].value, operation.inputs
    if result.dynamic and len(inputs) > 1:
        return None
    return next((each for each in reversed(inputs) if each.value[:2] == (result.dtype, result.shape)), None)
