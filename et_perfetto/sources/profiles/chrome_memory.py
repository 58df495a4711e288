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

_Identity = tuple[int, str, int, int]


def read(events: Iterable[dict[str, Any]], debug_info: bool) -> Method:
    method = Method("forward", 0, 0)
    operators: dict[int, Instruction] = {}
    latest: dict[_Identity, Tensor] = {}
    # Results of one node share its name, so they are told apart by their order within a step.
    occurrences: Counter[tuple[int, str, int]] = Counter()
    stacked, is_stacked, current_step, count = 0, True, -1, 0
    for count, event in enumerate((event for event in events if event.get("cat") == CATEGORY), 1):  # noqa: B007
        mem_id, step = numbers.size(event.get("pid"), "a pid"), numbers.size(event.get("tid"), "a tid")
        position, size = numbers.size(event.get("ts"), "a ts"), numbers.size(event.get("dur"), "a dur")
        name = storable(event.get("name"))
        if step < current_step:
            raise damaged("its events are not in order of tid")
        if step != current_step:
            current_step, stacked = step, 0
            occurrences.clear()
        is_stacked, stacked = is_stacked and position == stacked, stacked + size
        occurrences[mem_id, name, size] += 1
        identity = (mem_id, name, size, occurrences[mem_id, name, size])
        if (tensor := latest.get(identity)) and tensor.last_step == step - 1:
            tensor.last_step = step
            continue
        tensor = latest[identity] = Tensor("allocation", mem_id, position, size, step, step, name)
        method.tensors.append(tensor)
        _describe(tensor, event.get("args") or {}, operators, debug_info)
    mem_ids = sorted({tensor.mem_id or 0 for tensor in method.tensors})
    limits.require_at_most(
        "steps across its arenas", current_step * len(mem_ids), min(limits.ARENA_STEPS, 64 * count + 1024)
    )
    method.last_step, method.instructions = current_step, list(operators.values())
    method.arenas = [Arena(mem_id) for mem_id in mem_ids]
    if is_stacked:
        # Without `enable_memory_offsets`, a tensor's ts is only the sum of the sizes listed before it.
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
