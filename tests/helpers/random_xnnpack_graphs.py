"""Random XNNPACK graphs that mix datatypes and are dense in what XNNPACK rewrites. A seed gives one graph."""

import math
import random

from xnnpack_graphs import NO_VALUE, GraphBuilder, xnn

FLOATS = ("fp32", "fp16")
UNARY = [xnn.XNNAbs, xnn.XNNCopy, xnn.XNNHardswish, xnn.XNNNegate, xnn.XNNSigmoid, xnn.XNNSquare, xnn.XNNTanh]
FLOAT_UNARY = [xnn.XNNCeiling, xnn.XNNCos, xnn.XNNExp, xnn.XNNFloor, xnn.XNNGelu, xnn.XNNLog, xnn.XNNSin]
FLOAT_UNARY += [xnn.XNNReciprocalSquareRoot, xnn.XNNSoftmax, xnn.XNNSquareRoot]
BINARY = [xnn.XNNAdd, xnn.XNNMultiply, xnn.XNNSubtract]
FLOAT_BINARY = [xnn.XNNDiv, xnn.XNNMaximum, xnn.XNNMinimum, xnn.XNNPReLU]
CONCATENATIONS = {2: xnn.XNNConcatenate2, 3: xnn.XNNConcatenate3, 4: xnn.XNNConcatenate4, 5: xnn.XNNConcatenate5}
KEEP_DIMS = 0x40
LARGEST_TENSOR = 20_000


class RandomGraph(GraphBuilder):
    """Each `draw_` method adds nodes that read an NHWC tensor, and returns their result, or None if they cannot."""

    def __init__(self, seed, length=25, divisible=False):
        """A `divisible` one has no 16-bit value, no dead node and no clamp without bounds."""
        super().__init__()
        self.divisible = divisible
        self.random = random.Random(seed)
        self.choose = self.random.choice
        self.dtypes = self.choose([["fp32"], ["fp16"], ["qint8", "qint8", "fp32"], ["fp32", "fp16", "qint8"]])
        if divisible:
            self.dtypes = [each.replace("fp16", "fp32") for each in self.dtypes]
        shape = (self.choose([1, 1, 2]), self.choose([7, 12]), self.choose([8, 15]), self.choose([1, 3, 32]))
        self.tensors = [self.input(shape, self.choose(self.dtypes))]
        draws = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("draw_")]
        unread = set()
        while len(self.tensors) < length:
            source = self.tensors[-1] if self.random.random() < 0.85 else self.choose(self.tensors)
            draw = self.choose(draws) if math.prod(source.shape) < LARGEST_TENSOR else self.draw_slice
            if result := draw(source):
                self.tensors.append(result)
                unread = unread - {source} | {result}
        # This leaves some nodes dead, and some outputs read by other nodes.
        kept = 1 if divisible else 0.7
        self.outputs = [
            each for each in self.tensors[1:-1] if self.random.random() < (kept if each in unread else 0.05)
        ]
        self.outputs.append(self.tensors[-1])

    def _like(self, source):
        return self.choose([each for each in self.tensors if each[1:] == source[1:]])

    def _range(self):
        return self.choose([None, None, (0.0, 6.0)])

    def _quantize_dynamically(self, source, nonbatch_dims):
        quantized = self.value(source.shape, "qdint8", quantization=xnn.PerTokenDynamicQuant(nonbatch_dims))
        return self.unary(xnn.XNNConvert, source, quantized)

    def _filter_and_bias(self, source, shape, dtype, channel_dim=0):
        bias_dtype = {"qint8": "qint32", "qcint8": "qcint32"}[dtype] if source.dtype == "qint8" else "fp32"
        bias = self.weights([shape[channel_dim]], "fp16" if dtype == "fp16" else bias_dtype)
        return self.weights(shape, dtype, channel_dim).id, self.choose([bias.id, NO_VALUE])

    def _filter_dtype(self, source):
        return self.choose({"fp32": ["fp32"], "fp16": ["fp16", "fp32"], "qint8": ["qint8", "qcint8"]}[source.dtype])

    def draw_unary(self, source):
        return self.unary(self.choose(UNARY + FLOAT_UNARY * (source.dtype in FLOATS)), source)

    def draw_clamp(self, source):
        ranges = [(0.0, 6.0), (-1.0, "+inf"), (0.0, 1.0) if self.divisible else None]
        return self.unary(xnn.XNNClamp, source, output_range=self.choose(ranges))

    def draw_convert(self, source):
        dtype = self.choose(self.dtypes)
        if dtype == source.dtype:
            return None
        return self.unary(
            xnn.XNNConvert, source, self.value(source.shape, dtype, self.choose([0, 3]) * (dtype == "qint8"))
        )

    def draw_binary(self, source):
        kind = self.choose(BINARY + FLOAT_BINARY * (source.dtype in FLOATS))
        return self.binary(kind, source, self._like(source), output_range=self._range())

    def draw_binary_with_constant(self, source):
        kind = self.choose(BINARY + FLOAT_BINARY * (source.dtype in FLOATS))
        operands = [source, self.like(source, self.choose([[1], [1], source.shape[-1:]]), constant=True)]
        self.random.shuffle(operands)
        return self.binary(kind, *operands, self.like(source), self._range())

    def draw_loose_bound(self, source):
        """The upper bound of a dynamic shape can be larger than any run reaches."""
        loose = self.unary(xnn.XNNAbs, source, self.like(source, (3, *source.shape[1:])))
        return self.unary(xnn.XNNNegate, loose, self.like(source))

    def draw_gate(self, source):
        return self.binary(xnn.XNNMultiply, source, self.unary(xnn.XNNSigmoid, source))

    def draw_linear(self, source):
        channels, outputs = source.shape[-1], self.choose([2, 7, 32, 64])
        operand, dtype = source, self._filter_dtype(source)
        if source.dtype in FLOATS and self.choose([True, False]):
            operand = self._quantize_dynamically(source, 1)
            dtype = self.choose(["qcint8", "qcint4", "qbint4"]) if channels % 32 == 0 else "qcint8"
        filter_and_bias = self._filter_and_bias(source, [outputs, channels], dtype)
        result = self.like(source, (*source.shape[:-1], outputs))
        self.node(xnn.XNNFullyConnected(operand.id, *filter_and_bias, result.id, 0), self._range())
        return result

    def draw_convolution(self, source):
        if self.random.random() < 0.3:
            source = self.draw_pad(source)
        batch, *extents, channels = source.shape
        kind = self.choose([xnn.XNNConv2d, xnn.XNNConv2d, xnn.XNNDepthwiseConv2d, xnn.XNNConvTranspose2d])
        kernel = self.choose([(1, 1), (1, 1), (1, 3), (2, 2), (3, 3), (5, 5), (7, 7)])
        stride, dilation, padding = self.choose([1, 1, 2]), self.choose([1, 1, 1, 2]), self.choose([0, 0, 1])
        reaches = [(size - 1) * dilation + 1 - 2 * padding for size in kernel]
        if kind is xnn.XNNConvTranspose2d:
            sizes = [(extent - 1) * stride + reach for extent, reach in zip(extents, reaches, strict=True)]
        else:
            sizes = [(extent - reach) // stride + 1 for extent, reach in zip(extents, reaches, strict=True)]
        if min(sizes) < 1:
            return None

        operand, dtype = source, self._filter_dtype(source)
        if kind is xnn.XNNConvTranspose2d and dtype == "fp16":
            dtype = "fp32"
        if kind is xnn.XNNDepthwiseConv2d:
            groups, group_outputs = channels, self.choose([1, 1, 2])
            filter_and_bias = self._filter_and_bias(source, [1, *kernel, groups * group_outputs], dtype, 3)
        else:
            groups, group_outputs = self.choose([1, 1, 2 - channels % 2]), self.choose([1, 5, 16])
            if source.dtype == "fp32" and self.random.random() < 0.3:
                operand, dtype = self._quantize_dynamically(source, 3), "qcint8"
            shape = [groups * group_outputs, *kernel, channels // groups]
            filter_and_bias = self._filter_and_bias(source, shape, dtype)
        result = self.like(source, (batch, *sizes, groups * group_outputs))
        window = (
            *[padding] * 4,
            *kernel,
            stride,
            stride,
            dilation,
            dilation,
            channels // groups,
            group_outputs,
            groups,
        )
        self.node(kind(*window, 0, 0, operand.id, *filter_and_bias, result.id, 0), self._range())
        return result

    def draw_pool(self, source):
        batch, height, width, channels = source.shape
        kind = (
            self.choose([xnn.XNNMaxPooling2d, xnn.XNNAvgPooling2d]) if source.dtype in FLOATS else xnn.XNNMaxPooling2d
        )
        size, stride, padding = self.choose([(2, 2, 0), (3, 2, 1), (3, 1, 1)])
        if min(height, width) < size:
            return None
        sizes = [(extent + 2 * padding - size) // stride + 1 for extent in (height, width)]
        result = self.like(source, (batch, *sizes, channels))
        self.node(kind(*[padding] * 4, size, size, stride, stride, 1, 1, source.id, result.id, 0), self._range())
        return result

    def draw_mean(self, source):
        batch, _, _, channels = source.shape
        operand = self.binary(xnn.XNNMultiply, source, source) if self.choose([True, False]) else source
        mean = self.like(source, (batch, 1, 1, channels))
        self.unary(xnn.XNNGlobalAvgPooling2d, operand, mean, self._range(), KEEP_DIMS)
        return self.binary(xnn.XNNMultiply, source, mean)

    def draw_resize(self, source):
        batch, _, _, channels = source.shape
        size = (self.choose([5, 14]), self.choose([8, 11]))
        result = self.like(source, (batch, *size, channels))
        self.node(xnn.XNNStaticResizeBilinear2D(*size, source.id, result.id, 0))
        return result

    def draw_pad(self, source):
        before, after = [0, 1, 0, self.choose([0, 0, 0, 1])], [0, 1, 2, 0]
        result = self.like(source, list(map(sum, zip(before, source.shape, after, strict=True))))
        self.node(xnn.XNNStaticConstantPad(before, after, self.choose([0.0, 0.0, 1.0]), source.id, result.id, 0))
        return result

    def draw_slice(self, source):
        sizes = [self.choose([extent, extent - extent // 2]) for extent in source.shape]
        offsets = [extent - size for extent, size in zip(source.shape, sizes, strict=True)]
        result = self.like(source, sizes)
        self.node(xnn.XNNStaticSlice(4, offsets, sizes, source.id, result.id, 0))
        return result

    def draw_concatenation(self, source):
        count, axis = self.choose([2, 2, 3, 4, 5]), self.choose([1, 3])
        *first, fifth = [source.id, *(self._like(source).id for _ in range(count - 1)), *[NO_VALUE] * (5 - count)]
        result = self.like(source, [extent * (count if at == axis else 1) for at, extent in enumerate(source.shape)])
        self.node(CONCATENATIONS[count](axis, *first, result.id, 0, fifth))
        return result

    def draw_transpose(self, source, axes=None):
        axes = axes or self.choose([[0, 1, 3, 2], [0, 2, 1, 3], [0, 3, 1, 2]])
        result = self.like(source, [source.shape[axis] for axis in axes])
        self.node(xnn.XNNStaticTranspose(4, axes, source.id, result.id, 0))
        return result

    def draw_reshapes(self, source):
        batch, height, width, channels = source.shape
        for _ in range(self.choose([1, 1, 2, 3])):
            shape = self.choose([[batch, height, width, channels], [batch, width, height, channels]])
            result = self.like(source, shape)
            sizes = self.choose([shape, shape, [batch, 0, *shape[2:]]])
            self.node(xnn.XNNStaticReshape(4, sizes, source.id, result.id, 0))
            source = result
        return source

    def draw_matrix_product(self, source):
        if source.dtype not in FLOATS:
            return None
        batch, height, width, channels = source.shape
        form = self.choose(["transposed", "permuted", "constant", "dequantized"])
        if form == "constant":
            right = self.like(source, (batch, height, channels, 9), constant=True)
        elif form == "permuted":
            right = self.draw_transpose(self.draw_transpose(self._like(source), [0, 2, 1, 3]), [0, 2, 3, 1])
        else:
            right = self.draw_transpose(self._like(source), [0, 1, 3, 2])
        if form == "dequantized":
            quantized = self.unary(xnn.XNNConvert, right, self.value(right.shape, "qint8", self.choose([0, 3])))
            right = self.unary(xnn.XNNConvert, quantized, self.like(right))
        result = self.like(source, (batch, height, width, right.shape[-1]))
        return self.binary(xnn.XNNBatchMatrixMultiply, source, right, result)
