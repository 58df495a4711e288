"""Adapts an ExecutorchProgramManager.

Figures come from its serialized bytes, like a file's. The graph has specs that never reach the
file, so it supplies only names and origins, and how many outputs each delegate has.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate
from typing import Any

from ...model.operators import VIEW
from ...model.origin import NO_ORIGIN, Origin, merge
from ...model.program import Program, StoredInstruction, StoredMethod
from ...text import storable
from ..executorch import pte
from . import fx_nodes

_DELEGATE = "executorch_call_delegate"
# For each loop operator, which argument lists the tensors that it iterates over.
_LOOPS = {"map_impl": 1, "scan": 2}


def read(manager: Any, debug_info: bool) -> Program:
    # `buffer` joins these pieces, which copies every weight.
    pieces = getattr(getattr(manager, "_pte_data", None), "_buffers", None) or [manager.buffer]
    starts = [0, *accumulate(map(len, pieces))]

    def read_at(start: int, size: int) -> bytes:
        index = bisect_right(starts, start) - 1
        piece, offset = pieces[index], start - starts[index]
        return bytes((piece.prefix(offset + size) if hasattr(piece, "prefix") else piece)[offset : offset + size])

    program = pte.read_pieces(pieces[0], starts[-1], read_at, debug_info)
    for method in program.methods:
        if method.name in manager.methods:
            exported = manager.exported_program(method.name)
            _Alignment(method.calls, debug_info).walk(exported.graph, top_level=True)
            if debug_info:
                _name_placeholders(method, exported)
    return program


class _Alignment:
    """Walks nodes in the order that the emitter did, finding the call that each became."""

    def __init__(self, calls: list[StoredInstruction], debug_info: bool) -> None:
        self.calls = calls
        self.debug_info = debug_info
        self.next_step = 0
        self.steps_by_operator: dict[str, list[int]] = defaultdict(list)
        for step, call in enumerate(calls):
            self.steps_by_operator[_DELEGATE if call.delegate else call.operator].append(step)
        self.loops = sorted(
            (call.jump_to, step) for step, call in enumerate(calls) if call.jump_to is not None and call.jump_to <= step
        )

    def walk(self, graph: Any, top_level: bool) -> None:
        for node in graph.nodes:
            name = fx_nodes.target_name(node)
            if name == "cond" or name in _LOOPS:
                self._control_flow(node, name)
            elif name == _DELEGATE and (call := self._find(node, _DELEGATE, top_level)):
                specs = node.meta.get("spec")
                call.output_count = len(specs) if isinstance(specs, list | tuple) else 1
                inner = fx_nodes.attributes(node)[0].original_module.graph.nodes if self.debug_info else ()
                fused = [fx_nodes.origin(each) for each in inner if fx_nodes.operator(each)]
                self._locate(call, merge(fused)._replace(node=None))
            elif (
                name == "view"
                and self.next_step < len(self.calls)
                and self.calls[self.next_step].operator.startswith(VIEW)
            ):
                self._locate(self.calls[self.next_step], fx_nodes.origin(node))
                self.next_step += 1
            elif (operator := fx_nodes.operator(node)) and (call := self._find(node, operator, top_level)):
                self._locate(call, fx_nodes.origin(node))

    def _locate(self, call: StoredInstruction, origin: Origin) -> None:
        if self.debug_info and any(origin):
            call.origin = origin

    def _find(self, node: Any, operator: str, top_level: bool) -> StoredInstruction | None:
        # At the top level, the emitter leaves the instruction's index in `debug_handle`.
        handle = node.meta.get("debug_handle") if top_level else None
        steps = self.steps_by_operator[operator]
        index = bisect_left(steps, handle) if isinstance(handle, int) and handle >= self.next_step else len(steps)
        if index == len(steps) or steps[index] != handle:
            index = bisect_left(steps, self.next_step)
        if index == len(steps):
            return None
        self.next_step = steps[index] + 1
        return self.calls[steps[index]]

    def _control_flow(self, node: Any, name: str) -> None:
        first = self.next_step
        end = first
        if name in _LOOPS and (index := bisect_left(self.loops, (first, 0))) < len(self.loops):
            start, jump = self.loops[index]
            # The emitter opens a loop with one select for each tensor, and resets its counter after it.
            self.next_step, end = start + len(node.args[_LOOPS[name]]), jump + 2
        elif name == "cond":
            else_arm = next((call.jump_to for call in self.calls[first : first + 4] if call.jump_to), None)
            end = (self.calls[else_arm - 1].jump_to or first) if else_arm else first
        for subgraph in fx_nodes.attributes(node):
            self.walk(subgraph.graph, top_level=False)
        self.next_step = max(self.next_step, end)
        for call in self.calls[first : self.next_step]:
            if call.origin is NO_ORIGIN:
                self._locate(call, fx_nodes.origin(node)._replace(node=None))


def _name_placeholders(method: StoredMethod, exported: Any) -> None:
    signature = exported.graph_signature
    owned = {
        **signature.inputs_to_parameters,
        **signature.inputs_to_buffers,
        **signature.inputs_to_lifted_tensor_constants,
    }
    placeholders = [node for node in exported.graph.nodes if node.op == "placeholder"]
    inputs = [node.name for node in placeholders if node.name not in owned]
    names = dict(zip(method.inputs, inputs, strict=True)) if len(inputs) == len(method.inputs) else {}
    first_at = {(value.mem_id, value.offset): index for index, value in reversed(method.tensors.items()) if value.size}
    for node in placeholders:
        spec = node.meta.get("spec")
        if node.name in owned and getattr(spec, "mem_id", None) and (spec.mem_id, spec.mem_offset) in first_at:
            names.setdefault(first_at[spec.mem_id, spec.mem_offset], owned[node.name])
    for index, name in names.items():
        if index in method.tensors and not method.tensors[index].name:
            method.tensors[index] = method.tensors[index]._replace(name=storable(name))
