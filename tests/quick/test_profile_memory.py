"""What explains a profile's peak: lines, frees, the cache, devices, and the summary of them."""

import json
import pickle

import pytest
from kineto_events import memory, op, python, saved, span
from snapshots import (
    BACKWARD,
    HELPER,
    MIB,
    NATIVE,
    PACKAGED_MODEL,
    RARE_FORMS,
    TORCH,
    USER,
    block,
    entry,
    frames,
    segment,
    snapshot,
)
from support import pick, report

import et_perfetto


# Also a seed for the fuzzer.
def test_rare_forms_together():
    rows = report("tensors", pickle.dumps(RARE_FORMS))
    assert sorted(pick(rows, "first_step", "last_step", "source")) == [
        (0, 3, "net.py:12"),
        (1, 1, "MmBackward0"),
        (3, 3, None),
    ]


def test_the_source_of_each_kind_of_stack():
    stacks = [
        (NATIVE, None),
        ([BACKWARD, *NATIVE], "MmBackward0"),
        ([*NATIVE, BACKWARD, TORCH, USER], "net.py:12"),
        ([TORCH, HELPER, ("/usr/lib/python3.11/copy.py", 5, "deepcopy"), USER], "net.py:12"),
        ([("C:\\v\\Lib\\site-packages\\einops\\a.py", 2, "f"), USER], "net.py:12"),
        ([("/tmp/torchinductor_u/ab/cab.py", 40, "call"), USER], "net.py:12"),
        ([TORCH, HELPER, PACKAGED_MODEL, USER], "transformers/llama.py:80"),
        ([TORCH, HELPER, ("/usr/lib/python3.11/threading.py", 9, "run")], "einops/_backends.py:2"),
        ([TORCH, ("./train", 3, "<module>")], "train:3"),
    ]
    history = [entry("alloc", MIB * n, frames=frames(*stack)) for n, (stack, _) in enumerate(stacks)]
    assert pick(report("tensors", snapshot(*history)), "source") == [source for _, source in stacks]


def test_the_line_of_an_operator_in_a_saved_trace():
    calls = [python(name, n, 50 - 2 * n) for n, name in enumerate(["net.py(3): main", "einops/einops.py(9): reduce"])]
    stack = {"Call stack": "/v/site-packages/torch/nn/conv.py(4): forward;old.py(7): forward;old.py(30): <module>"}
    events = [*calls, op("aten::sum", 10, 5), span("Operator", "aten::conv2d", 60, 5, args=stack)]
    assert pick(report("instructions", saved(*events)), "source") == ["net.py:3", "old.py:7"]
    assert pick(report("instructions", saved(*events), debug_info=False), "source") == [None, None]


@pytest.mark.parametrize("protocol", [0, 1, 4])
def test_a_list_of_segments_from_torch_2_0(protocol):
    history = [{"addr": 4096, "real_size": 1000, "frames": frames(USER)}]
    segments = [segment(MIB, block(1024, history=history), block(MIB - 1024, "inactive", history=history))]
    rows = report("peak_tensors", pickle.dumps(segments, protocol))
    assert pick(rows, "size_bytes", "source") == [(1000, "net.py:12")]


@pytest.mark.parametrize(
    ("actions", "last_state", "peak", "note"),
    [
        (["alloc", "free_requested"], "inactive", 1, None),
        (["alloc", "free_completed"], "inactive", 1, None),
        # The first block still waits for another stream.
        (["alloc", "free_requested"], "active_pending_free", 2, None),
        (["alloc"], "active_allocated", 3, "without frees"),
    ],
)
def test_skipped_actions(actions, last_state, peak, note):
    history = [entry(action, 4096 + MIB * n) for n in range(3) for action in actions]
    [usage] = report("peak_usage", snapshot(*history, segments=[segment(3 * MIB, block(MIB, last_state))]))
    assert usage.peak_live_bytes == peak * MIB
    assert note in usage.note if note else usage.note is None


@pytest.mark.parametrize(("live", "free", "is_cache"), [(1, 1, True), (55, 10, True), (55, 1, False), (95, 49, False)])
def test_a_failure_is_blamed_on_the_cache_or_on_what_is_live(live, free, is_cache):
    history = [
        entry("segment_free", 2**30, 20 * MIB),
        entry("segment_free", 2**31, 20 * MIB),
        {"action": "oom", "size": 50 * MIB, "device_free": free * MIB},
        entry("segment_alloc", 2**30, 30 * MIB),
    ]
    segments = [segment(100 * MIB, block(live * MIB)), segment(30 * MIB)]
    with et_perfetto.load(snapshot(*history, segments=segments)) as trace:
        assert pick(trace.report("out_of_memory"), "live_bytes", "reserved_bytes") == [(live * MIB, 100 * MIB)]
        [found] = trace.report("findings")
    assert f"with {live}% of the reserved memory live" in found.finding
    assert ("cache is the cause" in found.finding, "peak_tensors" not in found.advice) == (is_cache, is_cache)


def test_less_reserved_than_live_is_not_shown_as_a_figure():
    with et_perfetto.load(snapshot(entry("alloc"), entry("free_completed"), segments=[segment(512)])) as trace:
        assert "reserved" not in trace.summary() and "less reserved than live" in trace.notes[0]


def test_memory_events_with_a_duration_are_read():
    events = [{**memory(1, 100, Addr=1), "ph": "X", "dur": 900}, {**memory(2, -100, Addr=1), "ph": "X", "dur": 900}]
    assert pick(report("live_bytes", saved(*events)), "live_bytes") == [0, 100, 0]


def test_a_devices_number_does_not_depend_on_the_order_of_events():
    devices = [(12, 1), (0, -1), (12, 0), (13, 0), (1, 0), (19, 0), (99, 0)]
    expected = [("cpu", 0), ("cuda:0", 1), ("xpu:0", 12000), ("xpu:1", 12001), ("mps:0", 13000), ("mtia:0", 19000)]
    for ordered in (devices, devices[::-1]):
        events = [memory(ts, 8, **{"Device Type": kind, "Device Id": n}) for ts, (kind, n) in enumerate(ordered)]
        assert pick(report("peak_usage", saved(*events)), "arena", "mem_id") == [*expected, ("device99:0", 99000)]


@pytest.mark.parametrize("text", [b"[[], []]", b"[]"])
def test_an_empty_timeline(text):
    with pytest.raises(et_perfetto.InputError, match=r"empty.* when the wrong device was given"):
        et_perfetto.load(text)


def test_the_summary_puts_the_largest_device_first():
    events = [memory(1, 8, Addr=1, **{"Device Type": 0}), memory(2, MIB, Addr=1, **{"Total Reserved": 4 * MIB})]
    with et_perfetto.load(saved(*events)) as trace:
        first, second = trace.summary().split("\n\n")[:2]
        assert "cuda:0: allocation" in trace.summary()
    assert first.startswith("cuda:0") and "reserved  4,194,304 B" in first
    assert second.startswith("cpu") and "reserved" not in second


def test_the_summary_groups_the_peak_by_line():
    blocks = [block(MIB, frames=frames(USER))] * 3 + [block(MIB)]
    with et_perfetto.load(snapshot(segments=[segment(4 * MIB, *blocks)])) as trace:
        lines = [" ".join(line.split()) for line in trace.summary(unicode=False).splitlines()]
    assert lines[-2:] == [
        "3.00 MiB net.py:12 #########... 75% 3 allocations",
        "1.00 MiB (held before recording) ###......... 25% 1 allocation",
    ]


def test_the_summary_has_the_categories_at_the_peak():
    timeline = [[-1, 1, 1024, 0], [1000, 2, 3072, 4], [2000, 4, -3072, 4], [3000, 2, 2048, 5]]
    with et_perfetto.load(json.dumps(timeline).encode()) as trace:
        listed = trace.summary().split("By category")[1].splitlines()[1:]
    assert [line.split()[:3] for line in listed] == [["3.00", "KiB", "activation"], ["1.00", "KiB", "parameter"]]
