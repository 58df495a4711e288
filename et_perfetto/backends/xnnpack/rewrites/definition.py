"""The changes that happen while ExecuTorch hands the stored nodes to XNNPACK, one by one."""

from ....errors import damaged
from ..graph import UNBOUNDED, Datatype, Graph, Node, Operator, Quantization, Value

# These take an output range in the blob, but not in XNNPACK.
_CLAMPED_SEPARATELY = {Operator.ADD, Operator.SUBTRACT, Operator.MULTIPLY, Operator.DIVIDE, Operator.MEAN}


def define(graph: Graph) -> None:
    """Replaces each stored node with the one or two that XNNPACK makes of it."""
    defined = []
    for node in graph.nodes:
        defined.append(node)
        if node.window and 0 in (*node.window.kernel, *node.window.stride, *node.window.dilation):
            raise damaged("a window is empty")
        if node.operator is Operator.FULLY_CONNECTED and _is_all_bf16(node):
            defined.append(_follow(graph, node, Operator.CONVERT, Datatype.FP32))
        elif node.operator is Operator.CONVOLUTION and _is_pointwise(node):
            _make_fully_connected(node)
        elif node.operator in _CLAMPED_SEPARATELY and node.output_range != UNBOUNDED:
            clamp = _follow(graph, node, Operator.CLAMP, node.outputs[0].dtype)
            clamp.output_range, node.output_range = node.output_range, UNBOUNDED
            defined.append(clamp)
    graph.nodes = defined


def _follow(graph: Graph, node: Node, operator: Operator, dtype: Datatype) -> Node:
    """A node that writes this node's output, from a new value of `dtype` that this node now writes."""
    [result] = node.outputs
    between = Value(dtype, result.shape, quantization=result.quantization)
    graph.values.append(between)
    node.outputs = [between]
    return node.helper(operator, between, result)


def _is_all_bf16(node: Node) -> bool:
    return all(value.dtype is Datatype.BF16 for value in (*node.inputs[:2], *node.outputs))


def _is_pointwise(node: Node) -> bool:
    window = node.window
    assert window
    return (
        window.kernel == window.stride == (1, 1)
        and window.groups == 1
        and not any(window.padding)
        # From one channel to one is a multiplication, which a convolution does better.
        and window.group_input_channels + window.group_output_channels > 2
    )


def _make_fully_connected(node: Node) -> None:
    node.operator, node.window, node.flags = Operator.FULLY_CONNECTED, None, 0
    if node.inputs[0].dtype is Datatype.QDINT8:
        node.inputs[0].quantization = Quantization(nonbatch_dims=1)
