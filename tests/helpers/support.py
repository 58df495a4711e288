"""What tests share that needs no torch."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import et_perfetto

ROOT = Path(__file__).resolve().parents[2]
PTE, DUMP, RECORD = (ROOT / "examples" / f"unet.{suffix}" for suffix in ("pte", "etdp", "etrecord"))
XNNPACK, SAMPLES = ROOT / "examples" / "xnnpack", ROOT / "tests" / "samples"
CORPUS = ROOT.parent / "shared" / "corpus"
COMMAND = [sys.executable, "-m", "et_perfetto"]
HOSTILE = "</script><img src=x onerror=alert(1)>\x1b[31m'; DROP TABLE x;--|é"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the reference corpus is not beside this checkout")


def hear_ctrl_c():
    """For `preexec_fn`. A shell's background job ignores Ctrl-C, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def stop_once(process, has_begun, ending):
    while not has_begun():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(ending)
    assert process.wait(120) == -ending


def cli(*arguments, env=None, text=True, **options):
    environment = {**os.environ, "PYTHONUTF8": "1", **(env or {})}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    return subprocess.run([*COMMAND, *map(str, arguments)], env=environment, text=text, **options)


def assert_refused(result, *phrases):
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    assert len([line for line in result.stderr.splitlines() if not line.startswith("Note: ")]) == 1, result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


def report(name, *inputs, **options):
    return et_perfetto.report(name, *inputs, **options)


def verdict(*inputs):
    """The worst status that `check` gives the plan: FAIL, warning or ok."""
    statuses = [row.status for row in et_perfetto.check(*inputs) if row.check == "plan"]
    return next(status for status in ("FAIL", "warning", "ok") if status in statuses)


def assert_same_summary_and_check(*inputs):
    """The functions load only parts of a trace, and the methods have all of it."""
    with et_perfetto.load(*inputs) as whole:
        assert et_perfetto.summary(*inputs, format="json") == whole.summary("json")
        budgets = {"ram": 1, "flash": 1, "workspace": 1, "file": 1}
        budgets |= dict.fromkeys(pick(whole.report("peak_usage"), "mem_id"), 1)
        assert list(et_perfetto.check(*inputs, budgets=budgets)) == list(whole.check(budgets))


def pick(rows, *columns):
    return [row[columns[0]] if len(columns) == 1 else tuple(row[column] for column in columns) for row in rows]


def trace_bytes(tmp_path, *inputs, **options):
    return et_perfetto.convert(*inputs, output=tmp_path / "converted.pftrace", **options).read_bytes()
