"""Turns a flow back into a method. Each tensor gets bytes of its own, which planning then takes back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..model import operators
from ..model.ancestry import ADDED_NODE, Ancestry
from ..model.edits import Body, Partition
from ..model.program import ListValue, StoredInstruction, StoredMethod
from ..units import align
from . import partitions
from .flow import JOIN, VIEW, Argument, Flow, FlowList, FlowTensor, OpenBlob, Operation, flattened
from .live_bytes import Home, most_live


class Call(NamedTuple):
    """The nodes of a delegate call."""

    nodes: Sequence[Operation]
    blob: OpenBlob


@dataclass
class Lowered:
    """A flow as a method, whose delegates load in the order of those that they come from."""

    body: Body
    delegates: list[int | Partition]
    # By step.
    calls: Mapping[int, Call]
    # By mem_id, about what planning will make of each arena.
    likely_sizes: Mapping[int, int]

    def in_load_order(self, order: Sequence[int]) -> Body:
        """With its delegates numbered in this order."""
        method, ancestry = reordered(self.body.method, order), self.body.ancestry.with_delegates_in(order)
        return self.body._replace(method=method, ancestry=ancestry)


def reordered(method: StoredMethod, order: Sequence[int]) -> StoredMethod:
    """The method with these of its delegates in this order."""
    places = dict(zip(order, sorted(order), strict=True))
    instructions = [
        each if each.delegate_index is None else replace(each, delegate_index=places[each.delegate_index])
        for each in method.instructions
    ]
    return replace(method, instructions=instructions)


def lower(flow: Flow) -> Lowered:
    """It cannot fail: whatever made the flow has checked each new edge between delegates."""
    readers, returned = flow.readers(), flow.returned()
    listed: list[Operation] = []
    keys: dict[Operation, int | Partition] = {}
    nodes: dict[Operation, Call] = {}
    for run in partitions.runs(flow.operations):
        operation = run[0]
        if operation.node:
            call = partitions.call_of(run, readers, returned)
            arguments = [*call.inputs, *call.outputs]
            operation = Operation("", operation.step, call.inputs, call.outputs, operation.call, arguments)
            keys[operation], nodes[operation] = call.delegate, Call(run, call.blob)
        elif operation.call and operation.call.delegate_index is not None:
            keys[operation] = operation.call.delegate_index
        listed.append(operation)
    delegates = sorted(dict.fromkeys(keys.values()), key=lambda key: key if isinstance(key, int) else key.delegate)
    numbers = {key: number for number, key in enumerate(delegates)}
    homes = _homes(listed)
    emitter = _Emitter(flow, homes)
    calls = [each for each in listed if each.call]
    method = emitter.method(listed, {operation: numbers[key] for operation, key in keys.items()})
    ancestry = _ancestry(flow, calls, delegates, emitter.wholes)
    body = Body(method, emitter.sources, [each.step for each in calls], ancestry)
    by_step = {step: nodes[each] for step, each in enumerate(calls) if each in nodes}
    return Lowered(body, delegates, by_step, most_live(flow, listed, homes))


def _homes(operations: Iterable[Operation]) -> dict[FlowTensor, Home]:
    """Each tensor that lies in another, with the outermost such one."""
    inside: dict[FlowTensor, Home] = {}
    for operation in operations:
        if operation.operator == JOIN:
            [whole] = operation.results
            inside.update((part, Home(whole, at)) for part, at in zip(operation.inputs, operation.offsets, strict=True))
        elif operation.is_view and operation.results:
            inside[operation.results[0]] = Home(operation.inputs[0], sum(operation.offsets))
        elif operation.call and operators.is_in_place(operation.operator):
            # ExecuTorch 1.0 gives what such a kernel returns a second name.
            returned = (each for each in operation.results[1:] if each is operation.arguments[-1])
            inside.update((each, Home(operation.results[0], 0)) for each in returned)

    def outermost(home: Home) -> Home:
        while home.whole in inside:
            home = Home(inside[home.whole].whole, inside[home.whole].offset + home.offset)
        return home

    return {tensor: outermost(home) for tensor, home in inside.items()}


def _ancestry(
    flow: Flow, calls: Sequence[Operation], delegates: list[int | Partition], wholes: dict[int, int]
) -> Ancestry:
    earlier = flow.stored.ancestry or Ancestry(range(len(flow.stored.instructions)))
    nodes = {}
    for number, delegate in enumerate(delegates):
        if isinstance(delegate, Partition):
            exported = earlier.nodes.get(delegate.delegate)
            own = [node.number for node in delegate.nodes]
            nodes[number] = [exported[each] if exported and each != ADDED_NODE else each for each in own]
        elif delegate in earlier.nodes:
            nodes[number] = list(earlier.nodes[delegate])
    added = frozenset(step for step, each in enumerate(calls) if each.is_added or each.step in earlier.added)
    steps = [earlier.steps[each.step] for each in calls]
    return Ancestry(steps, added, nodes, wholes, earlier.dropped.union(earlier.steps).difference(steps))


class _Emitter:
    """Numbers values as ExecuTorch's emitter would, since readers tell state and views by that order."""

    def __init__(self, flow: Flow, homes: Mapping[FlowTensor, Home]) -> None:
        self._flow, self._homes = flow, homes
        self._method = replace(flow.stored, tensors={}, lists={}, literals={}, instructions=[], ancestry=None)
        self._indexes: dict[Argument, int] = {}
        self._offsets = {each: each.value.offset for each in flow.lasting}
        # The first offset shows the alignment, since it is no multiple of more.
        self._tops = {
            mem_id: align(rules.free_from, 2 * rules.alignment) + rules.alignment
            for mem_id, rules in flow.arenas.items()
        }
        self._used_arenas: set[int] = set()
        self.sources: list[int | None] = []
        self.wholes: dict[int, int] = {}

    def method(self, operations: Sequence[Operation], delegates: Mapping[Operation, int]) -> StoredMethod:
        flow, method = self._flow, self._method
        placeholders = [*flow.lasting, *flattened(flow.inputs)]
        for value in sorted(placeholders, key=lambda each: each.index or 0):
            self._index(value)
        method.inputs = list(map(self._index, flow.inputs))
        for operation in operations:
            if call := operation.call:
                args = list(map(self._index, operation.arguments))
                method.instructions.append(self._instruction(call, operation, args, delegates.get(operation)))
        method.outputs = list(map(self._index, flow.outputs))
        joined = [part for each in operations if each.operator == JOIN for part in each.inputs]
        for part in joined + [each.results[0] for each in operations if each.operator == VIEW]:
            if part in self._indexes and part.value.mem_id:
                self.wholes[self._indexes[part]] = self._indexes[self._homes[part].whole]
        method.value_count = len(self.sources)
        method.operators = list(dict.fromkeys(each.operator for each in method.instructions if each.kind == "kernel"))
        grown = {mem_id: self._tops[mem_id] + flow.arenas[mem_id].padding for mem_id in self._used_arenas}
        method.arena_sizes = flow.stored.arena_sizes | grown
        return method

    def _instruction(
        self, call: StoredInstruction, operation: Operation, args: list[int], delegate_index: int | None
    ) -> StoredInstruction:
        if delegate_index is not None:
            return replace(call, args=args, delegate_index=delegate_index, output_count=len(operation.writes))
        scratch = tuple(args[call.args.index(each)] for each in call.scratch)
        return replace(call, args=args, scratch=scratch)

    def _index(self, value: Argument) -> int:
        if (known := self._indexes.get(value)) is not None:
            return known
        method = self._method
        if isinstance(value, FlowList):
            items = [-1 if each is None else self._index(each) for each in value.items]
            method.lists[len(self.sources)] = ListValue(value.kind, items)
        elif isinstance(value, FlowTensor):
            offset = self._offset(value)
            method.tensors[len(self.sources)] = value.value._replace(offset=offset)
        else:
            method.literals[len(self.sources)] = value.literal
        self._indexes[value] = len(self.sources)
        self.sources.append(None if isinstance(value, FlowList) else value.index)
        return self._indexes[value]

    def _offset(self, tensor: FlowTensor) -> int:
        if (mem_id := tensor.value.mem_id) is None:
            return 0
        if home := self._homes.get(tensor):
            self._index(home.whole)
            return self._offsets.get(home.whole, 0) + home.offset
        if tensor not in self._offsets:
            self._offsets[tensor] = self._tops[mem_id]
            rules = self._flow.arenas[mem_id]
            # Tight packing would turn an alignment that may be chance into one that planning must round up to.
            gap = 0 if rules.is_evident else rules.alignment
            self._tops[mem_id] += align(tensor.value.size, rules.alignment) + gap
            self._used_arenas.add(mem_id)
        return self._offsets[tensor]
