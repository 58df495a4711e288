"""Compares the fields that a StoredMethod leaves out or tidies, as the files store them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from ...decoding.flatbuffer import Tables, split
from ...model.program import Extent
from ...sources.executorch import slots
from ...sources.executorch.file_layout import vector_extents
from ...sources.executorch.slots import ONLY_FIELD, Chain, ExecutionPlan, ExtraTensorInfo, KernelTypes, Tensor
from ...verify.equivalence.correspondence import Rewrite
from ...verify.equivalence.difference import DifferenceError
from .stored_file import StoredFile


class _TestCase(IntEnum):
    INPUTS = 0
    EXPECTED_OUTPUTS = 1


class _TestTensor(IntEnum):
    SCALAR_TYPE = 0
    SIZES = 1
    DATA = 2
    DIM_ORDER = 3


_TEST_TENSOR, _TEST_BOOL = 1, 3


def require_same_method(old: Tables, new: Tables, rewrite: Rewrite) -> None:
    """Takes the method's two ExecutionPlan tables."""
    before, after = of_plan(old), of_plan(new)
    before["chain's inputs and outputs"] = [
        [rewrite.counterparts.get(value) for value in listed] for listed in before["chain's inputs and outputs"]
    ]
    stacks = before["stack traces"]
    moved: list[list[Any]] = [stacks[step] if step < len(stacks) else [] for step in rewrite.order]
    before["stack traces"] = _without_empty_tail(moved + stacks[len(moved) :])
    for name, stored in before.items():
        if stored != after[name]:
            raise DifferenceError(f"the {name} changed")
    _require_same_values(of_values(old), of_values(new), rewrite)


def _require_same_values(before: list[Hashable], after: list[Hashable], rewrite: Rewrite) -> None:
    for value, counterpart in rewrite.counterparts.items():
        # A delegate's scratch is numbered after the values.
        if before[value : value + 1] != after[counterpart : counterpart + 1]:
            raise DifferenceError(f"a field of value {value} changed")
    # The runtime also loads the values that nothing uses.
    if Counter(after) - Counter(before):
        raise DifferenceError("a value was added")


def of_plan(plan: Tables) -> dict[str, Any]:
    """What a method stores beside its values and instructions, by a name for people."""
    chains, operators = plan.all_children(ExecutionPlan.CHAINS), plan.all_children(ExecutionPlan.OPERATORS)
    container, devices = (
        plan.child(ExecutionPlan.CONTAINER_META_TYPE),
        plan.all_children(ExecutionPlan.NON_CONST_BUFFER_DEVICE),
    )
    frames, counts = chains.all_children(Chain.STACKTRACE).children(ONLY_FIELD)
    texts = (frames.blobs(slot) for slot in (slots.Frame.FILENAME, slots.Frame.NAME, slots.Frame.CONTEXT))
    return {
        # The runtime refuses some vectors that are absent, where it accepts empty ones.
        "set of stored fields": [
            *(plan.has(slot).tolist() for slot in ExecutionPlan),
            *(chains.has(slot).tolist() for slot in Chain),
        ],
        "name": plan.blobs(ExecutionPlan.NAME),
        "container metadata": [container.blobs(slot) for slot in slots.ContainerMetadata],
        "operators": [operators.blobs(slot) for slot in slots.Operator],
        "delegates": _delegates(plan.all_children(ExecutionPlan.DELEGATES)),
        "devices": [
            _numbers(devices, slot, "<i4" if slot is slots.NonConstBufferDevice.BUFFER_IDX else "i1")
            for slot in slots.NonConstBufferDevice
        ],
        "placeholder before the arenas": plan.vectors(ExecutionPlan.NON_CONST_BUFFER_SIZES, "<i8")[0][:1],
        "chain's inputs and outputs": chains.vectors(Chain.INPUTS, "<i4") + chains.vectors(Chain.OUTPUTS, "<i4"),
        "stack traces": _without_empty_tail(split(_rows(*texts, _numbers(frames, slots.Frame.LINENO, "<i4")), counts)),
    }


def _delegates(delegates: Tables) -> list[object]:
    specs, counts = delegates.children(slots.BackendDelegate.COMPILE_SPECS)
    references = delegates.child(slots.BackendDelegate.PROCESSED)
    return [
        delegates.blobs(slots.BackendDelegate.ID),
        delegates.has(slots.BackendDelegate.COMPILE_SPECS).tolist(),
        split(_rows(*(specs.blobs(slot) for slot in slots.CompileSpec)), counts),
        _numbers(references, slots.BackendDelegateDataReference.LOCATION, "i1"),
    ]


def of_values(plan: Tables) -> list[Hashable]:
    """For each value, what it stores beside offsets and the indexes of other values and of data."""
    values = plan.all_children(ExecutionPlan.VALUES)
    types, payloads = values.scalar(slots.EValue.VAL_TYPE, "u1"), values.child(slots.EValue.VAL)
    found: list[Hashable] = [None] * len(values)
    for value_type in map(KernelTypes, set(types.tolist())):
        indexes = np.flatnonzero(types == value_type)
        for index, stored in zip(indexes.tolist(), _payloads(payloads[indexes], value_type), strict=True):
            found[index] = (value_type, stored)
    return found


def _payloads(tables: Tables, value_type: KernelTypes) -> Sequence[Hashable]:
    match value_type:
        case KernelTypes.TENSOR:
            return _tensors(tables)
        case KernelTypes.INT | KernelTypes.DOUBLE:
            return _numbers(tables, ONLY_FIELD, "<i8")
        case KernelTypes.BOOL:
            return _numbers(tables, ONLY_FIELD, "u1")
        case KernelTypes.STRING | KernelTypes.BOOL_LIST:
            return tables.blobs(ONLY_FIELD)
        case KernelTypes.DOUBLE_LIST:
            return _vectors(tables, ONLY_FIELD, "<i8")
    return list(tables.has(ONLY_FIELD).tolist())


def _tensors(tables: Tables) -> Sequence[Hashable]:
    extra = tables.child(Tensor.EXTRA_TENSOR_INFO)
    tensor_bytes = (Tensor.SCALAR_TYPE, Tensor.REQUIRES_GRAD, Tensor.LAYOUT, Tensor.SHAPE_DYNAMISM)
    extra_bytes = (ExtraTensorInfo.LOCATION, ExtraTensorInfo.DEVICE_TYPE, ExtraTensorInfo.DEVICE_INDEX)
    return _rows(
        *(_numbers(tables, slot, "i1") for slot in tensor_bytes),
        _numbers(tables, Tensor.STORAGE_OFFSET, "<i4"),
        _vectors(tables, Tensor.SIZES, "<i4"),
        tables.blobs(Tensor.DIM_ORDER),
        extra.present.tolist(),
        *(_numbers(extra, slot, "i1") for slot in extra_bytes),
        _numbers(extra, ExtraTensorInfo.MUTABLE_DATA_SEGMENTS_IDX, "<i8"),
        extra.blobs(ExtraTensorInfo.FULLY_QUALIFIED_NAME),
    )


def require_same_test_cases(old: StoredFile, new: StoredFile) -> None:
    """All but the bytes of their tensors, which `test_data` locates."""
    if old.identifier != new.identifier:
        raise DifferenceError("the kind of file changed")
    if old.bundle is not None and new.bundle is not None and _test_cases(old.bundle) != _test_cases(new.bundle):
        raise DifferenceError("the bundle's test cases changed")


def test_data(bundle: Tables) -> list[Extent]:
    """Where the tensors of a bundle's test cases are in its file."""
    suites = bundle.all_children(slots.BundledProgram.METHOD_TEST_SUITES)
    cases = suites.all_children(slots.BundledMethodTestSuite.TEST_CASES)
    found = []
    for values in map(cases.all_children, _TestCase):
        tensors = values.child(slots.EValue.VAL)[values.scalar(slots.EValue.VAL_TYPE, "u1") == _TEST_TENSOR]
        found += vector_extents(tensors, _TestTensor.DATA)
    return found


def _test_cases(bundle: Tables) -> list[object]:
    suites = bundle.all_children(slots.BundledProgram.METHOD_TEST_SUITES)
    cases, case_counts = suites.children(slots.BundledMethodTestSuite.TEST_CASES)
    found: list[object] = [
        _numbers(bundle, slots.BundledProgram.VERSION, "<u4"),
        suites.blobs(slots.BundledMethodTestSuite.METHOD_NAME),
        case_counts.tolist(),
    ]
    for values, counts in map(cases.children, _TestCase):
        types, payloads = values.scalar(slots.EValue.VAL_TYPE, "u1"), values.child(slots.EValue.VAL)
        tensors = payloads[types == _TEST_TENSOR]
        found += [
            counts.tolist(),
            types.tolist(),
            _numbers(payloads[types == _TEST_BOOL], ONLY_FIELD, "u1"),
            _numbers(payloads[(types != _TEST_BOOL) & (types != _TEST_TENSOR)], ONLY_FIELD, "<i8"),
            _numbers(tensors, _TestTensor.SCALAR_TYPE, "i1"),
            _vectors(tensors, _TestTensor.SIZES, "<i4"),
            tensors.blobs(_TestTensor.DIM_ORDER),
        ]
    return found


def _numbers(tables: Tables, slot: int, dtype: str) -> list[int]:
    return list(tables.scalar(slot, dtype).tolist())


def _vectors(tables: Tables, slot: int, dtype: str) -> list[tuple[int, ...] | None]:
    stored = zip(tables.has(slot).tolist(), tables.vectors(slot, dtype), strict=True)
    return [tuple(items) if is_stored else None for is_stored, items in stored]


def _rows(*columns: Sequence[Hashable]) -> list[tuple[Hashable, ...]]:
    return list(zip(*columns, strict=True))


def _without_empty_tail(stacks: list[list[Any]]) -> list[list[Any]]:
    last = max((index for index, stack in enumerate(stacks) if stack), default=-1)
    return stacks[: last + 1]
