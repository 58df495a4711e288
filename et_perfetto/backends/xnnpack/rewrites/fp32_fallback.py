"""Runs in fp32 the nodes that have no 16-bit kernel on the target, and all that follows them."""

from collections.abc import Callable

from ....model.assumptions import Target
from .. import costs
from ..graph import Constant, Datatype, Node, Operator, Value
from .editor import Editor

# These only move elements, whatever their type.
_MOVES = {Operator.CONCATENATE, Operator.COPY, Operator.PAD, Operator.RESHAPE, Operator.SLICE, Operator.TRANSPOSE}
_FP16_EVERYWHERE = {Operator.COSINE, Operator.SINE, *_MOVES}
_FP16_NOWHERE = {Operator.ARGMAX_POOLING, Operator.MEAN_SQUARED}


def fall_back_to_fp32(editor: Editor, target: Target) -> None:
    """Widens fp16 values, then bf16 ones, and converts at the edges of what was widened."""
    dtypes = {value.dtype for value in editor.graph.values}
    if Datatype.FP16 in dtypes:
        _Fallback(editor, Datatype.FP16, lambda node: _has_fp16_kernel(node, target)).run()
    if Datatype.BF16 in dtypes:
        _Fallback(editor, Datatype.BF16, _has_bf16_kernel).run()


def _has_fp16_kernel(node: Node, target: Target) -> bool:
    if node.operator in _FP16_EVERYWHERE:
        return True
    # For a layer that quantizes its own input, XNNPACK asks for a kernel that only SME has.
    if node.operator in _FP16_NOWHERE or (node.packs_input_to and target is not Target.ARM64_SME2):
        return False
    # For a resize it also asks for the NCHW kernel, which only Arm has.
    if node.operator is Operator.RESIZE_BILINEAR and target.is_x86:
        return False
    return costs.has_fp16_arithmetic(target)


def _has_bf16_kernel(node: Node) -> bool:
    return node.operator in _MOVES or node.operator is Operator.CONVERT


class _Fallback:
    """One pass over the nodes, for one narrow datatype."""

    def __init__(self, editor: Editor, narrow: Datatype, has_kernel: Callable[[Node], bool]) -> None:
        self._editor = editor
        self._narrow = narrow
        self._has_kernel = has_kernel
        # Results that are now computed in fp32, and the fp32 copies of values that stay narrow.
        self._widened: set[Value] = set()
        self._copies: dict[Value, Value] = {}
        self._changed = False

    def run(self) -> None:
        for node in self._editor.nodes():
            if not any(value.dtype is self._narrow or value in self._widened for value in node.inputs + node.outputs):
                continue
            if node.operator is Operator.CONVERT and node.is_unary:
                self._drop_if_idle(node)
            elif not self._has_kernel(node) or not self._widened.isdisjoint(node.inputs):
                self._widen(node)
        if self._changed:
            self._editor.clean_up()

    def _drop_if_idle(self, convert: Node) -> None:
        [source], [result] = convert.inputs, convert.outputs
        if source.dtype is result.dtype:
            self._changed |= self._editor.bypass(convert)

    def _widen(self, node: Node) -> None:
        self._changed = True
        for result in node.outputs:
            if result.dtype is self._narrow:
                self._widen_result(node, result)
        inputs = [self._copy(node, value) if value.dtype is self._narrow else value for value in node.inputs]
        self._editor.set_inputs(node, inputs)

    def _widen_result(self, node: Node, result: Value) -> None:
        if not result.is_external:
            result.dtype = Datatype.FP32
            self._widened.add(result)
            return
        wide = self._editor.new_value(result, Datatype.FP32)
        self._widened.add(wide)
        self._editor.replace_output(node, result, wide)
        self._editor.redirect_readers(result, wide)
        self._editor.append(node.helper(Operator.CONVERT, wide, result))

    def _copy(self, reader: Node, value: Value) -> Value:
        if value not in self._copies:
            wide = self._copies[value] = self._editor.new_value(value, Datatype.FP32)
            if value.constant:
                wide.constant, wide.copy_of = Constant(wide.size), value
            else:
                self._editor.append(reader.helper(Operator.CONVERT, value, wide))
        return self._copies[value]
