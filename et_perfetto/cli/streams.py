"""Standard streams that are closed, full or broken must not change what an exit status means."""

import io
import os
import sys
from typing import TextIO

# Each name, its descriptor, and how to open the null device in its place. Writing to the one for stdout fails.
_STANDARD = (("stdin", 0, os.O_RDONLY), ("stdout", 1, os.O_RDONLY), ("stderr", 2, os.O_WRONLY))


def prepare() -> None:
    """Fills the place of each closed stream, which the next file to be opened would take."""
    for name, number, flags in _STANDARD:
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.open(os.devnull, flags), "w" if number else "r", closefd=False))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def tell(text: str) -> None:
    """Prints to stderr. If that fails, the result and the status still matter more."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Otherwise Python flushes it again on exit, prints the failure, and changes the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
