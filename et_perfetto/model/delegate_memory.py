"""What a backend predicts of one delegate's memory. Sizes are as requested, without malloc's headers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from .layers import Layer
from .obstacles import Obstacle


class Basis(IntEnum):
    """How far a figure can be trusted. A sum has the highest basis of its parts."""

    EXACT = 0
    MODELLED = 1
    AT_LEAST = 2
    UNKNOWN = 3

    @property
    def label(self) -> str:
        """As the reports spell it."""
        return self.name.lower().replace("_", " ")


class Figure(NamedTuple):
    """A number of bytes, None if it is unknown. `cause` is a phrase that says why its basis is low."""

    size: int | None
    basis: Basis
    cause: str | None = None


NOTHING = Figure(0, Basis.EXACT)


def total(figures: Iterable[Figure], combine: Callable[[list[int]], int] = sum) -> Figure:
    """Their sum, or with `max` the largest. An unknown one makes the result a lower bound."""
    listed = list(figures)
    if not listed:
        return NOTHING
    sizes = [each.size for each in listed if each.size is not None]
    weakest = max(listed, key=lambda each: each.basis)
    if not any(sizes) and len(sizes) < len(listed):
        return Figure(None, Basis.UNKNOWN, weakest.cause)
    return Figure(combine(sizes), min(weakest.basis, Basis.AT_LEAST), weakest.cause)


class WorkspaceTensor(NamedTuple):
    """One allocation in a delegate's workspace, with its aliases. It is live from `first_layer` to `last_layer`."""

    offset: int
    size: int
    first_layer: int
    last_layer: int
    # Without these two, it is the scratch of one layer.
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    # It is computed from an argument of the call whose shape is an upper bound.
    dynamic: bool = False


class PackedWeights(NamedTuple):
    """One layer's weights in the backend's own layout. With a weight cache, those with one `cache_key` exist once."""

    size: int
    cache_key: str | None = None
    # The cache's record of them, which is not in the delegate's `overhead`. 0 if they lie outside any cache.
    entry_bytes: int = 0


class NamedWeights(NamedTuple):
    """Named data that the delegate loads, from the program or from a .ptd. The blob may not give its size."""

    key: str
    size: int | None
    # Whether the delegate still points into it after loading.
    kept: bool


@dataclass
class DelegateMemory:
    """The defaults are those of a delegate that takes nothing."""

    # Activations and scratch, which it keeps between runs.
    workspace: Figure = NOTHING
    # Whether this backend's delegates can take turns in one workspace.
    can_share_workspace: bool = False
    # What it runs, and what those layers keep in the workspace.
    layers: list[Layer] = field(default_factory=list)
    workspace_tensors: list[WorkspaceTensor] = field(default_factory=list)
    # Without a weight cache. `packed_weights` lists the same bytes, if the backend has a cache.
    packed: Figure = NOTHING
    packed_weights: list[PackedWeights] = field(default_factory=list)
    # Indirection tables.
    tables: Figure = NOTHING
    # Descriptors, and everything else that it keeps on the heap.
    overhead: Figure = NOTHING
    # What a call takes from the temp allocator.
    temp: Figure = NOTHING
    # What a call needs in a second, faster memory.
    fast_scratch: Figure = NOTHING
    # What the backend itself takes from the method allocator.
    method_allocator: Figure = NOTHING
    named_weights: list[NamedWeights] = field(default_factory=list)
    # Whether it still points into its blob after loading, and whether it writes there.
    keeps_blob: bool = False
    writes_blob: bool = False
    # What it holds only while it loads, besides its blob and its named weights.
    load_only_bytes: int = 0
    # The same, by kind of work that only the first delegate in a process does.
    first_load_bytes: dict[str, int] = field(default_factory=dict)
    # What it holds only while its first run plans its workspace.
    first_run_only_bytes: int = 0
    # What the backend keeps once in a process, as much as the delegate that needs the most.
    once_bytes: int = 0
    # What it was compiled for, like `ethos-u55-128, Shared_Sram`.
    built_for: str | None = None
    # What would keep it from loading or running under the same assumptions.
    obstacles: list[Obstacle] = field(default_factory=list)

    def as_lower_bound(self, cause: str) -> "DelegateMemory":
        """For a blob with a part that this version does not know, which may add to any of these."""

        def lowered(figure: Figure) -> Figure:
            return figure if figure.basis > Basis.AT_LEAST else Figure(figure.size, Basis.AT_LEAST, cause)

        return replace(
            self,
            workspace=lowered(self.workspace),
            packed=lowered(self.packed),
            tables=lowered(self.tables),
            overhead=lowered(self.overhead),
        )


# By method and step.
DelegateMemories = dict[str, dict[int, DelegateMemory]]
