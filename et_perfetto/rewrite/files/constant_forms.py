"""The bytes of a constant in a new form. They are made as they are written, a part at a time."""

from collections.abc import Iterator
from functools import partial
from math import prod
from typing import BinaryIO

import numpy as np

from ...model.edits import Narrowed, Transposed
from ...model.program import Extent
from . import pieces
from .pieces import LazyBytes

_SLAB_BYTES = 1 << 25


def converted(start: int, form: Transposed | Narrowed) -> LazyBytes:
    """For the constant that starts here in the source."""
    if isinstance(form, Transposed):
        size = prod(form.shape) * form.element_bytes
        return LazyBytes(size, partial(_transposed, Extent(start, size), form))
    return LazyBytes(form.elements * 2, partial(_narrowed, Extent(start, form.elements * 4), form))


def _transposed(extent: Extent, form: Transposed, source: BinaryIO) -> Iterator[bytes]:
    """A slab of the result at a time. Each is a range of the dimension that now comes first."""
    shape, first = form.shape, form.order[0]
    stride = prod(shape[first + 1 :]) * form.element_bytes
    rows = range(extent.start, extent.start + extent.size, stride * shape[first])
    count = max(_SLAB_BYTES // (stride * len(rows)), 1)
    for start in range(0, shape[first], count):
        size = min(count, shape[first] - start)
        runs = [extent] if size == shape[first] else [Extent(row + start * stride, size * stride) for row in rows]
        elements = np.frombuffer(b"".join(pieces.read(source, each) for each in runs), f"V{form.element_bytes}")
        yield elements.reshape(*shape[:first], size, *shape[first + 1 :]).transpose(form.order).tobytes()


def _narrowed(extent: Extent, form: Narrowed, source: BinaryIO) -> Iterator[bytes]:
    for chunk in pieces.chunks(source, extent):
        if form.dtype == "bfloat16":
            yield (np.frombuffer(chunk, "<u4") >> 16).astype("<u2").tobytes()
        else:
            yield np.frombuffer(chunk, "<f4").astype("<f2").tobytes()
