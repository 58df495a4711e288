"""Output formats, exit statuses, and that nothing is lost."""

import contextlib
import csv
import io
import json
import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from builders import single, tensor
from support import COMMAND, DUMP, HOSTILE, PTE, RECORD, assert_refused, cli, pick

import et_perfetto


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    values = [tensor(0, 16, name=HOSTILE), tensor(16, 16, name="=1+1"), tensor(32, 16), tensor(48, 16)]
    path = tmp_path_factory.mktemp("hostile") / "model.pte"
    path.write_bytes(single(values, [(HOSTILE, [0, 1, 2], 3)], arenas=[64], inputs=[2], name=HOSTILE))
    return path


def test_json_and_csv_are_whole_and_exact(example):
    expected = [dict(row) for row in example.report("tensors")]
    assert json.loads(cli("report", "tensors", RECORD, PTE, "--format", "json", "--limit", "2").stdout) == expected
    rows = list(csv.DictReader(io.StringIO(cli("report", "tensors", PTE, "--format", "csv").stdout)))
    assert [int(row["size_bytes"]) for row in rows] == pick(expected, "size_bytes")
    result = cli("query", "SELECT 9007199254740993 AS n, x'00ff' AS n, 1e999 AS big", PTE, "--format", "json")
    assert json.loads(result.stdout) == [{"n": 9007199254740993, "n_2": "00ff", "big": "inf"}]


def test_a_shortened_table_ends_with_a_remainder_and_a_total(example):
    sizes = pick(example.report("tensors"), "size_bytes")
    *_, rest, total = example.report("tensors").format(limit=3).splitlines()
    assert rest.split() == [f"({len(sizes) - 3}", "more)", f"{sum(sizes[3:]):,}"]
    assert total.split() == ["(total)", f"{sum(sizes):,}"]


def test_rows_in_python(example):
    rows = example.report("peak_usage")
    assert rows[0].planned_bytes == rows[0]["planned_bytes"] == rows.to_pandas().planned_bytes[0]
    assert example.query("SELECT 9007199254740993 AS n UNION ALL SELECT NULL").to_pandas().n[0] == 9007199254740993
    assert (
        "<td" in rows._repr_html_()
        and example.svg()._repr_html_().startswith("<svg")
        and "<iframe" in example._repr_html_()
    )


def test_notes_go_to_stderr():
    result = cli("report", "runs", DUMP, "--format", "json")
    assert len(json.loads(result.stdout)) == 10 and "nanoseconds" in result.stderr


def test_show_sql_needs_nothing_but_the_trace(example):
    for name in pick(et_perfetto.reports(), "name"):
        sql = example.report_sql(name)
        with et_perfetto.load(example) as fresh:
            result = fresh.processor.query(sql)
            # Perfetto's own modules are in every engine.
            assert "INCLUDE PERFETTO MODULE executorch" not in sql
            assert [vars(row) for row in result] == [dict(row) for row in example.report(name)]
    assert cli("report", "peak_usage", "--show-sql").stdout == example.report_sql("peak_usage")


def test_a_sql_error_shows_its_position():
    result = cli("query", "SELECT name,\n  sise_bytes FROM et_tensors", PTE)
    assert result.returncode == 2
    assert result.stderr.splitlines() == [
        "et-perfetto: SQL error at line 2, column 3: no such column: sise_bytes",
        "    sise_bytes FROM et_tensors",
        "    ^",
    ]


def test_usage_errors():
    assert_refused(cli("report", "peak_usag", PTE), "Did you mean peak_usage")
    assert_refused(cli("report", "tensors", PTE, "-p", "x=1"), "no parameter x")
    assert_refused(cli("summary", PTE, "--method", "decode"), "Choose from: forward")
    assert_refused(cli("summary"), "INPUT")
    assert_refused(cli("report", "tensors"), "no input")


def test_names_stay_text(hostile):
    for arguments in (
        ["summary"],
        ["report", "tensors"],
        ["report", "tensors", "--format", "csv"],
        ["check", "--budget", "1=1"],
    ):
        result = cli(*arguments, hostile)
        assert "onerror" in result.stdout and "\x1b" not in result.stdout + result.stderr
    with et_perfetto.load(hostile, method=HOSTILE) as trace:
        rows = trace.report("tensors")
        assert pick(rows, "name")[:2] == [HOSTILE, "=1+1"] and ",'=1+1," in rows.format("csv")
        assert "<img" not in rows.format("markdown") + rows._repr_html_() + trace.html()
        assert pick(trace.report("lineage", tensor=HOSTILE), "relation") == ["feeds"]
        assert "<img src=x" in "".join(ElementTree.fromstring(trace.svg()).itertext())


@pytest.mark.parametrize("columns", [40, 80])
def test_the_summary_fits_narrow_and_ascii_terminals(columns):
    result = cli("summary", PTE.parent, env={"COLUMNS": str(columns), "PYTHONIOENCODING": "ascii"})
    assert max(map(len, result.stdout.splitlines())) <= columns
    assert "###" in result.stdout and "\\u" not in result.stdout and "median" in result.stdout


def test_the_default_output_is_beside_the_input(tmp_path):
    shutil.copy(PTE, tmp_path / "my model.PTE")
    assert "my model.pftrace" in cli("convert", DUMP, tmp_path / "my model.PTE").stderr
    assert cli("html", tmp_path / "my model.pftrace").returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my model.PTE", "my model.html", "my model.pftrace"]


def test_a_full_disk_keeps_the_earlier_output(tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "out").write_text("earlier")
    result = cli(
        "convert",
        PTE,
        "-o",
        tmp_path / "out",
        "--force",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)),
    )
    assert_refused(result, "cannot write")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output():
    with open("/dev/full", "w") as full:
        result = cli("reports", stdout=full)
    assert result.returncode == 2 and result.stderr.count("\n") == 1


def test_a_closed_pipe_is_silent():
    process = subprocess.Popen(
        [*COMMAND, "query", "SELECT * FROM args", PTE], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_progress_shows_on_a_terminal_only():
    pty = pytest.importorskip("pty")
    controller, terminal = pty.openpty()
    assert cli("report", "headroom", PTE, stderr=terminal, env={"TERM": "xterm"}).returncode == 0
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(controller, "rb", buffering=0) as screen:
        while chunk := screen.read(4096):
            shown += chunk
    assert b"Repacking" in shown and "Repacking" not in cli("report", "headroom", PTE).stderr


def test_the_leaner_trace_behind_report_gives_the_same_rows(example):
    with et_perfetto.load(PTE, DUMP, RECORD, reports_only=True) as lean:
        for name in pick(et_perfetto.reports(), "name"):
            assert list(lean.report(name)) == list(example.report(name))
    assert json.loads(cli("query", "SELECT count() > 0 AS any FROM flow", PTE, "--format", "json").stdout) == [
        {"any": 1}
    ]
