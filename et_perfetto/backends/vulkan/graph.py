"""Reads the tensors and the operator calls of a Vulkan blob."""

import math
from typing import NamedTuple

import numpy as np

from ... import limits
from ...decoding.flatbuffer import Tables
from ...errors import UPGRADE, FormatError
from ...units import align
from .slots import Bool, Int, IntList, OperatorCall, ValueList, VkBytes, VkGraph, VkTensor, VkValue

# In the GraphTypes union.
_INT, _BOOL, _TENSOR, _INT_LIST, _VALUE_LIST = 2, 4, 5, 6, 9
# By VkDataType, with the bytes of one element.
_DATATYPES = dict(
    enumerate(
        {"bool": 1, "uint8": 1, "int8": 1, "int32": 4, "float16": 2, "float32": 4, "float64": 8, "int64": 8}.items()
    )
)
_UNSET_DATATYPE = 127
_TEXTURES = (1, 2)
# The runtime then chooses the storage or the layout.
_LEFT_TO_RUNTIME = 255
# A texel holds this many elements of one dimension. By VkMemoryLayout: the width, the height or the channels.
_TEXEL = 4
_PACKED_DIMS = {0: -1, 1: -2, 2: -3}
# It copies a constant to the GPU while the delegate loads. Its last argument is that copy.
PREPACK = "et_vk.prepack.default"


class VulkanTensor(NamedTuple):
    """One tensor of the graph, at its largest shape."""

    dtype: str
    shape: tuple[int, ...]
    # On the GPU.
    size: int
    # The host's buffer that it passes through, if it is an input or an output.
    staging_size: int
    # Tensors with one id take turns in one allocation. Below zero, it has its own.
    memory_id: int
    is_constant: bool
    # The named data of a constant. None if it lies in the blob.
    key: str | None


class VulkanCall(NamedTuple):
    """One operator call. Its values are indexes, with each list replaced by its items."""

    # What its events name it by.
    node_id: int
    name: str
    arguments: list[int]
    results: list[int]
    # Its arguments as they are stored, each in its own position.
    positional: list[int]


class VulkanGraph(NamedTuple):
    """A whole blob but for its weights."""

    # By their index among the values.
    tensors: dict[int, VulkanTensor]
    # Likewise, each integer, truth value and list of integers.
    numbers: dict[int, tuple[int, ...]]
    calls: list[VulkanCall]
    inputs: list[int]
    outputs: list[int]
    # The bytes of each named data that it loads, as the blob states them.
    named_sizes: dict[str, int]


def read(root: Tables) -> VulkanGraph:
    """Takes the blob's root table."""
    values, constants = root.all_children(VkGraph.VALUES), root.all_children(VkGraph.CONSTANTS)
    keys, sizes = constants.strings(VkBytes.NAMED_KEY), constants.scalar(VkBytes.LENGTH, "<u8").tolist()
    return VulkanGraph(
        tensors=_tensors(values, {index: key for index, key in enumerate(keys) if key}),
        numbers=_numbers(values),
        calls=_calls(root.all_children(VkGraph.CHAIN), values),
        inputs=root.vectors(VkGraph.INPUT_IDS, "<u4")[0],
        outputs=root.vectors(VkGraph.OUTPUT_IDS, "<u4")[0],
        named_sizes={key: size for key, size in zip(keys, sizes, strict=True) if key},
    )


def _of_type(values: Tables, value_type: int) -> tuple[list[int], Tables]:
    indexes = np.flatnonzero(values.scalar(VkValue.VALUE_TYPE, "u1") == value_type)
    return indexes.tolist(), values.child(VkValue.VALUE)[indexes]


def _numbers(values: Tables) -> dict[int, tuple[int, ...]]:
    indexes, tables = _of_type(values, _INT_LIST)
    numbers = dict(zip(indexes, map(tuple, tables.vectors(IntList.ITEMS, "<i8")), strict=True))
    for value_type, slot, dtype in ((_INT, Int.INT_VAL, "<i8"), (_BOOL, Bool.BOOL_VAL, "u1")):
        indexes, tables = _of_type(values, value_type)
        numbers.update(
            (index, (each,)) for index, each in zip(indexes, tables.scalar(slot, dtype).tolist(), strict=True)
        )
    return numbers


def _calls(chain: Tables, values: Tables) -> list[VulkanCall]:
    indexes, tables = _of_type(values, _VALUE_LIST)
    lists = dict(zip(indexes, tables.vectors(ValueList.ITEMS, "<i4"), strict=True))

    def expanded(arguments: list[int]) -> list[int]:
        chain.buffer.spend(sum(len(lists.get(index, ())) for index in arguments))
        return [item for index in arguments for item in lists.get(index, [index])]

    columns = zip(
        chain.scalar(OperatorCall.NODE_ID, "<u4").tolist(),
        chain.names(OperatorCall.NAME),
        chain.vectors(OperatorCall.ARGS, "<i4"),
        strict=True,
    )
    return [
        VulkanCall(node_id, name, expanded(indexes[:-1]), expanded(indexes[-1:]), indexes[:-1])
        for node_id, name, indexes in columns
    ]


def _tensors(values: Tables, keys: dict[int, str]) -> dict[int, VulkanTensor]:
    indexes, tables = _of_type(values, _TENSOR)
    limits.require_at_most("dimensions", int(tables.lengths(VkTensor.DIMS).max(initial=0)), limits.TENSOR_RANK)
    columns = zip(
        indexes,
        tables.vectors(VkTensor.DIMS, "<u4"),
        tables.scalar(VkTensor.DATATYPE, "i1").tolist(),
        tables.scalar(VkTensor.STAGING_DATATYPE, "i1", _UNSET_DATATYPE).tolist(),
        tables.scalar(VkTensor.STORAGE_TYPE, "u1", _LEFT_TO_RUNTIME).tolist(),
        tables.scalar(VkTensor.MEMORY_LAYOUT, "u1", _LEFT_TO_RUNTIME).tolist(),
        tables.scalar(VkTensor.CONSTANT_ID, "<i4").tolist(),
        tables.scalar(VkTensor.MEM_OBJ_ID, "<i4").tolist(),
        strict=True,
    )
    tensors = {}
    for index, dims, datatype, staging_datatype, storage, layout, constant_id, memory_id in columns:
        is_constant = constant_id >= 0
        dtype, element_bytes = _datatype(datatype)
        # An operator packs a constant in its own way, whatever layout the constant states.
        is_texture = storage in _TEXTURES and layout in _PACKED_DIMS and not is_constant
        size = (_with_whole_texels(dims, layout) if is_texture else math.prod(dims)) * element_bytes
        _, staged_bytes = _datatype(datatype if staging_datatype == _UNSET_DATATYPE else staging_datatype)
        staging_size = 0 if is_constant else math.prod(dims) * staged_bytes
        tensors[index] = VulkanTensor(
            dtype, tuple(dims), size, staging_size, memory_id, is_constant, keys.get(constant_id)
        )
    return tensors


def _with_whole_texels(dims: list[int], layout: int) -> int:
    padded = [1] * len(_PACKED_DIMS) + dims
    padded[_PACKED_DIMS[layout]] = align(padded[_PACKED_DIMS[layout]], _TEXEL)
    return math.prod(padded)


def _datatype(datatype: int) -> tuple[str, int]:
    if datatype not in _DATATYPES:
        raise FormatError(f"its blob has data type {datatype}, which this version does not know", UPGRADE)
    return _DATATYPES[datatype]
