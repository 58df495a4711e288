"""Long loops say how far they are; the command line listens when it has a terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# Called with the stage, how much of it is done, and its total.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def report(stage: str, done: int, total: int) -> None:
    """Tells the listener, if there is one."""
    if notify := listener.get():
        notify(stage, done, total)


def track(stage: str, items: Sequence[T]) -> Iterator[T]:
    """Yields the items, reporting about once for each hundredth of them."""
    stride = max(1, len(items) // 100)
    for start in range(0, len(items), stride):
        report(stage, start, len(items))
        yield from items[start : start + stride]
