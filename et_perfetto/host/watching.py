"""What the child process notes of itself while it runs a program: when each call was, and its resident memory."""

import contextlib
import os
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from .messages import Watched

_STATUS_LINE = re.compile(r"^(\w+):\s+(\d+) kB$", re.MULTILINE)
# Reading the memory after each short call would change their times.
_SAMPLE_EVERY_NS = 10_000_000


def _now() -> int:
    """On Linux, by Perfetto's clock."""
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.perf_counter_ns()


class Watch:
    """Made before the program loads, so that its first sample is of the process without it."""

    def __init__(self) -> None:
        self.watched = Watched(os.getpid(), threading.get_native_id(), [], {})
        self._sampled_at = 0
        self.sample_memory()

    def sample_memory(self) -> None:
        """Does nothing on a system without /proc."""
        self._sampled_at = _now()
        with contextlib.suppress(OSError):
            status = Path("/proc/self/status").read_text("latin-1")
            self.watched.memory[self._sampled_at] = {name: int(size) for name, size in _STATUS_LINE.findall(status)}

    @contextlib.contextmanager
    def call(self) -> Iterator[None]:
        """Goes around one call of a method."""
        start = _now()
        yield
        end = _now()
        self.watched.calls.append((start, end))
        if end - self._sampled_at > _SAMPLE_EVERY_NS:
            self.sample_memory()
