"""What ExecuTorch's runtime asks of the method allocator and the temp allocator.

`Method::load` makes a fixed series of requests. This repeats them in order, since in a pool the padding before each
depends on all that came before.
"""

from collections.abc import Mapping
from typing import NamedTuple

from ...model.assumptions import Assumptions, MethodAllocator, TempAllocator
from ...model.delegate_memory import Basis, DelegateMemory, Figure
from ...model.program import StoredInstruction, StoredMethod
from . import kernel_calls
from .kernel_calls import KernelUse
from .runtime_types import BYTE, INT32, MOST_DIMENSIONS, RuntimeTypes, Type, runtime_types

# The releases that changed the requests.
_INPUT_FLAGS_SINCE = _MERGED_MAPS_SINCE = _TEMP_LOOKUPS_SINCE = (1, 0)
_LOOKUP_RESERVE_SINCE = (1, 5)
# The releases that the figures were compared with. The rest were read.
_MEASURED_RELEASES = ((1, 5), (1, 6))


class AllocatorUse(NamedTuple):
    """What one method needs of the two allocators."""

    # The bytes that it asks for, with a pool's padding.
    method_allocator: Figure
    # The most that is held at once for operator lookups or by a kernel. Delegates' needs are not in it.
    # With no temp pool, this is what kernels briefly take from the heap instead.
    temp: Figure
    # How many requests the method allocator gets, and how many of its bytes go before any delegate loads.
    requests: int
    value_bytes: int
    kernels: KernelUse


class _Allocator:
    """Adds requests up. A pool aligns each, even an empty one; malloc's own rounding is not counted."""

    def __init__(self, kind: MethodAllocator) -> None:
        self.pads = kind is MethodAllocator.POOL
        self.used = self.requests = 0

    def take(self, what: Type, count: int = 1) -> None:
        size, alignment = what
        self.used += size * count + (-self.used % alignment if self.pads else 0)
        self.requests += 1


def predict(
    method: StoredMethod,
    delegates: Mapping[int, DelegateMemory | None],
    merges_data_maps: bool,
    assumptions: Assumptions,
) -> AllocatorUse:
    """`delegates` is by step, with None for an unknown backend. A pool is taken to start 8-byte aligned.

    `merges_data_maps` says that the program has named data of its own and is loaded with a .ptd too.
    """
    release = assumptions.executorch
    types = runtime_types(assumptions.target.pointer_bytes, release)
    lookups_in_pool = assumptions.has_temp_pool and release >= _TEMP_LOOKUPS_SINCE
    loaded = _loaded_delegates(method, delegates)

    allocator = _Allocator(assumptions.method_allocator)
    if assumptions.temp_allocator is TempAllocator.NONE:
        allocator.take(types.platform_allocator)
    allocator.take(types.value, method.value_count)
    if release >= _INPUT_FLAGS_SINCE and method.inputs:
        allocator.take(BYTE, len(method.inputs))
    if external := sum(tensor.mem_id is None for tensor in method.tensors.values() if tensor.external):
        allocator.take(types.external_constant, external)
    _take_values(allocator, method, types)
    allocator.take(types.delegate, len(loaded))
    value_bytes = allocator.used
    if merges_data_maps and release >= _MERGED_MAPS_SINCE:
        allocator.take(types.merged_data_map)
    for delegate in loaded:
        allocator.take(types.compile_spec, delegate.compile_specs)
        if delegate.share.size:
            allocator.take(BYTE, delegate.share.size)
    allocator.take(types.chain)
    # A kernel and a span of arguments for each instruction, in two arrays.
    allocator.take(types.instruction, len(method.instructions))
    allocator.requests += 1
    _take_calls(allocator, method, types, with_lookups=not lookups_in_pool)

    kernels = kernel_calls.of_method(method, assumptions)
    lookups = _pool_for_lookups(method, types, release) if lookups_in_pool else 0
    return AllocatorUse(
        _qualified(Figure(allocator.used, Basis.EXACT), [delegate.share for delegate in loaded], release),
        _qualified(kernels.temp._replace(size=max(lookups, kernels.temp.size or 0)), [], release),
        allocator.requests,
        value_bytes,
        kernels,
    )


def known(delegates: Mapping[int, DelegateMemory]) -> dict[int, DelegateMemory | None]:
    """As `predict` takes them."""
    return {step: None if memory.workspace.basis is Basis.UNKNOWN else memory for step, memory in delegates.items()}


def _qualified(figure: Figure, shares: list[Figure], release: tuple[int, int]) -> Figure:
    """The figure with the basis and cause of whatever in it is least certain. An unknown share counts as nothing."""
    reasons = [figure, *shares]
    if release not in _MEASURED_RELEASES:
        reasons.append(Figure(0, Basis.MODELLED, f"not measured on ExecuTorch {release[0]}.{release[1]}"))
    worst = max(reasons, key=lambda reason: reason.basis)
    return Figure(figure.size, min(worst.basis, Basis.AT_LEAST), worst.cause)


class _DelegateRequests(NamedTuple):
    compile_specs: int
    # What its backend asks for.
    share: Figure


def _loaded_delegates(method: StoredMethod, delegates: Mapping[int, DelegateMemory | None]) -> list[_DelegateRequests]:
    by_index = {}
    for step, instruction in enumerate(method.instructions):
        if delegate := instruction.delegate:
            memory = delegates.get(step)
            unknown = Figure(None, Basis.UNKNOWN, f"what {delegate.backend} adds is unknown")
            index = step if instruction.delegate_index is None else instruction.delegate_index
            by_index[index] = _DelegateRequests(
                len(delegate.compile_specs), memory.method_allocator if memory else unknown
            )
    return [by_index[index] for index in sorted(by_index)]


def _take_values(allocator: _Allocator, method: StoredMethod, types: RuntimeTypes) -> None:
    """What each value points to."""
    take, tensors, lists, literals = allocator.take, method.tensors, method.lists, method.literals
    boxed = {str, tuple}
    for index in range(method.value_count):
        if index in literals:
            if type(literals[index]) in boxed and types.boxed_array:
                take(types.boxed_array)
        elif tensor := tensors.get(index):
            rank = len(tensor.shape)
            # Only a tensor that can be resized has its own sizes and dim order. All have their own strides.
            if tensor.dynamic:
                take(INT32, rank)
                take(BYTE, rank)
            take(INT32, rank)
            take(types.tensor)
        else:
            # A pointer to each item's value, and room for a copy of each.
            kind, items = lists[index]
            take(types.pointer, len(items))
            take(types.list_item(kind), len(items))
            if types.boxed_list:
                take(types.boxed_list)


def _take_calls(allocator: _Allocator, method: StoredMethod, types: RuntimeTypes, with_lookups: bool) -> None:
    """Each call's list of arguments and, if nothing else can hold it, each kernel's lookup."""
    calls = [each for each in method.instructions if each.kind in ("kernel", "delegate")]
    kernels = [call for call in calls if call.kind == "kernel"] if with_lookups else []
    lookups = iter(_lookup_bytes(method, kernels, types))
    for call in calls:
        allocator.take(types.pointer, len(call.args))
        if with_lookups and call.kind == "kernel":
            allocator.take(BYTE, next(lookups))
    # Each dim order in a lookup is a request of its own.
    allocator.requests += sum([index in method.tensors for kernel in kernels for index in kernel.args])


def _lookup_bytes(method: StoredMethod, kernels: list[StoredInstruction], types: RuntimeTypes) -> list[int]:
    """To find a kernel, the runtime describes every argument, and copies the dim order of each that is a tensor."""
    per_value = [types.tensor_meta.size] * method.value_count
    for index, tensor in method.tensors.items():
        if index < method.value_count:
            per_value[index] += len(tensor.shape)
    bytes_for = per_value.__getitem__
    return [sum(map(bytes_for, kernel.args)) for kernel in kernels]


def _pool_for_lookups(method: StoredMethod, types: RuntimeTypes, release: tuple[int, int]) -> int:
    """The smallest temp pool that keeps every lookup out of the method allocator."""
    kernels = [each for each in method.instructions if each.kind == "kernel"]
    if release < _LOOKUP_RESERVE_SINCE:
        return max(_lookup_bytes(method, kernels, types), default=0)
    # The runtime passes over a pool that could not hold arguments of the highest rank.
    return max([len(kernel.args) for kernel in kernels], default=0) * (types.tensor_meta.size + MOST_DIMENSIONS)
