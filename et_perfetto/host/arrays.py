"""Lays numpy's arrays out as a method's inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model.method_call import Array
from ..model.program import TensorValue


def numpy_dtype(tensor: TensorValue) -> np.dtype[Any] | None:
    """The type that holds the tensor's values in numpy, if any does."""
    try:
        return np.dtype("float32" if tensor.dtype == "bfloat16" else tensor.dtype)
    except TypeError:
        return None


def dim_order(tensor: TensorValue) -> tuple[int, ...]:
    """Contiguous, unless the file names another order of its dimensions."""
    contiguous = tuple(range(len(tensor.shape)))
    return tensor.dim_order if tuple(sorted(tensor.dim_order)) == contiguous else contiguous


def laid_out(values: NDArray[Any], tensor: TensorValue) -> Array:
    """The values in the tensor's type and dim order. They keep their own shape."""
    order = dim_order(tensor)
    stored = np.ascontiguousarray(values.transpose(order), numpy_dtype(tensor))
    if tensor.dtype == "bfloat16":
        # It is the upper half of a float32.
        stored = (stored.view(np.uint32) >> 16).astype(np.uint16)
    return Array(tensor.dtype, values.shape, order, stored.tobytes())
