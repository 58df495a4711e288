"""Finds what keeps a program from loading or running. Backends add their own, in `DelegateMemory.obstacles`."""

from collections.abc import Iterable, Mapping, Sequence

from ...model.assumptions import Assumptions
from ...model.capture import Method
from ...model.delegate_memory import DelegateMemory
from ...model.obstacles import Obstacle
from . import kernel_calls, shared_state, stated_lengths


def add(methods: Sequence[Method], memories: Mapping[str, Mapping[int, DelegateMemory]], assumed: Assumptions) -> None:
    """Sets each method's `obstacles`. `memories` is by method and step."""
    stored = [method.stored for method in methods if method.stored]
    overwritten, too_long = shared_state.by_method(methods, assumed), stated_lengths.by_method(stored)
    for method, own in zip(methods, stored, strict=True):
        of_delegates = (
            obstacle._replace(step=step) for step, memory in memories[own.name].items() for obstacle in memory.obstacles
        )
        found = [*kernel_calls.of_method(own, assumed), *of_delegates]
        method.obstacles = [*_counted(found), *overwritten.get(own.name, ()), *too_long.get(own.name, ())]


def _counted(obstacles: Iterable[Obstacle]) -> list[Obstacle]:
    """Those that differ only in their step become one."""
    distinct: dict[Obstacle, Obstacle] = {}
    for obstacle in obstacles:
        first = distinct.setdefault(key := obstacle._replace(step=None), obstacle._replace(calls=0))
        distinct[key] = first._replace(calls=first.calls + 1)
    return list(distinct.values())
