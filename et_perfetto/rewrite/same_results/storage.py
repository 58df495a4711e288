"""Which term is in each byte while a method runs, and what each tensor finds there."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from math import prod
from typing import NamedTuple

from ...model.program import StoredMethod, TensorValue
from ...model.ranges import RangeMap
from ...verify.equivalence.difference import DifferenceError
from ..sameness.stored_file import StoredFile
from . import geometry
from .boxes import Bounds
from .terms import Computation, FileData, Operand, Patch, Patchwork, Term, Unknowable, Unread, operand_of

# A step, and a node of its blob.
Time = tuple[int, int]


class Whereabouts(NamedTuple):
    """Bytes of an arena, of a constant, or of a tensor that the caller owns."""

    kind: str
    # A mem_id, the key of the data, or the position among the caller's tensors.
    which: Hashable
    start: int
    size: int

    def shift_from(self, other: "Whereabouts") -> int | None:
        """How far after the other it starts, if they overlap."""
        shared = min(self.start + self.size, other.start + other.size) - max(self.start, other.start)
        return self.start - other.start if self[:2] == other[:2] and shared > 0 else None


ARENA, CONSTANT, CALLER = "arena", "constant", "caller"


class _Filling(NamedTuple):
    """A term whose first byte is at `origin`."""

    term: Term
    origin: int


# Where each stretch of bytes ends, and what is in it.
_Stretches = list[tuple[int, _Filling | None]]


class _Shaped(NamedTuple):
    """A tensor whose shape or address was set. It is `operand` as long as its bytes are `stretches`."""

    operand: Operand
    stretches: _Stretches


def width_of(tensor: TensorValue) -> int:
    """The size of an element, or 1 if it has none."""
    return tensor.size // prod(tensor.shape) if tensor.size else 1


class Storage:
    """The tensors of one run."""

    def __init__(self, file: StoredFile, method: StoredMethod, owned: list[int], pointed: Iterable[int]) -> None:
        """The caller owns `owned`. An instruction points each of `pointed` at another's bytes."""
        self._file, self._tensors = file, method.tensors
        self._owned = {value: position for position, value in enumerate(owned)}
        self._unpointed = set(pointed)
        self._places: dict[int, Whereabouts] = {}
        self._bytes: dict[Hashable, RangeMap[_Filling | None]] = defaultdict(lambda: RangeMap(None))
        self._shaped: dict[int, _Shaped] = {}
        # Dynamic tensors that were read with the shape that they are loaded with.
        self._read_as_loaded: set[int] = set()
        self._constants: dict[Hashable, FileData] = {}
        # The tensors that XNNPACK reads, and so a little past their ends.
        self.overread: set[int] = set()
        # By position among the caller's tensors.
        self.last_reads: dict[Hashable, Time] = {}
        self.first_writes: dict[Hashable, Time] = {}

    def place(self, value: int) -> Whereabouts:
        """Where its bytes are now."""
        if value not in self._places:
            tensor = self._tensors[value]
            if value in self._unpointed:
                raise DifferenceError(f"value {value} is used before the instruction that makes it a view")
            if tensor.mem_id is not None:
                self._places[value] = Whereabouts(ARENA, tensor.mem_id, tensor.offset, tensor.size)
            elif tensor.has_data:
                self._places[value] = Whereabouts(CONSTANT, tensor.data_key, 0, tensor.size)
            else:
                self._places[value] = Whereabouts(CALLER, self._owned.get(value), 0, tensor.size)
        return self._places[value]

    def write(self, value: int, operand: Operand, time: Time | None) -> None:
        """The time of the caller's own writes is None."""
        place = self.place(value)
        if value in self._read_as_loaded:
            raise DifferenceError(f"value {value} is read with the shape that the run before gave it")
        if time and place.kind == CALLER:
            self.first_writes.setdefault(place.which, time)
        if place.size:
            memory, end = self._bytes[place[:2]], place.start + place.size
            memory.assign(place.start, end, _Filling(operand.term, place.start))
            if (filled := place.start + operand.bounds.elements * operand.term.width) < end:
                memory.assign(filled, end, None)
        if self._tensors[value].dynamic:
            self._shaped[value] = _Shaped(operand, self._stretches(place))

    def point(self, value: int, source: int, operand: Operand) -> None:
        """Makes a value another name for the bytes of `source`, which it shows as `operand`."""
        self._places[value] = place = self.place(source)
        self._shaped[value] = _Shaped(operand, self._stretches(place))

    def shape_of(self, value: int) -> Operand:
        """For a kernel that reads no data. A shape that varies is that of the term that gave it."""
        tensor = self._tensors[value]
        shaped = self._shaped.get(value)
        if shaped and shaped.operand.bounds.varying:
            return shaped.operand
        if tensor.dynamic and not shaped:
            self._read_as_loaded.add(value)
        bounds = shaped.operand.bounds if shaped else Bounds(geometry.stored_sizes(tensor))
        return operand_of(Unread(bounds, width_of(tensor)))

    def read(self, value: int, time: Time | None) -> Operand:
        """The time of the caller's own reads, and of taking an address, is None."""
        place, width = self.place(value), width_of(self._tensors[value])
        if time:
            self.note_read(place, time)
        stretches = self._stretches(place)
        if (shaped := self._shaped.get(value)) and shaped.stretches == stretches:
            return shaped.operand
        shape = self.shape_of(value)
        if not shape.bounds.elements:
            return shape
        if place.kind == CONSTANT and all(filling is None for _, filling in stretches):
            return Operand(self._constant(value), shape.bounds)
        first = stretches[0][1] if stretches else None
        if first and first.origin == place.start and all(filling is None for _, filling in stretches[1:]):
            term = first.term
            # Under a tensor whose shape varies, what counts is which write it starts with.
            if term.bounds.varying or shape.bounds.varying or term.width != width:
                is_intact = stretches[0][0] - place.start >= min(place.size, term.bounds.elements * term.width)
                return self._reread(value, term, shape) if is_intact else self._unknown(value, shape, "partly lost")
            if term.bounds.elements == shape.bounds.elements == (stretches[0][0] - place.start) // width:
                return Operand(term, shape.bounds)
        return self._patchwork(value, shape, place._replace(size=shape.bounds.elements * width))

    def is_blank(self, value: int) -> bool:
        """Whether nothing in this run has written any of its bytes."""
        place = self.place(value)
        return place.kind != CONSTANT and all(filling is None for _, filling in self._stretches(place))

    def is_one_write(self, value: int) -> bool:
        """Whether its bytes are just those of one term, with elements of the same size."""
        place = self.place(value)
        [(_, first), *others] = self._stretches(place) or [(0, None)]
        if others or first is None or first.origin != place.start:
            return False
        return first.term.width == width_of(self._tensors[value]) == place.size / first.term.bounds.elements

    def note_read(self, place: Whereabouts, time: Time) -> None:
        """Keeps when the caller's tensors are read."""
        if place.kind == CALLER:
            self.last_reads[place.which] = max(time, self.last_reads.get(place.which, time))

    def _stretches(self, place: Whereabouts) -> _Stretches:
        if not place.size:
            return []
        memory = self._bytes[place[:2]]
        found: _Stretches = []
        for index in memory.pieces(place.start, place.start + place.size):
            if found and found[-1][1] == memory.items[index]:
                found.pop()
            found.append((memory.edges[index + 1], memory.items[index]))
        return found

    def _constant(self, value: int) -> FileData:
        tensor = self._tensors[value]
        identity = (tensor.data_key, tensor.size, width_of(tensor))
        if identity not in self._constants:
            extent = None if tensor.external else self._file.data_of(tensor)
            bounds = Bounds((prod(tensor.shape),))
            self._constants[identity] = FileData(
                bounds, width_of(tensor), extent, tensor.name if extent is None else None
            )
        return self._constants[identity]

    def _reread(self, value: int, term: Term, shape: Operand) -> Operand:
        """A term under another dtype, or under a shape that is not known to fit it."""
        width = width_of(self._tensors[value])
        where = f"value {value}, which shows bytes that were written with another shape or dtype,"
        return operand_of(Computation(where, "", width, [operand_of(term), shape]).add_result(shape.bounds, width))

    def _patchwork(self, value: int, shape: Operand, place: Whereabouts) -> Operand:
        width, start, patches = width_of(self._tensors[value]), place.start, []
        for end, filling in self._stretches(place):
            if filling is None:
                return self._unknown(value, shape, "not all written")
            term = filling.term
            first, skipped = divmod(start - filling.origin, width)
            if shape.bounds.varying or term.bounds.varying:
                return self._unknown(value, shape, "put together at offsets that hold only for the largest shapes")
            if term.width != width or skipped or (end - start) % width:
                return self._unknown(value, shape, "partly those of a tensor with other elements")
            patches.append(Patch((start - place.start) // width, (end - start) // width, term, first))
            start = end
        return Operand(Patchwork(Bounds((shape.bounds.elements,)), width, patches), shape.bounds)

    def _unknown(self, value: int, shape: Operand, problem: str) -> Operand:
        what = f"value {value}, whose bytes are {problem}"
        return operand_of(Unknowable(shape.bounds, width_of(self._tensors[value]), what))
