"""Reads the inputs of a bundled program's test cases."""

from enum import IntEnum

from ...decoding.flatbuffer import Bytes, FlatBuffer, Tables
from ...errors import damaged
from ...model.method_call import Array, Value
from . import dtypes, slots
from .file_layout import vector_extents
from .slots import ONLY_FIELD

_TEST_CASE_INPUTS = 0


class _BundledValue(IntEnum):
    KIND = 0
    CONTENT = 1


class _ValueKind(IntEnum):
    TENSOR = 1
    INT = 2
    BOOL = 3
    DOUBLE = 4


class _BundledTensor(IntEnum):
    SCALAR_TYPE = 0
    SIZES = 1
    DATA = 2
    DIM_ORDER = 3


def program_of(bundle: Bytes) -> memoryview:
    """The .pte inside a bundle that `pte.read_bundled` has accepted."""
    [extent] = vector_extents(FlatBuffer(bundle).root(), slots.BundledProgram.PROGRAM)
    return memoryview(bundle)[extent.start : extent.start + extent.size]


def first_cases(bundle: Bytes) -> dict[str, list[Value]]:
    """By method, the inputs of its first test case."""
    suites = FlatBuffer(bundle).root().all_children(slots.BundledProgram.METHOD_TEST_SUITES)
    found = {}
    for index, method in enumerate(suites.strings(slots.BundledMethodTestSuite.METHOD_NAME)):
        cases = suites[index].all_children(slots.BundledMethodTestSuite.TEST_CASES)
        if len(cases):
            values = cases[0].all_children(_TEST_CASE_INPUTS)
            found[method] = [_value(values[position]) for position in range(len(values))]
    return found


def _value(value: Tables) -> Value:
    kind, content = value.scalar(_BundledValue.KIND, "u1").item(), value.child(_BundledValue.CONTENT)
    if kind == _ValueKind.INT:
        return int(content.scalar(ONLY_FIELD, "<i8").item())
    if kind == _ValueKind.BOOL:
        return bool(content.scalar(ONLY_FIELD, "u1").item())
    if kind == _ValueKind.DOUBLE:
        return content.doubles(ONLY_FIELD)[0]
    if kind != _ValueKind.TENSOR:
        raise damaged("a test case has an input of an unknown kind")
    dtype, _ = dtypes.describe(content.scalar(_BundledTensor.SCALAR_TYPE, "i1").item())
    shape = tuple(content.vectors(_BundledTensor.SIZES, "<i4")[0])
    dim_order = tuple(content.vectors(_BundledTensor.DIM_ORDER, "u1")[0] or range(len(shape)))
    return Array(dtype, shape, dim_order, content.blobs(_BundledTensor.DATA)[0] or b"")
