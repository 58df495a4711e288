"""Recognises kernels that make tensors which the model could do without."""

from collections.abc import Iterator

from ...model.capture import Instruction, Method, Pattern
from ...model.program import TensorValue
from .chains import CallChains, last_reads, results

PERMUTE = "aten::permute_copy.out"


def prepared_weights(flow: CallChains, transposing: set[int]) -> Iterator[Pattern]:
    """Kernels that dequantize or transpose a weight, and so give the same result in every run."""
    permutes = flow.calls(PERMUTE)
    dequantized = [call for call in flow.calls("::dequantize_per_") if call.writes and not call.reads]
    steps = {call.step for call in dequantized}
    dequantized += (call for call in permutes if call.reads and call.reads[0].producer in steps)
    transposed = [call for call in permutes if not call.reads and call.step in transposing]
    yield Pattern("dequantized_weights", dequantized, results(dequantized))
    yield Pattern("transposed_weights", transposed, results(transposed))


def float_io(flow: CallChains) -> Pattern:
    """Inputs that are only quantized, and outputs that are dequantized."""
    inputs = last_reads(flow.calls("::quantize_per_tensor.out"), "input")
    outputs = [each for each in results(flow.calls("::dequantize_per_tensor.out")) if each.kind == "output"]
    return Pattern("float_io", tensors=inputs + outputs)


def state_copies(flow: CallChains) -> Pattern:
    """`index_put` makes a new value of state, which waits for a `copy_`."""
    copies = [call for call in flow.calls("aten::copy_") if call.writes and call.writes[0].kind == "state"]
    fresh = [call.reads[0] for call in copies if flow.previous(call, "aten::index_put.out")]
    return Pattern("state_copies", tensors=[each for each in fresh if each.kind == "intermediate"])


def unused_indices(flow: CallChains) -> Iterator[Pattern]:
    """The only stock max pool also writes where each maximum was, as int64."""
    pools = [call for call in flow.calls("aten::max_pool2d_with_indices.out") if len(call.writes) == 2]
    unread = [call for call in pools if call.writes[1].kind == "intermediate" and call.writes[1].last_step == call.step]
    for is_tiled in (True, False):
        indices = [call.writes[1] for call in unread if _is_tiled(flow.method, call) == is_tiled]
        yield Pattern("unused_indices", tensors=indices, subject="tiles" if is_tiled else None)


def _is_tiled(method: Method, pool: Instruction) -> bool:
    """Whether its windows cover the image exactly, each pixel once."""
    if not method.stored:
        return False
    match method.stored.arguments_of(method.stored.instructions[pool.step]):
        case [TensorValue() as image, list(window), list(stride), list(padding), list(dilation), *_] if window:
            sides = zip(image.shape[-2:], (window[0], window[-1]), strict=False)
            is_plain = stride in ([], window) and not any(padding) and set(dilation) <= {1}
            return is_plain and all(isinstance(size, int) and size > 0 and side % size == 0 for side, size in sides)
    return False
