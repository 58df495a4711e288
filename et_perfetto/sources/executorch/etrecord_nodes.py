"""Reads the nodes of one of an ETRecord's graphs, and follows its parameters to the nodes that take them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...model.record import Argument, EdgeNode, RecordGraph
from ...text import storable
from ..stacks import origin_of

# Up to the next comma that is outside brackets.
_MODULE_FIELD = re.compile(r"((?:\[[^\[\]]*\]|\([^()]*\)|[^,])*),")
# The numbers of later types differ between releases.
_DTYPES = {
    1: "uint8",
    2: "int8",
    3: "int16",
    4: "int32",
    5: "int64",
    6: "float16",
    7: "float32",
    8: "float64",
    12: "bool",
    13: "bfloat16",
}
# The kinds of input that the model owns, and where each has its full name.
_NAME_FIELDS = {"parameter": "parameter_name", "buffer": "buffer_name", "tensor_constant": "tensor_constant_name"}


def read(module: Any, record: RecordGraph) -> None:
    """Adds the nodes of a graph module, and those of its subgraphs."""
    owned = {}
    for spec in module["signature"].get("input_specs", ()):
        for kind in spec.keys() & _NAME_FIELDS.keys():
            name = spec[kind]["arg"]["name"]
            tensor = describe(module["graph"], name)
            owned[name] = tensor._replace(
                parameter=storable(spec[kind][_NAME_FIELDS[kind]]), parameter_dtype=tensor.dtype
            )
    _read_graph(module["graph"], owned, record)


def describe(graph: Any, name: str | None) -> Argument:
    """A tensor's shape and type, as far as the graph has them."""
    if not (described := graph.get("tensor_values", {}).get(name)):
        return Argument()
    sizes = (size.get("as_int") for size in described["sizes"])
    return Argument(tuple(None if size is None else int(size) for size in sizes), _DTYPES.get(described.get("dtype")))


def _read_graph(graph: Any, tensors: dict[str, Argument], record: RecordGraph) -> None:
    """`tensors` starts with the graph's inputs that are parameters. Each graph has names of its own."""

    def tensors_in(argument: Any) -> list[Argument]:
        return [tensors.get(name) or describe(graph, name) for name in _tensor_names(argument)]

    for node in graph["nodes"]:
        operator, metadata = _operator(node["target"]), node["metadata"]
        arguments = tuple(tensor for each in node["inputs"] for tensor in tensors_in(each["arg"]))
        result = Argument()
        if name := next((name for output in node["outputs"] for name in _tensor_names(output)), None):
            result = tensors[name] = describe(graph, name).made_by(operator, arguments)
        if str(metadata.get("debug_handle")).isdigit():
            stack = storable(metadata.get("stack_trace") or "")
            origin = origin_of(stack, _node_name(node), _module_path(metadata.get("nn_module_stack")))
            handle = int(metadata["debug_handle"])
            record.nodes.setdefault(handle, []).append(EdgeNode(operator, origin, handle, result.shape, arguments))
        for each in node["inputs"]:
            if subgraph := each["arg"].get("as_graph"):
                passed = _passed_to(subgraph["graph"], tensors_in(node["inputs"][-1]["arg"]))
                _read_graph(subgraph["graph"], passed, record)


def _passed_to(subgraph: Any, operands: Sequence[Argument]) -> dict[str, Argument]:
    """The last argument of a cond, a map or a scan lists the last inputs of its subgraphs."""
    names = [name for each in subgraph.get("inputs", ()) for name in _tensor_names(each)]
    return dict(zip(reversed(names), reversed(operands), strict=False))


def _tensor_names(argument: Any) -> Iterator[str]:
    if tensor := argument.get("as_tensor"):
        yield tensor if isinstance(tensor, str) else tensor["name"]
    for tensor in argument.get("as_tensors", ()):
        yield tensor["name"]
    for optional in argument.get("as_optional_tensors", ()):
        yield from _tensor_names(optional)


def _node_name(node: Any) -> str | None:
    """A node that is stored without a name goes by its first tensor's."""
    tensor_names = (output["as_tensor"]["name"] for output in node["outputs"] if "as_tensor" in output)
    name = node.get("name") or next(tensor_names, None)
    return name and storable(name)


def _operator(target: str) -> str:
    """`torch.ops.aten._softmax.default` is `softmax`."""
    without_overload, *_ = target.rsplit(".", 1)
    *_, name = without_overload.split(".")
    return storable(name.strip("_"))


def _module_path(stack: str | None) -> str | None:
    """The path in the last of the `key,path,class` entries."""
    *_, innermost = (stack or "").split(";")
    match _MODULE_FIELD.findall(innermost + ","):
        case [_key, path, _class, *_]:
            return storable(path)
    return None
