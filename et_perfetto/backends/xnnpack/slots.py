"""The field slots of XNNPACK's schema.fbs, named as they are there. A union takes two."""

from enum import IntEnum


class XNNGraph(IntEnum):
    VERSION = 0
    XNODES = 1
    XVALUES = 2
    NUM_EXTERNS = 3
    INPUT_IDS = 4
    OUTPUT_IDS = 5
    CONSTANT_BUFFER = 6
    MEM_BUFFER_SIZES = 7
    CONSTANT_DATA = 8


class Buffer(IntEnum):
    STORAGE = 0


class PerChannelQuant(IntEnum):
    SCALE = 0
    CHANNEL_DIM = 1
    SCALE_BUFFER_IDX = 2
    NUM_SCALES = 3


class PerTokenDynamicQuant(IntEnum):
    NUM_NONBATCH_DIMS = 0


class PerTensorQuant(IntEnum):
    SCALE = 0
    ZERO_POINT = 1


class PerChannelGroupQuant(IntEnum):
    SCALE = 0
    CHANNEL_DIM = 1
    GROUP_SIZE = 2
    SCALE_BF16 = 3
    SCALE_BUFFER_IDX = 4
    NUM_SCALES = 5


class XNNTensorValue(IntEnum):
    DATATYPE = 0
    NUM_DIMS = 1
    DIMS = 2
    CONSTANT_BUFFER_IDX = 3
    EXTERNAL_ID = 4
    FLAGS = 5
    ID_OUT = 6
    DQ_DATATYPE = 7


class XNNQuantizedTensorValue(IntEnum):
    TENSOR_VALUE = 0
    QUANT_PARAMS_TYPE = 1
    QUANT_PARAMS = 2


class OutputMinMax(IntEnum):
    OUTPUT_MIN = 0
    OUTPUT_MAX = 1


class XNode(IntEnum):
    XNODE_UNION_TYPE = 0
    XNODE_UNION = 1
    DEBUG_HANDLE = 2
    OUTPUT_MIN_MAX = 3


class XValue(IntEnum):
    XVALUE_UNION_TYPE = 0
    XVALUE_UNION = 1


class XNNStaticTranspose(IntEnum):
    NUM_DIMS = 0
    PERM = 1
    INPUT_ID = 2
    OUTPUT_ID = 3
    FLAGS = 4


class XNNStaticResizeBilinear2D(IntEnum):
    NEW_HEIGHT = 0
    NEW_WIDTH = 1
    INPUT_ID = 2
    OUTPUT_ID = 3
    FLAGS = 4


class XNNStaticConstantPad(IntEnum):
    PRE_PADDINGS = 0
    POST_PADDINGS = 1
    PADDING_VALUE = 2
    INPUT_ID = 3
    OUTPUT_ID = 4
    FLAGS = 5


class XNNNode2x1(IntEnum):
    INPUT1_ID = 0
    INPUT2_ID = 1
    OUTPUT_ID = 2
    FLAGS = 3


class XNNNode1x1(IntEnum):
    INPUT_ID = 0
    OUTPUT_ID = 1
    FLAGS = 2


class XNNCat(IntEnum):
    AXIS = 0
    INPUT1_ID = 1
    INPUT2_ID = 2
    INPUT3_ID = 3
    INPUT4_ID = 4
    OUTPUT_ID = 5
    FLAGS = 6
    INPUT5_ID = 7


class XNNELU(IntEnum):
    ALPHA = 0
    INPUT_ID = 1
    OUTPUT_ID = 2
    FLAGS = 3


class XNNFullyConnected(IntEnum):
    INPUT1_ID = 0
    FILTER_ID = 1
    BIAS_ID = 2
    OUTPUT_ID = 3
    FLAGS = 4


class XNNNodeConv(IntEnum):
    PADDING_TOP = 0
    PADDING_RIGHT = 1
    PADDING_BOTTOM = 2
    PADDING_LEFT = 3
    KERNEL_HEIGHT = 4
    KERNEL_WIDTH = 5
    SUBSAMPLING_HEIGHT = 6
    SUBSAMPLING_WIDTH = 7
    DILATION_HEIGHT = 8
    DILATION_WIDTH = 9
    GROUP_INPUT_CHANNELS = 10
    GROUP_OUTPUT_CHANNELS = 11
    GROUPS = 12
    ADJUSTMENT_HEIGHT = 13
    ADJUSTMENT_WIDTH = 14
    INPUT1_ID = 15
    FILTER_ID = 16
    BIAS_ID = 17
    OUTPUT_ID = 18
    FLAGS = 19


class XNNPooling2D(IntEnum):
    PADDING_TOP = 0
    PADDING_RIGHT = 1
    PADDING_BOTTOM = 2
    PADDING_LEFT = 3
    POOLING_HEIGHT = 4
    POOLING_WIDTH = 5
    STRIDE_HEIGHT = 6
    STRIDE_WIDTH = 7
    DILATION_HEIGHT = 8
    DILATION_WIDTH = 9
    INPUT_ID = 10
    OUTPUT_ID = 11
    FLAGS = 12


class XNNStaticReshape(IntEnum):
    NUM_DIMS = 0
    NEW_SHAPE = 1
    INPUT_ID = 2
    OUTPUT_ID = 3
    FLAGS = 4


class XNNStaticSlice(IntEnum):
    NUM_DIMS = 0
    OFFSETS = 1
    SIZES = 2
    INPUT_ID = 3
    OUTPUT_ID = 4
    FLAGS = 5


class XNNScaledDotProductAttention(IntEnum):
    QUERY_ID = 0
    KEY_ID = 1
    VALUE_ID = 2
    SCALE_ID = 3
    MASK_ID = 4
    OUTPUT_ID = 5
    FLAGS = 6


class XNNArgMaxPooling2d(IntEnum):
    PADDING_TOP = 0
    PADDING_RIGHT = 1
    PADDING_BOTTOM = 2
    PADDING_LEFT = 3
    POOLING_HEIGHT = 4
    POOLING_WIDTH = 5
    INPUT_ID = 6
    OUTPUT_VALUE_ID = 7
    OUTPUT_INDEX_ID = 8
    FLAGS = 9


class XNNLeakyReLU(IntEnum):
    NEGATIVE_SLOPE = 0
    INPUT_ID = 1
    OUTPUT_ID = 2
    FLAGS = 3


class ConstantDataOffset(IntEnum):
    OFFSET = 0
    SIZE = 1
    NAMED_KEY = 2


class XNNQuantParams(IntEnum):
    PER_CHANNEL_QUANT = 1
    PER_TENSOR_QUANT = 2
    PER_TOKEN_DYNAMIC_QUANT = 3
    PER_CHANNEL_GROUP_QUANT = 4


class XNodeUnion(IntEnum):
    ADD = 1
    FULLY_CONNECTED = 2
    SOFTMAX = 3
    SIGMOID = 4
    STATIC_TRANSPOSE = 5
    CLAMP = 6
    CONV2D = 7
    DIV = 8
    STATIC_RESIZE_BILINEAR2D = 9
    STATIC_CONSTANT_PAD = 10
    AVG_POOLING2D = 11
    MINIMUM = 12
    DEPTHWISE_CONV2D = 13
    MAX_POOLING2D = 14
    MULTIPLY = 15
    SUBTRACT = 16
    FLOOR = 17
    CONVERT = 18
    GLOBAL_AVG_POOLING2D = 19
    STATIC_RESHAPE = 20
    ARG_MAX_POOLING2D = 21
    SQUARE_ROOT = 22
    CEILING = 23
    HARDSWISH = 24
    LEAKY_RELU = 25
    MAXIMUM = 26
    NEGATE = 27
    SQUARE = 28
    ELU = 29
    ABS = 30
    PRELU = 31
    CONCATENATE2 = 32
    CONCATENATE3 = 33
    CONCATENATE4 = 34
    STATIC_SLICE = 35
    SCALED_DOT_PRODUCT_ATTENTION = 36
    BATCH_MATRIX_MULTIPLY = 37
    CONCATENATE5 = 38
    CONV_TRANSPOSE2D = 39
    RECIPROCAL_SQUARE_ROOT = 40
    LOG = 41
    GELU = 42
    TANH = 43
    EXP = 44
    SIN = 45
    COPY = 46
    COS = 47
    APPROX_GELU = 48


class XValueUnion(IntEnum):
    TENSOR_VALUE = 1
    QUANTIZED_TENSOR_VALUE = 2
