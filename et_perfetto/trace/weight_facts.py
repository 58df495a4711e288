"""Spells a file's parts, its weights and their uses as the arguments in et_perfetto.proto."""

from collections.abc import Iterator

from ..model.capture import Capture
from ..model.program import FilePart
from ..model.weights import Weight
from .arguments import Arguments, Fields


def of_capture(capture: Capture, arguments: Arguments) -> Iterator[tuple[str, dict[str, Fields]]]:
    """The name and the argument of each slice."""
    weights = {id(weight.file_part): weight for weight in capture.weights}
    for part in capture.file_parts:
        yield part.part, {"et_file_part": _part_fields(part, weights.get(id(part)))}
    methods = {method.name: method for method in capture.methods}
    ids = {weight: weight_id for weight_id, weight in enumerate(capture.weights)}
    for weight, weight_id in ids.items():
        yield "weight", {"et_weight": _weight_fields(weight, ids)}
        users = dict.fromkeys((use.method, use.step, use.layer) for use in weight.uses if use.method in methods)
        for method, step, layer in users:
            operator_id = arguments.operator_id(methods[method], step)
            yield "weight use", {"et_weight_use": {"weight_id": weight_id, "operator_id": operator_id, "layer": layer}}


def _part_fields(part: FilePart, weight: Weight | None) -> Fields:
    fields: Fields = {
        "part": part.part,
        "name": part.name,
        "size_bytes": part.size_bytes,
        "external_bytes": part.external_bytes,
        "is_missing": part.is_missing or None,
    }
    if weight:
        name = weight.name or part.name
        fields.update(name=name, module=weight.module, dtype=weight.dtype, is_unused=weight.is_unused or None)
    return fields


def _weight_fields(weight: Weight, ids: dict[Weight, int]) -> Fields:
    return {
        "id": ids[weight],
        "name": weight.name,
        "module": weight.module,
        "dtype": weight.dtype,
        "shape": None if weight.shape is None else str(list(weight.shape)),
        "size_bytes": weight.size,
        "part": weight.part,
        "stored_name": weight.stored_name,
        "is_unused": weight.is_unused or None,
        "copy_of": ids[weight.copy_of] if weight.copy_of else None,
    }
