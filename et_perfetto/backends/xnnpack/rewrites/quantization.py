"""Moves quantization and dequantization into the layers that can do them."""

from ....errors import damaged
from ....model.assumptions import Target
from .. import costs
from ..graph import TRANSPOSE_WEIGHTS, Datatype, Node, Operator, Quantization, Value
from .editor import Editor

_MATRIX_PRODUCTS = (Operator.FULLY_CONNECTED, Operator.BATCH_MATRIX_MULTIPLY)
_CONVOLUTIONS = (Operator.CONVOLUTION, Operator.DECONVOLUTION)


def keep_right_sides_quantized(editor: Editor) -> None:
    """Lets a float matrix product read a symmetric 8-bit right side, relabelled as per channel, not dequantized."""
    changed = False
    for node in editor.nodes():
        if node.operator is not Operator.BATCH_MATRIX_MULTIPLY:
            continue
        left, right = node.inputs
        convert = editor.private_producer(right)
        is_fp32 = all(value.dtype is Datatype.FP32 for value in (left, right, *node.outputs))
        if not (is_fp32 and convert and convert.operator is Operator.CONVERT and _is_symmetric(convert.inputs[0])):
            continue
        [quantized] = convert.inputs
        per_channel = editor.new_value(quantized, Datatype.QCINT8)
        channel_dim = len(quantized.shape) - (2 if node.flags & TRANSPOSE_WEIGHTS else 1)
        per_channel.quantization = Quantization(channel_dim=channel_dim)
        editor.append(convert.helper(Operator.CONVERT, quantized, per_channel))
        editor.set_inputs(node, [left, per_channel])
        changed = True
    if changed:
        editor.clean_up()


def _is_symmetric(value: Value) -> bool:
    return value.dtype is Datatype.QINT8 and (value.quantization or Quantization()).zero_point == 0


def quantize_inside_layers(editor: Editor, target: Target) -> None:
    """Makes matrix products quantize their own input. Convolutions keep their convert node, in the type they want."""
    dynamic = [node for node in editor.nodes() if node.inputs[0].dtype is Datatype.QDINT8]
    products = [node for node in dynamic if node.operator in _MATRIX_PRODUCTS]
    for node in products:
        _absorb_convert(editor, node, target)
    for node in dynamic:
        if node.operator in _CONVOLUTIONS and node.inputs[0].dtype is Datatype.QDINT8:
            node.inputs[0].dtype = costs.dynamic_input_type(node, target)
    if products:
        editor.clean_up()


def _absorb_convert(editor: Editor, node: Node, target: Target) -> None:
    convert = editor.producer(node.inputs[0])
    if convert is None or convert.operator not in (Operator.CONVERT, Operator.UNKNOWN):
        raise damaged("a dynamically quantized value has no source")
    node.packs_input_to = costs.dynamic_input_type(node, target)
    node.absorb(convert)
    editor.set_inputs(node, [convert.inputs[0], *node.inputs[1:]])
