"""Writes where the runs lie in the system trace that follows ours."""

from ..model.system import UNKNOWN, JoinedSystem
from .envelope import FACTS_TRACK
from .packets import PacketWriter


def write(writer: PacketWriter, system: JoinedSystem, time: int) -> None:
    """The offset, and the thread of each run."""
    alignment, (start, end) = system.alignment, system.window
    fields = {
        "clock_offset": alignment.offset,
        "method": alignment.method,
        "evidence": alignment.evidence,
        "uncertainty": alignment.uncertainty,
        "pid": None if alignment.pid == UNKNOWN else alignment.pid,
        "start": start,
        "end": end,
    }
    writer.mark(FACTS_TRACK, time, "system trace", et_system_trace=fields)
    for run, tid in alignment.threads.items():
        writer.mark(FACTS_TRACK, time, "calling thread", et_caller={"run": run, "tid": tid})
