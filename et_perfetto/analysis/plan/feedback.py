"""Finds the outputs that can be passed straight back as inputs, which the present plan allows or not by chance.

The runtime copies the inputs into the arena in order, so such an output must outlast the copies before its own.
"""

from bisect import bisect_right
from collections import defaultdict

from ...model.capture import Method, Tensor
from ...model.planning import Feedback
from ...model.program import StoredMethod, TensorValue
from ...model.ranges import RangeMap
from .buffers import Buffers


def find(stored: StoredMethod, method: Method, buffers: Buffers) -> Feedback:
    """For each output, the last input that it can be passed as."""
    inputs = [(stored.tensors[value], each) for value, each in zip(stored.inputs, method.inputs, strict=True) if each]
    positions: dict[object, list[int]] = defaultdict(list)
    first_on: dict[int | None, RangeMap[int]] = defaultdict(lambda: RangeMap(len(inputs)))
    for position, (value, _) in enumerate(inputs):
        positions[_form(value)].append(position)
    for position, (_, tensor) in reversed(list(enumerate(inputs))):
        if tensor.mem_id and tensor.size:
            first_on[tensor.mem_id].assign(*tensor.byte_range, position)

    def buffer_of(tensor: Tensor) -> int | None:
        place = buffers.of_allocations.get(tensor)
        return place.buffer if place else None

    outputs: dict[tuple[int, int], None] = {}
    for index in stored.tensors_among(stored.outputs):
        for output in (each for each in method.allocations.get(index, ()) if each.size):
            last = min(first_on[output.mem_id].within(*output.byte_range))
            if last < len(inputs) and inputs[last][1].offset != output.offset:
                last -= 1
            fitting = positions[_form(stored.tensors[index])]
            if (count := bisect_right(fitting, last)) and (buffer := buffer_of(output)) is not None:
                outputs[buffer, fitting[count - 1]] = None
    return Feedback([buffer_of(tensor) for _, tensor in inputs] if outputs else [], list(outputs))


def _form(tensor: TensorValue) -> tuple[object, ...]:
    """An output can be passed as an input of the same form. Dynamic ones need not have the same bounds."""
    return tensor.dtype, tensor.dynamic, len(tensor.shape) if tensor.dynamic else tensor.size
