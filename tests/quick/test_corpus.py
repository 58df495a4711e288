"""The reference corpus, whose figures come from ExecuTorch's and PyTorch's own tools."""

import json

import pytest
from support import CORPUS, needs_corpus, pick, report

import et_perfetto

pytestmark = [needs_corpus, pytest.mark.slow]
CONTROL_FLOW = {"cond", "cond_twice", "map_loop", "scan_loop"}
UNSOUND = {"cond_twice", "inplace_clobber"}


def truth(path):
    return json.loads((CORPUS / path).read_text())


def stems(pattern):
    return sorted(path.name.partition(".")[0] for path in CORPUS.glob(pattern))


@pytest.mark.parametrize("case", stems("plans/*.truth.json"))
def test_plans(case):
    path = CORPUS / f"plans/{case}.pte"
    expected = {
        (name, int(mem_id)): arena
        for name, method in truth(f"plans/{case}.truth.json")["methods"].items()
        for mem_id, arena in method["mem_ids"].items()
    }
    with et_perfetto.load(path) as trace:
        usage, headroom, tensors = (trace.report(name) for name in ("peak_usage", "headroom", "tensors"))
        aligned_peaks = pick(trace.query("SELECT * FROM et_aligned_peaks"), "aligned_peak_bytes")
        assert trace.check().passed == (case not in UNSOUND) == (not trace.report("overlaps"))
        assert sum(pick(trace.report("file_size"), "size_bytes")) == path.stat().st_size
    assert set(pick(usage, "method", "mem_id")) == set(expected)
    for row, room, aligned in zip(usage, headroom, aligned_peaks, strict=True):
        arena = expected[row.method, row.mem_id]
        assert row.planned_bytes == arena["planned_bytes"]
        assert bool(row.note) == (case == "delegate_view_ambiguous")
        if row.note:
            assert f"{arena['emitted_peak_live_bytes']:,}" in row.note
        elif case in CONTROL_FLOW:
            assert arena["stream_peak_live_bytes"] <= row.peak_live_bytes <= arena["emitted_peak_live_bytes"]
            assert aligned <= room.tight_planner_bytes
        else:
            assert row.peak_live_bytes == arena["emitted_peak_live_bytes"]
            if case not in UNSOUND:
                assert pick(tensors, "method", "mem_id").count((row.method, row.mem_id)) == arena["emitted_allocations"]
                assert aligned == arena["emitted_peak_live_bytes_aligned"]
                assert aligned <= room.tight_planner_bytes <= min(row.planned_bytes, 1.01 * aligned)


@pytest.mark.parametrize(
    "path", [path for path in sorted(CORPUS.glob("public/*pte")) if "lfs" not in path.name], ids=lambda path: path.name
)
def test_public_programs_are_sound_and_fully_accounted_for(path):
    with et_perfetto.load(path) as trace:
        assert not trace.report("overlaps")
        assert sum(pick(trace.report("file_size"), "size_bytes")) == path.stat().st_size
        assert trace.summary() and trace.html()


def test_ethos_u_scratch():
    assert pick(report("delegates", CORPUS / "public/cmsis_ethosu_minimal.pte"), "workspace_bytes") == [144]


def test_planned_delegate_scratch_and_device_arenas():
    tensors = report("tensors", CORPUS / "plans/delegate_scratch_160.pte")
    scratch = [row.size_bytes for row in tensors if row.kind == "scratch"]
    assert len(scratch) == 2
    assert pick(report("delegates", CORPUS / "plans/delegate_scratch_160.pte"), "workspace_bytes") == [sum(scratch)]
    assert pick(report("peak_usage", CORPUS / "plans/device_buffers.pte"), "arena") == [None, "cuda:1"]


@pytest.mark.parametrize("case", stems("runs/*.runtime.json"))
def test_runs(case):
    expected = truth(f"runs/{case}.runtime.json")
    model = CORPUS / "runs" / expected["model"]
    with et_perfetto.load(
        CORPUS / f"runs/{case}.etdump", model.with_suffix(".etrecord"), model.with_suffix(".pte")
    ) as trace:
        totals = trace.query(
            """SELECT operator, sum(total_time) AS t FROM et_instruction_time
            WHERE kind IN ('kernel', 'delegate') GROUP BY 1"""
        )
        assert dict(pick(totals, "operator", "t")) == expected["total_ns_by_operator"]
        assert sum(pick(trace.report("op_time"), "total_time")) == sum(expected["total_ns_by_operator"].values())
        assert pick(trace.report("runs"), "method", "start", "duration") == pick(
            expected["runs"], "method", "start", "execute_ns"
        )
        backend = {row.name: row.total for row in trace.report("backend_events") if row.events}
        assert backend == expected["total_ns_by_delegate_op"]
        instructions = {(row.method, row.step): row for row in trace.report("instructions")}
    for method, entries in expected.get("etrecord_instructions", {}).items():
        for entry in (entry for entry in entries if entry["nodes"]):
            row = instructions[method, entry["instruction"]]
            options = [(node["node"], node["module_path"], f"models.py:{node['line']}") for node in entry["nodes"]]
            if row.operator.startswith("delegate:"):
                assert row.source == options[0][2] and all(module.startswith(row.module) for _, module, _ in options)
            else:
                assert (row.node, row.module, row.source) in options


def test_every_wrong_pairing_of_run_files_is_refused():
    cases = stems("runs/*.pte")
    for one in cases:
        for other in set(cases) - {one}:
            for first, second in (("pte", "etdump"), ("pte", "etrecord"), ("etdump", "etrecord")):
                with pytest.raises(et_perfetto.InputError, match="does not match"):
                    et_perfetto.load(CORPUS / f"runs/{one}.{first}", CORPUS / f"runs/{other}.{second}")


def test_saved_profiles():
    expected = truth("eager/train_step.truth.json")
    [usage] = report("peak_usage", CORPUS / "eager/train_step.json.gz")
    assert usage.peak_live_bytes == expected["kineto"]["peak_total_allocated"]
    assert "before profiling" in usage.note
    for name in ("timeline.json.gz", "timeline.raw.json.gz"):
        rows = report("category_peak", CORPUS / f"eager/train_step.{name}")
        for column, key in (("bytes_at_peak", "bytes_at_peak"), ("peak_bytes", "peak_by_category")):
            assert {row.category.upper(): row[column] for row in rows} == expected["export_memory_timeline"][key]


@pytest.mark.parametrize(
    "name", ["kineto_resnet50_2021.pt.trace.json.gz", "mosaic_snapshot.pickle", "et_tutorial.etdp", "rs_external.ptd"]
)
def test_other_public_files_serve_every_report(name):
    with et_perfetto.load(CORPUS / "public" / name) as trace:
        assert sum(len(trace.report(each.name)) for each in et_perfetto.reports())
        assert trace.summary().strip() and trace.html()
