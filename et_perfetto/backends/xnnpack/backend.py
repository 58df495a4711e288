"""XNNPACK's answers. The rest of this package is imported on demand, so other programs do not pay for it."""

from ...model.assumptions import Assumptions
from ...model.delegate_memory import DelegateMemory
from ...model.program import Delegate
from ..backend import Backend


class Xnnpack(Backend):
    """The CPU backend of phones and desktops."""

    delegate_names = ("XnnpackBackend",)
    # Its kernels read past the end of their inputs.
    arena_padding = 64

    def describe_delegate(self, delegate: Delegate, blob: memoryview) -> Delegate:
        from .decode import count_arguments

        input_count, output_count = count_arguments(blob)
        return delegate._replace(input_count=input_count, output_count=output_count)

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory:
        from .decode import decode
        from .memory import predict

        return predict(decode(blob), assumptions)
