"""Reads a delegate's blob into a graph."""

from ... import limits
from ...decoding.flatbuffer import Tables
from ...errors import damaged
from .. import graph_blob
from .decode_nodes import read_nodes
from .decode_values import ValueReader
from .graph import Graph, Node, Operator
from .slots import XNNGraph, XNode
from .unknown_nodes import stand_ins

_KNOWN_VERSIONS = (b"XN00", b"XN01")
_ALL_VERSIONS = tuple(b"XN%02d" % number for number in range(100))
_TENSORFLOW_SAME_PADDING = 0x4
# The runtime refuses more.
_MOST_ARGUMENTS = 4096


def count_arguments(blob: memoryview) -> tuple[int, int]:
    """How many inputs and outputs the graph has. Raises FormatError if the blob is damaged or too new."""
    root = _root(blob, _KNOWN_VERSIONS)
    return int(root.lengths(XNNGraph.INPUT_IDS)[0]), int(root.lengths(XNNGraph.OUTPUT_IDS)[0])


def can_be_rebuilt(blob: memoryview) -> bool:
    """Whether it has today's version and header, and so no weights inside its graph."""
    return bytes(blob[4:8]) == b"XH00" and bytes(_root(blob, _ALL_VERSIONS).buffer.data[4:8]) == _KNOWN_VERSIONS[-1]


def decode(blob: memoryview) -> Graph:
    """The graph as it is stored, as far as it is known. Raises FormatError if the blob is damaged."""
    root = _root(blob, _ALL_VERSIONS)
    version = bytes(root.buffer.data[4:8])
    if version not in _KNOWN_VERSIONS:
        return Graph(unknown=[f"blob version {version.decode()}"])
    root.known(XNNGraph)
    if not (root.has(XNNGraph.XNODES)[0] and root.has(XNNGraph.XVALUES)[0]):
        raise damaged("its blob has no graph")
    unknown: list[str] = []
    reader = ValueReader(root, unknown)
    nodes = read_nodes(root, reader.by_id, unknown)
    types = root.all_children(XNNGraph.XNODES).scalar(XNode.XNODE_UNION_TYPE, "u1").tolist()
    if gaps := sorted(set(range(len(types))) - {node.blob_nodes[0] for node in nodes}):
        nodes += stand_ins(reader.implied_converts + nodes, gaps, reader.values)
        nodes.sort(key=lambda node: node.blob_nodes)
    for node in nodes:
        if form := _unmodelled_form(node):
            unknown.append(form)
            node.operator, node.window = Operator.UNKNOWN, None
    unknown += [f"a new field of {table}" for table in sorted(root.buffer.unknown_fields)]
    external_slots = int(root.scalar(XNNGraph.NUM_EXTERNS, "<u4")[0])
    limits.require_at_most("arguments of a delegate", external_slots, _MOST_ARGUMENTS)
    nodes = reader.implied_converts + nodes
    return Graph(nodes, reader.values, external_slots, list(dict.fromkeys(unknown)), frozenset(types))


def _root(blob: memoryview, versions: tuple[bytes, ...]) -> Tables:
    return graph_blob.root(blob, b"XH00", versions)


def _unmodelled_form(node: Node) -> str | None:
    """The schema allows these, but ExecuTorch does not export them."""
    if node.operator is Operator.ATTENTION:
        return "the attention node"
    if node.window and node.flags & _TENSORFLOW_SAME_PADDING:
        return "TensorFlow's SAME padding"
    return None
