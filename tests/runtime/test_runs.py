"""Dumps that the real runtime recorded, against ExecuTorch's deserializer."""

import zipfile
from collections import Counter

import exports
import models
import numpy as np
import pytest
import torch
from executorch.devtools import Inspector
from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc
from support import DUMP, PTE, RECORD, pick, report, trace_bytes

import et_perfetto


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    def record(name, xnnpack=False, inputs=None):
        calls = [("forward", each) for each in inputs or [exports.case(name)[1]] * 4]
        return exports.record_run(exports.manager(name, xnnpack), calls, tmp_path_factory.mktemp(name))

    return record


def events(dump):
    blocks = deserialize_from_etdump_flatcc(dump.read_bytes()).run_data
    return [event.profile_event for block in blocks for event in block.events if event.profile_event]


def spans(dump, *names):
    return [(e.start_time, e.end_time - e.start_time) for e in events(dump) if e.name in names]


@pytest.mark.parametrize(("name", "xnnpack"), [("cnn", False), ("mlp", True), ("loop", False), ("decoder", False)])
def test_times_are_the_deserializers(recorded, name, xnnpack):
    pte, dump, record = recorded(name, xnnpack)
    with et_perfetto.load(record, dump, pte) as trace:
        operators = pick(trace.report("instructions"), "operator")
        durations = {}
        for event in (event for event in events(dump) if event.name in ("OPERATOR_CALL", "DELEGATE_CALL")):
            durations.setdefault(operators[event.instruction_id], []).append(event.end_time - event.start_time)
        expected = {
            operator: (len(times), sum(times), *np.percentile(times, [50, 90], method="inverted_cdf"))
            for operator, times in durations.items()
        }
        rows = trace.report("op_time")
        if xnnpack:
            calls, total, *_ = expected.pop("delegate:XnnpackBackend")
            split = [row for row in rows if row.kind != "kernel"]
            assert sum(pick(split, "total_time")) == total and "layer" in pick(split, "kind")
            assert [row.calls for row in split if row.kind == "delegate"] == [calls]
        kernels = [row for row in rows if row.kind == "kernel"]
        assert {row.operator: (row.calls, row.total_time, row.p50_time, row.p90_time) for row in kernels} == expected

        runs = trace.report("runs")
        assert pick(runs, "start", "duration") == spans(dump, "Method::execute")
        assert (
            pick(runs, "first_run", "load_time") == [(1, spans(dump, "Program::load_method")[0][1])] + [(0, None)] * 3
        )
        calls = spans(dump, "OPERATOR_CALL", "DELEGATE_CALL", "JF_CALL", "MOVE_CALL")
        assert pick(trace.query("SELECT ts, duration FROM et_calls ORDER BY ts"), "ts", "duration") == calls
        assert sum(pick(trace.report("time_split"), "total_time")) == sum(pick(runs, "duration"))
        for report_name, column in (
            ("module_time", "self_time"),
            ("source_time", "total_time"),
            ("slowest", "total_time"),
        ):
            assert sum(pick(trace.report(report_name), column)) == sum(duration for _, duration in calls)
        for report_name in ("peak_usage", "live_bytes"):
            assert list(trace.report(report_name)) == list(report(report_name, pte))
        sizes = ("size_bytes", "part")
        assert pick(trace.report("file_size"), *sizes) == pick(report("file_size", pte), *sizes)


def test_xnnpack_events_and_what_they_leave_unexplained(recorded):
    pte, dump, _ = recorded("mlp", xnnpack=True)
    expected = Counter()
    for event in (event for event in events(dump) if event.delegate_debug_id_str):
        expected[event.instruction_id, event.delegate_debug_id_str] += event.end_time - event.start_time
    rows = report("backend_events", pte, dump)
    assert {(row.step, row.name): row.total for row in rows if row.events} == dict(expected) != {}
    assert {row.placement for row in rows if row.events} == {"inferred"}
    assert sum(pick(rows, "total")) == sum(duration for _, duration in spans(dump, "DELEGATE_CALL"))


def test_counters_follow_the_arm_that_ran(recorded):
    pte, dump, _ = recorded("cond", inputs=[(torch.ones(8, 32),), (-torch.ones(8, 32),)])
    with et_perfetto.load(pte, dump, tensor_runs=[1]) as trace:
        peaks = trace.query(
            """SELECT max(c.value) AS counter, (SELECT max(live_bytes) FROM et_calls WHERE run = r.run) AS calls
            FROM et_runs AS r JOIN counter AS c ON c.ts >= r.ts AND c.ts < r.ts + r.duration
            JOIN track AS t ON t.id = c.track_id JOIN track AS parent ON parent.id = t.parent_id
            WHERE t.name = 'Arena 1: live bytes' AND parent.name = 'Measured time' GROUP BY r.run"""
        )
        drawn = pick(trace.query("SELECT name FROM slice WHERE category = 'et_run_tensor'"), "name")
    # The else arm peaks at tanh, with x, the arm's result, the cond's own slot and the output.
    assert pick(peaks, "counter", "calls") == [(10240, 10240), (4096, 4096)]
    assert any(name.startswith("cos") for name in drawn) and not any(name.startswith("repeat") for name in drawn)


def test_a_dump_alone_may_skip_an_arm(recorded):
    pte, dump, record = recorded("cond", inputs=[(-torch.ones(8, 32),)])
    expected = pick(report("instruction_time", pte, dump), "step", "total_time")
    for inputs in ([dump], [dump, record]):
        assert pick(report("instruction_time", *inputs), "step", "total_time") == expected


def test_a_loops_tensors_are_drawn_once_per_iteration(recorded):
    pte, dump, _ = recorded("loop")
    for choice, count in ((None, 8), ("all", 32), ([], 0)):
        with et_perfetto.load(pte, dump, tensor_runs=choice) as trace:
            assert (
                len(trace.query("SELECT 1 FROM slice WHERE category = 'et_run_tensor' AND name GLOB 'tanh *'")) == count
            )
    with pytest.raises(et_perfetto.InputError, match="no run 9"):
        et_perfetto.load(pte, dump, tensor_runs=[9])


def test_a_dump_alone_and_with_only_its_record(example):
    totals = sorted(pick(example.report("op_time"), "total_time"))
    with et_perfetto.load(DUMP) as trace:
        assert sorted(pick(trace.report("op_time"), "total_time")) == totals
        assert "nanoseconds are assumed" in trace.notes[0]
    columns = ("method", "step", "module", "source", "node")
    assert pick(report("instructions", DUMP, RECORD), *columns) == pick(example.report("instructions"), *columns)
    with pytest.raises(et_perfetto.InputError, match="no memory plan and no times"):
        et_perfetto.load(RECORD)


@pytest.mark.parametrize("name", ["cnn", "decoder", "vit"])
def test_a_record_says_what_the_live_program_does(recorded, name):
    pte, _, record = recorded(name)
    live = report("instructions", exports.manager(name))
    located = [
        (ours, theirs) for ours, theirs in zip(report("instructions", pte, record), live, strict=True) if ours.node
    ]
    assert len(located) >= len(live) - 4
    assert all((ours.module, ours.source) == (theirs.module, theirs.source) for ours, theirs in located)
    assert pick(report("state", pte, record), "name") == pick(report("state", exports.manager(name)), "name")


def test_the_module_track_nests(example):
    rows = example.query(
        """SELECT DISTINCT extract_arg(arg_set_id, 'et_module.path') AS path, name, depth FROM slice
        WHERE path GLOB 'up1*' ORDER BY path"""
    )
    assert pick(rows, "name", "depth")[:3] == [("up1", 0), ("block", 1), ("mix", 2)]


@pytest.mark.parametrize("xnnpack", [False, True])
def test_an_inspector_gives_what_its_files_do(recorded, xnnpack):
    pte, dump, record = recorded("mlp", xnnpack)
    inspector = Inspector(str(dump), etrecord=str(record))
    for name in ("runs", "op_time", "backend_events", "instructions"):
        assert list(report(name, inspector, pte)) == list(report(name, dump, pte, record))


def test_an_inspector_of_a_loop_says_what_it_dropped(recorded):
    pte, dump, _ = recorded("loop")
    with et_perfetto.load(Inspector(str(dump)), pte) as trace:
        assert "one iteration" in trace.notes[0]


def two_methods(folder, second):
    functions = {"forward": torch.sin, "other": second}
    exported = {name: torch.export.export(models.Function(each), models.matrix()) for name, each in functions.items()}
    calls = [(name, models.matrix()) for name in ("other", "forward", "other")]
    return exports.record_run(exports.lower(exported, record=True), calls, folder)


def test_runs_find_their_methods(tmp_path):
    pte, dump, record = two_methods(tmp_path, lambda x: x.sin().cos())
    assert pick(report("runs", pte, dump, record), "method", "first_run") == [
        ("other", 1),
        ("forward", 1),
        ("other", 0),
    ]
    assert pick(report("runs", dump, record), "method") == ["other", "forward", "other"]
    assert pick(report("runs", dump), "method") == ["(unknown)", "(unknown 2)", "(unknown)"]
    assert pick(report("runs", pte, dump, method="other"), "run") == [0, 2]


def test_look_alike_methods_need_a_choice(tmp_path):
    pte, dump, _ = two_methods(tmp_path, torch.sin)
    with pytest.raises(et_perfetto.InputError, match=r"forward, other equally.*--method"):
        et_perfetto.load(pte, dump)
    assert pick(report("runs", pte, dump, method="other"), "method") == ["other"] * 3


def test_files_that_do_not_belong_together_are_refused(recorded):
    _, dump, record = recorded("cnn")
    with pytest.raises(
        et_perfetto.InputError, match=r"model.etdp: run 0 does not match .*unet.pte: instruction 1 ran max_pool"
    ):
        et_perfetto.load(PTE, dump)
    with pytest.raises(
        et_perfetto.InputError, match=r"model.etrecord: it does not match .*instruction 1 is aten::convolution"
    ):
        et_perfetto.load(PTE, record)


def test_the_files_of_a_shorter_model_are_refused(tmp_path):
    def files(name, function):
        manager = exports.lower(torch.export.export(models.Function(function), models.matrix()), record=True)
        return exports.record_run(manager, [("forward", models.matrix())], tmp_path / name)

    (_, dump, record), (pte, _, _) = files("short", torch.sin), files("long", lambda x: x.sin().cos())
    for other in (dump, record):
        with pytest.raises(et_perfetto.InputError, match="instruction 1"):
            et_perfetto.load(pte, other)


def test_debug_information_is_optional_and_stored_once(example, tmp_path):
    bare = trace_bytes(tmp_path, PTE, DUMP, RECORD, debug_info=False)
    assert b"unet.py" not in bare and b"up1" not in bare
    for name in ("peak_usage", "op_time", "runs"):
        assert list(report(name, bare)) == list(example.report(name))
    assert list(report("file_size", bare)) == list(report("file_size", PTE))
    full = trace_bytes(tmp_path, PTE, DUMP, RECORD)
    stacks = pick(example.query("SELECT stack FROM et_stacks"), "stack")
    assert full.count(max(stacks, key=len).encode()) == 1
    with pytest.raises(et_perfetto.InputError, match="cannot be taken out"):
        et_perfetto.load(full, debug_info=False)


def test_a_records_pickles_are_never_opened(example, tmp_path):
    with zipfile.ZipFile(RECORD) as source, zipfile.ZipFile(tmp_path / "record", "w") as copy:
        for name in source.namelist():
            pickled = name.endswith(("state_dict", "constants", "inputs", "outputs"))
            copy.writestr(name, b"not a pickle" if pickled else source.read(name))
    assert list(report("instructions", PTE, tmp_path / "record")) == list(example.report("instructions"))
