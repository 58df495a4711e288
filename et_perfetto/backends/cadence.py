"""The answers of Cadence's DSP flow."""

import math
from collections.abc import Set
from itertools import accumulate

from ..model.operators import without_overload
from ..model.program import Placement, StoredInstruction, StoredMethod, Vouched
from .backend import Backend

_CAT = "aten::_cat_nop"
_NOPS = ("aten::_cat_nop.out", "aten::_select_copy_nop.int_out", "aten::_slice_copy_nop.Tensor_out")
# Its HiFi, Fusion G3 and Vision libraries have kernels of their own for these. From its aot/functions_*.yaml.
_REPLACED = """
    _softmax.out add.Scalar_out add.out atan2.out bitwise_and.Scalar_out bitwise_and.Tensor_out
    bitwise_or.Scalar_out bitwise_or.Tensor_out bitwise_xor.Scalar_out bitwise_xor.Tensor_out bmm.out cat.out
    clamp.Tensor_out clamp.out div.out div.out_mode embedding.out eq.Tensor_out exp.out fmod.Scalar_out
    fmod.Tensor_out full.out ge.Scalar_out ge.Tensor_out gt.Scalar_out gt.Tensor_out hardtanh.out le.Scalar_out
    le.Tensor_out log2.out lt.Scalar_out lt.Tensor_out masked_fill.Scalar_out maximum.out mean.out minimum.out
    mm.out mul.Scalar_out mul.out native_layer_norm.out ne.Tensor_out permute_copy.out pow.Scalar_out
    pow.Tensor_Scalar_out pow.Tensor_Tensor_out relu.out remainder.Tensor_out rsqrt.out select_copy.int_out
    sigmoid.out slice_copy.Tensor_out split_with_sizes_copy.out sqrt.out sub.Scalar_out sub.out tanh.out
    transpose_copy.int_out view_copy.out where.self_out
"""


class Cadence(Backend):
    """Its planner lays a cat's arguments end to end and a slice inside its base, and then the kernel does nothing."""

    kernel_prefixes = (_CAT, "aten::_slice_copy_nop", "aten::_select_copy_nop")

    def has_lowered(self, called: Set[str]) -> bool:
        return any(each.startswith("cadence::") or without_overload(each).endswith("_nop") for each in called)

    def replaced_among(self, called: Set[str]) -> Set[str]:
        return called & {f"aten::{name}" for name in _REPLACED.split()} if self.has_lowered(called) else frozenset()

    def describe_kernel(self, instruction: StoredInstruction, method: StoredMethod) -> None:
        instruction.vouched = Vouched(is_pure=instruction.operator in _NOPS, is_supplied=instruction.operator in _NOPS)
        operands, results = method.tensors_among(instruction.args[:1]), method.tensors_among(instruction.args[-1:])
        if not operands or len(results) != 1:
            return
        [result] = results
        if instruction.operator.startswith(_CAT):
            offsets = accumulate((method.tensors[part].size for part in operands), initial=0)
            instruction.placements = tuple(map(Placement, operands, [result] * len(operands), offsets))
        else:
            instruction.placements = (Placement(result, operands[0], _slice_offset(instruction, method, operands[0])),)


def _slice_offset(instruction: StoredInstruction, method: StoredMethod, base_index: int) -> int | None:
    """A slice and a select both take the dimension second, and the first index third."""
    base = method.tensors[base_index]
    if len(instruction.args) < 4 or base.dynamic or not base.size:
        return None
    dim, start = (method.literals.get(index) for index in instruction.args[1:3])
    start = 0 if start is None else start
    if not isinstance(dim, int) or not isinstance(start, int) or not -len(base.shape) <= dim < len(base.shape):
        return None
    first = min(start, base.shape[dim]) if start >= 0 else max(0, start + base.shape[dim])
    return first * (base.size // math.prod(base.shape[: dim % len(base.shape) + 1]))
