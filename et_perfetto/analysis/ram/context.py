"""How a language model's memory grows with the context length that it is exported for.

The file holds one length only, so this goes by shapes: what has a dimension of that length is taken to grow with it.
The longest prompt of one call is taken to stay as it is.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

from ...model.accesses import Access
from ...model.capture import Method, Tensor
from ...model.operators import COPY_PART, without_overload
from ...model.program import ListKind, LiteralValue, StoredMethod, TensorValue
from ...model.ram import ContextEstimate, Growth, Prediction

# In order of preference. The second is the longest prompt, which older exports also used for the context.
LENGTH_METHODS = ("get_max_context_len", "get_max_seq_len")
_MOST_ITEMS = 16
_MOST_CHARACTERS = 200
_EMBEDDING, _SIZE = "aten::embedding", "aten::sym_size"
_INDEX_TYPES = ("int32", "int64")
# These pick rows out of their first argument.
_LOOKUPS = COPY_PART | {_EMBEDDING, "aten::index", "aten::index_select"}

Scalar = int | float | bool | str


class ConstantMethod(NamedTuple):
    """A method that runs nothing, and what it returns. The file does not tell a list of one from its item."""

    name: str
    value: Scalar | tuple[Scalar, ...]


class AnalysedMethod(Protocol):
    """A method as it is stored, and with its lifetimes."""

    @property
    def stored(self) -> StoredMethod: ...

    @property
    def accesses(self) -> list[Access]: ...

    @property
    def method(self) -> Method: ...


def constant_methods(methods: Iterable[StoredMethod]) -> list[ConstantMethod]:
    """The methods that only return scalars or a short list of them, in the file's order."""
    found = []
    for method in methods:
        if not (method.instructions or method.inputs) and (values := _returned(method)):
            found.append(ConstantMethod(method.name, values[0] if len(values) == 1 else values))
    return found


def _returned(method: StoredMethod) -> tuple[Scalar, ...]:
    """Empty if there are too many values, or one that is no short scalar."""
    values: list[LiteralValue] = []
    for index in method.outputs:
        if index in method.lists and method.lists[index].kind is ListKind.INT:
            values += [method.literals.get(item) for item in method.lists[index].items]
        else:
            value = method.literals.get(index)
            values += value if isinstance(value, tuple) else [value]
        if len(values) > _MOST_ITEMS:
            return ()
    scalars = tuple(each for each in values if isinstance(each, Scalar) and len(str(each)) <= _MOST_CHARACTERS)
    return scalars if len(scalars) == len(values) else ()


def estimate(methods: Sequence[AnalysedMethod], prediction: Prediction) -> ContextEstimate | None:
    """None unless the program states a context length, and has state with a dimension of that length."""
    stated = dict(constant_methods(each.stored for each in methods))
    source = next((name for name in LENGTH_METHODS if name in stated), "")
    length = stated.get(source)
    # At a length of one, every dimension of one would seem to be the context.
    if not isinstance(length, int) or length <= 1:
        return None
    caches = {each.method.name: own for each in methods if (own := _caches(each.method, length))}
    if not caches:
        return None
    distinct = {_identity(tensor): tensor for own in caches.values() for tensor in own}
    return ContextEstimate(
        length=length,
        source=source,
        state=_total(_growth(tensor, length) for tensor in distinct.values()),
        temporaries=_total(_temporaries(each.method, length) for each in methods if each.method.name in caches),
        workspaces=_workspaces([each.method for each in methods if each.method.name in caches], prediction, length),
        constants=_constants([each for each in methods if each.method.name in caches], length),
    )


def _caches(method: Method, length: int) -> list[Tensor]:
    return [each for each in method.tensors if each.kind == "state" and length in (each.shape or ())]


def _growing_temporaries(method: Method, length: int) -> list[Tensor]:
    """Only what comes from a cache, an input or a mask. A transposed weight can have the same dimension by chance."""
    candidates = {each for each in method.tensors if length in (each.shape or ())}
    growing = {each for each in candidates if each.kind in ("state", "input") or each.dtype == "bool"}
    for instruction in method.instructions:
        if not growing.isdisjoint(instruction.reads):
            growing.update(candidates.intersection(instruction.writes))
    return [each for each in growing if each.kind != "state"]


def _identity(state: Tensor) -> object:
    """Methods share planned state by its address, and the caller's by its name."""
    if state.shared:
        return state.offset
    return state.name if state.mem_id is None and state.name else state


def _total(parts: Iterable[Growth]) -> Growth:
    return Growth(*map(sum, zip(*parts, strict=True)))


def _is_mask(shape: tuple[int, ...], dtype: str | None, length: int) -> bool:
    """A cache whose head size happens to be the length is neither boolean nor a plain square."""
    return shape == (length, length) or (dtype == "bool" and shape.count(length) > 1)


def _growth(tensor: Tensor, length: int) -> Growth:
    # One side of a dynamic square is the prompt.
    if _is_mask(tensor.shape or (), tensor.dtype, length) and not tensor.dynamic:
        return Growth(per_token_pair=tensor.size // length**2)
    return Growth(per_token=tensor.size // length)


def _temporaries(method: Method, length: int) -> Growth:
    per_token: Counter[int] = Counter()
    per_token_pair: Counter[int] = Counter()
    for tensor in _growing_temporaries(method, length):
        for changes, size in zip((per_token, per_token_pair), _growth(tensor, length), strict=True):
            changes[tensor.first_step] += size
            changes[tensor.last_step + 1] -= size
    return Growth(_peak(per_token), _peak(per_token_pair))


def _workspaces(methods: list[Method], prediction: Prediction, length: int) -> Growth:
    """A call that is given a tensor of that length is taken to grow as a whole, which errs on the large side."""
    calls = {each.name: each.delegate_calls for each in prediction.methods}
    sizes = [
        call.memory.workspace.size or 0
        for method in methods
        for call in calls[method.name]
        if any(length in (tensor.shape or ()) for tensor in method.instructions[call.step].reads)
    ]
    return Growth((max(sizes, default=0) if prediction.assumptions.shared_workspace else sum(sizes)) // length)


def _peak(changes: Counter[int]) -> int:
    return max(accumulate((changes[step] for step in sorted(changes)), initial=0))


def _constants(methods: list[AnalysedMethod], length: int) -> Growth:
    """Tables with a row for each position, or for some multiple of the positions, as rotary embeddings often have."""
    tables = {}
    for each in methods:
        for operator, table, by_position in _lookups(each, length):
            rows = next((size for size in table.shape if size != 1), 1)
            # Many a weight has a multiple of the length by chance.
            if rows == length or (by_position and rows % length == 0):
                is_mask = operator != _EMBEDDING and _is_mask(table.shape, table.dtype, rows)
                growth = Growth(0, table.size // length**2) if is_mask else Growth(table.size // length)
                tables[table.name if table.external else table.data_index] = growth
    return _total(tables.values())


def _lookups(analysed: AnalysedMethod, length: int) -> Iterator[tuple[str, TensorValue, bool]]:
    """Each constant whose rows are picked, unless by token, and whether they are picked by position.

    A position is an input, or a counter in the state, that also tells where to read or write a cache.
    """
    stored, sources = analysed.stored, _integer_sources(analysed)
    caches = set(_caches(analysed.method, length))
    positions: set[int] = set()
    for access in analysed.accesses:
        if any(caches.intersection(analysed.method.allocations.get(value, ())) for value in access.reads):
            positions.update(*(sources.get(value, ()) for value in access.reads))
    for instruction, access in zip(stored.instructions, analysed.accesses, strict=True):
        operator = without_overload(instruction.operator)
        table = stored.tensors.get(instruction.args[0]) if operator in _LOOKUPS and instruction.args else None
        picked_by = set().union(*(sources.get(value, ()) for value in access.reads))
        if table and table.is_constant and not (operator == _EMBEDDING and picked_by - positions):
            yield operator, table, bool(picked_by & positions)


def _integer_sources(analysed: AnalysedMethod) -> dict[int, set[int]]:
    """For each value that holds no floats, the inputs and state whose contents it is computed from."""
    stored, allocations = analysed.stored, analysed.method.allocations

    def is_integer(value: int) -> bool:
        return value not in stored.tensors or stored.tensors[value].dtype in _INDEX_TYPES

    state = (value for value, tensors in allocations.items() if any(each.kind == "state" for each in tensors))
    sources = {value: {value} for value in (*stored.inputs, *state) if is_integer(value)}
    for instruction, access in zip(stored.instructions, analysed.accesses, strict=True):
        if without_overload(instruction.operator) != _SIZE:
            found = set().union(*(sources.get(value, ()) for value in access.reads))
            sources.update((value, found) for value in access.writes if found and is_integer(value))
    return sources
