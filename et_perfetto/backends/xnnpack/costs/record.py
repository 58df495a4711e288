"""What a layer costs, and how XNNPACK aligns it."""

from typing import NamedTuple

from ....model.assumptions import Target
from ....units import align


class Fingerprint(NamedTuple):
    """A made-up layer that XNNPACK packs and frees again, before a process's first real layer of that `kind`."""

    kind: str
    size: int


class LayerCost(NamedTuple):
    """Bytes, as requested."""

    # Its weights in the kernel's layout, rounded as they are allocated.
    packed: int = 0
    # What it needs in the workspace while it runs, before the planner rounds it.
    scratch: int = 0
    # Indirection tables, and whatever else it allocates once it knows its input's shape.
    tables: int = 0
    # Its operator's descriptors, zero buffers and the like.
    overhead: int = 0
    # What creating it allocates and frees again, like scales or converted weights.
    load_only: int = 0
    fingerprint: Fingerprint | None = None
    # What the weight cache compares besides the filter's and the bias's names. None if the layer bypasses the cache.
    cache_seed: str | None = None
    # A phrase, if the layer has a form that is not modelled. The figures are then lower bounds.
    unknown: str | None = None


class NotModelled(Exception):
    """No rule covers the layer. The message is a phrase that names its form."""


def allocation_alignment(target: Target) -> int:
    """XNN_ALLOCATION_ALIGNMENT."""
    return 64 if target.is_x86 else 16


def aligned(size: int, target: Target) -> int:
    """`size` as XNNPACK rounds it before it allocates packed weights."""
    return align(size, allocation_alignment(target))
