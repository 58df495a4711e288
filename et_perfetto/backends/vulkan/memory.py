"""Lower bounds on what a Vulkan delegate takes. On a phone, the GPU's memory is the same RAM as the CPU's."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ... import limits
from ...decoding.flatbuffer import Tables
from ...errors import UPGRADE, FormatError
from ...model.delegate_memory import Basis, DelegateMemory, Figure, NamedWeights
from ...units import align
from .slots import OperatorCall, VkBytes, VkGraph, VkTensor, VkValue

# In the GraphTypes union.
_TENSOR = 5
# By VkDataType: bool, uint8, int8, int32, float16, float32, float64 and int64.
_ELEMENT_BYTES = dict(enumerate((1, 1, 1, 4, 2, 4, 8, 8)))
_UNSET_DATATYPE = 127
_TEXTURES = (1, 2)
# The runtime then chooses the storage or the layout.
_LEFT_TO_RUNTIME = 255
# A texel holds this many elements of one dimension. By VkMemoryLayout: the width, the height or the channels.
_TEXEL = 4
_PACKED_DIMS = {0: -1, 1: -2, 2: -3}
# Its last argument is the GPU's copy of a constant.
_PREPACK = "et_vk.prepack.default"


class _Tensor(NamedTuple):
    size: int
    # The host's buffer that it passes through, if it is an input or an output.
    staging_size: int
    is_constant: bool
    # Tensors with one id take turns in one allocation. Below zero, it has its own.
    memory_id: int


def predict(graph: Tables) -> DelegateMemory:
    """Takes the blob's root table."""
    tensors = _tensors(graph.all_children(VkGraph.VALUES))
    calls = graph.all_children(VkGraph.CHAIN)
    named_calls = zip(calls.strings(OperatorCall.NAME), calls.vectors(OperatorCall.ARGS, "<i4"), strict=True)
    prepacked = {args[-1] for name, args in named_calls if name == _PREPACK and args}
    own, shared = 0, defaultdict[int, int](int)
    for index, tensor in tensors.items():
        if tensor.is_constant or index in prepacked:
            continue
        if tensor.memory_id < 0:
            own += tensor.size
        else:
            shared[tensor.memory_id] = max(shared[tensor.memory_id], tensor.size)
    ends = [*graph.vectors(VkGraph.INPUT_IDS, "<u4")[0], *graph.vectors(VkGraph.OUTPUT_IDS, "<u4")[0]]
    staging = sum(tensors[index].staging_size for index in ends if index in tensors)
    workspace = own + sum(shared.values()) + staging
    packed = sum(tensor.size for tensor in tensors.values() if tensor.is_constant)
    limits.require_at_most("bytes on the GPU", workspace + packed, limits.BYTES)
    return DelegateMemory(
        workspace=Figure(workspace, Basis.AT_LEAST, "Vulkan's temporaries and its driver's padding are unknown"),
        packed=Figure(packed, Basis.AT_LEAST, "Vulkan pads weights as it packs them"),
        overhead=Figure(None, Basis.UNKNOWN, "Vulkan's pipelines and its driver's memory are unknown"),
        method_allocator=Figure(None, Basis.UNKNOWN, "Vulkan adds one object of unknown size"),
        named_weights=_named_weights(graph.all_children(VkGraph.CONSTANTS)),
    )


def _tensors(values: Tables) -> dict[int, _Tensor]:
    """By their index among the values."""
    indexes = np.flatnonzero(values.scalar(VkValue.VALUE_TYPE, "u1") == _TENSOR)
    tables = values.child(VkValue.VALUE)[indexes]
    limits.require_at_most("dimensions", int(tables.lengths(VkTensor.DIMS).max(initial=0)), limits.TENSOR_RANK)
    columns = zip(
        indexes.tolist(),
        tables.vectors(VkTensor.DIMS, "<u4"),
        tables.scalar(VkTensor.DATATYPE, "i1").tolist(),
        tables.scalar(VkTensor.STAGING_DATATYPE, "i1", _UNSET_DATATYPE).tolist(),
        tables.scalar(VkTensor.STORAGE_TYPE, "u1", _LEFT_TO_RUNTIME).tolist(),
        tables.scalar(VkTensor.MEMORY_LAYOUT, "u1", _LEFT_TO_RUNTIME).tolist(),
        (tables.scalar(VkTensor.CONSTANT_ID, "<i4") >= 0).tolist(),
        tables.scalar(VkTensor.MEM_OBJ_ID, "<i4").tolist(),
        strict=True,
    )
    tensors = {}
    for index, dims, datatype, staging_datatype, storage, layout, is_constant, memory_id in columns:
        # An operator packs a constant in its own way, whatever layout the constant states.
        is_texture = storage in _TEXTURES and layout in _PACKED_DIMS and not is_constant
        size = (_with_whole_texels(dims, layout) if is_texture else math.prod(dims)) * _element_bytes(datatype)
        staged_as = datatype if staging_datatype == _UNSET_DATATYPE else staging_datatype
        staging_size = 0 if is_constant else math.prod(dims) * _element_bytes(staged_as)
        tensors[index] = _Tensor(size, staging_size, is_constant, memory_id)
    return tensors


def _with_whole_texels(dims: list[int], layout: int) -> int:
    padded = [1] * len(_PACKED_DIMS) + dims
    padded[_PACKED_DIMS[layout]] = align(padded[_PACKED_DIMS[layout]], _TEXEL)
    return math.prod(padded)


def _element_bytes(datatype: int) -> int:
    if datatype not in _ELEMENT_BYTES:
        raise FormatError(f"its blob has data type {datatype}, which this version does not know", UPGRADE)
    return _ELEMENT_BYTES[datatype]


def _named_weights(constants: Tables) -> list[NamedWeights]:
    """They are freed once they are on the GPU."""
    sizes = dict(
        zip(constants.strings(VkBytes.NAMED_KEY), constants.scalar(VkBytes.LENGTH, "<u8").tolist(), strict=True)
    )
    return [
        NamedWeights(key, size if 0 < size <= limits.BYTES else None, kept=False) for key, size in sizes.items() if key
    ]
