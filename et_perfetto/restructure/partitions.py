"""Gathers a flow's nodes into delegate calls, and builds the graph of each new blob."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from ..backends.xnnpack import cuts
from ..backends.xnnpack.graph import Graph, Node, Operator, Padding, Value
from ..model.ancestry import ADDED_NODE
from ..model.edits import Partition, PartitionNode, PartitionValue, ValueRole
from .flow import FlowTensor, OpenBlob, Operand, Operation


class NodeCall(NamedTuple):
    """Some nodes that run as one delegate: a stored one by its index, or a new one."""

    blob: OpenBlob
    delegate: int | Partition
    inputs: list[FlowTensor]
    outputs: list[FlowTensor]


def runs(operations: Sequence[Operation]) -> Iterator[list[Operation]]:
    """The nodes of each call together, and every other operation alone."""
    return (list(run) for _, run in groupby(operations, lambda each: each.group or each))


def may_part(before: Collection[Operation], after: Collection[Operation]) -> bool:
    """Whether the nodes among these may go to two delegates. A crop stays with the nodes on both sides of it."""
    makers = {result: each for each in before if each.node for result in each.writes}
    return all(
        maker.node.blob_nodes and reader.node.blob_nodes and cuts.may_part(maker.node, reader.node)
        for reader in after
        for value in reader.reads
        if (maker := makers.get(value)) and maker.node and reader.node and maker.group is reader.group
    )


def call_of(run: Sequence[Operation], readers: Mapping[Operand, Sequence[Operation]], kept: set[Operand]) -> NodeCall:
    """A result is an output if it is `kept`, or anything but these nodes reads it."""
    blob, own = run[0].blob, set(run)
    assert blob
    roles: dict[tuple[Value, FlowTensor], ValueRole] = {}
    for operation in run:
        assert operation.node
        for value, tensor in zip(operation.node.inputs, operation.inputs, strict=True):
            roles.setdefault((value, tensor), ValueRole.INTERNAL if value.constant else ValueRole.INPUT)
        for value, tensor in zip(operation.node.outputs, operation.results, strict=True):
            is_private = tensor not in kept and tensor in readers and own.issuperset(readers[tensor])
            roles[value, tensor] = ValueRole.INTERNAL if is_private else ValueRole.OUTPUT
    # The stored order, which breaks ties in XNNPACK's plan.
    pairs = sorted(roles, key=lambda pair: blob.numbers[pair[0]])
    is_whole = [each.node for each in run] == blob.graph.nodes and not any(each.is_piece for each in run)
    if is_whole and all(value.is_external == (role is not ValueRole.INTERNAL) for (value, _), role in roles.items()):
        pairs.sort(key=lambda pair: pair[0].external_id)
        return NodeCall(blob, blob.index, *_arguments(pairs, roles))
    positions = {pair: position for position, pair in enumerate(pairs)}
    values = tuple(_value(blob, *pair, roles[pair]) for pair in pairs)
    partition = Partition(blob.index, values, tuple(_node(each, positions) for each in run))
    return NodeCall(blob, partition, *_arguments(pairs, roles))


def _arguments(
    pairs: list[tuple[Value, FlowTensor]], roles: Mapping[tuple[Value, FlowTensor], ValueRole]
) -> list[list[FlowTensor]]:
    return [[pair[1] for pair in pairs if roles[pair] is role] for role in (ValueRole.INPUT, ValueRole.OUTPUT)]


def _value(blob: OpenBlob, value: Value, tensor: FlowTensor, role: ValueRole) -> PartitionValue:
    is_as_stored = tensor.shape == value.shape and (value.is_external or role is ValueRole.INTERNAL)
    return PartitionValue(blob.numbers[value], role, None if is_as_stored else tensor.shape)


def _node(operation: Operation, positions: Mapping[tuple[Value, FlowTensor], int]) -> PartitionNode:
    node = operation.node
    assert node
    return PartitionNode(
        node.blob_nodes[0] if node.blob_nodes else ADDED_NODE,
        tuple(positions[pair] for pair in zip(node.inputs, operation.inputs, strict=True)),
        tuple(positions[pair] for pair in zip(node.outputs, operation.results, strict=True)),
        node.window and node.window.padding,
        node.sizes,
        node.offsets,
        node.padding and (node.padding.before, node.padding.after),
    )


def graph_of(partition: Partition, blob: OpenBlob) -> Graph:
    """As the new blob would decode."""
    inputs = [at for at, each in enumerate(partition.values) if each.role is ValueRole.INPUT]
    external = inputs + [at for at, each in enumerate(partition.values) if each.role is ValueRole.OUTPUT]
    values = []
    for position, (number, role, shape) in enumerate(partition.values):
        value = replace(blob.graph.values[number], shape=blob.stored_shapes[number] if shape is None else shape)
        value.is_input, value.is_output = role is ValueRole.INPUT, role is ValueRole.OUTPUT
        value.stored_elements = value.elements
        value.external_id = external.index(position) if value.is_external else -1
        values.append(value)
    nodes = []
    for position, each in enumerate(partition.nodes):
        stored = Node(Operator.SLICE, [], []) if each.number == ADDED_NODE else blob.graph.nodes[each.number]
        node = replace(stored, blob_nodes=(position,), sizes=each.sizes, offsets=each.offsets)
        node.inputs, node.outputs = ([values[at] for at in own] for own in (each.inputs, each.outputs))
        if node.window and each.padding:
            node.window = node.window._replace(padding=each.padding)
        if node.padding and each.borders:
            node.padding = Padding(*each.borders, node.padding.fill)
        nodes.append(node)
    return Graph(nodes, values, len(external), node_types=blob.graph.node_types)
