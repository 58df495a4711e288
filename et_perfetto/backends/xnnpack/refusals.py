"""Why XnnpackPartitioner leaves a call to a kernel, as far as the call shows it.

The conditions are those in backends/xnnpack/partition/config of ExecuTorch 1.6.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...model.operators import without_overload
from ...model.program import StoredInstruction, StoredMethod, TensorValue
from ...model.refusal import Refusal

_MOST_DIMENSIONS = 6
_FLOATS = ("float32", "float16")
# A weight may be dequantized and transposed on its way to a product.
_MOST_STEPS_FROM_A_WEIGHT = 3
_CONVERSION = "dim_order_ops::_to_dim_order_copy.out"
_WEIGHT_POSITIONS = {"aten::addmm.out": 2, "aten::convolution.out": 1, "aten::linear.out": 1, "aten::mm.out": 1}
_TAKEN = {
    *(
        f"aten::{name}.out"
        for name in (
            *("_native_batch_norm_legit_no_training", "_softmax", "abs", "add", "avg_pool2d", "bmm", "cat", "ceil"),
            *("clamp", "clone", "constant_pad_nd", "cos", "div", "elu", "exp", "floor", "gelu", "hardswish"),
            *("hardtanh", "leaky_relu", "log", "max_pool2d_with_indices", "maximum", "mean", "minimum", "mul", "neg"),
            *("permute_copy", "relu", "rsqrt", "sigmoid", "silu", "sin", "sqrt", "sub", "tanh", "unsqueeze_copy"),
            "view_copy",
        )
    ),
    *("aten::max.dim_max", "aten::pow.Tensor_Scalar_out", "aten::slice_copy.Tensor_out"),
    *("aten::upsample_bilinear2d.vec_out", "dim_order_ops::_clone_dim_order.out", _CONVERSION, *_WEIGHT_POSITIONS),
}
# For operators that it lacks.
_REPLACEMENTS = {
    "aten::as_strided_copy": "If it follows a global average pool, write that as x.mean((2, 3), keepdim=True)",
    "aten::erf": "If it is part of a GELU, use torch.nn.GELU",
    "aten::split_with_sizes_copy": "Take each piece as a slice",
    "aten::squeeze_copy": "Use reshape",
    "aten::upsample_nearest2d": "Resize with mode='bilinear', and check the accuracy",
}


def of_calls(method: StoredMethod, steps: Iterable[int]) -> dict[int, Refusal]:
    """By step, for those that have one."""
    makers = {call.args[-1]: call for call in method.instructions if call.kind == "kernel" and call.args}
    found = {step: _of_call(method, method.instructions[step], makers) for step in steps}
    return {step: refusal for step, refusal in found.items() if refusal}


def _of_call(method: StoredMethod, call: StoredInstruction, makers: dict[int, StoredInstruction]) -> Refusal | None:
    if call.kind != "kernel" or not call.operator.startswith(("aten::", "dim_order_ops::")):
        return None
    if call.operator not in _TAKEN:
        name = without_overload(call.operator)
        has_other_form = any(without_overload(each) == name for each in _TAKEN)
        return Refusal(f"XNNPACK has no such {'form of it' if has_other_form else 'operator'}", _REPLACEMENTS.get(name))
    tensors = [method.tensors[index] for index in method.tensors_among(call.args)]
    if call.operator in ("aten::max_pool2d_with_indices.out", "aten::max.dim_max"):
        tensors = tensors[:1]
    if refusal := _of_tensors(call.operator, tensors):
        return refusal
    position = _WEIGHT_POSITIONS.get(call.operator, len(call.args))
    if position < len(call.args) and not _is_stored(method, call.args[position], makers):
        remedy = "Use torch.bmm, which takes two computed operands" if "mm" in call.operator else None
        return Refusal("its weight is computed, and XNNPACK needs a stored one", remedy)
    try:
        return _of_arguments(call.operator, method.arguments_of(call))
    except (TypeError, ValueError, IndexError, AttributeError):
        # A damaged file, or a release whose kernel has other arguments.
        return None


def _of_tensors(operator: str, tensors: Sequence[TensorValue]) -> Refusal | None:
    dtypes = list(dict.fromkeys(each.dtype for each in tensors))
    if operator == _CONVERSION and len(dtypes) > 1:
        is_number = tensors[0].is_constant and not tensors[0].shape
        remedy = "Write the number as a float, like 2.0" if is_number else "Keep one float type throughout"
        return Refusal(f"XNNPACK does not convert {dtypes[0]} to {dtypes[1]}", remedy)
    if "bfloat16" in dtypes:
        return Refusal("XNNPACK takes no bfloat16 by default", "Export in float32 or float16")
    if other := next((each for each in dtypes if each not in _FLOATS), None):
        return Refusal(f"XNNPACK takes no {other}", "Compute it in float32")
    if (rank := max((len(each.shape) for each in tensors), default=0)) > _MOST_DIMENSIONS:
        reason = f"it has {rank} dimensions, and XNNPACK takes {_MOST_DIMENSIONS}"
        return Refusal(reason, "Merge the dimensions that stay together")
    return None


def _is_stored(method: StoredMethod, value: int, makers: dict[int, StoredInstruction]) -> bool:
    for _ in range(_MOST_STEPS_FROM_A_WEIGHT):
        if value in makers:
            value = makers[value].args[0]
    return value in method.tensors and method.tensors[value].is_constant


def _of_arguments(operator: str, arguments: Sequence[Any]) -> Refusal | None:
    condition = _CONDITIONS.get(without_overload(operator).removeprefix("aten::"))
    return condition(*arguments) if condition else None


def _alpha(_x: object, _y: object, alpha: float, *_: object) -> Refusal | None:
    return Refusal(f"its alpha is {alpha}, and XNNPACK takes only 1", "Multiply first") if alpha != 1 else None


def _average_pool(*arguments: Any) -> Refusal | None:
    _, window, _, padding, ceil_mode, counts_padding, divisor, *_ = arguments
    if ceil_mode:
        return Refusal(
            "XNNPACK's average pool has no ceil_mode", "Use a size that the stride divides, without ceil_mode"
        )
    if counts_padding and any(padding):
        return Refusal("XNNPACK does not count padding in an average", "Pad with torch.nn.functional.pad first")
    if divisor not in (None, window[0] * window[-1]):
        return Refusal("XNNPACK has no divisor_override", "Multiply the plain average")
    return None


def _max_pool(image: TensorValue, window: list[int], stride: list[int], *others: Any) -> Refusal | None:
    if stride and (stride[0] > window[0] or stride[-1] > window[-1]):
        return Refusal("its stride is larger than its window", "Use a window as large as the stride")
    if others[2] and image.dynamic:
        return Refusal("XNNPACK has ceil_mode only for fixed shapes", "Export a fixed size")
    return None


def _convolution(_image: object, weight: TensorValue, *_: object) -> Refusal | None:
    remedy = "Fold the depth into the batch or the channels, and use Conv2d"
    return Refusal("XNNPACK has no 3-D convolution", remedy) if len(weight.shape) > 4 else None


def _mean(x: TensorValue, dimensions: list[int] | None, keeps: bool, *_: object) -> Refusal | None:
    if len(x.shape) == 4 and sorted(each % 4 for each in dimensions or ()) == [2, 3] and keeps:
        return None
    reason = "XNNPACK averages only over the last two of four dimensions, with keepdim=True"
    return Refusal(reason, "Write it in that form, and reshape around it")


def _softmax(x: TensorValue, dimension: int, *_: object) -> Refusal | None:
    if dimension in (-1, len(x.shape) - 1):
        return None
    return Refusal(
        f"it is over dimension {dimension}, and XNNPACK takes only the last", "Transpose before and after it"
    )


def _power(_x: object, exponent: float, *_: object) -> Refusal | None:
    if isinstance(exponent, int) and exponent == 2:
        return None
    reason = f"its exponent is {exponent}, and XNNPACK takes only the integer 2"
    return Refusal(reason, "Write it with multiplications, sqrt or rsqrt")


def _slice(x: TensorValue, _dimension: int, _start: object, _end: object, step: int, *others: Any) -> Refusal | None:
    if step != 1:
        return Refusal(f"its step is {step}, and XNNPACK takes only 1", "Reshape, so that it takes adjacent elements")
    return _fixed_shapes(x, *others)


def _fixed_shapes(*arguments: object) -> Refusal | None:
    is_dynamic = any(isinstance(each, TensorValue) and each.dynamic for each in arguments)
    return Refusal("XNNPACK takes it only with fixed shapes", "Export a fixed size") if is_dynamic else None


def _pad(_x: object, amounts: list[int | None], *_: object) -> Refusal | None:
    is_negative = any((each or 0) < 0 for each in amounts)
    return Refusal("XNNPACK has no negative padding", "Crop with a slice") if is_negative else None


def _unsqueeze(x: TensorValue, dimension: int, *_: object) -> Refusal | None:
    is_last = dimension in (-1, len(x.shape))
    return None if is_last else Refusal("XNNPACK adds a dimension only at the end", "Use reshape")


def _gelu(x: TensorValue, *_: object) -> Refusal | None:
    return Refusal("XNNPACK has no GELU in float16", "Export in float32") if x.dtype == "float16" else None


_CONDITIONS: dict[str, Callable[..., Refusal | None]] = {
    "_softmax": _softmax,
    "add": _alpha,
    "avg_pool2d": _average_pool,
    "constant_pad_nd": _pad,
    "convolution": _convolution,
    "gelu": _gelu,
    "max_pool2d_with_indices": _max_pool,
    "mean": _mean,
    "pow": _power,
    "slice_copy": _slice,
    "sub": _alpha,
    "unsqueeze_copy": _unsqueeze,
    "upsample_bilinear2d": _fixed_shapes,
}
