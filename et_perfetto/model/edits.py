"""What is to change in a program's file."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from .ancestry import Ancestry
from .program import StoredMethod


class MethodEdit(NamedTuple):
    """Steps and values go by their present numbers."""

    # The steps in their new order. A method with jumps keeps its order.
    order: Sequence[int]
    # The values in their new order. One that is left out is dropped, and nothing that stays may name it.
    values: Sequence[int]
    # The new offset of each planned tensor that moves. A delegate's scratch is numbered as in `StoredMethod.tensors`.
    offsets: Mapping[int, int]
    # By mem_id, for each arena.
    arena_sizes: Mapping[int, int]


class ValueRole(Enum):
    """What a value of a blob is to the call."""

    INTERNAL = auto()
    INPUT = auto()
    OUTPUT = auto()


class PartitionValue(NamedTuple):
    """A copy of the value at position `number` of a blob."""

    number: int
    role: ValueRole
    # None for the stored one.
    shape: tuple[int, ...] | None


class PartitionNode(NamedTuple):
    """A copy of the node at position `number` of a blob, or with ADDED_NODE a new slice."""

    number: int
    # Positions in the partition's values.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    # As in XNNPACK's `Node` and `Window`, for the operators that have them.
    padding: tuple[int, int, int, int] | None
    sizes: tuple[int, ...]
    offsets: tuple[int, ...]
    # What a pad node adds before and after each dimension.
    borders: tuple[tuple[int, ...], tuple[int, ...]] | None


class Partition(NamedTuple):
    """A new XNNPACK blob, made of some nodes of the blob of `delegate`. A call passes its inputs, then its outputs."""

    delegate: int
    values: tuple[PartitionValue, ...]
    nodes: tuple[PartitionNode, ...]


class Body(NamedTuple):
    """New values and instructions for a method."""

    method: StoredMethod
    # By value, the present one that it is. A tensor keeps all but its offset.
    sources: Sequence[int | None]
    # By step, the present step that it comes from.
    steps: Sequence[int]
    ancestry: Ancestry


class MethodChange(NamedTuple):
    """What restructuring makes of a method. Without a `body`, its delegates only change places."""

    # Those that it calls, in the order in which they are to load: a present one by its index, or a new one.
    delegates: Sequence[int | Partition]
    body: Body | None


class Transposed(NamedTuple):
    """A constant of this `shape` is to be stored with its dimensions in this `order`."""

    shape: tuple[int, ...]
    element_bytes: int
    order: tuple[int, ...]


class Narrowed(NamedTuple):
    """A constant of so many float32 `elements` is to be stored in this 16-bit `dtype`."""

    elements: int
    dtype: str


class Restructuring(NamedTuple):
    """Other instructions, blobs and constants for a program."""

    methods: Mapping[str, MethodChange]
    # By `TensorValue.data_index`.
    constants: Mapping[int, Transposed | Narrowed]
