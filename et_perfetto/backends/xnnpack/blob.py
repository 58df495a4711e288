"""Reads how many inputs and outputs an XNNPACK delegate has, which its call does not say.

Older blobs keep weights inside their flatbuffer, so only the few bytes that are needed are read.
"""

from collections.abc import Callable

from ...decoding.flatbuffer import Extent

BACKEND = "XnnpackBackend"
_HEADER_MAGIC = int.from_bytes(b"XH00", "little")
_GRAPH_MAGICS = [int.from_bytes(magic, "little") for magic in (b"XN00", b"XN01")]
# Slots of the XNNGraph table.
_INPUT_IDS, _OUTPUT_IDS = 4, 5


def argument_counts(read: Callable[[int, int], bytes], blob: Extent) -> tuple[int, int] | None:
    """None for a blob in a layout that this version does not know."""

    def number(at: int, width: int = 4, signed: bool = False) -> int:
        if not 0 <= at <= blob.size - width:
            raise IndexError(at)
        return int.from_bytes(read(blob.start + at, width), "little", signed=signed)

    def vector_length(table: int, slot: int) -> int:
        fields, entry = table - number(table, signed=True), 4 + 2 * slot
        offset = number(fields + entry, 2) if entry < number(fields, 2) else 0
        return number(table + offset + number(table + offset)) if offset else 0

    try:
        start = number(10) if number(4) == _HEADER_MAGIC else 0
        if number(start + 4) not in _GRAPH_MAGICS:
            return None
        graph = start + number(start)
        return vector_length(graph, _INPUT_IDS), vector_length(graph, _OUTPUT_IDS)
    except IndexError:
        return None
