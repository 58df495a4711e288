"""Finding a dump's runs in a system trace: the offset, the process and the threads."""

import random

import numpy as np
import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from support import CORPUS, needs_corpus, pick
from system_traces import APP, MS, BuiltTrace, recorded, spans, truth, with_sections

import et_perfetto
from et_perfetto.analysis.system import section_fits
from et_perfetto.model.system import Sections
from et_perfetto.pipeline import assemble, conversion, options
from et_perfetto.sources.system import reader

PROGRAM, DUMP, _ = recorded("classifier")
RUNS, OFFSET = spans("classifier"), truth("classifier")["offset_ns"]


def joined(system, dump=DUMP, **keywords):
    with conversion.prepare([dump, system], options.parse(keywords)) as job:
        capture = assemble.assemble(job.sources, job.options)
    return capture.system.alignment, " ".join(capture.notes)


@pytest.mark.parametrize("name", ["classifier", "seg2"])
def test_any_stretch_of_a_real_recording_gives_the_offset(name):
    _, dump, system = recorded(name)
    true, runs = truth(name), spans(name)
    for first, last in [(0, 4), (3, 7), (5, 13), (len(runs) - 5, len(runs) - 1)]:
        trace = Trace.FromString(system.read_bytes())
        for index in reversed(range(len(trace.packet))):
            events = trace.packet[index].ftrace_events.event
            kept = [each for each in events if runs[first][0] - MS <= each.timestamp <= runs[last][1] + 17 * MS]
            if trace.packet[index].HasField("process_stats"):
                del trace.packet[index]
            elif events:
                del events[:]
                events.extend(kept)
        found, notes = joined(trace.SerializeToString(), dump)
        assert abs(found.offset - true["offset_ns"]) <= min(600_000, found.uncertainty)
        assert set(found.threads.values()) == {true["tid"]} and f"of the {len(runs)} runs" in notes


@pytest.mark.parametrize(("dump", "system"), [("classifier", "seg2"), ("seg2", "classifier")])
def test_another_recordings_sections_are_refused(dump, system):
    with pytest.raises(et_perfetto.InputError, match=r"do not fit the runs.*--clock-offset"):
        joined(recorded(system)[2], recorded(dump)[1])


@pytest.mark.parametrize("name", ["classifier", "seg2"])
def test_context_switches_give_no_offset_but_with_one_give_the_thread(name):
    _, dump, system = recorded(name, "sched_only")
    with pytest.raises(et_perfetto.InputError, match=r"no sections.*--clock-offset"):
        joined(system, dump)
    found, notes = joined(system, dump, clock_offset=str(truth(name)["offset_ns"]))
    assert set(found.threads.values()) == {truth(name)["tid"]} and "as given" in notes
    with pytest.raises(et_perfetto.InputError, match="an offset of -5 puts the dump"):
        joined(system, dump, clock_offset=-5)


def test_a_thread_that_never_rests_is_not_taken_for_the_caller():
    built = BuiltTrace()
    built.process(90, "hog", {90: "hog"})
    built.turn(0, 90, RUNS[0][0] - 9 * MS, RUNS[-1][1] + 9 * MS)
    for start, end in RUNS:
        built.turn(1, APP, start - 9, end + 9)
    assert joined(built.encoded(compact=True), clock_offset=OFFSET)[0].pid == APP


def test_other_sections_and_processes_do_not_mislead():
    built, chance = BuiltTrace(), random.Random(1)
    built.process(APP, "app", {501: "pool-1", 502: "pool-2"})
    for number, (start, end) in enumerate(RUNS):
        tid = 501 + number % 2
        built.section("frame", start - chance.randrange(MS, 3 * MS), end + 3 * MS, tid)
        built.section(f"infer {number}", start - 20_000, end + 20_000, tid)
    built.atrace(RUNS[0][0] - 20 * MS, 501, f"E|{APP}")
    for tid in range(600, 640):
        time = RUNS[0][0] - 300 * MS
        while time < RUNS[-1][1]:
            length = chance.randrange(2 * MS, 30 * MS)
            built.section("draw", time, time + length, tid, tid)
            time += length + chance.randrange(1, (tid - 599) * MS)
    found, _ = joined(built.encoded(deflate=True))
    assert (found.offset, found.evidence, found.uncertainty) == (OFFSET, "infer #", 20_000)
    assert found.threads == {number: 501 + number % 2 for number in range(len(RUNS))}


def test_a_warm_up_and_a_lost_section_leave_only_those_runs_unknown():
    built = with_sections(RUNS[2:9] + RUNS[10:])
    built.section("start", RUNS[0][0] - 50 * MS, RUNS[0][0] - 49 * MS)
    found, notes = joined(built.encoded())
    assert found.offset == OFFSET and set(range(len(RUNS))) - set(found.threads) == {0, 1, 9}
    assert "unknown for 3 runs" in notes


def test_sections_of_several_names_on_one_thread():
    built = BuiltTrace()
    for number, (start, end) in enumerate(RUNS):
        built.section("decode" if number % 3 else "prefill", start - 9_000, end + 9_000)
    assert len(joined(built.encoded())[0].threads) == len(RUNS)


def test_two_fits_are_refused_with_their_offsets():
    later = 5_000 * MS
    built = with_sections(RUNS + [(start + later, end + later) for start, end in RUNS])
    with pytest.raises(et_perfetto.InputError, match=rf"several offsets.*{OFFSET}.*{OFFSET + later}.*--clock-offset"):
        joined(built.encoded())
    assert len(joined(built.encoded(), clock_offset=OFFSET + later)[0].threads) == len(RUNS)


def fits_of(starts, lengths, section_starts, section_ends):
    same = np.zeros(len(section_starts), np.int64)
    sections = Sections(section_starts, section_ends, same, same, same, same)
    window = (section_starts[0], section_ends[-1])
    return section_fits.best_fits(section_fits.RunTimes(starts, starts + lengths), sections, window)


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_is_right_or_refused(seed):
    """An app calls at a camera's pace or at its own, and each recording has only a part of that."""
    chance, accepted = np.random.default_rng(seed), 0
    for _ in range(50):
        jitter, lead, tail = (int(10 ** chance.uniform(4, 6.7)) for _ in range(3))
        begins = np.cumsum(33 * MS + chance.integers(0, jitter, 80))
        starts, lengths = begins + chance.integers(lead // 2, lead, 80), chance.integers(8 * MS, 9 * MS, 80)
        ends = starts + lengths + chance.integers(0, tail, 80)
        dumped, traced = (slice(chance.integers(0, 35), chance.integers(45, 80)) for _ in range(2))
        fits = fits_of(starts[dumped] - OFFSET, lengths[dumped], begins[traced], ends[traced])
        if len(fits) == 1:
            assert fits[0].low <= OFFSET <= fits[0].high
            accepted += 1
    assert accepted >= 20


def test_runs_at_an_even_pace_fit_only_as_many_sections():
    starts, lengths = np.arange(1, 31) * 33 * MS, np.full(30, 8 * MS)
    [fit] = fits_of(starts, lengths, starts - 50_000, starts + 9 * MS)
    assert fit.low <= 0 <= fit.high
    assert len(fits_of(starts[:20], lengths[:20], starts - 50_000, starts + 9 * MS)) > 1


def test_a_counter_gives_the_offset_and_the_thread():
    built = BuiltTrace()
    for (start, _), delay in zip(RUNS[::8], (9_000, 2_000, 3 * MS), strict=True):
        built.atrace(start + delay, 501, f"C|{APP}|et_pal_current_ticks|{start - OFFSET}")
        built.atrace(start, 700, f"C|700|game ticks|{start // MS % 1000}")
    found, notes = joined(built.encoded())
    assert (found.method, found.offset, found.uncertainty, found.pid) == ("counter", OFFSET + 2_000, 7_000, APP)
    assert set(found.threads.values()) == {501} and "uncertain by about 7.00 us" in notes


def test_one_reading_counts_only_under_the_runtimes_name():
    def trace(name):
        built = BuiltTrace()
        built.atrace(RUNS[0][0] - 5, APP, f"C|{APP}|{name}|{RUNS[0][0] - 5 - OFFSET}")
        built.frequency(0, RUNS[-1][1], 1000)
        return built.encoded()

    found, notes = joined(trace("et_pal_current_ticks"))
    assert (found.offset, found.uncertainty) == (OFFSET, None) and "one reading" in notes
    with pytest.raises(et_perfetto.InputError, match="no counter holds"):
        joined(trace("tickets sold"))


def test_track_events_on_an_incremental_clock_keep_their_process():
    """As Perfetto's SDK writes them, with the small uuids that our own tracks have elsewhere."""
    built, last = BuiltTrace(), RUNS[0][0] - 100 * MS
    clocks = [{"clock_id": 6, "timestamp": last}, {"clock_id": 64, "timestamp": last - 77, "is_incremental": True}]
    defaults = {"timestamp_clock_id": 64, "track_event_defaults": {"track_uuid": 2}}
    built.packet(5, sequence_flags=1, clock_snapshot={"clocks": clocks}, trace_packet_defaults=defaults)
    built.packet(5, track_descriptor={"uuid": 1, "process": {"pid": APP}})
    built.packet(5, track_descriptor={"uuid": 2, "parent_uuid": 1, "thread": {"pid": APP, "tid": APP}})
    built.packet(5, sequence_flags=2, interned_data={"event_names": [{"iid": 1, "name": "infer"}]})
    for start, end in RUNS:
        for time, event in ((start - 5_000, {"type": 1, "name_iid": 1}), (end + 5_000, {"type": 2})):
            built.packet(5, sequence_flags=2, timestamp=time - last, track_event=event)
            last = time
    with et_perfetto.load(PROGRAM, DUMP, built.encoded()) as trace:
        assert pick(trace.query("SELECT * FROM et_system_trace"), "clock_offset", "evidence") == [(OFFSET, "infer")]
        assert len(trace.query(f"SELECT * FROM process WHERE pid = {APP}")) == 1
        assert len(trace.query("SELECT * FROM slice JOIN thread_track AS t ON t.id = track_id")) == len(RUNS)
        assert not any("import errors" in note for note in trace.notes)


@needs_corpus
def test_a_phones_sections_are_read_as_the_trace_processor_reads_them():
    path = CORPUS / "public" / "nowinandroid.perfetto-trace"
    with path.open("rb") as stream, et_perfetto.load(path) as trace:
        ours = reader.read(stream).sections
        theirs = trace.query(
            "SELECT ts, ts + dur AS ends, tid FROM slice JOIN thread_track AS t ON t.id = track_id "
            "JOIN thread USING (utid) WHERE dur > 0"
        )
    found = {row for row in zip(ours.starts, ours.ends, ours.tids, strict=True) if row[1] > row[0]}
    assert len(found) > 2000 and found == set(pick(theirs, "ts", "ends", "tid"))
    for name in ("classifier", "seg2"):
        with pytest.raises(et_perfetto.InputError, match="--clock-offset"):
            joined(path, recorded(name)[1])
    found, _ = joined(
        path.read_bytes() + with_sections([(a + 574110 * 10**9, b + 574110 * 10**9) for a, b in RUNS]).encoded()
    )
    assert found.pid == APP
