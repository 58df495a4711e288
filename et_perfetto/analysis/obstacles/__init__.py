"""Finds what keeps a program from loading or running. Backends add their own, in `DelegateMemory.obstacles`."""

from collections.abc import Iterable, Mapping, Sequence

from ...model.assumptions import Assumptions
from ...model.capture import Method
from ...model.delegate_memory import DelegateMemory
from ...model.obstacles import Obstacle, ObstacleKind
from ...model.program import Program
from . import kernel_calls, shared_state, stated_lengths

# Its wheels and its CMake build leave that code out.
_NO_INLINE_CONSTANTS_SINCE = (1, 3)
_INLINE_CONSTANTS = Obstacle(
    ObstacleKind.NEWER_RUNTIME,
    "The file keeps its constants in the old constant_buffer, which ExecuTorch reads only up to 1.2",
    "The program does not load",
    "PTE file relies on the constant_buffer path, which is disabled in this build",
    "Export it again with a current release",
)


def add(
    program: Program,
    methods: Sequence[Method],
    memories: Mapping[str, Mapping[int, DelegateMemory]],
    assumed: Assumptions,
) -> None:
    """Sets each method's `obstacles`. `memories` is by method and step."""
    stored = [method.stored for method in methods if method.stored]
    overwritten, too_long = shared_state.by_method(methods, assumed), stated_lengths.by_method(stored)
    for method, own in zip(methods, stored, strict=True):
        of_delegates = (
            obstacle._replace(step=step) for step, memory in memories[own.name].items() for obstacle in memory.obstacles
        )
        found = [*kernel_calls.of_method(own, assumed), *of_delegates]
        method.obstacles = [*_counted(found), *overwritten.get(own.name, ()), *too_long.get(own.name, ())]
    if program.has_inline_constants and assumed.executorch >= _NO_INLINE_CONSTANTS_SINCE:
        methods[0].obstacles.insert(0, _INLINE_CONSTANTS)


def _counted(obstacles: Iterable[Obstacle]) -> list[Obstacle]:
    """Those that differ only in their step become one."""
    distinct: dict[Obstacle, Obstacle] = {}
    for obstacle in obstacles:
        first = distinct.setdefault(key := obstacle._replace(step=None), obstacle._replace(calls=0))
        distinct[key] = first._replace(calls=first.calls + 1)
    return list(distinct.values())
