"""A method as a .pte stores it: values and the calls on them, with no lifetimes yet."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .origin import NO_ORIGIN, Origin


class TensorValue(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    size: int
    mem_id: int | None = None
    offset: int = 0
    dynamic: bool = False
    # The file, or a .ptd beside it, holds its data: a constant, or the initial value of state.
    has_data: bool = False
    name: str = ""
    dim_order: tuple[int, ...] = ()


@dataclass(slots=True)
class StoredInstruction:
    kind: InstructionKind
    operator: str
    args: list[int]
    jump_to: int | None = None
    delegate: Delegate | None = None
    # (mem_id, offset, size)
    scratch: tuple[tuple[int, int, int], ...] = ()
    # How many trailing arguments a delegate writes. Only a live program or an XNNPACK blob tells.
    output_count: int | None = None
    origin: Origin = NO_ORIGIN


@dataclass(slots=True)
class StoredMethod:
    name: str
    tensors: dict[int, TensorValue]
    calls: list[StoredInstruction]
    inputs: list[int]
    outputs: list[int]
    # By mem_id, which starts at 1.
    arena_sizes: dict[int, int]
    lists: dict[int, list[int]] = field(default_factory=dict)
    arena_devices: dict[int, str] = field(default_factory=dict)


InstructionKind = Literal["kernel", "delegate", "jump", "move", "free"]


class Delegate(NamedTuple):
    backend: str
    blob_bytes: int | None = None
    scratch_bytes: int | None = None
    # How many inputs and outputs its blob declares.
    argument_counts: tuple[int, int] | None = None


@dataclass
class Program:
    methods: list[StoredMethod]
    parts: list[FilePart]
    # The tensors that a .ptd must supply: bytes by name.
    external: dict[str, int]
    notes: list[str]


class FilePart(NamedTuple):
    part: str
    name: str
    size_bytes: int
    # Bytes that lie in a .ptd beside the program.
    external_bytes: int | None = None
