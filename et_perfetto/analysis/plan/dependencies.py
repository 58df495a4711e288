"""Finds the earlier steps that each step of a method without jumps must stay behind."""

from collections import defaultdict
from collections.abc import Hashable

from ...model.accesses import Access
from ...model.capture import Method, Tensor
from ...model.program import StoredMethod
from ...model.purity import is_pure
from .buffers import Buffers

# What impure instructions may all change: a random generator, a delegate's state, or something outside.
_THE_WORLD = "the world"
# The caller may pass one buffer as both an input and an output.
_CALLERS_MEMORY = "the caller's memory"


def derive(stored: StoredMethod, accesses: list[Access], method: Method, buffers: Buffers) -> list[tuple[int, ...]]:
    """By step. Two steps keep their order if one changes something that the other uses."""

    def bytes_of(tensor: Tensor) -> Hashable:
        if tensor.mem_id is None:
            return _CALLERS_MEMORY
        place = buffers.of_allocations.get(tensor)
        return ("buffer", place.buffer) if place else tensor

    # Scalars, and the shape and pointer of a dynamic view, pass through the value and not through bytes.
    written_values = {value for access in accesses for value in (*access.writes, access.returned)}
    history = _History()
    after = []
    for step, (instruction, access) in enumerate(zip(stored.instructions, accesses, strict=True)):
        touched = method.instructions[step]
        reads = [*map(bytes_of, touched.reads), *(value for value in access.reads if value in written_values)]
        tensors = (stored.tensors[value] for value in access.reads if value in stored.tensors)
        reads += (tensor.data_key for tensor in tensors if tensor.is_constant)
        writes = [*map(bytes_of, touched.writes), *access.writes]
        if access.returned is not None:
            writes.append(access.returned)
        if not is_pure(instruction):
            writes += [*reads, _THE_WORLD]
        after.append(history.add(step, reads, writes))
    return after


class _History:
    """For each thing that steps use, its last writer and its readers since."""

    def __init__(self) -> None:
        self._writers: dict[Hashable, int] = {}
        self._readers: dict[Hashable, list[int]] = defaultdict(list)

    def add(self, step: int, reads: list[Hashable], writes: list[Hashable]) -> tuple[int, ...]:
        earlier = {self._writers[each] for each in (*reads, *writes) if each in self._writers}
        for each in reads:
            self._readers[each].append(step)
        for each in writes:
            earlier.update(self._readers.pop(each, ()))
            self._writers[each] = step
        earlier.discard(step)
        return tuple(sorted(earlier))
