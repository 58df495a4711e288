"""Drops the kernel calls that copy a tensor's bytes in the same order."""

from ..model import operators
from .flow import VIEW, Flow, FlowTensor, Operand, Operation, integers


def dropped(flow: Flow) -> Flow:
    """What read a copy reads its source, or a view of that. The same flow if there is no such copy."""
    returned = flow.handed_over()
    sources: dict[Operand, Operand] = {}
    operations, count = [], 0
    for stored in flow.operations:
        operation = stored.replacing(sources)
        if not _copies_in_order(operation) or operation.results[0] in returned:
            operations.append(operation)
            continue
        count += 1
        [source], [result] = operation.inputs, operation.results
        if _layout(source) == _layout(result):
            sources[result] = source
        else:
            operations.append(Operation(VIEW, operation.step, [source], [result], offsets=[0]))
    return flow._replace(operations=operations) if count else flow


def permutation_of(operation: Operation) -> list[int] | None:
    """For a call that transposes, the argument's dimension in each place of the result."""
    if operation.operator not in operators.TRANSPOSES:
        return None
    order = list(range(len(operation.inputs[0].shape))) if len(operation.inputs) == 1 else []
    named = [dim for argument in operation.arguments[1:-2] for dim in integers(argument)]
    dims = [dim % len(order) for dim in named if dim is not None and order]
    if len(dims) < len(named) or not order:
        return None
    if operation.operator == "aten::permute_copy.out":
        return dims if sorted(dims) == order else None
    first, second = dims or (0, len(order) - 1)
    order[first], order[second] = second, first
    return order


def _layout(tensor: FlowTensor) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return tensor.value.shape, tensor.value.dim_order


def _copies_in_order(operation: Operation) -> bool:
    if not (operation.call and operation.is_movable and len(operation.inputs) == len(operation.results) == 1):
        return False
    [source], [result] = operation.inputs, operation.results
    before, after = source.value, result.value
    # Another arena may be a faster memory, and what the caller owns may share its bytes with an output.
    is_beside = before.mem_id is not None and (before.mem_id, before.dtype) == (after.mem_id, after.dtype)
    if not is_beside or source.is_changed or result.is_changed or before.size != after.size or not before.size:
        return False
    if operation.operator in operators.CLONES:
        return _layout(source) == _layout(result) and before.dynamic == after.dynamic
    if before.dynamic or after.dynamic or not (source.is_contiguous and result.is_contiguous):
        return False
    if order := permutation_of(operation):
        long_dims = [dim for dim in order if source.shape[dim] != 1]
        return long_dims == sorted(long_dims)
    return operation.operator in operators.RESHAPES
