"""What a method is called with, and what it returns."""

from typing import NamedTuple


class Array(NamedTuple):
    """A tensor with its data. Two are equal when their bits are."""

    dtype: str
    shape: tuple[int, ...]
    # The dimensions as `data` has them, outermost first.
    dim_order: tuple[int, ...]
    data: bytes


Value = Array | int | float | bool | str | None


class MethodCall(NamedTuple):
    """One execution to make."""

    method: str
    inputs: list[Value]
