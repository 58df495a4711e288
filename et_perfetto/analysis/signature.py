"""What a method takes and returns."""

import json
from collections.abc import Iterator
from typing import Any

from ..model.program import StoredMethod
from ..model.signature import Direction, Parameter
from ..text import storable

_OTHER_VALUES = {bool: "bool", int: "int", float: "float", str: "str", tuple: "list", type(None): "None"}


def of_method(method: StoredMethod) -> list[Parameter]:
    """Its inputs, then its outputs."""
    return [
        *_parameters(method, "input", method.inputs, method.input_structure),
        *_parameters(method, "output", method.outputs, method.output_structure),
    ]


def _parameters(method: StoredMethod, direction: Direction, values: list[int], structure: str) -> Iterator[Parameter]:
    keys = _keys(structure)
    # Before the model's own results, a method returns each input that it changed.
    keys = [""] * (len(values) - len(keys)) + keys if len(keys) <= len(values) else [""] * len(values)
    for position, (index, key) in enumerate(zip(values, keys, strict=True)):
        name = key or f"{direction}_{position}"
        if tensor := method.tensors.get(index):
            yield Parameter(direction, position, name, tensor.dtype, tensor.shape, tensor.dynamic, tensor.dim_order)
        else:
            kind = "list" if index in method.lists else _OTHER_VALUES[type(method.literals.get(index))]
            yield Parameter(direction, position, name, kind)


def _keys(structure: str) -> list[str]:
    """For each leaf of PyTorch's tree of arguments or results, the keywords and dictionary keys that lead to it."""
    try:
        return [storable(".".join(path)) for path in _paths(json.loads(structure)[1], ())]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []


def _paths(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if node["type"] is None:
        yield path
        return
    children = node["children_spec"]
    context = json.loads(node["context"]) if isinstance(node["context"], str) and node["context"][:1] == "[" else None
    has_keys = isinstance(context, list) and len(context) == len(children) and node["type"] != "builtins.tuple"
    for position, child in enumerate(children):
        # Positions are part of a name only below a key.
        step = (str(context[position]),) if context and has_keys else (str(position),) if path else ()
        yield from _paths(child, path + step)
