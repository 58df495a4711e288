"""Results go to stdout. Notes and progress go to stderr."""

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .. import atomic, progress
from ..api import Rows
from ..text import printable
from ..units import format_size
from . import streams

STANDARD_OUTPUT = "-"
_QUIET_SECONDS = 0.5
_TERMINAL_ROWS = 40


def width() -> int | None:
    """The terminal's columns, or None when the output goes elsewhere."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def is_standard_output(output: str | None) -> bool:
    """By `-`, or by a name like /dev/stdout."""
    if not output:
        return False
    return output == STANDARD_OUTPUT or atomic.descriptor_behind(output) == atomic.Descriptor(os.getpid(), 1)


def say(message: str) -> None:
    """Prints one line to stderr, with control characters spelled out."""
    streams.tell(printable(message))


def say_written(path: Path) -> None:
    """Names an output, with its size."""
    is_all_ours = path.is_file() and not atomic.descriptor_behind(path)
    say(f"Wrote {path}" + (f" ({format_size(path.stat().st_size)})" if is_all_ours else ""))


def say_notes(notes: Iterable[str]) -> None:
    """Prints each note to stderr."""
    for note in notes:
        say(f"Note: {note}")


def print_rows(rows: Rows[Any], form: str, limit: int | None) -> None:
    """A table is shortened for a terminal only, unless the user gives a limit."""
    if limit is None and form == "table" and sys.stdout.isatty():
        limit = _TERMINAL_ROWS
    sys.stdout.write(rows.format(form, limit=limit, width=width()))
    if limit and len(rows) > limit and form == "table":
        sys.stdout.flush()
        say("--limit 0 shows every row.")


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    """Shows a bar on a terminal, once the work has taken long enough to need one."""
    if not sys.stderr.isatty():
        yield
        return
    started = time.monotonic()
    shown: list[tuple[Any, Any]] = []
    with contextlib.ExitStack() as stack:

        def update(stage: str, done: int, total: int) -> None:
            # A stage with no total cannot report again, so it is shown at once.
            if not shown and (not total or time.monotonic() - started > _QUIET_SECONDS):
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
                shown.append((bar, bar.add_task(stage, total=None)))
            for bar, task in shown:
                bar.update(task, description=stage, completed=done, total=max(total, done + 1))

        stack.callback(progress.listener.reset, progress.listener.set(update))
        yield
