"""The costs of layers that combine pixels without weights: pools, means and resizes."""

from ....model.assumptions import Assumptions
from ....units import divide_up
from ..graph import EXTRA_BYTES, Datatype, Node
from . import descriptors
from .record import LayerCost
from .windows import POINTER_BYTES, image_of, pointers_per_row, taps_of, window_of

_ACCUMULATOR_BYTES = 4


def max_pool_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """It has a table for every output row, and room to read past the last window."""
    window, output = window_of(layer), image_of(layer.outputs[0])
    pointers = output.height * pointers_per_row(window, output.width) + taps_of(window) - 1
    return LayerCost(tables=pointers * POINTER_BYTES, overhead=descriptors.unweighted(layer))


def argmax_pool_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """Its windows do not overlap, so each has its own pointers."""
    pointers = image_of(layer.outputs[0]).pixels * taps_of(window_of(layer))
    return LayerCost(tables=pointers * POINTER_BYTES, overhead=descriptors.unweighted(layer))


def average_pool_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """The rows that touch no padding share one table. With padding, each output pixel has its own divisor."""
    window, output = window_of(layer), image_of(layer.outputs[0])
    (top, _, bottom, _), (stride, _) = window.padding, window.stride
    rows = divide_up(top, stride) + 1 + divide_up(bottom, stride)
    pointers = rows * pointers_per_row(window, output.width) + taps_of(window) - 1
    divisor_bytes = output.pixels * output.element_bytes if any(window.padding) else 0
    zero_bytes = output.channels * output.element_bytes + EXTRA_BYTES
    return LayerCost(
        tables=pointers * POINTER_BYTES + divisor_bytes + zero_bytes, overhead=descriptors.unweighted(layer)
    )


def mean_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """A mean over an image. Unless it is fp32, it adds up in the scratch, where the sums are wider than its output."""
    source, output = layer.inputs[0], layer.outputs[0]
    scratch = 0 if source.dtype is Datatype.FP32 else output.elements * _ACCUMULATOR_BYTES + EXTRA_BYTES
    channels = source.shape[-1] if source.shape else 1
    zero_bytes = channels * source.dtype.bits // 8 + EXTRA_BYTES
    return LayerCost(scratch=scratch, tables=zero_bytes, overhead=descriptors.unweighted(layer))


def resize_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """Each output pixel has pointers to its four neighbours, and two weights of at least 16 bits."""
    output = image_of(layer.outputs[0])
    pixel_bytes = 4 * POINTER_BYTES + 2 * max(output.element_bytes, 2)
    return LayerCost(tables=output.pixels * pixel_bytes, overhead=descriptors.unweighted(layer))
