"""What the optimized kernels take from malloc during a call. The portable ones, which firmware has, take nothing.

Matrix products go through Eigen, and Fourier transforms through pocketfft.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ...model.assumptions import Assumptions, Target
from ...model.program import StoredInstruction, StoredMethod
from .kernel_temp import attention_tile, tensor_at

# Eigen has its own loops for these only.
_ELEMENT_BYTES = {"float32": 4, "float64": 8}
# A block up to this size goes on the stack.
_STACK_BYTES = 128 * 1024
_VECTOR_BYTES = 16
# Eigen's own guess of one core's share of the caches.
_CORE_CACHE_BYTES = 1536 * 1024
_DEPTH_STEP = 8
_UNBLOCKED_BELOW = 48
_MOST_ROWS_IN_L2 = 576


class _Core(NamedTuple):
    """What Eigen knows of a CPU."""

    l1_bytes: int
    l2_bytes: int
    # Its kernel's tile is this many vectors by this many columns.
    vectors: int
    columns: int


# On x86 it asks for the sizes of the caches. Any of these usual kinds can take the most, depending on the shapes.
_X86 = tuple(_Core(l1 * 1024, l2 * 1024, vectors=2, columns=4) for l1, l2 in ((32, 512), (48, 1024), (48, 2048)))
_ARM = (_Core(16 * 1024, 512 * 1024, vectors=3, columns=8),)

Rule = Callable[[StoredInstruction, StoredMethod, Assumptions], int]


def product_bytes(rows: int, columns: int, depth: int, element_bytes: int, target: Target) -> int:
    """Eigen copies a block of each side. It is column-major, so `rows` is the length of a row of PyTorch's result."""
    if min(rows, columns, depth) == 0 or max(rows, columns, depth) < _UNBLOCKED_BELOW:
        return 0
    return max(_blocks_bytes(rows, columns, depth, element_bytes, core) for core in (_X86 if target.is_x86 else _ARM))


def _blocks_bytes(rows: int, columns: int, depth: int, element_bytes: int, core: _Core) -> int:
    tile_rows = core.vectors * _VECTOR_BYTES // element_bytes
    spare_l1 = core.l1_bytes - tile_rows * core.columns * element_bytes
    most_depth = _rounded_down(spare_l1 // ((tile_rows + core.columns) * element_bytes), _DEPTH_STEP)
    block_depth = _evened(depth, most_depth, _DEPTH_STEP, less=1)
    line_bytes = block_depth * element_bytes

    spare_l1 -= rows * line_bytes
    if spare_l1 >= core.columns * line_bytes:
        most_columns = spare_l1 // line_bytes
    else:
        most_columns = 3 * _CORE_CACHE_BYTES // (4 * most_depth * element_bytes)
    most_columns = _rounded_down(min(most_columns, _CORE_CACHE_BYTES // (2 * line_bytes)), core.columns)
    block_columns = _evened(columns, most_columns, core.columns)
    if (block_depth, block_columns) == (depth, columns):
        rows = _block_rows(rows, columns * line_bytes, line_bytes, tile_rows, core)
    return sum(size for size in (rows * line_bytes, block_columns * line_bytes) if size > _STACK_BYTES)


def _block_rows(rows: int, right_bytes: int, line_bytes: int, tile_rows: int, core: _Core) -> int:
    """Where nothing else is cut, the rows are, to a third of the nearest cache that the right side fits well."""
    if right_bytes <= 1024:
        most = core.l1_bytes // (3 * line_bytes)
    elif right_bytes <= 32 * 1024:
        most = min(core.l2_bytes // (3 * line_bytes), _MOST_ROWS_IN_L2)
    else:
        most = _CORE_CACHE_BYTES // (3 * line_bytes)
    most = min(most, rows)
    return _evened(rows, _rounded_down(most, tile_rows) or most, tile_rows) if most else rows


def _rounded_down(count: int, step: int) -> int:
    return count - count % step


def _evened(length: int, most: int, step: int, less: int = 0) -> int:
    """A block's length: `most`, less the steps that it can give to the last block without needing one more."""
    if length <= most or length % most == 0:
        return min(length, most)
    return most - step * ((most - less - length % most) // (step * (length // most + 1)))


def _product(instruction: StoredInstruction, method: StoredMethod, assumptions: Assumptions) -> int:
    """A batch is multiplied one matrix at a time, while `linear` takes all its input's rows as one."""
    left, right, result = (tensor_at(instruction, method, position) for position in (0, 1, -1))
    if not (left and right and result) or left.dtype not in _ELEMENT_BYTES or not left.shape or not result.shape:
        return 0
    lines = math.prod(left.shape[-2:-1] if len(right.shape) == 3 else left.shape[:-1])
    return product_bytes(result.shape[-1], lines, left.shape[-1], _ELEMENT_BYTES[left.dtype], assumptions.target)


def _attention(instruction: StoredInstruction, method: StoredMethod, assumptions: Assumptions) -> int:
    """Each thread multiplies its queries by its keys, and then the scores by its values."""
    tile = attention_tile(instruction, method)
    if tile is None or tile.result_dtype not in _ELEMENT_BYTES:
        return 0
    scores = product_bytes(tile.keys, tile.queries, tile.head_size, tile.sum_bytes, assumptions.target)
    result = product_bytes(tile.head_size, tile.queries, tile.keys, tile.sum_bytes, assumptions.target)
    return max(scores, result) * assumptions.threads


def _fourier(real_position: int) -> Rule:
    """The rule for a transform whose real side is that argument."""

    def rule(instruction: StoredInstruction, method: StoredMethod, assumptions: Assumptions) -> int:
        real, arguments = tensor_at(instruction, method, real_position), method.arguments_of(instruction)
        dims = arguments[1] if len(arguments) > 1 else None
        if not real or real.dtype not in _ELEMENT_BYTES or not isinstance(dims, list) or not real.size:
            return 0
        rank, element_bytes = len(real.shape), _ELEMENT_BYTES[real.dtype]
        lengths = [real.shape[dim] for dim in dims if isinstance(dim, int) and -rank <= dim < rank]
        if not lengths:
            return 0
        # The last dimension is transformed as real numbers, and the others as complex ones.
        sizes = [_transform_bytes(lengths[-1], math.prod(real.shape), element_bytes, is_real=True)]
        halved = math.prod(real.shape) // lengths[-1] * (lengths[-1] // 2 + 1)
        sizes += [_transform_bytes(length, halved, element_bytes, is_real=False) for length in lengths[:-1]]
        # The inverse of several dimensions works on a copy of its input.
        copy = 2 * halved * element_bytes if real_position and len(lengths) > 1 else 0
        return copy + max(sizes)

    return rule


def _transform_bytes(length: int, elements: int, element_bytes: int, *, is_real: bool) -> int:
    """A table of factors, and two copies of as many lines as a vector holds."""
    lanes = _VECTOR_BYTES // element_bytes
    lines = lanes if elements // length >= lanes else 1
    if not _is_convolved(length, is_real):
        return length * element_bytes * (1 if is_real else 2) * (1 + 2 * lines)
    # Bluestein's method has two tables, and works on complex lines of twice the length.
    return length * element_bytes * (8 + (11 if is_real else 10) * lines)


@cache
def _is_convolved(length: int, is_real: bool) -> bool:
    """Whether pocketfft expects a transform of twice the length to be cheaper, for a large prime factor."""
    largest, factor = length, 2
    while factor * factor <= largest:
        largest, factor = (largest // factor, factor) if largest % factor == 0 else (largest, factor + 1)
    cost_per_element = 1.1 * largest / (2 if is_real else 1)
    return largest * largest > length and cost_per_element > 12 * math.log2(2 * length)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("aten::bmm", "aten::linear", "aten::mm"), _product),
    **dict.fromkeys(("llama::custom_sdpa", "llama::sdpa_with_kv_cache"), _attention),
    "aten::_fft_r2c": _fourier(real_position=0),
    "aten::_fft_c2r": _fourier(real_position=-1),
}
