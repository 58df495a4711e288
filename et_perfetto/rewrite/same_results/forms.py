"""Compares what two forms of one method store, as far as that needs no run."""

from collections.abc import Hashable
from typing import NamedTuple

from ...decoding.flatbuffer import Tables
from ...model.program import Extent, ListKind, StoredInstruction, StoredMethod
from ...sources.executorch import slots
from ...sources.executorch.slots import ExecutionPlan, ExtraTensorInfo, KernelTypes, Tensor
from ...verify.equivalence import correspondence
from ...verify.equivalence.difference import DifferenceError, describe_step
from ..sameness import data, fields
from ..sameness.stored_file import StoredFile
from .boxes import Bounds
from .constants import StoredData
from .storage import width_of
from .terms import FileData
from .xnnpack.blobs import BlobShelf

# Of those that `fields.of_plan` gives.
_KEPT_FIELDS = ("name", "container metadata", "devices", "placeholder before the arenas")
# What a blob's constants are aligned to, counting from its start.
_BLOB_ALIGNMENT = 16


class MethodForm(NamedTuple):
    """One method of one file."""

    file: StoredFile
    shelf: BlobShelf
    method: StoredMethod
    plan: Tables


def require_same_frame(old: MethodForm, new: MethodForm, stored: StoredData) -> None:
    """What no restructuring changes."""
    before, after = fields.of_plan(old.plan), fields.of_plan(new.plan)
    for name in _KEPT_FIELDS:
        if before[name] != after[name]:
            raise DifferenceError(f"the {name} changed")
    if any(was and not now for was, now in zip(*map(_needed_fields, (old, new)), strict=True)):
        raise DifferenceError("a field that the runtime needs is gone")
    _require_idle_delegates(old, new, stored)


def _needed_fields(form: MethodForm) -> list[bool]:
    """The runtime refuses these if they are absent, although it accepts empty ones."""
    needed = (
        ExecutionPlan.VALUES,
        ExecutionPlan.INPUTS,
        ExecutionPlan.OUTPUTS,
        ExecutionPlan.CHAINS,
        ExecutionPlan.DELEGATES,
    )
    chains, values = (form.plan.all_children(slot) for slot in (ExecutionPlan.CHAINS, ExecutionPlan.VALUES))
    filled = values[values.scalar(slots.EValue.VAL_TYPE, "u1") != KernelTypes.NULL]
    stored = [*map(form.plan.has, needed), chains.has(slots.Chain.INSTRUCTIONS), filled.has(slots.EValue.VAL)]
    return [bool(each.all()) for each in stored]


def _require_idle_delegates(old: MethodForm, new: MethodForm, stored: StoredData) -> None:
    """Loading a method also starts the delegates that it never calls."""
    spare = _idle_blobs(old)
    for extent in _idle_blobs(new):
        original = next((each for each in spare if each.size == extent.size), None)
        if original is None:
            raise DifferenceError("a delegate was added that nothing calls")
        spare.remove(original)
        stored.pairs.append(data.SameBytes("the blob of a delegate that nothing calls", original, extent))


def _idle_blobs(form: MethodForm) -> list[Extent]:
    called = {each.delegate_index for each in form.method.instructions}
    return [extent for index, extent in enumerate(data.blob_extents(form.file, form.plan)) if index not in called]


def is_unchanged(old: MethodForm, new: MethodForm) -> bool:
    """But for the order of its tables, and for where its data is."""
    if _outline(old.method) != _outline(new.method) or fields.of_values(old.plan) != fields.of_values(new.plan):
        return False
    pairs = {
        (one.delegate_index, other.delegate_index)
        for one, other in zip(old.method.instructions, new.method.instructions, strict=True)
    }
    return len(pairs) == len(dict(pairs)) == len({other for _, other in pairs})


def _outline(method: StoredMethod) -> object:
    tensors = {value: tensor._replace(data_index=0) for value, tensor in method.tensors.items()}
    return (
        tensors,
        method.lists,
        method.inputs,
        method.outputs,
        method.arena_sizes,
        list(map(_call, method.instructions)),
    )


def _call(instruction: StoredInstruction) -> object:
    delegate = instruction.delegate
    partition = delegate and (delegate.compile_specs, delegate.blob and delegate.blob.size)
    return instruction.kind, instruction.operator, instruction.args, instruction.jump_to, instruction.scratch, partition


def require_same_data(old: MethodForm, new: MethodForm, stored: StoredData) -> None:
    """Of a method that is unchanged."""
    for value in old.method.tensors:
        require_same_tensor_data(old, new, value, value, stored)
    for step, (one, other) in enumerate(zip(old.method.instructions, new.method.instructions, strict=True)):
        if one.delegate and one.delegate.blob and other.delegate and other.delegate.blob:
            what = f"the blob of {describe_step(old.method, step)} in {old.method.name}"
            stored.pairs.append(data.SameBytes(what, one.delegate.blob, other.delegate.blob))


def require_same_tensor_data(
    old: MethodForm, new: MethodForm, value: int, counterpart: int, stored: StoredData
) -> None:
    """Of a constant or of initial state, unless a .ptd has it."""
    before, after = old.method.tensors[value], new.method.tensors[counterpart]
    if before.has_data and not before.external:
        terms = (FileData(Bounds(()), 0, form.file.data_of(each)) for form, each in ((new, after), (old, before)))
        stored.require_same(f"the data of value {value} in {old.method.name}", *terms)


def require_loadable(old: MethodForm, new: MethodForm) -> None:
    """The runtime also loads the values that nothing uses."""
    correspondence.require_lists_load(new.method)
    for form in (old, new):
        for value, (kind, items) in form.method.lists.items():
            is_nested = not form.method.lists.keys().isdisjoint(items)
            if is_nested or (
                kind is ListKind.INT and any(type(form.method.literals.get(each)) is not int for each in items)
            ):
                raise DifferenceError(f"the list in value {value} holds values of another type")
        for value, tensor in form.method.tensors.items():
            is_scratch = value >= form.method.value_count
            if not is_scratch and sorted(tensor.dim_order) != list(range(len(tensor.shape))):
                raise DifferenceError(f"the dim order of value {value} does not name each dimension once")
    names = {each.name for each in old.method.tensors.values() if each.external}
    for value, tensor in new.method.tensors.items():
        if tensor.external and tensor.name not in names:
            raise DifferenceError(f"value {value} asks for data that the original does not")
        if tensor.has_data and not tensor.external:
            start = new.file.data_of(tensor).start
            if start % width_of(tensor):
                raise DifferenceError(f"the data of value {value} is not aligned")
    if not _rare_fields(new.plan) <= _rare_fields(old.plan):
        raise DifferenceError("a tensor has a layout, a storage offset or a device that none had")
    if all(each.start % _BLOB_ALIGNMENT == 0 for each in data.blob_extents(old.file, old.plan)) and any(
        each.start % _BLOB_ALIGNMENT for each in data.blob_extents(new.file, new.plan)
    ):
        raise DifferenceError(f"a blob is no longer aligned to {_BLOB_ALIGNMENT}")


def _rare_fields(plan: Tables) -> set[Hashable]:
    values = plan.all_children(ExecutionPlan.VALUES)
    tensors = values.child(slots.EValue.VAL)[values.scalar(slots.EValue.VAL_TYPE, "u1") == KernelTypes.TENSOR]
    extra = tensors.child(Tensor.EXTRA_TENSOR_INFO)
    columns = (
        tensors.scalar(Tensor.STORAGE_OFFSET, "<i4"),
        tensors.scalar(Tensor.LAYOUT, "i1"),
        extra.scalar(ExtraTensorInfo.DEVICE_TYPE, "i1"),
        extra.scalar(ExtraTensorInfo.DEVICE_INDEX, "i1"),
        extra.scalar(ExtraTensorInfo.MUTABLE_DATA_SEGMENTS_IDX, "<i8"),
    )
    return {(0,) * len(columns), *zip(*(each.tolist() for each in columns), strict=True)}
