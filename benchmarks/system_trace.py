"""Times joining a large system trace, beside loading it alone."""

import itertools
import os
import random

import measure
from measure import ours
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from system_traces import recorded, spans

MEGABYTES = int(os.environ.get("SYSTEM_TRACE_MB", "100"))
PROGRAM, DUMP, RECORDING = recorded("classifier")
CORES, THREADS, NAMES, EVENTS_IN_A_BUNDLE = range(2, 8), 50, 200, 400


def bundle(cpu, start, chance):
    """Other apps on a core, as Android records them: compact switches, and a section for every few. Returns its end."""
    trace = Trace()
    events = trace.packet.add(trusted_packet_sequence_id=7).ftrace_events
    events.cpu, switches, time = cpu, events.compact_sched, start
    since_last = start
    switches.intern_table.append("worker")
    for number in range(EVENTS_IN_A_BUNDLE):
        tid = 20_000 + 100 * cpu + chance.randrange(THREADS)
        # A few are as long as a run, so that the search must try them.
        length = chance.randrange(3_000_000, 9_000_000) if chance.random() < 0.01 else chance.randrange(10_000, 200_000)
        switches.switch_timestamp.append(since_last)
        switches.switch_prev_state.append(1)
        switches.switch_next_pid.append(tid)
        switches.switch_next_prio.append(120)
        switches.switch_next_comm_index.append(0)
        if number % 4 == 0:
            name = f"android.view.Renderer#draw {chance.randrange(NAMES)}" + "s" * chance.randrange(20)
            events.event.add(timestamp=time + 1, pid=tid, print={"buf": f"B|{tid}|{name}\n"})
            events.event.add(timestamp=time + length - 1, pid=tid, print={"buf": f"E|{tid}\n"})
        time, since_last = time + length, length
    return trace.SerializeToString(), time


def large_trace(path):
    """A real recording of the runs, amid other processes' events."""
    chance = random.Random(0)
    times = dict.fromkeys(CORES, spans("classifier")[0][0] - 10**9)
    with path.open("wb") as sink:
        sink.write(RECORDING.read_bytes())
        for cpu in itertools.cycle(CORES):
            if sink.tell() >= MEGABYTES * 10**6:
                return
            data, times[cpu] = bundle(cpu, times[cpu], chance)
            sink.write(data)


def processor_cost(command):
    """Both commands keep one core busy, and processor time is the steadier measure on a shared machine."""
    before, cost, after = os.times(), measure.cost_of(command, 1), os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return cost._replace(seconds=seconds)


def main():
    folder = measure.start(__doc__, "Task", "et_perfetto", "Beside", "Result")
    system = folder / f"system-{MEGABYTES}.perfetto-trace"
    if not system.exists():
        large_trace(system)
    alone = processor_cost(ours("query", "SELECT count() FROM sched", system))
    joined = processor_cost(ours("report", "scheduling", PROGRAM, DUMP, system))
    ratio = f"{joined.seconds / alone.seconds:.2f}x its time"
    measure.row(f"`report scheduling` with {MEGABYTES} MB", joined, f"`query` on that trace alone: {alone}", ratio)
    large, small = (processor_cost(ours("convert", PROGRAM, DUMP, each, "-o", "-")) for each in (system, RECORDING))
    measure.row("`convert` with it", large, f"with 7 kB: {small}", f"{large.mebibytes - small.mebibytes:+.0f} MiB")


if __name__ == "__main__":
    main()
