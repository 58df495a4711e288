"""Small programs that hold each kind of layer that XNNPACK has, at each precision."""

import copy
import functools

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import get_symmetric_quantization_config
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torch.nn import functional as F
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from xnnpack_graphs import NO_VALUE, GraphBuilder, xnn
from xnnpack_models import QuickQuantizer

from et_perfetto.backends.xnnpack.graph import TRANSPOSE_WEIGHTS

INT4 = {"weight_qmin": -8, "weight_qmax": 7}
QUANTIZER_OPTIONS = {
    "static": {"is_per_channel": True},
    "static per tensor": {"is_per_channel": False},
    "static int4": {"is_per_channel": True, **INT4},
    "dynamic": {"is_per_channel": True, "is_dynamic": True},
    "dynamic int4": {"is_per_channel": True, "is_dynamic": True, **INT4},
}


class Branch(nn.Module):
    """A layer, and the shapes of its inputs."""

    def __init__(self, layer, *shapes):
        super().__init__()
        self.layer, self.shapes = layer, shapes


class SideBySide(nn.Module):
    """Runs each branch on its own inputs, so that one export covers many layers."""

    def __init__(self, branches):
        super().__init__()
        self.branches = nn.ModuleList(branches)

    def forward(self, inputs):
        return [branch.layer(*own) for branch, own in zip(self.branches, inputs, strict=True)]


class ByConstant(nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.right = nn.Parameter(torch.randn(shape))

    def forward(self, left):
        return torch.bmm(left, self.right)


def linears():
    return [
        Branch(nn.Linear(38, 1), (1, 38)),
        Branch(nn.Linear(6, 7, bias=False), (5, 6)),
        Branch(nn.Linear(70, 21), (2, 19, 70)),
        # The wide tile pads these by just under 1%, and by just over.
        Branch(nn.Linear(4, 808), (3, 4)),
        Branch(nn.Linear(4, 392), (3, 4)),
    ]


def blockwise_linears():
    return [Branch(nn.Linear(32, 3), (1, 32)), Branch(nn.Linear(96, 21, bias=False), (2, 19, 96))]


def convolutions():
    return [
        Branch(nn.Conv2d(3, 17, 3, padding=1), (2, 3, 9, 11)),
        Branch(nn.Conv2d(5, 3, (1, 3), stride=2, bias=False), (1, 5, 9, 11)),
        Branch(nn.Conv2d(6, 33, 2, groups=3, dilation=2), (1, 6, 4, 4)),
        Branch(nn.Conv2d(7, 9, 1), (1, 7, 3, 5)),
    ]


def depthwise_convolutions():
    def depthwise(channels, kernel, multiplier=1, **options):
        return Branch(
            nn.Conv2d(channels, channels * multiplier, kernel, groups=channels, **options), (1, channels, 9, 8)
        )

    return [
        depthwise(5, 1),
        depthwise(19, (1, 3)),
        depthwise(3, 2, stride=3),
        depthwise(20, 3, padding=2, dilation=2),
        depthwise(7, 4, stride=2, padding=1),
        # These two have no depthwise kernel.
        depthwise(3, 7, padding=3),
        depthwise(3, 3, multiplier=2),
    ]


def deconvolutions():
    return [
        Branch(nn.ConvTranspose2d(5, 17, 3, stride=2, padding=1), (1, 5, 4, 7)),
        Branch(nn.ConvTranspose2d(6, 6, (2, 4), stride=(2, 3), groups=2), (3, 6, 4, 5)),
        Branch(nn.ConvTranspose2d(3, 9, 3), (1, 3, 4, 5)),
        Branch(nn.ConvTranspose2d(3, 2, 2, stride=3), (2, 3, 4, 5)),
    ]


def pools():
    image = (2, 5, 9, 11)
    return [
        Branch(nn.MaxPool2d(3, 2, 1), image),
        Branch(nn.MaxPool2d((2, 3), 1, dilation=2), image),
        Branch(nn.AvgPool2d(2, 3, count_include_pad=False), image),
        Branch(nn.AvgPool2d((5, 3), 2, (2, 1), count_include_pad=False), image),
        Branch(nn.AdaptiveAvgPool2d(1), image),
        Branch(nn.AdaptiveAvgPool2d(1), (2, 1, 9, 11)),
        Branch(nn.Upsample((13, 7), mode="bilinear"), image),
    ]


def matrix_products():
    return [Branch(torch.bmm, (3, 5, 7), (3, 7, 19)), Branch(ByConstant(2, 9, 3), (2, 4, 9))]


def unweighted_layers():
    matrix = (4, 6)
    return [
        Branch(lambda x, y: torch.cat([x, y, x]).softmax(-1), matrix, matrix),
        Branch(lambda x, y: (x * y).sigmoid().permute(1, 0), matrix, matrix),
        Branch(lambda x: F.pad(x, (1, 2))[1:].reshape(-1), matrix),
    ]


def layers_used_twice():
    branches = [
        Branch(layer, (1, 3, 4, 3)) for layer in (nn.Linear(3, 5), nn.Conv2d(3, 5, 2), nn.ConvTranspose2d(3, 5, 2))
    ]
    return [*branches, *copy.deepcopy(branches)]


def one_linear(depth, columns, rows):
    return lambda: [Branch(nn.Linear(depth, columns), (rows, depth))]


MODELS = {
    "linears": linears,
    "blockwise linears": blockwise_linears,
    "convolutions": convolutions,
    "depthwise convolutions": depthwise_convolutions,
    "deconvolutions": deconvolutions,
    "pools": pools,
    "layers used twice": layers_used_twice,
    "matrix products": matrix_products,
    "unweighted layers": unweighted_layers,
    # A delegate's workspace shows only its largest scratch, so each of these has one layer.
    "one row": one_linear(70, 9, rows=1),
    "many rows": one_linear(70, 9, rows=21),
    "many rows of blocks": one_linear(96, 9, rows=21),
    "larger than any cache": one_linear(1024, 4100, rows=21),
}


@functools.cache
def export(name, precision):
    torch.manual_seed(0)
    model = SideBySide(MODELS[name]()).eval().requires_grad_(False)
    dtype = torch.float16 if "fp16" in precision else torch.float32
    model = model.to(dtype)
    inputs = ([[torch.randn(shape, dtype=dtype) for shape in branch.shapes] for branch in model.branches],)
    if "blocks" in precision:
        quantize_(model, Int8DynamicActivationIntxWeightConfig(torch.int4, weight_granularity=PerGroup(32)))
    elif options := QUANTIZER_OPTIONS.get(precision.removesuffix(" fp16")):
        quantizer = QuickQuantizer().set_global(get_symmetric_quantization_config(**options))
        observed = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
        observed(*inputs)
        model = convert_pt2e(observed)
    partitioner = XnnpackPartitioner(force_non_static_weights_for_f32_linear=precision == "weights as inputs")
    edge = to_edge_transform_and_lower(torch.export.export(model, inputs), partitioner=[partitioner])
    return edge.to_executorch().buffer


class RareForms(GraphBuilder):
    """Layers that a blob can hold, but that the usual quantizers do not make. Each `add_` method returns a result."""

    def _uint8(self, shape, **options):
        return self.value(shape, "quint8", quantization=xnn.PerTensorQuant(0.5, 128), **options)

    def _from_float(self, result):
        return self.unary(xnn.XNNConvert, self.input(result.shape), result)

    def _to_float(self, source):
        return self.unary(xnn.XNNConvert, source, self.value(source.shape))

    def _linear(self, source, weights, result):
        self.node(xnn.XNNFullyConnected(source.id, weights.id, NO_VALUE, result.id, 0))
        return result

    def _product(self, left, right, result, flags=0):
        self.node(xnn.XNNBatchMatrixMultiply(left.id, right.id, result.id, flags))
        return result

    def _uint8_convolution(self, groups, inputs, outputs, size):
        source = self._from_float(self._uint8((1, size + 2, size + 3, groups * inputs)))
        weights = self._uint8((groups * outputs, size, size, inputs), constant=True)
        result = self._uint8((1, 3, 4, groups * outputs))
        geometry = (0, 0, 0, 0, size, size, 1, 1, 1, 1, inputs, outputs, groups, 0, 0)
        self.node(xnn.XNNConv2d(*geometry, source.id, weights.id, NO_VALUE, result.id, 0))
        return self._to_float(result)

    def add_uint8_linear(self):
        source, weights = self._from_float(self._uint8((3, 13))), self._uint8((5, 13), constant=True)
        return self._to_float(self._linear(source, weights, self._uint8((3, 5))))

    def add_uint8_convolution(self):
        return self._uint8_convolution(groups=2, inputs=3, outputs=5, size=3)

    def add_uint8_depthwise_convolution(self):
        return self._uint8_convolution(groups=5, inputs=1, outputs=1, size=4)

    def add_linear_with_only_int8_weights(self):
        return self._linear(self.input((3, 13)), self.weights((5, 13), "qcint8"), self.value((3, 5)))

    def add_linear_with_only_int4_weights(self):
        return self._linear(self.input((3, 14)), self.weights((5, 14), "qcint4"), self.value((3, 5)))

    def add_int8_product(self):
        left, right = self.input((2, 3, 13), "qint8"), self.input((2, 13, 5), "qint8")
        return self._product(left, right, self.value((2, 3, 5), "qint8"))

    def add_dynamic_product(self):
        left = self._from_float(self.value((2, 7, 13), "qdint8", quantization=xnn.PerTokenDynamicQuant(1)))
        scales = xnn.PerChannelQuant([0.5] * 10, 2, 0, 0)
        right = self.value((2, 13, 5), "qcint8", constant=True, quantization=scales)
        return self._product(left, right, self.value((2, 7, 5)))

    def add_product_by_dequantized(self):
        right = self._to_float(self.input((2, 13, 5), "qint8"))
        return self._product(self.input((2, 3, 13)), right, self.value((2, 3, 5)))

    def add_product_by_dequantized_transposed(self):
        right = self._to_float(self.input((2, 5, 13), "qint8"))
        return self._product(self.input((2, 3, 13)), right, self.value((2, 3, 5)), TRANSPOSE_WEIGHTS)

    def add_mean_of_squares(self):
        squares = self.unary(xnn.XNNSquare, self.input((2, 3, 4, 5)))
        return self.unary(xnn.XNNGlobalAvgPooling2d, squares, self.value((2, 5)))


RARE_FORMS = [name.removeprefix("add_") for name in vars(RareForms) if name.startswith("add_")]


def rare_form(name):
    """The bytes of a .pte, which needs the buffer loader."""
    graph = RareForms()
    graph.outputs.append(getattr(graph, f"add_{name}")())
    return graph.program()
