"""Repeats XNNPACK's memory planner, which places a delegate's activations and scratch in one workspace."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ... import limits
from ...model.assumptions import App
from ...model.delegate_memory import WorkspaceTensor
from ...units import align
from . import qsort
from .graph import BINARY, EXTRA_BYTES, Datatype, Graph, Node, Operator, Quantization, Value
from .taken_bytes import TakenBytes

_IN_PLACE = {Operator.COPY, Operator.RESHAPE, Operator.SOFTMAX, Operator.UNKNOWN, *BINARY}
# A dynamically quantized value is followed by two arrays with an entry per row, and some spare ones for the kernels.
_ROW_PARAMETER_BYTES, _ROW_SUM_BYTES, _SPARE_ROWS = 8, 4, 15
# Placing an allocation takes time for each separate range that is taken beside it. Real graphs have a few.
_MOST_RANGES = 5_000_000


class Workspace(NamedTuple):
    """The bytes that XNNPACK allocates, and what it puts there."""

    size: int
    tensors: list[WorkspaceTensor]


@dataclass(eq=False, slots=True)
class _Allocation:
    size: int
    first_layer: int
    last_layer: int
    # None for a layer's scratch.
    value: Value | None = None
    offset: int | None = None


def plan_workspace(graph: Graph, scratch: list[int], alignment: int, app: App) -> Workspace:
    """The plan for a rewritten graph, given each layer's scratch bytes."""
    allocations = _value_allocations(graph, alignment)
    allocations += [_Allocation(align(size, alignment), layer, layer) for layer, size in enumerate(scratch)]
    allocations = [each for each in allocations if each.size]
    _place(qsort.sorted_in(app, allocations, key=lambda each: -each.size), len(graph.nodes))
    tensors = sorted(map(_describe, allocations), key=lambda each: (each.first_layer, each.offset))
    end = max((each.offset + each.size for each in tensors), default=0)
    return Workspace(end + 2 * EXTRA_BYTES if end else 0, tensors)


def _allocated_size(value: Value, alignment: int) -> int:
    parts = [max(value.size, value.stored_elements * value.dtype.bits // 8)]
    if value.dtype in (Datatype.QDINT8, Datatype.QDUINT8):
        batch_dims = max(len(value.shape) - (value.quantization or Quantization()).nonbatch_dims, 0)
        rows = math.prod(value.shape[:batch_dims]) + _SPARE_ROWS
        parts += [rows * _ROW_PARAMETER_BYTES, rows * _ROW_SUM_BYTES]
    return sum(align(part, alignment) for part in parts)


def _value_allocations(graph: Graph, alignment: int) -> list[_Allocation]:
    """One for each internal value, in their order, except those that are computed in place."""
    allocations: dict[Value, _Allocation] = {}
    readers: Counter[Value] = Counter()
    for layer, node in enumerate(graph.nodes):
        readers.update(set(node.inputs))
        for value in node.inputs + node.outputs:
            if value in allocations:
                allocations[value].last_layer = layer
            elif not (value.constant or value.is_external):
                allocations[value] = _Allocation(_allocated_size(value, alignment), layer, layer, value)

    read_once = {value for value in allocations if readers[value] == 1}
    for node in graph.nodes:
        if source := _overwritten_input(node, read_once):
            [result] = node.outputs
            allocations[source].last_layer = allocations[result].last_layer
            allocations[result] = allocations[source]
    return [each for value in graph.values if (each := allocations.get(value)) and each.value is value]


def _overwritten_input(node: Node, read_once: set[Value]) -> Value | None:
    result = node.outputs[0]
    if len(node.outputs) == 1 and result in read_once and (node.is_unary or node.operator in _IN_PLACE):
        return next((value for value in node.inputs if value in read_once and value.size == result.size), None)
    return None


def _place(allocations: list[_Allocation], layer_count: int) -> None:
    taken, ranges_seen = TakenBytes(layer_count), 0
    for each in allocations:
        neighbours = taken.during(each.first_layer, each.last_layer)
        ranges_seen += len(neighbours)
        limits.require_at_most("pairs of live tensors", ranges_seen, _MOST_RANGES)
        each.offset = _best_offset(each.size, neighbours)
        taken.add(each.offset, each.offset + each.size, each.first_layer, each.last_layer)


def _best_offset(size: int, neighbours: list[tuple[int, int]]) -> int:
    """The start of the smallest gap that fits, or else the top of what is live with it."""
    gaps = []
    top = 0
    for start, end in neighbours:
        if start - top >= size:
            gaps.append((start - top, top))
        top = max(top, end)
    _, offset = min(gaps, default=(0, top))
    return offset


def _describe(allocation: _Allocation) -> WorkspaceTensor:
    assert allocation.offset is not None
    tensor = WorkspaceTensor(allocation.offset, allocation.size, allocation.first_layer, allocation.last_layer)
    value = allocation.value
    return tensor._replace(shape=value.shape, dtype=value.dtype.label) if value else tensor
