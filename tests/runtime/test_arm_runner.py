"""The pools of Arm's runner, and its serial log."""

import base64
import contextlib
import dataclasses
import gzip
import json
import shutil

import builders
import pytest
from support import CORPUS, DUMP, PTE, needs_corpus

import et_perfetto
from et_perfetto.analysis.ram import allocators, runners
from et_perfetto.analysis.ram.runners import FAST_ARENA_POOL, FAST_SCRATCH_POOL, METHOD_POOL, TEMP_POOL
from et_perfetto.backends import registry
from et_perfetto.model.delegate_memory import Basis
from et_perfetto.model.program import TensorValue
from et_perfetto.sources.executorch import pte, runner_log
from et_perfetto.sources.opening import inputs
from et_perfetto.sources.opening.sniff import Kind

LINES = [
    "PTE Model data loaded. Size: 900 bytes.",
    "model_pte_program_size:     900 bytes.",
    "method_allocator_used:     356 / 4194304  free: 4193948 ( used: 0 % ) ",
    "method_allocator_planned:  100 bytes",
    "method_allocator_loaded:   240 bytes",
    "method_allocator_input:    16 bytes",
    "temp_allocator:            2097152",
]
FIGURES = {
    "model_pte_program_size": 900,
    "method_allocator_used": 356,
    "method_allocator_planned": 100,
    "method_allocator_loaded": 240,
    "method_allocator_input": 16,
}
LOG = "".join(f"I [executorch:arm_executor_runner.cpp:992 log_mem_status()] {line}\n" for line in LINES).encode()
LOG_WITH_DUMP = LOG + b'echo "%s" | base64 -d >etdump.bin\n' % base64.b64encode(DUMP.read_bytes())


# The release of the corpus's runner.
AS_MEASURED = dataclasses.replace(runners.ASSUMPTIONS, executorch=(1, 5))


def pools_of(program):
    registry.annotate(program)
    method = program.methods[0]
    backends = {name: backend for backend in registry.BACKENDS for name in backend.delegate_names}
    delegates = {
        step: backends[delegate.backend].predict_memory(delegate, program.bytes_at(delegate.blob), AS_MEASURED)
        for step, each in enumerate(method.instructions)
        if (delegate := each.delegate) and delegate.backend in backends
    }
    use = allocators.predict(method, delegates, False, AS_MEASURED)
    return {pool.setting: pool for pool in runners.pools(method, use, delegates, AS_MEASURED.executorch)}


def calling(*call, arenas=(32,), blob=b"blob"):
    plan = builders.plan([builders.tensor(0, 16), builders.tensor(16, 16)], [call], arenas=arenas, outputs=[1])
    return pte.read(builders.program(plan, blob=blob), debug_info=False)


def test_arenas_are_aligned_and_the_third_has_its_own_pool():
    found = pools_of(calling("aten::relu", [0], 1, arenas=[33, 0, 500, 3]))
    assert {macro: pool.size.size for macro, pool in found.items()} == {
        METHOD_POOL: 224,
        TEMP_POOL: 3 * 28,
        FAST_ARENA_POOL: 500,
    }
    assert {name: figure.size for name, figure in found[METHOD_POOL].parts.items()} == {
        "method_allocator_planned": 48 + 3,
        "method_allocator_loaded": 5 + 152,
        "method_allocator_input": 16,
        "method_allocator_used": 224,
    }


@pytest.mark.parametrize(("planned", "in_pool"), [(0, 4096), (100, 4096), (4096, 0)])
def test_scratch_that_is_planned_is_not_in_the_temp_pool(planned, in_pool):
    program = calling("delegate:EthosUBackend", 0, 1, arenas=[32 + planned], blob=builders.ethos_u_blob(4096))
    [method] = program.methods
    # The installed exporter cannot write it.
    method.tensors[method.value_count] = TensorValue("uint8", (planned,), planned, 1, 32)
    method.instructions[0].scratch = (method.value_count,)
    assert pools_of(program)[TEMP_POOL].size.size == in_pool


def test_an_unknown_backend_leaves_no_pool_exact():
    found = pools_of(calling("delegate:Mine", 0, 1))
    assert found[METHOD_POOL].size.basis == Basis.AT_LEAST
    assert found[TEMP_POOL].size == (None, Basis.UNKNOWN, "the temp memory of Mine is unknown")


@pytest.mark.parametrize(
    "form", ["{}\n", "\x1b[32m{}\x1b[0m\r\n", "[00:00:01.123,456] <inf> app: {}\r", "12:01 -> {} "]
)
def test_lines_are_found_behind_any_prefix(form):
    assert runner_log.read("".join(map(form.format, LINES))) == FIGURES


def test_the_last_boot_that_printed_figures_wins():
    assert runner_log.read(b"") == {}
    assert runner_log.read(LOG.replace(b"356", b"999") + LOG) == FIGURES
    assert runner_log.read(LOG + LINES[0].encode()) == FIGURES
    assert runner_log.read(LOG + b"method_allocator_used: 70 / 80") == {"method_allocator_used": 70}
    assert runner_log.read(f"{LINES[5]}\n{LINES[0]}\n{LINES[3]}") == {"method_allocator_planned": 100}


def test_a_number_that_was_cut_off_is_not_read():
    assert runner_log.read("method_allocator_used:     35") == {}


@pytest.mark.parametrize("filler", [b"method_allocator_used:", b" ", b"7", b"\x1b[1;"])
def test_a_long_line_of_junk_gives_no_figure(filler):
    assert runner_log.read(b"method_allocator_used:" + filler * 500_000) == {}


def opened(*given):
    with contextlib.ExitStack() as stack:
        found = inputs.open_all(given, stack)
        assert all(runner_log.read(each.data()) == FIGURES for each in found if each.kind == Kind.RUNNER_LOG)
        return [each.kind for each in found]


@pytest.mark.parametrize("wrap", [bytes, gzip.compress, lambda log: log.decode().encode("utf-16")])
def test_a_log_is_an_input_with_or_without_a_dump(wrap):
    assert opened(wrap(LOG)) == [Kind.RUNNER_LOG]
    assert opened(wrap(LOG_WITH_DUMP)) == [Kind.DUMP, Kind.RUNNER_LOG]


def test_a_log_is_found_in_a_folder(tmp_path):
    (tmp_path / "uart.txt").write_bytes(LOG)
    (tmp_path / "runner.cpp").write_text('ET_LOG(Info, "method_allocator_used:     %lu / %lu");')
    assert opened(tmp_path) == [Kind.RUNNER_LOG]
    et_perfetto.convert(PTE, output=tmp_path / "earlier.pftrace")
    assert opened(tmp_path) == [Kind.TRACE]
    shutil.copy(PTE, tmp_path / "model.pte")
    assert opened(tmp_path) == [Kind.PROGRAM, Kind.RUNNER_LOG]


@needs_corpus
def test_the_pools_equal_what_the_real_runner_used():
    truths = {path: json.loads(path.read_text()) for path in CORPUS.glob("mcu/*.truth.json")}
    truths = {path: truth for path, truth in truths.items() if "arm_runner_log" in truth}
    assert len(truths) == 8
    for path, truth in truths.items():
        found = pools_of(pte.read(path.with_suffix("").with_suffix(".pte").read_bytes(), debug_info=False))
        for name, figure in found[METHOD_POOL].parts.items():
            assert figure == (truth["arm_runner_log"][name], Basis.EXACT, None), (path.name, name)
        measured = truth["cortex_m55"]
        temp = max(measured["temp_bytes_for_lookups"], measured["temp_run_bytes"])
        assert found[TEMP_POOL].size == (temp, Basis.EXACT, None), path.name
        fast = max((each["raw"]["scratch_fast_size"] for each in truth.get("vela", ())), default=0)
        assert (found[FAST_SCRATCH_POOL].size.size if FAST_SCRATCH_POOL in found else 0) == fast, path.name


@needs_corpus
@pytest.mark.parametrize("name", ["ticks", "no_clock"])
def test_real_logs(name):
    truth = json.loads((CORPUS / "mcu/kws_u55_shared.truth.json").read_text())
    figures = runner_log.read((CORPUS / f"mcu/kws_u55_shared.{name}.log").read_bytes())
    assert figures == {**truth["arm_runner_log"], runner_log.PROGRAM_SIZE: truth["file_bytes"]}
