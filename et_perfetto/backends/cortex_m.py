"""The answers of the Cortex-M kernels, which wrap CMSIS-NN."""

from ..model.assumptions import Target
from ..model.program import StoredInstruction, StoredMethod, TensorValue
from .backend import Backend


class CortexM(Backend):
    """Its kernels take their scratch as arguments, planned in the arena."""

    # Vendors' forks add a suffix to the namespace.
    kernel_prefixes = ("cortex_m",)
    usual_target = Target.CORTEX_M

    def describe_kernel(self, instruction: StoredInstruction, method: StoredMethod) -> None:
        # The first argument is the data, and the last two are the result.
        between = instruction.args[1:-2]
        instruction.scratch = tuple(index for index in between if _is_scratch(method.tensors.get(index)))


def _is_scratch(tensor: TensorValue | None) -> bool:
    """Its position has changed between releases, but no other argument is a planned run of plain bytes."""
    if tensor is None or tensor.mem_id is None or tensor.has_data:
        return False
    return tensor.dtype == "uint8" and len(tensor.shape) == 1
