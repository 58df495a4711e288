"""Decodes the values of one ExecutionPlan: tensors, lists and literals."""

import math
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from ... import limits
from ...decoding.flatbuffer import Tables
from ...errors import UPGRADE, FormatError, damaged
from ...model.arrays import Integers
from ...model.program import ListKind, ListValue, LiteralValue, TensorValue
from . import dtypes, slots
from .slots import ONLY_FIELD, KernelTypes

T = TypeVar("T")

_EXTERNAL = 1
# With the type of their items, which are indexes of values.
_LISTS = {
    KernelTypes.INT_LIST: (ListKind.INT, "<i8"),
    KernelTypes.TENSOR_LIST: (ListKind.TENSOR, "<i4"),
    KernelTypes.OPTIONAL_TENSOR_LIST: (ListKind.OPTIONAL_TENSOR, "<i4"),
}


class Values(NamedTuple):
    """By index. Each of the `value_count` values is in one of the three."""

    tensors: dict[int, TensorValue]
    lists: dict[int, ListValue]
    literals: dict[int, LiteralValue]
    value_count: int


def decode(values: Tables, arena_count: int) -> Values:
    """Takes a method's EValue tables."""
    types = values.scalar(slots.EValue.VAL_TYPE, "u1")
    refuse_unknown("value", types, max(KernelTypes))
    payloads = values.child(slots.EValue.VAL)
    found = Values({}, {}, {}, len(values))
    for value_type in map(KernelTypes, np.flatnonzero(np.bincount(types)).tolist()):
        indexes = np.flatnonzero(types == value_type)
        tables = payloads[indexes]
        if value_type == KernelTypes.TENSOR:
            _fill(found.tensors, indexes, _tensors(tables, arena_count))
        elif value_type in _LISTS:
            kind, item_type = _LISTS[value_type]
            _fill(found.lists, indexes, (ListValue(kind, items) for items in tables.vectors(ONLY_FIELD, item_type)))
        else:
            _fill(found.literals, indexes, _literals(tables, value_type))
    return found


def _fill(by_index: dict[int, T], indexes: Integers, values: Iterable[T]) -> None:
    by_index.update(zip(indexes.tolist(), values, strict=True))


def refuse_unknown(what: str, types: Integers, newest: int) -> None:
    """Raises for a member of a union past the newest that we know, since skipping it would falsify figures."""
    unknown = types[(types < 1) | (types > newest)]
    if len(unknown):
        raise FormatError(f"it uses {what} type {unknown[0]}, which this version does not know", UPGRADE)


def _literals(tables: Tables, value_type: KernelTypes) -> Iterable[LiteralValue]:
    if value_type == KernelTypes.INT:
        return list(tables.scalar(ONLY_FIELD, "<i8").tolist())
    if value_type == KernelTypes.BOOL:
        return map(bool, tables.scalar(ONLY_FIELD, "u1").tolist())
    if value_type == KernelTypes.DOUBLE:
        return tables.doubles(ONLY_FIELD)
    if value_type == KernelTypes.STRING:
        return tables.strings(ONLY_FIELD)
    if value_type == KernelTypes.DOUBLE_LIST:
        return map(tuple, tables.double_vectors(ONLY_FIELD))
    if value_type == KernelTypes.BOOL_LIST:
        return (tuple(map(bool, items)) for items in tables.vectors(ONLY_FIELD, "u1"))
    return [None] * len(tables)


def places(allocations: Tables, arena_count: int) -> list[tuple[int | None, int]]:
    """The mem_id and offset in each AllocationDetails table. An absent table has no mem_id."""
    details = slots.AllocationDetails
    allocations.known(details)
    mem_ids = allocations.scalar(details.MEMORY_ID, "<u4")
    if (allocations.present & ((mem_ids < 1) | (mem_ids > arena_count))).any():
        raise damaged("a tensor is in an arena that does not exist")
    high = allocations.scalar(details.MEMORY_OFFSET_HIGH, "<u4")
    limits.require_at_most("bytes before a tensor", int(high.max(initial=0)) << 32, limits.BYTES)
    offsets = high << 32 | allocations.scalar(details.MEMORY_OFFSET_LOW, "<u4")
    return [(mem_id or None, offset) for mem_id, offset in zip(mem_ids.tolist(), offsets.tolist(), strict=True)]


def _tensors(tables: Tables, arena_count: int) -> list[TensorValue]:
    extra = tables.known(slots.Tensor).child(slots.Tensor.EXTRA_TENSOR_INFO).known(slots.ExtraTensorInfo)
    limits.require_at_most("dimensions", int(tables.lengths(slots.Tensor.SIZES).max(initial=0)), limits.TENSOR_RANK)
    columns = zip(
        tables.scalar(slots.Tensor.SCALAR_TYPE, "i1").tolist(),
        tables.tuples(slots.Tensor.SIZES, "<i4"),
        tables.tuples(slots.Tensor.DIM_ORDER, "u1"),
        places(tables.child(slots.Tensor.ALLOCATION_INFO), arena_count),
        (tables.scalar(slots.Tensor.SHAPE_DYNAMISM, "i1") > 0).tolist(),
        tables.scalar(slots.Tensor.DATA_BUFFER_IDX, "<u4").tolist(),
        (extra.scalar(slots.ExtraTensorInfo.LOCATION, "i1") == _EXTERNAL).tolist(),
        extra.names(slots.ExtraTensorInfo.FULLY_QUALIFIED_NAME),
        strict=True,
    )
    # Most tensors repeat another's type and shape.
    described: dict[tuple[int, tuple[int, ...]], tuple[str, int]] = {}
    tensors = []
    for scalar_type, shape, dim_order, (mem_id, offset), dynamic, data_index, external, name in columns:
        if (scalar_type, shape) not in described:
            described[scalar_type, shape] = _dtype_and_size(scalar_type, shape)
        dtype, size = described[scalar_type, shape]
        has_data = data_index > 0 or external
        tensors.append(
            TensorValue(dtype, shape, size, mem_id, offset, dynamic, has_data, name, dim_order, data_index, external)
        )
    return tensors


def _dtype_and_size(scalar_type: int, shape: tuple[int, ...]) -> tuple[str, int]:
    dtype, width = dtypes.describe(scalar_type)
    if min(shape, default=0) < 0:
        raise damaged("a tensor has a negative size")
    size = math.prod(shape) * width
    limits.require_at_most("bytes in a tensor", size, limits.BYTES)
    return dtype, size
