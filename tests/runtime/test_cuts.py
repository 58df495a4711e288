"""Which nodes may go to different delegates. The differential test runs such cuts."""

import itertools

import pytest
from random_xnnpack_graphs import RandomGraph
from xnnpack_graphs import NO_VALUE, GraphBuilder, xnn

from et_perfetto.backends.xnnpack.cuts import may_divide, may_part
from et_perfetto.backends.xnnpack.decode import decode
from et_perfetto.backends.xnnpack.graph import Operator
from et_perfetto.backends.xnnpack.rewrites import rewrite
from et_perfetto.model.assumptions import Target

IMAGE = (1, 4, 4, 4)


def edges(graph):
    producers = {value: node for node in graph.nodes for value in node.outputs}
    return [(producers[value], node) for node in graph.nodes for value in node.inputs if value in producers]


class Chain(GraphBuilder):
    """Each step reads the result of the one before."""

    def __init__(self, dtype, *steps):
        super().__init__()
        self.first = last = self.input(IMAGE, dtype)
        for step in steps:
            last = getattr(self, step)(last)
        self.outputs.append(last)

    def decoded(self):
        return decode(memoryview(self.blob()))

    def convolution(self, source):
        result, weights = self.like(source), self.weights((4, 3, 3, 4), source.dtype)
        self.node(
            xnn.XNNConv2d(1, 1, 1, 1, 3, 3, 1, 1, 1, 1, 4, 4, 1, 0, 0, source.id, weights.id, NO_VALUE, result.id, 0)
        )
        return result

    def pad(self, source):
        result = self.like(source, (1, 6, 4, 4))
        self.node(xnn.XNNStaticConstantPad([0, 1, 0, 0], [0, 1, 0, 0], 0.0, source.id, result.id, 0))
        return result

    def transpose(self, source):
        result = self.like(source)
        self.node(xnn.XNNStaticTranspose(4, [0, 1, 3, 2], source.id, result.id, 0))
        return result

    def reshape(self, source):
        result = self.like(source)
        self.node(xnn.XNNStaticReshape(4, list(source.shape), source.id, result.id, 0))
        return result

    def relu(self, source):
        return self.unary(xnn.XNNClamp, source, output_range=(0.0, "+inf"))

    def idle_clamp(self, source):
        return self.unary(xnn.XNNClamp, source)

    def sigmoid(self, source):
        return self.unary(xnn.XNNSigmoid, source)

    def softmax(self, source):
        return self.unary(xnn.XNNSoftmax, source)

    def square(self, source):
        return self.binary(xnn.XNNMultiply, source, source)

    def mean(self, source):
        return self.unary(xnn.XNNGlobalAvgPooling2d, source, self.like(source, (1, 4)))

    def residual(self, source):
        return self.binary(xnn.XNNAdd, source, self.input(IMAGE, source.dtype))

    def gate(self, source):
        return self.binary(xnn.XNNMultiply, source, self.first)

    def scale(self, source):
        return self.binary(xnn.XNNMultiply, source, self.like(source, (1,), constant=True))

    def maximum(self, source):
        return self.binary(xnn.XNNMaximum, source, self.input(IMAGE))

    def left_side(self, source):
        return self.binary(xnn.XNNBatchMatrixMultiply, source, self.input(IMAGE))

    def right_side(self, source):
        return self.binary(xnn.XNNBatchMatrixMultiply, self.input(IMAGE), source)

    def dequantize(self, source):
        return self.unary(xnn.XNNConvert, source, self.value(IMAGE))

    def quantize_dynamically(self, source):
        return self.unary(xnn.XNNConvert, source, self.value(IMAGE, "qdint8", quantization=xnn.PerTokenDynamicQuant(1)))

    def four_bit_linear(self, source):
        result = self.value(IMAGE)
        self.node(xnn.XNNFullyConnected(source.id, self.weights((4, 4), "qcint4").id, NO_VALUE, result.id, 0))
        return result


@pytest.mark.parametrize(
    ("dtype", "chain"),
    [
        ("fp32", "convolution | residual | residual | relu | convolution + relu | pad + convolution"),
        ("qint8", "convolution | residual | residual | convolution | sigmoid + relu | transpose | dequantize"),
        ("qint8", "sigmoid + gate + gate | convolution"),
        (
            "fp32",
            "sigmoid | gate | transpose | reshape + reshape | left_side | scale | residual | softmax | right_side",
        ),
        ("fp32", "transpose + transpose + right_side | square + mean"),
        ("qint8", "dequantize + transpose + right_side"),
        ("fp32", "sigmoid | quantize_dynamically + four_bit_linear | residual"),
    ],
)
def test_a_chain_may_be_parted_at_its_bars(dtype, chain):
    words = chain.split()
    graph = Chain(dtype, *words[::2]).decoded()
    parted = dict.fromkeys(edges(graph))
    assert may_divide(graph)
    assert ["|" if may_part(*edge) else "+" for edge in parted] == words[1::2]


@pytest.mark.parametrize(
    ("dtype", "chain"),
    [
        ("fp16", "convolution convolution"),
        ("fp32", "square idle_clamp mean"),
        ("fp32", "reshape square reshape mean"),
        ("qint8", "reshape dequantize reshape right_side"),
        ("fp32", "scale transpose maximum"),
    ],
)
def test_a_graph_whose_rewrites_reach_further_than_an_edge_stays_whole(dtype, chain):
    assert not may_divide(Chain(dtype, *chain.split()).decoded())


def test_a_graph_with_a_dead_node_stays_whole():
    chain = Chain("fp32", "convolution", "convolution")
    chain.sigmoid(chain.first)
    assert not may_divide(chain.decoded())


def test_nodes_that_become_one_layer_are_never_parted():
    """The rewrites are those of the memory model, which other tests hold against XNNPACK."""
    merged = 0
    for seed in range(120):
        blob = memoryview(RandomGraph(seed, divisible=True).blob())
        graph = decode(blob)
        if not may_divide(graph):
            continue
        parted = {(*first.blob_nodes, *second.blob_nodes) for first, second in edges(graph) if may_part(first, second)}
        layers = rewrite(decode(blob), Target.ARM64).graph.nodes
        for layer in layers:
            # A reshape that changes nothing is dropped. It does no work, wherever it is.
            working = [index for index in layer.blob_nodes if graph.nodes[index].operator is not Operator.RESHAPE]
            assert parted.isdisjoint(itertools.permutations(working, 2)), (seed, layer.operator)
            merged += len(working) > 1
    assert merged > 100
