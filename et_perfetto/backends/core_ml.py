"""Core ML's answers."""

import json

from ..errors import damaged
from ..model.assumptions import Assumptions
from ..model.delegate_memory import Basis, DelegateMemory, Figure, NamedWeights
from ..model.program import Delegate
from ..text import storable
from .backend import Backend

# JSON follows, with the key of the named data that holds the model. Several methods may share one.
_REFERENCE = b"CMJR"
_MOST_REFERENCE_BYTES = 1 << 16
_CAUSE = "Core ML plans its own memory on the device"


class CoreMl(Backend):
    """Apple's framework. The backend hands it a model, and keeps neither that nor anything in the allocators."""

    delegate_names = ("CoreMLBackend",)
    needs_operating_system = True

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory:
        unknown = Figure(None, Basis.UNKNOWN, _CAUSE)
        if bytes(blob[: len(_REFERENCE)]) != _REFERENCE:
            return DelegateMemory(workspace=unknown, packed=Figure(len(blob), Basis.AT_LEAST, _CAUSE))
        model = NamedWeights(_key(blob[len(_REFERENCE) : _MOST_REFERENCE_BYTES]), None, kept=False)
        return DelegateMemory(workspace=unknown, packed=unknown, named_weights=[model])


def _key(text: memoryview) -> str:
    try:
        reference = json.loads(bytes(text))
    except (ValueError, RecursionError):
        reference = None
    if not isinstance(reference, dict) or not isinstance(reference.get("key"), str):
        raise damaged("its blob does not name its model")
    return storable(reference["key"])
