"""What the live adapters ask of a torch.fx node."""

from typing import Any

from ...model.origin import Origin
from ...model.program import TensorValue
from ...text import storable
from ..stacks import origin_of

DELEGATE = "executorch_call_delegate"
CONTROL_FLOW = ("cond", "map_impl", "scan")


def is_node(argument: object) -> bool:
    """Whether an argument is a node, and not a literal."""
    return hasattr(argument, "all_input_nodes")


def origin(node: Any) -> Origin:
    """Its name, module and source line."""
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
    """Like `getitem`, `alloc` or `cond`; empty for a node that calls nothing."""
    return str(getattr(node.target, "__name__", "")) if node.op == "call_function" else ""


def attributes(node: Any) -> list[Any]:
    """The subgraphs of a cond, map or scan, or the lowered module of a delegate call."""
    owner = node.graph.owning_module
    return [getattr(owner, argument.target) for argument in node.args if getattr(argument, "op", None) == "get_attr"]


def placeholders(graph: Any) -> list[Any]:
    """A graph's arguments, in order."""
    return [node for node in graph.nodes if node.op == "placeholder"]


def specs(node: Any) -> list[Any]:
    """The TensorSpec of each result. A result that is no tensor has something else."""
    found = node.meta.get("spec")
    return list(found) if isinstance(found, list | tuple) else [found]


def placed_spec(spec: Any) -> Any:
    """The spec that holds this one's place. A view's spec reads and writes that of its base."""
    while type(spec).__name__ == "_ViewSpec":
        spec = spec._base
    return spec


def arguments(node: Any) -> list[Any]:
    """An operator's arguments in the order of its schema, as a .pte lists them."""
    listed = []
    for position, declared in enumerate(node.target._schema.arguments):
        if declared.name in node.kwargs:
            listed.append(node.kwargs[declared.name])
        elif position < len(node.args) and not declared.kwarg_only:
            listed.append(node.args[position])
        else:
            listed.append(declared.default_value)
    return listed


def out_arguments(node: Any) -> list[Any]:
    """The arguments that an out variant writes its results to."""
    declared = node.target._schema.arguments
    return [each for each, about in zip(arguments(node), declared, strict=True) if about.is_out and each is not None]


def tensor_value(spec: Any) -> TensorValue:
    """A TensorSpec without its place. One with no upper bound has no size."""
    is_bounded = all(isinstance(size, int) for size in spec.shape)
    return TensorValue(
        dtype=str(spec.dtype).removeprefix("torch."),
        shape=tuple(spec.shape) if is_bounded else (),
        size=spec.nbytes() if is_bounded else 0,
        dynamic=not spec.is_static_shape_tensor,
        dim_order=tuple(spec.dim_order),
    )


def scratch(node: Any) -> list[Any]:
    """The arguments of an operator that are fresh buffers, other than its results."""
    declared = node.target._schema.arguments
    inputs = [argument for argument, about in zip(arguments(node), declared, strict=True) if not about.is_out]
    return [each for each in inputs if is_node(each) and target_name(each) == "alloc" and len(each.users) == 1]


def is_view(node: Any) -> bool:
    """Whether it is ExecuTorch's own view, which copies nothing."""
    return target_name(node) == "view"


def is_static_view(node: Any) -> bool:
    """Whether a view of a planned graph becomes a value with no instruction."""
    spec = node.meta["spec"]
    has_place = spec.mem_id is not None and spec.mem_offset is not None
    return bool(spec.is_static_shape_tensor and (has_place or (spec.const and spec.storage is not None)))
