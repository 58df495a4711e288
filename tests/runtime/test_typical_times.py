"""Medians, their spread, unsteady runs, and the gates that rest on them, on dumps of known times."""

import random
import statistics

import dump_times
import exports
import numpy as np
import pytest
from builders import dump, event, timed_runs
from executorch.devtools.etdump import schema_flatcc
from support import pick, report

import et_perfetto
from et_perfetto.analysis.runs import clocks, first_runs, timeline
from et_perfetto.sources.executorch import etdump

USUAL = [400, 900, 200, 700, 300, 500]


def noisy(count, scale=1.0, noise=0.01, seed=0):
    chance = random.Random(seed)
    return [[round(time * scale * chance.uniform(1 - noise, 1 + noise)) for time in USUAL] for _ in range(count)]


def stalled(runs, *places):
    for run, step in places:
        runs[run][step] += 20_000
    return runs


def unsteady(runs):
    with et_perfetto.load(timed_runs(runs)) as trace:
        found = list(trace.query("SELECT * FROM et_unsteady_runs"))
        assert pick(found, "description") == [
            row.finding for row in trace.report("findings") if row.rule == "unsteady_runs"
        ]
        return pick(found, "kind", "from_run", "runs")


@pytest.mark.parametrize("count", [3, 6, 11])
def test_each_call_has_numpys_median_and_quartiles_and_its_whole_total(count):
    runs = stalled(noisy(count, noise=0.3), (0, 1), (2, 4))
    times = 1000 * np.array(runs)
    lower, middle, upper = np.percentile(times[1:], (25, 50, 75), axis=0)
    rows = report("instruction_time", timed_runs(runs))
    assert pick(rows, "time_per_run", "spread_time") == list(zip(middle, upper - lower, strict=True))
    assert pick(rows, "first_run_time", "total_time") == list(zip(times[0], times.sum(axis=0), strict=True))


def test_a_stall_in_every_run_is_blamed_on_no_call_and_not_on_the_gaps():
    runs = stalled([list(USUAL) for _ in range(6)], *((run, run) for run in range(6)))
    with et_perfetto.load(timed_runs(runs)) as trace:
        assert pick(trace.report("slowest"), "step") == [1, 3, 5, 0, 4, 2]
        assert pick(trace.report("time_split"), "part", "time_per_run") == [
            ("portable", 3_000_000),
            ("between instructions", 0),
        ]
        assert "Without stalls, a run takes 3.00 ms" in " ".join(trace.summary().split())


def test_all_turns_of_a_loop_count_in_a_run():
    def run(start, turns):
        calls = [event("OPERATOR_CALL", start + 100 * at, start + 100 * at + 100, 0) for at in range(turns)]
        return [*calls, event("Method::execute", start, start + 100 * turns)]

    rows = report("op_time", dump(*(run(1000 * number, 3) for number in range(4))))
    assert pick(rows, "calls_per_run", "time_per_run", "p50_time") == [(3, 300, 100)]


def test_a_branch_counts_only_where_most_runs_take_it(tmp_path):
    [matrix] = exports.case("cond")[1]
    calls = [("forward", (sign * matrix.abs(),)) for sign in (1, 1, -1, 1, 1, -1)]
    with et_perfetto.load(*dump_times.record_run(exports.manager("cond"), calls, tmp_path)) as trace:
        rows = trace.report("instruction_time")
        assert {(row.skipped_runs, row.time_per_run > 0) for row in rows} == {(None, True), (2, True), (3, False)}
        assert all(row.total_time > 0 for row in rows) and "as in a branch" in trace.summary()


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        *((noisy(30, noise=0.15, seed=seed), []) for seed in range(3)),
        (stalled(noisy(20), (0, 1)), []),
        (stalled(noisy(3), (2, 1)), [("stall", 2, 1)]),
        (stalled(noisy(20), (4, 1), (15, 3)), [("stall", 4, 2)]),
        (noisy(9) + noisy(1, 6) + noisy(9), [("stall", 9, 1)]),
        (noisy(12) + noisy(9, 1.5), [("drift", 12, 9)]),
        (noisy(12) + noisy(9, 4), [("drift", 12, 9)]),
        (noisy(6, 2) + noisy(20), [("drift", 6, 20)]),
        ((noisy(2) + noisy(1, 2)) * 7, [("groups", 2, 7)]),
    ],
)
def test_unsteady_runs_are_named(runs, expected):
    assert unsteady(runs) == expected


def test_the_drawn_run_is_typical_call_by_call():
    # Run 2 has the median duration, but only because its slow call makes up for its quick ones.
    runs = [USUAL, USUAL, [100, 100, 2610, 100, 50, 50], [time + 5 for time in USUAL]]
    runs += [*stalled([list(USUAL)], (0, 0)), [time - 5 for time in USUAL]]
    built = timeline.build(etdump.read(timed_runs(runs)), clocks.choose("ns", None)).timeline.runs
    first_runs.choose_drawn_runs(built, None)
    assert statistics.median(map(sum, runs[1:])) == sum(runs[2])
    assert [run.index for run in built if run.draw_tensors] == [1]


@pytest.mark.parametrize(
    ("new", "status"),
    [
        (noisy(20, 1.03, seed=1), None),
        (stalled(noisy(20, seed=1), (3, 0), (9, 2)), None),
        (stalled(noisy(5, seed=1), (3, 0)), None),
        (noisy(20, 1.2, seed=1), "FAIL"),
        ([run for scale in (1, 0.9, 1.3, 1.05, 1.4, 0.95) for run in noisy(1, scale)], "unknown"),
        (noisy(14) + noisy(6, 2.5), "unknown"),
        (stalled(noisy(5), (1, 0), (2, 1), (3, 2)), "unknown"),
    ],
)
def test_both_gates_pass_or_fail_only_beyond_the_spread(new, status):
    compared = et_perfetto.diff(timed_runs(noisy(20)), timed_runs(new), time_threshold="10%")
    assert [row.status for row in compared if row.status] == ([status] if status else [])
    checked = et_perfetto.check(timed_runs(new), budgets={"time": "3.3ms"})
    assert pick(checked, "status", "used_time") == [(status or "ok", 1000 * statistics.median(map(sum, new[1:])))]
    assert compared.passed == checked.passed == (status is None)
    if status == "unknown":
        assert "too wide to tell" in checked[0].detail and "too wide to tell" in compared.unknowns[0].detail


def test_a_budget_with_no_comparable_time_is_unknown():
    runs = timed_runs(noisy(5))
    unfinished = dump([event("Method::execute", 0, 100)], [event("OPERATOR_CALL", 200, 210, 0)])
    for verdict in (
        et_perfetto.check(runs, budgets={"time": "1s"}, time_unit="cycles"),
        et_perfetto.check(runs, budgets={"decode_time": "1s"}),
        et_perfetto.check(unfinished, budgets={"time": "1s"}, run_methods="forward"),
        et_perfetto.check(dump([event("Method::execute", 5, 5)]), budgets={"time": "1s"}),
    ):
        assert pick(verdict, "status") == ["unknown"]
    assert et_perfetto.check(runs, budgets={"time": "4e6cycles"}, time_unit="cycles")


def test_a_run_with_an_empty_delegate_id_is_a_run():
    run = schema_flatcc.ProfileEvent("Method::execute", 0, 0, -1, "", None, 1000, 6000)
    assert pick(report("runs", dump([schema_flatcc.Event(run, None, None)])), "duration") == [5000]
