"""A method as one list of operations on values, in which XNNPACK's nodes stand beside the kernel calls.

A flow is never changed. Each step of the search makes a new one, which shares the operations that it leaves alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import NamedTuple

from ..backends.xnnpack.graph import Graph, Node, Value
from ..model import operators
from ..model.program import Delegate, ListKind, LiteralValue, StoredInstruction, StoredMethod, TensorValue

# Two operations need no instruction. A view's result lies in what it reads, and what a join reads lies in its result.
VIEW, JOIN = "view", "join"


@dataclass(eq=False, slots=True)
class FlowTensor:
    """A tensor of the method, or of a blob. `index` is its value in the stored method, if it has one."""

    value: TensorValue
    index: int | None = None
    # Of a dynamic tensor, the dimensions that always have their bound as their size.
    fixed_dims: frozenset[int] = frozenset()
    # Its bytes are state, or are written more than once.
    is_changed: bool = False
    # In the order of its bytes, which is how XNNPACK sees it.
    shape: tuple[int, ...] = field(init=False)
    # It has the plain dim order.
    is_contiguous: bool = field(init=False)

    def __post_init__(self) -> None:
        shape, order = self.value.shape, self.value.dim_order
        self.is_contiguous = order == tuple(range(len(shape)))
        self.shape = shape if self.is_contiguous else tuple(shape[dim] for dim in order)

    @property
    def element_bytes(self) -> int:
        """The size of one element."""
        return self.value.size // max(prod(self.shape), 1)

    def is_fixed(self, dim: int) -> bool:
        """Whether this dimension has the same size at every run."""
        return not self.value.dynamic or dim in self.fixed_dims or self.shape[dim] == 1

    def resized(self, shape: tuple[int, ...], mem_id: int) -> "FlowTensor":
        """A new contiguous tensor for a piece of this one, in the same arena if that has one."""
        value = self.value
        planned = plain_tensor(value.dtype, shape, self.element_bytes, value.mem_id or mem_id, value.dynamic)
        return FlowTensor(planned, fixed_dims=self.fixed_dims)


def plain_tensor(dtype: str, shape: tuple[int, ...], width: int, mem_id: int | None, dynamic: bool) -> TensorValue:
    """A contiguous one with no data."""
    return TensorValue(dtype, shape, prod(shape) * width, mem_id, dynamic=dynamic, dim_order=tuple(range(len(shape))))


@dataclass(eq=False, slots=True)
class FlowScalar:
    """Any other single value."""

    literal: LiteralValue
    index: int | None = None
    # An instruction writes it, so `literal` says nothing.
    is_computed: bool = False


Operand = FlowTensor | FlowScalar


@dataclass(eq=False, slots=True)
class FlowList:
    """A list argument."""

    kind: ListKind
    items: Sequence[Operand | None]


Argument = Operand | FlowList


@dataclass(eq=False)
class OpenBlob:
    """The graph of an XNNPACK delegate whose nodes may go to other delegates. Its shapes are worked out."""

    index: int
    delegate: Delegate
    graph: Graph
    # By value, its position and the shape that the blob gives it.
    numbers: Mapping[Value, int]
    stored_shapes: Sequence[tuple[int, ...]]


@dataclass(eq=False, slots=True)
class Operation:
    """A call, a node of a blob, a view or a join."""

    operator: str
    # The stored step that it comes from.
    step: int
    reads: Sequence[Operand]
    writes: Sequence[Operand]
    # A call.
    call: StoredInstruction | None = None
    arguments: Sequence[Argument] = ()
    # A node. It reads and writes one tensor for each of the node's values. Neighbours of one `group` are one call.
    node: Node | None = None
    blob: OpenBlob | None = None
    group: object = None
    # A view or a join: where each smaller tensor starts in the larger one.
    offsets: Sequence[int] = ()
    # It only computes new tensors from what it reads.
    is_movable: bool = True
    # It does none of its step's work.
    is_added: bool = False
    # It works on a piece of what its step works on.
    is_piece: bool = False
    # The tensors among `reads` and among `writes`.
    inputs: list[FlowTensor] = field(init=False)
    results: list[FlowTensor] = field(init=False)

    def __post_init__(self) -> None:
        self.inputs = [each for each in self.reads if isinstance(each, FlowTensor)]
        self.results = [each for each in self.writes if isinstance(each, FlowTensor)]

    @property
    def is_view(self) -> bool:
        """Whether its result lies in the first tensor that it reads."""
        return self.operator == VIEW or self.operator.startswith(operators.VIEW)

    def replacing(self, others: Mapping[Operand, Operand]) -> "Operation":
        """The same on other values."""
        if others.keys().isdisjoint([*self.reads, *self.writes]):
            return self
        return replace(
            self,
            reads=[others.get(each, each) for each in self.reads],
            writes=[others.get(each, each) for each in self.writes],
            arguments=[_replaced(each, others) for each in self.arguments],
        )


def _replaced(argument: Argument, others: Mapping[Operand, Operand]) -> Argument:
    if not isinstance(argument, FlowList):
        return others.get(argument, argument)
    if others.keys().isdisjoint(argument.items):
        return argument
    return FlowList(argument.kind, [each and others.get(each, each) for each in argument.items])


def kernel_call(operator: str, step: int, operands: Sequence[Argument], result: FlowTensor) -> Operation:
    """A new call of an out variant, which serves the work of `step`."""
    reads = list(flattened(operands))
    call = StoredInstruction("kernel", operator, [])
    return Operation(operator, step, reads, [result], call, [*operands, result, result], is_added=True)


def flattened(arguments: Iterable[Argument]) -> Iterable[Operand]:
    """With each list replaced by its items."""
    for argument in arguments:
        yield from filter(None, argument.items) if isinstance(argument, FlowList) else [argument]


def integers(argument: Argument) -> list[int | None]:
    """An integer or a list of them, with None for each that the run computes."""
    items = argument.items if isinstance(argument, FlowList) else [argument]
    literals = [each.literal if isinstance(each, FlowScalar) and not each.is_computed else None for each in items]
    return [each if isinstance(each, int) else None for each in literals]


def integer_list(numbers: Iterable[int]) -> FlowList:
    """A new one."""
    return FlowList(ListKind.INT, [FlowScalar(each) for each in numbers])


class ArenaRules(NamedTuple):
    """What a new plan of one arena must keep to."""

    alignment: int
    # Whether the gaps between tensors show that alignment, and not only the offsets.
    is_evident: bool
    padding: int
    # No method of the program has anything from here on.
    free_from: int


class Flow(NamedTuple):
    """One method."""

    stored: StoredMethod
    operations: Sequence[Operation]
    inputs: Sequence[Argument]
    outputs: Sequence[Argument]
    # Constants and state, which stay where they are.
    lasting: Sequence[FlowTensor]
    arenas: Mapping[int, ArenaRules]

    def readers(self) -> dict[Operand, list[Operation]]:
        """By value, in order. The caller is not among them."""
        found = defaultdict(list)
        for operation in self.operations:
            for value in dict.fromkeys(operation.reads):
                found[value].append(operation)
        return found

    def returned(self) -> set[Operand]:
        """What the caller reads."""
        return set(flattened(self.outputs))

    def handed_over(self) -> set[Operand]:
        """What the caller reads, and each tensor that one of those is a view of."""
        found = self.returned()
        for operation in reversed(self.operations):
            if operation.is_view and not found.isdisjoint(operation.writes):
                found.add(operation.reads[0])
        return found
