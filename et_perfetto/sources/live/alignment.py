"""Finds the instruction and the value that each node of a live graph became."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ...model import operators
from ...model.origin import NO_ORIGIN, Origin, merge
from ...model.program import StoredInstruction, StoredMethod
from ...model.record import EdgeNode
from . import edge_nodes, fx_nodes
from .fx_nodes import DELEGATE

# A cond's first jump comes at most this many instructions after those of the node before it.
_COND_LOOKAHEAD = 4
# Between a loop's last copy and its jump come an add and a comparison of its counter.
_LOOP_COUNTING = 2


class Alignment:
    """Walks the nodes in the order that the emitter did, and adds what they tell to the method."""

    def __init__(
        self, method: StoredMethod, placeholders: dict[Any, int], reader: edge_nodes.NodeReader, debug_info: bool
    ) -> None:
        self.method = method
        self.instructions = method.instructions
        self.debug_info = debug_info
        self.next_step = 0
        self.value_of: dict[Any, int] = dict(placeholders)
        # Of the nodes that getitem picks from.
        self.results_of: dict[Any, Sequence[int]] = {}
        self.reader = reader
        self.passed_for = reader.passed_for
        self.views: list[Any] = []
        self.steps_by_operator: dict[str, list[int]] = defaultdict(list)
        # The first step and the jump of each loop.
        self.loops: list[tuple[int, int]] = []
        for step, instruction in enumerate(self.instructions):
            self.steps_by_operator[DELEGATE if instruction.delegate else instruction.operator].append(step)
            if instruction.jump_to is not None and instruction.jump_to <= step:
                self.loops.append((instruction.jump_to, step))
        # Nested loops can start together, and the outer one is met first.
        self.loops.sort(key=lambda loop: (loop[0], -loop[1]))

    def run(self, graph: Any) -> None:
        """Takes the method's top-level graph."""
        self._walk(graph, top_level=True)
        for view in self.views:
            index, base = self.value_of.get(view), self._value(view.args[0])
            is_planned = index in self.method.tensors and self.method.tensors[index].mem_id is not None
            if index is not None and is_planned and base in self.method.tensors and base != index:
                self.method.view_bases[index] = base

    def _value(self, node: Any) -> int | None:
        node = self._outermost(node)
        if (known := self.value_of.get(node)) is not None:
            return known
        if fx_nodes.target_name(node) == "getitem":
            results: Sequence[int] = self.results_of.get(node.args[0], ())
            position = int(node.args[1])
            return results[position] if position < len(results) else None
        # A view that only other views use is no argument of any instruction.
        return self._value(node.args[0]) if fx_nodes.is_view(node) else None

    def _outermost(self, node: Any) -> Any:
        while node in self.passed_for:
            node = self.passed_for[node]
        return node

    def _walk(self, graph: Any, top_level: bool) -> None:
        for node in graph.nodes:
            name = fx_nodes.target_name(node)
            if name in fx_nodes.CONTROL_FLOW:
                self._control_flow(node, name)
            elif name == DELEGATE:
                if instruction := self._find(node, DELEGATE, top_level):
                    self._delegate(node, instruction)
            elif fx_nodes.is_view(node):
                self._view(node)
            elif (operator := fx_nodes.operator(node)) and (instruction := self._find(node, operator, top_level)):
                self._kernel(node, instruction)

    def _locate(self, instruction: StoredInstruction, origin: Origin) -> None:
        if self.debug_info and any(origin):
            instruction.origin = origin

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
        return self.instructions[steps[index]]

    def _match_arguments(self, arguments: Sequence[Any], indexes: Sequence[int]) -> None:
        for argument, index in zip(arguments, indexes, strict=False):
            if isinstance(argument, list | tuple) and index in self.method.lists:
                self._match_arguments(argument, self.method.lists[index].items)
            elif fx_nodes.is_node(argument):
                self.value_of.setdefault(self._outermost(argument), index)

    def _takes_weight(self, instruction: StoredInstruction) -> bool:
        return any(self.method.tensors[index].has_data for index in self.method.tensors_among(instruction.args))

    def _kernel(self, node: Any, instruction: StoredInstruction) -> None:
        if self.debug_info:
            self._locate(instruction, fx_nodes.origin(node))
            if self._takes_weight(instruction):
                instruction.node = self.reader.call(node)
        self._match_arguments(fx_nodes.arguments(node), instruction.args)
        instruction.scratch = tuple(self.value_of[each] for each in fx_nodes.scratch(node) if each in self.value_of)
        if instruction.args and instruction.args[-1] in self.method.lists:
            self.results_of[node] = self.method.lists[instruction.args[-1]].items
        elif instruction.args:
            self.value_of[node] = instruction.args[-1]

    def _delegate(self, node: Any, instruction: StoredInstruction) -> None:
        inputs = node.args[1:]
        self._match_arguments(inputs, instruction.args)
        self.results_of[node] = instruction.args[len(inputs) :]
        instruction.output_count = len(self.results_of[node])
        if self.debug_info:
            [lowered] = fx_nodes.attributes(node)
            instruction.partition = tuple(edge_nodes.calls_of(lowered.original_module))
            if self._takes_weight(instruction):
                operator = operators.short_name(instruction.operator)
                instruction.node = EdgeNode(operator, NO_ORIGIN, arguments=self.reader.tensors_among(inputs))
            self._locate(instruction, merge([each.origin for each in instruction.partition])._replace(node=None))

    def _view(self, node: Any) -> None:
        """A view is static, and no instruction, if it has a fixed shape and a planned or constant base."""
        following = self.instructions[self.next_step : self.next_step + 1]
        if fx_nodes.is_static_view(node) or not following or not following[0].operator.startswith(operators.VIEW):
            self.views.append(node)
            return
        self._match_arguments([node.args[0], None, node], following[0].args)
        self._locate(following[0], fx_nodes.origin(node))
        self.next_step += 1

    def _control_flow(self, node: Any, name: str) -> None:
        first = self.next_step
        end = self._enter_cond(node) if name == "cond" else self._enter_loop(node, is_scan=name == "scan")
        for subgraph in fx_nodes.attributes(node):
            self._walk(subgraph.graph, top_level=False)
        self.next_step = max(self.next_step, end)
        for instruction in self.instructions[first : self.next_step]:
            if instruction.origin is NO_ORIGIN:
                self._locate(instruction, fx_nodes.origin(node)._replace(node=None))

    def _enter_cond(self, node: Any) -> int:
        """Returns the step after the cond. Its else arm ends with a move for each result."""
        near = self.instructions[self.next_step : self.next_step + _COND_LOOKAHEAD]
        else_arm = next((each.jump_to for each in near if each.jump_to), None)
        end = self.instructions[else_arm - 1].jump_to if else_arm else None
        if end is None:
            return self.next_step
        _, _, _, operands = node.args
        for arm in fx_nodes.attributes(node):
            self.passed_for.update(zip(fx_nodes.placeholders(arm.graph), operands, strict=False))
        moves = self.instructions[end - len(fx_nodes.specs(node)) : end]
        if all(each.kind == "move" for each in moves):
            self.results_of[node] = [each.args[1] for each in moves]
        return end

    def _enter_loop(self, node: Any, *, is_scan: bool) -> int:
        """Returns the step after the loop.

        The emitter opens a loop with a select for each tensor that it iterates over. It closes it with
        a copy to each carry and each stacked result, counts, jumps, and then resets the counter.
        """
        index = bisect_left(self.loops, self.next_step, key=lambda loop: loop[0])
        if index == len(self.loops):
            return self.next_step
        start, jump = self.loops[index]
        carries = node.args[1] if is_scan else []
        *_, iterated, passed = node.args
        self.next_step = start + len(iterated)
        copies_end = jump - _LOOP_COUNTING
        results = [each.args[0] for each in self.instructions[copies_end - len(fx_nodes.specs(node)) : copies_end]]
        self.results_of[node] = results
        rows = [each.args[-1] for each in self.instructions[start : self.next_step]]
        [body] = fx_nodes.attributes(node)
        placeholders = fx_nodes.placeholders(body.graph)
        own = [*results[: len(carries)], *rows]
        self.value_of.update(zip(placeholders, own, strict=False))
        self.passed_for.update(zip(placeholders[len(own) :], passed, strict=False))
        return jump + 2
