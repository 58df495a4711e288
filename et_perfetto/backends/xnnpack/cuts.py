"""Where a graph can be cut in two delegates that compute the same bits."""

from .graph import BINARY, Datatype, Graph, Node, Operator

_BETWEEN_DELEGATES = (Datatype.FP32, Datatype.QINT8)


def may_divide(graph: Graph) -> bool:
    """Whether its nodes can go to several delegates at all. A 16-bit value may be kept wider inside one."""
    return not graph.unknown and all(value.dtype not in (Datatype.FP16, Datatype.BF16) for value in graph.values)


def may_part(producer: Node, consumer: Node) -> bool:
    """Whether a stored node may read another's result from outside. XNNPACK must not fuse or rewrite the two."""
    if any(value.dtype not in _BETWEEN_DELEGATES for value in producer.outputs):
        return False
    if producer.operator is consumer.operator is Operator.ADD:
        return True
    return not (_is_pointwise(producer) and (_is_pointwise(consumer) or consumer.operator is Operator.MEAN))


def _is_pointwise(node: Node) -> bool:
    return node.is_unary or node.operator in BINARY
