"""Builds system traces, in the packets that Android writes, for what this machine cannot record."""

import json
import zlib
from collections import defaultdict

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from support import SAMPLES

RECORDED = SAMPLES / "system"
APP, APP_NAME = 500, "com.example.app"
MS = 1_000_000
RUNNABLE, ASLEEP = 0, 1


def recorded(name, trace="sections"):
    """A program, its dump, and the system trace that was recorded with it."""
    return [RECORDED / f"{name}.{suffix}" for suffix in ("pte", "etdump", f"{trace}.perfetto-trace")]


def truth(name):
    return json.loads((RECORDED / f"{name}.truth.json").read_text())


def spans(name):
    """The true start and end of each run."""
    return [(run["start"], run["start"] + run["duration"]) for run in truth(name)["runs"]]


class BuiltTrace:
    def __init__(self):
        self.trace = Trace()
        self.packet(clock_snapshot={"clocks": [{"clock_id": 6, "timestamp": 1}, {"clock_id": 3, "timestamp": 1}]})
        self.events = defaultdict(list)
        # By core and time: the thread that leaves with its state, and the thread that comes.
        self.leaving, self.coming = {}, {}
        self.names = {0: "swapper"}
        self.process(APP, APP_NAME, {APP: "inference"})

    def packet(self, sequence=1, **fields):
        self.trace.packet.add(trusted_packet_sequence_id=sequence, **fields)

    def process(self, pid, name, threads):
        self.names |= threads
        listed = [{"tid": tid, "tgid": pid, "name": each} for tid, each in threads.items()]
        self.packet(process_tree={"processes": [{"pid": pid, "ppid": 1, "cmdline": [name]}], "threads": listed})

    def atrace(self, time, tid, text):
        self.events[0].append({"timestamp": time, "pid": tid, "print": {"buf": text + "\n"}})

    def section(self, name, start, end, tid=APP, pid=APP):
        self.atrace(start, tid, f"B|{pid}|{name}")
        self.atrace(end, tid, f"E|{pid}")

    def turn(self, cpu, tid, start, end, then=ASLEEP):
        self.coming[cpu, start], self.leaving[cpu, end] = tid, (tid, then)

    def frequency(self, cpu, time, khz):
        self.events[cpu].append({"timestamp": time, "pid": 0, "cpu_frequency": {"cpu_id": cpu, "state": khz}})

    def encoded(self, *, compact=False, deflate=False):
        trace = Trace()
        trace.CopyFrom(self.trace)
        switches = sorted(self.leaving.keys() | self.coming.keys())
        for cpu in sorted({*self.events, *(cpu for cpu, _ in switches)}):
            bundle = trace.packet.add(trusted_packet_sequence_id=2).ftrace_events
            bundle.cpu, events, last = cpu, list(self.events[cpu]), 0
            for time in (time for each, time in switches if each == cpu):
                (old, state), new = self.leaving.get((cpu, time), (0, RUNNABLE)), self.coming.get((cpu, time), 0)
                if compact:
                    packed = bundle.compact_sched
                    packed.switch_next_comm_index.append(len(packed.intern_table))
                    packed.intern_table.append(self.names[new])
                    packed.switch_timestamp.append(time - last)
                    packed.switch_prev_state.append(state)
                    packed.switch_next_pid.append(new)
                    packed.switch_next_prio.append(120)
                    last = time
                else:
                    switch = {"prev_pid": old, "prev_comm": self.names[old], "prev_state": state}
                    switch |= {"next_pid": new, "next_comm": self.names[new]}
                    events.append({"timestamp": time, "pid": old, "sched_switch": switch})
            for event in sorted(events, key=lambda event: event["timestamp"]):
                bundle.event.add(**event)
        data = trace.SerializeToString()
        return Trace(packet=[{"compressed_packets": zlib.compress(data)}]).SerializeToString() if deflate else data


def with_sections(runs, name="infer"):
    """A trace with a section around each of these spans."""
    built = BuiltTrace()
    for start, end in runs:
        built.section(name, start - 30_000, end + 30_000)
    return built
