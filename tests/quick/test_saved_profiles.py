"""Kineto JSON and CUDA snapshots, in the forms that need a GPU or an old PyTorch to record."""

import os
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kineto_events import memory, op, saved
from snapshots import SNAPSHOT
from support import pick, report

import et_perfetto
from et_perfetto.decoding import json_stream


def test_without_addresses_there_are_counters_only():
    with et_perfetto.load(saved(op("aten::mm", 10, 5), memory(11, 100), memory(12, 50), memory(20, -180))) as trace:
        [usage] = trace.report("peak_usage")
        # More was freed than allocated, so 30 bytes were held from the start.
        assert (usage.peak_live_bytes, usage.peak_operator) == (180, "aten::mm") and "no addresses" in usage.note
        assert not trace.report("tensors")
        assert pick(trace.report("peak_by_operator"), "size_bytes") == [180]


def test_a_cuda_total_shows_what_was_held_before():
    events = [
        memory(1, 100, Addr=1, **{"Total Allocated": 1100, "Total Reserved": 2000}),
        memory(2, -300, Addr=2, **{"Total Allocated": 800, "Total Reserved": 2000}),
        memory(3, -100, Addr=1),
        memory(4, 40, Addr=1),
    ]
    with et_perfetto.load(saved(*events)) as trace:
        assert pick(trace.report("live_bytes"), "live_bytes") == [1000, 1100, 800, 700, 740]
        assert pick(trace.report("reserved"), "arena", "peak_reserved_bytes") == [("cuda:0", 2000)]
        assert sorted(pick(trace.report("tensors"), "size_bytes")) == [40, 100, 300, 700]


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 30)), min_size=1, max_size=60))
def test_overlapping_slices_are_all_kept_unchanged(spans):
    with et_perfetto.load(saved(*(op(f"aten::op{n}", *span) for n, span in enumerate(spans)))) as trace:
        rows = trace.query("SELECT name, ts / 1000 AS ts, dur / 1000 AS dur FROM slice WHERE name GLOB 'aten::*'")
    assert sorted(pick(rows, "name", "ts", "dur")) == sorted((f"aten::op{n}", *span) for n, span in enumerate(spans))


def test_deep_nesting_is_kept():
    with et_perfetto.load(saved(*(op("aten::deep", n, 2000 - 2 * n) for n in range(700)))) as trace:
        assert pick(
            trace.query("SELECT dur / 1000 AS dur FROM slice WHERE name = 'aten::deep' ORDER BY ts"), "dur"
        ) == list(range(2000, 600, -2))


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_values_may_straddle_chunks(chunk, monkeypatch):
    data = saved(op("aten::é日本", 1234567.125, 1e3), memory(1234568, 123456, Addr=1)).replace(b"\\u00e9", "é".encode())
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    assert pick(report("peak_usage", data), "peak_live_bytes", "peak_operator") == [(123456, "aten::é日本")]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_snapshot(protocol):
    with et_perfetto.load(pickle.dumps(SNAPSHOT, protocol)) as trace:
        assert pick(trace.report("reserved"), "arena", "peak_live_bytes", "peak_reserved_bytes") == [
            ("cuda:1", 4200, 12288)
        ]
        assert pick(trace.report("peak_tensors"), "kind", "size_bytes", "source") == [
            ("allocation", 3000, "train.py:12"),
            ("preexisting", 1000, "train.py:12"),
            ("preexisting", 200, None),
        ]
        assert pick(trace.report("out_of_memory"), "requested_bytes", "device_free_bytes", "live_bytes") == [
            (10**9, 77, 4000)
        ]
        assert len(trace.query("SELECT * FROM et_stacks")) == 1


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_cannot_run_code(protocol, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(et_perfetto.InputError, match="could run code"):
        et_perfetto.load(pickle.dumps({"segments": [Payload()]}, protocol))
    assert not (tmp_path / "ran").exists()
