"""Reads a delegate's blob into a graph."""

from ...decoding.flatbuffer import Tables
from .. import graph_blob
from .decode_nodes import read_nodes
from .decode_values import ValueReader
from .graph import Graph


def graph_table(blob: memoryview) -> Tables:
    """The blob's root table."""
    return graph_blob.root(blob, b"XH00", (b"XN00", b"XN01"))


def decode(blob: memoryview) -> Graph:
    """The graph as it is stored. Raises FormatError if the blob is damaged or of an unknown version."""
    root = graph_table(blob)
    unknown: list[str] = []
    reader = ValueReader(root, unknown)
    nodes = read_nodes(root, reader.by_id, unknown)
    unknown += [f"a field of {table}" for table in sorted(root.buffer.unknown_fields)]
    return Graph(nodes, reader.values, list(dict.fromkeys(unknown)))
