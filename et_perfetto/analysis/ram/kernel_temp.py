"""What kernels take from the temp allocator, which the runtime empties after every instruction."""

from collections.abc import Callable, Sequence

from ...model.assumptions import Assumptions
from ...model.delegate_memory import Basis, Figure
from ...model.operators import without_overload
from ...model.program import StoredInstruction, StoredMethod, TensorValue
from ...units import align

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
_MOST_NAMED = 3

_FLOAT_BYTES = 4
# A std::pair of an element and its 64-bit index.
_TOPK_ENTRY_BYTES = 16

# Attention works on tiles of queries by keys. From each number of queries up, how many a tile has.
_QUERY_TILES = ((768, 256), (192, 64), (0, 32))
_KEY_TILE = 512
_ATTENTION_ALIGNMENT = 64
_ATTENTION_IN_TEMP_SINCE = (1, 1)
# The position of custom_quantized_sdpa's `is_seq_at_dim_2`.
_HEADS_FIRST_ARGUMENT = 14

_DELTA_RULE_CHUNK = 32

# The bytes for one call at its largest shapes, or None if its arguments are not the expected ones.
Rule = Callable[[StoredInstruction, StoredMethod, Assumptions], int | None]


def peak(method: StoredMethod, assumptions: Assumptions) -> Figure:
    """The most that one kernel call takes. Kernels that we do not know make it a lower bound, and are named."""
    operators = {
        each.operator for each in method.instructions if each.kind == "kernel" and not each.vouched.takes_no_temp
    }
    rules = {operator: _RULES[name] for operator in operators if (name := without_overload(operator)) in _RULES}
    unknown = {operator for operator in operators - rules.keys() if not _takes_nothing(operator)}
    most = 0
    for instruction in method.instructions if rules else ():
        if rule := rules.get(instruction.operator):
            size = rule(instruction, method, assumptions)
            if size is None:
                unknown.add(instruction.operator)
            most = max(most, size or 0)
    if unknown:
        return Figure(most, Basis.AT_LEAST, f"the temp memory of {_listed(unknown)} is unknown")
    return Figure(most, Basis.EXACT)


def _takes_nothing(operator: str) -> bool:
    return operator.startswith(_KNOWN_NAMESPACES) or without_overload(operator) in _KNOWN_KERNELS


def _listed(operators: set[str]) -> str:
    names = sorted({without_overload(operator) for operator in operators})
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _tensor(instruction: StoredInstruction, method: StoredMethod, position: int) -> TensorValue | None:
    args = instruction.args
    return method.tensors.get(args[position]) if -len(args) <= position < len(args) else None


def _literal(instruction: StoredInstruction, method: StoredMethod, position: int) -> object:
    return method.literals.get(instruction.args[position]) if position < len(instruction.args) else None


def _topk(instruction: StoredInstruction, method: StoredMethod, assumptions: Assumptions) -> int | None:
    """It sorts one line of the searched dimension at a time."""
    searched, dim = _tensor(instruction, method, 0), _literal(instruction, method, 2)
    if searched is None or not isinstance(dim, int):
        return None
    shape = searched.shape or (1,)
    return shape[dim] * _TOPK_ENTRY_BYTES if -len(shape) <= dim < len(shape) else None


def _attention(values_position: int) -> Rule:
    """The rule for a flash attention kernel, once its cache is full. Each thread has its own tile."""

    def rule(instruction: StoredInstruction, method: StoredMethod, assumptions: Assumptions) -> int | None:
        query, values, result = (_tensor(instruction, method, position) for position in (0, values_position, -1))
        if query is None or values is None or result is None or len(query.shape) != 4 or len(values.shape) != 4:
            return None
        sequence_dim = 2 if _literal(instruction, method, _HEADS_FIRST_ARGUMENT) is True else 1
        length, head_size = query.shape[sequence_dim], query.shape[-1]
        queries = min(length, next(tile for least, tile in _QUERY_TILES if length >= least))
        keys = min(values.shape[sequence_dim], _KEY_TILE)
        sum_bytes = 8 if result.dtype == "float64" else _FLOAT_BYTES
        # The scores, each row's maximum and sum, and the result.
        tile = (queries * keys + 2 * queries + queries * head_size) * sum_bytes
        if assumptions.executorch < _ATTENTION_IN_TEMP_SINCE:
            # These releases take it from the heap, and count the element's size twice.
            element_bytes = 1 if query.dtype == "int8" else sum_bytes
            return (tile + queries * keys) * element_bytes * assumptions.threads
        half_scores = queries * keys * 2 if result.dtype in ("float16", "bfloat16") else 0
        # This is asked for whether or not the values are quantized.
        dequantized_values = keys * head_size * sum_bytes
        return _end_to_end([size * assumptions.threads for size in (tile, half_scores, dequantized_values)])

    return rule


def _end_to_end(sizes: Sequence[int]) -> int:
    return sum(align(size, _ATTENTION_ALIGNMENT) for size in sizes[:-1]) + sizes[-1]


def _gated_delta_rule(instruction: StoredInstruction, method: StoredMethod, assumptions: Assumptions) -> int | None:
    """One token takes two rows. Several are worked on in chunks, one for each thread."""
    query, values, decay = (_tensor(instruction, method, position) for position in (0, 2, 3))
    if query is None or values is None or decay is None or len(query.shape) != 4 or len(values.shape) != 4:
        return None
    _, _, tokens, key_size = query.shape
    value_size = values.shape[-1]
    if tokens == 1:
        return 2 * value_size * _FLOAT_BYTES
    decay_size = key_size if len(decay.shape) == 4 else 1
    # The arrays of ChunkScratch.
    row = 3 * decay_size + key_size + 2 * value_size + 2 * _DELTA_RULE_CHUNK + 1
    return _DELTA_RULE_CHUNK * row * _FLOAT_BYTES * assumptions.threads


_RULES: dict[str, Rule] = {
    "aten::topk": _topk,
    "llama::channelwise_gated_delta_rule": _gated_delta_rule,
    "llama::custom_quantized_sdpa": _attention(values_position=2),
    "llama::custom_sdpa": _attention(values_position=2),
    "llama::gated_delta_rule": _gated_delta_rule,
    "llama::sdpa_with_kv_cache": _attention(values_position=4),
}
