"""An ETRecord as its readers find it: graph nodes, and which instruction each became."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from .origin import Origin, merge

# A dynamic dimension is None.
Shape = tuple[int | None, ...]

_CONVERSIONS = ("quantize_per_", "dequantize_per_", "quantize_affine", "dequantize_affine")
# These give their result all the elements of their first argument.
_REARRANGEMENTS = frozenset(
    {
        "alias_copy",
        "clone",
        "clone_dim_order",
        "detach_copy",
        "permute_copy",
        "squeeze_copy",
        "t_copy",
        "to_copy",
        "to_dim_order_copy",
        "transpose_copy",
        "unsqueeze_copy",
        "view_copy",
    }
)


def is_quantization(operator: str) -> bool:
    """Whether a quantizer puts it beside the model's own nodes."""
    return operator.startswith((*_CONVERSIONS, "choose_qparams"))


def passes_parameter_on(operator: str) -> bool:
    """Whether its result is still its first argument, in another type or order."""
    return operator in _REARRANGEMENTS or operator.startswith(_CONVERSIONS)


def shapes_agree(recorded: Shape | None, stored: Shape) -> bool:
    """Whether they are equal as far as the record tells."""
    if recorded is None:
        return True
    return len(recorded) == len(stored) and all(size in (None, own) for size, own in zip(recorded, stored, strict=True))


def sizes_agree(one: Shape | None, other: Shape | None) -> bool:
    """Whether they can have as many elements, which a change of layout keeps."""
    if one is None or other is None or None in one or None in other:
        return True
    return prod(size or 0 for size in one) == prod(size or 0 for size in other)


class Argument(NamedTuple):
    """A tensor as a node takes it, and the parameter, buffer or constant that it is made of, if it is."""

    shape: Shape | None = None
    dtype: str | None = None
    parameter: str | None = None
    parameter_dtype: str | None = None
    # It was dequantized on the way, with the parameter `scales` if those are a tensor.
    is_quantized: bool = False
    scales: str | None = None

    def made_by(self, operator: str, arguments: Sequence["Argument"]) -> "Argument":
        """This tensor, as the result of a node with these arguments."""
        if not (arguments and arguments[0].parameter and passes_parameter_on(operator)):
            return self
        result = arguments[0]._replace(shape=self.shape, dtype=self.dtype)
        if not operator.startswith("dequantize_"):
            return result
        return result._replace(is_quantized=True, scales=arguments[1].parameter if len(arguments) > 1 else None)


class EdgeNode(NamedTuple):
    """An operator call in the edge graph, before lowering."""

    # Without namespace or overload, as `short_name` gives it.
    operator: str
    origin: Origin
    handle: int | None = None
    # Of its first result.
    shape: Shape | None = None
    # The tensors that it takes, in order, with each list replaced by its items.
    arguments: tuple[Argument, ...] = ()


class StateBuffer(NamedTuple):
    """A buffer that the method mutates, under its name in the model."""

    name: str
    shape: tuple[int, ...] | None


def order_id(original_steps: Sequence[int]) -> int:
    """Tells one order of a method's instructions from another: the CRC-32 of the steps, joined by commas."""
    return zlib.crc32(",".join(map(str, original_steps)).encode())


@dataclass
class RecordGraph:
    """One method of a record. Debug handles tie its instructions to its nodes."""

    # By handle. Decomposed operators share one.
    nodes: dict[int, list[EdgeNode]] = field(default_factory=dict)
    # By step.
    handles: dict[int, list[int]] = field(default_factory=dict)
    backends: dict[int, str] = field(default_factory=dict)
    # By step, then by the backend's event id as text.
    backend_handles: dict[int, dict[str, list[int]]] = field(default_factory=dict)
    input_names: list[str] = field(default_factory=list)
    # None for what is no tensor.
    input_shapes: list[Shape | None] = field(default_factory=list)
    output_shapes: list[Shape | None] = field(default_factory=list)
    is_only_method: bool = False
    # In the order that the emitter numbers them.
    state: list[StateBuffer] = field(default_factory=list)
    # The `order_id` of the rewritten method whose steps it goes by. None if it goes by the export's.
    order: int | None = None
    # The steps of that method that `optimize` added. Each has the handles of the step that it serves.
    added: frozenset[int] = frozenset()
    # By exported step, all the handles of a delegate call that `optimize` made several.
    partitions: dict[int, list[int]] = field(default_factory=dict)

    def nodes_at(self, step: int) -> list[EdgeNode]:
        """The nodes that an instruction may have come from. The step must be in `handles`."""
        return [node for handle in self.handles[step] for node in self.nodes.get(handle, ())]

    def partition_at(self, step: int) -> list[EdgeNode]:
        """The nodes of a delegate call, each once. A call inside control flow has no handles, and gets them all."""
        return self.nodes_under(self.handles.get(step, self.nodes))

    def nodes_under(self, handles: Iterable[int]) -> list[EdgeNode]:
        """Each once, in the order of the handles."""
        return [node for handle in dict.fromkeys(handles) for node in self.nodes.get(handle, ())]

    def merged_origin(self, handles: list[int]) -> Origin:
        """One origin for all the nodes under these handles."""
        return merge([node.origin for node in self.nodes_under(handles)])
