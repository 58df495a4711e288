"""Finds the runs of operations whose large tensors need never exist whole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from . import geometry, partitions
from .flow import Flow, FlowTensor, Operand, Operation


@dataclass(eq=False)
class SplitRegion:
    """Operations in their order, which can all run at one point of the method."""

    operations: tuple[Operation, ...]
    # What the rest of the method reads.
    outputs: tuple[FlowTensor, ...]
    # The size of the largest tensor that only the region uses.
    largest: int

    @cached_property
    def axes(self) -> dict[Operation, geometry.Axes | None]:
        """As `geometry.axes_of`."""
        return {each: geometry.axes_of(each) for each in self.operations}

    @cached_property
    def kind(self) -> str:
        """Equal for the regions of a block that is repeated."""
        return repr([(each.operator, [e.shape for e in each.inputs + each.results]) for each in self.operations])


class Surroundings(NamedTuple):
    """The other operations between a region's first and its last: those that can run before it, and the rest."""

    before: list[Operation]
    after: list[Operation]


class RegionFinder:
    """For one flow."""

    def __init__(self, flow: Flow) -> None:
        self._operations = flow.operations
        self._positions = {operation: position for position, operation in enumerate(flow.operations)}
        self._readers, self._returned = flow.readers(), flow.returned()
        self._regions: dict[frozenset[Operation], SplitRegion | None] = {}
        splittable = list(filter(geometry.can_be_split, flow.operations))
        self._splittable = set(splittable)
        self._makers = {each.results[0]: each for each in splittable}
        # The tensors that could lie inside a region.
        self._inner = [
            tensor
            for tensor in self._makers
            if tensor not in self._returned and self._splittable.issuperset(self._readers.get(tensor) or [None])
        ]

    def sizes(self) -> list[int]:
        """Those of the tensors that could lie inside a region, largest first."""
        return sorted({tensor.value.size for tensor in self._inner}, reverse=True)

    def regions(self, least_bytes: int) -> Iterator[SplitRegion]:
        """Those that the tensors of at least this size hold together. They share no operation."""
        taken: set[Operation] = set()
        waiting = self._groups([each for each in self._inner if each.value.size >= least_bytes])
        while waiting:
            tensors = waiting.pop(0)
            members = frozenset(user for tensor in tensors for user in self._users(tensor))
            if members not in self._regions:
                self._regions[members] = self._completed(set(members))
            if region := self._regions[members]:
                if taken.isdisjoint(region.operations):
                    taken.update(region.operations)
                    yield region
            elif shared := [each for each in tensors if len(self._readers[each]) > 1]:
                # One that every layer reads, such as a position bias, ties their regions together. It stays whole.
                tensors.remove(max(shared, key=lambda each: len(self._span(set(self._users(each))))))
                waiting += self._groups(tensors)

    def _users(self, tensor: FlowTensor) -> list[Operation]:
        return [self._makers[tensor], *self._readers[tensor]]

    def _groups(self, tensors: list[FlowTensor]) -> list[list[FlowTensor]]:
        """Tensors are in one group if an operation uses both."""
        joined: dict[Operation, set[Operation]] = {}
        for users in map(self._users, tensors):
            merged = set(users).union(*(joined.get(each, ()) for each in users))
            joined.update(dict.fromkeys(merged, merged))
        groups: dict[int, list[FlowTensor]] = {}
        for tensor in tensors:
            groups.setdefault(id(joined[self._makers[tensor]]), []).append(tensor)
        return list(groups.values())

    def _completed(self, members: set[Operation]) -> SplitRegion | None:
        """With whatever lies between two members, and each node that XNNPACK must have beside one."""
        while missing := self._between(members) or self._inseparable(members):
            if not self._splittable.issuperset(missing):
                return None
            members |= missing
        ordered = sorted(members, key=self._positions.__getitem__)
        # A view at the end has no bytes that a piece could be written to.
        for operation in reversed(ordered):
            if operation.is_view and self._is_output(operation.results[0], members):
                if not members.isdisjoint(self._readers.get(operation.results[0], ())):
                    return None
                members.remove(operation)
        ordered = [each for each in ordered if each in members]
        results = [each.results[0] for each in ordered]
        outputs = tuple(each for each in results if self._is_output(each, members))
        largest = max((each.value.size for each in results if each not in outputs), default=0)
        if not (largest and outputs):
            return None
        return self._regions.setdefault(frozenset(members), SplitRegion(tuple(ordered), outputs, largest))

    def _is_output(self, tensor: FlowTensor, members: set[Operation]) -> bool:
        return tensor in self._returned or not members.issuperset(self._readers.get(tensor, ()))

    def _span(self, members: set[Operation]) -> Sequence[Operation]:
        positions = [self._positions[each] for each in members]
        return self._operations[min(positions) : max(positions) + 1]

    def _between(self, members: set[Operation]) -> set[Operation]:
        later = surroundings(self._span(members), members).after
        wanted: set[Operand] = {value for each in members for value in each.reads}
        found = set()
        for operation in reversed(later):
            if not wanted.isdisjoint(operation.writes):
                found.add(operation)
                wanted.update(operation.reads)
        return found

    def _inseparable(self, members: set[Operation]) -> set[Operation]:
        groups = {each.group for each in members if each.node}
        others = [each for each in self._operations if each.group in groups and each not in members]
        own = [each for each in members if each.node]
        return {each for each in others if not (partitions.may_part([each], own) and partitions.may_part(own, [each]))}


def surroundings(span: Sequence[Operation], members: set[Operation]) -> Surroundings:
    """`span` runs from the first member to the last."""
    found = Surroundings([], [])
    follows: set[Operand] = set()
    for operation in span:
        if operation in members or not follows.isdisjoint(operation.reads):
            follows.update(operation.writes)
            if operation not in members:
                found.after.append(operation)
        else:
            found.before.append(operation)
    return found


def replaced(flow: Flow, bodies: Mapping[SplitRegion, Sequence[Operation]]) -> Flow | None:
    """The flow with these operations in place of each region's. None if something else is in the way."""
    operations = list(flow.operations)
    for region, body in bodies.items():
        members = set(region.operations)
        positions = [position for position, each in enumerate(operations) if each in members]
        first, end = positions[0], positions[-1] + 1
        span = operations[first:end]
        before, after = surroundings(span, members)
        needed = {value for each in members for value in each.reads}
        if not all(each.is_movable for each in span) or any(not needed.isdisjoint(each.writes) for each in after):
            return None
        earlier, later = operations[:first] + before, after + operations[end:]
        if not partitions.may_part(earlier, later):
            return None
        operations = [*earlier, *body, *later]
    return flow._replace(operations=operations)
