"""The kinds of field that a FlatBuffers schema is described with, and the tree that a buffer decodes to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from .pieces import Piece

# One table: its fields by slot. A field that is not stored is None.
Row = list[Any]


class Scalar(NamedTuple):
    """An int. `code` is the `struct` module's. A double is kept as its bits."""

    code: str


class Numbers(NamedTuple):
    """A list of int."""

    code: str


class Text:
    """A string, as bytes."""


class Data(NamedTuple):
    """A vector of bytes that may be large, as a Blob. The schema may force its alignment, to any power of two."""

    is_aligned: bool


class Child(NamedTuple):
    """A Row. Equal ones of a field that `is_shared` are stored once, so they must hold only scalars."""

    table: "Table"
    is_shared: bool = False


class Children(NamedTuple):
    """A list of Row."""

    table: "Table"


class Member(NamedTuple):
    """A Row of a union, whose type is in the slot before."""

    tables: Mapping[int, "Table"]


Field = Scalar | Numbers | Text | Data | Child | Children | Member


@dataclass(frozen=True, eq=False)
class Table:
    """A type of table, with its fields in the order of their slots."""

    name: str
    fields: tuple[Field, ...]


class Blob(NamedTuple):
    """The contents of a Data field, which start at a multiple of `alignment`."""

    pieces: list[Piece]
    alignment: int
