"""Restructured random programs on the real runtime. scripts/compare_verdicts.py runs any number of seeds."""

from collections import Counter

import delegated_differential
import exports
import numpy as np
import probe_calls
import pytest
import torch
from random_delegated import Delegated
from xnnpack_graphs import NO_VALUE, GraphBuilder, xnn


@pytest.mark.parametrize("seed", range(3), ids=["convolutional", "transformer", "perceptron"])
def test_exported_programs_keep_their_bits(seed):
    counts = delegated_differential.judge_exported(seed, rewrites=4, cpus=probe_calls.native_cpus())
    assert counts["delegated: forced rewrites with the same bits"]


def test_written_graphs_keep_their_bits_in_unequal_and_odd_pieces():
    cpus = probe_calls.native_cpus()
    counts = sum((delegated_differential.judge_written(seed, 3, cpus) for seed in range(4)), Counter())
    assert counts["delegated: cuts"] and counts["delegated: regions with unequal pieces"]
    assert 2 * counts["delegated: regions with odd pieces"] >= counts["delegated: regions"]


def test_a_part_that_is_put_back_in_its_place_is_followed():
    """As in a rotary embedding that turns only some of the channels."""

    class PartlyTurned(torch.nn.Linear):
        def forward(self, x):
            y = super().forward(x)
            return torch.cat([y[..., :8].sigmoid(), y[..., 8:]], -1).tanh()

    x = torch.randn(2, 9, 16)
    data = exports.lowered(PartlyTurned(16, 16), x, xnnpack=True).buffer
    counts = delegated_differential.judge(0, Delegated(data, [("forward", [x.numpy()])], []), 4, ["host"])
    assert counts["delegated: cuts"]


@pytest.mark.parametrize("seed", [101, 103, 108], ids=["beside a cut", "for two readers", "before a table"])
def test_a_crop_parts_nothing_that_xnnpack_fuses(seed):
    # The number of CPUs to choose from decides which rewrites are drawn.
    assert delegated_differential.judge_written(seed, 2, ["host"] * 12)["delegated: regions"]


def test_a_dynamically_quantized_value_is_not_cropped():
    """A piece of the product needs some rows of its left side, and all of its right side."""
    graph = GraphBuilder()
    source = graph.input((1, 32, 32))
    quantized = graph.value(source.shape, "qdint8", quantization=xnn.PerTokenDynamicQuant(1))
    graph.unary(xnn.XNNConvert, source, quantized)
    sides = [graph.like(source) for _ in range(2)]
    for side in sides:
        graph.node(xnn.XNNFullyConnected(quantized.id, graph.weights((32, 32), "qcint8").id, NO_VALUE, side.id, 0))
    graph.outputs.append(graph.unary(xnn.XNNNegate, graph.binary(xnn.XNNBatchMatrixMultiply, *sides)))
    calls = [("forward", [np.random.default_rng(0).standard_normal(source.shape, np.float32)])]
    counts = delegated_differential.judge(0, Delegated(graph.program(), calls, ["written"]), 8, ["host"])
    assert counts["delegated: forced rewrites with the same bits"]
