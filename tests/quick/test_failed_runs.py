"""The serial log of a run that failed. The two stored logs are of the real 32-bit runtime, release 1.5."""

import pytest
from support import ROOT, SAMPLES, pick, report

import et_perfetto

FOLDER = SAMPLES / "firmware"
AUDIO, NPU = FOLDER / "nodelegate_audio.pte", ROOT / "examples" / "ethos_u" / "final.pte"
ARM, ZEPHYR = ((FOLDER / name).read_text() for name in ("pool_too_small.log", "zephyr_input.log"))
OLDER = {"executorch": "1.5"}
LOADED = "I Setup Method allocator pool. Size: 90000 bytes.\nI Method 'forward' loaded.\n"
REFUSED = "E Memory allocation failed: {}B requested (adjusted for alignment), {}B available\n"
FAILED = "F Execution of method forward failed with status {}\n"


def failures(program, log, **options):
    return [row for row in report("findings", program, log.encode(), **options) if row.rule == "failed_run"]


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda log: log.replace("\n", "\r\n"),
        lambda log: log.replace("\n", "\x1b[0m\n[00:01.234] "),
        lambda log: log * 2,
    ],
    ids=["plain", "crlf", "colours and times", "two boots"],
)
def test_a_method_pool_that_is_too_small(saved):
    [row] = failures(AUDIO, saved(ARM), assume=OLDER)
    assert row.is_fault and row.size_bytes == 34_488
    assert "method pool of 33,000 B ran out" in row.finding and "720 B for the runtime's structures" in row.finding
    assert row.advice.endswith("#define ET_ARM_BAREMETAL_METHOD_ALLOCATOR_POOL_SIZE 34488")


def test_zephyrs_copy_of_the_input():
    # The log shows the pool filled up to the copy. The other sample also takes a pointer for the input.
    needed = 36_864 - 2_392 + 8_192 + 4
    line = f"CONFIG_EXECUTORCH_METHOD_ALLOCATOR_POOL_SIZE={needed}"
    [row] = failures(AUDIO, ZEPHYR, assume=OLDER)
    assert "8,192 B for the input's copy" in row.finding and row.advice == f"It needs {needed:,} B. Set {line}"
    assert line in et_perfetto.summary(AUDIO, ZEPHYR.encode(), assume=OLDER)
    for app, size in (("arm-runner", 34_488), ("zephyr", needed)):
        method_pool, temp_pool = report("pools", AUDIO, app=app, assume=OLDER)
        assert (method_pool.size_bytes, method_pool.kconfig) == (size, line)
        assert temp_pool.kconfig == f"CONFIG_EXECUTORCH_TEMP_ALLOCATOR_POOL_SIZE={temp_pool.size_bytes}"
        assert (method_pool.definition == line) == (app == "zephyr")


@pytest.mark.parametrize("request_line", [REFUSED.format(16_160, 2_048), REFUSED.format("zu", "zu")])
def test_the_temp_pool_of_an_npu(request_line):
    log = LOADED + request_line + "E Failed to allocate scratch buffer of zu bytes from temp_allocator\n"
    [row] = failures(NPU, log + FAILED.format("0x21"))
    assert "temp pool ran out" in row.finding and row.advice.endswith("SCRATCH_TEMP_ALLOCATOR_POOL_SIZE 16160")


def test_a_build_that_takes_more_than_predicted_is_not_told_a_size_that_failed():
    log = LOADED + REFUSED.format(70_000, 50_000) + "E Could not allocate memory etdump base64 encoding size 70000\n"
    [row] = failures(AUDIO, log)
    assert "the ETDump" in row.finding and "at least 110,000 B" in row.advice


def test_another_failure_is_not_blamed_on_a_pool():
    [row] = failures(AUDIO, REFUSED.format(308, 0) + "I Loading of method forward failed with status 0x14\n")
    assert "status 0x14 while loading" in row.finding and "POOL" not in row.advice


def test_a_refusal_that_the_run_survived_and_an_earlier_boot_are_no_failure():
    good = (
        "I PTE Model data loaded. Size: 19216 bytes.\n"
        + REFUSED.format(308, 0)
        + "I method_allocator_used: 34488 / 9\n"
    )
    assert not failures(AUDIO, good) and not failures(AUDIO, ARM + good)
    assert failures(AUDIO, good + ARM)
    assert not any(pick(report("runner_log", AUDIO, (good + ARM).encode()), "measured_bytes"))


def test_the_log_of_another_program_is_not_used():
    rows = report("findings", NPU, ARM.encode())
    assert "failed_run" not in pick(rows, "rule") and "a program of 19,216 bytes" in " ".join(rows.notes)
