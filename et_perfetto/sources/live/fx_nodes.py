"""What the live adapters ask of a torch.fx node."""

from typing import Any

from ...model.origin import Origin
from ...text import storable
from ..stacks import origin_of


def origin(node: Any) -> Origin:
    modules = list((node.meta.get("nn_module_stack") or {}).values())
    module = storable(modules[-1][0]) if modules else None
    return origin_of(storable(node.meta.get("stack_trace") or ""), storable(node.name), module)


def operator(node: Any) -> str | None:
    """Spelled as in a .pte; None for a node that is no operator call."""
    schema = getattr(node.target, "_schema", None) if node.op == "call_function" else None
    if schema is None:
        return None
    return f"{schema.name}.{schema.overload_name}" if schema.overload_name else str(schema.name)


def target_name(node: Any) -> str:
    return str(getattr(node.target, "__name__", "")) if node.op == "call_function" else ""


def attributes(node: Any) -> list[Any]:
    """The subgraphs of a cond, map or scan, or the lowered module of a delegate call."""
    owner = node.graph.owning_module
    return [getattr(owner, argument.target) for argument in node.args if getattr(argument, "op", None) == "get_attr"]
