"""A method's inputs and outputs."""

from typing import Literal, NamedTuple

Direction = Literal["input", "output"]


class Parameter(NamedTuple):
    """One input or output. The fields from `shape` on are a tensor's."""

    direction: Direction
    position: int
    # Its keyword or its key where the file has one, and else like `input_0`.
    name: str
    dtype: str
    # Upper bounds, if `dynamic`.
    shape: tuple[int, ...] | None = None
    dynamic: bool = False
    dim_order: tuple[int, ...] | None = None
