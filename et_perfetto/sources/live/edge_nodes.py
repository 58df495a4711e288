"""Describes the nodes of a live graph as a record would hold them."""

from collections.abc import Sequence
from typing import Any

from ...model.operators import short_name
from ...model.record import Argument, EdgeNode, passes_parameter_on
from ...text import storable
from . import fx_nodes


def owned_names(exported: Any) -> dict[str, str]:
    """By placeholder, the full names of parameters, buffers and lifted constants."""
    signature = exported.graph_signature
    return {
        **signature.inputs_to_parameters,
        **signature.inputs_to_buffers,
        **signature.inputs_to_lifted_tensor_constants,
    }


def calls_of(exported: Any) -> list[EdgeNode]:
    """The operator calls at the top level of an ExportedProgram."""
    reader = NodeReader(exported)
    return [reader.call(node) for node in exported.graph.nodes if fx_nodes.operator(node)]


def describe(node: Any) -> Argument:
    """The shape and the type of a node's first result."""
    result = node.meta.get("val")
    first = result[0] if isinstance(result, list | tuple) and result else result
    if not hasattr(first, "shape"):
        return Argument()
    shape = tuple(size if isinstance(size, int) else None for size in first.shape)
    return Argument(shape, str(first.dtype).removeprefix("torch."))


class NodeReader:
    """Follows the parameters of one ExportedProgram to the nodes that take them."""

    def __init__(self, exported: Any) -> None:
        # From a subgraph's placeholder to the node that is passed for it.
        self.passed_for: dict[Any, Any] = {}
        names = owned_names(exported)
        self._tensors: dict[Any, Argument] = {}
        for node in fx_nodes.placeholders(exported.graph):
            if node.name in names:
                tensor = describe(node)
                self._tensors[node] = tensor._replace(
                    parameter=storable(names[node.name]), parameter_dtype=tensor.dtype
                )

    def call(self, node: Any) -> EdgeNode:
        """An operator call, without the arguments that an out variant writes to."""
        handle = node.meta.get("debug_handle")
        return EdgeNode(
            _operator(node),
            fx_nodes.origin(node),
            handle if isinstance(handle, int) else None,
            describe(node).shape,
            self._arguments(node),
        )

    def tensors_among(self, arguments: Sequence[Any]) -> tuple[Argument, ...]:
        """In order, with each list replaced by its items."""
        flat = [item for each in arguments for item in (each if isinstance(each, list | tuple) else [each])]
        tensors = (self._tensor(each) for each in flat if fx_nodes.is_node(each))
        return tuple(tensor for tensor in tensors if tensor.shape is not None)

    def _arguments(self, node: Any) -> tuple[Argument, ...]:
        if fx_nodes.is_view(node):
            return self.tensors_among(node.args[:1])
        declared = zip(fx_nodes.arguments(node), node.target._schema.arguments, strict=True)
        return self.tensors_among([each for each, about in declared if not about.is_out])

    def _tensor(self, node: Any) -> Argument:
        """Goes up to a tensor that is known or computed, and then down again. A long chain would overflow the stack."""
        chain = []
        while node not in self._tensors:
            if node in self.passed_for:
                node = self.passed_for[node]
            elif passes_parameter_on(_operator(node)) and node.args and fx_nodes.is_node(node.args[0]):
                chain.append(node)
                node = node.args[0]
            else:
                self._tensors[node] = describe(node)
        for each in reversed(chain):
            self._tensors[each] = describe(each).made_by(_operator(each), self._arguments(each))
        return self._tensors[chain[0] if chain else node]


def _operator(node: Any) -> str:
    return "view_copy" if fx_nodes.is_view(node) else short_name(fx_nodes.operator(node) or "")
