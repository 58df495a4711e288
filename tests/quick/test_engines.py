import _thread
import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig
from support import COMMAND, PTE, assert_refused, cli, hear_ctrl_c, pick, report

import et_perfetto
from et_perfetto.query.engine import wasm_host

# It starts by filling 600 MB, which shows from outside that it is running, however slow the machine is.
ENDLESS = (
    "WITH RECURSIVE n(i) AS (SELECT length(hex(zeroblob(200000000))) UNION ALL SELECT i + 1 FROM n) "
    "SELECT count() FROM n"
)
ENDLESS_BYTES = 500_000_000
EMBEDDED = {"ET_PERFETTO_TRACE_PROCESSOR": "embedded"}
needs_proc = pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs /proc")


@pytest.fixture
def embedded():
    with et_perfetto.load(PTE, trace_processor="embedded") as trace:
        yield trace


def test_the_default_engine_is_a_trace_processor_in_this_process(embedded):
    assert isinstance(embedded.processor, TraceProcessor) and embedded.processor.subprocess is None
    rows = embedded.processor.query("INCLUDE PERFETTO MODULE executorch.arenas; SELECT planned_bytes FROM et_arenas")
    assert [row.planned_bytes for row in rows] == pick(embedded.report("peak_usage"), "planned_bytes")


def test_we_read_cells_as_the_stock_client_does(embedded):
    sql = """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
        SELECT i - (1 << 62) AS whole, i / 3.0 AS part, nullif(i % 3, 0) AS sometimes, iif(i % 2, '', 'é' || i) AS text,
          x'00ff' AS blob, iif(i = 29000, CAST(x'41ff' AS TEXT), NULL) AS damaged
        FROM n"""
    assert list(map(dict, embedded.query(sql))) == list(map(vars, embedded.processor.query(sql)))


def test_a_report_imports_neither_the_stock_client_nor_pandas():
    script = "import sys, et_perfetto; et_perfetto.report('peak_usage', sys.argv[1], trace_processor='embedded'); "
    imported = subprocess.check_output([sys.executable, "-c", script + "print(*sys.modules)", PTE], text=True).split()
    assert "et_perfetto.query.session" in imported and not {"pandas", "perfetto.trace_processor"} & set(imported)


def test_a_native_shell_by_argument_flag_and_variable(shell, embedded):
    expected = [dict(row) for row in embedded.report("headroom")]
    with et_perfetto.load(PTE, trace_processor=shell) as trace:
        process = trace.processor.subprocess
        assert [dict(row) for row in trace.report("headroom")] == expected
    assert process.poll() is not None
    for flags, env in ((["--trace-processor", shell], {}), ([], {"ET_PERFETTO_TRACE_PROCESSOR": str(shell)})):
        assert json.loads(cli("report", "headroom", PTE, "--format", "json", *flags, env=env).stdout) == expected


@pytest.mark.parametrize("temporary", ["tmp", "me@work"])
def test_a_native_shell_loads_the_package_from_a_path_with_an_at_sign(temporary, shell, tmp_path, monkeypatch):
    installed = shutil.copytree(et_perfetto.sql_package_path(), tmp_path / "python@3.12" / "executorch")
    monkeypatch.setattr("et_perfetto.resources.SQL_PACKAGE", installed)
    (tmp_path / temporary).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / temporary))
    assert pick(report("peak_usage", PTE, trace_processor=shell), "planned_bytes") == [606_208]


def test_download_leaves_the_choice_to_the_stock_client(shell, monkeypatch):
    monkeypatch.setattr("perfetto.trace_processor.platform.get_perfetto_prebuilt", lambda manifest: str(shell))
    with et_perfetto.load(PTE, trace_processor="download") as trace:
        assert trace.processor.subprocess.args[0] == str(shell) and trace.report("peak_usage")


def test_the_package_works_in_a_stock_client(shell, tmp_path):
    path = et_perfetto.convert(PTE, output=tmp_path / "model.pftrace")
    config = TraceProcessorConfig(bin_path=str(shell), add_sql_packages=[str(et_perfetto.sql_package_path())])
    with TraceProcessor(trace=str(path), config=config) as processor:
        rows = processor.query("INCLUDE PERFETTO MODULE executorch.tensors; SELECT name FROM et_tensors")
        assert [row.name for row in rows] == pick(report("tensors", PTE), "name")


def test_a_shell_that_is_missing_or_fails(tmp_path):
    assert_refused(cli("summary", PTE, "--trace-processor", tmp_path / "absent"), "no such trace processor")
    assert_refused(cli("summary", PTE, "--trace-processor", PTE), "did not start")


def test_a_missing_engine_says_how_to_switch(tmp_path):
    (tmp_path / "viztracer.py").touch()
    assert_refused(
        cli("summary", PTE, env={**EMBEDDED, "PYTHONPATH": str(tmp_path)}), "not installed", "--trace-processor"
    )


def test_running_out_of_memory_says_how_to_switch(embedded, monkeypatch):
    monkeypatch.setattr(wasm_host, "HEAP_LIMIT", 128 << 20)
    with pytest.raises(et_perfetto.EngineError, match=r"memory.*--trace-processor"):
        embedded.query("SELECT length(randomblob(500000000))")


def test_a_trap_ends_cleanly(embedded):
    chain = ", ".join(f"t{n + 1} AS (SELECT * FROM t{n})" for n in range(900))
    with pytest.raises(et_perfetto.EngineError, match="crashed"):
        embedded.query(f"WITH t0 AS (SELECT 1), {chain} SELECT * FROM t900")
    with pytest.raises(et_perfetto.EngineError, match="Load the trace again"):
        embedded.report("peak_usage")
    assert report("peak_usage", PTE)


@pytest.mark.slow
def test_two_first_runs_at_once_and_then_a_corrupt_cache(tmp_path):
    def run(_=None):
        return cli("report", "peak_usage", PTE, env={**EMBEDDED, "ET_PERFETTO_CACHE_DIR": str(tmp_path)})

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(run, range(2))
    assert first.stdout == second.stdout != "" and first.stderr == second.stderr == ""
    [compiled] = tmp_path.iterdir()
    good = compiled.read_bytes()
    compiled.write_bytes(good[:100_000] + bytes(5_000_000) + good[5_100_000:])
    assert run().stdout == first.stdout and compiled.read_bytes() == good


@pytest.mark.slow
def test_a_cache_that_cannot_be_written():
    result = cli("report", "peak_usage", PTE, env={**EMBEDDED, "ET_PERFETTO_CACHE_DIR": str(PTE / "cache")})
    assert (result.returncode, result.stderr) == (0, "")


def resident_bytes(pid="self"):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@needs_proc
def test_ctrl_c_stops_a_query(embedded):
    process = subprocess.Popen(
        [*COMMAND, "query", ENDLESS, PTE],
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **EMBEDDED},
        preexec_fn=hear_ctrl_c,
    )
    try:
        while process.poll() is None and resident_bytes(process.pid) < ENDLESS_BYTES:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == "et-perfetto: interrupted.\n"
        assert process.returncode == 130
    finally:
        process.kill()


@needs_proc
def test_an_interrupt_that_wakes_no_wait_stops_a_query(embedded):
    """That is how Ctrl-C arrives on Windows before Python 3.14."""
    gc.collect()
    before, ended = resident_bytes(), threading.Event()

    def interrupt_once_it_runs():
        while resident_bytes() - before < ENDLESS_BYTES:
            if ended.wait(0.1):
                return
        _thread.interrupt_main()

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt_once_it_runs).start()
            embedded.query(ENDLESS)
    finally:
        ended.set()
        signal.signal(signal.SIGINT, earlier)


@pytest.mark.slow
@needs_proc
def test_two_hundred_traces_leak_nothing():
    def load(count):
        for number in range(count):
            trace = et_perfetto.load(PTE, trace_processor="embedded")
            trace.report("peak_usage")
            # Half are left for the collector.
            if number % 2:
                trace.close()
        del trace
        gc.collect()
        return resident_bytes(), len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

    before, after = load(10), load(200)
    assert after[0] - before[0] < 30 << 20
    assert after[1] <= before[1] and after[2] <= before[2] + 1


def test_an_input_that_is_refused_leaves_no_engine_starting():
    before = set(threading.enumerate())
    with pytest.raises(et_perfetto.InputError, match="damaged"):
        et_perfetto.load(PTE.read_bytes()[:2000])
    assert set(threading.enumerate()) <= before
