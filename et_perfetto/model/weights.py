"""The data that a program stores, what uses it, and the kernels that it needs."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .program import FilePart


class WeightUse(NamedTuple):
    """An instruction that takes a weight, or one of its layers that does."""

    method: str
    step: int
    # For an argument of the instruction: its value in the stored method.
    value: int | None = None
    layer: int | None = None
    # Among the layer's weights.
    position: int = 0
    is_scales: bool = False


@dataclass(slots=True, eq=False)
class Weight:
    """One stored run of bytes, however many tensors and methods share it."""

    part: str
    stored_name: str
    size: int | None
    # None for a weight inside a delegate's blob.
    file_part: FilePart | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    uses: list[WeightUse] = field(default_factory=list)
    is_unused: bool = False
    # The embedding table whose values it repeats.
    copy_of: "Weight | None" = None
    # These two are debug information.
    name: str | None = None
    module: str | None = None


class Kernel(NamedTuple):
    """An operator that a method needs the runtime to link."""

    operator: str
    calls: int
    # Of the tensors that its calls take and return.
    dtypes: tuple[str, ...]


class Link(NamedTuple):
    """A stock kernel library by its CMake target, a backend, or an operator that needs a kernel of one's own."""

    kind: Literal["library", "backend", "kernel"]
    name: str
