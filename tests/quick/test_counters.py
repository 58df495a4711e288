"""Of several samples at one time, the Perfetto UI draws the last and selects the first. So there is only one."""

import json
import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CORPUS, DUMP, PTE, RECORD, ROOT, SAMPLES, XNNPACK, needs_corpus, pick
from system_traces import recorded

import et_perfetto
from et_perfetto.trace import counters

INPUTS = SAMPLES / "inputs"


def assert_one_value_for_each_time(trace):
    counts = trace.query(
        """SELECT k.name, count() - count(DISTINCT ts) AS repeats FROM counter AS c JOIN track AS k ON k.id = c.track_id
        WHERE k.type GLOB '*track_event*' GROUP BY k.id"""
    )
    assert counts and not [row.name for row in counts if row.repeats]
    markers = trace.query(
        """SELECT m.name, EXISTS (
          SELECT 1 FROM counter_track AS k WHERE k.name GLOB '*live bytes*' AND m.name GLOB format('Peak: %,d bytes*', (
            SELECT CAST(value AS INTEGER) FROM counter WHERE track_id = k.id AND ts <= m.ts ORDER BY ts DESC LIMIT 1
          ))
        ) AS is_drawn FROM slice AS m WHERE category IN ('et_peak', 'et_workspace_peak')"""
    )
    assert all(pick(markers, "is_drawn"))


def snapshot_in_one_microsecond():
    snapshot = json.loads((INPUTS / "snapshot.txt").read_text())
    for history in snapshot["device_traces"]:
        for entry in history:
            entry["time_us"] = 5
    return pickle.dumps(snapshot)


SOURCES = {
    "plan": [PTE],
    "methods": [ROOT / "examples/decoder"],
    "runs": [PTE, DUMP, RECORD],
    "loop": [INPUTS / "loop.pte", INPUTS / "loop.etdp"],
    "layers": [XNNPACK],
    "system": recorded("seg2"),
    "kineto": [INPUTS / "kineto.json"],
    "gpu": [INPUTS / "gpu.json"],
    "chrome": [INPUTS / "memory.json"],
    "timeline": [INPUTS / "timeline.json"],
    "sampled timeline": [json.dumps([[0, 1, 2], [[0, *[n] * 8] for n in (1, 5, 2)]]).encode()],
    "snapshot": [SAMPLES / "gates/oom_fragmented.pickle"],
    "coarse snapshot": [snapshot_in_one_microsecond()],
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_trace(kind):
    with et_perfetto.load(*SOURCES[kind]) as trace:
        assert_one_value_for_each_time(trace)


def test_a_clock_too_coarse_for_most_calls():
    with et_perfetto.load(PTE, DUMP, tick_rate="100000GHz", tensor_runs="all") as trace:
        assert 0 in pick(trace.query("SELECT duration FROM et_calls"), "duration")
        assert_one_value_for_each_time(trace)


@needs_corpus
@pytest.mark.parametrize("pattern", ["xnnpack/encoder_f32.[pe]t*", "eager/*.timeline.json.gz", "eager/*.raw.json.gz"])
def test_the_corpus(pattern):
    with et_perfetto.load(*CORPUS.glob(pattern)) as trace:
        assert_one_value_for_each_time(trace)


@given(st.lists(st.integers(0, 30), min_size=1).map(sorted))
def test_only_times_without_room_move(times):
    moved = counters.apart(times).tolist()
    assert moved[0] >= 0 and all(earlier < later for earlier, later in pairwise(moved))
    for position, (time, following) in enumerate(zip(times, [*moved[1:], np.inf], strict=True)):
        assert moved[position] == max(position, min(time, following - 1))


@given(st.lists(st.tuples(st.integers(1, 8), st.integers(0, 9)), min_size=1))
def test_a_measured_counter_keeps_the_last_value_and_the_peak(samples):
    times, values = (np.array(column) for column in zip(*samples, strict=True))
    kept_times, kept_values = counters._one_for_each_time(10 * times, values)
    kept = dict(zip(kept_times.tolist(), kept_values.tolist(), strict=True))
    assert list(kept) == sorted(kept_times) and max(kept_values) == max(values)
    assert {10 * time: value for time, value in samples}.items() <= kept.items()
