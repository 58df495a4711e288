"""Gives a trace from before 0.2.0 the facts that later ones store. It gets them in memory, and is never saved so."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..analysis import patterns
from ..backends import registry
from ..model.assumptions import Target
from ..model.capture import Instruction, Method, Tensor
from ..model.weights import Weight, WeightUse
from ..trace import envelope, pattern_facts
from ..trace.arguments import Fields

# Such a trace has only words for these, which those releases fixed for good.
_SKIPPED = "so figures may be off. Upgrade et_perfetto."
_NO_FREES = "the true peak is lower"
_GRAPH_OF_A_PTD = "table of contents"


def completed(trace: bytes) -> bytes:
    """The trace itself, or a copy with its coverage and its patterns."""
    data = memoryview(trace)
    header = next(_facts(data, "et_header"))
    if header.writer_version:
        return trace
    target = Target.CORTEX_M if header.assumptions.target == Target.CORTEX_M.value else Target.ARM64
    found = _patterns(data, target) if header.kind == "plan" else ()
    return envelope.with_facts(trace, [("coverage", {"et_coverage": _coverage(data)}), *found])


def _facts(data: memoryview, category: str) -> Iterator[Any]:
    return (getattr(event, category) for event in envelope.events(data, category))


def _coverage(data: memoryview) -> Fields:
    parts = _facts(data, "et_file_part")
    return {
        "has_program": any(part.part == "graph" and part.name != _GRAPH_OF_A_PTD for part in parts),
        "skip_notes": [note.text for note in _facts(data, "et_note") if note.text.endswith(_SKIPPED)],
        "arena_ids_without_frees": [arena.id for arena in _facts(data, "et_arena") if _NO_FREES in arena.note],
    }


def _patterns(data: memoryview, target: Target) -> Iterator[tuple[str, dict[str, Fields]]]:
    """Reads back as much of each method as recognising needs."""
    events = sorted(envelope.events(data, "et_operator"), key=lambda event: event.et_operator.id)
    operators = {event.et_operator.id: event.et_operator for event in events}
    methods = {name: Method(name, 0, 0) for name in envelope.method_names(data)}
    tensors: dict[int, Tensor] = {}
    for each in _facts(data, "et_tensor"):
        mem_id = each.mem_id if each.HasField("mem_id") else None
        tensor = tensors[each.id] = Tensor(each.kind, mem_id, None, each.size_bytes, each.first_step, each.last_step)
        tensor.shape = tuple(json.loads(each.shape)) if each.shape else None
        tensor.dtype = each.dtype or None
        tensor.producer = operators[each.producer_id].step if each.HasField("producer_id") else None
        methods[each.method].tensors.append(tensor)
    operator_ids: dict[str, dict[int, int]] = defaultdict(dict)
    for event, each in zip(events, operators.values(), strict=True):
        reads, writes = [tensors[read] for read in each.reads], [tensors[write] for write in each.writes]
        instruction = Instruction(each.step, each.operator or event.name, each.kind or "kernel", reads, writes)
        methods[each.method].instructions.append(instruction)
        operator_ids[each.method][each.step] = each.id
    weights: dict[int, Weight] = defaultdict(lambda: Weight("", "", None))
    for each in _facts(data, "et_weight"):
        weights[each.id].shape = tuple(json.loads(each.shape)) if each.shape else None
    for use in _facts(data, "et_weight_use"):
        weights[use.weight_id].uses.append(
            WeightUse(operators[use.operator_id].method, operators[use.operator_id].step)
        )
    patterns.recognise(list(methods.values()), list(weights.values()), registry, target)
    tensor_ids = {tensor: tensor_id for tensor_id, tensor in tensors.items()}
    for method in methods.values():
        yield from pattern_facts.of_method(method, operator_ids[method.name].get, tensor_ids)
