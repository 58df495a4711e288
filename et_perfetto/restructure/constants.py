"""Stores a constant in another form, where every use of it in the program gains from that."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from ..model import operators
from ..model.edits import Narrowed, Transposed
from ..model.program import Program
from . import copies
from .flow import Flow, FlowScalar, FlowTensor, Operand, Operation, integer_list, kernel_call, plain_tensor

WIDENING = "dim_order_ops::_to_dim_order_copy.out"
_CHUNK_ELEMENTS = 1 << 18
# A smaller table is not worth another kernel.
_LEAST_TABLE_BYTES = 1 << 14


class Changed(NamedTuple):
    """Flows by method, and the new form of their constants by `data_index`."""

    flows: Mapping[str, Flow]
    forms: Mapping[int, Transposed | Narrowed]


def fold_transposes(program: Program, flows: Mapping[str, Flow]) -> Changed:
    """A constant that is only ever transposed, and in one way, is stored so."""
    forms = _agreed(program, flows, _transposed)
    return Changed({name: _folded(flow, forms) for name, flow in flows.items()}, forms)


def narrow_tables(program: Program, flows: Mapping[str, Flow], taken: Collection[int]) -> Changed:
    """An embedding's table whose values are exact in 16 bits is stored so, unless it is `taken` by another change."""
    forms: dict[int, Transposed | Narrowed] = {}
    for index, table in _agreed(program, flows, _as_table).items():
        assert isinstance(table, Narrowed)
        data = program.bytes_at(program.constant_extents[index])
        if index not in taken and (dtype := _exact_dtype(np.frombuffer(data, "<f4", table.elements))):
            forms[index] = table._replace(dtype=dtype)
    return Changed({name: _narrowed(flow, forms) for name, flow in flows.items()}, forms)


def _data_index(value: object) -> int | None:
    """Of a constant in the program's own file."""
    if isinstance(value, FlowTensor) and value.value.is_constant and not value.value.external:
        return value.value.data_index or None
    return None


_FormFor = Callable[[Operation, set[Operand]], Transposed | Narrowed | None]


def _agreed(program: Program, flows: Mapping[str, Flow], form_for: _FormFor) -> dict[int, Transposed | Narrowed]:
    """The constants for which all uses want one form. Each must be the first argument of its call."""
    wanted: dict[int | None, set[Transposed | Narrowed | None]] = defaultdict(set)
    for method in program.methods:
        if (flow := flows.get(method.name)) is None:
            for stored in method.tensors.values():
                wanted[stored.data_index if stored.is_constant else None].add(None)
            continue
        # The runtime's own view needs planned bytes to lie on.
        pinned = flow.handed_over() | {each.reads[0] for each in flow.operations if each.is_view and each.call}
        for value in pinned:
            wanted[_data_index(value)].add(None)
        for operation in flow.operations:
            for position, tensor in enumerate(operation.inputs + operation.results):
                if index := _data_index(tensor):
                    is_first = position == 0 and operation.is_movable and tensor.is_contiguous
                    wanted[index].add(form_for(operation, pinned) if is_first else None)
    return {index: form for index, (form, *others) in wanted.items() if index and form and not others}


def _transposed(operation: Operation, pinned: set[Operand]) -> Transposed | None:
    order = copies.permutation_of(operation)
    if order is None:
        return None
    [source], [result] = operation.inputs, operation.results
    value = result.value
    if result in pinned or result.is_changed or value.dynamic or not (result.is_contiguous and value.size):
        return None
    return Transposed(source.shape, source.element_bytes, tuple(order))


def _folded(flow: Flow, forms: Mapping[int, Transposed | Narrowed]) -> Flow:
    stored: dict[Operand, Operand] = {}
    operations, made = [], []
    for original in flow.operations:
        operation = original.replacing(stored)
        first = operation.inputs[0] if operation.inputs else None
        is_view = operation.call is None and first in made
        if first is None or not (is_view or (_data_index(original.inputs[0]) or 0) in forms):
            operations.append(operation)
            continue
        [result] = operation.results
        constant = result.value._replace(mem_id=None, offset=0, has_data=True, data_index=first.value.data_index)
        made.append(FlowTensor(constant))
        stored[result] = made[-1]
    return _with_constants(flow, operations, made, forms)


def _with_constants(
    flow: Flow, operations: list[Operation], made: list[FlowTensor], forms: Mapping[int, Transposed | Narrowed]
) -> Flow:
    kept = [each for each in flow.lasting if _data_index(each) not in forms]
    return flow._replace(operations=operations, lasting=kept + made) if len(kept) < len(flow.lasting) else flow


def _as_table(operation: Operation, pinned: set[Operand]) -> Narrowed | None:
    table = operation.inputs[0].value
    if operation.operator != operators.EMBEDDING or table.dtype != "float32" or table.size < _LEAST_TABLE_BYTES:
        return None
    [result] = operation.results
    return Narrowed(prod(table.shape), "") if result.value.mem_id and result.is_contiguous else None


def _exact_dtype(values: np.ndarray) -> str | None:
    """A NaN might come back with other bits."""
    candidates = {"bfloat16": _is_exact_in_bfloat16, "float16": _is_exact_in_float16}
    for start in range(0, len(values), _CHUNK_ELEMENTS):
        chunk = values[start : start + _CHUNK_ELEMENTS]
        candidates = {name: is_exact for name, is_exact in candidates.items() if is_exact(chunk)}
        if not candidates or np.isnan(chunk).any():
            return None
    return next(iter(candidates))


def _is_exact_in_bfloat16(values: np.ndarray) -> bool:
    return not (values.view("<u4") & 0xFFFF).any()


def _is_exact_in_float16(values: np.ndarray) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        return bool((values.astype("<f2").astype("<f4") == values).all())


def _narrowed(flow: Flow, forms: Mapping[int, Transposed | Narrowed]) -> Flow:
    operations, made = [], []
    for operation in flow.operations:
        form = forms.get(_data_index(operation.inputs[0]) or 0) if operation.inputs else None
        if not isinstance(form, Narrowed):
            operations.append(operation)
            continue
        table, [result] = operation.inputs[0], operation.results
        made.append(FlowTensor(table.value._replace(dtype=form.dtype, size=table.value.size // 2)))
        rows = FlowTensor(plain_tensor(form.dtype, result.shape, 2, result.value.mem_id, result.value.dynamic))
        lookup = operation.replacing({table: made[-1], result: rows})
        order = integer_list(range(len(result.shape)))
        operations += [lookup, kernel_call(WIDENING, operation.step, [rows, FlowScalar(False), order], result)]
    return _with_constants(flow, operations, made, forms)
