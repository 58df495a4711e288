"""Gives the tree of one method other values and instructions."""

from ...model.edits import Body
from ...model.program import ListKind, StoredInstruction, TensorValue
from ...sources.executorch import dtypes, slots
from ...sources.executorch.slots import Chain, ExecutionPlan, InstructionArguments, KernelTypes, Tensor
from . import methods
from .fields import Row

_LIST_TYPES = {
    ListKind.INT: KernelTypes.INT_LIST,
    ListKind.TENSOR: KernelTypes.TENSOR_LIST,
    ListKind.OPTIONAL_TENSOR: KernelTypes.OPTIONAL_TENSOR_LIST,
}
_DYNAMIC_BOUND = 1


def apply(plan: Row, body: Body) -> None:
    """The table of delegates is left to the caller."""
    method, stored = body.method, plan[ExecutionPlan.VALUES]
    plan[ExecutionPlan.VALUES] = [
        _new_value(body, index) if source is None else stored[source] for index, source in enumerate(body.sources)
    ]
    methods.move_tensors(plan, {index: each.offset for index, each in method.tensors.items() if each.mem_id})
    methods.resize_arenas(plan, method.arena_sizes)
    plan[ExecutionPlan.INPUTS], plan[ExecutionPlan.OUTPUTS] = list(method.inputs), list(method.outputs)
    plan[ExecutionPlan.OPERATORS] = [[part.encode() for part in each.partition(".")[::2]] for each in method.operators]
    [chain] = plan[ExecutionPlan.CHAINS]
    for slot, indexes in ((Chain.INPUTS, method.inputs), (Chain.OUTPUTS, method.outputs)):
        chain[slot] = chain[slot] and list(indexes)
    numbers = {operator: number for number, operator in enumerate(method.operators)}
    chain[Chain.INSTRUCTIONS] = [_instruction(each, numbers) for each in method.instructions]
    methods.take_stacks(chain, body.steps)


def _new_value(body: Body, index: int) -> Row:
    method = body.method
    if index in method.tensors:
        return [KernelTypes.TENSOR, _tensor(method.tensors[index])]
    if index in method.lists:
        kind, items = method.lists[index]
        return [_LIST_TYPES[kind], [list(items)]]
    literal = method.literals[index]
    assert isinstance(literal, int)
    return [KernelTypes.BOOL if isinstance(literal, bool) else KernelTypes.INT, [int(literal)]]


def _tensor(value: TensorValue) -> Row:
    row: Row = [None] * len(Tensor)
    row[Tensor.SCALAR_TYPE] = dtypes.scalar_type_of(value.dtype)
    row[Tensor.SIZES], row[Tensor.DIM_ORDER] = list(value.shape), list(value.dim_order)
    row[Tensor.DATA_BUFFER_IDX] = value.data_index or None
    row[Tensor.SHAPE_DYNAMISM] = _DYNAMIC_BOUND if value.dynamic else None
    if value.mem_id:
        row[Tensor.ALLOCATION_INFO] = [None] * len(slots.AllocationDetails)
        row[Tensor.ALLOCATION_INFO][slots.AllocationDetails.MEMORY_ID] = value.mem_id
    return row


def _instruction(call: StoredInstruction, operator_numbers: dict[str, int]) -> Row:
    if call.kind == "kernel":
        return [InstructionArguments.KERNEL_CALL, [operator_numbers[call.operator] or None, list(call.args)]]
    return [InstructionArguments.DELEGATE_CALL, [call.delegate_index or None, list(call.args), None]]
