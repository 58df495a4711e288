"""Reads a .pte or a bundled program. Weights and blobs are located, never read."""

import struct
from collections.abc import Callable
from functools import cache

import numpy as np

from ... import limits
from ...decoding.flatbuffer import Bytes, FlatBuffer, Tables
from ...errors import UPGRADE, FormatError, damaged
from ...model.program import Extent, FilePart, Layout, Program, StoredMethod, TensorValue
from . import original_steps, pte_methods, slots
from .file_layout import FileLayout, pick, vector_extents
from .slots import ONLY_FIELD

# The extended header's magic and length, the flatbuffer's size, and where segments start.
_HEADER = struct.Struct("<8x4sIQQ")
_HEADER_START = 8
_TRAILER = "The program is followed by other bytes, such as a signature. `optimize` shrinks it only without them."


def read(data: Bytes, debug_info: bool) -> Program:
    """Reads a whole .pte."""
    view = memoryview(data)
    return read_pieces(data, len(data), lambda extent: view[extent.start : extent.start + extent.size], debug_info)


def read_bundled(data: Bytes, debug_info: bool) -> Program:
    """Reads the program inside a bundle, and counts the test cases as one more part of the file."""
    root = FlatBuffer(data).root()
    [extent] = vector_extents(root, slots.BundledProgram.PROGRAM)
    embedded = memoryview(data)[extent.start : extent.start + extent.size]
    if extent.start < 0 or bytes(embedded[4:6]) != b"ET":
        raise damaged("the bundle holds no program")
    # These come last in the file, so reading them shows whether it was cut short.
    root.all_children(slots.BundledProgram.METHOD_TEST_SUITES).strings(slots.BundledMethodTestSuite.METHOD_NAME)
    program = read(embedded, debug_info)
    program.parts.append(FilePart("bundle", "test cases and framing", len(data) - extent.size))
    return program


def read_pieces(head: Bytes, file_size: int, bytes_at: Callable[[Extent], memoryview], debug_info: bool) -> Program:
    """`head` holds at least the flatbuffer; `bytes_at` reaches the segments behind it."""
    header_size, structure_size, segment_base = 0, file_size, 0
    if len(head) >= _HEADER.size and head[8:12] == b"eh00":
        _, header_size, structure_size, segment_base = _HEADER.unpack_from(head)
    layout = FileLayout(file_size, structure_size)
    buffer = FlatBuffer(memoryview(head)[:structure_size])
    root = buffer.root().known(slots.Program)
    if head[4:8] != b"ET12" or root.scalar(slots.Program.VERSION, "<u4")[0] != 0:
        raise FormatError("it is a program in a schema version that this version does not know", UPGRADE)
    segments = layout.segments(root.all_children(slots.Program.SEGMENTS), segment_base)
    inline_blobs = vector_extents(root.all_children(slots.Program.BACKEND_DELEGATE_DATA), ONLY_FIELD)

    @cache
    def locate_blob(backend: str, in_segment: bool, index: int) -> Extent:
        blob = pick(segments if in_segment else inline_blobs, index)
        layout.claim(blob, "delegate", f"{backend} blob {index}")
        return blob

    limits.require_at_most("methods", int(root.lengths(slots.Program.EXECUTION_PLAN)[0]), limits.METHODS)
    plans = root.all_children(slots.Program.EXECUTION_PLAN).known(slots.ExecutionPlan)
    decoded = [pte_methods.decode(plans[index], locate_blob, debug_info) for index in range(len(plans))]
    methods = [plan.method for plan in decoded]
    if not methods or len({method.name for method in methods}) < len(methods):
        raise damaged("it has no methods, or two with one name")
    saved = [tensor for method in methods for tensor in method.tensors.values() if tensor.has_data]
    constants = _claim_tensor_data(root, segments, [tensor for tensor in saved if not tensor.external], layout)
    named_extents = layout.claim_named_data(root.all_children(slots.Program.NAMED_DATA), segments)
    named_data = {key: extent.size for key, extent in named_extents.items()}
    notes = _read_ancestries(buffer, _HEADER_START + header_size, methods, layout)
    has_trailer = _has_trailer(head, structure_size, segments)
    if has_trailer:
        notes.append(_TRAILER)
    return Program(
        methods=methods,
        parts=layout.parts("instructions, values and names", sum(plan.stack_trace_bytes for plan in decoded)),
        external={tensor.name: tensor.size for tensor in saved if tensor.external},
        layout=Layout(file_size, structure_size, named_data, _constant_segment_bytes(root, segments)),
        notes=buffer.unknown_field_notes("program") + notes,
        bytes_at=bytes_at,
        has_unknown_parts=has_trailer or bool(buffer.unknown_fields),
        named_extents=named_extents,
        constant_extents=constants,
        has_inline_constants=bool(root.lengths(slots.Program.CONSTANT_BUFFER)[0]),
    )


def _has_trailer(data: Bytes, structure_size: int, segments: list[Extent]) -> bool:
    """Whether more than zeros follow the program. Reading the gaps between segments too would page in weights."""
    end = max([structure_size, *(segment.start + segment.size for segment in segments if segment.size)])
    return bool(np.frombuffer(memoryview(data)[end:], np.uint8).any())


def _read_ancestries(buffer: FlatBuffer, start: int, methods: list[StoredMethod], layout: FileLayout) -> list[str]:
    """Gives rewritten methods their ancestry. Returns a note if the block is damaged and tells only of their order."""
    prefix = bytes(buffer.data[start : start + original_steps.PREFIX.size])
    try:
        if not (size := original_steps.size_of(prefix, buffer.size - start)):
            return []
        block = bytes(buffer.data[start : start + size])
        found = original_steps.decode(block, [len(method.instructions) for method in methods])
        for index, ancestry in found.items():
            original_steps.require_fitting(ancestry, methods[index])
    except FormatError as error:
        remedy = "Optimize the original again"
        # Without its parts, lifetimes and verdicts would be wrong too.
        if prefix.startswith(original_steps.RESTRUCTURED):
            raise FormatError(f"it was restructured, but {error.cause}", remedy) from None
        return [f"The program was reordered, but {error.cause}, so lines from an ETRecord may be wrong. {remedy}."]
    for index, ancestry in found.items():
        methods[index].ancestry = ancestry
    layout.claim(Extent(start, size), "debug_info", "original order of instructions")
    return []


def _subsegments(tables: Tables, segments: list[Extent]) -> list[Extent]:
    """From each offset in the first SubsegmentOffsets table to the end of its segment."""
    if not len(tables) or not (offsets := tables.vectors(slots.SubsegmentOffsets.OFFSETS, "<u8")[0]):
        return []
    segment = pick(segments, int(tables.scalar(slots.SubsegmentOffsets.SEGMENT_INDEX, "<u4")[0]))
    return [Extent(segment.start + offset, segment.size - offset) for offset in offsets]


def _constant_segment_bytes(root: Tables, segments: list[Extent]) -> int:
    """The first offset is a placeholder, and stands for the whole segment."""
    constants = _subsegments(root.child(slots.Program.CONSTANT_SEGMENT), segments)
    return constants[0].size if len(constants) > 1 else 0


def _claim_tensor_data(
    root: Tables, segments: list[Extent], tensors: list[TensorValue], layout: FileLayout
) -> list[Extent]:
    """Returns where the constants are."""
    constants = _subsegments(root.child(slots.Program.CONSTANT_SEGMENT), segments)
    # Files from 2024 keep constants inside the flatbuffer.
    constants = constants or vector_extents(root.all_children(slots.Program.CONSTANT_BUFFER), ONLY_FIELD)
    initial_state = _subsegments(root.all_children(slots.Program.MUTABLE_DATA_SEGMENTS), segments)
    names: dict[tuple[str, int], str] = {}
    for tensor in tensors:
        is_state = tensor.mem_id is not None and bool(initial_state)
        part = "initial_state" if is_state else "constant"
        available = pick(initial_state if is_state else constants, tensor.data_index)
        described = f"#{tensor.data_index} {tensor.dtype}[{', '.join(map(str, tensor.shape))}]"
        # A view of a constant is the same data, not a second user of it.
        name = tensor.name or names.setdefault((part, tensor.data_index), described)
        layout.claim(Extent(available.start, max(0, min(tensor.size, available.size))), part, name, tensor.data_key)
    return constants
