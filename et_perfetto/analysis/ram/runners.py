"""The pools that Arm's bare-metal runner and Zephyr's samples need, under the names of their settings and logs.

They are ExecuTorch's examples/arm/executor_runner and zephyr/samples. Each loads a program's first method only. Figures
are for a build that dumps nothing: a buffer for tensors, and an ETDump's base64 text, also come out of the method pool.
"""

from collections.abc import Iterable, Mapping

from ...model.assumptions import App, Assumptions, Target
from ...model.delegate_memory import Basis, DelegateMemory, Figure, total
from ...model.firmware import Pool, PoolKind
from ...model.program import StoredMethod
from ...units import align
from . import delegate_temp
from .allocators import AllocatorUse
from .runtime_types import runtime_types

# How both run a program. Only the release can differ.
ASSUMPTIONS = Assumptions.of(App.ARM_RUNNER, Target.CORTEX_M)

METHOD_POOL = "ET_ARM_BAREMETAL_METHOD_ALLOCATOR_POOL_SIZE"
TEMP_POOL = "ET_ARM_BAREMETAL_SCRATCH_TEMP_ALLOCATOR_POOL_SIZE"
FAST_SCRATCH_POOL = "ET_ARM_BAREMETAL_FAST_SCRATCH_TEMP_ALLOCATOR_POOL_SIZE"
FAST_ARENA_POOL = "ET_ARM_BAREMETAL_PLANNED_FAST_MEMORY_SIZE"
ZEPHYR_METHOD_POOL = "CONFIG_EXECUTORCH_METHOD_ALLOCATOR_POOL_SIZE"
ZEPHYR_TEMP_POOL = "CONFIG_EXECUTORCH_TEMP_ALLOCATOR_POOL_SIZE"

_ARENA_ALIGNMENT = 16
_FAST_MEM_ID, _FAST_ARENA_SINCE = 3, (1, 5)
_INPUTS_AS_VALUES_SINCE = (1, 1)


def pools(
    method: StoredMethod,
    use: AllocatorUse,
    delegates: Mapping[int, DelegateMemory | None],
    release: tuple[int, int] = ASSUMPTIONS.executorch,
    app: App = App.ARM_RUNNER,
) -> list[Pool]:
    """The method pool and the temp pool, then each fast pool that is needed.

    `use` and `delegates`, which is by step, must have been predicted under `ASSUMPTIONS` with this release.
    """
    arenas = dict(method.arena_sizes)
    fast_arena = arenas.pop(_FAST_MEM_ID, 0) if release >= _FAST_ARENA_SINCE and app is App.ARM_RUNNER else 0
    calls = [(call, delegates.get(step)) for step, call in enumerate(method.instructions) if call.delegate]
    temp = total([use.temp, *(delegate_temp.of_call(method, call, memory) for call, memory in calls)], max)
    fast_scratch = total((memory.fast_scratch for _, memory in calls if memory), max)

    if app is App.ZEPHYR:
        found = [
            _zephyrs_method_pool(method, use.method_allocator, release),
            Pool(PoolKind.TEMP, ZEPHYR_TEMP_POOL, temp, {}),
        ]
    else:
        method_pool = _method_pool(arenas.values(), use.method_allocator, len(method.inputs), release)
        found = [method_pool, Pool(PoolKind.TEMP, TEMP_POOL, temp, {})]
    if fast_scratch.size != 0:
        found.append(Pool(PoolKind.FAST_SCRATCH, FAST_SCRATCH_POOL, fast_scratch, {}))
    if fast_arena:
        size = Figure(fast_arena, Basis.EXACT)
        found.append(Pool(PoolKind.FAST_ARENA, FAST_ARENA_POOL, size, {"planned_fast_used": size}))
    return found


def _method_pool(arenas: Iterable[int], structures: Figure, input_count: int, release: tuple[int, int]) -> Pool:
    """The arenas, the runtime's structures, then an EValue for each input. Padding counts with what follows it."""
    value = runtime_types(ASSUMPTIONS.target.pointer_bytes, release).value
    planned = _after(0, arenas, _ARENA_ALIGNMENT)
    loaded = align(planned, value.alignment) + (structures.size or 0)
    used = align(loaded, value.alignment) + value.size * input_count
    whole = structures._replace(size=used)
    if release < _INPUTS_AS_VALUES_SINCE:
        whole = Figure(loaded, Basis.AT_LEAST, "older runners hold their inputs in other ways")
    return Pool(PoolKind.METHOD, METHOD_POOL, whole, _log_lines(planned, structures._replace(size=loaded), whole))


def _zephyrs_method_pool(method: StoredMethod, structures: Figure, release: tuple[int, int]) -> Pool:
    """Every arena, the runtime's structures, a pointer for each input, and then a copy of each input tensor.

    One sample has no such pointers, and so needs 4 bytes less.
    """
    pointer = ASSUMPTIONS.target.pointer_bytes
    planned = _after(0, method.arena_sizes.values(), pointer)
    loaded = align(planned, runtime_types(pointer, release).value.alignment) + (structures.size or 0)
    copies = [method.tensors[index].size for index in method.tensors_among(method.inputs)]
    whole = structures._replace(size=_after(loaded, [pointer * len(method.inputs), *copies], pointer))
    return Pool(
        PoolKind.METHOD, ZEPHYR_METHOD_POOL, whole, _log_lines(planned, structures._replace(size=loaded), whole)
    )


def _after(used: int, requests: Iterable[int], alignment: int) -> int:
    for size in filter(None, requests):
        used = align(used, alignment) + size
    return used


def _log_lines(planned: int, loaded: Figure, whole: Figure) -> dict[str, Figure]:
    """Takes how far the pool is filled after each stage."""
    return {
        "method_allocator_planned": Figure(planned, Basis.EXACT),
        "method_allocator_loaded": loaded._replace(size=(loaded.size or 0) - planned),
        "method_allocator_input": whole._replace(size=(whole.size or 0) - (loaded.size or 0)),
        "method_allocator_used": whole,
    }
