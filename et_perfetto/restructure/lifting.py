"""Turns a stored method into a flow. Where it cannot tell what each value stands for, there is none."""

from collections.abc import Mapping, Sequence

from ..analysis.plan import freedom
from ..backends.xnnpack import cuts
from ..backends.xnnpack.backend import Xnnpack
from ..backends.xnnpack.decode import can_be_rebuilt, decode
from ..backends.xnnpack.graph import Datatype, Value
from ..backends.xnnpack.shapes import infer_shapes
from ..errors import FormatError
from ..model import splits
from ..model.accesses import Access, Effect
from ..model.capture import Method, Tensor
from ..model.program import Program, StoredInstruction, StoredMethod, TensorValue
from ..model.purity import READ_THEIR_RESULT, is_pure
from . import geometry
from .flow import (
    VIEW,
    ArenaRules,
    Argument,
    Flow,
    FlowList,
    FlowScalar,
    FlowTensor,
    OpenBlob,
    Operand,
    Operation,
    plain_tensor,
)

_TENSOR_DTYPES = {Datatype.QINT8: "int8", Datatype.QUINT8: "uint8"}
_Slot = tuple[int | None, int, int]


class _UnclearError(Exception):
    """The method does something that a flow cannot express."""


def lift(program: Program, methods: Sequence[Method], accesses: Mapping[str, list[Access]]) -> dict[str, Flow]:
    """By name, the methods that can be restructured. They must have their conflicts."""
    flows = {}
    state_slots = {each.name: {_slot_of_state(state) for state in _state(each)} for each in methods}
    for method in methods:
        stored = method.stored
        assert stored is not None
        if not _is_plain(stored, accesses[method.name], method):
            continue
        # A planner can put an output on another method's state, to pass it on with no copy.
        returned = {_slot(stored.tensors[index]) for index in stored.tensors_among(stored.outputs)}
        if any(returned & slots for name, slots in state_slots.items() if name != method.name):
            continue
        try:
            flows[method.name] = _Lifter(program, stored, method).flow(accesses[method.name])
        except _UnclearError:
            continue
    return flows


def _is_plain(stored: StoredMethod, accesses: list[Access], method: Method) -> bool:
    calls = stored.instructions
    return (
        bool(calls)
        and all(each.kind in ("kernel", "delegate") and not each.placements for each in calls)
        and not any(each.operator in READ_THEIR_RESULT for each in calls)
        and not any(each.effect in (Effect.UNDIRECTED, Effect.STACK) for each in accesses)
        and not any(arena.conflicts or arena.device != "cpu" for arena in method.arenas)
        and not any(tensor.ambiguous for tensor in method.tensors)
        # A delegate's planned scratch is no value.
        and max(stored.tensors, default=0) < stored.value_count
    )


def _state(method: Method) -> list[TensorValue]:
    assert method.stored is not None
    return [method.stored.tensors[index] for index in _state_values(method)]


def _state_values(method: Method) -> list[int]:
    """The first value of each, and not its views."""
    first: dict[Tensor, int] = {}
    for index, own in sorted(method.allocations.items(), reverse=True):
        first.update((each, index) for each in own if each.kind == "state")
    return sorted(set(first.values()))


def _slot(value: TensorValue) -> _Slot:
    return value.mem_id, value.offset, value.size


def _slot_of_state(value: TensorValue) -> _Slot | None:
    return _slot(value) if value.mem_id else None


class _Lifter:
    def __init__(self, program: Program, stored: StoredMethod, method: Method) -> None:
        self._program, self._stored, self._method = program, stored, method
        if any(sorted(each.dim_order) != list(range(len(each.shape))) for each in stored.tensors.values()):
            raise _UnclearError
        self._values: dict[int, Argument] = {index: FlowTensor(each, index) for index, each in stored.tensors.items()}
        self._values.update((index, FlowScalar(each, index)) for index, each in stored.literals.items())
        for index, listed in stored.lists.items():
            self._values[index] = FlowList(listed.kind, [self._operand(i) if i >= 0 else None for i in listed.items])
        self._operations: list[Operation] = []
        self._blobs: dict[int, OpenBlob | None] = {}
        self._state = [self._tensor(index) for index in _state_values(method)]
        # The tensors that hold something by now, the last one in each slot, and the one that each view is of.
        self._defined: set[FlowTensor] = set()
        self._in_slot: dict[_Slot, FlowTensor] = {}
        self._roots: dict[FlowTensor, FlowTensor] = {}
        self._changed = set(self._state)
        working = {each.mem_id for each in method.tensors if each.mem_id and each.kind != "state"}
        # Where a value of a blob goes if it comes to lie between two delegates.
        self._mem_id = min(working or stored.arena_sizes, default=None)

    def _operand(self, index: int) -> Operand:
        value = self._values.get(index)
        if not isinstance(value, FlowTensor | FlowScalar):
            raise _UnclearError
        return value

    def _tensor(self, index: int) -> FlowTensor:
        value = self._values[index]
        if not isinstance(value, FlowTensor):
            raise _UnclearError
        return value

    def flow(self, accesses: list[Access]) -> Flow:
        stored = self._stored
        for tensor in (*self._state, *map(self._tensor, stored.tensors_among(stored.inputs))):
            self._define(tensor)
        for access in accesses:
            for value in map(self._operand, access.writes):
                if isinstance(value, FlowScalar):
                    value.is_computed = True
        for value in map(self._operand, stored.expand(stored.inputs)):
            if isinstance(value, FlowScalar):
                value.is_computed = True
        read = {index for access in accesses for index in access.reads} | set(stored.expand(stored.outputs))
        read_slots = {_slot(stored.tensors[index]) for index in read if index in stored.tensors}
        for step, (call, access) in enumerate(zip(stored.instructions, accesses, strict=True)):
            self._add_call(step, call, access, read_slots)
        self._make_views(len(accesses) - 1, stored.tensors_among(stored.outputs))
        for tensor in self._defined:
            tensor.is_changed = self._roots.get(tensor, tensor) in self._changed
        for operation in self._operations:
            geometry.mark_fixed_dims(operation)
        constants = [self._tensor(index) for index, each in stored.tensors.items() if each.is_constant]
        inputs, outputs = ([self._values[index] for index in each] for each in (stored.inputs, stored.outputs))
        return Flow(stored, self._operations, inputs, outputs, [*constants, *self._state], self._arena_rules())

    def _arena_rules(self) -> dict[int, ArenaRules]:
        rules = {}
        for arena in self._method.arenas:
            alignment = freedom.alignment_of(self._stored, arena)
            padding = freedom.padding_of(self._stored, self._method, arena, alignment)
            if self._blobs and arena.mem_id == self._mem_id:
                padding = max(padding, Xnnpack.arena_padding)
            free_from = max(each.arena_sizes.get(arena.mem_id, 0) for each in self._program.methods)
            rules[arena.mem_id] = ArenaRules(alignment, alignment == arena.alignment, padding, free_from)
        return rules

    def _define(self, tensor: FlowTensor) -> None:
        self._defined.add(tensor)
        if tensor.value.mem_id:
            self._in_slot[_slot(tensor.value)] = tensor

    def _make_views(self, step: int, read: Sequence[int]) -> None:
        """A planned tensor that nothing has written is a static view of what was last written in its slot."""
        for tensor in map(self._tensor, read):
            if tensor in self._defined or tensor.value.mem_id is None or not tensor.value.size:
                continue
            base = self._in_slot.get(_slot(tensor.value))
            if base is None or base.value.dtype != tensor.value.dtype:
                raise _UnclearError
            self._defined.add(tensor)
            self._roots[tensor] = self._roots.get(base, base)
            self._operations.append(Operation(VIEW, step, [base], [tensor], offsets=[0]))

    def _add_call(self, step: int, call: StoredInstruction, access: Access, read_slots: set[_Slot]) -> None:
        stored = self._stored
        rewritten = access.writes if access.effect in (Effect.CHANGE, Effect.REPLACE) else []
        self._make_views(step, stored.tensors_among([*access.reads, *rewritten]))
        written = [*access.writes, *call.scratch, *([] if access.returned is None else [access.returned])]
        reads, writes = ([self._operand(index) for index in each] for each in (access.reads, written))
        arguments = [self._values[index] for index in call.args]
        operation = Operation(call.operator, step, reads, writes, call, arguments, is_movable=is_pure(call))
        for result in operation.results:
            if result in self._defined:
                self._changed.add(self._roots.get(result, result))
                operation.is_movable = False
            elif access.effect is Effect.VIEW or result.index == access.returned:
                source = self._tensor((access.reads if access.effect is Effect.VIEW else access.writes)[0])
                self._defined.add(result)
                self._roots[result] = self._roots.get(source, source)
            elif any(_overlap(result.value, state.value) for state in self._state):
                raise _UnclearError
            else:
                self._define(result)
        if not is_pure(call):
            self._changed.update(self._roots.get(each, each) for each in (*operation.inputs, *operation.results))
        is_all_read = all(_slot(each.value) in read_slots for each in operation.results)
        nodes = self._nodes_of(operation) if operation.is_movable and is_all_read else None
        self._operations += nodes or [operation]

    def _nodes_of(self, operation: Operation) -> list[Operation] | None:
        call = operation.call
        assert call is not None
        arguments = [*operation.inputs, *operation.results]
        if not (call.delegate and call.delegate.backend in Xnnpack.delegate_names and self._mem_id):
            return None
        if len(arguments) != len(call.args) or (blob := self._opened(call, arguments)) is None:
            return None
        tensors = {value: arguments[value.external_id] for value in blob.graph.values if value.is_external}
        if any(value.shape != tensor.shape for value, tensor in tensors.items()):
            return None
        operations, group = [], object()
        for node in blob.graph.nodes:
            reads = [tensors.setdefault(value, self._internal(value, dynamic=False)) for value in node.inputs]
            dynamic = any(each.value.dynamic for each in reads)
            writes = [tensors.setdefault(value, self._internal(value, dynamic)) for value in node.outputs]
            name = splits.XNNPACK + node.operator.value
            operations.append(Operation(name, operation.step, reads, writes, call, node=node, blob=blob, group=group))
        return operations

    def _internal(self, value: Value, dynamic: bool) -> FlowTensor:
        dtype = _TENSOR_DTYPES.get(value.dtype, value.dtype.label)
        tensor = plain_tensor(dtype, value.shape, max(value.dtype.bits // 8, 1), self._mem_id, dynamic)
        return FlowTensor(tensor._replace(mem_id=None, has_data=True) if value.constant else tensor)

    def _opened(self, call: StoredInstruction, arguments: list[FlowTensor]) -> OpenBlob | None:
        assert call.delegate_index is not None
        if call.delegate_index not in self._blobs:
            try:
                self._blobs[call.delegate_index] = _open(self._program, call, arguments)
            except FormatError:
                self._blobs[call.delegate_index] = None
        return self._blobs[call.delegate_index]


def _overlap(one: TensorValue, other: TensorValue) -> bool:
    is_apart = one.offset + one.size <= other.offset or other.offset + other.size <= one.offset
    return one.mem_id is not None and one.mem_id == other.mem_id and not is_apart


def _open(program: Program, call: StoredInstruction, arguments: list[FlowTensor]) -> OpenBlob | None:
    """None unless the nodes are in an order that runs, and each argument has one value and some use."""
    delegate = call.delegate
    assert delegate and call.delegate_index is not None
    if delegate.blob is None or not can_be_rebuilt(data := program.bytes_at(delegate.blob)):
        return None
    graph = decode(data)
    external = sorted((each for each in graph.values if each.is_external), key=lambda each: each.external_id)
    inputs = external[: delegate.input_count]
    if not cuts.may_divide(graph) or [each.external_id for each in external] != list(range(len(arguments))):
        return None
    known = {*inputs, *(each for each in graph.values if each.constant)}
    for node in graph.nodes:
        if not known.issuperset(node.inputs) or not known.isdisjoint(node.outputs):
            return None
        known.update(node.outputs)
    read = {value for node in graph.nodes for value in node.inputs}
    if not (read.issuperset(inputs) and known.issuperset(external)) or any(each.is_output for each in inputs):
        return None
    stored_shapes = [value.shape for value in graph.values]
    for value in inputs:
        value.shape = arguments[value.external_id].shape
    infer_shapes(graph)
    numbers = {value: number for number, value in enumerate(graph.values)}
    return OpenBlob(call.delegate_index, delegate, graph, numbers, stored_shapes)
