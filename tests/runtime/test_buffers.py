"""`et_buffers` and `et_allocations`, and the reports over them."""

import exports
import pytest
import torch
from support import SAMPLES, XNNPACK, pick, report

import et_perfetto

SEVERAL_CALLS = SAMPLES / "ram" / "attention_fp16.pte.gz"


def test_the_workspace_leads_a_delegated_model(classifier):
    workspace, arena = classifier.query("SELECT * FROM et_buffers ORDER BY id")
    assert pick([workspace, arena], "buffer", "mem_id", "basis") == [
        ("workspace", None, "modelled"),
        ("arena", 1, "exact"),
    ]
    assert (workspace.peak_live_bytes, workspace.peak_source) == (4_014_080, "classifier.py:19")


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.pftrace.gz")), ids=lambda path: path.name)
def test_allocations_add_up_to_their_buffers_peak(path):
    with et_perfetto.load(path) as trace:
        rows = trace.query(
            """SELECT b.buffer, b.peak_live_bytes, sum(a.counted_bytes) AS counted
            FROM et_allocations AS a JOIN et_buffers AS b ON b.id = a.buffer_id GROUP BY b.id"""
        )
        [kind] = pick(trace.query("SELECT kind FROM et_trace"), "kind")
    assert pick(rows, "counted") == pick(rows, "peak_live_bytes")
    assert all((row.buffer == "device") == (kind == "profile") for row in rows)


@pytest.mark.parametrize("sharing", ["shared", "separate"])
def test_a_workspace_is_shown_at_its_fullest_call(sharing):
    with et_perfetto.load(SEVERAL_CALLS, assume={"workspace": sharing}) as trace:
        calls = [row for row in trace.report("workspaces") if row.workspace_bytes]
        buffers = trace.query("SELECT * FROM et_buffers WHERE buffer = 'workspace'")
        [part] = trace.query("SELECT size_bytes FROM et_ram_parts WHERE part = 'delegate_workspace'")
        at_peak = trace.query("SELECT DISTINCT call_id FROM et_allocations WHERE at_peak AND buffer = 'workspace'")
    shown = [max(calls, key=lambda call: call.peak_live_bytes)] if sharing == "shared" else calls
    assert len(calls) == sum(pick(buffers, "calls")) > 1
    assert pick(buffers, "peak_step", "peak_live_bytes") == pick(shown, "step", "peak_live_bytes")
    assert sum(pick(buffers, "size_bytes")) == part.size_bytes
    assert set(pick(at_peak, "call_id")) == set(pick(buffers, "call_id"))


def test_a_workspace_that_is_unknown_has_no_figures():
    with et_perfetto.load(XNNPACK / "classifier.pte", target="cortex-m") as trace:
        _, workspace = trace.query("SELECT * FROM et_buffers ORDER BY id")
    assert (workspace.size_bytes, workspace.peak_live_bytes, workspace.basis) == (None, None, "unknown")
    assert "Cortex-M" in workspace.note


def test_a_workspace_from_the_temp_allocator_is_a_buffer_too():
    with et_perfetto.load(XNNPACK.parent / "ethos_u/first.pte") as trace:
        [workspace] = trace.query("SELECT * FROM et_buffers WHERE buffer = 'workspace'")
        [temp] = trace.query("SELECT size_bytes FROM et_ram_parts WHERE part = 'temp_allocator'")
    assert (workspace.size_bytes, workspace.basis, workspace.calls) == (temp.size_bytes, "exact", 2)
    assert workspace.peak_live_bytes is None


def test_the_peak_is_traced_to_its_line(classifier):
    first, second, *rest = classifier.report("peak_by_source")
    assert (first.buffer, first.peak_live_bytes, first.source) == ("workspace", 4_014_080, "classifier.py:19")
    assert first.size_bytes + second.size_bytes == first.peak_live_bytes and set(pick(rest, "buffer")) == {"arena"}
    largest = classifier.report("peak_tensors")[0]
    assert (largest.operator, largest.module, largest.mem_id) == ("convolution", "blocks.0.expand.0", None)
    findings = pick(classifier.report("findings"), "rule", "buffer", "size_bytes")
    assert ("large_tensor", "workspace", largest.size_bytes) in findings
    assert pick(classifier.report("peak_usage"), "mem_id") == [1]


def test_every_call_of_a_shared_workspace_allocates_but_one_makes_the_peak():
    with et_perfetto.load(SEVERAL_CALLS) as trace:
        peak = max(pick(trace.report("workspaces"), "peak_live_bytes"))
        allocated = sum(pick(trace.report("workspace_tensors"), "size_bytes"))
        for name in ("memory_by_module", "memory_by_operator"):
            rows = [row for row in trace.report(name) if row.buffer == "workspace"]
            assert (sum(pick(rows, "allocated_bytes")), sum(pick(rows, "bytes_at_peak"))) == (allocated, peak)
        assert sum(row.size_bytes for row in trace.report("peak_tensors") if row.buffer == "workspace") == peak


class FixedBesideDynamic(torch.nn.Module):
    def forward(self, fixed, rows):
        return torch.bmm(rows.sigmoid(), fixed.abs()).softmax(-1)


def test_only_what_follows_from_a_dynamic_argument_is_dynamic():
    inputs, shapes = (torch.ones(1, 16, 16), torch.ones(1, 4, 16)), (None, {1: torch.export.Dim("rows", max=512)})
    program = exports.lower(torch.export.export(FixedBesideDynamic(), inputs, dynamic_shapes=shapes), xnnpack=True)
    with et_perfetto.load(program.buffer) as trace:
        tensors = trace.query("SELECT * FROM et_allocations WHERE buffer = 'workspace' AND kind = 'intermediate'")
        [bounds] = [row for row in trace.report("dynamic_bounds") if row.buffer == "workspace"]
    assert set(pick(tensors, "dynamic")) == {0, 1} and all(row.dynamic == ("512" in row.shape) for row in tensors)
    assert 512 * 16 * 4 <= bounds.dynamic_bytes < bounds.peak_live_bytes


@pytest.mark.parametrize("name", ["cnn_static", "convolutions_fp32", "layers_used_twice", "pools_fp32", "two_methods"])
def test_layers_add_up_to_their_call(name):
    with et_perfetto.load(SAMPLES / "ram" / f"{name}.pte.gz") as trace:
        layers, calls = trace.report("layers"), trace.report("delegates")
    assert sum(pick(calls, "packed_bytes") + pick(calls, "table_bytes")) > 0
    for call in calls:
        own = [row for row in layers if (row.method, row.step) == (call.method, call.step)]
        assert (sum(pick(own, "packed_bytes")), sum(pick(own, "table_bytes"))) == (call.packed_bytes, call.table_bytes)


@pytest.mark.parametrize("version", [1, 2])
def test_what_an_older_trace_lacks_is_unknown(version):
    path = SAMPLES / f"v{version}-layers.pftrace.gz"
    assert set(pick(report("layers", path), "packed_bytes", "table_bytes")) == {(None, None)}
    assert pick(report("dynamic_bounds", path), "buffer", "dynamic_bytes") == [("workspace", None), ("arena", 0)]
    assert report("peak_by_source", path)[0].source.endswith("classifier.py:19")


def test_op_time_shows_the_layers_of_a_call(classifier):
    rows, [call] = classifier.report("op_time"), classifier.report("instruction_time")
    assert (rows[0].operator, rows[0].kind, rows[0].calls_per_run) == ("convolution", "layer", 9)
    assert sum(pick(rows, "total_time")) == call.total_time
    assert [row.self_time for row in rows if row.kind == "delegate"] == [call.self_time]
    events = classifier.query(
        """SELECT e.amount FROM et_backend_events AS e JOIN et_layers AS l USING (instruction_id, layer)
        WHERE l.operator = 'convolution' ORDER BY e.amount"""
    )
    assert rows[0].p50_time == events[(len(events) - 1) // 2].amount
