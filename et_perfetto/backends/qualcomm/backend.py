"""Qualcomm's answers."""

from ...decoding.flatbuffer import FlatBuffer, Tables
from ...model.assumptions import Assumptions
from ...model.delegate_memory import Basis, DelegateMemory, Figure
from ...model.program import Delegate
from ..backend import Backend
from . import slots

_SPEC = "qnn_compile_spec"
_CAUSE = "the file does not show what QnnBackend needs"
_CHIPS = {each.value: each.name for each in slots.QcomChipset}


class Qualcomm(Backend):
    """The NPU of Snapdragon chips."""

    delegate_names = ("QnnBackend",)

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory | None:
        spec = next((each.value for each in delegate.compile_specs if each.key == _SPEC), None)
        if not spec:
            return None
        options = FlatBuffer(spec).root()
        field = slots.QnnExecuTorchOptions
        targets = options.child(field.TARGET_OPTIONS).all_children(slots.QnnExecuTorchTargetOptions.TARGETS)
        chips = targets.child(slots.QnnExecuTorchTarget.SOC_INFO) if len(targets) else options.child(field.SOC_INFO)
        htp = options.child(field.BACKEND_OPTIONS).child(slots.QnnExecuTorchBackendOptions.HTP_OPTIONS)
        # Only an export with several contexts states it. They take turns in one such buffer.
        spill_fill = int(htp.scalar(slots.QnnExecuTorchHtpBackendOptions.MAX_SF_BUF_SIZE, "<i4")[0])
        return DelegateMemory(
            workspace=Figure(spill_fill if spill_fill > 0 else None, Basis.UNKNOWN, _CAUSE),
            can_share_workspace=True,
            packed=Figure(len(blob), Basis.AT_LEAST, _CAUSE),
            built_for="; ".join(_described(chips)) or None,
        )


def _described(chips: Tables) -> list[str]:
    """Like `SM8650, HTP v75, 8 MB of VTCM`."""
    models = chips.scalar(slots.SocInfo.SOC_MODEL, "<i4").tolist()
    npus = chips.child(slots.SocInfo.HTP_INFO).scalar_rows(list(slots.HtpInfo), "<u4").tolist()
    return [
        _CHIPS.get(model, f"SoC {model}") + (f", HTP v{version}, {vtcm} MB of VTCM" if version else "")
        for model, (version, vtcm) in zip(models, npus, strict=True)
        if model
    ]
