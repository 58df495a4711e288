"""Compares what the two files store: as equal bytes, or element by element where it was folded or narrowed."""

from collections.abc import Callable, Iterator
from math import prod

import numpy as np
from numpy.typing import NDArray

from ...model import accesses
from ...model.program import Extent
from ...verify.equivalence.difference import DifferenceError
from ...verify.equivalence.steps import steps_of
from ...verify.roles import Roles
from ..sameness import data
from ..sameness.stored_file import StoredFile
from .terms import Computed, FileData, Operand, Term

_CHUNK = 1 << 20
_Bits = NDArray[np.unsignedinteger]


def _from_bfloat16(bits: _Bits) -> _Bits:
    wide = bits.astype("<u4")
    wide <<= 16
    return wide


def _from_float16(bits: _Bits) -> _Bits:
    return bits.view("<f2").astype("<f4").view("<u4")


WIDENINGS: dict[str, Callable[[_Bits], _Bits]] = {"bfloat16": _from_bfloat16, "float16": _from_float16}


class StoredData:
    """The data of both files. Bytes that must simply be equal are collected, and compared by `finish`."""

    def __init__(self, old: StoredFile, new: StoredFile) -> None:
        self._old, self._new = old, new
        self.pairs: list[data.SameBytes] = []
        self._old_changing, self._new_changing = _changing(old), _changing(new)

    def require_same(self, what: str, new: FileData, old: FileData) -> None:
        """The runtime gives one key the same data in both, since their named data is compared too."""
        if new.key != old.key:
            raise DifferenceError(f"{what} changed")
        if new.key is None:
            assert new.extent and old.extent
            self.pairs.append(data.SameBytes(what, old.extent, new.extent))

    def finish(self) -> None:
        """Compares the bytes. A constant that a kernel may change must also be shared as it was."""
        pairs = [*self.pairs, *data.others(self._old, self._new)]
        new_starts: dict[int, int] = {}
        old_starts: dict[int, int] = {}
        for what, before, after in self.pairs:
            is_changing = before.start in self._old_changing or after.start in self._new_changing
            if (is_changing and before.size) and (
                new_starts.setdefault(before.start, after.start) != after.start
                or old_starts.setdefault(after.start, before.start) != before.start
            ):
                raise DifferenceError(f"{what} may be changed by a kernel, and is not shared as it was")
        data.require_equal(self._old, self._new, pairs)

    def require_folded(self, what: str, new: FileData, old: Computed) -> None:
        """`old` is a constant whose elements were only moved."""
        extent = self._steady(what, new, self._new_changing)
        expected = self._evaluate(what, Operand(old, old.bounds))
        if new.bounds.elements != expected.size or new.width != old.width:
            raise DifferenceError(f"{what} has another size than the constant that was transposed")
        done = 0
        for block in _blocks(expected):
            if _read(self._new, extent.start + done, block.nbytes) != block.tobytes():
                raise DifferenceError(f"{what} is not the transpose that the original computed")
            done += block.nbytes

    def require_widened(self, what: str, new: FileData, old: FileData, dtype: str) -> None:
        """`new` has 16 bits for each float32 of `old`. Kernels need not keep the bits of a NaN."""
        narrow, wide = self._steady(what, new, self._new_changing), self._steady(what, old, self._old_changing)
        if narrow.size * 2 != wide.size:
            raise DifferenceError(f"the size of {what} changed")
        for done in range(0, narrow.size, _CHUNK):
            size = min(_CHUNK, narrow.size - done)
            found = WIDENINGS[dtype](np.frombuffer(_read(self._new, narrow.start + done, size), "<u2"))
            is_same = found.tobytes() == _read(self._old, wide.start + 2 * done, 2 * size)
            if not is_same or np.isnan(found.view("<f4")).any():
                raise DifferenceError(f"{what} is not exact in {dtype}")

    def _steady(self, what: str, term: FileData, changing: set[int]) -> Extent:
        if term.extent is None or term.extent.size != term.bounds.elements * term.width:
            raise DifferenceError(f"{what} was rewritten from data that is not in the file")
        if term.extent.start in changing:
            raise DifferenceError(f"{what} was rewritten, although a kernel may change it")
        return term.extent

    def _evaluate(self, what: str, operand: Operand) -> NDArray[np.void]:
        """A transpose takes elements from all over its source, so one constant at a time is in memory."""
        term = operand.term
        if isinstance(term, FileData):
            extent = self._steady(what, term, self._old_changing)
            dtype = f"<u{term.width}" if term.width <= 8 else f"V{term.width}"
            return np.frombuffer(_read(self._old, *extent), dtype).reshape(operand.bounds.sizes)
        assert isinstance(term, Computed) and term.computation.geometry
        source = self._evaluate(what, term.computation.operands[0])
        order = [dim for axis in term.computation.geometry.axes for _, dim in axis.sources]
        narrow = [dim for dim in range(source.ndim) if dim not in order]
        return source.transpose(narrow + order).reshape(operand.bounds.sizes)


def is_transposed_constant(term: Term) -> bool:
    """Whether it is a constant, after one transpose or more."""
    if not isinstance(term, Computed):
        return False
    while isinstance(term, Computed):
        found = term.computation.geometry
        if not (found and found.is_move) or found.has_size_list:
            return False
        term = term.computation.operands[0].term
    return isinstance(term, FileData)


def _blocks(array: NDArray[np.void]) -> Iterator[NDArray[np.void]]:
    rows = max(1, _CHUNK // (prod(array.shape[1:]) * array.itemsize))
    return (array[start : start + rows] for start in range(0, len(array), rows))


def _read(file: StoredFile, start: int, size: int) -> bytes:
    """From the stream, because the pages of a mapped file would stay resident."""
    found = data.read(file, start, size)
    if len(found) != size:
        raise DifferenceError("a constant is cut short")
    return found


def _changing(file: StoredFile) -> set[int]:
    """Where the constants start that some call of some method may change, also through a view."""
    found = set()
    for method in file.program.methods:
        listed = accesses.of_method(method)
        steps = steps_of(method, listed, Roles(method, listed))
        written = {value for step in steps for value in step.writes}
        for step in reversed(steps):
            if step.renames and step.renames[0] in written:
                written.add(step.renames[1])
        tensors = (method.tensors[value] for value in written)
        found |= {file.data_of(each).start for each in tensors if each.is_constant and not each.external}
    return found
