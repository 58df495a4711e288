"""A system trace as an input, and the joined trace as a file."""

import gzip
import random
import re
import shutil
import tracemalloc

import pytest
from google.protobuf import text_format
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TraceConfig
from support import PTE, ROOT, assert_refused, cli, pick, report, trace_bytes
from system_traces import recorded, spans, truth, with_sections

import et_perfetto
from et_perfetto.sources.opening import sniff

PROGRAM, DUMP, SYSTEM = INPUTS = recorded("seg2")


def test_a_mailed_trace_answers_every_report_and_holds_the_systems_bytes(tmp_path):
    data = trace_bytes(tmp_path, gzip.compress(SYSTEM.read_bytes()), DUMP, PROGRAM)
    assert data.endswith(SYSTEM.read_bytes())
    with et_perfetto.load(*INPUTS) as fresh, et_perfetto.load(gzip.compress(data)) as mailed:
        for each in et_perfetto.reports():
            assert list(mailed.report(each.name)) == list(fresh.report(each.name)), each.name
        assert any("holds everything that the system trace does" in note for note in mailed.notes)
        owner = mailed.query(
            """SELECT p.name FROM track AS root
            JOIN process AS p ON p.upid = extract_arg(root.dimension_arg_set_id, 'upid')
            WHERE root.name = 'Measured time'"""
        )
        assert pick(owner, "name") == [truth("seg2")["process"]]
        mailed.save(tmp_path / "converted.pftrace")
        assert trace_bytes(tmp_path, fresh) == data
        for name in ("scheduling", "process_memory", "layer_time", "runs", "peak_usage"):
            assert list(report(name, data)) == list(report(name, *INPUTS)) == list(fresh.report(name))
    assert pick(report("scheduling", data, runs="5", arena_names={1: "SRAM"}), "displaced_by") == ["com.example.photos"]


def test_joining_changes_neither_sides_tables():
    queries = ["SELECT ts, dur, cpu, end_state FROM sched", "SELECT pid, name FROM process ORDER BY pid"]
    with et_perfetto.load(SYSTEM) as alone, et_perfetto.load(*INPUTS) as both, et_perfetto.load(PROGRAM, DUMP) as ours:
        for query in queries:
            assert list(both.query(query)) == list(alone.query(query))
        for name in ("op_time", "time_split", "provision", "live_bytes", "backend_events"):
            assert list(both.report(name)) == list(ours.report(name))


def test_alone_it_answers_only_queries(tmp_path):
    assert cli("query", "SELECT count() AS n FROM slice", SYSTEM, "--format", "csv").stdout.split() == ["n", "14"]
    assert_refused(cli("summary", SYSTEM), SYSTEM.name, "et-perfetto query")
    with et_perfetto.load(SYSTEM) as trace:
        for ask in (trace.summary, trace.check, trace.html, lambda: trace.save(tmp_path / "out")):
            with pytest.raises(et_perfetto.InputError, match="holds no model"):
                ask()
    with pytest.raises(et_perfetto.InputError, match="Pass the dump too"):
        et_perfetto.load(PROGRAM, SYSTEM)
    with pytest.raises(et_perfetto.InputError, match="Pass that trace too"):
        et_perfetto.load(PROGRAM, DUMP, clock_offset=5)


def test_only_our_part_is_checksummed_and_a_plans_report_loads_no_more(tmp_path):
    data = trace_bytes(tmp_path, *INPUTS)
    assert "com.example.pHotos" in pick(report("scheduling", data.replace(b".photos", b".pHotos")), "displaced_by")
    for damaged in (data.replace(b"Arena 1", b"Arena 2"), data[:-100], data + SYSTEM.read_bytes()):
        with pytest.raises(et_perfetto.InputError, match="checksum"):
            report("scheduling", damaged)
    size = SYSTEM.stat().st_size
    assert report("peak_usage", data[:-size] + b"\xff" * size)
    with pytest.raises(et_perfetto.EngineError, match="cannot read the system trace"):
        report("scheduling", data[:-size] + b"\xff" * size)
    assert "was not read" in " ".join(report("peak_usage", PROGRAM, DUMP, recorded("classifier")[2]).notes)


def test_a_joined_trace_is_replaced_only_while_its_system_trace_is_an_input(tmp_path):
    first = trace_bytes(tmp_path, *INPUTS)
    assert trace_bytes(tmp_path, *INPUTS) == first
    for inputs in ([PTE], recorded("classifier")):
        with pytest.raises(et_perfetto.OutputError, match=r"holds a system trace.*--force"):
            trace_bytes(tmp_path, *inputs)
    assert (tmp_path / "converted.pftrace").read_bytes() == first
    assert trace_bytes(tmp_path, PTE, force=True) != first
    copy = shutil.copy(SYSTEM, tmp_path)
    with pytest.raises(et_perfetto.OutputError, match="not an earlier output"):
        et_perfetto.convert(PTE, output=copy)
    with pytest.raises(et_perfetto.OutputError, match="one of the inputs"):
        et_perfetto.convert(DUMP, copy, output=copy, force=True)


def test_a_folders_system_trace_is_joined_if_it_fits(tmp_path):
    for path in INPUTS:
        shutil.copy(path, tmp_path)
    assert len(report("scheduling", tmp_path)) == 14
    shutil.copy(recorded("classifier")[2], tmp_path / SYSTEM.name)
    rows = report("scheduling", tmp_path)
    assert not rows and "was left out" in " ".join(rows.notes)


def test_import_errors_and_a_missing_end_are_notes():
    built = with_sections(spans("seg2"))
    built.packet(9, timestamp=5, timestamp_clock_id=99, track_event={"type": 3, "name": "on no known clock"})
    rows = report("scheduling", DUMP, built.encoded() + b"\x0a\x40\x08")
    notes = " ".join(rows.notes)
    assert len(rows) == 14 and "import errors of its own" in notes and "middle of a packet" in notes
    assert "no context switches" in notes


@pytest.mark.parametrize("others", [[], [DUMP]], ids=["alone", "joined"])
def test_zstd_is_refused_with_its_remedy(others):
    frame = sniff.ZSTD + bytes(20)
    packets = [{"trusted_packet_sequence_id": 1, "timestamp": 1}, {"zstd_compressed_packets": frame}]
    for data in (frame, Trace(packet=packets).SerializeToString()):
        with pytest.raises(et_perfetto.InputError, match=r"Zstd.*COMPRESSION_TYPE_DEFLATE"):
            et_perfetto.load(data, *others)


def test_a_clock_without_a_rate_is_refused():
    with pytest.raises(et_perfetto.InputError, match="--tick-rate"):
        report("scheduling", DUMP, SYSTEM, time_unit="cycles")


def test_convert_does_not_hold_the_system_trace(tmp_path):
    filler = Trace(packet=[{"android_log": {"events": [{"message": "x" * 50_000}]}}]).SerializeToString()
    (tmp_path / "large").write_bytes(SYSTEM.read_bytes() + filler * 800)
    tracemalloc.start()
    et_perfetto.convert(PROGRAM, DUMP, tmp_path / "large", output=tmp_path / "out")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 15_000_000 < 40_000_000 < (tmp_path / "out").stat().st_size


def test_damage_gives_a_result_or_an_error_of_ours(tmp_path):
    chance, refused = random.Random(0), 0
    for number in range(60):
        data = bytearray(SYSTEM.read_bytes())
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.randrange(256)
        offset = truth("seg2")["offset_ns"] if number % 2 else None
        try:
            assert trace_bytes(tmp_path, DUMP, data, clock_offset=offset, force=True).endswith(data)
        except et_perfetto.InputError:
            refused += 1
    assert 0 < refused < 60


def test_text_that_opens_with_an_empty_line_is_no_system_trace():
    for text in (
        b"\n\n\nI [executorch] ok\n",
        b"\n\x1b[0m boot \xc2\xa9 2024\n" * 40,
        b'\n{"traceEvents": ["\xc3\xa9"]}',
    ):
        assert sniff.recognise(text) is not sniff.Kind.SYSTEM_TRACE


def test_the_walk_throughs_configuration_has_perfettos_fields():
    [text] = re.findall(r"```textproto\n(.*?)```", (ROOT / "docs/android.md").read_text("utf-8"), re.DOTALL)
    assert (
        "sched/sched_switch"
        in text_format.Parse(text, TraceConfig()).data_sources[0].config.ftrace_config.ftrace_events
    )
