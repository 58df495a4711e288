"""What ExecuTorch's runtime asks of the method allocator and the temp allocator.

`Method::load` makes a fixed series of requests of a bump allocator. This repeats them in order, since the padding
before each depends on all that came before.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from ...model.assumptions import Assumptions, TempAllocator
from ...model.delegate_memory import Basis, DelegateMemory, Figure
from ...model.program import ListKind, StoredInstruction, StoredMethod
from ...units import align
from . import kernel_temp
from .runtime_types import INT32, INT64, MOST_DIMENSIONS, RuntimeTypes, Type, runtime_types

# The releases that changed the requests.
_INPUT_FLAGS_SINCE = _MERGED_MAPS_SINCE = _TEMP_LOOKUPS_SINCE = (1, 0)
_LOOKUP_RESERVE_SINCE = (1, 5)
# The release that the figures were compared with. The rest were read.
_MEASURED_RELEASE = (1, 5)
# No request is aligned to more.
_WIDEST_ALIGNMENT = INT64.alignment


class AllocatorUse(NamedTuple):
    """What one method needs of the two allocators."""

    method_allocator: Figure
    # The most that is held at once for operator lookups or by a kernel. Delegates' needs are not in it.
    # With no temp pool, this is what kernels briefly take from the heap instead.
    temp: Figure


def predict(
    method: StoredMethod,
    delegates: Mapping[int, DelegateMemory | None],
    merges_data_maps: bool,
    assumptions: Assumptions,
) -> AllocatorUse:
    """`delegates` is by step, with None for an unknown backend. The allocator is taken to start 8-byte aligned.

    `merges_data_maps` says that the program has named data of its own and is loaded with a .ptd too.
    """
    release = assumptions.executorch
    types = runtime_types(assumptions.target.pointer_bytes, release)
    lookups_in_pool = assumptions.temp_allocator is TempAllocator.POOL and release >= _TEMP_LOOKUPS_SINCE
    loaded = _loaded_delegates(method, delegates)

    end = types.platform_allocator.size if assumptions.temp_allocator is TempAllocator.NONE else 0
    end = _take(end, types.value, method.value_count)
    if release >= _INPUT_FLAGS_SINCE:
        end += len(method.inputs)
    if external := sum(tensor.mem_id is None for tensor in method.tensors.values() if tensor.external):
        end = _take(end, types.external_constant, external)
    end = _take_values(end, method, types)
    end = _take(end, types.delegate, len(loaded))
    if merges_data_maps and release >= _MERGED_MAPS_SINCE:
        end = _take(end, types.merged_data_map)
    for delegate in loaded:
        end = _take(end, types.compile_spec, delegate.compile_specs) + (delegate.share.size or 0)
    end = _take(end, types.chain)
    end = _take(end, types.instruction, len(method.instructions))
    end = _take_calls(end, method, types, with_lookups=not lookups_in_pool)

    kernels = kernel_temp.peak(method, assumptions)
    lookups = _pool_for_lookups(method, types, release) if lookups_in_pool else 0
    return AllocatorUse(
        _qualified(Figure(end, Basis.EXACT), [delegate.share for delegate in loaded], release),
        _qualified(kernels._replace(size=max(lookups, kernels.size or 0)), [], release),
    )


def _take(end: int, what: Type, count: int = 1) -> int:
    """Where the used bytes end after one more request. An empty request is still aligned."""
    return align(end, what.alignment) + what.size * count


def _qualified(figure: Figure, shares: list[Figure], release: tuple[int, int]) -> Figure:
    """The figure with the basis and cause of whatever in it is least certain. An unknown share counts as nothing."""
    reasons = [figure, *shares]
    if release != _MEASURED_RELEASE:
        reasons.append(Figure(0, Basis.MODELLED, f"not measured on ExecuTorch {release[0]}.{release[1]}"))
    worst = max(reasons, key=lambda reason: reason.basis)
    return Figure(figure.size, min(worst.basis, Basis.AT_LEAST), worst.cause)


class _LoadedDelegate(NamedTuple):
    compile_specs: int
    # What its backend asks for.
    share: Figure


def _loaded_delegates(method: StoredMethod, delegates: Mapping[int, DelegateMemory | None]) -> list[_LoadedDelegate]:
    by_index = {}
    for step, instruction in enumerate(method.instructions):
        if delegate := instruction.delegate:
            memory = delegates.get(step)
            unknown = Figure(None, Basis.UNKNOWN, f"what {delegate.backend} adds is unknown")
            index = step if instruction.delegate_index is None else instruction.delegate_index
            by_index[index] = _LoadedDelegate(
                len(delegate.compile_specs), memory.method_allocator if memory else unknown
            )
    return [by_index[index] for index in sorted(by_index)]


def _take_values(end: int, method: StoredMethod, types: RuntimeTypes) -> int:
    """What each value points to. Most are alike, so each sort is worked out once per misalignment."""

    @cache
    def tensor_bytes(start: int, rank: int, dynamic: bool) -> int:
        # Only a tensor that can be resized has its own sizes and dim order. All have their own strides.
        sized = _take(start, INT32, rank) + rank if dynamic else start
        return _take(_take(sized, INT32, rank), types.tensor) - start

    @cache
    def list_bytes(start: int, kind: ListKind, length: int) -> int:
        # A pointer to each item's value, and room for a copy of each.
        items = _take(_take(start, types.pointer, length), types.list_item(kind), length)
        return (_take(items, types.boxed_list) if types.boxed_list else items) - start

    tensors, lists, literals = method.tensors, method.lists, method.literals
    boxed = {str, tuple}
    for index in range(method.value_count):
        if index in literals:
            if type(literals[index]) in boxed and types.boxed_array:
                end = _take(end, types.boxed_array)
        elif tensor := tensors.get(index):
            end += tensor_bytes(end % _WIDEST_ALIGNMENT, len(tensor.shape), tensor.dynamic)
        else:
            kind, items = lists[index]
            end += list_bytes(end % _WIDEST_ALIGNMENT, kind, len(items))
    return end


def _take_calls(end: int, method: StoredMethod, types: RuntimeTypes, with_lookups: bool) -> int:
    """Each call's list of arguments and, if nothing else can hold it, each kernel's lookup."""
    calls = [each for each in method.instructions if each.kind in ("kernel", "delegate")]
    pointer = types.pointer.size
    end += pointer * sum([len(call.args) for call in calls])
    if not with_lookups or not calls:
        return end
    lookups = _lookup_bytes(method, [call for call in calls if call.kind == "kernel"], types)
    # A lookup ends unaligned, so whatever follows it is padded.
    last = lookups.pop() if calls[-1].kind == "kernel" else 0
    return end + sum(lookups) + sum([-size % pointer for size in lookups]) + last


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
