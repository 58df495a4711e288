"""The bytes of a constant in a new form. They are made as they are written, for one constant at a time."""

from collections.abc import Iterator
from functools import partial
from math import prod
from typing import BinaryIO

import numpy as np

from ...model.edits import Narrowed, Transposed
from ...model.program import Extent
from . import pieces
from .pieces import LazyBytes


def converted(start: int, form: Transposed | Narrowed) -> LazyBytes:
    """For the constant that starts here in the source."""
    if isinstance(form, Transposed):
        size = prod(form.shape) * form.element_bytes
        return LazyBytes(size, partial(_transposed, Extent(start, size), form))
    return LazyBytes(form.elements * 2, partial(_narrowed, Extent(start, form.elements * 4), form))


def _transposed(extent: Extent, form: Transposed, source: BinaryIO) -> Iterator[bytes]:
    elements = np.frombuffer(pieces.read(source, extent), f"V{form.element_bytes}")
    yield elements.reshape(form.shape).transpose(form.order).tobytes()


def _narrowed(extent: Extent, form: Narrowed, source: BinaryIO) -> Iterator[bytes]:
    for chunk in pieces.chunks(source, extent):
        if form.dtype == "bfloat16":
            yield (np.frombuffer(chunk, "<u4") >> 16).astype("<u2").tobytes()
        else:
            yield np.frombuffer(chunk, "<f4").astype("<f2").tobytes()
