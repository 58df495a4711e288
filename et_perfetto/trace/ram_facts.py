"""Spells a prediction as the messages in et_perfetto.proto."""

from collections.abc import Iterator

from ..model.ram import ContextEstimate, DelegateCall, MethodRam, Need, Prediction, RamPart, RamPeak, Stay
from . import firmware_facts
from .arguments import Fields

# A slice's name, and its one argument by the extension's name.
Fact = tuple[str, dict[str, Fields]]
_OF_THE_FILE = (RamPart.FILE_COPY, RamPart.LOCKED_PAGES)


def of_prediction(prediction: Prediction) -> Iterator[Fact]:
    """The needs, the peaks, the runner's pools and log, and the context."""
    for need in prediction.all_needs():
        if need.stay is Stay.HELD:
            yield need.part.value, {"et_ram_need": _need_fields(need)}
        else:
            yield need.part.value, {"et_ram_aside": {**_need_fields(need), "stay": need.stay.value}}
    if len(prediction.methods) == prediction.method_count:
        fields = _peak_fields(None, prediction.peak)
        if other := prediction.hungrier_app:
            fields.update(other_app=other.app.value, other_app_more_bytes=other.more_bytes)
        yield "peak", {"et_ram_peak": fields}
    for method in prediction.methods:
        yield "peak", {"et_ram_peak": _peak_fields(method.name, method.peak)}
    yield from firmware_facts.of_prediction(prediction)
    if prediction.context:
        yield "context", {"et_context": _context_fields(prediction.context, prediction)}


def load_extra_bytes(method: MethodRam) -> int:
    """The most that the method alone takes beyond what loading it leaves."""
    later = {need.shared_as or need: need.figure.size or 0 for need in method.needs if need.from_first_run}
    return method.peak.extra_bytes + sum(later.values())


def _peak_fields(method: str | None, peak: RamPeak) -> Fields:
    return {
        "method": method,
        "extra_bytes": peak.extra_bytes,
        "moment": peak.moment.value,
        "loader_bytes": peak.loader_bytes,
    }


def _need_fields(need: Need) -> Fields:
    return {
        "method": need.method,
        "part": need.part.value,
        "name": need.name,
        "size_bytes": need.figure.size,
        "basis": need.figure.basis.label,
        "cause": need.figure.cause,
        "shared_as": need.shared_as,
        "from_first_run": need.from_first_run,
        "note": need.note,
    }


def _context_fields(context: ContextEstimate, prediction: Prediction) -> Fields:
    constants_are_in_ram = any(need.part in _OF_THE_FILE and need.stay is Stay.HELD for need in prediction.needs)
    growing = [
        context.state,
        context.temporaries,
        context.workspaces,
        *([context.constants] if constants_are_in_ram else []),
    ]
    return {
        "length": context.length,
        "source": context.source,
        "method_count": prediction.method_count,
        "state_bytes_per_token": context.state.per_token,
        "bytes_per_token": sum(each.per_token for each in growing),
        "bytes_per_token_pair": sum(each.per_token_pair for each in growing),
    }


def delegate_fields(call: DelegateCall, operator_id: int | None) -> Fields:
    """The fields of a DelegateMemory message."""
    memory = call.memory
    weakest = max((memory.workspace, memory.packed, memory.temp, memory.fast_scratch), key=lambda each: each.basis)
    return {
        "operator_id": operator_id,
        "workspace_bytes": memory.workspace.size,
        "packed_bytes": memory.packed.size,
        "table_bytes": None if memory.workspace.size is None else memory.tables.size,
        "overhead_bytes": None if memory.workspace.size is None else memory.overhead.size,
        "fast_scratch_bytes": memory.fast_scratch.size or None,
        "basis": weakest.basis.label,
        "cause": weakest.cause,
        "built_for": memory.built_for,
    }
