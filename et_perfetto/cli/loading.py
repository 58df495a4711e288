"""Loads a command's inputs, with progress and notes on the terminal."""

import contextlib
from collections.abc import Iterator
from typing import Any

from .. import api
from . import terminal


@contextlib.contextmanager
def loaded(inputs: tuple[str, ...], settings: dict[str, Any], *, whole: bool = False) -> Iterator[api.Trace]:
    """`whole` also draws what no report reads, for a user's own SQL."""
    with terminal.showing_progress():
        trace = api.load(*inputs, reports_only=not whole, **settings)
    with trace:
        terminal.say_notes(trace.notes)
        yield trace
