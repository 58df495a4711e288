"""A program as a .pte stores it: every value and the instructions on them, with no lifetimes yet.

Values are known by their index in the method. Each is in one of `tensors`, `lists` and `literals`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Literal, NamedTuple

from .ancestry import Ancestry
from .origin import NO_ORIGIN, Origin
from .record import EdgeNode

if TYPE_CHECKING:
    from .kernels import Fact

# The step before the first instruction, at which inputs and state are in place.
ENTRY_STEP = -1

InstructionKind = Literal["kernel", "delegate", "jump", "move", "free"]
# A scalar holds this value until an instruction writes it. Lists of floats and of booleans never change.
LiteralValue = int | float | bool | str | tuple[float, ...] | tuple[bool, ...] | None
# How a program asks for stored data: `constant` or `initial_state` with an index, or `named_data` with a key.
DataKey = tuple[str, int | str]


class TensorValue(NamedTuple):
    """A tensor. With a `mem_id` it takes [offset, offset + size) of that arena."""

    dtype: str
    # Upper bounds, if `dynamic`.
    shape: tuple[int, ...]
    size: int
    mem_id: int | None = None
    offset: int = 0
    dynamic: bool = False
    # The file, or a .ptd beside it, holds its data: a constant, or the initial value of state.
    has_data: bool = False
    name: str = ""
    dim_order: tuple[int, ...] = ()
    # Which of the file's constants or initial states its data is. Views of one constant share it.
    data_index: int = 0
    # Its data is in a .ptd, under its name.
    external: bool = False

    @property
    def is_constant(self) -> bool:
        """Whether the runtime reads it where the file keeps it."""
        return self.has_data and self.mem_id is None

    @property
    def data_key(self) -> DataKey:
        """Where its data is, if it has any."""
        if self.external:
            return "named_data", self.name
        return "constant" if self.mem_id is None else "initial_state", self.data_index


def dim_order_name(dim_order: tuple[int, ...]) -> str:
    """`contiguous`, `channels_last` or `other`, which is all that kernels tell apart."""
    rank = len(dim_order)
    if dim_order == tuple(range(rank)):
        return "contiguous"
    return "channels_last" if rank in (4, 5) and dim_order == (0, *range(2, rank), 1) else "other"


class ListKind(Enum):
    """What a list's items are."""

    INT = "int"
    TENSOR = "tensor"
    OPTIONAL_TENSOR = "optional tensor"


class ListValue(NamedTuple):
    """A list of other values, by index. -1 is None."""

    kind: ListKind
    items: list[int]


class Extent(NamedTuple):
    """A run of bytes in a file."""

    start: int
    size: int


class CompileSpec(NamedTuple):
    """An option that a partition was compiled with. A key can repeat."""

    key: str
    value: bytes


class Delegate(NamedTuple):
    """A compiled partition. The fields from `scratch_bytes` on are its backend's answers, where it has any."""

    backend: str
    blob: Extent | None = None
    compile_specs: tuple[CompileSpec, ...] = ()
    # What a call takes from the temp allocator.
    scratch_bytes: int | None = None
    input_count: int | None = None
    output_count: int | None = None
    # What ExecuTorch's planner adds to each arena of a method that calls it.
    arena_padding: int = 0


class Placement(NamedTuple):
    """The value `part` must lie `offset` bytes into the value `whole`. None is an offset that cannot be told."""

    part: int
    whole: int
    offset: int | None


class Vouched(NamedTuple):
    """What a backend says of a call. ExecuTorch's own kernels are in the tables of `purity` and `kernels`."""

    # It changes only its results and its scratch, and keeps no state.
    is_pure: bool = False
    # It takes nothing from the temp allocator.
    takes_no_temp: bool = False
    # Whether its result may lie on an argument.
    overwrites: tuple["Fact", ...] = ()
    # The backend may serve this ExecuTorch operator with a kernel of its own, of which nothing is proven.
    is_replaced: bool = False
    # The backend's own flow made the call, and its vendor's build has the kernel, though no stock library does.
    is_supplied: bool = False


_NOTHING_VOUCHED = Vouched()


@dataclass(slots=True)
class StoredInstruction:
    """One instruction. `accesses.of_method` says which of its `args` it reads and writes."""

    kind: InstructionKind
    operator: str
    args: list[int]
    jump_to: int | None = None
    delegate: Delegate | None = None
    # Tensors that hold nothing before or after the instruction.
    scratch: tuple[int, ...] = ()
    # How many trailing arguments a delegate writes. The file does not say; a blob or a live program can.
    output_count: int | None = None
    # Set for a kernel that copies nothing, because the planner put its result where the data already is.
    placements: tuple[Placement, ...] = ()
    origin: Origin = NO_ORIGIN
    # Which of the method's delegates it calls. Older exporters let several calls share one, which is loaded once.
    delegate_index: int | None = None
    # The nodes that were lowered into a delegate. Only a live program tells.
    partition: tuple[EdgeNode, ...] = ()
    # The node that it was emitted from, if it takes a weight. Only a live program tells.
    node: EdgeNode | None = None
    vouched: Vouched = _NOTHING_VOUCHED


@dataclass(slots=True)
class StoredMethod:
    """One method's values and instructions."""

    name: str
    # A delegate's planned scratch is no value in the file. It is here too, numbered from `value_count`.
    tensors: dict[int, TensorValue]
    lists: dict[int, ListValue]
    literals: dict[int, LiteralValue]
    value_count: int
    instructions: list[StoredInstruction]
    inputs: list[int]
    outputs: list[int]
    # By mem_id, which starts at 1.
    arena_sizes: dict[int, int]
    arena_devices: dict[int, str] = field(default_factory=dict)
    # The value that each static view was made from. Only a live program tells.
    view_bases: dict[int, int] = field(default_factory=dict)
    # The file's list of the operators that its kernel calls choose from.
    operators: list[str] = field(default_factory=list)
    # How it relates to the exported method, if its instructions have changed since.
    ancestry: Ancestry | None = None
    # How the model nests its arguments and its results, as PyTorch spells that.
    input_structure: str = ""
    output_structure: str = ""

    @property
    def exported_steps(self) -> Sequence[int]:
        """By step, the exported step that it comes from."""
        return self.ancestry.steps if self.ancestry else range(len(self.instructions))

    @property
    def wholes(self) -> Mapping[int, int]:
        """By value, the tensor in whose bytes restructuring put it."""
        return self.ancestry.wholes if self.ancestry else {}

    def expand(self, indexes: Sequence[int]) -> list[int]:
        """The same values, with each list replaced by its items."""
        if self.lists.keys().isdisjoint(indexes):
            return list(indexes)
        values = []
        for index in indexes:
            if index in self.lists:
                values += [item for item in self.lists[index].items if item >= 0]
            else:
                values.append(index)
        return values

    def arguments_of(self, instruction: StoredInstruction) -> list[object]:
        """Its arguments as tensors, literals and lists of literals. A list of tensors is a list of None."""
        found: list[object] = []
        for index in instruction.args:
            if index in self.lists:
                found.append([self.literals.get(item) for item in self.lists[index].items])
            else:
                found.append(self.tensors.get(index) or self.literals.get(index))
        return found

    def tensors_among(self, indexes: Sequence[int]) -> list[int]:
        """The tensors that these values are or list."""
        return [index for index in self.expand(indexes) if index in self.tensors]


class FilePart(NamedTuple):
    """Some of a file's bytes, and what they are."""

    part: str
    name: str
    size_bytes: int
    # Bytes that lie in a .ptd beside the program.
    external_bytes: int | None = None
    # The program needs it from a .ptd that was not given.
    is_missing: bool = False
    # All that the program may call these bytes, if they are a weight.
    keys: tuple[DataKey, ...] = ()
    # Its first byte, if it is one run of bytes.
    start: int | None = None


class Layout(NamedTuple):
    """The pieces in which the runtime asks a loader for a .pte or a .ptd."""

    file_bytes: int
    # The flatbuffer, with whatever lies inside it. Segments come after.
    structure_bytes: int
    # Its named data: bytes by key.
    named_data: Mapping[str, int]
    # The constants of all methods, which load as one.
    constant_segment_bytes: int = 0


@dataclass
class Program:
    """A whole .pte. Weights and blobs stay in the file."""

    methods: list[StoredMethod]
    parts: list[FilePart]
    # The tensors that a .ptd must supply: bytes by name.
    external: dict[str, int]
    layout: Layout
    notes: list[str]
    # A window on the file that copies nothing. It is valid while the input is open.
    bytes_at: Callable[[Extent], memoryview]
    # Fields or trailing bytes that could depend on an offset, so that `optimize` only copies the file.
    has_unknown_parts: bool
    # Where its named data is, by key.
    named_extents: Mapping[str, Extent] = field(default_factory=dict)
    # By `TensorValue.data_index`, where each constant starts. An extent can run on past its constant.
    constant_extents: Sequence[Extent] = ()
    # Its constants lie in the flatbuffer, as files from 2024 have them, and not in a segment.
    has_inline_constants: bool = False
