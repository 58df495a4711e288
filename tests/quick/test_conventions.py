"""Perfetto's own routes to our figures: trace summaries, batches, and the UI's extension servers."""

import json
import re
import shutil
from pathlib import Path

import pytest
from perfetto.common.exceptions import PerfettoException
from support import DUMP, PTE, ROOT, SAMPLES, XNNPACK, assert_refused, cli, pick, report, trace_bytes

import et_perfetto
from et_perfetto.query.engine.embedded import EmbeddedEngine
from et_perfetto.query.engine.wasm_host import WasmTransport

MANUAL = (ROOT / "docs/perfetto.md").read_text("utf-8")


def metrics(trace, **options):
    """By id, the value for each tuple of dimensions."""

    def plain(dimension):
        kind = dimension.WhichOneof("value_oneof")
        return None if kind == "null_value" else getattr(dimension, kind)

    summary = trace.processor.trace_summary([et_perfetto.summary_spec()], **options)
    return {
        bundle.specs[0].id: {tuple(map(plain, row.dimension)): row.values[0].double_value for row in bundle.row}
        for bundle in summary.metric_bundles
        if bundle.row
    }


def test_the_spec_gives_the_summarys_figures(classifier):
    found, overview = metrics(classifier), classifier.overview()
    assert found.pop("et_ram_bytes") == {("android", "arm64", "modelled"): overview.ram.total_bytes}
    assert found.pop("et_ram_peak_bytes") == {("android", "arm64", "modelled"): overview.ram.peak_bytes}
    assert sum(found.pop("et_ram_part_bytes").values()) == overview.ram.total_bytes
    [arena], [workspace] = classifier.report("peak_usage"), classifier.report("workspaces")
    [time] = classifier.query("SELECT time_per_run FROM et_method_time")
    assert found == {
        "et_flash_bytes": {("exact",): (XNNPACK / "classifier.pte").stat().st_size},
        "et_peak_live_bytes": {
            ("forward", "arena", 1): arena.peak_live_bytes,
            ("forward", "workspace", None): workspace.peak_live_bytes,
        },
        "et_macs": {("forward", "exact"): sum(pick(classifier.query("SELECT macs FROM et_compute"), "macs"))},
        "et_partitions": {("forward",): 1},
        "et_run_time": {("forward", None, "ns"): time.time_per_run},
    }


@pytest.mark.parametrize(
    ("source", "ids"),
    [(DUMP, {"et_run_time"}), (SAMPLES / "v1-profile.pftrace.gz", {"et_peak_live_bytes"})],
    ids=["dump", "profile"],
)
def test_what_a_trace_cannot_tell_has_no_row(source, ids):
    with et_perfetto.load(source) as trace:
        assert metrics(trace).keys() == ids


@pytest.mark.parametrize("name", re.findall(r'id: "(\w+)"', et_perfetto.summary_spec()))
def test_each_metric_stands_alone(name):
    with et_perfetto.load(XNNPACK) as trace:
        assert metrics(trace, metric_ids=[name]).keys() == {name}
    assert f"`{name}`" in MANUAL


def test_a_summary_takes_the_stock_clients_arguments(example):
    query = {"id": "one", "sql": {"sql": "SELECT 'a' AS key, 'b' AS value"}}
    encoded = example.processor.protos.TraceSummarySpec(query=[query]).SerializeToString()
    [about] = example.processor.trace_summary([encoded], metric_ids=[], metadata_query_id="one").metadata
    assert (about.key, about.value) == ("a", "b")
    with pytest.raises(PerfettoException, match="nonsense"):
        example.processor.trace_summary(["nonsense: 1"])
    assert example.report("peak_usage")


@pytest.mark.slow
def test_the_manuals_batch_over_a_fleet(shell, tmp_path, monkeypatch):
    monkeypatch.setattr("perfetto.trace_processor.platform.get_perfetto_prebuilt", lambda manifest: str(shell))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    [code] = re.findall(r"```py\n(.*?)```", MANUAL, re.DOTALL)
    exec(code, made := {})
    totals = dict(zip(made["table"]["_path"], made["table"]["size_bytes"], strict=True))
    assert len(totals) == 2
    for path, size in totals.items():
        assert [size] == [row.size_bytes for row in report("provision", path) if row.part == "ram_total"]


def test_the_extension_serves_our_tables(tmp_path):
    """It takes the steps of the UI's loader, with the same engine. The installed UI is too old to have that loader."""
    assert cli("ui-extension", tmp_path / "server").returncode == 0
    manifest = json.loads((tmp_path / "server/manifest").read_text())
    [module] = pick(manifest["modules"], "id")
    served = {
        name: json.loads(Path(tmp_path, "server/modules", module, name).read_text())[name]
        for name in pick(manifest["features"], "name")
    }
    names = pick(served["sql_modules"], "name") + pick(served["macros"], "id")
    assert all(name.startswith(f"{manifest['namespace']}.") for name in names)
    engine = EmbeddedEngine(WasmTransport())
    engine.load([trace_bytes(tmp_path, PTE)])
    engine.register_package(manifest["namespace"], dict(pick(served["sql_modules"], "name", "sql")))
    [macro] = served["macros"]
    # A user may run it twice.
    *_, shown = (engine.query(command["args"][0]) for command in 2 * macro["run"])
    assert 524288 in shown.cells and engine.query("SELECT count() FROM et_peak_tensors").cells == [3]


def test_the_extension_replaces_only_its_own_files(tmp_path):
    written = et_perfetto.ui_extension(tmp_path)
    assert et_perfetto.ui_extension(tmp_path) == written
    written[0].unlink()
    written[-1].write_text('{"macros": []}')
    assert_refused(cli("ui-extension", tmp_path), "macros", "--force")
    assert not written[0].exists()
    with pytest.raises(et_perfetto.OutputError, match="not a directory"):
        et_perfetto.ui_extension(written[-1])
    assert et_perfetto.ui_extension(tmp_path, force=True) == written and "Overview" in written[-1].read_text()
