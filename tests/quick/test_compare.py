"""`compare` and `query_all`: their figures are those of each input alone."""

import csv
import io
import json
import shutil

import pytest
from support import DUMP, PTE, ROOT, assert_refused, cli, pick

import et_perfetto

FLOAT, INT8, NPU = (ROOT / "examples" / name for name in ("xnnpack", "xnnpack_int8", "ethos_u/final.pte"))
SAMPLES = ROOT / "tests/samples"


@pytest.fixture(scope="module")
def compared():
    return et_perfetto.compare(FLOAT, INT8, [PTE, DUMP])


def column(rows, name, section):
    return {row.method or row.item: row[name] for row in rows if row.section == section and row[name] is not None}


@pytest.mark.parametrize(("name", "inputs"), [("xnnpack", FLOAT), ("xnnpack_int8", INT8), ("unet", [PTE, DUMP])])
def test_a_column_has_the_figures_of_its_summary(compared, name, inputs):
    with et_perfetto.load(inputs, reports_only=True) as trace:
        summary = trace.overview()
    assert list(column(compared, name, "ram").values()) == [summary.ram.total_bytes, summary.ram.peak_bytes]
    parts = {part: size for part, size in column(compared, name, "ram part").items() if size}
    assert parts == {each.part: each.size_bytes for each in summary.ram.parts}
    assert column(compared, name, "flash") == {"total": summary.flash.total_bytes}
    assert column(compared, name, "macs") == {each.method: each.macs for each in summary.work}
    assert column(compared, name, "partitions") == {"forward": sum(each.partitions for each in summary.partitions)}
    assert column(compared, name, "run time") == {each.method: each.median_time for each in summary.times}


def test_the_last_column_shares_only_the_workspace_and_its_parts_add_up(compared):
    assert compared.columns[-4:] == ("xnnpack", "xnnpack_int8", "unet", "together")
    parts = [row for row in compared if row.section == "ram part"]
    for row in parts:
        combine = max if row.item == "delegate_workspace" else sum
        assert row.together == combine([row.xnnpack, row.xnnpack_int8, row.unet])
    assert compared[0].together == sum(pick(parts, "together")) < compared[1].together


def test_every_format_has_the_same_figures(compared):
    total = compared[0].together
    assert json.loads(compared.format("json"))[0]["together"] == total
    assert next(csv.DictReader(io.StringIO(compared.format("csv"))))["together"] == str(total)
    assert f"{total:,} |" in compared.format("markdown") and "Note: together is one app" in compared.format("markdown")
    assert compared.format().splitlines()[2].endswith(f" {total:,}")
    assert f'title="{total:,} bytes"' in compared.html() and compared.to_pandas()["together"][0] == total
    narrow = compared.format(width=60)
    assert max(map(len, narrow.splitlines())) <= 60 and f"{total:,}" in narrow


def test_variants_for_different_apps_are_not_added_up():
    rows = et_perfetto.compare(INT8, NPU)
    assert set(pick(rows, "together")) == {None} and "together" not in rows.format()
    assert any("different apps" in note for note in rows.notes)


def test_a_lower_bound_stays_one():
    rows = et_perfetto.compare({"known": PTE, "hidden": NPU}, app="android")
    assert rows[0].uncertain == "hidden, together" and rows.format().splitlines()[2].count(">=") == 2
    assert "at least" in rows.html() and any(note.startswith("hidden: Some figures") for note in rows.notes)


def test_older_traces_and_profiles_are_compared_as_far_as_they_go():
    rows = et_perfetto.compare({name: SAMPLES / f"{name}.pftrace.gz" for name in ("v1-timed", "v2-ram", "v2-profile")})
    assert column(rows, "v1-timed", "run time") and column(rows, "v2-ram", "ram") and column(rows, "v2-profile", "peak")
    assert not column(rows, "v2-profile", "ram") and set(pick(rows, "together")) == {None}


def test_names_tell_variants_apart_and_stay_text(tmp_path):
    paths = [tmp_path / "a/model.pte", tmp_path / "b/model.pte", tmp_path / "together.pte", tmp_path / "<b>|\x1b.pte"]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        shutil.copy(PTE, path)
    rows = et_perfetto.compare(*paths, PTE.read_bytes())
    assert rows.columns[5:] == ("a/model", "b/model", "together_2", "<b>|\x1b", "input_5", "together")
    assert "<b>" not in rows.html() + rows.format("markdown") and "\x1b" not in rows.format() + rows.format("csv")
    with pytest.raises(et_perfetto.OutputError):
        rows.html(paths[0], force=True)


def test_the_command_prints_or_writes_a_page(tmp_path):
    assert json.loads(cli("compare", PTE, INT8, "--format", "json").stdout)[0]["section"] == "ram"
    et_perfetto.compare(PTE, PTE).html(tmp_path / "page.html")
    assert cli("compare", PTE, INT8, "-o", tmp_path / "page.html").returncode == 0
    assert "xnnpack_int8" in (tmp_path / "page.html").read_text("utf-8")
    assert_refused(cli("compare", PTE), "two variants")


def test_one_query_over_many_inputs_is_one_table():
    sql = "SELECT layer, operator AS input FROM et_layers WHERE layer < 2"
    with et_perfetto.load(INT8) as trace:
        rows = et_perfetto.query_all(sql, PTE, FLOAT, trace)
        assert [tuple(row.values())[1:] for row in rows[2:]] == [tuple(row.values()) for row in trace.query(sql)]
    assert rows.columns == ("input", "layer", "input_2")
    assert pick(rows, "input") == ["xnnpack"] * 2 + ["classifier"] * 2
    targets = et_perfetto.query_all("SELECT target FROM et_assumptions", {"a": PTE, "b": INT8}, target="x86-avx2")
    assert pick(targets, "input", "target") == [("a", "x86-avx2"), ("b", "x86-avx2")]
    with pytest.raises(et_perfetto.InputError, match=r"missing\.pte"):
        et_perfetto.query_all(sql, PTE, "missing.pte")
