"""XNNPACK's answers."""

from ...model.program import Delegate
from .. import graph_blob
from ..backend import Backend
from .slots import XNNGraph


class Xnnpack(Backend):
    """The CPU backend of phones and desktops."""

    delegate_names = ("XnnpackBackend",)
    # Its kernels read past the end of their inputs.
    arena_padding = 64

    def describe_delegate(self, delegate: Delegate, blob: memoryview) -> Delegate:
        graph = graph_blob.root(blob, b"XH00", (b"XN00", b"XN01"))
        [input_count], [output_count] = graph.lengths(XNNGraph.INPUT_IDS), graph.lengths(XNNGraph.OUTPUT_IDS)
        return delegate._replace(input_count=int(input_count), output_count=int(output_count))
