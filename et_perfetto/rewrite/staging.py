"""Writes a candidate aside, in a file with no name, and reads it afresh as any input is read."""

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..errors import FormatError, OutputError, RewriteError
from ..pipeline import conversion
from ..sources.opening import unwrapping
from ..sources.opening.inputs import Input, blamed_on
from .files import c_header

NEW_PROGRAM = "the new program"


class Staging(NamedTuple):
    """For the rewrites of one `source`. The files last as long as the `stack`."""

    source: Input
    output: str | os.PathLike[str]
    # The output is a C header.
    is_text: bool
    stack: contextlib.ExitStack

    def apart(self) -> "Staging":
        """One whose files can be given up sooner, by closing its `stack`."""
        return self._replace(stack=self.stack.enter_context(contextlib.ExitStack()))

    def staged(self, write: Callable[[BinaryIO], None], *, is_final: bool) -> Input:
        """Only a final one is put in the source's header."""
        source = self.source
        try:
            staged = self._file()
            with blamed_on(source.name), conversion.collector_paused():
                write(staged)
            if is_final and self.is_text and source.c_source:
                binary, staged = staged, self._file()
                with blamed_on(source.name):
                    c_header.write(source.c_source, binary, staged)
            staged.flush()
        except OSError as error:
            remedy = "Check the folder's free space"
            raise OutputError(f"{self.output}: cannot write it ({error.strerror}). {remedy}.") from None
        try:
            found, *_ = unwrapping.unwrap(staged, self.stack)
        except FormatError as error:
            raise RewriteError(
                f"{source.name}: the new program cannot be read back ({error.cause}), so nothing was written. "
                "Report this as a fault of et_perfetto."
            ) from None
        return Input(NEW_PROGRAM, found.kind, found.stream, c_source=found.c_source)

    def _file(self) -> BinaryIO:
        """The temporary folder may be in RAM, and too small for a model's weights."""
        path = Path(self.output)
        with contextlib.suppress(OSError):
            if not path.exists() or path.is_file():
                return self.stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
        return self.stack.enter_context(tempfile.TemporaryFile())
