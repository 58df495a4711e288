"""Outputs that are open files, folders or loops, and standard streams that do not work."""

import os
import shutil
import subprocess
import sys

import pytest
from support import DUMP, PTE, ROOT, assert_refused, cli

import et_perfetto

SMALL = ROOT / "tests" / "samples" / "inputs" / "lists.pte"
pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's devices")


@pytest.mark.parametrize(("mode", "output"), [("ab", "/dev/stdout"), ("wb", "/dev/fd/1")])
def test_standard_output_by_name_keeps_what_it_held(mode, output, tmp_path):
    with open(tmp_path / "log", mode, buffering=0) as log:
        log.write(b"before\n")
        assert cli("html", SMALL, "-o", output, stdout=log).returncode == 0
        log.write(b"after\n")
    text = (tmp_path / "log").read_text().lower()
    assert text.startswith("before\n<!doctype html") and text.endswith("after\n") and "</html>" in text


def test_a_program_on_standard_output_comes_without_the_table():
    by_name, by_dash = (cli("optimize", SMALL, "-o", output, text=False) for output in ("/dev/stdout", "-"))
    assert by_name.stdout == by_dash.stdout and b"before_bytes" in by_name.stderr


@pytest.mark.parametrize("command", ["convert", "html", "optimize"])
def test_a_folder_or_a_loop_is_no_output(command, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert_refused(cli(command, SMALL, "-o", f"{tmp_path}/new/"), "names a folder")
    assert_refused(cli(command, SMALL, "-o", tmp_path / "loop"), "symbolic links")
    assert [path.is_symlink() for path in tmp_path.iterdir()] == [True]


def test_a_closed_standard_output_fails_only_what_prints(tmp_path):
    assert_refused(cli("check", SMALL, preexec_fn=lambda: os.close(1)), "cannot write the output")
    assert cli("convert", SMALL, "-o", tmp_path / "out", preexec_fn=lambda: os.closerange(0, 3)).returncode == 0
    assert (tmp_path / "out").read_bytes() == et_perfetto.convert(SMALL, output=tmp_path / "expected").read_bytes()


@pytest.mark.parametrize("missing", ["protos", "sql/queries"])
def test_a_file_missing_from_the_installation_is_named(missing, tmp_path):
    for folder in ("et_perfetto", "protos", "sql"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.rmtree(tmp_path / missing)
    result = cli("summary", SMALL, env={"PYTHONPATH": str(tmp_path)}, cwd=tmp_path)
    assert_refused(result, str(tmp_path / missing), "reinstall")


def test_a_standard_error_that_does_not_work_changes_no_verdict():
    passing = cli("check", SMALL, "--budget", "1=1MB", "--format", "csv", preexec_fn=lambda: os.close(2))
    assert passing.returncode == 0 and passing.stdout.startswith("status,")
    with open("/dev/full", "w") as full:
        assert cli("check", SMALL, "--budget", "1=1", stderr=full).returncode == 1
        assert cli("check", "absent.pte", stderr=full).returncode == 2


def test_sql_that_is_not_utf8(example):
    assert_refused(cli("query", os.fsdecode(b"SELECT 'gr\xf6\xdfe'"), DUMP), "not UTF-8")
    assert example.query("SELECT CAST(x'41ff' AS TEXT) AS text")[0].text.startswith("A")


def test_a_fault_of_ours_is_not_a_failed_check():
    script = "import et_perfetto.api as api, et_perfetto.cli.main as cli; del api.check; cli.main()"
    result = subprocess.run([sys.executable, "-c", script, "check", PTE], capture_output=True, text=True)
    assert result.returncode == 70 and result.stderr.count("\n") == 1 and "AttributeError" in result.stderr
