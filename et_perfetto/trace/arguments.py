"""Numbers the records of a capture, and spells them as the arguments in et_perfetto.proto."""

from functools import lru_cache
from typing import Any

from ..model.capture import Arena, Capture, Instruction, Method, Sample, Tensor
from ..model.origin import Origin
from ..model.work import Work
from ..units import format_size

Fields = dict[str, Any]


class Arguments:
    """A method that is named after a message gives that message's fields."""

    def __init__(self, capture: Capture) -> None:
        self.tensor_ids: dict[Tensor, int] = {}
        self.stack_ids: dict[str, int] = {}
        self._operator_ids: dict[str, dict[int, int]] = {}
        self._arena_ids: dict[tuple[str, int], int] = {}
        operators = 0
        for method in capture.methods:
            ids = {each.step: index for index, each in enumerate(method.instructions, operators)}
            self._operator_ids[method.name] = ids
            operators += len(ids)
            for tensor in method.tensors:
                self.tensor_ids[tensor] = len(self.tensor_ids)
            for arena in method.arenas:
                self._arena_ids[method.name, arena.mem_id] = len(self._arena_ids)

    def operator_id(self, method: Method, step: int | None) -> int | None:
        return None if step is None else self._operator_ids[method.name].get(step)

    def arena_id(self, method: Method, arena: Arena) -> int:
        return self._arena_ids[method.name, arena.mem_id]

    def stack_id(self, origin: Origin) -> int | None:
        return self.stack_ids.setdefault(origin.stack, len(self.stack_ids)) if origin.stack else None

    def arena(self, method: Method, arena: Arena) -> Fields:
        return {
            "id": self.arena_id(method, arena),
            "method": method.name,
            "mem_id": arena.mem_id,
            "planned_bytes": arena.planned_bytes,
            "device": arena.device,
            "alignment": arena.alignment,
            "padding_bytes": arena.padding_bytes,
            "peak_if_views_bytes": arena.peak_if_views,
            "note": arena.note,
            "pinned": arena.pinned or None,
        }

    def sample(self, method: Method, arena: Arena, sample: Sample) -> Fields:
        return {
            "arena_id": self.arena_id(method, arena),
            "step": sample.step,
            "highest_byte": sample.highest_byte,
            "operator_id": self.operator_id(method, sample.instruction),
        }

    def operator(self, method: Method, instruction: Instruction) -> Fields:
        origin = instruction.origin
        fields = {
            "id": self.operator_id(method, instruction.step),
            "method": method.name,
            "step": instruction.step,
            "kind": None if instruction.kind == "kernel" else instruction.kind,
            "node": origin.node,
            "module": origin.module,
            "source": origin.source,
            "source_lines": origin.source_lines,
            "stack_id": self.stack_id(origin),
            "reads": [self.tensor_ids[tensor] for tensor in instruction.reads],
            "writes": [self.tensor_ids[tensor] for tensor in instruction.writes],
            "jump_to": instruction.jump_to,
            "first_piece_id": self.operator_id(method, instruction.first_piece),
            "added": instruction.serves is not None or None,
            **_work_fields(instruction.work),
        }
        if delegate := instruction.delegate:
            fields.update(
                backend=delegate.backend,
                blob_bytes=delegate.blob.size if delegate.blob else None,
                scratch_bytes=delegate.scratch_bytes,
                planned_scratch_bytes=instruction.planned_scratch_bytes,
                first_call_id=self.operator_id(method, instruction.first_call),
            )
        return fields

    def layer(self, method: Method, call: Instruction, number: int) -> Fields:
        layer = call.layers[number]
        return {
            "operator_id": self.operator_id(method, call.step),
            "layer": number,
            "output_shape": None if layer.output_shape is None else _shape_text(layer.output_shape),
            "output_dtype": layer.output_dtype,
            "output_bytes": layer.output_bytes,
            "input_dtype": layer.input_dtype,
            "weight_dtype": layer.weights[0].dtype if layer.weights else None,
            "weight_bytes": layer.weight_bytes,
            "packed_bytes": layer.packed_bytes,
            "table_bytes": layer.table_bytes,
            "cache_key": layer.cache_key,
            **_work_fields(layer.work),
            "inserted": layer.inserted or None,
            "reads": layer.reads,
            "first_piece_id": self.operator_id(method, layer.first_piece.step) if layer.first_piece else None,
            "first_piece_layer": layer.first_piece.layer if layer.first_piece else None,
            "node": layer.origin.node,
            "module": layer.origin.module,
            "source": layer.origin.source,
            "stack_id": self.stack_id(layer.origin),
        }

    def call(self, method: Method, instruction: Instruction) -> Fields:
        origin = instruction.origin
        operator_id = self.operator_id(method, instruction.step)
        return {
            "operator_id": operator_id,
            "step": instruction.step,
            "node": origin.node,
            "module": origin.module,
            "source": origin.source,
        }

    def tensor(self, method: Method, tensor: Tensor) -> Fields:
        return {
            "id": self.tensor_ids[tensor],
            "name": tensor.name,
            "kind": tensor.kind,
            "size_bytes": tensor.size,
            "shape": None if tensor.shape is None else _shape_text(tensor.shape),
            "dtype": tensor.dtype,
            "method": method.name,
            "mem_id": tensor.mem_id,
            "offset": tensor.offset,
            "first_step": tensor.first_step,
            "last_step": tensor.last_step,
            "module": tensor.origin.module,
            "source": tensor.origin.source,
            "stack_id": self.stack_id(tensor.origin),
            "producer_id": self.operator_id(method, tensor.producer),
            "dynamic": tensor.dynamic or None,
            "ambiguous": tensor.ambiguous or None,
            "shared": tensor.shared or None,
            "branch_last_step": tensor.branch_last_step,
            "category": tensor.categories[0][1] if tensor.categories else None,
        }


def _work_fields(work: Work | None) -> Fields:
    return {"macs": work.macs, "moved_bytes": work.moved_bytes, "dynamic": work.is_dynamic or None} if work else {}


@lru_cache(maxsize=4096)
def _shape_text(shape: tuple[int, ...]) -> str:
    return str(list(shape))


def tensor_label(tensor: Tensor) -> str:
    """The name of its slice."""
    return f"{short_tensor_name(tensor)} ({format_size(tensor.size)})"


def short_tensor_name(tensor: Tensor) -> str:
    """A narrow slice shows only its first letters, and nearly every node's name starts with these."""
    return tensor.name.removeprefix("aten_")


def operator_label(operator: str) -> str:
    """The name of its slice: `aten::cat.out` is `cat.out`, since a narrow slice shows only its first letters."""
    return operator.rpartition("::")[2] or operator


def arena_label(arena: Arena) -> str:
    """Like `Arena 1 DTCM`, or `cuda:0` in a profile."""
    if arena.planned_bytes is None and arena.device and not arena.name:
        return arena.device
    detail = arena.name or (arena.device if arena.device != "cpu" else None)
    return f"Arena {arena.mem_id}" + (f" {detail}" if detail else "")
