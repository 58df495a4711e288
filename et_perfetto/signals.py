"""Lets a process that is told to end remove its unfinished files first."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import NoReturn

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextlib.contextmanager
def unwinding_first() -> Iterator[None]:
    """Such a signal unwinds the block, as Ctrl-C does, and only then ends the process.

    A program's own handler is left in place. Python takes signals only on its main thread.
    """
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [each for each in _ENDINGS if is_main and signal.getsignal(each) == signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, frame: object) -> NoReturn:
        received.append(number)
        # A second signal must not cut the cleaning short.
        for each in fatal:
            signal.signal(each, signal.SIG_IGN)
        raise SystemExit(128 + number)

    try:
        for each in fatal:
            signal.signal(each, unwind)
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
