"""Verdicts, the spellings of arguments, and that the command line needs nothing private."""

import ast
import csv
import io
import json
import warnings
from importlib.util import resolve_name

import numpy as np
import pytest
from support import DUMP, PTE, ROOT, assert_refused, cli, pick, trace_bytes

import et_perfetto
from et_perfetto import resources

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
        example.check({1: 1, "scratch": 1, "file": 1}).raise_if_failed()
    assert isinstance(raised.value, et_perfetto.CheckError) and isinstance(raised.value, et_perfetto.Error)
    assert "scratch" not in str(raised.value)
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
        ("tensor_runs", "all", range(5)),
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


def test_the_command_line_refuses_the_same_values():
    assert_refused(cli("summary", PTE, DUMP, "--tensor-runs", "some"), "like 0,5, or all, or none")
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
