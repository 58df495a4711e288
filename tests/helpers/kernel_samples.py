"""Valid arguments for each stock kernel, from which kernel_trials.py makes calls with every dtype and dim order.

A sample gives only the arguments that differ from `DEFAULTS` and from the schema's own defaults. Tensors hold ones.
"""

from typing import NamedTuple

import torch

IMAGE = (2, 4, 4, 4)


class Operand(NamedTuple):
    """A tensor. One without a dtype follows the call's main dtype."""

    shape: tuple[int, ...] = IMAGE
    dtype: torch.dtype | None = None


def _of(*shape, dtype=None):
    return Operand(shape, dtype)


def _index(*shape):
    return Operand(shape, torch.int64)


_X, _MASK, _CHANNELS, _MATRIX = Operand(), Operand(IMAGE, torch.bool), _of(4), _of(4, 4)
# By the argument's name, or else by its type.
DEFAULTS = {"mask": _MASK, "condition": _MASK, "size": list(IMAGE), "eps": 1e-5, "rounding_mode": "floor"}
DEFAULTS |= {"Tensor": _X, "List[Tensor]": [_X, _X], "number": 1, "int": 1, "float": 1.0, "bool": False}
DEFAULTS |= {"List[int]": [1]}

_WINDOW = {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "output_padding": [0, 0]}
_POOL = {"kernel_size": [2, 2], "stride": [2, 2], "padding": [0, 0]}
_AFFINE = [{"weight": _CHANNELS, "bias": _CHANNELS}, {"weight": _CHANNELS}, {}]
_STATISTICS = {"running_mean": _CHANNELS, "running_var": _CHANNELS}
_REDUCTIONS = [{"dim": [1], "keepdim": True}, {"dim": [-1]}, {"dim": [0, 1, 2, 3]}]
_RANGE = {"quant_min": 0, "quant_max": 7}
_PER_CHANNEL = {"scales": _of(4, dtype=torch.float64), "zero_points": _index(4), **_RANGE}
_QUANTIZED = [{"dtype": each} for each in (torch.int8, torch.uint8, torch.int16, torch.int32)]
_DEQUANTIZED = [{"input": Operand(IMAGE, each["dtype"]), **each} for each in _QUANTIZED]
_TABLE = {"weight_scales": _of(4, 2), "weight_quant_min": -8, "weight_quant_max": 7, "indices": _index(2)}


def _with(common, variants):
    return [common | each for each in variants]


def _broadcasts(first, second):
    """Kernels have a path of their own for each, and a tensor without dimensions is promoted differently."""
    return [{}, *({name: small} for name in (second, first) for small in (_CHANNELS, _of()))]


def _scalars(name):
    return [{name: each} for each in (2, 2.5, True)]


# Several samples of a kernel take different paths through it. What any of them accepts counts as accepted.
_SAMPLES = {
    """add.out atan2.out bitwise_and.Tensor_out bitwise_left_shift.Tensor_out bitwise_or.Tensor_out
    bitwise_right_shift.Tensor_out bitwise_xor.Tensor_out div.out eq.Tensor_out floor_divide.out fmod.Tensor_out
    ge.Tensor_out gt.Tensor_out le.Tensor_out logical_and.out logical_or.out logical_xor.out lt.Tensor_out maximum.out
    minimum.out mul.out ne.Tensor_out remainder.Tensor_out sub.out where.self_out""": _broadcasts("self", "other"),
    """add.Scalar_out div.Scalar_out eq.Scalar_out fmod.Scalar_out ge.Scalar_out gt.Scalar_out le.Scalar_out
    lt.Scalar_out mul.Scalar_out ne.Scalar_out remainder.Scalar_out""": _scalars("other"),
    "rsub.Scalar_out sub.Scalar_out": [{}, {"other": 2.5}],
    "bitwise_and.Scalar_out bitwise_or.Scalar_out bitwise_xor.Scalar_out": [{}, {"other": True}],
    "div.out_mode": [*_broadcasts("self", "other"), {"rounding_mode": "trunc"}, {"rounding_mode": None}],
    "div.Scalar_mode_out": [*_scalars("other"), {"rounding_mode": "trunc"}, {"rounding_mode": None}],
    "pow.Tensor_Tensor_out": _broadcasts("self", "exponent"),
    "pow.Tensor_Scalar_out": _scalars("exponent"),
    "pow.Scalar_out": _scalars("self"),
    "_adaptive_avg_pool2d.out _upsample_bilinear2d_aa.out _upsample_bicubic2d_aa.out": [{"output_size": [2, 2]}],
    "upsample_bilinear2d.vec_out upsample_nearest2d.vec_out": [{"output_size": [8, 8]}],
    "_cdist_forward.out": [{"p": 2.0}, {}],
    "_fft_c2r.out": [{"self": _of(2, 4, 4, 3, dtype=torch.complex64), "dim": [3], "last_dim_size": 4}],
    "_fft_r2c.out": [{"dim": [3], "onesided": True}],
    "_log_softmax.out _softmax.out": [{}, {"dim": 3}],
    "_native_batch_norm_legit.no_stats_out": _with({"training": True}, _AFFINE),
    "_native_batch_norm_legit.out _native_batch_norm_legit_no_training.out": _with(_STATISTICS, _AFFINE),
    "native_group_norm.out": _with({"N": 2, "C": 4, "HxW": 16, "group": 2}, _AFFINE),
    "native_layer_norm.out": _with({"normalized_shape": [4]}, _AFFINE),
    "native_dropout.out": [{"p": 0.5, "train": True}, {"p": 0.5, "train": False}],
    "_pdist_forward.out t_copy.out": [{"self": _MATRIX}],
    "mm.out": [{"self": _MATRIX, "mat2": _MATRIX}],
    "bmm.out": [{"self": _of(2, 4, 4), "mat2": _of(2, 4, 4)}],
    "addmm.out": _with({"mat1": _MATRIX, "mat2": _MATRIX}, [{"self": _MATRIX}, {"self": _CHANNELS}]),
    "linear.out": _with({"weight": _MATRIX}, [{}, {"bias": _CHANNELS}]),
    "amax.out amin.out any.dims_out mean.out sum.IntList_out var.correction_out var.out": _REDUCTIONS,
    "var_mean.correction_out": _REDUCTIONS,
    "any.out argmax.out argmin.out max.dim_max min.dim_min prod.int_out": [{"dim": 1, "keepdim": True}, {"dim": 3}],
    "arange.out arange.start_out": [{"end": 2}],
    "as_strided_copy.out": [{"stride": [64, 16, 4, 1]}],
    "avg_pool2d.out": [_POOL],
    "max_pool2d_with_indices.out": [_POOL | {"dilation": [1, 1]}],
    "max_pool2d_with_indices_backward.grad_input": [
        _POOL | {"dilation": [1, 1], "grad_output": _of(2, 4, 2, 2), "indices": _index(2, 4, 2, 2)}
    ],
    "bucketize.Scalar_out bucketize.Tensor_out": [{"boundaries": _CHANNELS}],
    "clamp.out": [{"min": 0, "max": 1}, {"min": 0.5}],
    "clamp.Tensor_out": [{"min": _X, "max": _X}, {"min": _X}, {"max": _X}],
    "constant_pad_nd.out reflection_pad2d.out replication_pad2d.out": [{"pad": [1] * 4, "padding": [1] * 4}],
    "reflection_pad1d.out replication_pad1d.out": [{"self": _of(2, 4, 4), "padding": [1] * 2}],
    "reflection_pad3d.out replication_pad3d.out": [{"padding": [1] * 6}],
    "convolution.out": [
        _WINDOW | {"weight": _of(4, 4, 3, 3), "bias": bias, "transposed": transposed}
        for bias in (_CHANNELS, None)
        for transposed in (False, True)
    ],
    "copy.out copy_": [{}, {"src": _CHANNELS}],
    "embedding.out": [{"weight": _MATRIX, "indices": _index(2, 3)}, {"weight": _MATRIX, "indices": _index(2, 2, 3)}],
    "fill.Tensor_out": [{"value": _of()}],
    "gather.out scatter.src_out scatter.value_out scatter_add.out": [{"index": _index(*IMAGE)}],
    "gelu.out": [{}, {"approximate": "tanh"}],
    "grid_sampler_2d.out": _with({"grid": _of(2, 4, 4, 2)}, [{"interpolation_mode": 0, "padding_mode": 0}, {}]),
    "hardtanh.out": [{"min_val": 0}],
    "index.Tensor_out": [{"indices": [_index(2)]}, {"indices": [_index(2), _index(2)]}],
    "index_put.out index_put_": [{"indices": [_index(2)]}],
    "index_select.out": [{"index": _index(2)}],
    "permute_copy.out": [{"dims": [0, 2, 3, 1]}],
    "pixel_shuffle.out pixel_unshuffle.out": [{"upscale_factor": 2, "downscale_factor": 2}],
    "repeat.out": [{"repeats": [1, 1, 1, 2]}],
    "repeat_interleave.Tensor_out": [{"repeats": _index(4)}],
    "roll.out": [{"dims": [1]}],
    "select_copy.int_out unbind_copy.int_out": [{"self": _of(2, *IMAGE)}, {}],
    "select_scatter.out": [{"self": _of(2, *IMAGE), "dim": 0}],
    "split_with_sizes_copy.out": [{"split_sizes": [1, 1]}],
    "squeeze_copy.dim_out squeeze_copy.dims_out": [{"self": _of(2, 1, 4, 4, 4)}],
    "topk.values": [{}, {"dim": 1}],
    "transpose_copy.int_out": [{"dim1": 2}],
    "unfold_copy.out": [{"size": 2}],
    "_conj_physical.out view_as_real_copy.out": [{"self": Operand(IMAGE, torch.complex64)}],
}
SAMPLES = {f"aten::{name}": samples for names, samples in _SAMPLES.items() for name in names.split()} | {
    "quantized_decomposed::quantize_per_tensor.out": _with(_RANGE, _QUANTIZED),
    "quantized_decomposed::quantize_per_channel.out": _with(_PER_CHANNEL, _QUANTIZED),
    "quantized_decomposed::dequantize_per_tensor.out": _with(_RANGE, _DEQUANTIZED),
    "quantized_decomposed::dequantize_per_channel.out": _with(_PER_CHANNEL, _DEQUANTIZED),
    "quantized_decomposed::embedding_byte.out": [_TABLE | {"weight": _of(4, 8, dtype=torch.int8)}],
    "quantized_decomposed::embedding_4bit.out": [_TABLE | {"weight": _of(4, 8, dtype=torch.uint8)}],
    "llama::custom_sdpa.out": [{"start_pos": 0, "is_causal": True}, {"start_pos": 0, "attn_mask": _MATRIX}],
}

# These are told their result's dim order in an argument, so it cannot be varied alone.
STATES_DIM_ORDER = ("dim_order_ops::",)
# Only training has the first, and the second writes nothing.
_NOT_TRIED = ("aten::convolution_backward.out", "dim_order_ops::_empty_dim_order.out")


def samples_of(operator):
    """Empty for a kernel that is not tried. The defaults suit every other kernel of ATen."""
    is_plain = operator.startswith(("aten::", *STATES_DIM_ORDER)) and operator not in _NOT_TRIED
    return SAMPLES.get(operator, [{}] if is_plain else [])
