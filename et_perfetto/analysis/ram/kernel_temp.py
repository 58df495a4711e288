"""What kernels take from the temp allocator, which the runtime empties after every instruction."""

from collections.abc import Callable
from typing import NamedTuple

from ...model.assumptions import Assumptions
from ...model.operators import without_overload
from ...model.program import StoredInstruction, StoredMethod, TensorValue

# The kernels of ExecuTorch's own libraries. Those without a rule below never ask the temp allocator.
_KNOWN_NAMESPACES = (
    "aten::",
    "dim_order_ops::",
    "et_copy::",
    "executorch_prim::",
    "quantized_decomposed::",
)
_KNOWN_KERNELS = frozenset(
    {
        "llama::fallback",
        "llama::fast_hadamard_transform",
        "llama::update_cache",
        "llama::update_cache_with_indices",
        "preprocess::tile_crop",
    }
)

_FLOAT_BYTES = 4
# A std::pair of an element and its 64-bit index.
_TOPK_ENTRY_BYTES = 16

# Attention works on tiles of queries by keys. From each number of queries up, how many a tile has.
_QUERY_TILES = ((768, 256), (192, 64), (0, 32))
_KEY_TILE = 512
_ATTENTION_IN_TEMP_SINCE = (1, 1)
# The position of custom_quantized_sdpa's `is_seq_at_dim_2`.
_HEADS_FIRST_ARGUMENT = 14
# The positions of two more arguments.
_VALUES_AND_MASK = {
    "llama::custom_quantized_sdpa": (2, 4),
    "llama::custom_sdpa": (2, 4),
    "llama::sdpa_with_kv_cache": (4, 7),
}

_DELTA_RULE_CHUNK = 32

# The blocks that one call asks for at its largest shapes, or None if its arguments are not the expected ones.
Rule = Callable[[StoredInstruction, StoredMethod, Assumptions], list[int] | None]


def takes_nothing(operator: str) -> bool:
    """Whether a kernel without a rule is known never to ask."""
    return operator.startswith(_KNOWN_NAMESPACES) or without_overload(operator) in _KNOWN_KERNELS


class AttentionTile(NamedTuple):
    """What each thread of a flash attention kernel works on at once, when its cache is full."""

    queries: int
    keys: int
    head_size: int
    # Those of the query and of the result.
    dtype: str
    result_dtype: str
    # Without a mask, a call looks only at the keys so far.
    follows_position: bool

    @property
    def sum_bytes(self) -> int:
        """The size of the floats that it computes in."""
        return 8 if self.result_dtype == "float64" else _FLOAT_BYTES

    def blocks(self, assumptions: Assumptions) -> list[int]:
        """What it asks the temp allocator for."""
        queries, keys = self.queries, self.keys
        # The scores, each row's maximum and sum, and the result.
        tile = (queries * keys + 2 * queries + queries * self.head_size) * self.sum_bytes
        if assumptions.executorch < _ATTENTION_IN_TEMP_SINCE:
            # These releases take it from the heap, and count the element's size twice.
            element_bytes = 1 if self.dtype == "int8" else self.sum_bytes
            return [(tile + queries * keys) * element_bytes * assumptions.threads]
        half_scores = queries * keys * 2 if self.result_dtype in ("float16", "bfloat16") else 0
        # This is asked for whether or not the values are quantized.
        dequantized_values = keys * self.head_size * self.sum_bytes
        return [size * assumptions.threads for size in (tile, half_scores, dequantized_values) if size]


def attention_tile(instruction: StoredInstruction, method: StoredMethod) -> AttentionTile | None:
    """None for another kernel, or if its arguments are not the expected ones."""
    if (positions := _VALUES_AND_MASK.get(without_overload(instruction.operator))) is None:
        return None
    query, values, mask, result = (tensor_at(instruction, method, position) for position in (0, *positions, -1))
    if query is None or values is None or result is None or len(query.shape) != 4 or len(values.shape) != 4:
        return None
    sequence_dim = 2 if _literal(instruction, method, _HEADS_FIRST_ARGUMENT) is True else 1
    length = query.shape[sequence_dim]
    queries = min(length, next(tile for least, tile in _QUERY_TILES if length >= least))
    keys = min(values.shape[sequence_dim], _KEY_TILE)
    return AttentionTile(queries, keys, query.shape[-1], query.dtype, result.dtype, follows_position=mask is None)


def tensor_at(instruction: StoredInstruction, method: StoredMethod, position: int) -> TensorValue | None:
    """That argument, if there is one and it is a tensor."""
    args = instruction.args
    return method.tensors.get(args[position]) if -len(args) <= position < len(args) else None


def _literal(instruction: StoredInstruction, method: StoredMethod, position: int) -> object:
    return method.literals.get(instruction.args[position]) if position < len(instruction.args) else None


def _topk(instruction: StoredInstruction, method: StoredMethod, assumptions: Assumptions) -> list[int] | None:
    """It sorts one line of the searched dimension at a time."""
    searched, dim = tensor_at(instruction, method, 0), _literal(instruction, method, 2)
    if searched is None or not isinstance(dim, int):
        return None
    shape = searched.shape or (1,)
    return [shape[dim] * _TOPK_ENTRY_BYTES] if -len(shape) <= dim < len(shape) else None


def _attention(instruction: StoredInstruction, method: StoredMethod, assumptions: Assumptions) -> list[int] | None:
    tile = attention_tile(instruction, method)
    return tile.blocks(assumptions) if tile else None


def _gated_delta_rule(
    instruction: StoredInstruction, method: StoredMethod, assumptions: Assumptions
) -> list[int] | None:
    """One token takes two rows. Several are worked on in chunks, one for each thread."""
    query, values, decay = (tensor_at(instruction, method, position) for position in (0, 2, 3))
    if query is None or values is None or decay is None or len(query.shape) != 4 or len(values.shape) != 4:
        return None
    _, _, tokens, key_size = query.shape
    value_size = values.shape[-1]
    if tokens == 1:
        return [2 * value_size * _FLOAT_BYTES]
    decay_size = key_size if len(decay.shape) == 4 else 1
    # The arrays of ChunkScratch.
    row = 3 * decay_size + key_size + 2 * value_size + 2 * _DELTA_RULE_CHUNK + 1
    return [_DELTA_RULE_CHUNK * row * _FLOAT_BYTES * assumptions.threads]


RULES: dict[str, Rule] = {
    "aten::topk": _topk,
    "llama::channelwise_gated_delta_rule": _gated_delta_rule,
    "llama::gated_delta_rule": _gated_delta_rule,
    **dict.fromkeys(_VALUES_AND_MASK, _attention),
}
