"""Tells a file that `optimize` wrote, and can write again, from any other."""

import contextlib
import re
from collections.abc import Sequence
from typing import BinaryIO

from ..sources.opening import c_arrays, identity, unwrapping
from ..sources.opening.inputs import Input
from ..sources.opening.sniff import PROGRAMS, Kind
from .files import writer

_NUMBER = re.compile(rb"\b\d[\w']*")


def is_own(existing: BinaryIO, sources: Sequence[Input], *, writes_copy: bool) -> bool:
    """It bears the writer's mark. Where nothing can be gained the output is a bare copy, and an equal one counts.

    A bundle or a header holds more than the program, so it counts only if an input has the rest.
    """
    itself = identity.of_open_file(existing)
    originals = [each for each in sources if each.kind in PROGRAMS and itself not in each.files]
    with contextlib.ExitStack() as stack:
        found, *_ = unwrapping.unwrap(existing, stack)
        is_wrapped = (found.c_source or found.stream) is not existing
        if found.kind not in PROGRAMS or is_wrapped:
            return False
        if found.kind is Kind.BUNDLE:
            originals = [each for each in originals if each.kind is Kind.BUNDLE]
        if found.c_source:
            words = _words_around_arrays(found.c_source)
            originals = [each for each in originals if each.c_source and _words_around_arrays(each.c_source) == words]
        data = memoryview(unwrapping.contents(found.stream))
        if writes_copy and any(data == memoryview(each.data()) for each in originals):
            return True
        return bool(originals) and writer.wrote(found.stream)


def _words_around_arrays(c_source: BinaryIO) -> list[bytes]:
    text = unwrapping.contents(c_source)
    spans = [array.span for array in c_arrays.locate(text)]
    starts, ends = [0, *(span.stop for span in spans)], [*(span.start for span in spans), len(text)]
    return [_NUMBER.sub(b"", text[start:end]) for start, end in zip(starts, ends, strict=True)]
