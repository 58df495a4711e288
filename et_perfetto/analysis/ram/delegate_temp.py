"""What a delegate call takes from the temp allocator, once planned scratch is allowed for."""

from ...model.delegate_memory import Basis, DelegateMemory, Figure
from ...model.program import StoredInstruction, StoredMethod


def of_call(method: StoredMethod, call: StoredInstruction, memory: DelegateMemory | None) -> Figure:
    """From ExecuTorch 1.6 a call's scratch can be planned in an arena. It is then not counted again here."""
    if memory is None:
        backend = call.delegate.backend if call.delegate else call.operator
        return Figure(None, Basis.UNKNOWN, f"the temp memory of {backend} is unknown")
    planned = sum(method.tensors[index].size for index in call.scratch)
    if memory.temp.size and planned >= memory.temp.size:
        return Figure(0, Basis.MODELLED, "its scratch is planned in the arena")
    return memory.temp
