"""Choosing runs, and what diff makes of a first run."""

import exports
import pytest
import torch
from builders import dump, event, plan, program, tensor
from support import DUMP, PTE, RECORD, XNNPACK, assert_refused, cli, pick, report, trace_bytes

import et_perfetto


def timed(manager, *durations):
    """The program with a dump of whole runs that last this long."""
    starts = range(10**6, 10**9, 10**6)
    return [manager, dump(*([event("Method::execute", s, s + d)] for s, d in zip(starts, durations, strict=False)))]


@pytest.mark.parametrize(
    ("runs", "chosen"),
    [
        (0, [0]),
        ("6-", [6, 7, 8, 9]),
        (" 3-4, 0,3", [0, 3, 4]),
        (range(1, 3), [1, 2]),
        (range(0, 5, 2), [0, 2, 4]),
        ((4, 2), [2, 4]),
    ],
)
def test_runs_keep_their_numbers_and_figures(example, runs, chosen):
    every = example.report("runs")
    with et_perfetto.load(example, runs=runs) as trace:
        assert list(trace.report("runs")) == [every[run] for run in chosen]
        assert any("selected runs" in note for note in trace.notes)


@pytest.mark.parametrize("inputs", [(PTE, DUMP, RECORD), (XNNPACK,)], ids=["kernels", "delegated"])
def test_every_time_report_of_two_halves_adds_up(tmp_path, inputs):
    finished = trace_bytes(tmp_path, *inputs)
    with (
        et_perfetto.load(finished) as whole,
        et_perfetto.load(*inputs, runs=0) as first,
        et_perfetto.load(finished, runs="1-") as later,
    ):
        for name in ("op_time", "instruction_time", "module_time", "source_time", "time_split", "backend_events"):
            column = next(each for each in whole.report(name).columns if each.startswith("total"))
            sums = [sum(filter(None, pick(trace.report(name), column))) for trace in (whole, first, later)]
            assert sums[0] == sums[1] + sums[2], name
        assert pick(later.query("SELECT DISTINCT run FROM et_calls"), "run") == pick(later.report("runs"), "run")
        assert "selected runs: 1-" in later.html() and later.summary() != whole.summary()
        pasted, answer = later.report_sql("op_time"), list(later.report("op_time"))
    with et_perfetto.load(finished) as elsewhere:
        assert list(elsewhere.query(pasted)) == answer


@pytest.mark.parametrize("runs", ["", "-1", -1, "3-1", "a", "0,,1", [], range(0), True, 1.5, b"0", 2**70, {0: 1}])
def test_a_selection_that_makes_no_sense_is_refused(runs):
    with pytest.raises(et_perfetto.InputError, match="Give run numbers"):
        et_perfetto.load(PTE, DUMP, runs=runs)


@pytest.mark.parametrize(
    ("runs", "missing"),
    [(10, "run 10"), ("0,10-", "run in 10-"), ("2-12", "run 12"), (range(10**12), "run 999999999999")],
)
def test_a_run_that_does_not_exist_is_refused(runs, missing):
    with pytest.raises(et_perfetto.InputError, match=f"no {missing}. Choose from 0-9"):
        et_perfetto.load(PTE, DUMP, runs=runs)


def test_a_selection_is_never_dropped_silently(tmp_path):
    output = tmp_path / "trace.pftrace"
    assert_refused(cli("summary", PTE, "--runs", "0"), "no runs", "ETDump")
    assert_refused(cli("convert", PTE, DUMP, "--runs", "0", "-o", output), "every run")
    assert_refused(cli("report", "runs", "--show-sql", "--runs", "0"), "needs the input")
    with et_perfetto.load(PTE, DUMP, runs="1-") as trace:
        assert pick(report("runs", trace), "run") == list(range(1, 10))
        for refused in (
            lambda: trace.save(output),
            lambda: trace.open(browser=False, timeout=0),
            lambda: et_perfetto.convert(trace, output=output),
            lambda: et_perfetto.load(trace, runs=0),
        ):
            with pytest.raises(et_perfetto.InputError, match="runs"):
                refused()
    assert not output.exists()


@pytest.mark.parametrize("names", ["", "a,,b", [], [1], 3, b"a"])
def test_run_methods_must_be_names(names):
    with pytest.raises(et_perfetto.InputError, match="run_methods"):
        et_perfetto.load(PTE, DUMP, run_methods=names)


def linear(**options):
    shapes = options.pop("dynamic_shapes", None)
    exported = torch.export.export(torch.nn.Linear(4, 4), (torch.rand(3, 4),), dynamic_shapes=shapes)
    return exports.lower(exported, **options)


@pytest.mark.parametrize(
    "export",
    [
        lambda: exports.manager("decoder"),
        lambda: linear(dynamic_shapes=({0: torch.export.Dim("tokens", max=8)},)),
        lambda: linear(constant_methods={"get_max_seq_len": 8}),
    ],
    ids=["state", "dynamic input", "language model"],
)
def test_a_slower_prefill_fails(export):
    model = export().buffer
    verdict = et_perfetto.diff(timed(model, 1000, 100), timed(model, 5000, 100), time_threshold="10%")
    assert pick(verdict, "section", "old", "new", "status") == [("first run time", 1000, 5000, "FAIL")]


def test_only_a_first_run_that_may_be_a_prefill_gets_its_own_operators(example, tmp_path):
    calls = [("forward", exports.case("decoder")[1])] * 2
    with et_perfetto.load(*exports.record_run(exports.manager("decoder"), calls, tmp_path)) as trace:
        assert "in the first run, which may be a prefill" in trace.summary()
    assert "prefill" not in example.summary()


def test_a_slower_warm_up_fails_only_when_it_is_selected():
    old, new = timed(PTE, 1000, 100, 100), timed(PTE, 5000, 100, 100)
    verdict = et_perfetto.diff(old, new, time_threshold="10%")
    assert pick(verdict, "section", "change", "status") == [("first run time", 4000, None)]
    assert "--runs 0" in verdict.notes[-1]
    first = et_perfetto.diff(old, new, time_threshold="10%", runs=0)
    assert pick(first, "section", "change", "status") == [("run time", 4000, "FAIL")]
    with et_perfetto.load(old) as loaded:
        assert len(et_perfetto.diff(loaded, new, time_threshold="10%", runs="1-")) == 0
        assert not et_perfetto.diff(loaded, timed(PTE, 1000, 200), time_threshold="10%", runs="1-").passed
    assert "ran once on the new side" in et_perfetto.diff(old, timed(PTE, 1000)).notes[-1]


def test_a_time_gate_that_compares_no_method_is_refused():
    def named(name):
        values = [tensor(0, 16), tensor(16, 16)]
        return timed(program(plan(values, [("aten::sin", [0], 1)], arenas=[32], name=name)), 100)

    with pytest.raises(et_perfetto.InputError, match="No method ran on both sides"):
        et_perfetto.diff(named("before"), named("after"), time_threshold="10%")
