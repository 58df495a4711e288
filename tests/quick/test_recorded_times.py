"""Dumps of a busy machine, of a device that slowed down, and of a chat."""

import pytest
from support import CORPUS, DUMP, PTE, XNNPACK, assert_refused, cli, needs_corpus, pick, report

import et_perfetto
from et_perfetto.quantities import parse_duration

TIMES = CORPUS / "open" / "time"
AUDIO = CORPUS / "open" / "firmware" / "nodelegate_audio.pte"
CHAT = (CORPUS / "open" / "app" / "tiny_llm.pte", TIMES / "tiny_chat.etdp")


@pytest.mark.parametrize("inputs", [(PTE, DUMP), (XNNPACK,)], ids=["kernels", "delegated"])
def test_the_examples_are_steady(inputs):
    with et_perfetto.load(*inputs, reports_only=True) as trace:
        assert not trace.query("SELECT * FROM et_unsteady_runs")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("20ms", (20_000_000, "ns")),
        ("1.5 s", (1_500_000_000, "ns")),
        ("250us", (250_000, "ns")),
        ("4e5cycles", (400_000, "cycles")),
    ],
)
def test_a_time_is_read_with_its_unit(text, expected):
    assert parse_duration(text) == expected


@pytest.mark.parametrize("text", ["20", 20, "20MiB", "-1ms", "ms", "1,500ms"])
def test_a_time_without_one_reading_is_refused(text):
    with pytest.raises(et_perfetto.InputError):
        parse_duration(text)


def test_a_time_budget_gives_the_exit_status():
    statuses = [
        cli("check", *inputs, "--budget", f"time={time}").returncode
        for inputs, time in (((PTE, DUMP), "10s"), ((PTE, DUMP), "1us"), ((PTE,), "10s"))
    ]
    assert statuses == [0, 1, 2]


def test_phases_that_cannot_be_applied_are_refused(example):
    assert_refused(cli("summary", PTE, DUMP, "--prefill-runs", "0-99"), "no run 99")
    with pytest.raises(et_perfetto.InputError, match="other phases"):
        et_perfetto.load(example, prefill_runs=0)
    with pytest.raises(et_perfetto.InputError, match="each or folded"):
        example.report("module_time", blocks="yes")


@needs_corpus
def test_stalls_do_not_pick_the_slowest_layer():
    with et_perfetto.load(XNNPACK / "classifier.pte", TIMES / "stalled.etdp") as trace:
        assert pick(trace.report("layer_time"), "layer", "time_per_run")[0] == (7, 640_000)
        assert "busy machine" in trace.summary()
        assert not et_perfetto.diff(trace, trace, time_threshold="10%").passed


@needs_corpus
def test_a_device_that_slowed_down_is_told_from_a_steady_one():
    assert "From run 36 on, runs take 2.5 times as long" in et_perfetto.summary(AUDIO, TIMES / "throttled.etdp")
    assert "unsteady_runs" not in pick(report("findings", AUDIO, TIMES / "steady.etdp"), "rule")


@needs_corpus
@pytest.mark.parametrize("inputs", [CHAT, CHAT[1:]], ids=["with its program", "alone"])
def test_a_stalled_decode_is_no_prefill(inputs):
    with et_perfetto.load(*inputs) as trace:
        assert pick(trace.report("runs"), "phase") == ["prefill"] * 3 + ["decode"] * 8
        for phase in trace.overview().times:
            assert phase.operator_time < phase.median_time
        assert pick(trace.query("SELECT * FROM et_unsteady_runs"), "kind", "from_run") == [("stall", 8)]


@needs_corpus
def test_an_empty_delegate_id_is_none():
    assert pick(report("runs", TIMES / "id_empty_chain0.etdp"), "duration") == [5_000_000] * 3
