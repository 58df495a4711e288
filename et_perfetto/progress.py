"""Long loops say how far they are; the command line listens when it has a terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def report(stage: str, done: int, total: int) -> None:
    if notify := listener.get():
        notify(stage, done, total)


def track(stage: str, items: Sequence[T]) -> Iterator[T]:
    stride = max(1, len(items) // 100)
    for start in range(0, len(items), stride):
        report(stage, start, len(items))
        yield from items[start : start + stride]
