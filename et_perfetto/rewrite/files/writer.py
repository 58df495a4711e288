"""Writes an edited copy of a .pte or a bundled program. The same input gives the same bytes."""

import io
from collections.abc import Mapping
from typing import BinaryIO

from ...errors import FormatError, damaged
from ...model.edits import MethodEdit, Restructuring
from ...model.program import Extent
from ...sources.executorch.slots import BundledProgram
from . import decoder, encoder, pieces, schemas
from .fields import Blob, Row
from .program_file import ProgramFile

_BUNDLE_IDENTIFIER = b"BP08"
_IDENTIFIER = Extent(4, 4)


def write(source: BinaryIO, edits: Mapping[str, MethodEdit], sink: BinaryIO) -> None:
    """Methods without an edit stay as they are. `source` must be seekable, and `sink` need not be.

    Raises FormatError for a source that is damaged or has an `obstacle`, and ValueError for an edit that does not
    fit it, both before anything is written.
    """
    bundle, program = _open(source)
    program.apply(edits)
    _save(bundle, program, source, sink)


def restructure(source: BinaryIO, changes: Restructuring, sink: BinaryIO) -> None:
    """As `write`. Raises FormatError for a blob that cannot be copied faithfully."""
    bundle, program = _open(source)
    program.restructure(changes)
    _save(bundle, program, source, sink)


def _save(bundle: Row | None, program: ProgramFile, source: BinaryIO, sink: BinaryIO) -> None:
    result = program.serialize()
    if bundle:
        bundle[BundledProgram.PROGRAM] = Blob(result, bundle[BundledProgram.PROGRAM].alignment)
        result = encoder.encode(bundle, schemas.BUNDLE, _BUNDLE_IDENTIFIER, b"")
    pieces.write(result, source, sink)


def obstacle(source: BinaryIO) -> str | None:
    """Why the program cannot be rewritten faithfully, as a clause such as `some of its segments overlap`."""
    try:
        _open(source)
    except FormatError as error:
        return error.cause
    return None


def wrote(source: BinaryIO) -> bool:
    """Whether this is a result of `write`, with nothing added since. Raises FormatError for what is no program."""
    return _open(source)[1].was_rewritten


def _open(source: BinaryIO) -> tuple[Row | None, ProgramFile]:
    whole = Extent(0, source.seek(0, io.SEEK_END))
    if pieces.read(source, _IDENTIFIER) != _BUNDLE_IDENTIFIER:
        return None, ProgramFile(source, whole)
    bundle = decoder.decode(source, whole, schemas.BUNDLE, sum(_IDENTIFIER))
    if bundle[BundledProgram.PROGRAM] is None:
        raise damaged("the bundle holds no program")
    [extent] = bundle[BundledProgram.PROGRAM].pieces
    return bundle, ProgramFile(source, extent)
