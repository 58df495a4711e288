"""What the loader holds of a .pte and its .ptd files: for good, and while a method loads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...model.assumptions import Assumptions, Loader, Target
from ...model.delegate_memory import Basis, DelegateMemory, Figure
from ...model.program import Delegate, Layout, StoredMethod
from ...model.ram import Need, RamPart


class Files(NamedTuple):
    """A program, the .ptd files that were given, and by key the data that none of them holds."""

    program: Layout
    external: Sequence[Layout]
    missing: dict[str, int | None]

    def size_of(self, key: str) -> int | None:
        """The size of some named data, wherever it is."""
        for layout in (self.program, *self.external):
            if key in layout.named_data:
                return layout.named_data[key]
        return self.missing.get(key)


class Copies(NamedTuple):
    """The heap bytes that loading one delegate takes: those that stay, and those that are freed once it has loaded."""

    kept: int
    dropped: int


def held_by_the_program(files: Files, assumptions: Assumptions, writes_a_blob: bool) -> Iterator[Need]:
    """What stays in RAM from loading the program on, whichever methods are loaded."""

    def need(name: str, size: int, basis: Basis, note: str) -> Need:
        return Need(None, RamPart.FILE_COPY, name, Figure(size, basis), note=note)

    program = files.program
    if assumptions.loader is Loader.FILE:
        note = "the file loader keeps it on the heap"
        yield need("graph", program.structure_bytes, Basis.EXACT, note)
        yield need("constants", program.constant_segment_bytes, Basis.EXACT, note)
        yield need(".ptd contents table", sum(each.structure_bytes for each in files.external), Basis.EXACT, note)
    elif assumptions.loader is Loader.BUFFER and assumptions.target is not Target.CORTEX_M:
        size = program.file_bytes + sum(each.file_bytes for each in files.external)
        size += sum(each or 0 for each in files.missing.values())
        yield need("whole file", size, Basis.AT_LEAST if files.missing else Basis.EXACT, "your buffer stays in RAM")
    elif writes_a_blob:
        yield need("whole file", program.file_bytes, Basis.EXACT, "a delegate writes to its blob, so it must be in RAM")


def external_constants(method: StoredMethod, assumptions: Assumptions) -> int:
    """Each method has the file loader copy its own constants from a .ptd."""
    if assumptions.loader is not Loader.FILE:
        return 0
    by_name = {each.name: each.size for each in method.tensors.values() if each.external and each.is_constant}
    return sum(by_name.values())


def copies_for(delegate: Delegate, memory: DelegateMemory, files: Files, assumptions: Assumptions) -> Copies:
    """The other loaders copy nothing, and a blob inside the flatbuffer is part of the program's copy."""
    # Of an unknown backend, the weights are already counted, and it may use them where the loader put them.
    if assumptions.loader is not Loader.FILE or memory.workspace.basis is Basis.UNKNOWN:
        return Copies(0, 0)
    pieces = [(files.size_of(each.key) or each.size or 0, each.kept) for each in memory.named_weights]
    if delegate.blob and delegate.blob.start >= files.program.structure_bytes:
        pieces.append((delegate.blob.size, memory.keeps_blob or memory.writes_blob))
    return Copies(sum(size for size, kept in pieces if kept), sum(size for size, kept in pieces if not kept))


def extra_while_loading(delegates: Sequence[Copies]) -> int:
    """The most that is held beyond what stays. Takes, in load order, what each delegate keeps and what it drops."""
    held = peak = 0
    for each in delegates:
        held += each.kept
        peak = max(peak, held + each.dropped)
    return peak - held
