"""Where something came from in the user's model."""

from collections.abc import Sequence
from itertools import takewhile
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
    paths = [origin.module.split(".") for origin in origins if origin.module is not None]
    common = takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))
    module = ".".join(names[0] for names in common) if paths else None
    located = [origin for origin in origins if origin.source]
    first = located[0] if located else NO_ORIGIN
    return Origin(None, module, first.source, first.stack, len({each.source for each in located}) or None)
