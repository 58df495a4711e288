"""Real training steps, against PyTorch's own memory analysis."""

import gzip
import json
import pickle
import sys

import jinja2
import models
import numpy as np
import pytest
import torch
from support import pick, report, trace_bytes
from training import ALL_FLAGS, train

import et_perfetto
from et_perfetto.model.profile import CATEGORIES


@pytest.fixture(scope="module")
def trained():
    profile = train(**ALL_FLAGS)
    with et_perfetto.load(profile) as trace:
        yield profile, trace


@pytest.mark.parametrize("model", [None, (models.EncoderLayer(16, 2), torch.randn(2, 8, 16))], ids=["cnn", "attention"])
def test_the_peak_and_categories_are_pytorchs(model, tmp_path):
    profile = train(model=model, **ALL_FLAGS)
    profile.export_memory_timeline(str(tmp_path / "timeline.raw.json.gz"), "cpu")
    raw = json.loads(gzip.decompress((tmp_path / "timeline.raw.json.gz").read_bytes()))
    changes = np.zeros((len(raw), len(CATEGORIES)), np.int64)
    for row, (_, _, size, category) in enumerate(raw):
        changes[row, category] = size
    series = changes.cumsum(0)
    expected = dict(zip(CATEGORIES, zip(series[series.sum(1).argmax()], series.max(0), strict=True), strict=True))
    for source in (profile, tmp_path / "timeline.raw.json.gz"):
        with et_perfetto.load(source) as trace:
            assert pick(trace.report("peak_usage"), "peak_live_bytes") == [series.sum(1).max()]
            assert {
                row.category: (row.bytes_at_peak, row.peak_bytes) for row in trace.report("category_peak")
            } == expected


def test_what_is_live_at_the_peak_adds_up_by_category(trained):
    _, trace = trained
    tensors = trace.report("peak_tensors")
    for row in trace.report("category_peak"):
        assert sum(tensor.size_bytes for tensor in tensors if tensor.category == row.category) == row.bytes_at_peak


def test_allocations_have_names_shapes_modules_and_lines(trained):
    _, trace = trained
    tensors = {row.name: row for row in trace.report("tensors")}
    weight, output = tensors["blocks.1.conv.weight"], next(t for t in tensors.values() if t.shape == "[4, 8, 16, 16]")
    assert (weight.kind, weight.category, weight.shape, weight.module) == (
        "preexisting",
        "parameter",
        "[8, 8, 3, 3]",
        "blocks.1.conv",
    )
    assert (output.operator, output.module, output.category) == ("aten::conv2d", "stem", "activation")
    assert output.source.rpartition(":")[0].endswith("models.py")
    assert tensors["stem.weight.exp_avg"].category == "optimizer_state"


def test_nested_calls_are_drawn_but_folded_into_their_operator(trained):
    profile, trace = trained
    times = {row.operator: row for row in trace.report("op_time")}
    assert "aten::convolution" not in times and trace.query("SELECT 1 FROM slice WHERE name = 'aten::convolution'")
    measured = [event.cpu_time_total for event in profile.events() if event.name == "aten::conv2d"]
    assert (times["aten::conv2d"].calls, times["aten::conv2d"].total_time / 1000) == (
        6,
        pytest.approx(sum(measured), abs=1),
    )
    assert {row.module for row in trace.report("instructions") if row.operator == "ConvolutionBackward0"} == {
        "stem",
        "blocks.0.conv",
        "blocks.1.conv",
    }


def test_in_place_operators_make_versions_and_flows_follow_them():
    x = torch.randn(64)
    with torch.profiler.profile(**ALL_FLAGS) as profile:
        y = x.sin()
        before = y.cos()
        y.add_(x)
        after = y.exp()
    del before, after
    with et_perfetto.load(profile) as trace:
        flows = trace.query(
            "SELECT a.name AS a, b.name AS b FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in"
        )
        assert set(pick(flows, "a", "b")) == {
            ("aten::sin", "aten::cos"),
            ("aten::sin", "aten::add_"),
            ("aten::add_", "aten::exp"),
        }
        lineage = pick(trace.report("lineage", tensor="exp"), "relation", "name", "version", "direct")
        assert sorted(lineage) == [
            ("came from", "preexisting_0", 0, 0),
            ("came from", "sin", 0, 0),
            ("came from", "sin", 1, 1),
        ]
        assert [row.name for row in trace.report("lineage", tensor="sin", version=1) if row.relation == "feeds"] == [
            "exp"
        ]


def test_lineage_of_a_plan(example):
    rows = example.report("lineage", tensor="aten_cat_default_1")
    assert sorted((row.relation, row.module) for row in rows if row.direct) == [
        ("came from", "down1"),
        ("came from", "up1.grow"),
        ("feeds", "up1.block.spatial"),
    ]
    assert len(rows) == len(example.report("tensors")) - 1


def test_a_leak_shows_after_each_step(tmp_path):
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=4)
    train(5, leak=True, schedule=schedule, on_trace_ready=et_perfetto.trace_handler(tmp_path / "traces"), **ALL_FLAGS)
    with et_perfetto.load(tmp_path / "traces/profile-0.pftrace") as trace:
        steps = trace.report("step_memory")
        assert pick(steps[1:], "period", "growth_bytes") == [(f"ProfilerStep#{n}", 4000) for n in (2, 3, 4)]
        for step in steps:
            assert sum(pick(trace.report("held_tensors", period=step.period), "size_bytes")) == step.held_bytes
        assert any("grows" in row.finding for row in trace.report("findings"))


def saved_peak(path):
    sizes = [
        e["args"]["Bytes"]
        for e in sorted(json.loads(path.read_text())["traceEvents"], key=lambda e: e.get("ts", 0))
        if e["name"] == "[memory]"
    ]
    return np.cumsum(sizes).max()


def test_with_only_profile_memory_it_says_what_is_missing(tmp_path):
    profile = train(profile_memory=True)
    profile.export_chrome_trace(str(tmp_path / "saved.json"))
    for source in (profile, tmp_path / "saved.json"):
        with et_perfetto.load(source) as trace:
            [usage] = trace.report("peak_usage")
            assert usage.peak_live_bytes == saved_peak(tmp_path / "saved.json") and "before profiling" in usage.note
            assert "record_shapes=True and with_stack=True" in trace.notes[0]
            assert sum(pick(trace.report("peak_tensors"), "size_bytes")) == usage.peak_live_bytes


def test_without_pytorchs_private_analysis(trained, monkeypatch):
    profile, full = trained
    monkeypatch.setitem(sys.modules, "torch.profiler._memory_profiler", None)
    with et_perfetto.load(profile) as trace:
        assert "analysis failed" in trace.notes[0]
        earlier = full.query("SELECT sum(size_bytes) AS size FROM et_tensors WHERE kind = 'preexisting'")[0].size
        assert trace.report("peak_usage")[0].peak_live_bytes == full.report("peak_usage")[0].peak_live_bytes - earlier


def test_a_profile_that_is_not_finished_or_has_no_memory():
    with torch.profiler.profile() as profile:
        torch.ones(3).sum()
        with pytest.raises(et_perfetto.InputError, match="no results yet"):
            et_perfetto.load(profile)
    with et_perfetto.load(profile) as trace:
        assert trace.report("op_time") and any("profile_memory=True" in note for note in trace.notes)


def test_a_name_that_is_not_utf_8_costs_nothing_else():
    with torch.profiler.profile(**ALL_FLAGS) as profile, torch.profiler.record_function(b"caf\xe9"):
        torch.ones(256)
    with et_perfetto.load(profile) as trace:
        assert trace.query("SELECT * FROM slice WHERE name = 'caf\ufffd'")
        assert pick(trace.report("tensors"), "size_bytes", "operator") == [(1024, "aten::ones")]


def test_no_debug_info(trained, tmp_path):
    profile, full = trained
    bare = trace_bytes(tmp_path, profile, debug_info=False)
    assert b"models.py" not in bare and b"blocks.1" not in bare
    for name in ("category_peak", "op_time"):
        assert list(report(name, bare)) == list(full.report(name))


def test_every_report_the_page_and_diff_take_a_profile(trained):
    _, trace = trained
    assert all(trace.report(each.name).columns for each in et_perfetto.reports())
    assert "stem.weight" in trace.html() and trace.summary().startswith("cpu")
    assert not trace.check({"cpu": "1KiB"}).passed
    assert "peak" in pick(et_perfetto.diff(trace, train(profile_memory=True)), "section")


def test_a_live_profile_passes_over_an_installed_library():
    template, tensor = jinja2.Template("{{ x.cumsum(0).shape }}"), torch.ones(3)
    with torch.profiler.profile(with_stack=True) as profile:
        template.render(x=tensor)
    sources = {row.source for row in report("instructions", profile) if row.operator == "aten::cumsum"}
    assert ["test_profiles.py" in source for source in sources] == [True]


def test_a_snapshot_that_pytorch_wrote():
    from torch.cuda._memory_viz import _profile_to_snapshot

    with torch.profiler.profile(profile_memory=True, record_shapes=True, with_stack=True) as profile:
        total = (torch.ones(1000) + torch.ones(1000)).sum()
    assert total == 2000
    snapshot = pickle.dumps(_profile_to_snapshot(profile))
    assert pick(report("peak_usage", snapshot), "peak_live_bytes") == pick(
        report("peak_usage", profile), "peak_live_bytes"
    )
