"""Finds an embedding table that a delegate stores again, as the filter of its output layer.

Many models have two tables of one shape, so the values decide. The copies may be quantized in different ways, which
scales and shifts a row or its groups, so rows are compared by their correlation.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.program import Extent, Program
from ...model.weights import Weight

_SAMPLED_ROWS = 16
# Unrelated rows are near 0, and a row in 4 bits is above 0.9.
_LEAST_CORRELATION = 0.8
_LEAST_WIDTH = 8

_Bytes = NDArray[np.uint8]


class _Encoding(NamedTuple):
    bits: int
    decode: Callable[[_Bytes], NDArray[np.generic]]


def _as(dtype: str) -> _Encoding:
    return _Encoding(8 * np.dtype(dtype).itemsize, lambda row: row.view(dtype))


_HIGH_HALF_FIRST = _Encoding(4, lambda row: np.column_stack([row >> 4, row & 15]).ravel())
_LOW_HALF_FIRST = _Encoding(4, lambda row: np.column_stack([row & 15, row >> 4]).ravel())
_ENCODINGS = {
    "float32": _as("<f4"),
    "float16": _as("<f2"),
    "bfloat16": _Encoding(16, lambda row: (row.view("<u2").astype(np.uint32) << 16).view(np.float32)),
    **dict.fromkeys(("int8", "qint8", "qcint8"), _as("i1")),
    **dict.fromkeys(("qcint4", "qbint4"), _LOW_HALF_FIRST),
}


class _Matrix(NamedTuple):
    weight: Weight
    start: int
    rows: int
    width: int
    encoding: _Encoding


def mark(program: Program, weights: Sequence[Weight]) -> None:
    """Sets `copy_of` on each such filter. Data in a .ptd is not read."""
    calls = {method.name: method.instructions for method in program.methods}
    tables, filters = [], []
    for weight in weights:
        for use in weight.uses[:1]:
            call = calls[use.method][use.step]
            if "::embedding" in call.operator and use.value == call.args[0]:
                tables.append(_matrix(weight, is_packed="_4bit" in call.operator))
            elif use.layer is not None and use.position == 0 and not use.is_scales:
                filters.append(_matrix(weight, is_packed=False))
    for table in filter(None, tables):
        for other in filter(None, filters):
            if (other.rows, other.width) == (table.rows, table.width) and _are_alike(program, table, other):
                other.weight.copy_of = table.weight


def _matrix(weight: Weight, *, is_packed: bool) -> _Matrix | None:
    """The shape of a table in 4 bits counts bytes."""
    start = weight.file_part.start if weight.file_part and weight.part != "external" else None
    encoding = _HIGH_HALF_FIRST if is_packed else _ENCODINGS.get(weight.dtype or "")
    if start is None or encoding is None or weight.shape is None or len(weight.shape) != 2:
        return None
    rows, width = weight.shape[0], weight.shape[1] * (2 if is_packed else 1)
    is_whole = width * encoding.bits % 8 == 0 and 0 < rows * width * encoding.bits // 8 <= (weight.size or 0)
    return _Matrix(weight, start, rows, width, encoding) if is_whole and width >= _LEAST_WIDTH else None


def _are_alike(program: Program, one: _Matrix, other: _Matrix) -> bool:
    rows = np.linspace(0, one.rows - 1, _SAMPLED_ROWS).astype(int).tolist()
    # A row of zeros, or of anything but numbers, has no correlation.
    with np.errstate(all="ignore"):
        correlations = [np.corrcoef(_row(program, one, row), _row(program, other, row))[0, 1] for row in rows]
    return 2 * sum(each > _LEAST_CORRELATION for each in correlations) > len(rows)


def _row(program: Program, matrix: _Matrix, row: int) -> NDArray[np.float64]:
    size = matrix.width * matrix.encoding.bits // 8
    data = bytes(program.bytes_at(Extent(matrix.start + row * size, size)))
    return matrix.encoding.decode(np.frombuffer(data, np.uint8)).astype(np.float64)
