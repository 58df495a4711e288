"""Proves from their bytes that a restructured file computes what its original does, in every bit.

It shares nothing with the code that restructures but the readers and the tables of facts, and believes nothing that the
new file says of its own history. See "Proving a restructuring" in docs/verifier.md.
"""

from typing import BinaryIO

from ... import progress
from ...errors import FormatError
from ...verify.equivalence.difference import DifferenceError
from .. import proof
from ..proof import Objection
from ..sameness import fields
from ..sameness.stored_file import StoredFile
from . import applications, methods
from .constants import StoredData
from .forms import MethodForm
from .xnnpack.blobs import BlobShelf


def objections(old: BinaryIO, new: BinaryIO) -> list[Objection]:
    """None, if `new` must compute what `old` does. Both are seekable, and hold a .pte or a bundle."""
    progress.report("Proving", 0, 0)
    try:
        return _prove(proof.read(old, "the original"), proof.read(new, "the new file"))
    except DifferenceError as difference:
        return [Objection(str(difference))]
    except FormatError as error:
        return [Objection(f"the files cannot be compared, since {error.cause}")]


def _prove(old: StoredFile, new: StoredFile) -> list[Objection]:
    names = [method.name for method in old.program.methods]
    if names != [method.name for method in new.program.methods]:
        raise DifferenceError("the methods are not the same")
    stored, found = StoredData(old, new), []
    for index, (before, after) in enumerate(zip(_forms(old), _forms(new), strict=True)):
        progress.report("Proving", index, len(names))
        try:
            methods.require_same(before, after, stored)
        except DifferenceError as difference:
            found.append(Objection(str(difference), names[index]))
    if not found:
        applications.require_state_spared(old.program.methods, new.program.methods)
        fields.require_same_test_cases(old, new)
        stored.finish()
    return found


def _forms(file: StoredFile) -> list[MethodForm]:
    shelf = BlobShelf(file.program)
    return [MethodForm(file, shelf, method, file.plans[index]) for index, method in enumerate(file.program.methods)]
