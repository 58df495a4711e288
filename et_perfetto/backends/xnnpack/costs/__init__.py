"""What one layer costs on one target: the kernels that XNNPACK picks, and what they allocate."""

from collections.abc import Callable

from ....model.assumptions import Assumptions, Target
from ..graph import Node, Operator
from . import convolutions, descriptors, matrices, pools
from .descriptors import runtime_overhead
from .kernels import KernelFamily
from .matrices import dynamic_input_type
from .record import LayerCost, NotModelled, allocation_alignment
from .tiles import CPUS, has_kernel

__all__ = [
    "LayerCost",
    "allocation_alignment",
    "dynamic_input_type",
    "has_fp16_arithmetic",
    "layer_cost",
    "runtime_overhead",
]

_Rule = Callable[[Node, Assumptions], LayerCost]

_WEIGHTED_RULES: dict[Operator, _Rule] = {
    Operator.FULLY_CONNECTED: matrices.fully_connected_cost,
    Operator.BATCH_MATRIX_MULTIPLY: matrices.matrix_product_cost,
    Operator.CONVOLUTION: convolutions.convolution_cost,
    Operator.DEPTHWISE_CONVOLUTION: convolutions.convolution_cost,
    Operator.DECONVOLUTION: convolutions.deconvolution_cost,
}
# The other operators allocate nothing but their descriptors.
_RULES: dict[Operator, _Rule] = {
    **_WEIGHTED_RULES,
    Operator.ARGMAX_POOLING: pools.argmax_pool_cost,
    Operator.AVERAGE_POOLING: pools.average_pool_cost,
    Operator.CONVERT: matrices.convert_cost,
    Operator.MAX_POOLING: pools.max_pool_cost,
    Operator.MEAN: pools.mean_cost,
    Operator.MEAN_SQUARED: pools.mean_cost,
    Operator.RESIZE_BILINEAR: pools.resize_cost,
}


def layer_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """The cost of a rewritten layer, whose shapes are consistent and whose window has no zeros.

    A 1x1 convolution arrives as a fully connected layer with its 4-D filter. A layer with `packs_input_to` has a
    float first input. A filter or a right side without `constant` is packed at each run.
    """
    if assumptions.target not in CPUS:
        return _lower_bound(layer, f"XNNPACK's kernels for {assumptions.target.value}")
    if layer.operator is Operator.ATTENTION:
        return _lower_bound(layer, "an attention node")
    if layer.operator not in _RULES:
        return LayerCost(overhead=descriptors.unweighted(layer))
    try:
        return _RULES[layer.operator](layer, assumptions)
    except NotModelled as form:
        return _lower_bound(layer, str(form))


def has_fp16_arithmetic(target: Target) -> bool:
    """Whether XNNPACK has fp16 kernels there."""
    return has_kernel(KernelFamily.FP16, target)


def _lower_bound(layer: Node, cause: str) -> LayerCost:
    """Packing never shrinks a filter, except that fp32 weights become fp16 for an fp16 layer."""
    if layer.operator not in _WEIGHTED_RULES or not layer.inputs[1].constant:
        return LayerCost(unknown=cause)
    weights = layer.inputs[1]
    bits = min(weights.dtype.bits, layer.outputs[0].dtype.bits)
    return LayerCost(packed=weights.elements * bits // 8, unknown=cause)
