"""Reads a graph that is still being planned as the method that ExecuTorch's emitter will make of it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ...model import operators
from ...model.program import Delegate, ListKind, ListValue, StoredInstruction, StoredMethod
from . import fx_nodes


@dataclass
class GraphMethod:
    """A method whose tensors have no places yet."""

    method: StoredMethod
    # The TensorSpec whose place each value will get. A view follows the spec that it was made on.
    specs: dict[int, Any]
    # By step, the position of its node in the graph.
    node_positions: list[int]


def read(graph: Any, input_names: Collection[str] | None, planned: Collection[Any]) -> GraphMethod:
    """Takes a graph without control flow. Without `input_names`, every placeholder but a constant is an input."""
    return _Reader(planned).run(graph, input_names)


def _is_tensor_spec(spec: Any) -> bool:
    return hasattr(spec, "mem_offset")


class _Reader:
    def __init__(self, planned: Collection[Any]) -> None:
        self.planned = {id(fx_nodes.placed_spec(spec)) for spec in planned}
        self.method = StoredMethod("forward", {}, {}, {}, 0, [], [], [], {})
        self.found = GraphMethod(self.method, {}, [])
        self.value_of_spec: dict[int, int] = {}
        # A node with several results has a list.
        self.value_of: dict[Any, int] = {}
        self.position = 0

    def run(self, graph: Any, input_names: Collection[str] | None) -> GraphMethod:
        for self.position, node in enumerate(graph.nodes):
            if node.op == "placeholder":
                spec = node.meta.get("spec")
                self.value_of[node] = self._result(spec)
                if not getattr(spec, "const", False) if input_names is None else node.name in input_names:
                    self.method.inputs.append(self.value_of[node])
            elif node.op == "call_function":
                self.value_of[node] = self._call(node)
            elif node.op == "output":
                self.method.outputs = [self.value_of[each] for each in node.all_input_nodes]
        return self.found

    def _next_index(self) -> int:
        self.method.value_count += 1
        return self.method.value_count - 1

    def _literal(self, literal: Any) -> int:
        index = self._next_index()
        self.method.literals[index] = literal if isinstance(literal, int | float | str) else None
        return index

    def _list(self, items: list[int]) -> int:
        index = self._next_index()
        kind = ListKind.TENSOR if any(item in self.method.tensors for item in items) else ListKind.INT
        self.method.lists[index] = ListValue(kind, items)
        return index

    def _result(self, spec: Any) -> int:
        """One value for each spec, however many nodes have it."""
        if isinstance(spec, list | tuple):
            return self._list([self._result(each) for each in spec])
        if not _is_tensor_spec(spec):
            return self._literal(None)
        if id(spec) not in self.value_of_spec:
            index = self.value_of_spec[id(spec)] = self._next_index()
            self.found.specs[index] = fx_nodes.placed_spec(spec)
            self.method.tensors[index] = fx_nodes.tensor_value(spec)
        return self.value_of_spec[id(spec)]

    def _argument(self, argument: Any) -> int:
        if isinstance(argument, list | tuple):
            return self._list([self._argument(each) for each in argument])
        return (
            self.value_of[argument]
            if fx_nodes.is_node(argument) and argument in self.value_of
            else self._literal(argument)
        )

    def _emit(self, instruction: StoredInstruction) -> None:
        self.method.instructions.append(instruction)
        self.found.node_positions.append(self.position)

    def _call(self, node: Any) -> int:
        name = fx_nodes.target_name(node)
        if name == "getitem":
            results, position = node.args
            return self.method.expand([self.value_of[results]])[int(position)]
        if name == "alloc":
            return self._result(node.meta.get("spec"))
        if fx_nodes.is_view(node):
            return self._view(node)
        if name == fx_nodes.DELEGATE:
            return self._delegate(node)
        operator = fx_nodes.operator(node)
        args = [self._argument(each) for each in (fx_nodes.arguments(node) if operator else node.all_input_nodes)]
        outs = [self._argument(each) for each in fx_nodes.out_arguments(node)] if operator else []
        if operator and operators.is_in_place(operator) and args:
            result = args[0]
        elif outs:
            result = outs[0] if len(outs) == 1 else self._list(outs)
        else:
            result = self._result(node.meta.get("spec"))
        scratch = tuple(self.value_of[each] for each in fx_nodes.scratch(node)) if operator else ()
        self._emit(StoredInstruction("kernel", operator or name, [*args, result], scratch=scratch))
        return result

    def _view(self, node: Any) -> int:
        spec, base = node.meta["spec"], self.value_of[node.args[0]]
        view = self._result(spec)
        if spec.is_static_shape_tensor and (id(fx_nodes.placed_spec(spec)) in self.planned or spec.const):
            self.method.view_bases[view] = base
        else:
            del self.found.specs[view]
            self._emit(StoredInstruction("kernel", operators.VIEW, [base, self._argument(node.args[1]), view]))
        return view

    def _delegate(self, node: Any) -> int:
        [lowered] = fx_nodes.attributes(node)
        inputs = [self._argument(each) for each in node.args[1:]]
        outputs = [self._result(spec) for spec in fx_nodes.specs(node)]
        delegate = Delegate(lowered.backend_id)
        operator = f"delegate:{delegate.backend}"
        self._emit(StoredInstruction("delegate", operator, inputs + outputs, None, delegate, output_count=len(outputs)))
        return self._list(outputs)
