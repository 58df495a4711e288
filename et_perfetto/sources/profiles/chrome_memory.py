"""Reads the JSON that `generate_memory_trace` writes: one event per live tensor per step."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ... import limits
from ...errors import damaged
from ...model.capture import Arena, Instruction, Method, Tensor
from ...model.origin import NO_ORIGIN
from ...text import storable
from ..stacks import origin_of
from . import numbers

CATEGORY = "memory_allocation"
NOTE = "The JSON layout holds no arena sizes, shapes or method name, and counts steps its own way. The .pte has them."


def read(events: Iterable[dict[str, Any]], debug_info: bool) -> Method:
    """Joins a tensor's events at consecutive steps into one lifetime. The arenas have no samples yet."""
    method = Method("forward", first_step=0, last_step=-1)
    operators: dict[int, Instruction] = {}
    latest: dict[tuple[int, str, int, int], Tensor] = {}
    # Results of one node share its name, so they are told apart by their order within a step.
    occurrences: Counter[tuple[int, str, int]] = Counter()
    event_count = bytes_in_step = 0
    has_offsets = False
    for event in events:
        if event.get("cat") != CATEGORY:
            continue
        mem_id, step = numbers.size(event.get("pid"), "a pid"), numbers.size(event.get("tid"), "a tid")
        position, size = numbers.size(event.get("ts"), "a ts"), numbers.size(event.get("dur"), "a dur")
        name = storable(event.get("name"))
        event_count += 1
        if step < method.last_step:
            raise damaged("its events are not in order of tid")
        if step > method.last_step:
            method.last_step = step
            bytes_in_step = 0
            occurrences.clear()
        # Without `enable_memory_offsets`, a position is only the sum of the sizes listed before it.
        has_offsets = has_offsets or position != bytes_in_step
        bytes_in_step += size
        occurrences[mem_id, name, size] += 1
        identity = (mem_id, name, size, occurrences[mem_id, name, size])
        if (tensor := latest.get(identity)) and tensor.last_step == step - 1:
            tensor.last_step = step
            continue
        tensor = latest[identity] = Tensor("allocation", mem_id, position, size, step, step, name)
        method.tensors.append(tensor)
        _describe(tensor, event.get("args") or {}, operators, debug_info)
    mem_ids = sorted({tensor.mem_id or 0 for tensor in method.tensors})
    most_steps = min(limits.ARENA_STEPS, 64 * event_count + 1024)
    limits.require_at_most("steps across its arenas", method.last_step * len(mem_ids), most_steps)
    method.instructions = list(operators.values())
    method.arenas = [Arena(mem_id) for mem_id in mem_ids]
    if not has_offsets:
        for tensor in method.tensors:
            tensor.offset = None
    return method


def _describe(tensor: Tensor, args: dict[str, Any], operators: dict[int, Instruction], debug_info: bool) -> None:
    if debug_info and args:
        stack = storable(args.get("source") or "")
        tensor.origin = origin_of(stack if "File" in stack else None, module=storable(args.get("fqn") or "") or None)
    # Placeholders have their own name for an operator.
    operator = storable(args.get("op_name") or tensor.name)
    if operator != tensor.name:
        operator = operator if "::" in operator else re.sub(r"^(\w+)\.", r"\1::", operator)
        origin = tensor.origin._replace(node=tensor.name) if debug_info else NO_ORIGIN
        operators.setdefault(tensor.first_step, Instruction(tensor.first_step, operator, origin=origin))
        operators[tensor.first_step].writes.append(tensor)
        tensor.producer = tensor.first_step
