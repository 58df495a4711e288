"""Chooses the values that a rewritten method keeps, and numbers them as ExecuTorch's emitter would.

The file marks neither state nor a static view's base. Readers tell both from the order of the values.
"""

from collections.abc import Iterator, Sequence

from ..model.capture import Method
from ..model.program import DataKey, StoredMethod


def used_data(methods: Sequence[StoredMethod]) -> set[DataKey]:
    """The data that any instruction, list, input or output names."""
    return {
        tensor.data_key
        for method in methods
        for index in _named(method)
        if (tensor := method.tensors.get(index)) and tensor.has_data
    }


def unused_constants(methods: Sequence[StoredMethod], used: set[DataKey]) -> dict[DataKey, int]:
    """The size of each."""
    tensors = (tensor for method in methods for tensor in method.tensors.values())
    return {each.data_key: each.size for each in tensors if each.is_constant and each.data_key not in used}


def _named(method: StoredMethod) -> Iterator[int]:
    yield from method.inputs
    yield from method.outputs
    for instruction in method.instructions:
        yield from instruction.args
    for listed in method.lists.values():
        yield from listed.items


def new_order(stored: StoredMethod, method: Method, steps: Sequence[int], used: set[DataKey]) -> list[int]:
    """The present index of each new value, for the instructions in the order `steps`."""
    unused = {index for index, tensor in stored.tensors.items() if tensor.is_constant and tensor.data_key not in used}
    placeholder_count = _placeholder_count(stored, method)
    if list(steps) == sorted(steps) and not stored.wholes and not _has_late_view(stored, placeholder_count):
        return [index for index in range(stored.value_count) if index not in unused]
    return [index for index in _by_first_use(stored, steps, placeholder_count) if index not in unused]


def _has_late_view(stored: StoredMethod, placeholder_count: int) -> bool:
    """The emitter numbers a call's new result after its arguments. A script that adds views may put them last."""
    if any(each.kind not in ("kernel", "delegate") for each in stored.instructions):
        return False
    named = set(range(placeholder_count))
    for arguments in (each.args for each in stored.instructions if each.args):
        new = [index for index in stored.expand(arguments) if index not in named]
        planned = (index for index in new if index in stored.tensors and stored.tensors[index].mem_id)
        if arguments[-1] not in named and max(planned, default=0) > arguments[-1]:
            return True
        named.update(new, arguments)
    return False


def _by_first_use(stored: StoredMethod, steps: Sequence[int], placeholder_count: int) -> list[int]:
    """All its values: the placeholders, then the rest as these steps name them. A part names its whole."""
    first_use: dict[int, int] = {}
    for position, step in enumerate(steps):
        arguments = stored.instructions[step].args
        for index in (*arguments, *stored.expand(arguments)):
            first_use.setdefault(index, position)
    first_use.update(dict.fromkeys(range(placeholder_count), -1))
    places = {index: float(first_use.get(index, len(steps))) for index in range(stored.value_count)}
    for part, whole in stored.wholes.items():
        places[whole] = min(places[whole], max(places[part] - 0.5, -1))
    # The sort is stable, so a list still follows its items.
    return sorted(places, key=places.__getitem__)


def _placeholder_count(stored: StoredMethod, method: Method) -> int:
    """Parameters and state come first, then the inputs."""
    if stored.inputs:
        return max(stored.inputs) + 1
    computed = (index for index, own in method.allocations.items() if any(each.producer is not None for each in own))
    return min(computed, default=0)
