"""XNNPACK's local simplifications, which it repeats until none applies."""

import sys

from .... import limits
from ..graph import BINARY, TRANSPOSE_WEIGHTS, UNBOUNDED, Datatype, Node, Operator
from .editor import Editor

# Real graphs need two or three.
_MOST_PASSES = 50
# The range of a clamp whose bound is a weight, which is not read. All that matters is that it has a bound.
_SOME_RANGE = (-sys.float_info.max, sys.float_info.max)
_CLAMP_THEMSELVES = {
    Operator.AVERAGE_POOLING,
    Operator.CLAMP,
    Operator.CONVOLUTION,
    Operator.DECONVOLUTION,
    Operator.DEPTHWISE_CONVOLUTION,
    Operator.FULLY_CONNECTED,
    Operator.MAX_POOLING,
}


def simplify(editor: Editor) -> None:
    """Applies the rules until the graph no longer changes."""
    rules = _Rules(editor)
    passes = 0
    while rules.apply_to_all():
        editor.clean_up()
        passes += 1
        limits.require_at_most("rounds of simplification", passes, _MOST_PASSES)


class _Rules:
    """Each rule says whether it changed the graph."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        # Values whose shape XNNPACK knows to be the same at every run. It assumes that any input's can change.
        self._fixed_shape = {value for value in editor.graph.values if value.constant}
        self._rules = {
            Operator.MULTIPLY: self._square,
            Operator.MINIMUM: self._bound_to_clamp,
            Operator.MAXIMUM: self._bound_to_clamp,
            Operator.CLAMP: self._clamp,
            Operator.MEAN: self._mean_of_squares,
            Operator.RESHAPE: self._reshape,
            Operator.FULLY_CONNECTED: self._transposed_right_side,
            Operator.BATCH_MATRIX_MULTIPLY: self._transposed_right_side,
        }

    def apply_to_all(self) -> bool:
        changed = False
        for node in self._editor.nodes():
            if self._fixed_shape.issuperset(node.inputs) and (node.is_unary or node.operator in BINARY):
                self._fixed_shape.update(node.outputs)
            if rule := self._rules.get(node.operator):
                changed |= rule(node)
        return changed

    def _square(self, node: Node) -> bool:
        left, right = node.inputs
        if left is not right:
            return False
        node.operator = Operator.SQUARE
        self._editor.set_inputs(node, [left])
        return True

    def _bound_to_clamp(self, node: Node) -> bool:
        source, bound = node.inputs
        if not bound.is_constant_number:
            source, bound = bound, source
        if not bound.is_constant_number or len(bound.shape) > len(source.shape):
            return False
        node.operator, node.output_range = Operator.CLAMP, _SOME_RANGE
        self._editor.set_inputs(node, [source])
        return True

    def _clamp(self, node: Node) -> bool:
        producer = self._editor.private_producer(node.inputs[0])
        if producer and producer.operator in _CLAMP_THEMSELVES:
            low, high = node.output_range
            new_low, new_high = (min(max(bound, low), high) for bound in producer.output_range)
            producer.output_range = (new_low, new_high)
            self._editor.remove(node, into=producer)
            self._editor.replace_output(producer, node.inputs[0], node.outputs[0])
            return True
        if node.output_range != UNBOUNDED:
            return False
        if not self._editor.bypass(node):
            node.operator = Operator.COPY
        return True

    def _mean_of_squares(self, node: Node) -> bool:
        [squares] = node.inputs
        producer = self._editor.producer(squares)
        if not (producer and producer.operator is Operator.SQUARE and squares.dtype in (Datatype.FP32, Datatype.FP16)):
            return False
        node.operator = Operator.MEAN_SQUARED
        node.absorb(producer)
        self._editor.set_inputs(node, [producer.inputs[0]])
        return True

    def _reshape(self, node: Node) -> bool:
        if 0 in node.sizes:
            return False
        self._fixed_shape.update(node.outputs)
        merged = self._merge_reshapes(node)
        return self._drop_reshape(node) or merged

    def _merge_reshapes(self, node: Node) -> bool:
        earlier = self._editor.private_producer(node.inputs[0])
        if not (earlier and earlier.operator is Operator.RESHAPE):
            return False
        self._editor.remove(earlier, into=node)
        self._editor.set_inputs(node, list(earlier.inputs))
        return True

    def _drop_reshape(self, node: Node) -> bool:
        [source], [result] = node.inputs, node.outputs
        if source not in self._fixed_shape or self._editor.uses(source) > 1 or result.is_output:
            return False
        if source.constant:
            source.shape = result.shape
        return source.shape == result.shape and self._editor.bypass(node)

    def _transposed_right_side(self, node: Node) -> bool:
        right = node.inputs[1]
        transpose = self._editor.private_producer(right)
        if not (transpose and transpose.operator is Operator.TRANSPOSE and len(transpose.axes) >= 2):
            return False
        if _swap_last_two(transpose.axes) == tuple(range(len(transpose.axes))):
            node.absorb(transpose)
            self._editor.set_inputs(node, [node.inputs[0], transpose.inputs[0], *node.inputs[2:]])
        elif _has_output_channels_last(node):
            # That layout is slower to pack, and the transpose can give the other one for nothing.
            transpose.axes, right.shape = _swap_last_two(transpose.axes), _swap_last_two(right.shape)
        else:
            return False
        node.flags ^= TRANSPOSE_WEIGHTS
        return True


def _swap_last_two(items: tuple[int, ...]) -> tuple[int, ...]:
    return (*items[:-2], items[-1], items[-2])


def _has_output_channels_last(node: Node) -> bool:
    return bool(node.flags & TRANSPOSE_WEIGHTS) == (node.operator is Operator.FULLY_CONNECTED)
