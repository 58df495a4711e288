"""`run --system-trace`, and the context switches that the kernel really made meanwhile."""

import re
import shutil
import subprocess
import sys

import pytest
from support import COMMAND, pick, report
from system_traces import ASLEEP, RUNNABLE, BuiltTrace, recorded

import et_perfetto

PROGRAM, _, RECORDING = recorded("classifier")
PERF = ["perf", "record", "-q", "-e", "dummy:u", "--switch-events", "-k", "CLOCK_BOOTTIME", "--sample-cpu"]
SWITCH = re.compile(r"(\d+)/(\d+) +\[(\d+)\] +(\d+)\.(\d{9}): PERF_RECORD_SWITCH (IN|OUT)( preempt)?")


def test_run_writes_a_trace_that_joins_its_dump(tmp_path):
    shutil.copy(PROGRAM, tmp_path)
    for count in (1, 4):
        et_perfetto.run(tmp_path, output=tmp_path / "dump", system_trace=tmp_path / "system", count=count)
        with et_perfetto.load(tmp_path, app="python", target="x86-avx2") as trace:
            inside = trace.query(
                """SELECT run FROM et_runs AS r JOIN slice AS s ON r.ts >= s.ts AND r.ts + r.duration <= s.ts + s.dur
                WHERE s.name = 'call' ORDER BY s.ts"""
            )
            assert pick(inside, "run") == list(range(count))
            if sys.platform == "linux":
                [heap] = [row for row in trace.report("process_memory") if row.kind == "anon"]
                assert 0.7 * heap.predicted_bytes < heap.growth_bytes < 2 * heap.predicted_bytes


def test_run_replaces_no_other_system_trace(tmp_path):
    other = shutil.copy(RECORDING, tmp_path)
    for path, cause in ((other, "not an earlier output"), (tmp_path / "dump", "two names"), (PROGRAM, "the inputs")):
        with pytest.raises(et_perfetto.OutputError, match=cause):
            et_perfetto.run(PROGRAM, output=tmp_path / "dump", system_trace=path)
    assert [path.name for path in tmp_path.iterdir()] == [RECORDING.name]


def test_the_kernels_own_switches_give_the_running_times(tmp_path):
    perf = [*PERF, "-o", tmp_path / "perf.data"]
    if not shutil.which("perf") or subprocess.run([*perf, "true"], capture_output=True).returncode:
        pytest.skip("perf cannot record here")
    dump, system = tmp_path / "dump", tmp_path / "system"
    run = ["run", PROGRAM, "-o", dump, "--system-trace", system, "--count", "30", "--threads", "1"]
    subprocess.run([*perf, *COMMAND, *run], check=True, capture_output=True)
    script = ["perf", "script", "-i", tmp_path / "perf.data", "--show-switch-events", "--ns", "-F", "pid,tid,cpu,time"]
    with et_perfetto.load(dump, system) as trace:
        [caller] = pick(trace.query("SELECT DISTINCT tid FROM et_callers JOIN thread USING (utid)"), "tid")

    built, turns, since = BuiltTrace(), [], None
    built.trace.Clear()
    built.names[caller] = "main"
    for _, tid, cpu, seconds, part, way, preempted in SWITCH.findall(subprocess.check_output(script, text=True)):
        if int(tid) == caller and way == "IN":
            since = int(seconds + part)
        elif int(tid) == caller and since:
            turns.append((since, int(seconds + part)))
            built.turn(int(cpu), caller, *turns[-1], then=RUNNABLE if preempted else ASLEEP)
    rows = report("scheduling", dump, system.read_bytes() + built.encoded())
    assert len(rows) == 30
    for row in rows:
        end = row.start + row.duration
        assert row.running_time == sum(max(0, min(end, last) - max(row.start, first)) for first, last in turns) > 0
