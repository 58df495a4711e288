"""Makes up inputs for a method, at the largest shapes that it takes.

The file does not say which integers are valid, so this looks at what each integer input is used for.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import FormatError
from ..model import accesses
from ..model.method_call import Array, Value
from ..model.operators import without_overload
from ..model.program import StoredMethod, TensorValue
from . import arrays

_INDEX_TYPES = ("int32", "int64")
_EMBEDDINGS = ("aten::embedding", "quantized_decomposed::embedding_")
# These index their first argument with later ones.
_INDEXING = ("aten::index", "aten::gather", "aten::scatter", "llama::")
# A number read out of a tensor is a position or a length.
_READS_NUMBER = "aten::_local_scalar_dense"


class _Dependence(NamedTuple):
    """An integer input, by its value's index, that some tensor was computed from."""

    input: int
    is_unchanged: bool


def has_indexes(method: StoredMethod) -> bool:
    """Whether an input could be an index, for which not every number will do."""
    return bool(integer_inputs(method))


def generate(method: StoredMethod, seed: int = 0, *, integers: int | None = None) -> list[Value]:
    """The same inputs for the same seed. `integers` puts that number in every int32 and int64 tensor.

    Floats lie in [0, 1). Tokens are random rows of their embedding, other indexes are 0, and masks are all ones.
    """
    random = np.random.default_rng(seed)
    bounds = index_bounds(method)
    inputs: list[Value] = []
    for position, index in enumerate(method.inputs):
        if (tensor := method.tensors.get(index)) is None:
            inputs.append(traced_scalar(method, position))
        elif (dtype := arrays.numpy_dtype(tensor)) is None:
            inputs.append(Array(tensor.dtype, tensor.shape, arrays.dim_order(tensor), bytes(tensor.size)))
        elif tensor.dtype not in _INDEX_TYPES:
            inputs.append(arrays.laid_out(_data(random, tensor, dtype), tensor))
        elif integers is None and index in bounds:
            inputs.append(arrays.laid_out(random.integers(bounds[index], size=tensor.shape), tensor))
        else:
            inputs.append(arrays.laid_out(np.full(tensor.shape, 1 if integers is None else integers), tensor))
    return inputs


def traced_scalar(method: StoredMethod, position: int) -> Value:
    """An input that is no tensor. The runtime takes only the value that it was exported with."""
    index = method.inputs[position]
    value = method.literals.get(index)
    if index in method.lists or isinstance(value, str | tuple):
        raise FormatError(
            f"input {position} of {method.name} is a list or a string, which ExecuTorch's Python runtime cannot pass",
            "Record the dump with a C++ runner",
        )
    return value


def _data(random: np.random.Generator, tensor: TensorValue, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind == "b":
        return np.ones(tensor.shape, dtype)
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, tensor.shape, dtype, endpoint=True)
    return random.random(tensor.shape, np.float32)


def integer_inputs(method: StoredMethod) -> list[int]:
    """The inputs that are int32 or int64 tensors, by their values' indexes."""
    return [index for index in method.tensors_among(method.inputs) if method.tensors[index].dtype in _INDEX_TYPES]


def index_bounds(method: StoredMethod) -> dict[int, int]:
    """For each input that is used as an index, a number that its values must stay below."""

    def place(index: int) -> tuple[int | None, int]:
        # A static view is another value on the same bytes, with no instruction between the two.
        tensor = method.tensors[index]
        return tensor.mem_id, index if tensor.mem_id is None else tensor.offset

    if not has_indexes(method):
        return {}
    flows = defaultdict(set, {place(index): {_Dependence(index, True)} for index in integer_inputs(method)})
    bounds: dict[int, int] = {}
    for instruction, access in zip(method.instructions, accesses.of_method(method), strict=True):
        operator = without_overload(instruction.operator)
        read = method.tensors_among(access.reads)
        is_embedding = operator.startswith(_EMBEDDINGS)
        indexes = read if operator == _READS_NUMBER else []
        if is_embedding or operator.startswith(_INDEXING):
            indexes = [index for index in read if index != instruction.args[0]]
        for flow in (flow for index in indexes for flow in flows[place(index)]):
            table = method.tensors.get(instruction.args[0]) if is_embedding and flow.is_unchanged else None
            rows = max(1, table.shape[0]) if table and table.shape else 1
            bounds[flow.input] = min(rows, bounds.get(flow.input, rows))

        only_moves = operator.endswith(("_copy", "clone", "et_view", "_dim_order"))
        passed_on = {
            _Dependence(flow.input, flow.is_unchanged and only_moves) for index in read for flow in flows[place(index)]
        }
        for index in method.tensors_among(access.writes):
            flows[place(index)] = passed_on if method.tensors[index].dtype in _INDEX_TYPES else set()
    return bounds
