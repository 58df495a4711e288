"""Finds what in a delegate's workspace depends on a dynamic shape. A blob holds only the upper bounds."""

from ...model.delegate_memory import DelegateMemory, WorkspaceTensor
from ...model.program import StoredInstruction, StoredMethod


def mark(method: StoredMethod, call: StoredInstruction, memory: DelegateMemory) -> list[WorkspaceTensor]:
    """The workspace's tensors, of which those that follow from a dynamic argument of this call say so."""
    arguments = {at for at, value in enumerate(call.args) if value in method.tensors and method.tensors[value].dynamic}
    if not arguments:
        return memory.workspace_tensors
    layers: set[int] = set()
    for number, layer in enumerate(memory.layers):
        if arguments.intersection(layer.call_inputs) or layers.intersection(layer.reads):
            layers.add(number)
    return [each._replace(dynamic=each.first_layer in layers) for each in memory.workspace_tensors]
