"""Where something came from in the user's model."""

from collections.abc import Sequence
from typing import NamedTuple


class Origin(NamedTuple):
    """Where something came from in the user's model. This is all the debug information there is."""

    node: str | None = None
    module: str | None = None
    source: str | None = None
    stack: str | None = None
    # A delegate call stands for many lines; `source` is the first of them.
    source_lines: int | None = None


NO_ORIGIN = Origin()


def merge(origins: Sequence[Origin]) -> Origin:
    """One origin for several nodes: the module that holds them all, and the first of their lines."""
    if len(origins) < 2:
        return origins[0] if origins else NO_ORIGIN
    module = _common_module([origin.module for origin in origins if origin.module is not None])
    located = [origin for origin in origins if origin.source]
    if not located:
        return Origin(module=module)
    first, lines = located[0], {origin.source for origin in located}
    return Origin(module=module, source=first.source, stack=first.stack, source_lines=len(lines))


def _common_module(modules: list[str]) -> str | None:
    """`a.b.c` and `a.b.d` are both in `a.b`. The root's path is empty."""
    if not modules:
        return None
    shared = []
    for name, *others in zip(*(module.split(".") for module in modules), strict=False):
        if any(other != name for other in others):
            break
        shared.append(name)
    return ".".join(shared)
