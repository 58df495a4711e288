"""A delegate's graph. The same records hold it as stored, and as XNNPACK rewrites it into layers."""

import math
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import NamedTuple

# XNNPACK's flag on a fully connected node whose filter is [K, N], and on a matrix product whose right side is [N, K].
TRANSPOSE_WEIGHTS = 0x1
UNBOUNDED = (-math.inf, math.inf)
# XNN_MAX_TENSOR_DIMS, and XNN_EXTRA_BYTES: how far a kernel may read past the end of its input.
MAX_RANK = 6
# Kernels may read this far past the end of a buffer: XNN_EXTRA_BYTES.
EXTRA_BYTES = 16


class Datatype(IntEnum):
    """Numbered as in the schema. After the q: c is per channel, b per block, d dynamic, p dynamic and packed."""

    FP32 = 1
    FP16 = 2
    QINT8 = 3
    QUINT8 = 4
    QINT32 = 5
    QCINT8 = 6
    QCINT32 = 7
    QCINT4 = 8
    QDINT8 = 9
    QBINT4 = 10
    QPINT8 = 11
    INT32 = 12
    PFP32 = 13
    BF16 = 14
    # These exist only inside XNNPACK.
    QDUINT8 = 101

    @property
    def bits(self) -> int:
        """The size of one element."""
        return _BITS.get(self, 8)

    @property
    def label(self) -> str:
        """As the reports spell it."""
        return _FLOAT_NAMES.get(self) or self.name.lower()


_BITS = {
    **dict.fromkeys((Datatype.FP32, Datatype.QINT32, Datatype.QCINT32, Datatype.INT32, Datatype.PFP32), 32),
    **dict.fromkeys((Datatype.FP16, Datatype.BF16), 16),
    **dict.fromkeys((Datatype.QCINT4, Datatype.QBINT4), 4),
}
_FLOAT_NAMES = {Datatype.FP32: "float32", Datatype.FP16: "float16", Datatype.BF16: "bfloat16"}


class Operator(Enum):
    """What a node does. The value is the layer's name in reports."""

    # Inputs: the activation, the filter, and the bias if there is one.
    FULLY_CONNECTED = "fully_connected"
    CONVOLUTION = "convolution"
    DEPTHWISE_CONVOLUTION = "depthwise_convolution"
    DECONVOLUTION = "deconvolution"

    BATCH_MATRIX_MULTIPLY = "batch_matrix_multiply"
    AVERAGE_POOLING = "average_pooling"
    MAX_POOLING = "max_pooling"
    ARGMAX_POOLING = "argmax_pooling"
    MEAN = "mean"
    SOFTMAX = "softmax"
    RESIZE_BILINEAR = "resize_bilinear"
    ATTENTION = "attention"

    CONCATENATE = "concatenate"
    COPY = "copy"
    PAD = "pad"
    RESHAPE = "reshape"
    SLICE = "slice"
    TRANSPOSE = "transpose"

    ADD = "add"
    DIVIDE = "divide"
    MAXIMUM = "maximum"
    MINIMUM = "minimum"
    MULTIPLY = "multiply"
    PRELU = "prelu"
    SUBTRACT = "subtract"

    ABS = "abs"
    CEILING = "ceiling"
    CLAMP = "clamp"
    CONVERT = "convert"
    COSINE = "cosine"
    ELU = "elu"
    EXP = "exp"
    FLOOR = "floor"
    GELU = "gelu"
    HARDSWISH = "hardswish"
    LEAKY_RELU = "leaky_relu"
    LOG = "log"
    NEGATE = "negate"
    RECIPROCAL_SQUARE_ROOT = "reciprocal_square_root"
    SIGMOID = "sigmoid"
    SINE = "sine"
    SQUARE = "square"
    SQUARE_ROOT = "square_root"
    TANH = "tanh"

    # Only rewrites make these. A lookup's second input is its table.
    LOOKUP_TABLE = "lookup_table"
    MEAN_SQUARED = "mean_squared"

    # It stands for nodes that this version cannot read. Its results keep their stored shapes.
    UNKNOWN = "unknown"


# The elementwise operators.
BINARY = {
    Operator.ADD,
    Operator.DIVIDE,
    Operator.MAXIMUM,
    Operator.MINIMUM,
    Operator.MULTIPLY,
    Operator.PRELU,
    Operator.SUBTRACT,
}
_UNARY = {
    Operator.ABS,
    Operator.CEILING,
    Operator.CLAMP,
    Operator.CONVERT,
    Operator.COSINE,
    Operator.ELU,
    Operator.EXP,
    Operator.FLOOR,
    Operator.GELU,
    Operator.HARDSWISH,
    Operator.LEAKY_RELU,
    Operator.LOG,
    Operator.NEGATE,
    Operator.RECIPROCAL_SQUARE_ROOT,
    Operator.SIGMOID,
    Operator.SINE,
    Operator.SQUARE,
    Operator.SQUARE_ROOT,
    Operator.TANH,
    Operator.LOOKUP_TABLE,
}
# The operators with a filter, which they pack.
WEIGHTED = {Operator.FULLY_CONNECTED, Operator.CONVOLUTION, Operator.DEPTHWISE_CONVOLUTION, Operator.DECONVOLUTION}


class Constant(NamedTuple):
    """Named data if there is a `key`, or a part of the blob if there is an `offset`. Else a rewrite made it."""

    size: int
    key: str | None = None
    offset: int | None = None

    @property
    def is_stored(self) -> bool:
        """Whether it comes from a file."""
        return self.key is not None or self.offset is not None


class Quantization(NamedTuple):
    """A value's quantization. Fields that its datatype does not use keep their defaults."""

    scale: float = 1.0
    zero_point: int = 0
    # Per channel or per block: the scales, unless they are in the flatbuffer itself.
    scales: Constant | None = None
    channel_dim: int = 0
    block_size: int = 0
    # Dynamic: how many trailing dimensions share one scale.
    nonbatch_dims: int = 0


@dataclass(eq=False, slots=True)
class Value:
    """A tensor, at its largest shape. Images are NHWC."""

    dtype: Datatype
    shape: tuple[int, ...]
    constant: Constant | None = None
    quantization: Quantization | None = None
    # The caller owns the memory of these two.
    is_input: bool = False
    is_output: bool = False
    # How many elements the blob gave it. XNNPACK reserves room for these even if a run needs fewer.
    stored_elements: int = 0
    # Orders the arguments of the delegate call.
    external_id: int = 0
    # The stored constant that a rewrite made it from.
    copy_of: "Value | None" = None

    @property
    def is_external(self) -> bool:
        """Whether it is an argument of the delegate call."""
        return self.is_input or self.is_output

    @property
    def is_constant_number(self) -> bool:
        """Whether it is a constant with one element."""
        return self.constant is not None and self.elements == 1

    @property
    def elements(self) -> int:
        """How many elements it has."""
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        """The bytes of its elements."""
        return (self.elements * self.dtype.bits + 7) // 8


class Window(NamedTuple):
    """The geometry of a convolution or a pool. Pairs are height, then width."""

    kernel: tuple[int, int]
    stride: tuple[int, int]
    dilation: tuple[int, int]
    # Top, right, bottom, left.
    padding: tuple[int, int, int, int]
    # Convolutions only. A depthwise one has a group for each input channel.
    groups: int = 1
    group_input_channels: int = 0
    group_output_channels: int = 0
    # What a deconvolution adds to its output's size.
    adjustment: tuple[int, int] = (0, 0)


class Padding(NamedTuple):
    """What a pad node adds to each dimension."""

    before: tuple[int, ...]
    after: tuple[int, ...]
    fill: float


@dataclass(eq=False, slots=True)
class Node:
    """One operation. After the rewrites it is a layer: one operator that XNNPACK creates and runs."""

    operator: Operator
    inputs: list[Value]
    outputs: list[Value]
    # The stored nodes whose work it does, its own first, and that one's handle in the edge graph.
    blob_nodes: tuple[int, ...] = ()
    debug_handle: int | None = None
    flags: int = 0
    output_range: tuple[float, float] = UNBOUNDED
    window: Window | None = None
    padding: Padding | None = None
    # A transpose's permutation, a concatenation's axis, or a mean's axes.
    axes: tuple[int, ...] = ()
    # A reshape's shape, a slice's sizes, or a resize's height and width. In the first two, 0 follows the input.
    sizes: tuple[int, ...] = ()
    # Where a slice starts.
    offsets: tuple[int, ...] = ()
    # Set when the layer quantizes or packs its first input itself, in its scratch: to which datatype.
    packs_input_to: Datatype | None = None

    @property
    def is_unary(self) -> bool:
        """Whether each result follows from one element alone. Not so for a convert that also works out scales."""
        if self.operator is Operator.CONVERT:
            return self.outputs[0].dtype not in (Datatype.QDINT8, Datatype.QDUINT8, Datatype.QCINT8)
        return self.operator in _UNARY

    def absorb(self, other: "Node") -> None:
        """Records that this node now does the other's work too."""
        self.blob_nodes += tuple(index for index in other.blob_nodes if index not in self.blob_nodes)

    def helper(self, operator: Operator, source: Value, result: Value) -> "Node":
        """A new node that does a part of this one's work."""
        return Node(operator, [source], [result], self.blob_nodes, self.debug_handle)


@dataclass
class Graph:
    """Nodes in the order that they run. The order of `values` breaks ties in the memory plan."""

    nodes: list[Node] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    # The slots that XNNPACK sets aside for the delegate's arguments.
    external_slots: int = 0
    # A phrase for each thing in the blob that this version does not know.
    unknown: list[str] = field(default_factory=list)
    # The numbers of the stored nodes' types.
    node_types: frozenset[int] = frozenset()
