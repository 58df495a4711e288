"""Reads, edits and damages the bytes of programs and other inputs."""

import contextlib
import io

from et_perfetto.backends import registry
from et_perfetto.rewrite.files import writer
from et_perfetto.sources.executorch import pte
from et_perfetto.sources.opening import inputs


def read(data, debug_info=False):
    """A program or a bundle, with its backends' facts."""
    program = (pte.read_bundled if data[4:6] == b"BP" else pte.read)(bytes(data), debug_info)
    registry.annotate(program)
    return program


def written(data, edits):
    sink = io.BytesIO()
    writer.write(io.BytesIO(data), edits, sink)
    return sink.getvalue()


def patched(data, position, value):
    return data[:position] + value + data[position + len(value) :]


def unwrapped(content):
    """The bytes of each file that a log, a C header or the like holds."""
    with contextlib.ExitStack() as stack:
        return [bytes(each.data()) for each in inputs.open_all([content], stack)]
