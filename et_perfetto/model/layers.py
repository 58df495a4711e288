"""The operators that a delegate runs, as its backend reads them from the blob."""

from typing import NamedTuple

from .origin import NO_ORIGIN, Origin
from .record import EdgeNode
from .work import Work


class LayerWeight(NamedTuple):
    """A constant that a layer reads."""

    dtype: str
    shape: tuple[int, ...]
    # As stored, without its scales.
    size: int
    # The key of its named data. None if it lies in the blob.
    key: str | None = None
    scales_size: int = 0
    scales_key: str | None = None
    # Where it lies in the blob, which tells it from another that is alike.
    offset: int | None = None


class LayerPlace(NamedTuple):
    """The step of a delegate call, and a layer's number in it."""

    step: int
    layer: int


class Layer(NamedTuple):
    """One operator of a delegate. A call's layers are numbered from 0, in the order that they run."""

    operator: str
    output_shape: tuple[int, ...] | None = None
    output_dtype: str | None = None
    output_bytes: int | None = None
    # The type that it computes on. It differs from its argument's if it quantizes that itself.
    input_dtype: str | None = None
    # In the order of its arguments, so a filter comes before its bias.
    weights: tuple[LayerWeight, ...] = ()
    # Its parts of the call's packed weights and indirection tables, where the backend tells.
    packed_bytes: int | None = None
    table_bytes: int | None = None
    # What a weight cache would find its packed weights by, whether or not there is one.
    cache_key: str | None = None
    work: Work | None = None
    # The backend added it to change a layout, and no line of the model asked for it.
    inserted: bool = False
    # It would count as inserted if it had no handle in a partition that has some.
    changes_layout: bool = False
    # `optimize` added it, to crop a piece.
    is_added: bool = False
    # If `optimize` split it: the first of its pieces, which may be this one.
    first_piece: LayerPlace | None = None
    # The layers whose results it reads.
    reads: tuple[int, ...] = ()
    # The positions, among the call's arguments, of those that it reads.
    call_inputs: tuple[int, ...] = ()
    # The positions, among the call's outputs, of those that it writes.
    call_outputs: tuple[int, ...] = ()
    # The number that its backend's events have for it, if they have one.
    node_id: int | None = None

    # The nodes of the exported blob whose work it does, its own first.
    blob_nodes: tuple[int, ...] = ()
    # The debug handles of the nodes whose work it does, its own first.
    handles: tuple[int, ...] = ()
    # Where it has no handle: the operators that its node in the edge graph may have.
    edge_operators: tuple[str, ...] = ()
    # Those nodes, and where the first came from. They need a record or a live program.
    nodes: tuple[EdgeNode, ...] = ()
    origin: Origin = NO_ORIGIN

    @property
    def label(self) -> str:
        """Its name in reports and on tracks."""
        return f"{self.operator} (inserted)" if self.inserted else self.operator

    @property
    def weight_bytes(self) -> int:
        """What a file stores for it: filter, bias and scales."""
        return sum(weight.size + weight.scales_size for weight in self.weights)
