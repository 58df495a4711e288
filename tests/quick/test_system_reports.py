"""What a system trace says of the runs: scheduling, memory and findings."""

import pytest
from support import pick, report
from system_traces import APP, MS, RUNNABLE, recorded, spans, truth, with_sections

import et_perfetto

PROGRAM, DUMP, _ = recorded("seg2")
RUNS = spans("seg2")
RULES = {"displaced", "slow_cores", "frequency_fell", "too_many_threads"}


def causes(trace):
    return {row.rule: row.finding for row in trace.report("findings") if row.rule in RULES}


@pytest.mark.parametrize("name", ["classifier", "seg2"])
def test_real_recordings_give_what_was_measured(name):
    true = truth(name)
    with et_perfetto.load(*recorded(name), target="x86-avx2", app="python") as trace:
        for row, run in zip(trace.report("scheduling"), true["runs"], strict=True):
            assert abs(row.start - run["start"]) < 600_000
            assert abs(row.running_time - run["running_time"]) < 0.03 * run["running_time"] + 300_000
            assert row.running_time + row.runnable_time + row.sleeping_time == row.duration == run["duration"]
            assert (row.threads, row.mean_frequency) == (true["threads"], None)
            assert row.displaced_by == (true["disturbed_by"] if row.run in true["disturbed_runs"] else None)
        memory = {row.kind: row for row in trace.report("process_memory")}
        assert memory["anon"].growth_bytes == true["anon_rss_growth_bytes"]
        assert memory["anon"].predicted_bytes == pytest.approx(trace.overview().ram.peak_bytes, abs=300_000)
        assert list(causes(trace)) == ["displaced"] and true["disturbed_by"] in causes(trace)["displaced"]
        assert "Displaced by com.example.photos" in trace.summary()


def test_the_layer_that_was_displaced_ran_no_longer_than_usual():
    with et_perfetto.load(*recorded("classifier"), runs=4) as trace:
        slowest = trace.report("layer_time")[0]
    [usual] = [row for row in report("layer_time", *recorded("classifier")) if row.layer == slowest.layer]
    assert slowest.time_per_run > 4 * MS and slowest.running_time == pytest.approx(usual.running_time, abs=300_000)


def phone(place, *, workers=(), frequency=lambda run: 2_800_000):
    """Cores 0 and 1 are slow, and 2 and 3 fast. `place` gives the core of each run's calling thread."""
    built = with_sections(RUNS)
    built.process(APP, "app", {501 + number: f"worker-{number}" for number in range(len(workers))} | {510: "Render"})
    for cpu in range(4):
        built.frequency(cpu, RUNS[0][0] - 9 * MS, 1_800_000 if cpu < 2 else 2_800_000)
        # The trace processor makes nothing of a core's first switch in the compact form.
        built.turn(cpu, 510, RUNS[0][0] - 9 * MS + cpu * 1000, RUNS[0][0] - 9 * MS + cpu * 1000 + 500)
    for run, (start, end) in enumerate(RUNS):
        built.turn(place(run), APP, start - 50_000, end + 50_000)
        for number, cpu in enumerate(workers):
            built.turn(cpu, 501 + number, start + 9_000, end)
        for cpu in (2, 3):
            built.frequency(cpu, start - MS, frequency(run))
    return built


def test_a_healthy_phone_has_no_finding_and_a_drawing_thread_is_no_worker():
    built = phone(lambda run: 2, workers=[3])
    for time in range(RUNS[0][0], RUNS[-1][1], 2 * MS):
        built.turn(0, 510, time, time + MS)
    with et_perfetto.load(PROGRAM, DUMP, built.encoded(compact=True)) as trace:
        assert set(pick(trace.report("scheduling"), "threads", "cpus", "mean_frequency")) == {(2, "2,3", 2_800_000)}
        assert not causes(trace) and not trace.report("process_memory")


def test_a_move_to_the_slow_cores_is_no_fall_in_frequency():
    with et_perfetto.load(PROGRAM, DUMP, phone(lambda run: 2 if run < 8 else 1).encoded()) as trace:
        assert causes(trace) == {"slow_cores": "The calling thread ran on the slow cores (0,1) in 6 of 14 runs"}


def test_the_traces_own_capacities_name_the_slow_cores():
    built = phone(lambda run: 3)
    built.packet(cpu_info={"cpus": [{"capacity": capacity} for capacity in (1024, 1024, 1024, 300)]})
    with et_perfetto.load(PROGRAM, DUMP, built.encoded()) as trace:
        assert "slow cores (3)" in causes(trace)["slow_cores"]


def test_a_frequency_that_fell():
    built = phone(lambda run: 2, frequency=lambda run: 2_800_000 if run < 7 else 1_400_000)
    built.frequency(2, sum(RUNS[1]) // 2, 2_600_000)
    with et_perfetto.load(PROGRAM, DUMP, built.encoded()) as trace:
        assert trace.report("scheduling")[1].mean_frequency == pytest.approx(2_700_000, abs=10)
        assert causes(trace) == {
            "frequency_fell": "The frequency fell from 2.80 to 1.40 GHz in 7 of 14 runs, first in run 7"
        }


def test_more_threads_than_fast_cores():
    with et_perfetto.load(PROGRAM, DUMP, phone(lambda run: 2, workers=[3, 0, 1]).encoded()) as trace:
        assert list(causes(trace)) == ["too_many_threads"]
        assert causes(trace)["too_many_threads"].startswith("4 threads worked, but there are only 2 fast cores")


def test_only_the_process_on_the_awaited_core_displaced_a_worker():
    built = phone(lambda run: 2)
    built.process(APP, "app", {501: "inference"})
    built.process(80, "com.example.sync", {80: "sync"})
    built.process(90, "bystander", {90: "bystander"})
    built.turn(0, 90, RUNS[0][0], RUNS[-1][1])
    for start, end in RUNS:
        built.turn(3, 501, start, start + MS, then=RUNNABLE)
        built.turn(3, 80, start + MS, start + 3 * MS)
        built.turn(3, 501, start + 3 * MS, end)
    rows = report("scheduling", PROGRAM, DUMP, built.encoded())
    assert set(pick(rows, "runnable_time", "displaced_by")) == {(0, "com.example.sync")}


def test_the_run_that_is_drawn_is_one_that_the_trace_covers():
    with et_perfetto.load(PROGRAM, DUMP, with_sections(RUNS[-4:]).encoded()) as trace:
        [marker] = trace.query("SELECT ts FROM slice WHERE category = 'et_run_peak'")
    assert marker.ts > RUNS[-4][0]


def test_what_the_trace_does_not_cover_is_unknown():
    built = with_sections(RUNS[4:9])
    for start, end in RUNS[4:9]:
        built.turn(0, APP, start - 50_000, end + 50_000)
        built.packet(timestamp=end, process_stats={"processes": [{"pid": APP, "rss_anon_kb": 1000}]})
    with et_perfetto.load(DUMP, built.encoded()) as trace:
        assert [row.run for row in trace.report("scheduling") if row.running_time is not None] == [4, 5, 6, 7, 8]
        assert len(trace.report("scheduling")) == len(RUNS)
        assert [tuple(dict(row).values()) for row in trace.report("process_memory")] == [
            ("anon", None, 1_024_000, None, None)
        ]
