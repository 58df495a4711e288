import gzip
import json
import pickle
import re
import statistics
from collections import Counter
from operator import itemgetter

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from support import DUMP, PTE, RECORD, ROOT, SAMPLES, XNNPACK, cli, pick, trace_bytes

import et_perfetto
from et_perfetto.analysis import patterns
from et_perfetto.model.capture import Tensor
from et_perfetto.query.engine import processors
from et_perfetto.trace import envelope, layout, schema

INPUTS = SAMPLES / "inputs"
RENAMED = {"scratch_bytes": "workspace_bytes", "repacked_bytes": "tight_planner_bytes"}


def assert_as_recorded(name, rows, recorded):
    """For the records of a release before 0.2.0. Each branch is a change that the changelog lists."""
    recorded = [{RENAMED.get(column, column): value for column, value in row.items()} for row in recorded]
    if name == "headroom":
        recorded = [{key: row[key] for key in row.keys() - {"lower_bound_bytes", "saving_bytes"}} for row in recorded]
    if "buffer" in rows[0]:
        rows = sorted((row for row in rows if row["buffer"] != "workspace"), key=itemgetter("mem_id"))
        recorded = sorted(recorded, key=itemgetter("mem_id"))
    if name == "op_time" and "layer" in pick(rows, "kind"):
        assert sum(pick(rows, "total_time")) == sum(pick(recorded, "total_time"))
        return
    if "time_per_run" in rows[0] and rows[0]["time_per_run"] is not None:
        columns = [column for column in recorded[0] if not column.endswith("_per_run") or column == "calls_per_run"]
        assert Counter(pick(rows, *columns)) == Counter(pick(recorded, *columns)), name
        return
    if name == "provision":
        columns = [column for column in recorded[0] if column not in ("item", "note")]
        assert Counter(pick(rows, *columns)) == Counter(pick(recorded, *columns))
        return
    assert [{column: row[column] for column in recorded[0]} for row in rows] == recorded, name


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.pftrace.gz")), ids=lambda path: path.name)
def test_released_traces_still_give_their_figures(path):
    recorded = json.loads(gzip.decompress(path.with_name(path.name.replace(".pftrace", ".json")).read_bytes()))
    with et_perfetto.load(path) as trace:
        for name, rows in recorded.items():
            ours = list(map(dict, trace.report(name)))
            if trace.query("SELECT writer_version FROM et_trace")[0].writer_version:
                assert [{column: row[column] for column in rows[0]} for row in ours] == rows, name
            else:
                assert_as_recorded(name, ours, rows)


@pytest.mark.parametrize(
    ("name", "others", "reports"),
    [
        ("split", [], ["tensors", "layer_time", "source_time"]),
        ("generation", [ROOT / "examples/decoder/decoder.pte"], ["runs"]),
    ],
)
def test_released_marks_still_give_their_figures(name, others, reports):
    recorded = json.loads(gzip.decompress((SAMPLES / f"v2-0.2.0-{name}.json.gz").read_bytes()))
    with et_perfetto.load(*(SAMPLES / "v2-0.2.0").glob(f"{name}.*"), *others) as trace:
        assert trace.check().passed and any("host times" in note for note in trace.notes)
        for each in reports:
            columns = recorded[each][0]
            assert pick(trace.report(each), *columns) == pick(recorded[each], *columns), each


@pytest.mark.parametrize("version", [1, 2])
def test_released_traces_get_medians(version):
    with et_perfetto.load(SAMPLES / f"v{version}-timed.pftrace.gz") as trace:
        calls = trace.query(
            "SELECT duration FROM et_calls JOIN et_instructions ON id = instruction_id WHERE step = 0 AND run > 0"
        )
        assert abs(trace.report("instruction_time")[0].time_per_run - statistics.median(pick(calls, "duration"))) <= 0.5


@pytest.mark.parametrize(
    ("source", "kinds"),
    [
        (ROOT / "examples/decoder", {"transposed_weights", "state_copies", "embedding_lookup"}),
        (ROOT / "examples/ethos_u/first.pte", {"fallback_operator"}),
        (XNNPACK, {"image_input", "image_output"}),
    ],
    ids=["decoder", "ethos_u", "xnnpack"],
)
def test_a_trace_without_stored_patterns_gets_the_same_ones(source, kinds, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(envelope, "WRITER_VERSION", None)
        patch.setattr(patterns, "recognise", lambda *_: None)
        older = trace_bytes(tmp_path, source)
    query = "SELECT kind, subject, field, value FROM _et_pattern_lists"
    with et_perfetto.load(older) as old, et_perfetto.load(source) as new:
        assert kinds <= set(pick(new.query(query), "kind"))
        assert Counter(map(str, old.query(query))) == Counter(map(str, new.query(query)))
        assert list(old.report("findings")) == list(new.report("findings"))
        old.save(tmp_path / "saved.pftrace")
    assert (tmp_path / "saved.pftrace").read_bytes() == older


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
        with processors.stock_client(processors.Launch(None).load(data)) as processor:
            rows = processor.query("INCLUDE PERFETTO MODULE executorch.trace; SELECT complete FROM et_trace")
            assert [row.complete for row in rows] == [complete]


def test_tracks_and_flows():
    with et_perfetto.load(PTE) as trace:
        names = pick(trace.query("SELECT name FROM track"), "name")
        assert {
            "forward (1 us = 1 step, not time)",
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
        assert pick(readers, "name") == ["avg_pool2d.out", "cat.out"]
        marker = trace.query("SELECT ts / 1000 - 1 AS step FROM slice WHERE category = 'et_peak'")
        assert pick(marker, "step") == pick(trace.report("peak_usage"), "peak_step")


@pytest.mark.parametrize(
    ("sample", "source"), [("conflict", INPUTS / "cond_twice.pte"), ("timed", ROOT / "examples"), ("layers", XNNPACK)]
)
def test_the_tables_are_as_format_1_had_them(sample, source):
    queries = [
        "SELECT arena_id, step, live_bytes FROM et_live_bytes",
        "SELECT instruction_id, layer, live_bytes FROM et_workspace_live_bytes",
        "SELECT step, operator FROM et_instructions",
    ]
    with et_perfetto.load(SAMPLES / f"v1-{sample}.pftrace.gz") as old, et_perfetto.load(source) as new:
        for query in queries:
            assert list(map(dict, new.query(query))) == list(map(dict, old.query(query)))


def test_each_layer_is_as_wide_as_a_step():
    with et_perfetto.load(XNNPACK / "classifier.pte") as trace:
        layers = trace.query("SELECT ts, dur FROM slice WHERE category = 'et_layer' ORDER BY ts")
        assert pick(layers, "ts", "dur") == [(1000 * slot, 1000) for slot in range(1, 20)]


@pytest.mark.parametrize(
    "source", [XNNPACK, SAMPLES / "v1-layers.pftrace.gz", SAMPLES / "v2-layers.pftrace.gz"], ids=lambda path: path.name
)
def test_a_sample_has_the_ts_of_its_slice(source):
    with et_perfetto.load(source) as trace:
        pairs = trace.query(
            """SELECT b.ts, s.ts AS drawn FROM et_live_bytes AS b
            JOIN et_instructions AS i ON i.id = b.instruction_id JOIN slice AS s ON s.id = i.slice_id
            UNION ALL SELECT w.ts, s.ts FROM et_workspace_live_bytes AS w
            JOIN et_layers AS l USING (instruction_id, layer) JOIN slice AS s ON s.id = l.slice_id"""
        )
    assert len(pairs) == 20 and pick(pairs, "ts") == pick(pairs, "drawn")


def test_a_trace_names_the_version_that_wrote_it(example, tmp_path):
    [version] = re.findall(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text("utf-8"), re.MULTILINE)
    assert example.query("SELECT * FROM et_trace")[0].writer_version == version
    with et_perfetto.load(trace_bytes(tmp_path, SAMPLES / "v2-ram.pftrace.gz", arena_names={1: "SRAM"})) as copied:
        assert copied.query("SELECT * FROM et_trace")[0].writer_version is None


def test_a_snapshot_without_a_clock_is_drawn_wide_too():
    snapshot = json.loads((INPUTS / "snapshot.txt").read_text())
    for history in snapshot["device_traces"]:
        for entry in history:
            del entry["time_us"]
    with et_perfetto.load(pickle.dumps(snapshot)) as trace:
        drawn = trace.query("SELECT ts FROM counter WHERE extract_arg(arg_set_id, 'et_sample.step') >= 0 ORDER BY ts")
        listed = trace.query("SELECT ts FROM et_live_bytes ORDER BY ts")
    assert len(listed) > 1 and pick(drawn, "ts") == pick(listed, "ts") and listed[1].ts >= 1000


def test_each_trace_has_an_id_of_its_own(tmp_path):
    def trace_id(data):
        with et_perfetto.load(data) as trace:
            return trace.query("SELECT str_value FROM metadata WHERE name = 'trace_uuid'")[0].str_value

    unet = trace_bytes(tmp_path, PTE)
    released = [gzip.decompress((SAMPLES / f"v1-{name}.pftrace.gz").read_bytes()) for name in ("conflict", "firmware")]
    traces = [
        unet,
        trace_bytes(tmp_path, unet, arena_names={1: "SRAM"}),
        trace_bytes(tmp_path, INPUTS / "mlp.pte"),
        *map(envelope.with_trace_id, released),
    ]
    assert len(set(map(trace_id, traces))) == len(traces)


def test_rows_of_different_offsets_have_different_names():
    offsets = [0, 1 << 20, (1 << 20) + 16, (1 << 20) + 32]
    tensors = [Tensor("intermediate", 1, offset, 16, 0, 1) for offset in offsets]
    rows = layout.address_rows([*tensors, Tensor("intermediate", 1, 0, 0, 0, 1)])
    assert [row.name for row in rows] == ["@ 0 B", "@ 1,048,576 B", "@ 1,048,592 B", "@ 1,048,608 B", "No bytes"]


def flows_of(trace, tensor, step_of_reader):
    """For each drawing of a tensor: its id, the name of the result that it comes from, and its readers' steps."""
    return pick(
        trace.query(
            f"""SELECT extract_arg(t.arg_set_id, '{tensor}.id') AS id,
              (SELECT s.name FROM flow JOIN slice AS s ON s.id = slice_out WHERE slice_in = t.id) AS result,
              (SELECT group_concat(extract_arg(s.arg_set_id, '{step_of_reader}'))
               FROM flow JOIN slice AS s ON s.id = slice_in WHERE slice_out = t.id) AS readers
            FROM slice AS t WHERE category = '{tensor}' AND extract_arg(t.arg_set_id, '{tensor}.mem_id') = 1
            ORDER BY 1"""
        ),
        "id",
        "result",
        "readers",
    )


def test_a_measured_run_has_the_plans_arrows_and_peak(example):
    measured = flows_of(example, "et_run_tensor", "et_call.step")
    assert measured == flows_of(example, "et_tensor", "et_operator.step") and any(readers for *_, readers in measured)
    [marker] = example.query(
        """SELECT m.name, c.live_bytes FROM slice AS m JOIN et_calls AS c ON m.ts > c.ts AND m.ts < c.ts + c.duration
        WHERE m.category = 'et_run_peak'"""
    )
    assert (marker.name, marker.live_bytes) == ("Peak: 524,288 bytes at step 17", 524288)


def test_a_loops_arrows_stay_within_one_lifetime():
    with et_perfetto.load(INPUTS / "loop.pte", INPUTS / "loop.etdp", tensor_runs="all") as trace:
        arrows = trace.query(
            """SELECT b.ts >= t.ts AND b.ts + b.dur <= t.ts + t.dur AS is_inside
            FROM flow JOIN slice AS t ON t.id = slice_out JOIN slice AS b ON b.id = slice_in
            WHERE t.category = 'et_run_tensor'"""
        )
    assert set(pick(arrows, "is_inside")) == {1}


def test_a_workspace_is_drawn_on_the_measured_clock():
    with et_perfetto.load(XNNPACK) as trace:
        [workspace] = trace.report("workspaces")
        [marker] = trace.query(
            """SELECT extract_arg(e.arg_set_id, 'et_backend_event.layer') AS layer, (
              SELECT sum(extract_arg(t.arg_set_id, 'et_run_workspace_tensor.size_bytes')) FROM slice AS t
              WHERE m.ts >= t.ts AND m.ts < t.ts + t.dur
            ) AS tensor_bytes, (
              SELECT value FROM counter AS c JOIN counter_track AS k ON k.id = c.track_id
              WHERE k.name = 'XNNPACK workspace: live bytes' AND c.ts < m.ts
                AND k.id NOT IN (
                  SELECT track_id FROM counter WHERE extract_arg(arg_set_id, 'et_workspace_sample.layer')
                )
              ORDER BY c.ts DESC LIMIT 1
            ) AS counted
            FROM slice AS m JOIN slice AS e ON m.ts > e.ts AND m.ts < e.ts + e.dur
            WHERE m.category = 'et_run_workspace_peak' AND e.category = 'et_backend_event'"""
        )
    assert marker.layer == workspace.peak_layer
    assert marker.tensor_bytes == marker.counted == workspace.peak_live_bytes
