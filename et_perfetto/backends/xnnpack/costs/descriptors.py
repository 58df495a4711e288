"""The structures that describe a delegate and its layers, as large as they are in the 64-bit wheels."""

from typing import NamedTuple

from ....model.assumptions import Assumptions, Target
from ..graph import Graph, Node, Operator

_OPERATOR = 520
# For each pass that an operator can hand to the thread pool.
_PASS = 88
_EXTRA_PARAMETERS = 40
_GEOMETRY = 224
_DEPTHWISE_CONTEXT = 336
_REDUCTION_CONTEXT = 272
_PAD_CONTEXT = 224
_STRIDE_PHASE = 72
_LOOKUP_TABLE = 256

_RUNTIME = 96
_VALUE = 160
_NODE = 240
# A build with the event tracer keeps these for each node. The name's length is an average.
_NODE_TIMESTAMPS = 80
_LAYER_NAME = 22
# ExecuTorch's id and binding for each input and output.
_ARGUMENT = 20


class _KernelTables(NamedTuple):
    """On Arm these hold a kernel for each kind of core, and for taller tiles."""

    matrix_kernels: int
    matrix_context: int
    convolution_kernels: int
    convolution_context: int


_X86 = _KernelTables(matrix_kernels=288, matrix_context=688, convolution_kernels=264, convolution_context=408)
_ARM = _KernelTables(matrix_kernels=1568, matrix_context=704, convolution_kernels=1544, convolution_context=424)

_UNARY = _OPERATOR + 2 * _PASS
_BINARY = _OPERATOR + _PASS + _EXTRA_PARAMETERS
_POOL = _OPERATOR + _PASS + _GEOMETRY
_REDUCTION = _OPERATOR + _PASS + _EXTRA_PARAMETERS + _REDUCTION_CONTEXT
# Operators that are not listed are unary ones or copies.
_UNWEIGHTED = {
    Operator.ADD: _BINARY,
    Operator.DIVIDE: _BINARY,
    Operator.MAXIMUM: _BINARY,
    Operator.MINIMUM: _BINARY,
    Operator.MULTIPLY: _BINARY,
    Operator.PRELU: _BINARY,
    Operator.SUBTRACT: _BINARY,
    Operator.ARGMAX_POOLING: _POOL,
    Operator.AVERAGE_POOLING: _POOL,
    Operator.MAX_POOLING: _POOL,
    Operator.RESIZE_BILINEAR: _OPERATOR + 2 * _PASS + _GEOMETRY,
    Operator.MEAN: _REDUCTION,
    Operator.MEAN_SQUARED: _REDUCTION,
    Operator.PAD: _OPERATOR + _PASS + _PAD_CONTEXT,
    Operator.SLICE: _OPERATOR + _PASS,
    Operator.SOFTMAX: _OPERATOR + _PASS,
    Operator.TRANSPOSE: _OPERATOR + _PASS,
    Operator.LOOKUP_TABLE: _UNARY + _LOOKUP_TABLE,
}
# The other unary operators look 8-bit elements up in a table.
_WITH_8_BIT_KERNELS = {Operator.CLAMP, Operator.CONVERT, Operator.COPY, Operator.LEAKY_RELU, Operator.RESHAPE}


def _kernel_tables(target: Target) -> _KernelTables:
    return _X86 if target.is_x86 else _ARM


def unweighted(layer: Node) -> int:
    """The descriptors of a layer that multiplies by no weights."""
    if layer.operator is Operator.CONCATENATE:
        return len(layer.inputs) * _UNARY
    if layer.operator in _UNWEIGHTED:
        return _UNWEIGHTED[layer.operator]
    has_table = layer.inputs[0].dtype.bits == 8 and layer.operator not in _WITH_8_BIT_KERNELS
    return _UNARY + (_LOOKUP_TABLE if has_table else 0)


def matrix_product(target: Target) -> int:
    """The descriptors of a batch matrix product."""
    tables = _kernel_tables(target)
    return _OPERATOR + 3 * _PASS + tables.matrix_kernels + tables.matrix_context


def fully_connected(target: Target, *, constant_weights: bool) -> int:
    """The descriptors of a fully connected layer."""
    if not constant_weights:
        return matrix_product(target) + _EXTRA_PARAMETERS
    tables = _kernel_tables(target)
    return _OPERATOR + 2 * _PASS + _GEOMETRY + tables.matrix_kernels + tables.matrix_context


def _any_convolution(target: Target) -> int:
    return _OPERATOR + 3 * _PASS + _GEOMETRY + _kernel_tables(target).convolution_kernels


def depthwise_convolution(target: Target) -> int:
    """The descriptors of a convolution that has a depthwise kernel."""
    return _any_convolution(target) + _DEPTHWISE_CONTEXT


def convolution(target: Target) -> int:
    """The descriptors of a convolution, or of a deconvolution that is not split."""
    return _any_convolution(target) + _kernel_tables(target).convolution_context


def split_deconvolution(target: Target, phases: int) -> int:
    """The descriptors of a deconvolution that runs as one convolution for each phase of its stride."""
    return _any_convolution(target) + phases * _STRIDE_PHASE


def runtime_overhead(graph: Graph, value_slots: int, node_slots: int, assumptions: Assumptions) -> int:
    """The heap that a delegate keeps besides its layers' own: XNNPACK's runtime and ExecuTorch's executor.

    The slots are the subgraph's `num_values` and `num_nodes` when the runtime is created, dead ones included.
    """
    arguments = sum(value.is_external for value in graph.values)
    runtime = _RUNTIME + value_slots * _VALUE + node_slots * (_NODE + _NODE_TIMESTAMPS)
    return runtime + len(graph.nodes) * _LAYER_NAME + arguments * _ARGUMENT
