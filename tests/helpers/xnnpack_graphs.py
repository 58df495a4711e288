"""XNNPACK graphs written node by node with ExecuTorch's serializer, which is far faster than an export."""

import math
from typing import NamedTuple

import builders
from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as xnn
from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import serialize_xnnpack_binary
from executorch.exir.scalar_type import ScalarType

NO_VALUE = 0xFFFFFFFF
EXTERNAL_INPUT, EXTERNAL_OUTPUT = 1, 2
SCALAR_TYPES = {
    "fp32": ScalarType.FLOAT,
    "fp16": ScalarType.HALF,
    "bf16": ScalarType.BFLOAT16,
    "qint8": ScalarType.CHAR,
}
SCALE = 0.5


class Tensor(NamedTuple):
    id: int
    shape: tuple[int, ...]
    dtype: str
    zero_point: int = 0


class GraphBuilder:
    """Collects values and nodes. All constants lie at the start of the blob's data, whose bytes make small numbers."""

    def __init__(self):
        self.nodes, self.values, self.inputs, self.outputs = [], [], [], []
        self._stored = []
        self._constants = [xnn.ConstantDataOffset(0, 0)]

    def value(self, shape, dtype="fp32", zero_point=0, *, constant=False, quantization=None):
        tensor = Tensor(len(self.values), tuple(shape), dtype, zero_point)
        if constant:
            self._constants.append(xnn.ConstantDataOffset(0, 4 * math.prod(shape), named_key=None))
        datatype = xnn.XNNDatatype[f"xnn_datatype_{dtype}"]
        index = len(self._constants) - 1 if constant else 0
        stored = xnn.XNNTensorValue(datatype, len(shape), list(shape), index, NO_VALUE, 0, tensor.id)
        if dtype in ("qint8", "qint32"):
            quantization = xnn.PerTensorQuant(SCALE, zero_point)
        self._stored.append(stored)
        self.values.append(xnn.XValue(xnn.XNNQuantizedTensorValue(stored, quantization) if quantization else stored))
        return tensor

    def like(self, tensor, shape=None, **options):
        return self.value(tensor.shape if shape is None else shape, tensor.dtype, tensor.zero_point, **options)

    def weights(self, shape, dtype, channel_dim=0):
        quantization = None
        if dtype.startswith("qc"):
            quantization = xnn.PerChannelQuant([SCALE] * shape[channel_dim], channel_dim, 0, 0)
        elif dtype == "qbint4":
            quantization = xnn.PerChannelGroupQuant([SCALE] * (math.prod(shape) // 32), 0, 32, None, 0, 0)
        return self.value(shape, dtype, constant=True, quantization=quantization)

    def input(self, shape, dtype="fp32"):
        self.inputs.append(self.value(shape, dtype))
        return self.inputs[-1]

    def node(self, stored, output_range=None):
        self.nodes.append(xnn.XNode(stored, len(self.nodes) + 1, output_range and xnn.OutputMinMax(*output_range)))

    def unary(self, kind, source, result=None, output_range=None, flags=0):
        result = result or self.like(source)
        self.node(kind(source.id, result.id, flags), output_range)
        return result

    def binary(self, kind, left, right, result=None, output_range=None):
        result = result or self.like(left)
        self.node(kind(left.id, right.id, result.id, 0), output_range)
        return result

    def blob(self):
        arguments = self.inputs + self.outputs
        for position, tensor in enumerate(arguments):
            stored = self._stored[tensor.id]
            stored.external_id = position
            stored.flags = EXTERNAL_INPUT if position < len(self.inputs) else EXTERNAL_OUTPUT
        input_ids, output_ids = ([tensor.id for tensor in each] for each in (self.inputs, self.outputs))
        graph = xnn.XNNGraph("0", self.nodes, self.values, len(arguments), input_ids, output_ids, self._constants)
        # Kernels read a little past the end.
        return serialize_xnnpack_binary(graph, bytearray(b"<" * (max(each.size for each in self._constants) + 64)))

    def program(self):
        """A .pte that calls the graph. Only the buffer loader keeps the constants in a blob alive."""
        tensors, end = [], 0
        for each in self.inputs + self.outputs:
            tensors.append(builders.tensor(end, list(each.shape), dtype=SCALAR_TYPES[each.dtype]))
            tensors[-1].dim_order = list(range(len(each.shape)))
            end += 64 * (math.prod(each.shape) // 16 + 2)
        arguments = range(len(tensors))
        inputs, outputs = arguments[: len(self.inputs)], arguments[len(self.inputs) :]
        calls = [("delegate:XnnpackBackend", *arguments)]
        plan = builders.plan(tensors, calls, arenas=[end], inputs=inputs, outputs=outputs)
        # The runtime refuses a program without the placeholder constant.
        return builders.program(plan, blob=self.blob(), constants=[b""])
