"""What Vulkan's operators compute and move."""

from math import prod

from ...model import work
from ...model.work import Operands, Rule, Work
from .graph import VulkanCall, VulkanGraph

# In the quantized convolutions, whose weights are stored in padded rows. Their groups are the last argument but one.
_KERNEL_SIZE = 9


def _quantized_convolution(is_transposed: bool) -> Rule:
    def rule(call: Operands) -> int:
        image, other = (call.shapes[0], call.result) if is_transposed else (call.result, call.shapes[0])
        return prod(image) * (other[1] // call.numbers[-2][0]) * prod(call.numbers[_KERNEL_SIZE])

    return rule


_OWN: dict[str, Rule | None] = {
    "conv_with_clamp": work.convolution,
    **dict.fromkeys(("q8ta_conv2d", "q8ta_conv2d_pw", "q8ta_conv2d_dw"), _quantized_convolution(is_transposed=False)),
    "q8ta_conv2d_transposed": _quantized_convolution(is_transposed=True),
    **dict.fromkeys(("linear_qcs4w", "linear_q4gsw", "linear_dq8ca_q4gsw", "linear_q8ta_q8csw"), work.product(0)),
    **dict.fromkeys(("q8ta_linear", "q8ta_linear_gemv"), work.product(0)),
    "sdpa": work.attention(1, 2),
}
# An operator of its own with one of these in its name has some, even if no rule counts them.
_MULTIPLYING = ("conv", "linear", "sdpa", "mm", "attention", "matmul")


def of_call(graph: VulkanGraph, call: VulkanCall) -> Work:
    """Sizes are those on the GPU."""
    shapes = [graph.tensors[index].shape if index in graph.tensors else () for index in call.positional]
    result = next((graph.tensors[index].shape for index in call.results if index in graph.tensors), ())
    operands = Operands(shapes, [graph.numbers.get(index, ()) for index in call.positional], result)
    # A name is like `aten.bmm.default`, but the exporter leaves the namespace off the attention kernels.
    short = call.name.split(".")[-2] if "." in call.name else call.name
    of_a_cache = work.ATTENTION.get(f"llama::{short}")
    if rule := _OWN.get(short) or work.RULES.get(f"aten::{short}") or of_a_cache:
        macs = work.count(rule, operands)
    else:
        macs = None if not call.name.startswith("aten.") and any(word in short for word in _MULTIPLYING) else 0
    read, written = (
        [graph.tensors[each].size for each in set(side) if each in graph.tensors]
        for side in (call.arguments, call.results)
    )
    moved = work.moved_bytes(f"aten::{short}", read, sum(written))
    return Work(macs, moved, is_dynamic=of_a_cache is not None)
