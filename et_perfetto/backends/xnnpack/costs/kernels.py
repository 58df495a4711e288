"""The families of kernels that multiply by weights, and which of them a layer's datatypes select."""

from enum import Enum
from typing import NamedTuple

from ..graph import Datatype, Node, Operator
from .record import NotModelled


class _Family(NamedTuple):
    label: str
    weight_bits: int
    # What is packed with the weights of each output channel: a bias, and any sum and scale.
    channel_bytes: int


class KernelFamily(_Family, Enum):
    """A family of kernels. Static ones take 8-bit input; dynamic ones take floats, quantized at each run."""

    FP32 = "fp32", 32, 4
    FP16 = "fp16", 16, 2
    FP32_BY_INT8 = "fp32 by int8", 8, 8
    FP32_BY_INT4 = "fp32 by int4", 4, 8
    STATIC_UINT8 = "static uint8", 8, 4
    STATIC_INT8 = "static int8", 8, 8
    STATIC_INT4 = "static int4", 4, 8
    DYNAMIC_INT8 = "dynamic int8", 8, 12
    DYNAMIC_INT8_TO_FP16 = "dynamic int8 to fp16", 8, 12
    DYNAMIC_INT4 = "dynamic int4", 4, 12
    DYNAMIC_INT4_TO_FP16 = "dynamic int4 to fp16", 4, 12
    DYNAMIC_INT4_BLOCKS = "dynamic int4 blocks", 4, 8
    UNSIGNED_INT8_MATRIX = "unsigned dynamic int8", 8, 12
    UNSIGNED_INT4_BLOCKS = "unsigned dynamic int4 blocks", 4, 8
    KLEIDI_INT8 = "KleidiAI int8", 8, 12
    KLEIDI_INT4 = "KleidiAI int4", 4, 12
    KLEIDI_INT4_BLOCKS = "KleidiAI int4 blocks", 4, 8


# By the datatypes of the input, the filter and the output.
_KERNELS = {
    (Datatype.FP32, Datatype.FP32, Datatype.FP32): KernelFamily.FP32,
    (Datatype.FP32, Datatype.FP16, Datatype.FP32): KernelFamily.FP32,
    (Datatype.FP16, Datatype.FP16, Datatype.FP16): KernelFamily.FP16,
    (Datatype.FP16, Datatype.FP32, Datatype.FP16): KernelFamily.FP16,
    (Datatype.FP32, Datatype.QCINT8, Datatype.FP32): KernelFamily.FP32_BY_INT8,
    (Datatype.FP32, Datatype.QCINT4, Datatype.FP32): KernelFamily.FP32_BY_INT4,
    (Datatype.QUINT8, Datatype.QUINT8, Datatype.QUINT8): KernelFamily.STATIC_UINT8,
    (Datatype.QINT8, Datatype.QINT8, Datatype.QINT8): KernelFamily.STATIC_INT8,
    (Datatype.QINT8, Datatype.QCINT8, Datatype.QINT8): KernelFamily.STATIC_INT8,
    (Datatype.QINT8, Datatype.QCINT4, Datatype.QINT8): KernelFamily.STATIC_INT4,
    (Datatype.QDINT8, Datatype.QCINT8, Datatype.FP32): KernelFamily.DYNAMIC_INT8,
    (Datatype.QDINT8, Datatype.QCINT8, Datatype.FP16): KernelFamily.DYNAMIC_INT8_TO_FP16,
    (Datatype.QDINT8, Datatype.QCINT4, Datatype.FP32): KernelFamily.DYNAMIC_INT4,
    (Datatype.QDINT8, Datatype.QCINT4, Datatype.FP16): KernelFamily.DYNAMIC_INT4_TO_FP16,
    (Datatype.QDUINT8, Datatype.QCINT4, Datatype.FP32): KernelFamily.DYNAMIC_INT4,
    (Datatype.QDINT8, Datatype.QBINT4, Datatype.FP32): KernelFamily.DYNAMIC_INT4_BLOCKS,
    (Datatype.QDUINT8, Datatype.QCINT8, Datatype.FP32): KernelFamily.DYNAMIC_INT8,
    (Datatype.QDUINT8, Datatype.QCINT8, Datatype.FP16): KernelFamily.DYNAMIC_INT8_TO_FP16,
    (Datatype.QDUINT8, Datatype.QBINT4, Datatype.FP32): KernelFamily.UNSIGNED_INT4_BLOCKS,
    (Datatype.QPINT8, Datatype.QCINT8, Datatype.FP32): KernelFamily.KLEIDI_INT8,
    (Datatype.QPINT8, Datatype.QCINT4, Datatype.FP32): KernelFamily.KLEIDI_INT4,
    (Datatype.QPINT8, Datatype.QBINT4, Datatype.FP32): KernelFamily.KLEIDI_INT4_BLOCKS,
}


def kernel_of(layer: Node) -> KernelFamily:
    """The family that multiplies the layer's first input by its second. Raises NotModelled if none is known."""
    datatypes = (layer.packs_input_to or layer.inputs[0].dtype, layer.inputs[1].dtype, layer.outputs[0].dtype)
    if datatypes not in _KERNELS:
        left, right, result = (datatype.name.lower() for datatype in datatypes)
        raise NotModelled(f"{layer.operator.value} of {left} by {right} to {result}")
    is_matrix = layer.operator in (Operator.FULLY_CONNECTED, Operator.BATCH_MATRIX_MULTIPLY)
    if is_matrix and datatypes == (Datatype.QDUINT8, Datatype.QCINT8, Datatype.FP32):
        return KernelFamily.UNSIGNED_INT8_MATRIX
    return _KERNELS[datatypes]


def conversion_bytes(layer: Node, kernel: KernelFamily, output_channels: int) -> int:
    """What is held only while the layer's weights are packed: their fp32 copy, or a scale for each channel."""
    weights = layer.inputs[1]
    if kernel is KernelFamily.FP32 and weights.dtype is Datatype.FP16:
        return 4 * (weights.elements + output_channels)
    return 4 * output_channels if kernel in (KernelFamily.STATIC_INT8, KernelFamily.STATIC_INT4) else 0
