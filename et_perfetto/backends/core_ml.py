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
_MOST_REFERENCE_BYTES = _MOST_INDEX_BYTES = 1 << 16
_CAUSE = "Core ML plans its own memory on the device"


class CoreMl(Backend):
    """Apple's framework. The backend hands it a model, and keeps neither that nor anything in the allocators."""

    delegate_names = ("CoreMLBackend",)
    needs_operating_system = True

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory:
        unknown = Figure(None, Basis.UNKNOWN, _CAUSE)
        if bytes(blob[: len(_REFERENCE)]) != _REFERENCE:
            return DelegateMemory(workspace=unknown, packed=Figure(self.weight_bytes(blob), Basis.AT_LEAST, _CAUSE))
        model = NamedWeights(_key(blob[len(_REFERENCE) : _MOST_REFERENCE_BYTES]), None, kept=False)
        return DelegateMemory(workspace=unknown, packed=unknown, named_weights=[model])

    def weight_bytes(self, data: memoryview) -> int:
        """A model is files end to end. Beside its weights they hold its graph, and JSON for debugging."""
        files = _files(data)
        # The older format, a neural network, has its weights inside the graph.
        weights = [size for name, size in files if name.endswith(".bin")] or [
            size for name, size in files if not name.endswith(".json")
        ]
        return min(sum(weights), len(data)) if files else len(data)


def _files(data: memoryview) -> list[tuple[str, int]]:
    """Their names and sizes, from the index at the end, which is JSON spelled backwards. Empty if there is none."""
    text = bytes(data[-_MOST_INDEX_BYTES:])[::-1].lstrip(b"\0").decode("latin-1")
    try:
        index, _ = json.JSONDecoder().raw_decode(text)
        return [(str(node["name"]), max(int(node["dataRegion"]["size"]), 0)) for node in index["nodes"]]
    except (ValueError, RecursionError, LookupError, TypeError, OverflowError):
        return []


def _key(text: memoryview) -> str:
    try:
        reference = json.loads(bytes(text))
    except (ValueError, RecursionError):
        reference = None
    if not isinstance(reference, dict) or not isinstance(reference.get("key"), str):
        raise damaged("its blob does not name its model")
    return storable(reference["key"])
