"""Applies an edit to the tree of one method."""

from collections.abc import Iterator, Mapping, Sequence

from ...errors import damaged
from ...model.edits import MethodEdit
from ...sources.executorch import slots
from ...sources.executorch.slots import ONLY_FIELD, Chain, ExecutionPlan, InstructionArguments, KernelTypes
from ...text import storable
from .fields import Row

_LISTS = (KernelTypes.INT_LIST, KernelTypes.TENSOR_LIST, KernelTypes.OPTIONAL_TENSOR_LIST)
# In a list of values.
_NONE = -1
# The fields of each instruction that hold one index of a value. Calls hold a vector of them.
_VALUE_SLOTS: dict[int, tuple[int, ...]] = {
    InstructionArguments.MOVE_CALL: tuple(slots.MoveCall),
    InstructionArguments.JUMP_FALSE_CALL: (slots.JumpFalseCall.COND_VALUE_INDEX,),
    InstructionArguments.FREE_CALL: (ONLY_FIELD,),
}


def name_of(plan: Row) -> str:
    """As the reader gives it."""
    return storable((plan[ExecutionPlan.NAME] or b"").decode("utf-8", "replace"))


def instructions_of(plan: Row) -> list[Row]:
    """Each is its type and its arguments."""
    return [each for chain in plan[ExecutionPlan.CHAINS] or () for each in chain[Chain.INSTRUCTIONS] or ()]


def tensors_of(plan: Row) -> Iterator[Row]:
    """Its Tensor tables."""
    return (value for kind, value in plan[ExecutionPlan.VALUES] or () if kind == KernelTypes.TENSOR)


def require_intact(plan: Row) -> None:
    """Raises unless every value and instruction is there, and every index names a value."""
    values = plan[ExecutionPlan.VALUES] or []
    if len(plan[ExecutionPlan.CHAINS] or ()) > 1:
        raise damaged("a method has several instruction chains")
    if any(member is None for _, member in values + instructions_of(plan)):
        raise damaged("a value or an instruction is empty")
    named = [index for vector in _index_vectors(plan) for index in vector]
    named += [index for vector in _lists(plan) for index in vector if index != _NONE]
    named += [row[slot] or 0 for row, slot in _index_fields(plan)]
    if named and not 0 <= min(named) <= max(named) < len(values):
        raise damaged("a method uses a value that does not exist")


def apply(plan: Row, edit: MethodEdit) -> None:
    """Raises ValueError for an edit that does not fit the method."""
    move_tensors(plan, edit.offsets)
    resize_arenas(plan, edit.arena_sizes)
    _reorder(plan, list(edit.order))
    _renumber(plan, edit.values)


def move_tensors(plan: Row, offsets: Mapping[int, int]) -> None:
    """By value."""
    allocations = [
        value[slots.Tensor.ALLOCATION_INFO] if kind == KernelTypes.TENSOR else None
        for kind, value in plan[ExecutionPlan.VALUES] or ()
    ]
    for kind, call in instructions_of(plan):
        if kind == InstructionArguments.DELEGATE_CALL:
            scratch = call[slots.DelegateCall.SCRATCH] or ()
            allocations += [each[slots.DelegateScratch.ALLOCATION] for each in scratch]
    for index, offset in offsets.items():
        allocation = allocations[index] if 0 <= index < len(allocations) else None
        if allocation is None or offset < 0:
            raise ValueError(f"value {index} cannot be placed at {offset}")
        high, low = divmod(int(offset), 1 << 32)
        allocation[slots.AllocationDetails.MEMORY_OFFSET_LOW] = low or None
        allocation[slots.AllocationDetails.MEMORY_OFFSET_HIGH] = high or None


def resize_arenas(plan: Row, sizes: Mapping[int, int]) -> None:
    """By mem_id."""
    stored = plan[ExecutionPlan.NON_CONST_BUFFER_SIZES] or []
    for mem_id, size in sizes.items():
        if not 0 < mem_id < len(stored) or size < 0:
            raise ValueError(f"arena {mem_id} cannot have {size} bytes")
        stored[mem_id] = size


def _reorder(plan: Row, order: list[int]) -> None:
    instructions = instructions_of(plan)
    steps = list(range(len(instructions)))
    if order == steps:
        return
    if sorted(order) != steps:
        raise ValueError("the order must hold every step once")
    if any(kind == InstructionArguments.JUMP_FALSE_CALL for kind, _ in instructions):
        raise ValueError("a method with jumps keeps its order")
    [chain] = plan[ExecutionPlan.CHAINS]
    chain[Chain.INSTRUCTIONS] = [instructions[step] for step in order]
    beyond = (chain[Chain.STACKTRACE] or [])[len(order) :]
    take_stacks(chain, order)
    if beyond:
        chain[Chain.STACKTRACE] += beyond


def take_stacks(chain: Row, steps: Sequence[int]) -> None:
    """Gives each instruction the stack trace of the present step that it comes from."""
    if stacks := chain[Chain.STACKTRACE]:
        # Stacks go by position, so a step without one needs an empty one if it now runs before a step with one.
        last = max((new for new, step in enumerate(steps) if step < len(stacks)), default=-1)
        no_frames: Row = [[]]
        chain[Chain.STACKTRACE] = [stacks[step] if step < len(stacks) else no_frames for step in steps[: last + 1]]


def _renumber(plan: Row, kept: Sequence[int]) -> None:
    values = plan[ExecutionPlan.VALUES] or []
    numbers = {old: new for new, old in enumerate(kept)}
    if len(numbers) < len(kept) or not all(0 <= old < len(values) for old in numbers):
        raise ValueError("the values must exist, and be listed once")
    if values:
        plan[ExecutionPlan.VALUES] = [values[old] for old in kept]
    numbers[_NONE] = _NONE
    try:
        for vector in (*_index_vectors(plan), *_lists(plan)):
            vector[:] = [numbers[old] for old in vector]
        for row, slot in _index_fields(plan):
            row[slot] = numbers[row[slot] or 0] or None
    except KeyError as error:
        raise ValueError(f"value {error} is dropped, but still used") from None


def _index_vectors(plan: Row) -> Iterator[list[int]]:
    vectors = [plan[ExecutionPlan.INPUTS], plan[ExecutionPlan.OUTPUTS]]
    for chain in plan[ExecutionPlan.CHAINS] or ():
        vectors += [chain[Chain.INPUTS], chain[Chain.OUTPUTS]]
    for kind, call in instructions_of(plan):
        if kind == InstructionArguments.KERNEL_CALL:
            vectors.append(call[slots.KernelCall.ARGS])
        elif kind == InstructionArguments.DELEGATE_CALL:
            vectors.append(call[slots.DelegateCall.ARGS])
    return filter(None, vectors)


def _lists(plan: Row) -> Iterator[list[int]]:
    return filter(None, (value[ONLY_FIELD] for kind, value in plan[ExecutionPlan.VALUES] or () if kind in _LISTS))


def _index_fields(plan: Row) -> Iterator[tuple[Row, int]]:
    return ((call, slot) for kind, call in instructions_of(plan) for slot in _VALUE_SLOTS.get(kind, ()))
