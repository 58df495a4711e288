"""Compares two forms of one method: what it looks like from outside, and then what it computes."""

from collections.abc import Hashable
from typing import NamedTuple

from ...decoding.flatbuffer import Tables
from ...model.program import Extent, ListKind, StoredInstruction, StoredMethod, TensorValue
from ...sources.executorch import slots
from ...sources.executorch.slots import ExecutionPlan, ExtraTensorInfo, KernelTypes, Tensor
from ...verify import walk
from ...verify.equivalence import correspondence
from ...verify.equivalence.difference import DifferenceError, describe_step
from ...verify.faults import FaultKind
from ..sameness import data, fields
from ..sameness.stored_file import StoredFile
from . import applications
from .boxes import Bounds
from .constants import StoredData
from .dataflow import MethodRun
from .equations import Equations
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


def require_same(old: MethodForm, new: MethodForm, stored: StoredData) -> None:
    """Raises a DifferenceError. Data that only has to be equal is left with `stored`."""
    before, after = fields.of_plan(old.plan), fields.of_plan(new.plan)
    for name in _KEPT_FIELDS:
        if before[name] != after[name]:
            raise DifferenceError(f"the {name} changed")
    if any(was and not now for was, now in zip(*map(_needed_fields, (old, new)), strict=True)):
        raise DifferenceError("a field that the runtime needs is gone")
    _require_idle_delegates(old, new, stored)
    if _is_unchanged(old, new):
        _require_same_data(old, new, stored)
        return
    _require_loadable(old, new)
    old_run = MethodRun(old.file, old.shelf, old.method, is_original=True)
    new_run = MethodRun(new.file, new.shelf, new.method, is_original=False)
    _require_same_signature(old_run, new_run)
    state = _paired_state(old_run, old, new, stored)
    old_run.run(list(state))
    new_run.run(list(state.values()))
    _require_sound(old_run)
    _require_same_results(old_run, new_run, state, Equations(stored))
    applications.require_kept(old_run, new_run, old.file, new.file)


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


def _is_unchanged(old: MethodForm, new: MethodForm) -> bool:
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


def _require_same_data(old: MethodForm, new: MethodForm, stored: StoredData) -> None:
    for value in old.method.tensors:
        _require_same_tensor_data(old, new, value, value, stored)
    for step, (one, other) in enumerate(zip(old.method.instructions, new.method.instructions, strict=True)):
        if one.delegate and one.delegate.blob and other.delegate and other.delegate.blob:
            what = f"the blob of {describe_step(old.method, step)} in {old.method.name}"
            stored.pairs.append(data.SameBytes(what, one.delegate.blob, other.delegate.blob))


def _require_same_tensor_data(
    old: MethodForm, new: MethodForm, value: int, counterpart: int, stored: StoredData
) -> None:
    before, after = old.method.tensors[value], new.method.tensors[counterpart]
    if before.has_data and not before.external:
        terms = (FileData(Bounds(()), 0, form.file.data_of(each)) for form, each in ((new, after), (old, before)))
        stored.require_same(f"the data of value {value} in {old.method.name}", *terms)


def _require_loadable(old: MethodForm, new: MethodForm) -> None:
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


def _require_same_signature(old: MethodRun, new: MethodRun) -> None:
    for what in ("inputs", "outputs"):
        before, after = ([_form(form.method, each) for each in getattr(form.method, what)] for form in (old, new))
        if before != after:
            raise DifferenceError(f"the {what} changed in number, type, shape or arena")
    if _owned(old) != _owned(new):
        raise DifferenceError("the tensors whose memory the caller gives are not the same")


def _form(method: StoredMethod, value: int) -> object:
    if value in method.lists:
        return method.lists[value].kind, [_form(method, item) for item in method.lists[value].items]
    if tensor := method.tensors.get(value):
        return tensor.dtype, tensor.shape, tensor.dim_order, tensor.dynamic, tensor.mem_id, tensor.is_constant
    # The runtime holds a scalar input against the one that is stored.
    return repr(method.literals.get(value))


def _owned(run: MethodRun) -> object:
    method = run.method
    positions = {value: position for position, value in enumerate(run.owned)}
    listed = [positions.get(value) for value in method.expand(method.inputs + method.outputs)]
    return listed, [method.tensors[value] for value in run.owned]


def _paired_state(old_run: MethodRun, old: MethodForm, new: MethodForm, stored: StoredData) -> dict[int, int]:
    """By old value, the new one. State keeps its place, its name and its initial data."""
    spare: dict[TensorValue, list[int]] = {}
    for value, tensor in sorted(new.method.tensors.items(), reverse=True):
        spare.setdefault(tensor._replace(data_index=0), []).append(value)
    paired = {}
    loaded = {value for value, tensor in old.method.tensors.items() if _is_loaded(tensor)}
    for value in sorted(loaded.union(old_run.roles.state)):
        if not (candidates := spare.get(old.method.tensors[value]._replace(data_index=0))):
            raise DifferenceError(f"the state in value {value} has moved, has changed or is gone")
        paired[value] = candidates.pop()
        _require_same_tensor_data(old, new, value, paired[value], stored)
    if any(values and _is_loaded(form) for form, values in spare.items()):
        raise DifferenceError("a tensor with initial data was added")
    return {value: paired[value] for value in old_run.roles.state}


def _is_loaded(tensor: TensorValue) -> bool:
    return tensor.has_data and tensor.mem_id is not None


def _require_sound(old: MethodRun) -> None:
    """A term says what a kernel computes on separate bytes, and so must the original where it works in place."""
    if old.has_overlaps:
        for fault in walk.verify(old.method, old.accesses):
            if fault.kind in (FaultKind.ON_OPERAND, FaultKind.ON_RESULT):
                where = describe_step(old.method, fault.step)
                raise DifferenceError(f"the original's {where} may write over its own arguments")


def _require_same_results(old: MethodRun, new: MethodRun, state: dict[int, int], equations: Equations) -> None:
    if len(old.effects) != len(new.effects):
        raise DifferenceError("the number of calls that are not known to be pure changed")
    for call, original in zip(new.effects, old.effects, strict=True):
        equations.require_same_call(call, original)
        if call.overlaps != original.overlaps:
            raise DifferenceError(f"the arguments of {call.where} no longer share bytes")
    outputs = zip(*(run.method.expand(run.method.outputs) for run in (old, new)), strict=True)
    inputs = zip(*(run.method.expand(run.method.inputs) for run in (old, new)), strict=True)
    outlasting = [(f"output {position}", value, counterpart) for position, (value, counterpart) in enumerate(outputs)]
    outlasting += [(f"the state in value {counterpart}", value, counterpart) for value, counterpart in state.items()]
    for position, (value, counterpart) in enumerate(inputs):
        if value in old.changed and old.result(value).term is old.changed[value]:
            outlasting.append((f"input {position} after the run", value, counterpart))
    for value, counterpart in zip(old.owned, new.owned, strict=True):
        outlasting.append((f"the caller's tensor in value {counterpart}", value, counterpart))
    for reader, value, counterpart in outlasting:
        equations.require_equal(new.result(counterpart), old.result(value), reader)
    equations.require_known(new.computations, old.computations)
