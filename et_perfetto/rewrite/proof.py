"""Proves from their bytes that a rewritten file is the same program as its original.

It shares nothing with the search or the writer but the readers in sources/. See "Proving a rewrite" in
docs/verifier.md.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import BinaryIO

from .. import progress
from ..errors import FormatError
from ..model import accesses, kernels
from ..model.program import StoredMethod
from ..verify import equivalence, walk
from ..verify.equivalence import shared_state
from ..verify.equivalence.difference import DifferenceError
from .sameness import data, fields
from .sameness.stored_file import StoredFile


def first_objection(
    old: BinaryIO, new: BinaryIO, orders: Mapping[str, Sequence[int]], *, repaired: Collection[str] = ()
) -> str | None:
    """Why `new` may not do what `old` does, or None if it must. Both are seekable, and hold a .pte or a bundle.

    `orders` claims the old step of each new step, for the methods whose order changed. The methods in `repaired` are
    held against what their exporter meant.
    """
    progress.report("Proving", 0, 0)
    try:
        _prove(_read(old, "the original"), _read(new, "the new file"), orders, repaired)
    except DifferenceError as difference:
        return str(difference)
    except FormatError as error:
        return f"the files cannot be compared, since {error.cause}"
    return None


def _read(stream: BinaryIO, name: str) -> StoredFile:
    try:
        file = StoredFile(stream)
    except FormatError as error:
        raise DifferenceError(f"{name} cannot be read, since {error.cause}") from None
    if file.program.notes:
        raise DifferenceError(f"{name} has parts that this version cannot read")
    return file


def _prove(old: StoredFile, new: StoredFile, orders: Mapping[str, Sequence[int]], repaired: Collection[str]) -> None:
    names = [method.name for method in old.program.methods]
    if names != [method.name for method in new.program.methods] or not {*orders, *repaired} <= set(names):
        raise DifferenceError("the methods are not the same")
    cadence = kernels.shows_cadence(old.program.methods)
    rewrites = []
    for index, (before, after) in enumerate(zip(old.program.methods, new.program.methods, strict=True)):
        progress.report("Proving", index, len(names))
        order = orders.get(before.name, range(len(before.instructions)))
        try:
            rewrite = equivalence.prove(before, after, order, as_meant=before.name in repaired, cadence=cadence)
            fields.require_same_method(old.plans[index], new.plans[index], rewrite)
            _require_original_steps(before, after, order)
            _require_sound(before, after)
        except DifferenceError as difference:
            raise DifferenceError(f"in {before.name}, {difference}") from None
        rewrites.append(rewrite)
    shared_state.require_kept(rewrites)
    fields.require_same_test_cases(old, new)
    data.require_same(old, new, rewrites)


def _require_original_steps(old: StoredMethod, new: StoredMethod, order: Sequence[int]) -> None:
    """Records of the export are matched to instructions through these."""
    before, after = (each.original_steps or range(len(order)) for each in (old, new))
    if [before[step] for step in order] != list(after):
        raise DifferenceError("the list of the instructions' original order is wrong")


def _require_sound(old: StoredMethod, new: StoredMethod) -> None:
    faults = walk.verify(new, accesses.of_method(new))
    if error := next((fault for fault in faults if fault.certain), None):
        raise DifferenceError(f"the verifier finds an error ({error.kind.value}) at what is now step {error.step}")
    if faults and len(faults) > sum(not fault.certain for fault in walk.verify(old, accesses.of_method(old))):
        raise DifferenceError("the verifier has more warnings than it had")
