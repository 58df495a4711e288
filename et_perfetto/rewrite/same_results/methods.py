"""Compares two forms of one method: what it looks like from outside, and then what it computes."""

from ...model.program import StoredMethod, TensorValue
from ...verify import walk
from ...verify.equivalence.difference import DifferenceError, describe_step
from ...verify.faults import FaultKind
from . import applications, forms
from .constants import StoredData
from .dataflow import MethodRun
from .equations import Equations
from .forms import MethodForm


def require_same(old: MethodForm, new: MethodForm, stored: StoredData) -> None:
    """Raises a DifferenceError. Data that only has to be equal is left with `stored`."""
    forms.require_same_frame(old, new, stored)
    if forms.is_unchanged(old, new):
        forms.require_same_data(old, new, stored)
        return
    forms.require_loadable(old, new)
    old_run = MethodRun(old.file, old.shelf, old.method, is_original=True)
    new_run = MethodRun(new.file, new.shelf, new.method, is_original=False)
    _require_same_signature(old_run, new_run)
    state = _paired_state(old_run, old, new, stored)
    old_run.run(list(state))
    new_run.run(list(state.values()))
    _require_sound(old_run)
    _require_same_results(old_run, new_run, state, Equations(stored))
    applications.require_kept(old_run, new_run, old.file, new.file)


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
        forms.require_same_tensor_data(old, new, value, paired[value], stored)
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
