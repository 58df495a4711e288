"""Repeats what ExecuTorch and XNNPACK do to a graph between reading it and creating its operators."""

from typing import NamedTuple

from ....model.assumptions import Target
from ..graph import Graph
from ..shapes import infer_shapes
from .definition import define
from .editor import Editor
from .fp32_fallback import fall_back_to_fp32
from .fusion import fuse_pads_and_copies
from .lookup_tables import make_lookup_tables
from .quantization import keep_right_sides_quantized, quantize_inside_layers
from .simplification import simplify


class Rewritten(NamedTuple):
    """A graph whose nodes are layers, and the runtime's slots for nodes and values, some of which were removed."""

    graph: Graph
    node_slots: int
    value_slots: int


def rewrite(graph: Graph, target: Target) -> Rewritten:
    """Takes over a decoded graph. The steps are in XNNPACK's order. Raises FormatError if the graph cannot run."""
    define(graph)
    editor = Editor(graph)
    editor.clean_up()
    infer_shapes(graph)
    fuse_pads_and_copies(editor)
    make_lookup_tables(editor)
    simplify(editor)
    keep_right_sides_quantized(editor)
    quantize_inside_layers(editor, target)
    fall_back_to_fp32(editor, target)
    node_slots = len(graph.nodes)
    value_slots = graph.external_slots + sum(not value.is_external for value in graph.values)
    graph.nodes = list(editor.nodes())
    return Rewritten(graph, node_slots, value_slots)
