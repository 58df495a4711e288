"""Clocks and backend events of devices that the tests cannot run on."""

import functools

import builders
import pytest
from builders import allocation, backend_event, dump, event
from support import pick, report

import et_perfetto

WRAP = 1 << 32


delegated = functools.partial(builders.delegated, start=1000, end=2000)


@pytest.mark.parametrize(
    ("options", "duration", "unit"),
    [
        ({}, 1020, "ns"),
        ({"time_unit": "us"}, 1_020_000, "ns"),
        ({"time_unit": "cycles"}, 1020, "cycles"),
        ({"time_unit": "cycles", "tick_rate": "400 MHz"}, 2550, "ns"),
        ({"tick_rate": 1000}, 1_020_000_000, "ns"),
    ],
)
def test_units(options, duration, unit):
    assert pick(report("runs", dump(delegated()), **options), "duration", "unit") == [(duration, unit)]


@pytest.mark.parametrize("options", [{"time_unit": "us", "tick_rate": 5}, {"tick_rate": "fast"}, {"time_unit": "days"}])
def test_bad_clock_options(options):
    with pytest.raises(et_perfetto.InputError):
        et_perfetto.load(dump(delegated()), **options)


def test_backend_events_keep_their_own_clocks():
    children = [
        backend_event("RPC time (us)", 0, 1500),
        backend_event("conv", 0, 90_000),
        backend_event("shader", 9 * 10**14, 9 * 10**14 + 20_000),
        backend_event(7, WRAP - 6, 10),
        backend_event(0, 1100, 1400, metadata=b"\x01\xff\x00"),
        backend_event("overlapping", 1300, 1500),
    ]
    with et_perfetto.load(dump(delegated(*children))) as trace:
        assert {row.name: (row.total, row.unit, row.placement) for row in trace.report("backend_events")} == {
            "RPC time (us)": (1500, "us", "inferred"),
            "conv": (90_000, "cycles", "inferred"),
            "shader": (20_000, "ticks", "inferred"),
            "backend event 7": (16, "ticks", "inferred"),
            "backend event 0": (300, "ns", "measured"),
            "overlapping": (200, "ns", "measured"),
            "(unexplained)": (600, "ns", None),
        }
        assert pick(trace.query("SELECT metadata_hex FROM et_backend_events WHERE event_id = 0"), "metadata_hex") == [
            "01ff00"
        ]
        assert not trace.query(
            "SELECT * FROM slice WHERE category = 'et_backend_event' AND (ts < 1000 OR ts + dur > 2000 OR dur < 0)"
        )
        assert pick(trace.report("op_time"), "total_time", "self_time") == [(1000, 600)]


def test_a_32_bit_cycle_counter_is_unwrapped():
    def run(start):
        times = [(start + offset) % WRAP for offset in (0, 10, 20, 80, 90, 100)]
        return [
            event("native_call_add.out", times[2], times[3], step=0),
            event("OPERATOR_CALL", times[1], times[4], step=0),
            event("Method::execute", times[0], times[5]),
        ]

    starts = [WRAP - 500, WRAP - 50, WRAP + 200]
    with et_perfetto.load(dump(*map(run, starts)), time_unit="cycles") as trace:
        assert pick(trace.report("runs"), "start", "duration") == [(start, 100) for start in starts]
        assert pick(trace.report("op_time"), "total_time", "kernel_time") == [(240, 180)]
        assert "wraps" in trace.notes[0]


@pytest.mark.parametrize(("time", "cause"), [(0, "PMU"), (11223344, "minimal platform")])
def test_a_stopped_clock_is_explained(time, cause):
    calls = [event(name, time, time, step) for step in range(300) for name in ("native_call_add.out", "OPERATOR_CALL")]
    with et_perfetto.load(dump(*[[*calls, event("Method::execute", time, time)]] * 2)) as trace:
        assert any(cause in note for note in trace.notes)
        assert pick(trace.report("op_time"), "calls", "total_time") == [(600, 0)]
        assert pick(trace.query("SELECT count() AS n FROM et_calls GROUP BY run"), "n") == [300, 300]


def test_runs_that_overlap_keep_their_times():
    with et_perfetto.load(dump(delegated(start=1000, end=2000), delegated(start=1500, end=2700))) as trace:
        assert pick(trace.report("runs"), "duration") == [1020, 1220]
        assert pick(trace.query("SELECT run, duration FROM et_calls ORDER BY run"), "run", "duration") == [
            (0, 1000),
            (1, 1200),
        ]


def test_a_run_without_an_end_is_kept_and_marked():
    with et_perfetto.load(dump(delegated(), [event("DELEGATE_CALL", 3000, 3500, step=0)])) as trace:
        assert pick(trace.report("runs"), "duration", "complete") == [(1020, 1), (500, 0)]
        assert any("no end" in note for note in trace.notes)


def test_allocators():
    data = dump(
        delegated(allocation(1, 1024), allocation(1, 16), allocation(2, 64)), allocators=["method", "temp", "idle"]
    )
    rows = report("allocators", data)
    assert pick(rows, "allocator", "allocations", "size_bytes") == [
        ("method", 2, 1040),
        ("temp", 1, 64),
        ("idle", 0, 0),
    ]


def test_an_empty_dump_names_the_build_flag():
    with pytest.raises(et_perfetto.InputError, match="EVENT_TRACER"):
        et_perfetto.load(dump())
