"""What one layer costs on one target: the kernels that XNNPACK picks, and what they allocate."""

from typing import NamedTuple

from ....model.assumptions import Assumptions, Target
from ..graph import Datatype, Graph, Node, Operator


class LayerCost(NamedTuple):
    """Bytes, as requested."""

    # Its weights in the kernel's layout, rounded as they are allocated.
    packed: int = 0
    # What it needs in the workspace while it runs, before the planner rounds it.
    scratch: int = 0
    # Indirection tables.
    tables: int = 0
    # Its operator's descriptors, zero buffers and the like.
    overhead: int = 0
    # What creating it allocates and frees again, like scales or converted weights.
    load_only: int = 0
    # What the weight cache compares besides the filter's and the bias's names. None if the layer bypasses the cache.
    cache_seed: str | None = None
    # A phrase, if the layer has a form that is not modelled. The figures are then lower bounds.
    unknown: str | None = None


_WEIGHTED = (Operator.FULLY_CONNECTED, Operator.CONVOLUTION, Operator.DEPTHWISE_CONVOLUTION, Operator.DECONVOLUTION)


def layer_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """The cost of a rewritten layer, whose shapes are consistent and whose window has no zeros.

    A 1x1 convolution arrives as a fully connected layer with its 4-D filter. A layer with `packs_input_to` has a
    float first input. A filter or a right side without `constant` is packed at each run.
    """
    if layer.operator in _WEIGHTED:
        return LayerCost(packed=sum(value.size for value in layer.inputs[1:]), cache_seed="")
    return LayerCost()


def runtime_overhead(graph: Graph, value_slots: int, node_slots: int, assumptions: Assumptions) -> int:
    """The heap that a delegate keeps besides its layers' own: XNNPACK's runtime and ExecuTorch's executor.

    The slots are the subgraph's `num_values` and `num_nodes` when the runtime is created, dead ones included.
    """
    return 0


def dynamic_input_type(layer: Node, target: Target) -> Datatype:
    """What the target's kernel wants of a layer's dynamically quantized input: QDINT8, QDUINT8 or QPINT8.

    The layer is a fully connected one, a convolution, a deconvolution or a matrix product, whose first input is
    still QDINT8.
    """
    return Datatype.QDINT8


def has_fp16_arithmetic(target: Target) -> bool:
    """Whether XNNPACK has fp16 kernels there."""
    return target is not Target.ARM64_A53


def allocation_alignment(target: Target) -> int:
    """XNN_ALLOCATION_ALIGNMENT."""
    return 64 if target is Target.X86_AVX2 else 16
