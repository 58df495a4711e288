"""Where a graph can be cut in two delegates that compute the same bits, and which nodes can run in pieces.

XNNPACK rewrites a graph before it runs it (see rewrites/), and sees only one delegate at a time. So nodes that it
could rewrite together stay together. The rules err towards that: they ask neither for the CPU nor for other readers.
"""

from .graph import BINARY, UNBOUNDED, WEIGHTED, Datatype, Graph, Node, Operator, Padding, Value

_BETWEEN_DELEGATES = (Datatype.FP32, Datatype.QINT8)
_PRODUCTS = {*WEIGHTED, Operator.BATCH_MATRIX_MULTIPLY}
_POOLS = {Operator.AVERAGE_POOLING, Operator.MAX_POOLING}
_BOUNDS = {Operator.MINIMUM, Operator.MAXIMUM}
# XNNPACK drops these where they change nothing, or can be left to a product.
_MAY_VANISH = {Operator.RESHAPE, Operator.COPY, Operator.TRANSPOSE}
# The sizes of XNNPACK's depthwise kernels for float32.
_DEPTHWISE_TAPS = (3, 4, 9, 25)


def may_divide(graph: Graph) -> bool:
    """Whether its nodes can go to several delegates at all. Not if a rewrite could reach further than one edge."""
    if graph.unknown or not all(node.blob_nodes for node in graph.nodes):
        return False
    # A 16-bit value may be kept wider inside a delegate.
    if any(value.dtype in (Datatype.FP16, Datatype.BF16) for value in graph.values):
        return False
    return not (_has_idle_node(graph) or _has_distant_rewrite(graph) or _has_computed_bound(graph))


def may_part(producer: Node, consumer: Node) -> bool:
    """Whether a stored node may read another's result from outside. XNNPACK must not fuse or rewrite the two."""
    # The indices of an argmax pool are integers, whatever the blob calls them.
    if producer.operator is Operator.ARGMAX_POOLING:
        return False
    if any(value.dtype not in _BETWEEN_DELEGATES for value in producer.outputs):
        return False
    return not (
        Operator.COPY in (producer.operator, consumer.operator)
        or producer.operator is consumer.operator is Operator.RESHAPE
        or (producer.operator is Operator.PAD and consumer.operator in WEIGHTED and consumer.window is not None)
        or _merges_clamp(producer, consumer)
        or _averages_squares(producer, consumer)
        or _prepares_right_side(producer, consumer)
        or _may_share_table(producer, consumer)
    )


def may_split(node: Node) -> bool:
    """Whether model/splits.py holds for this node. It does for all but a few shapes of convolution and pad."""
    if node.padding:
        return not _pads_only_above_or_below(node.padding)
    window = node.window
    if window is None or node.operator not in WEIGHTED:
        return True
    top, right, bottom, left = window.padding
    taps = window.kernel[0] * window.kernel[1]
    # A strip without the padding would become a fully connected layer.
    if taps == 1 and window.stride == (1, 1) and (top or bottom) and not (right or left):
        return False
    is_depthwise = window.group_input_channels == window.group_output_channels == 1
    # A kernel with spare taps multiplies the next pixels by zero, so an infinity among them shows in the result.
    has_spare_taps = taps not in _DEPTHWISE_TAPS and taps < max(_DEPTHWISE_TAPS)
    return not (is_depthwise and has_spare_taps and node.outputs[0].dtype is Datatype.FP32)


def _pads_only_above_or_below(padding: Padding) -> bool:
    """A convolution takes over an image's padding, and a 1x1 one picks another kernel for a strip that has none."""
    is_padded = [bool(before or after) for before, after in zip(padding.before, padding.after, strict=False)]
    return is_padded == [False, True, False, False]


def _merges_clamp(producer: Node, consumer: Node) -> bool:
    clamps = producer.operator in WEIGHTED | _POOLS or _is_clamp(producer) or producer.output_range != UNBOUNDED
    return clamps and _is_clamp(consumer)


def _is_clamp(node: Node) -> bool:
    if node.operator in _BOUNDS:
        return any(value.is_constant_number for value in node.inputs)
    return node.operator is Operator.CLAMP


def _averages_squares(producer: Node, consumer: Node) -> bool:
    is_own_product = producer.operator is Operator.MULTIPLY and producer.inputs[0] is producer.inputs[1]
    return consumer.operator is Operator.MEAN and (is_own_product or producer.operator is Operator.SQUARE)


def _prepares_right_side(producer: Node, consumer: Node) -> bool:
    """A product takes over what transposes or dequantizes its right side, and the same behind a swap that it drops."""
    if producer.operator is not Operator.TRANSPOSE and not _dequantizes(producer):
        return False
    if consumer.operator is Operator.TRANSPOSE:
        rank = len(consumer.axes)
        return consumer.axes == (*range(rank - 2), rank - 1, rank - 2)
    return consumer.operator in _PRODUCTS and producer.outputs[0] in consumer.inputs[1:]


def _dequantizes(node: Node) -> bool:
    return node.operator is Operator.CONVERT and node.inputs[0].dtype is Datatype.QINT8


def _may_share_table(producer: Node, consumer: Node) -> bool:
    """Pointwise nodes from one 8-bit value to another become a lookup table, even with floats between them."""
    if _has_one_variable(producer):
        return _has_one_variable(consumer) or _may_reread_source(consumer)
    if _ends_in_8_bit_clamp(producer) and _has_one_variable(consumer):
        return True
    if not _may_reread_source(producer):
        return False
    # A chain has one source, so two nodes that both read it again have an input in common.
    shares_input = not set(producer.inputs).isdisjoint(consumer.inputs)
    return _has_one_variable(consumer) or (_may_reread_source(consumer) and shares_input)


def _has_one_variable(node: Node) -> bool:
    if node.operator in BINARY:
        left, right = node.inputs
        return left is right or left.is_constant_number or right.is_constant_number
    return node.is_unary


def _ends_in_8_bit_clamp(node: Node) -> bool:
    """The output range of these becomes a clamp node, which can start a chain."""
    is_clamped_apart = node.operator in BINARY or node.operator is Operator.MEAN
    return is_clamped_apart and node.output_range != UNBOUNDED and node.outputs[0].dtype.bits == 8


def _may_reread_source(node: Node) -> bool:
    """As the product in x * sigmoid(x). Any other value of a chain has only one reader."""
    return node.operator in BINARY and all(value.dtype.bits == 8 and not value.constant for value in node.inputs)


def _has_idle_node(graph: Graph) -> bool:
    """XNNPACK removes a node that nothing reads, and a clamp without bounds. Their neighbours may then fuse."""
    read = {value for node in graph.nodes for value in node.inputs}
    return any(
        not any(value.is_output or value in read for value in node.outputs)
        or (node.operator is Operator.CLAMP and node.output_range == UNBOUNDED)
        for node in graph.nodes
    )


def _has_distant_rewrite(graph: Graph) -> bool:
    """Whether a node's kernel depends on a reshape being dropped, which depends on all the nodes before that."""
    producers = {value: node for node in graph.nodes for value in node.outputs}
    for node in graph.nodes:
        if node.operator not in _PRODUCTS and node.operator is not Operator.MEAN:
            continue
        for value in node.inputs[1:] if node.operator in _PRODUCTS else node.inputs:
            source = _behind_reshape(value, producers)
            if source is None:
                continue
            origin = producers.get(source)
            if source.constant or (origin and _rewrites_across(origin, node, value)):
                return True
    return False


def _behind_reshape(value: Value, producers: dict[Value, Node]) -> Value | None:
    """The value from which this one is only moved, if a reshape is among those moves."""
    is_reshaped = False
    # A damaged graph may have a cycle.
    for _ in producers:
        node = producers.get(value)
        if node is None or node.operator not in _MAY_VANISH:
            break
        is_reshaped |= node.operator is Operator.RESHAPE
        value = node.inputs[0]
    return value if is_reshaped else None


def _rewrites_across(origin: Node, reader: Node, value: Value) -> bool:
    # A reshape is dropped only if it keeps the shape, which a transpose may then permute.
    if sorted(origin.outputs[0].shape) != sorted(value.shape):
        return False
    return _averages_squares(origin, reader) if reader.operator is Operator.MEAN else _dequantizes(origin)


def _has_computed_bound(graph: Graph) -> bool:
    """XNNPACK follows a constant 0 or 1 through nodes, and makes a clamp of a minimum or maximum that it reaches."""
    numbers = {value for value in graph.values if value.is_constant_number}
    followed: set[Value] = set()
    for node in graph.nodes:
        if node.operator in _BOUNDS and not followed.isdisjoint(node.inputs):
            return True
        if node.operator not in _PRODUCTS and any(value in numbers or value in followed for value in node.inputs):
            followed.update(node.outputs)
    return False
