"""Writes what only the SQL reads, as slices of no length on one track."""

from functools import partial

from ..errors import SkipNote
from ..model.capture import Capture
from ..model.trace_parts import TraceParts
from . import envelope, loading_facts, pattern_facts, problems, ram_facts, weight_facts
from .arguments import Arguments, Fields, tensor_label
from .envelope import FACTS_TRACK
from .packets import PacketWriter


def write(writer: PacketWriter, arguments: Arguments, capture: Capture, time: int, parts: TraceParts) -> None:
    """It comes last, since drawing is what numbers the stacks."""

    def fact(name: str, **fields: object) -> None:
        writer.mark(FACTS_TRACK, time, name, **fields)

    predicted = {method.name: method for method in capture.prediction.methods} if capture.prediction else {}
    for method in capture.methods:
        ram = predicted.get(method.name)
        fields: Fields = {"name": method.name, "first_step": method.first_step, "last_step": method.last_step}
        if ram:
            fields.update(load_extra_bytes=ram_facts.load_extra_bytes(ram), constant=ram.constant)
        fact(method.name, et_method=fields)
        for arena in method.arenas:
            fact(f"{method.name}: arena {arena.mem_id}", et_arena=arguments.arena(method, arena))
        for tensor in method.tensors:
            if tensor.mem_id is None:
                fact(tensor_label(tensor), et_tensor=arguments.tensor(method, tensor))
        for kernel in method.kernels:
            fields = {"method": method.name, "calls": kernel.calls, "dtypes": kernel.dtypes}
            fact(kernel.operator, et_linked_kernel=fields)
        for name, argument in loading_facts.of_method(method):
            fact(name, **argument)
        for call in ram.delegate_calls if ram else ():
            fields = ram_facts.delegate_fields(call, arguments.operator_id(method, call.step))
            fact(call.backend, et_delegate_memory=fields)
        for name, argument in pattern_facts.of_method(
            method, partial(arguments.operator_id, method), arguments.tensor_ids
        ):
            fact(name, **argument)
    if capture.prediction:
        for name, argument in ram_facts.of_prediction(capture.prediction):
            fact(name, **argument)
        is_whole_program = len(capture.prediction.methods) == capture.prediction.method_count
        if TraceParts.OUTLOOK in parts and is_whole_program and (outlook := capture.find_outlook()):
            fact("outlook", et_outlook=outlook._asdict())
    names = {arena.mem_id: arena.name for method in capture.methods for arena in method.arenas if arena.name}
    envelope.write_arena_names(writer, time, names)
    for name, argument in weight_facts.of_capture(capture, arguments):
        fact(name, **argument)
    problems_by_method = capture.find_problems() if TraceParts.DRAWING in parts else {}
    for method in capture.methods:
        if method.name in problems_by_method:
            encoded = problems.encode(problems_by_method[method.name])
            fact(method.name, et_planning_problem={"method": method.name, "encoded": encoded})
    for text, stack_id in arguments.stack_ids.items():
        fact("stack", et_stack={"id": stack_id, "text": text})
    for note in capture.notes:
        fact("note", et_note={"text": note})
    fact("coverage", et_coverage=_coverage_fields(capture, arguments))


def _coverage_fields(capture: Capture, arguments: Arguments) -> Fields:
    arenas = [(method, arena) for method in capture.methods for arena in method.arenas if arena.lacks_frees]
    return {
        "has_program": capture.prediction is not None,
        "skip_notes": [str(note) for note in capture.notes if isinstance(note, SkipNote)],
        "arena_ids_without_frees": [arguments.arena_id(method, arena) for method, arena in arenas],
    }
