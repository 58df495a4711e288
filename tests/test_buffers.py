"""`et_buffers` and `et_allocations`, and the reports over them."""

import pytest
from support import ROOT, pick

import et_perfetto

SAMPLES = ROOT / "tests" / "samples"
XNNPACK = ROOT / "examples" / "xnnpack"
SEVERAL_CALLS = SAMPLES / "ram" / "attention_fp16.pte.gz"


@pytest.fixture(scope="module")
def classifier():
    with et_perfetto.load(XNNPACK) as trace:
        yield trace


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
