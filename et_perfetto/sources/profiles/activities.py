"""What Kineto's types of activity mean. They are the categories of a saved trace, and those in capitals are older."""

from ...model.devices import WorkKind

# Calls on the host, with the type of device that they drive. ROCm goes by CUDA's names, here as in all of PyTorch.
RUNTIME_CALLS = {
    "cuda_runtime": "cuda",
    "cuda_driver": "cuda",
    "Runtime": "cuda",
    "xpu_runtime": "xpu",
    "xpu_driver": "xpu",
    "mtia_runtime": "mtia",
    "hpu_op": "hpu",
    "privateuse1_runtime": "privateuseone",
    "privateuse1_driver": "privateuseone",
}
_WORK: dict[str, WorkKind] = {
    "kernel": "kernel",
    "Kernel": "kernel",
    "gpu_memcpy": "copy",
    "Memcpy": "copy",
    "gpu_memset": "fill",
    "Memset": "fill",
}
_MTIA = "mtia_ccp_events"
ON_DEVICE = frozenset({*_WORK, _MTIA, "gpu_user_annotation", "cuda_sync"})


def work_kind(activity: str, name: str) -> WorkKind | None:
    """None for annotations and waits, which span work that is recorded beside them."""
    if activity != _MTIA:
        return _WORK.get(activity)
    if name.startswith(("event_wait", "event_record")):
        return None
    return "copy" if name.startswith("dma_request") else "kernel"
