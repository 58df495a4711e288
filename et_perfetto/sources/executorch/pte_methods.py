"""Decodes one ExecutionPlan of a .pte. The numbers passed to `Tables` are field slots in program.fbs."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ... import limits
from ...decoding.flatbuffer import Tables, split
from ...errors import UPGRADE, FormatError, damaged
from ...model.arrays import Integers
from ...model.program import Delegate, StoredInstruction, StoredMethod, TensorValue
from ..stacks import Frame, format_stack, origin_of
from . import dtypes

_TENSOR, _STRING, _INT_LIST, _DOUBLE_LIST, _BOOL_LIST, _TENSOR_LIST, _OPTIONAL_TENSOR_LIST = range(5, 12)
_KERNEL, _DELEGATE, _MOVE, _JUMP, _FREE = range(1, 6)

# Given a backend's name, whether its blob is in a segment, and the blob's index.
DescribeDelegate = Callable[[str, bool, int], Delegate]


class StoredData(NamedTuple):
    """A tensor whose bytes are saved: at `buffer_index` of the constants or the initial state, or in a .ptd."""

    value: TensorValue
    buffer_index: int
    external: bool


class DecodedPlan(NamedTuple):
    method: StoredMethod
    data: list[StoredData]
    stack_trace_bytes: int


def decode(plan: Tables, describe_delegate: DescribeDelegate, debug_info: bool) -> DecodedPlan:
    sizes = plan.vectors(8, "<i8")[0][1:]
    limits.require_at_most("arenas", len(sizes), limits.ARENAS_PER_METHOD)
    limits.require_at_most("bytes in an arena", max(sizes, default=0), limits.BYTES)
    if min(sizes, default=0) < 0:
        raise damaged("an arena has a negative size")
    arena_sizes = dict(enumerate(sizes, 1))
    for slot in (0, 1):
        plan.child(1).extents(slot)

    values = plan.children(2)[0]
    value_types = values.scalar(0, "u1")
    _refuse_unknown("value", value_types, _OPTIONAL_TENSOR_LIST)
    payloads = values.child(1)
    for value_type, width in ((_STRING, 1), (_INT_LIST, 8), (_DOUBLE_LIST, 8), (_BOOL_LIST, 1)):
        payloads[value_types == value_type].extents(0, width)
    is_tensor, is_list = value_types == _TENSOR, value_types >= _TENSOR_LIST
    tensors, data = _tensors(payloads[is_tensor], len(sizes))
    lists = dict(zip(np.flatnonzero(is_list).tolist(), payloads[is_list].vectors(0, "<i4"), strict=True))

    chains = plan.children(5)[0].known("Chain", 4)
    if len(chains) > 1:
        raise FormatError("a method has several instruction chains, which no known exporter writes", UPGRADE)
    calls = _calls(chains, _operators(plan), _delegates(plan, describe_delegate), len(sizes))
    inputs, outputs = plan.vectors(3, "<i4")[0], plan.vectors(4, "<i4")[0]
    used = [index for indexes in (inputs, outputs, *(call.args for call in calls)) for index in indexes]
    listed = [index for items in lists.values() for index in items if index != -1]
    if not all(0 <= index < len(values) for index in used + listed):
        raise damaged("an instruction uses a value that does not exist")
    plan.buffer.spend(sum(len(lists[index]) for index in used if index in lists))

    method = StoredMethod(
        plan.strings(0)[0],
        dict(zip(np.flatnonzero(is_tensor).tolist(), tensors, strict=True)),
        calls,
        inputs,
        outputs,
        arena_sizes,
        lists,
        _devices(plan),
    )
    return DecodedPlan(method, data, _stack_traces(chains, calls, debug_info))


def _refuse_unknown(what: str, types: Integers, newest: int) -> None:
    unknown = types[(types < 1) | (types > newest)]
    if len(unknown):
        raise FormatError(f"it uses {what} type {unknown[0]}, which this version does not know", UPGRADE)


def _placements(allocations: Tables, arena_count: int) -> list[tuple[int | None, int]]:
    allocations.known("AllocationDetails", 3)
    mem_ids, high = allocations.scalar(0, "<u4"), allocations.scalar(2, "<u4")
    if (allocations.present & ((mem_ids < 1) | (mem_ids > arena_count))).any():
        raise damaged("a tensor is in an arena that does not exist")
    limits.require_at_most("bytes before a tensor", int(high.max(initial=0)) << 32, limits.BYTES)
    offsets = high << 32 | allocations.scalar(1, "<u4")
    return [(mem_id or None, offset) for mem_id, offset in zip(mem_ids.tolist(), offsets.tolist(), strict=True)]


def _tensors(tables: Tables, arena_count: int) -> tuple[list[TensorValue], list[StoredData]]:
    extra = tables.known("Tensor", 10).child(9).known("ExtraTensorInfo", 5)
    limits.require_at_most("dimensions", int(tables.extents(2, 4)[1].max(initial=0)), limits.TENSOR_RANK)
    tables.extents(3)
    tensors, data = [], []
    for scalar_type, shape, (mem_id, offset), dynamism, index, external, name in zip(
        tables.scalar(0, "i1").tolist(),
        tables.vectors(2, "<i4"),
        _placements(tables.child(6), arena_count),
        tables.scalar(8, "i1").tolist(),
        tables.scalar(5, "<u4").tolist(),
        (extra.scalar(2, "i1") == 1).tolist(),
        extra.strings(1),
        strict=True,
    ):
        dtype, width = dtypes.describe(scalar_type)
        if min(shape, default=0) < 0:
            raise damaged("a tensor has a negative size")
        size = math.prod(shape) * width
        limits.require_at_most("bytes in a tensor", size, limits.BYTES)
        has_data = index > 0 or external
        tensors.append(TensorValue(dtype, tuple(shape), size, mem_id, offset, dynamism > 0, has_data, name))
        if has_data:
            data.append(StoredData(tensors[-1], index, external))
    return tensors, data


def _operators(plan: Tables) -> list[str]:
    operators = plan.children(6)[0]
    return [
        f"{name}.{overload}" if overload else name
        for name, overload in zip(operators.strings(0), operators.strings(1), strict=True)
    ]


def _delegates(plan: Tables, describe: DescribeDelegate) -> list[Delegate]:
    delegates = plan.children(7)[0].known("BackendDelegate", 3)
    delegates.children(2)[0].extents(1)
    blobs = delegates.child(1)
    in_segment, indexes = (blobs.scalar(0, "i1") == 1).tolist(), blobs.scalar(1, "<u4").tolist()
    return list(map(describe, delegates.strings(0), in_segment, indexes))


def _devices(plan: Tables) -> dict[int, str]:
    devices = plan.children(9)[0]
    columns = (devices.scalar(0, "<i4"), devices.scalar(1, "i1"), devices.scalar(2, "i1"))
    return {
        mem_id: f"{'cuda' if kind == 1 else f'device{kind}'}:{index}" if kind else "cpu"
        for mem_id, kind, index in np.stack(columns, 1).tolist()
    }


def _in_range(indexes: Integers, count: int, what: str) -> list[int]:
    if ((indexes < 0) | (indexes >= count)).any():
        raise damaged(f"an instruction names {what} that does not exist")
    return list(indexes.tolist())


def _calls(
    chains: Tables, operators: list[str], delegates: list[Delegate], arena_count: int
) -> list[StoredInstruction]:
    limits.require_at_most("instructions", int(chains.extents(2, 4)[1].sum()), limits.INSTRUCTIONS)
    instructions = chains.children(2)[0]
    types = instructions.scalar(0, "u1")
    _refuse_unknown("instruction", types, _FREE)
    payloads = instructions.child(1)
    kernels = payloads[types == _KERNEL].known("KernelCall", 2)
    moves, jumps, frees = (payloads[types == kind] for kind in (_MOVE, _JUMP, _FREE))
    names = [operators[index] for index in _in_range(kernels.scalar(0, "<i4"), len(operators), "an operator")]
    targets = _in_range(jumps.scalar(1, "<i4"), len(types) + 1, "a step")
    moved = np.stack([moves.scalar(0, "<i4"), moves.scalar(1, "<i4")], 1).tolist()
    conditions = jumps.scalar(0, "<i4").tolist()
    by_type = {
        _KERNEL: (StoredInstruction("kernel", *call) for call in zip(names, kernels.vectors(1, "<i4"), strict=True)),
        _DELEGATE: iter(_delegate_calls(payloads[types == _DELEGATE], delegates, arena_count)),
        _MOVE: (StoredInstruction("move", "MoveCall", args) for args in moved),
        _JUMP: (
            StoredInstruction("jump", "JumpFalseCall", [arg], to) for arg, to in zip(conditions, targets, strict=True)
        ),
        _FREE: (StoredInstruction("free", "FreeCall", [arg]) for arg in frees.scalar(0, "<i4").tolist()),
    }
    return [next(by_type[kind]) for kind in types.tolist()]


def _delegate_calls(tables: Tables, delegates: list[Delegate], arena_count: int) -> list[StoredInstruction]:
    scratch, counts = tables.known("DelegateCall", 3).children(2)
    sizes = scratch.known("DelegateScratch", 2).scalar(1, "<u8")
    if ((sizes < 0) | (sizes > limits.BYTES) | ~scratch.has(0)).any():
        raise damaged("a delegate's scratch has no place or no real size")
    ranges = [
        (*placement, size)
        for placement, size in zip(_placements(scratch.child(0), arena_count), sizes.tolist(), strict=True)
    ]
    called = [delegates[index] for index in _in_range(tables.scalar(0, "<i4"), len(delegates), "a delegate")]
    return [
        StoredInstruction(
            "delegate", f"delegate:{delegate.backend}", args, None, delegate, tuple(own), _output_count(delegate, args)
        )
        for delegate, args, own in zip(called, tables.vectors(1, "<i4"), split(ranges, counts), strict=True)
    ]


def _output_count(delegate: Delegate, args: list[int]) -> int | None:
    """A blob is believed only if it accounts for every argument."""
    counts = delegate.argument_counts
    return counts[1] if counts and sum(counts) == len(args) else None


def _stack_traces(chains: Tables, calls: list[StoredInstruction], debug_info: bool) -> int:
    """Attaches embedded stacks, which can be fewer than the calls, and returns the bytes they take."""
    stacks = chains.children(3)[0]
    if not len(stacks):
        return 0
    frames, counts = stacks.children(0)
    if debug_info:
        code = [line.strip() for line in frames.strings(3)]
        listed = list(map(Frame, frames.strings(0), frames.scalar(1, "<i4").tolist(), frames.strings(2), code))
        for call, stack in zip(calls, split(listed, counts), strict=False):
            call.origin = origin_of(format_stack(stack))
    strings = sum(frames.vector_bytes(slot, 1, terminator=1) for slot in (0, 2, 3))
    vectors = chains.vector_bytes(3, 4) + stacks.vector_bytes(0, 4)
    return strings + vectors + stacks.table_bytes() + frames.table_bytes()
