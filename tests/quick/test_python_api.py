"""Verdicts, the spellings of arguments, and that the command line needs nothing private."""

import ast
import csv
import dataclasses
import io
import json
import warnings
from functools import partial
from importlib.util import resolve_name

import numpy as np
import pytest
from support import DUMP, PTE, ROOT, assert_refused, cli, pick, trace_bytes

import et_perfetto
from et_perfetto import resources
from et_perfetto.cli import commands
from et_perfetto.pipeline import options

UNSOUND = ROOT / "tests/samples/inputs/cond_twice.pte"


def test_a_verdict_is_true_exactly_when_it_passed(example):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        unchanged, failed = et_perfetto.diff(example, example, threshold=0), example.check({1: 1})
        assert example.check() and unchanged and len(unchanged) == 0
        assert not failed and not failed.passed and pick(failed.failures, "check") == ["arena 1"]


def test_raise_if_failed_lists_the_failures(example):
    example.check({1: "1MB"}).raise_if_failed()
    with pytest.raises(AssertionError, match=r"(?s)^2 failures:.*arena 1.*over 1 B.*file") as raised:
        example.check({1: 1, "workspace": 1, "file": 1}).raise_if_failed()
    assert isinstance(raised.value, et_perfetto.CheckError) and isinstance(raised.value, et_perfetto.Error)
    assert "workspace" not in str(raised.value)
    with pytest.raises(et_perfetto.CheckError, match="mem_id 1"):
        et_perfetto.diff(UNSOUND, PTE, threshold=0).raise_if_failed()


def test_a_trace_is_an_input_inside_a_list(example):
    assert len(et_perfetto.diff([example], ([example],))) == 0


def test_a_fault_is_explained_as_its_conflict_is():
    with et_perfetto.load(UNSOUND) as trace:
        explanations = {f"{row.effect}. {row.remedy}" for row in trace.query("SELECT effect, remedy FROM et_conflicts")}
        assert trace.report("findings")[0].advice in explanations


@pytest.mark.parametrize(
    ("name", "spelling", "meaning"),
    [
        ("tensor_runs", "none", []),
        ("tensor_runs", "0, 3", [0, 3]),
        ("tensor_runs", 3, [3]),
        ("tensor_runs", np.array([0, 3]), [0, 3]),
        ("tensor_runs", "all", range(10)),
        ("arena_names", {"1": "DTCM"}, {1: "DTCM"}),
        ("tick_rate", "400MHz", 400e6),
    ],
)
def test_spellings_of_one_option(tmp_path, name, spelling, meaning):
    assert trace_bytes(tmp_path, PTE, DUMP, **{name: spelling}) == trace_bytes(tmp_path, PTE, DUMP, **{name: meaning})


BAD_OPTIONS = {
    "method": [1, ["forward"]],
    "debug_info": ["false"],
    "time_unit": ["hours", 1, ["ns"]],
    "tick_rate": ["fast", 0, -1.0, float("nan"), [1], True],
    "tensor_runs": ["some", "", "0,,1", [1.5], [-1], [None], 1.5, True, b"0", {0: 1}, [99]],
    "arena_names": ["1=DTCM", ["1=DTCM"], {"one": "DTCM"}, {1: None}, {2**70: "DTCM"}, {9: "DTCM"}],
    "output": [1, b"out", "a\0b"],
    "on_note": ["print"],
}


@pytest.mark.parametrize("name", BAD_OPTIONS)
def test_bad_options_are_input_errors(tmp_path, name):
    for value in BAD_OPTIONS[name]:
        with pytest.raises(et_perfetto.InputError):
            et_perfetto.convert(PTE, DUMP, **{"output": tmp_path / "out", name: value})
    assert not list(tmp_path.iterdir())


def test_bad_arguments_are_input_errors(example):
    rows = example.report("tensors")
    for attempt in (
        lambda: et_perfetto.load(PTE, trace_processor=1),
        lambda: et_perfetto.diff(example, example, threshold=[1]),
        lambda: et_perfetto.diff(example, example, time_threshold=10),
        lambda: et_perfetto.diff(example, None),
        lambda: et_perfetto.reports(1),
        lambda: et_perfetto.trace_handler(None),
        lambda: et_perfetto.generate_memory_trace(PTE, None),
        lambda: example.report(None),
        lambda: example.report("lineage", tensor=["relu"]),
        lambda: example.query(None),
        lambda: example.summary("xml"),
        lambda: example.summary(width="wide"),
        lambda: example.check("1=512KiB"),
        lambda: example.check({1: None}),
        lambda: example.html(title=1),
        lambda: example.svg(colour_by=["kind"]),
        lambda: example.save(None),
        lambda: example.open(browser=False, port="any"),
        lambda: example.open(browser=False, timeout=None),
        lambda: example.open(browser=False, ui_url=1),
        lambda: rows.format(None),
        lambda: rows.format(limit=-1),
    ):
        with pytest.raises(et_perfetto.InputError):
            attempt()
    assert rows.format("MARKDOWN", limit="3") == rows.format("markdown", limit=3)
    assert example.summary("JSON") == example.summary("json")


@pytest.mark.parametrize(
    ("call", "keyword", "meant"),
    [
        (partial(et_perfetto.convert, PTE), "ouput", "output"),
        (partial(et_perfetto.load, PTE), "arena_name", "arena_names"),
        (partial(et_perfetto.report, "runs", PTE), "traget", "target"),
        (partial(et_perfetto.diff, PTE, PTE), "treshold", "threshold"),
    ],
)
def test_a_misspelt_keyword_gets_a_suggestion(call, keyword, meant):
    with pytest.raises(et_perfetto.InputError, match=f"no keyword '{keyword}'. Did you mean {meant}"):
        call(**{keyword: None})
    with pytest.raises(et_perfetto.InputError, match=f"no keyword 'only'. Choose from: .*{meant}"):
        call(only=None)


def test_every_option_is_typed_documented_and_has_a_flag():
    keywords = set(options.Keywords.__annotations__)
    assert keywords == {field.name for field in dataclasses.fields(options.Options)} - {"parts", "usual_arena_names"}
    assert options.parse(dict.fromkeys(keywords)) == options.Options()
    assert keywords <= {flag.name for flag in commands.query.params}
    assert all(f"| `{name}` |" in (ROOT / "docs/python.md").read_text("utf-8") for name in keywords)


def test_a_command_offers_only_what_affects_it():
    assert_refused(cli("summary", PTE, "--source-text"), "No such option")
    assert_refused(cli("check", PTE, "--tensor-runs", "all"), "No such option")
    assert_refused(cli("diff", PTE, PTE, "--arena-name", "1=SRAM"), "No such option")


def test_diff_has_the_options_of_load():
    models = [ROOT / "examples" / folder / "classifier.pte" for folder in ("xnnpack", "xnnpack_int8")]
    chosen = {"target": "x86-avx2", "assume": {"loader": "mmap"}}
    [row] = [row for row in et_perfetto.diff(*models, **chosen) if (row.section, row.item) == ("ram", "total")]
    totals = [et_perfetto.report("provision", model, **chosen)[0].size_bytes for model in models]
    assert [row.old, row.new] == totals and row.old != et_perfetto.report("provision", models[0])[0].size_bytes


def test_rows_of_gates_and_of_optimize_are_typed_mappings(example, tmp_path):
    manual = (ROOT / "docs/python.md").read_text("utf-8")
    for row_type, rows in (
        (et_perfetto.CheckRow, example.check()),
        (et_perfetto.CheckRow, example.check({"partitions": 1}).failures),
        (et_perfetto.DiffRow, et_perfetto.diff(UNSOUND, example)),
        (et_perfetto.OptimizeRow, et_perfetto.optimize(PTE, output=tmp_path / "small.pte")),
    ):
        assert type(rows[0]) is row_type and dict(rows[0]) == dataclasses.asdict(rows[0])
        assert f"| `{row_type.__name__}` | {', '.join(f'`{column}`' for column in rows.columns)} |" in manual
        assert list(map(dict, rows)) == json.loads(rows.format("json"))


def test_a_row_lists_its_columns(example):
    [row] = example.query("SELECT 1 AS self, 2 AS keys, 3 AS size_bytes")
    assert {"self", "size_bytes"} <= set(dir(row)) and dict(row) == {"self": 1, "keys": 2, "size_bytes": 3}


def test_truth_values_are_booleans(example):
    runs = example.report("runs")
    assert runs[0].first_run is True and runs[1].first_run is False and runs.to_pandas().first_run.dtype == bool
    assert json.loads(runs.format("json"))[0]["first_run"] is True
    assert next(csv.DictReader(io.StringIO(runs.format("csv"))))["first_run"] == "1"
    for report in et_perfetto.reports():
        meanings = et_perfetto.reports(report.name)[0]["columns"]
        for row in example.report(report.name):
            for column in (column for column in row if row[column] is not None):
                is_truth = meanings[column].startswith(("0 if ", "1 if ", "1 for ", "Whether "))
                assert isinstance(row[column], bool) == is_truth, (report.name, column)


def test_rows_carry_the_notes_of_their_trace(example):
    [note] = example.notes
    answers = (example.report("runs")[:1], example.query("SELECT 1"), example.check({1: 1}).failures)
    assert all(rows.notes == [note] for rows in answers) and et_perfetto.diff(example, example).notes.count(note) == 1
    assert cli("check", PTE, DUMP, "--budget", "ram=1GB").stderr.count(note) == 1


def test_a_workspaces_rows_say_what_they_are_predicted_for():
    for model, is_predicted in ((ROOT / "examples/xnnpack/classifier.pte", True), (PTE, False)):
        notes = et_perfetto.report("peak_by_source", model).notes
        assert any("predicted for android on arm64" in note for note in notes) == is_predicted


def test_the_command_line_refuses_the_same_values():
    assert_refused(cli("query", "SELECT 1", PTE, DUMP, "--tensor-runs", "some"), "like 0,5, or all, or none")
    assert_refused(cli("summary", PTE, "--arena-name", "one=DTCM"), "like 1=DTCM")


def test_convert_to_standard_output_with_its_notes(tmp_path, capsysbinary):
    notes = []
    et_perfetto.convert(DUMP, output="-", on_note=notes.append)
    assert capsysbinary.readouterr().out == trace_bytes(tmp_path, DUMP)
    assert "nanoseconds" in notes[0]


def test_a_trace_for_reports_only_is_never_written(tmp_path):
    with et_perfetto.load(PTE, reports_only=True) as lean, et_perfetto.load(lean) as again:
        for attempt in (lean.save, again.save, lambda path: et_perfetto.convert(lean, output=path)):
            with pytest.raises(et_perfetto.InputError, match="reports_only"):
                attempt(tmp_path / "out")
        assert lean.default_path(".html") == PTE.with_suffix(".html")


def test_one_report_is_described_in_every_format():
    [described] = json.loads(cli("reports", "lineage", "--format", "json").stdout)
    assert described == dict(et_perfetto.reports("lineage")[0])
    assert list(described["parameters"]) == ["tensor", "version"]
    [row] = csv.DictReader(io.StringIO(cli("reports", "lineage", "--format", "csv").stdout))
    assert row["help"] == described["help"] and json.loads(row["parameters"]) == described["parameters"]
    header, _, line = cli("reports", "lineage", "--format", "markdown").stdout.splitlines()
    assert header.startswith("| name |") and line.startswith("| lineage |")
    assert cli("reports", "lineage").stdout.startswith(described["help"] + "\n--param tensor=...  ")


def test_the_command_line_uses_only_public_names():
    public = {f"{package}.{name}" for package in ("et_perfetto", "et_perfetto.api") for name in et_perfetto.__all__}
    allowed = ("cli", "atomic", "errors", "progress", "quantities", "text", "units")
    modules = tuple(f"et_perfetto.{name}." for name in allowed)
    for path in ROOT.glob("et_perfetto/cli/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            used = []
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), "et_perfetto.cli")
                used = [f"{base}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Import):
                used = [alias.name for alias in node.names]
            elif isinstance(node, ast.Attribute):
                assert not node.attr.startswith("_"), (path.name, node.attr)
                used = [f"et_perfetto.api.{node.attr}"] if ast.unparse(node.value) == "api" else []
            for name in (name for name in used if name.startswith("et_perfetto.")):
                assert name in (*public, "et_perfetto.api") or f"{name}.".startswith(modules), (path.name, name)


def test_every_private_query_is_explained_and_used():
    code = "".join(path.read_text("utf-8") for path in ROOT.glob("et_perfetto/**/*.py"))
    for path in resources.SQL_QUERIES.glob("*.sql"):
        assert path.read_text("utf-8").startswith("-- ") and f'"{path.stem}"' in code, path.name
