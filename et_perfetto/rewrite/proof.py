"""Proves from their bytes that a rewritten file is the same program as its original.

It shares nothing with the search or the writer but the readers in sources/. See "Proving a rewrite" in
docs/verifier.md.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import BinaryIO, NamedTuple

from .. import progress
from ..errors import FormatError
from ..model import accesses
from ..model.ancestry import Ancestry
from ..model.program import StoredMethod
from ..verify import equivalence, walk
from ..verify.equivalence import shared_state
from ..verify.equivalence.correspondence import Rewrite
from ..verify.equivalence.difference import DifferenceError
from .sameness import data, fields
from .sameness.stored_file import StoredFile


class Objection(NamedTuple):
    """Why a new file may not do what the old one does."""

    reason: str
    # Where, unless it is about the file or several methods.
    method: str | None = None

    def __str__(self) -> str:
        return self.reason if self.method is None else f"in {self.method}, {self.reason}"


def objections(
    old: BinaryIO,
    new: BinaryIO,
    orders: Mapping[str, Sequence[int]],
    *,
    repaired: Collection[str] = (),
    stock_kernels: bool = False,
) -> list[Objection]:
    """None, if `new` must do what `old` does. Both are seekable, and hold a .pte or a bundle.

    `orders` claims the old step of each new step, for the methods whose order changed. The methods in `repaired` are
    held against what their exporter meant.
    """
    progress.report("Proving", 0, 0)
    try:
        return _prove(read(old, "the original"), read(new, "the new file"), orders, repaired, stock_kernels)
    except DifferenceError as difference:
        return [Objection(str(difference))]
    except FormatError as error:
        return [Objection(f"the files cannot be compared, since {error.cause}")]


def read(stream: BinaryIO, name: str) -> StoredFile:
    """Raises a DifferenceError, in which the file is called `name`, unless all of it is understood."""
    try:
        file = StoredFile(stream)
    except FormatError as error:
        raise DifferenceError(f"{name} cannot be read, since {error.cause}") from None
    if file.program.notes:
        raise DifferenceError(f"{name} has parts that this version cannot read")
    return file


def _prove(
    old: StoredFile,
    new: StoredFile,
    orders: Mapping[str, Sequence[int]],
    repaired: Collection[str],
    stock_kernels: bool,
) -> list[Objection]:
    names = [method.name for method in old.program.methods]
    if names != [method.name for method in new.program.methods] or not {*orders, *repaired} <= set(names):
        raise DifferenceError("the methods are not the same")
    rewrites, found = [], []
    for index, (before, after) in enumerate(zip(old.program.methods, new.program.methods, strict=True)):
        progress.report("Proving", index, len(names))
        order = orders.get(before.name, range(len(before.instructions)))
        try:
            rewrite = equivalence.prove(
                before, after, order, stock_kernels=stock_kernels, as_meant=before.name in repaired
            )
            fields.require_same_method(old.plans[index], new.plans[index], rewrite)
            _require_ancestry(rewrite)
            _require_sound(before, after)
            rewrites.append(rewrite)
        except DifferenceError as difference:
            found.append(Objection(str(difference), before.name))
    if not found:
        shared_state.require_kept(rewrites)
        fields.require_same_test_cases(old, new)
        data.require_same(old, new, rewrites)
    return found


def _require_ancestry(rewrite: Rewrite) -> None:
    """Records of the export are matched to instructions through it, and lifetimes rest on its parts."""
    order = rewrite.order
    before, after = (each.ancestry or Ancestry(range(len(order))) for each in (rewrite.old, rewrite.new))
    steps = [(before.steps[step], step in before.added) for step in order]
    if steps != [(exported, step in after.added) for step, exported in enumerate(after.steps)]:
        raise DifferenceError("the list of the instructions' original order is wrong")
    if (before.nodes, before.dropped) != (after.nodes, after.dropped):
        raise DifferenceError("the list of what the export had changed")


def _require_sound(old: StoredMethod, new: StoredMethod) -> None:
    faults = walk.verify(new, accesses.of_method(new))
    if error := next((fault for fault in faults if fault.certain), None):
        raise DifferenceError(f"the verifier finds an error ({error.kind.value}) at what is now step {error.step}")
    if faults and len(faults) > sum(not fault.certain for fault in walk.verify(old, accesses.of_method(old))):
        raise DifferenceError("the verifier has more warnings than it had")
