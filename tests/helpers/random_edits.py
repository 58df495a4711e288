"""Random edits that keep what a program computes, and what ExecuTorch's own records should then hold."""

import random

from executorch.exir import schema
from stored import read, written

from et_perfetto.model.edits import MethodEdit

LISTS = (schema.IntList, schema.TensorList, schema.OptionalTensorList)


def unchanged(method):
    return MethodEdit(range(len(method.instructions)), range(method.value_count), {}, method.arena_sizes)


def reordered(data, order):
    return written(data, {"forward": unchanged(read(data).methods[0])._replace(order=order)})


def edits_for(data, seed, shift=64):
    generator = random.Random(seed)
    return {method.name: _edit(method, generator, shift) for method in read(data).methods}


def _edit(method, generator, shift):
    used = {*method.inputs, *method.outputs, *(value for each in method.instructions for value in each.args)}
    used |= set(method.expand(list(used)))
    # The runtime needs a list's items before the list.
    values = sorted(used, key=lambda value: (value in method.lists, generator.random()))
    offsets = {value: tensor.offset + shift for value, tensor in method.tensors.items() if tensor.mem_id}
    sizes = {mem_id: size + shift for mem_id, size in method.arena_sizes.items()}
    return MethodEdit(order_for(method, generator), values, offsets, sizes)


def order_for(method, generator):
    """Swaps neighbours that have no written value or byte in common."""
    order = list(range(len(method.instructions)))
    if len(order) < 2 or any(each.kind == "jump" for each in method.instructions):
        return order

    def meet(one, other):
        first, second = method.tensors.get(one), method.tensors.get(other)
        if one == other or not first or not second or first.is_constant or second.is_constant:
            return one == other
        if not first.mem_id or not second.mem_id:
            return True
        overlap = first.offset < second.offset + second.size and second.offset < first.offset + first.size
        return first.mem_id == second.mem_id and overlap

    def disturbs(writer, other):
        writes = method.expand(writer.args[-1:] if writer.kind == "kernel" else writer.args)
        return any(meet(one, value) for one in writes for value in method.expand(other.args))

    for _ in range(min(20 * len(order), 2000)):
        at = generator.randrange(len(order) - 1)
        first, second = (method.instructions[step] for step in order[at : at + 2])
        if not disturbs(first, second) and not disturbs(second, first):
            order[at : at + 2] = order[at + 1], order[at]
    return order


def apply(program, edits):
    """Edits a deserialized program, in which the constants are back in `constant_buffer`."""
    for plan in program.execution_plan:
        if plan.name in edits:
            _apply(plan, edits[plan.name])
    tensors = [each.val for plan in program.execution_plan for each in plan.values]
    constants = [
        each
        for each in tensors
        if isinstance(each, schema.Tensor) and each.data_buffer_idx and not each.allocation_info
        if not (each.extra_tensor_info and each.extra_tensor_info.location == schema.TensorDataLocation.EXTERNAL)
    ]
    kept = sorted({0, *(each.data_buffer_idx for each in constants)})
    for each in constants:
        each.data_buffer_idx = kept.index(each.data_buffer_idx)
    if program.constant_buffer:
        program.constant_buffer = [program.constant_buffer[index] for index in kept]


def _apply(plan, edit):
    numbers = {old: new for new, old in enumerate(edit.values)} | {-1: -1}

    def renumbered(values):
        return [numbers[each] for each in values]

    for value, offset in edit.offsets.items():
        if value < len(plan.values):
            place = plan.values[value].val.allocation_info
            place.memory_offset_high, place.memory_offset_low = divmod(offset, 2**32)
    plan.non_const_buffer_sizes[1:] = edit.arena_sizes.values()
    plan.values = [plan.values[old] for old in edit.values]
    plan.inputs, plan.outputs = renumbered(plan.inputs), renumbered(plan.outputs)
    for each in plan.values:
        if isinstance(each.val, LISTS):
            each.val.items = renumbered(each.val.items)
    for chain in plan.chains:
        chain.inputs, chain.outputs = renumbered(chain.inputs), renumbered(chain.outputs)
        chain.instructions = [chain.instructions[step] for step in edit.order]
        if chain.stacktrace:
            chain.stacktrace = [chain.stacktrace[step] for step in edit.order if step < len(chain.stacktrace)]
        for call in (each.instr_args for each in chain.instructions):
            for name in vars(call).keys() & {"move_from", "move_to", "cond_value_index", "value_index"}:
                setattr(call, name, numbers[getattr(call, name)])
            if hasattr(call, "args"):
                call.args = renumbered(call.args)
