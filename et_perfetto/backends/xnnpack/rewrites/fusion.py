"""Merges padding into convolutions, and copies into their neighbours."""

from ..graph import Datatype, Node, Operator, Quantization
from .editor import Editor

_PAD_THEMSELVES = (Operator.CONVOLUTION, Operator.DEPTHWISE_CONVOLUTION)


def fuse_pads_and_copies(editor: Editor) -> None:
    """Looks once at each value that goes from one node to one other."""
    for value in editor.graph.values:
        producer = editor.producer(value)
        consumer = producer and editor.sole_consumer(value)
        if producer is None or consumer is None:
            continue
        if consumer.operator in _PAD_THEMSELVES and _pads_image_with_zeros(producer):
            _widen_padding(consumer, producer)
            editor.remove(producer, into=consumer)
            editor.replace_input(consumer, value, producer.inputs[0])
        elif consumer.operator is Operator.COPY:
            editor.remove(consumer, into=producer)
            editor.replace_output(producer, value, consumer.outputs[0])
        elif producer.operator is Operator.COPY:
            editor.remove(producer, into=consumer)
            editor.replace_input(consumer, value, producer.inputs[0])


def _pads_image_with_zeros(node: Node) -> bool:
    padding, result = node.padding, node.outputs[0]
    if padding is None or len(result.shape) != 4:
        return False
    if any(batch or channels for batch, _, _, channels in (padding.before, padding.after)):
        return False
    if result.dtype in (Datatype.QINT8, Datatype.QUINT8):
        return abs(padding.fill) <= (result.quantization or Quantization()).scale / 2
    # XNNPACK leaves 16-bit padding alone.
    return result.dtype is Datatype.FP32 and padding.fill == 0


def _widen_padding(convolution: Node, pad: Node) -> None:
    assert convolution.window and pad.padding
    top, right, bottom, left = convolution.window.padding
    _, more_top, more_left, _ = pad.padding.before
    _, more_bottom, more_right, _ = pad.padding.after
    padding = (top + more_top, right + more_right, bottom + more_bottom, left + more_left)
    convolution.window = convolution.window._replace(padding=padding)
