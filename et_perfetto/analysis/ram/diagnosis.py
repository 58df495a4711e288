"""Says which pool a failed run exhausted, and what to set it to."""

from ...model.delegate_memory import Basis
from ...model.firmware import Diagnosis, FailedRun, Pool, PoolKind, Purpose

# Where each request goes, and what to call it.
_REQUESTS = {
    Purpose.ARENA: (PoolKind.METHOD, "an arena"),
    Purpose.FAST_ARENA: (PoolKind.FAST_ARENA, "the arena of mem_id 3"),
    Purpose.LOADING: (PoolKind.METHOD, "the runtime's structures"),
    Purpose.INPUT_LIST: (PoolKind.METHOD, "the list of inputs"),
    Purpose.INPUT_COPY: (PoolKind.METHOD, "the input's copy"),
    Purpose.DUMP: (PoolKind.METHOD, "the ETDump"),
    Purpose.SCRATCH: (PoolKind.TEMP, "the NPU's scratch"),
    Purpose.CALL: (PoolKind.TEMP, "a call"),
}


def explain(failed: FailedRun, method: str, pools: list[Pool]) -> Diagnosis:
    """`pools` are those of the runner that wrote the log."""
    if failed.other_status:
        stage = "loading" if failed.purpose is Purpose.LOADING else "running"
        finding = f"The run failed with status {failed.other_status} while {stage}, and not for lack of memory"
        return Diagnosis(method, finding, "Run et-perfetto check, which lists what to link and what a kernel rejects")
    kind, purpose = _REQUESTS[failed.purpose]
    pool = next((each for each in pools if each.kind is kind), pools[0])
    had = failed.method_pool_bytes if pool.kind is PoolKind.METHOD else None
    finding = f"The run failed because the {pool.kind.value}{'' if had is None else f' of {had:,} B'} ran out"
    if failed.requested_bytes is None or failed.available_bytes is None:
        finding += f", on a request for {purpose}"
    else:
        finding += f": a request of {failed.requested_bytes:,} B for {purpose} found {failed.available_bytes:,} B left"
    shown, predicted = _least_by_the_log(failed, had), pool.size.size or 0
    needed = max(shown, predicted)
    if not needed:
        return Diagnosis(method, finding, f"Raise {pool.setting}; neither the log nor the file shows how far")
    advice = f"It needs {needed:,} B. Set {pool.definition(needed)}"
    if shown > predicted or pool.size.basis >= Basis.AT_LEAST:
        cause = pool.size.cause or "this build takes more than is predicted, as one that dumps or another release does"
        advice = f"It needs at least {needed:,} B, and maybe more: {cause}. Start from {pool.definition(needed)}"
    return Diagnosis(method, finding, advice, needed)


def _least_by_the_log(failed: FailedRun, had: int | None) -> int:
    if had is None:
        return failed.requested_bytes or 0
    if failed.requested_bytes is None or failed.available_bytes is None:
        return had + 1
    return had - failed.available_bytes + failed.requested_bytes
