"""Reads a .pte or a bundled program. Weights are located, never read."""

import struct
from collections.abc import Callable
from functools import cache

from ... import limits
from ...backends.ethos_u import blob as ethos_u
from ...backends.xnnpack import blob as xnnpack
from ...decoding.flatbuffer import Buffer, Bytes, Extent, Tables
from ...errors import UPGRADE, FormatError, damaged
from ...model.program import Delegate, FilePart, Program
from . import pte_methods
from .file_layout import FileLayout, pick, vector_extents
from .pte_methods import StoredData

# The extended header's magic and length, the flatbuffer's size, and where segments start.
_HEADER = struct.Struct("<8x4sIQQ")


def read(data: Bytes, debug_info: bool) -> Program:
    return read_pieces(data, len(data), lambda start, size: bytes(data[start : start + size]), debug_info)


def read_bundled(data: Bytes, debug_info: bool) -> Program:
    root = Buffer(data).root()
    start, size = vector_extents(root, 2)[0]
    embedded = memoryview(data)[start : start + size]
    if start < 0 or bytes(embedded[4:6]) != b"ET":
        raise damaged("the bundle holds no program")
    root.children(1)[0].strings(0)
    program = read(embedded, debug_info)
    program.parts.append(FilePart("bundle", "test cases and framing", len(data) - size))
    return program


def read_pieces(head: Bytes, file_size: int, read_at: Callable[[int, int], bytes], debug_info: bool) -> Program:
    """`head` holds at least the flatbuffer; `read_at` reaches the segments behind it."""
    structure_size, segment_base = file_size, 0
    if len(head) >= _HEADER.size and head[8:12] == b"eh00":
        _, _, structure_size, segment_base = _HEADER.unpack_from(head)
    layout = FileLayout(file_size, structure_size)
    buffer = Buffer(memoryview(head)[:structure_size])
    root = buffer.root().known("Program", 8)
    if head[4:8] != b"ET12" or root.scalar(0, "<u4")[0] != 0:
        raise FormatError("it is a program in a schema version that this version does not know", UPGRADE)
    segments = layout.segments(root.children(4)[0], segment_base)
    inline_blobs = vector_extents(root.children(3)[0], 0)

    @cache
    def describe_delegate(backend: str, in_segment: bool, index: int) -> Delegate:
        blob = pick(segments if in_segment else inline_blobs, index)
        layout.claim(blob, "delegate", f"{backend} blob {index}")
        scratch = ethos_u.scratch_bytes(read_at, blob) if backend in ethos_u.BACKENDS else None
        counts = xnnpack.argument_counts(read_at, blob) if backend == xnnpack.BACKEND else None
        return Delegate(backend, blob.size, scratch, counts)

    limits.require_at_most("methods", int(root.extents(1, 4)[1][0]), limits.METHODS)
    plans = root.children(1)[0].known("ExecutionPlan", 10)
    decoded = [pte_methods.decode(plans[index], describe_delegate, debug_info) for index in range(len(plans))]
    methods = [plan.method for plan in decoded]
    if not methods or len({method.name for method in methods}) < len(methods):
        raise damaged("it has no methods, or two with one name")
    stored = [data for plan in decoded for data in plan.data]
    _claim_tensor_data(root, segments, [data for data in stored if not data.external], layout)
    layout.claim_named_data(root.children(7)[0], segments)
    return Program(
        methods,
        layout.parts("instructions, values and names", sum(plan.stack_trace_bytes for plan in decoded)),
        {data.value.name: data.value.size for data in stored if data.external},
        buffer.unknown_field_notes("program"),
    )


def _claim_tensor_data(root: Tables, segments: list[Extent], stored: list[StoredData], layout: FileLayout) -> None:
    def located(tables: Tables) -> list[Extent]:
        if not len(tables) or not (offsets := tables.vectors(1, "<u8")[0]):
            return []
        segment = pick(segments, int(tables.scalar(0, "<u4")[0]))
        return [Extent(segment.start + offset, segment.size - offset) for offset in offsets]

    # Files from 2024 keep constants inside the flatbuffer.
    constants = located(root.child(5)) or vector_extents(root.children(2)[0], 0)
    initial_state = located(root.children(6)[0])
    names: dict[tuple[bool, int], str] = {}
    for value, index, _ in stored:
        is_state = value.mem_id is not None and bool(initial_state)
        start, available = pick(initial_state if is_state else constants, index)
        described = f"#{index} {value.dtype}[{', '.join(map(str, value.shape))}]"
        # A view of a constant is the same data, not a second user of it.
        name = value.name or names.setdefault((is_state, index), described)
        layout.claim(
            Extent(start, max(0, min(value.size, available))),
            "initial_state" if is_state else "constant",
            name,
        )
