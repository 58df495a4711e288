"""Ethos-U's answers."""

from ...model.assumptions import Assumptions, Target
from ...model.delegate_memory import DelegateMemory
from ...model.program import Delegate
from ..backend import Backend
from .blob import blocks, leading_number


class EthosU(Backend):
    """Arm's NPU for microcontrollers, whose blobs the Vela compiler makes."""

    delegate_names = ("EthosUBackend", "ArmBackend")
    usual_target = Target.CORTEX_M

    def describe_delegate(self, delegate: Delegate, blob: memoryview) -> Delegate:
        named = blocks(blob)
        # Older exporters embed the scratch buffer itself.
        embedded = named.get("scratch_data")
        return delegate._replace(
            scratch_bytes=leading_number(named.get("scratch_size")) if embedded is None else len(embedded),
            input_count=leading_number(named.get("inputs")),
            output_count=leading_number(named.get("outputs")),
        )

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory:
        from . import memory

        return memory.predict(delegate, blob, assumptions)
