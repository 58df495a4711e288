"""What the loader holds of a .pte and its .ptd files: for good, and while a method loads."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...model.assumptions import Assumptions, Loader
from ...model.delegate_memory import Basis, DelegateMemory, Figure
from ...model.program import Delegate, Layout, StoredMethod
from ...model.ram import Need, RamPart, Stay
from ...units import align

# What becomes of each piece of the file that the runtime asks for. A buffer's pieces are the buffer's own bytes.
_PIECES = {
    Loader.FILE: (RamPart.FILE_COPY, Stay.HELD, "the file loader keeps it on the heap"),
    Loader.MLOCK: (RamPart.LOCKED_PAGES, Stay.HELD, "mapped from the file, and locked in RAM"),
    Loader.MMAP: (RamPart.FILE_COPY, Stay.DROPPABLE, "mapped from the file"),
}


class Files(NamedTuple):
    """A program, the .ptd files that were given, and by key the data that none of them holds."""

    program: Layout
    external: Sequence[Layout]
    missing: dict[str, int | None]

    @property
    def merges_data_maps(self) -> bool:
        """Whether the program has named data of its own, and is loaded with a .ptd too."""
        return bool(self.program.named_data and (self.external or self.missing))

    def size_of(self, key: str) -> int | None:
        """The size of some named data, wherever it is."""
        for layout in (self.program, *self.external):
            if key in layout.named_data:
                return layout.named_data[key]
        return self.missing.get(key)


class Pieces(NamedTuple):
    """The bytes that one delegate asks the loader for: those that stay, and those that it frees once it has loaded."""

    kept: int
    freed: int


def holds_pieces(assumptions: Assumptions) -> bool:
    """Whether what the runtime asks the loader for takes RAM from then on."""
    return assumptions.loader in (Loader.FILE, Loader.MLOCK)


def need_for(method: str | None, name: str, size: int, assumptions: Assumptions) -> Iterator[Need]:
    """The need for pieces of that many bytes, if the loader makes any."""
    if size and assumptions.loader in _PIECES:
        part, stay, note = _PIECES[assumptions.loader]
        yield Need(method, part, name, Figure(size, Basis.EXACT), note=note, stay=stay)


def held_by_the_program(files: Files, assumptions: Assumptions, writes_a_blob: bool) -> Iterator[Need]:
    """What stays from loading the program on, whichever methods are loaded."""

    def whole_file(size: int, basis: Basis, note: str) -> Need:
        return Need(None, RamPart.FILE_COPY, "whole file", Figure(size, basis), note=note)

    program = files.program
    for name, sizes in (
        ("graph", [program.structure_bytes]),
        ("constants", [program.constant_segment_bytes]),
        (".ptd contents table", [each.structure_bytes for each in files.external]),
    ):
        yield from need_for(None, name, _bytes_of(sizes, assumptions), assumptions)
    if assumptions.loader is Loader.BUFFER and not assumptions.app.is_firmware:
        size = program.file_bytes + sum(each.file_bytes for each in files.external)
        size += sum(each or 0 for each in files.missing.values())
        yield whole_file(size, Basis.AT_LEAST if files.missing else Basis.EXACT, "your buffer stays in RAM")
    elif writes_a_blob and assumptions.loader is not Loader.FILE:
        yield whole_file(program.file_bytes, Basis.EXACT, "a delegate writes to its blob, so it must be in RAM")


def external_constants(method: StoredMethod, assumptions: Assumptions) -> int:
    """Each method asks for its own constants from a .ptd."""
    by_name = {each.name: each.size for each in method.tensors.values() if each.external and each.is_constant}
    return _bytes_of(by_name.values(), assumptions)


def pieces_for(delegate: Delegate, memory: DelegateMemory, files: Files, assumptions: Assumptions) -> Pieces:
    """A blob inside the flatbuffer is part of the program's own piece."""
    # Of an unknown backend, the weights are already counted, and it may use them where the loader put them.
    if memory.workspace.basis is Basis.UNKNOWN:
        return Pieces(0, 0)
    pieces = [(files.size_of(each.key) or each.size or 0, each.kept) for each in memory.named_weights]
    if delegate.blob and delegate.blob.start >= files.program.structure_bytes:
        pieces.append((delegate.blob.size, memory.keeps_blob or memory.writes_blob))
    return Pieces(
        kept=_bytes_of((size for size, kept in pieces if kept), assumptions),
        freed=_bytes_of((size for size, kept in pieces if not kept), assumptions),
    )


def _bytes_of(pieces: Iterable[int], assumptions: Assumptions) -> int:
    """Each piece has a mapping of its own, in whole pages."""
    unit = 1 if assumptions.loader is Loader.FILE else assumptions.page_bytes
    return sum(align(size, unit) for size in pieces)
