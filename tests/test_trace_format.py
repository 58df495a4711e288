import gzip
import json

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from support import DUMP, PTE, RECORD, ROOT, cli, pick, trace_bytes

import et_perfetto
from et_perfetto.query.engine import processors
from et_perfetto.trace import envelope, schema

SAMPLES = ROOT / "tests" / "samples"


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.pftrace.gz")), ids=lambda path: path.name)
def test_released_traces_still_give_their_figures(path):
    recorded = json.loads(gzip.decompress(path.with_name(path.name.replace(".pftrace", ".json")).read_bytes()))
    with et_perfetto.load(path) as trace:
        for name, rows in recorded.items():
            assert [{column: row[column] for column in rows[0]} for row in trace.report(name)] == rows, name


def test_the_current_format_has_a_sample():
    assert list(SAMPLES.glob(f"v{schema.FORMAT_VERSION}-*.pftrace.gz"))


def test_the_same_input_gives_the_same_bytes(tmp_path):
    first, second = (
        cli("convert", PTE, DUMP, RECORD, "-o", "-", text=False, env={"PYTHONHASHSEED": seed}).stdout for seed in "12"
    )
    assert first == second == trace_bytes(tmp_path, first)
    assert Trace.FromString(first).packet[0].extension_descriptor.extension_set.file[0].name == "et_perfetto.proto"


def test_our_stub_has_perfettos_own_fields():
    for ours in schema.Trace.DESCRIPTOR.file.message_types_by_name.values():
        theirs = Trace.DESCRIPTOR.file.message_types_by_name[ours.name]
        for field in ours.fields:
            real = theirs.fields_by_name[field.name]
            assert (field.number, field.is_repeated, field.is_packed) == (real.number, real.is_repeated, real.is_packed)
            assert field.type == real.type or field.name == "extension_set"
        assert all(
            theirs.enum_values_by_name[name].number == each.number for name, each in ours.enum_values_by_name.items()
        )


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(envelope, "FORMAT_VERSION", schema.FORMAT_VERSION + 1)
        newer = trace_bytes(tmp_path, PTE)
    with pytest.raises(et_perfetto.InputError, match=r"format version.*Upgrade"):
        et_perfetto.load(newer)


def test_sql_alone_can_tell_that_a_trace_is_cut_short(tmp_path):
    whole = trace_bytes(tmp_path, PTE)
    for data, complete in ((whole, 1), (whole[: len(whole) // 2], 0), (whole[:-3], 0)):
        with processors.start(data, None) as processor:
            rows = processor.query("INCLUDE PERFETTO MODULE executorch.trace; SELECT complete FROM et_trace")
            assert [row.complete for row in rows] == [complete]


def test_tracks_and_flows():
    with et_perfetto.load(PTE) as trace:
        names = pick(trace.query("SELECT name FROM track"), "name")
        assert {
            "forward (1 ns = 1 step, not time)",
            "Operators",
            "Arena 1: live bytes",
            "Arena 1: highest byte used",
        } <= set(names)
        rows = trace.query(
            """SELECT min(t.offset) AS low, max(t.offset) AS high
            FROM et_tensors AS t JOIN slice AS s ON s.id = t.slice_id
            JOIN track ON track.id = s.track_id GROUP BY track.id
            ORDER BY extract_arg(track.source_arg_set_id, 'sibling_order_rank')"""
        )
        offsets = [offset for row in rows for offset in (row.low, row.high)]
        assert len(rows) > 1 and offsets == sorted(offsets)
        readers = trace.query(
            """SELECT b.name FROM flow JOIN et_tensors AS t ON t.slice_id = slice_out JOIN slice AS b ON b.id = slice_in
            WHERE t.name = 'relu' ORDER BY b.ts"""
        )
        assert pick(readers, "name") == ["aten::avg_pool2d.out", "aten::cat.out"]
        marker = trace.query("SELECT ts - 1 AS step FROM slice WHERE category = 'et_peak'")
        assert pick(marker, "step") == pick(trace.report("peak_usage"), "peak_step")
