"""Programs and dumps with chosen contents, written by ExecuTorch's own serializers."""

import struct

from executorch.devtools.etdump import schema_flatcc as etdump
from executorch.devtools.etdump.serialize import serialize_to_etdump_flatcc
from executorch.exir import schema
from executorch.exir._serialize import _program
from executorch.exir.scalar_type import ScalarType


def tensor(offset, size, mem_id=1, dtype=ScalarType.BYTE, name=None):
    return schema.Tensor(
        scalar_type=dtype,
        storage_offset=0,
        sizes=[size] if isinstance(size, int) else size,
        dim_order=[0],
        requires_grad=False,
        layout=0,
        data_buffer_idx=0,
        allocation_info=schema.AllocationDetails(mem_id, offset & 0xFFFFFFFF, offset >> 32),
        shape_dynamism=schema.TensorShapeDynamism.STATIC,
        extra_tensor_info=name and schema.ExtraTensorInfo(fully_qualified_name=name),
    )


def plan(values, calls, *, arenas, inputs=(0,), outputs=(), name="forward"):
    """A call is (operator, the values that it reads, the value that it writes), or ("delegate:NAME", *arguments)."""
    operators, delegates, instructions = {}, [], []
    for operator, *arguments in calls:
        if operator.startswith("delegate:"):
            blob = schema.BackendDelegateDataReference(schema.DataLocation.INLINE, 0)
            delegates.append(schema.BackendDelegate(operator.removeprefix("delegate:"), blob, []))
            instructions.append(schema.DelegateCall(len(delegates) - 1, arguments))
        else:
            reads, result = arguments
            # A kernel's last argument is what it returns, which for an out variant repeats the one before.
            results = [result] if operator.endswith("_") else [result, result]
            instructions.append(schema.KernelCall(operators.setdefault(operator, len(operators)), [*reads, *results]))
    return schema.ExecutionPlan(
        name=name,
        container_meta_type=schema.ContainerMetadata("", ""),
        values=[schema.EValue(value) for value in values],
        inputs=list(inputs),
        outputs=list(outputs),
        chains=[schema.Chain([], [], [schema.Instruction(each) for each in instructions], None)],
        operators=[schema.Operator(operator, "" if operator.endswith("_") else "out") for operator in operators],
        delegates=delegates,
        non_const_buffer_sizes=[0, *arenas],
    )


def program(*plans, blob=b"blob", version=0, constants=()):
    blobs = [schema.BackendDelegateInlineData(blob)] if any(each.delegates for each in plans) else []
    buffers = [schema.Buffer(each) for each in constants]
    built = schema.Program(version, list(plans), buffers, blobs, [], schema.SubsegmentOffsets(0, []))
    return bytes(_program.serialize_pte_binary(_program.PTEFile(built), extract_delegate_segments=True))


def single(*arguments, **options):
    return program(plan(*arguments, **options))


def ethos_u_blob(scratch):
    blocks = {b"vela_bin_stream": b"", b"cmd_data": b"x" * 21, b"scratch_size": struct.pack("<I", scratch)}
    return b"".join(
        struct.pack("<16sI12x", name, len(data)) + data + bytes(-len(data) % 16) for name, data in blocks.items()
    )


def event(name, start, end, step=None):
    chain = -1 if step is None else 0
    return etdump.Event(etdump.ProfileEvent(name, chain, step or 0, -1, None, None, start, end), None, None)


def backend_event(identifier, start, end, step=0, metadata=b""):
    number, text = (identifier, None) if isinstance(identifier, int) else (-1, identifier)
    return etdump.Event(etdump.ProfileEvent(None, 0, step, number, text, list(metadata), start, end), None, None)


def allocation(allocator, size):
    return etdump.Event(None, etdump.AllocationEvent(allocator, size), None)


def dump(*blocks, allocators=()):
    runs = [etdump.RunData("Execute", -1, [etdump.Allocator(name) for name in allocators], events) for events in blocks]
    return serialize_to_etdump_flatcc(etdump.ETDumpFlatCC(0, runs))


def timed_runs(runs, kernels=None):
    """A dump in which each run is a list of its kernel calls' microseconds."""
    blocks, now = [], 0
    for times in runs:
        start, events = now, []
        for step, time in enumerate(times):
            kernel = f"native_call_{kernels[step] if kernels else f'op{step}.out'}"
            events += [event(name, now, now + 1000 * time, step) for name in (kernel, "OPERATOR_CALL")]
            now += 1000 * time
        blocks.append([*events, event("Method::execute", start, now)])
    return dump(*blocks)


def chain_of(count):
    values = [tensor(0, 8) for _ in range(count + 1)]
    return plan(values, [(f"aten::op{step % 3}", [0], step + 1) for step in range(count)], arenas=[8])


def calling(*operators):
    """A program with one instruction for each operator."""
    calls = [(name, 0, 1) if name.startswith("delegate:") else (name, [0], 1) for name in operators]
    return single([tensor(0, 16), tensor(16, 16)], calls, arenas=[32], outputs=[1])


def delegated(*children, start=10_000, end=20_000):
    """The events of a run that is one delegate call."""
    return [*children, event("DELEGATE_CALL", start, end, step=0), event("Method::execute", start - 10, end + 10)]
