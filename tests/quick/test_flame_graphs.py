"""The heap profiles that the Perfetto UI draws, as the real trace processor reads them."""

from collections import Counter, defaultdict

import pytest
from support import CORPUS, DUMP, PTE, RECORD, ROOT, SAMPLES, XNNPACK, needs_corpus, pick
from system_traces import APP, MS, recorded, spans, with_sections

import et_perfetto
from et_perfetto.trace import flame_graphs

INPUTS = SAMPLES / "inputs"
SHARED_WEIGHTS = SAMPLES / "ram" / "layers_used_twice.pte.gz"
STACKS = """
    WITH RECURSIVE paths(id, frames) AS (
      SELECT c.id, f.name FROM stack_profile_callsite AS c JOIN stack_profile_frame AS f ON f.id = c.frame_id
      WHERE c.parent_id IS NULL
      UNION ALL
      SELECT c.id, frames || char(10) || f.name FROM paths
      JOIN stack_profile_callsite AS c ON c.parent_id = paths.id JOIN stack_profile_frame AS f ON f.id = c.frame_id
    )
    SELECT p.name AS title, frames, size FROM heap_profile_allocation AS a
    JOIN paths ON paths.id = a.callsite_id JOIN process AS p USING (upid) WHERE heap_name = 'et_perfetto'
"""


def graphs_of(trace):
    """By title, the bytes of each stack of frames."""
    graphs = defaultdict(Counter)
    for row in trace.query(STACKS):
        graphs[row.title][tuple(row.frames.split("\n"))] += row.size
    return dict(graphs)


def summed(pairs):
    totals = Counter()
    for key, size in pairs:
        totals[key] += size or 0
    return +totals


def module_of(frames):
    """A frame like `layers.0` repeats the end of the one above it."""
    return frames[0] if frames[0].startswith("(") else ".".join(each.rpartition(".")[2] for each in frames)


def source_of(frames):
    return frames[-1] if frames[-1].startswith("(") else frames[-1].partition(" ")[0]


def peaks_by(split, label_of, graphs):
    """What each peak's graph says, in no order. The last frame is a tensor, if there are tensors."""
    return [
        summed((label_of(frames[:-1]) if frames[1:] else "(unknown)", size) for frames, size in graph.items())
        for title, graph in graphs.items()
        if title.endswith(f" peak by {split}")
    ]


def assert_agrees_with_the_reports(trace):
    graphs = graphs_of(trace)
    for split, label_of in (("module", module_of), ("source", source_of)):
        by_buffer = defaultdict(list)
        for row in trace.report(f"peak_by_{split}"):
            by_buffer[row.method, row.mem_id, row.call_step].append((row[split], row.size_bytes))
        reported = [parts for parts in map(summed, by_buffer.values()) if parts]
        if split == "source":
            reported = [parts for parts in reported if any(not label.startswith("(") for label in parts)]
        drawn = peaks_by(split, label_of, graphs)
        assert sorted(sorted(each.items()) for each in drawn) == sorted(sorted(each.items()) for each in reported)
    if trace.query("SELECT * FROM et_assumptions"):
        parts = summed(
            pick(
                trace.query("SELECT replace(part, '_', ' ') AS part, size_bytes FROM et_ram_parts"),
                "part",
                "size_bytes",
            )
        )
        [total] = trace.query("SELECT basis FROM et_totals WHERE part = 'ram_total'")
        name = "RAM (at least)" if total.basis == "at least" else "RAM"
        for title in {f"{name} by module", *({f"{name} by source"} & graphs.keys())}:
            assert summed((frames[-1], size) for frames, size in graphs[title].items()) == parts
    return graphs


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        ([PTE, DUMP, RECORD], {}),
        ([XNNPACK], {}),
        ([XNNPACK], {"debug_info": False, "assume": {"workspace": "separate"}}),
        ([ROOT / "examples/decoder"], {"app": "python"}),
        ([ROOT / "examples/ethos_u/first.pte", ROOT / "examples/ethos_u/first.etrecord"], {}),
        ([INPUTS / "cond_twice.pte"], {}),
        ([INPUTS / "kineto.json"], {}),
        ([INPUTS / "gpu.json"], {}),
        ([INPUTS / "timeline.json"], {}),
        ([SAMPLES / "gates/oom_fragmented.pickle"], {}),
    ],
    ids=lambda value: value[0].name if isinstance(value, list) else "",
)
def test_each_graph_adds_up_as_the_reports_do(inputs, options):
    with et_perfetto.load(*inputs, **options) as trace:
        assert assert_agrees_with_the_reports(trace)


@needs_corpus
@pytest.mark.slow
@pytest.mark.parametrize("workspace", ["shared", "separate"])
def test_a_program_with_many_partitions(workspace):
    inputs = CORPUS.glob("xnnpack/encoder_f32.[pe]t[er]*")
    with et_perfetto.load(*inputs, assume={"workspace": workspace}) as trace:
        graphs = assert_agrees_with_the_reports(trace)
    assert (sum("orkspace peak by module" in title for title in graphs) > 1) == (workspace == "separate")


@needs_corpus
@pytest.mark.parametrize(("loader", "title"), [("file", "RAM (at least) by module"), ("mmap", "RAM by module")])
def test_a_missing_ptd_can_make_the_ram_a_lower_bound(loader, title):
    with et_perfetto.load(CORPUS / "faults/gates/ptd_64/m.pte", assume={"loader": loader}) as trace:
        assert title in assert_agrees_with_the_reports(trace)


def test_packed_weights_and_tables_lie_under_their_layers():
    with et_perfetto.load(XNNPACK) as trace:
        graph, layers = graphs_of(trace)["RAM by module"], trace.query("SELECT * FROM et_layers")
    for part, column in (("packed weights", "packed_bytes"), ("delegate tables", "table_bytes")):
        drawn = summed(
            ((module_of(frames[:-2]), frames[-2]), size) for frames, size in graph.items() if frames[-1] == part
        )
        reported = summed(((row.module or "(top level)", f"{row.operator}_{row.layer}"), row[column]) for row in layers)
        assert drawn == reported and drawn


@pytest.mark.parametrize("assume", [{"weight_cache": "on"}, {"weight_cache": "off"}, {"packed_file": "on"}], ids=str)
def test_weights_that_layers_share_count_as_the_ram_does(assume):
    with et_perfetto.load(SHARED_WEIGHTS, assume={"weight_cache": "on"} | assume) as trace:
        graph = assert_agrees_with_the_reports(trace)["RAM by module"]
        sizes = set(pick(trace.report("layers"), "packed_bytes"))
    assert all(len(frames) == 3 and size in sizes for frames, size in graph.items() if frames[-1] == "packed weights")


def test_a_stack_has_the_users_frames_from_the_outermost():
    with et_perfetto.load(PTE, RECORD) as trace:
        graph = graphs_of(trace)["Arena 1 peak by source"]
    assert all(each.startswith("unet.py:") and each.endswith(" forward") for frames in graph for each in frames[:-1])


def test_a_saved_timeline_is_split_by_category():
    with et_perfetto.load(INPUTS / "timeline.json") as trace:
        [graph] = graphs_of(trace).values()
        reported = summed(
            ((row.category.replace("_", " "),), row.bytes_at_peak) for row in trace.report("category_peak")
        )
    assert graph == reported


def test_only_the_highest_peaks_get_graphs(monkeypatch):
    monkeypatch.setattr(flame_graphs, "_MOST_PEAKS", 1)
    with et_perfetto.load(XNNPACK / "classifier.pte") as trace:
        assert graphs_of(trace).keys() == {"RAM by module", "Workspace peak by module"}


def test_a_trace_for_reports_has_none():
    with et_perfetto.load(XNNPACK, reports_only=True) as trace:
        assert not graphs_of(trace)


COARSE = 4
OWN_DATA = [
    "SELECT pid, name FROM process ORDER BY pid",
    "SELECT ts, dur, cpu, tid FROM sched JOIN thread USING (utid) ORDER BY ts, cpu",
    "SELECT ts, dur, name FROM thread_slice ORDER BY ts, name",
    "SELECT ts, clock_id, clock_value FROM clock_snapshot WHERE ts > 0",
    "SELECT ts, pid, size FROM heap_profile_allocation JOIN process USING (upid) WHERE heap_name != 'et_perfetto'",
    "SELECT name, idx, value FROM stats WHERE value > 0 AND severity != 'info'",
]


def with_coarse_clock(built, start, primary):
    """It lags by seconds, and by another amount at each snapshot."""
    for time, lag in ((start - 900 * MS, 3000 * MS), (start - 5 * MS, 3050 * MS)):
        snapshot = [{"clock_id": clock, "timestamp": time - lag * (clock == COARSE)} for clock in (3, COARSE, 6)]
        built.packet(clock_snapshot={"clocks": snapshot, "primary_trace_clock": primary})


def with_own_heap_profile(built, start):
    sample = {"callstack_id": 1, "self_allocated": 4242, "alloc_count": 1}
    profile = {
        "strings": [{"iid": 1, "str": b"malloc"}],
        "mappings": [{"iid": 1, "path_string_ids": [1]}],
        "frames": [{"iid": 1, "function_name_id": 1, "mapping_id": 1}],
        "callstacks": [{"iid": 1, "frame_ids": [1]}],
        "process_dumps": [{"pid": APP, "timestamp": start - 3050 * MS, "samples": [sample]}],
    }
    built.packet(timestamp=start, profile_packet=profile)


def system_trace(kind):
    if kind == "recorded":
        return recorded("classifier")[-1].read_bytes()
    runs = spans("classifier")
    built, start = with_sections(runs), runs[0][0]
    if kind != "no coarse clock":
        del built.trace.packet[0]
        with_coarse_clock(built, start, primary=3 if kind == "another clock" else 6)
    if kind == "own heap profile":
        with_own_heap_profile(built, start)
    return built.encoded()


@pytest.mark.parametrize("kind", ["recorded", "no coarse clock", "coarse clock", "another clock", "own heap profile"])
def test_a_system_trace_keeps_its_own_data(kind):
    system = system_trace(kind)
    with et_perfetto.load(system) as alone, et_perfetto.load(*recorded("classifier")[:2], system) as joined:
        for sql in OWN_DATA:
            sql = f"INCLUDE PERFETTO MODULE slices.with_context; {sql}"
            assert list(joined.query(sql)) == list(alone.query(sql)), sql
        drawn = joined.query(
            """SELECT sum(size) AS size_bytes FROM heap_profile_allocation AS a JOIN process USING (upid)
            JOIN et_system_trace USING (pid) JOIN et_runs AS r ON a.ts BETWEEN r.ts AND r.ts + r.duration
            WHERE heap_name = 'et_perfetto'"""
        )
        assert pick(drawn, "size_bytes") == [None if kind == "own heap profile" else joined.overview().ram.total_bytes]
