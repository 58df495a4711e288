"""Decodes one ExecutionPlan of a .pte."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from ... import limits
from ...decoding.flatbuffer import Tables, split
from ...errors import UPGRADE, FormatError, damaged
from ...model.arrays import Integers
from ...model.program import CompileSpec, Delegate, Extent, StoredInstruction, StoredMethod, TensorValue
from . import pte_values, slots
from .slots import ONLY_FIELD, ExecutionPlan, InstructionArguments

_IN_SEGMENT = 1
_CUDA = 1

# Given a backend's name, whether its blob is in a segment, and the blob's index.
LocateBlob = Callable[[str, bool, int], Extent]


class DecodedPlan(NamedTuple):
    """A method, and how much of the file its embedded stack traces take."""

    method: StoredMethod
    stack_trace_bytes: int


def decode(plan: Tables, locate_blob: LocateBlob, debug_info: bool) -> DecodedPlan:
    """Every index in the result is checked to name something that exists."""
    arena_sizes = _arena_sizes(plan)
    containers = plan.child(ExecutionPlan.CONTAINER_META_TYPE)
    input_structure, output_structure = (containers.strings(slot)[0] for slot in slots.ContainerMetadata)
    values = pte_values.decode(plan.all_children(ExecutionPlan.VALUES), len(arena_sizes))
    chains = plan.all_children(ExecutionPlan.CHAINS).known(slots.Chain)
    if len(chains) > 1:
        raise FormatError("a method has several instruction chains, which no known exporter writes", UPGRADE)
    method = StoredMethod(
        name=plan.names(ExecutionPlan.NAME)[0],
        tensors=values.tensors,
        lists=values.lists,
        literals=values.literals,
        value_count=values.value_count,
        instructions=[],
        inputs=plan.vectors(ExecutionPlan.INPUTS, "<i4")[0],
        outputs=plan.vectors(ExecutionPlan.OUTPUTS, "<i4")[0],
        arena_sizes=arena_sizes,
        arena_devices=_devices(plan),
        operators=_operators(plan),
        input_structure=input_structure,
        output_structure=output_structure,
    )
    method.instructions = _instructions(chains, method.operators, _delegates(plan, locate_blob), method)
    _require_values_exist(method, plan)
    return DecodedPlan(method, _stack_traces(chains, method.instructions, debug_info))


def _arena_sizes(plan: Tables) -> dict[int, int]:
    # Entry 0 is a dummy, so that an entry's index is its mem_id.
    [stored] = plan.vectors(ExecutionPlan.NON_CONST_BUFFER_SIZES, "<i8")
    sizes = stored[1:]
    limits.require_at_most("arenas", len(sizes), limits.ARENAS_PER_METHOD)
    limits.require_at_most("bytes in an arena", max(sizes, default=0), limits.BYTES)
    if min(sizes, default=0) < 0:
        raise damaged("an arena has a negative size")
    return dict(enumerate(sizes, 1))


def _require_values_exist(method: StoredMethod, plan: Tables) -> None:
    used = list(chain(method.inputs, method.outputs, *(each.args for each in method.instructions)))
    listed = [index for each in method.lists.values() for index in each.items if index != -1]
    if used + listed and not 0 <= min(used + listed) <= max(used + listed) < method.value_count:
        raise damaged("an instruction uses a value that does not exist")
    plan.buffer.spend(sum(len(method.lists[index].items) for index in used if index in method.lists))


def _operators(plan: Tables) -> list[str]:
    operators = plan.all_children(ExecutionPlan.OPERATORS)
    names, overloads = operators.names(slots.Operator.NAME), operators.names(slots.Operator.OVERLOAD)
    return [f"{name}.{overload}" if overload else name for name, overload in zip(names, overloads, strict=True)]


def _delegates(plan: Tables, locate_blob: LocateBlob) -> list[Delegate]:
    delegates = plan.all_children(ExecutionPlan.DELEGATES).known(slots.BackendDelegate)
    if not len(delegates):
        return []
    specs, spec_counts = delegates.children(slots.BackendDelegate.COMPILE_SPECS)
    spec_values = [value or b"" for value in specs.blobs(slots.CompileSpec.VALUE)]
    pairs = list(zip(specs.strings(slots.CompileSpec.KEY), spec_values, strict=True))
    references = delegates.child(slots.BackendDelegate.PROCESSED)
    columns = zip(
        delegates.names(slots.BackendDelegate.ID),
        (references.scalar(slots.BackendDelegateDataReference.LOCATION, "i1") == _IN_SEGMENT).tolist(),
        references.scalar(slots.BackendDelegateDataReference.INDEX, "<u4").tolist(),
        split(pairs, spec_counts),
        strict=True,
    )
    return [
        Delegate(backend, locate_blob(backend, in_segment, index), tuple(map(CompileSpec._make, own_specs)))
        for backend, in_segment, index, own_specs in columns
    ]


def _devices(plan: Tables) -> dict[int, str]:
    devices = plan.all_children(ExecutionPlan.NON_CONST_BUFFER_DEVICE)
    columns = zip(
        devices.scalar(slots.NonConstBufferDevice.BUFFER_IDX, "<i4").tolist(),
        devices.scalar(slots.NonConstBufferDevice.DEVICE_TYPE, "i1").tolist(),
        devices.scalar(slots.NonConstBufferDevice.DEVICE_INDEX, "i1").tolist(),
        strict=True,
    )
    return {mem_id: _device_name(device_type, index) for mem_id, device_type, index in columns}


def _device_name(device_type: int, index: int) -> str:
    if not device_type:
        return "cpu"
    return f"cuda:{index}" if device_type == _CUDA else f"device{device_type}:{index}"


def _in_range(indexes: Integers, count: int, what: str) -> list[int]:
    if ((indexes < 0) | (indexes >= count)).any():
        raise damaged(f"an instruction names {what} that does not exist")
    return list(indexes.tolist())


def _instructions(
    chains: Tables, operators: list[str], delegates: list[Delegate], method: StoredMethod
) -> list[StoredInstruction]:
    """Each type of instruction is decoded in bulk, and then they are dealt back into file order."""
    limits.require_at_most("instructions", int(chains.lengths(slots.Chain.INSTRUCTIONS).sum()), limits.INSTRUCTIONS)
    instructions = chains.all_children(slots.Chain.INSTRUCTIONS)
    types = instructions.scalar(slots.Instruction.INSTR_ARGS_TYPE, "u1")
    pte_values.refuse_unknown("instruction", types, max(InstructionArguments))
    payloads = instructions.child(slots.Instruction.INSTR_ARGS)
    kernels, delegate_calls, moves, jumps, frees = (payloads[types == each] for each in InstructionArguments)
    by_type: dict[int, Iterator[StoredInstruction]] = {
        InstructionArguments.KERNEL_CALL: _kernel_calls(kernels, operators),
        InstructionArguments.DELEGATE_CALL: _delegate_calls(delegate_calls, delegates, method),
        InstructionArguments.MOVE_CALL: _moves(moves),
        InstructionArguments.JUMP_FALSE_CALL: _jumps(jumps, len(types)),
        InstructionArguments.FREE_CALL: _frees(frees),
    }
    return [next(by_type[each]) for each in types.tolist()]


def _kernel_calls(tables: Tables, operators: list[str]) -> Iterator[StoredInstruction]:
    tables.known(slots.KernelCall)
    indexes = _in_range(tables.scalar(slots.KernelCall.OP_INDEX, "<i4"), len(operators), "an operator")
    for index, args in zip(indexes, tables.vectors(slots.KernelCall.ARGS, "<i4"), strict=True):
        yield StoredInstruction("kernel", operators[index], args)


def _delegate_calls(tables: Tables, delegates: list[Delegate], method: StoredMethod) -> Iterator[StoredInstruction]:
    tables.known(slots.DelegateCall)
    indexes = _in_range(tables.scalar(slots.DelegateCall.DELEGATE_INDEX, "<i4"), len(delegates), "a delegate")
    columns = zip(indexes, tables.vectors(slots.DelegateCall.ARGS, "<i4"), _add_scratch(tables, method), strict=True)
    for index, args, scratch in columns:
        delegate = delegates[index]
        operator = f"delegate:{delegate.backend}"
        yield StoredInstruction(
            "delegate", operator, args, delegate=delegate, scratch=tuple(scratch), delegate_index=index
        )


def _add_scratch(delegate_calls: Tables, method: StoredMethod) -> list[list[int]]:
    """Adds planned scratch to the method's tensors, and returns each call's share."""
    scratch, counts = delegate_calls.children(slots.DelegateCall.SCRATCH)
    sizes = scratch.known(slots.DelegateScratch).scalar(slots.DelegateScratch.SIZE, "<u8")
    if ((sizes < 0) | (sizes > limits.BYTES) | ~scratch.has(slots.DelegateScratch.ALLOCATION)).any():
        raise damaged("a delegate's scratch has no place or no real size")
    places = pte_values.places(scratch.child(slots.DelegateScratch.ALLOCATION), len(method.arena_sizes))
    indexes = list(range(method.value_count, method.value_count + len(places)))
    for index, (mem_id, offset), size in zip(indexes, places, sizes.tolist(), strict=True):
        method.tensors[index] = TensorValue("uint8", (size,), size, mem_id, offset)
    return split(indexes, counts)


def _moves(tables: Tables) -> Iterator[StoredInstruction]:
    sources, targets = (tables.scalar(slot, "<i4").tolist() for slot in slots.MoveCall)
    for source, target in zip(sources, targets, strict=True):
        yield StoredInstruction("move", "MoveCall", [source, target])


def _jumps(tables: Tables, instruction_count: int) -> Iterator[StoredInstruction]:
    conditions = tables.scalar(slots.JumpFalseCall.COND_VALUE_INDEX, "<i4").tolist()
    targets = tables.scalar(slots.JumpFalseCall.DESTINATION_INSTRUCTION, "<i4")
    for condition, target in zip(conditions, _in_range(targets, instruction_count + 1, "a step"), strict=True):
        yield StoredInstruction("jump", "JumpFalseCall", [condition], jump_to=target)


def _frees(tables: Tables) -> Iterator[StoredInstruction]:
    for value in tables.scalar(ONLY_FIELD, "<i4").tolist():
        yield StoredInstruction("free", "FreeCall", [value])


def _stack_traces(chains: Tables, instructions: list[StoredInstruction], debug_info: bool) -> int:
    """Attaches embedded stacks, which can be fewer than the instructions, and returns the bytes they take."""
    stacks = chains.all_children(slots.Chain.STACKTRACE)
    if not len(stacks):
        return 0
    frames, counts = stacks.children(ONLY_FIELD)
    if debug_info:
        # Imported here, since few programs embed stacks.
        from ..stacks import Frame, format_stack, origin_of

        files, functions = frames.names(slots.Frame.FILENAME), frames.names(slots.Frame.NAME)
        lines = frames.scalar(slots.Frame.LINENO, "<i4").tolist()
        code = [line.strip() for line in frames.strings(slots.Frame.CONTEXT)]
        listed = list(map(Frame, files, lines, functions, code))
        for instruction, stack in zip(instructions, split(listed, counts), strict=False):
            instruction.origin = origin_of(format_stack(stack))
    text_slots = (slots.Frame.FILENAME, slots.Frame.NAME, slots.Frame.CONTEXT)
    strings = sum(frames.vector_bytes(slot, 1, terminator=1) for slot in text_slots)
    vectors = chains.vector_bytes(slots.Chain.STACKTRACE, 4) + stacks.vector_bytes(ONLY_FIELD, 4)
    return strings + vectors + stacks.table_bytes() + frames.table_bytes()
