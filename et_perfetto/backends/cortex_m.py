"""The answers of the Cortex-M kernels, which wrap CMSIS-NN."""

from collections.abc import Callable

from ..model import overlap_rules as rules
from ..model import work
from ..model.assumptions import Target
from ..model.kernels import Fact, Overwrite
from ..model.operators import without_overload
from ..model.program import StoredInstruction, StoredMethod, TensorValue, Vouched
from .backend import Backend

_NAMESPACE = "cortex_m::"

# The kernels that only compute their results, and have never taken scratch.
PURE = frozenset(
    f"{_NAMESPACE}{name}.out"
    for name in (
        *("dequantize_per_tensor", "maximum", "minimum", "pad", "quantize_per_tensor", "quantized_activation"),
        *("quantized_add", "quantized_div", "quantized_max_pool2d", "quantized_mul", "softmax", "transpose"),
        "quantized_max_pool2d_nhwc",
    )
)
# These take scratch, or did in some release. With any other number of arguments beside the scratch that was
# recognized, one of them may be a buffer that the kernel writes.
ARGUMENT_COUNTS = {
    "cortex_m::quantized_avg_pool2d.out": 10,
    "cortex_m::quantized_avg_pool2d_nhwc.out": 10,
    "cortex_m::quantized_batch_matmul.out": 9,
    "cortex_m::quantized_conv2d.out": 14,
    "cortex_m::quantized_conv2d_nhwc.out": 14,
    "cortex_m::quantized_depthwise_conv2d.out": 15,
    "cortex_m::quantized_depthwise_conv2d_nhwc.out": 15,
    "cortex_m::quantized_linear.out": 13,
    "cortex_m::quantized_transpose_conv2d.out": 15,
    "cortex_m::quantized_transpose_conv2d_nhwc.out": 15,
}
# Without a scratch argument, these ask the temp allocator for as much as CMSIS-NN wants on that core.
_NEED_A_BUFFER = frozenset(
    f"{_NAMESPACE}quantized_{name}" for name in ("batch_matmul", "conv2d", "depthwise_conv2d", "transpose_conv2d")
)
# Filters are stored as [out, height, width, in], and depthwise ones as [1, height, width, out].
_MACS: dict[str, work.Rule] = {
    "quantized_batch_matmul": work.product(0),
    "quantized_linear": work.product(0),
    "quantized_conv2d": lambda call: work.filtering(call.result, call.shapes[1], 0),
    "quantized_depthwise_conv2d": lambda call: work.filtering(call.result, call.shapes[1], 3),
    "quantized_transpose_conv2d": lambda call: work.filtering(call.shapes[0], call.shapes[1], 3),
}


def _fact(verdict: Overwrite, rule: Callable[[rules.Overlap], bool], name: str, *positions: int) -> Fact:
    source = f"backends/cortex_m/ops/op_{name}.cpp"
    return Fact(verdict, rule, {f"{_NAMESPACE}{name}.out": positions}, source, ("cortex_m",))


# Add, mul, softmax and transpose call CMSIS-NN, whose scalar, DSP and Helium paths were read as well.
FACTS = (
    _fact(Overwrite.SAFE, rules.same_elements, "quantized_add", 0, 4),
    _fact(Overwrite.SAFE, rules.same_elements, "quantized_mul", 0, 2),
    _fact(Overwrite.SAFE, rules.same_elements, "quantized_div", 0, 2),
    _fact(Overwrite.SAFE, rules.same_elements, "quantized_activation", 0),
    _fact(Overwrite.SAFE, rules.same_contiguous_elements, "softmax", 0),
    _fact(Overwrite.SAFE, rules.narrows_to_bytes, "quantize_per_tensor", 0),
    _fact(Overwrite.UNSAFE, rules.runs_ahead, "dequantize_per_tensor", 0),
    _fact(Overwrite.UNSAFE, rules.permutes, "transpose", 0),
)


class CortexM(Backend):
    """Its kernels take their scratch as arguments, planned in the arena."""

    # Vendors' forks add a suffix to the namespace.
    kernel_prefixes = ("cortex_m",)
    usual_target = Target.CORTEX_M
    how_to_lower = "Quantize it to int8, and lower it to the Cortex-M kernels or to the board's accelerator"

    def describe_kernel(self, instruction: StoredInstruction, method: StoredMethod) -> None:
        # The first argument is the data, and the last two are the result.
        between = instruction.args[1:-2]
        instruction.scratch = tuple(index for index in between if _is_scratch(method.tensors.get(index)))
        instruction.vouched = vouched_for(instruction)

    def rule_for_macs(self, name: str) -> work.Rule | None:
        own = name.removeprefix(_NAMESPACE).removesuffix("_nhwc")
        is_known = f"{_NAMESPACE}{own}.out" in PURE | ARGUMENT_COUNTS.keys()
        return _MACS.get(own, work.none) if name.startswith(_NAMESPACE) and is_known else None

    def accelerates(self, operator: str) -> bool:
        return operator.startswith(_NAMESPACE) and "quantize_per_" not in operator


def vouched_for(call: StoredInstruction) -> Vouched:
    """Its scratch must be marked. Nothing is known of a fork's kernels."""
    operator, others = call.operator, len(call.args) - len(call.scratch)
    lacks_buffer = without_overload(operator) in _NEED_A_BUFFER and not call.scratch
    return Vouched(
        is_pure=ARGUMENT_COUNTS.get(operator) == others or (operator in PURE and not call.scratch),
        takes_no_temp=operator.startswith(_NAMESPACE) and not lacks_buffer,
        overwrites=tuple(fact for fact in FACTS if operator in fact.kernels),
    )


def _is_scratch(tensor: TensorValue | None) -> bool:
    """Its position has changed between releases, but no other argument is a planned run of plain bytes."""
    if tensor is None or tensor.mem_id is None or tensor.has_data:
        return False
    return tensor.dtype == "uint8" and len(tensor.shape) == 1
