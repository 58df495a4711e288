"""A gate that cannot tell does not pass, and a figure that is not known is not subtracted."""

import json
import pickle
import re

import exports
import pytest
import torch
from builders import plan, program, tensor
from pages import CLASSIFIER, GIB, SAMPLES, gpu_profile, show
from playwright.sync_api import expect
from support import CORPUS, PTE, cli, needs_corpus, pick

import et_perfetto

OUT_OF_MEMORY = SAMPLES / "gates/oom_fragmented.pickle"
UNPREDICTED = SAMPLES / "v1-timed.pftrace.gz"
MIB = 1 << 20


def opaque(size=3000):
    """A program whose backend does not show its memory."""
    call = ("delegate:QnnBackend", 0, 1)
    return program(plan([tensor(0, 16), tensor(16, 16)], [call], arenas=[32]), blob=b"?" * size)


def checked(source, budgets, **policy):
    with et_perfetto.load(source, reports_only=True) as trace:
        return trace.check(budgets, **policy)


def exported(module, example):
    return exports.lower(torch.export.export(module.eval(), (example,)), xnnpack=True).buffer


def snapshot(*actions):
    """Each action is its name and an address. Every block has 1 MiB."""
    history = [{"action": action, "addr": address * MIB, "size": MIB} for action, address in actions]
    return pickle.dumps({"segments": [], "device_traces": [history]})


def test_the_ram_budget_holds_what_loading_takes(page, tmp_path):
    with et_perfetto.load(exported(torch.nn.Linear(512, 512), torch.randn(1, 512))) as trace:
        sizes = dict(pick(trace.query("SELECT * FROM et_totals"), "part", "size_bytes"))
        peak = sizes["ram_load_peak"]
        assert peak > 1.9 * sizes["ram_total"] and trace.check({"ram": peak})
        [failure] = trace.check({"ram": peak - 1}).failures
        assert failure.used_bytes == peak and "while it loads" in failure.detail and "loader=mmap" in failure.detail
        show(page, tmp_path, trace, budgets={"ram": "1.5MiB"})
    expect(page.locator("#ram .badge.fail")).to_have_text(re.compile(r"needs 2\.0\d MiB at its peak: .* over the"))


def test_a_lower_bound_can_fail_but_passes_only_if_that_is_allowed():
    verdict = checked(opaque(), {"ram": "1GB"})
    assert not verdict and not verdict.passed and not verdict.failures
    with pytest.raises(et_perfetto.CheckError, match=r"(?s)1 unknown.*allow_unknown.*QnnBackend.*delegate workspace"):
        verdict.raise_if_failed()
    allowed = checked(opaque(), {"ram": "1GB"}, allow_unknown=True, strict=True)
    assert allowed and pick(allowed, "status") == ["ok", "accepted"]
    assert pick(checked(opaque(), {"ram": 3000}, allow_unknown=True).failures, "check") == ["ram"]


@pytest.mark.parametrize(
    ("source", "options", "status", "row"),
    [
        (UNPREDICTED, ["--budget", "ram=1GB"], 2, "unknown"),
        (UNPREDICTED, ["--budget", "flash=1GB"], 2, "unknown"),
        (UNPREDICTED, ["--budget", "ram=1GB", "--allow-unknown"], 0, "accepted"),
        (UNPREDICTED, ["--budget", "ram=1GB", "--budget", "1=1"], 1, "FAIL"),
        (UNPREDICTED, [], 0, "warning"),
        (UNPREDICTED, ["--strict"], 1, "FAIL"),
        (PTE, ["--strict", "--budget", "ram=1GB"], 0, "ok"),
        (OUT_OF_MEMORY, ["--budget", "cuda:0=8GiB"], 2, "unknown"),
    ],
)
def test_the_exit_status_comes_with_the_rows(source, options, status, row):
    result = cli("check", source, *options, "--format", "json")
    assert (result.returncode, json.loads(result.stdout)[-1]["status"]) == (status, row)
    assert ("--allow-unknown" in result.stderr) == (status == 2)


def test_html_takes_the_options_of_check(tmp_path):
    for options, headline in (([], "cannot tell"), (["--allow-unknown"], "passes"), (["--strict"], "fails")):
        assert cli("html", UNPREDICTED, "--budget", "ram=1GB", *options, "-o", tmp_path / "map.svg").returncode == 0
        assert f"The check {headline}" in (tmp_path / "map.svg").read_text("utf-8")


def test_a_missing_ptd_leaves_the_flash_and_the_file_loaders_ram_unknown():
    manager, budgets = exports.export("mlp", external_constants=True), {"ram": "1GB", "flash": "1GB"}
    verdict = checked(manager.buffer, budgets)
    assert pick(verdict.unknowns, "check") == ["ram", "flash"] and all(".ptd" in row.detail for row in verdict.unknowns)
    with et_perfetto.load(manager.buffer, assume={"loader": "mmap"}) as trace:
        assert pick(trace.check(budgets).unknowns, "check") == ["flash"]


@pytest.mark.parametrize(
    ("source", "device", "budget", "status", "cause"),
    [
        (OUT_OF_MEMORY, "cuda:0", "8GiB", "unknown", "ran out of memory"),
        (OUT_OF_MEMORY, "cuda:0", "50MiB", "FAIL", "ran out of memory"),
        (SAMPLES / "inputs/gpu.json", "cuda:0", "16MiB", "unknown", "reserved 20.0 MiB"),
        (SAMPLES / "inputs/gpu.json", "cuda:0", "20MiB", "ok", "to spare"),
        (SAMPLES / "v1-profile.pftrace.gz", "cpu", "1GiB", "unknown", "before profiling began"),
        (SAMPLES / "inputs/memory.json", 1, "1GiB", "unknown", "no arena sizes"),
        (snapshot(("free_completed", 1), ("free_completed", 1)), "cuda:0", "1GiB", "unknown", "without allocations"),
        (snapshot(("alloc", 1), ("alloc", 2), ("alloc", 1)), "cuda:0", "1MiB", "unknown", "an upper bound"),
        (snapshot(("alloc", 1), ("alloc", 2), ("alloc", 1)), "cuda:0", "2MiB", "ok", "to spare"),
    ],
    ids=["failed", "request over", "cache over", "cache fits", "mid-way", "no sizes", "no allocs", "no frees", "fits"],
)
def test_a_peak_is_judged_by_what_was_recorded(source, device, budget, status, cause):
    [row] = checked(source, {device: budget})
    assert row.status == status and cause in row.detail


def test_a_snapshot_without_history_shows_no_peak():
    block = {"address": MIB, "size": MIB, "requested_size": MIB, "state": "active_allocated"}
    [row] = checked(pickle.dumps([{"device": 0, "address": MIB, "total_size": MIB, "blocks": [block]}]), {1: GIB})
    assert row.status == "unknown" and "no history" in row.detail


def test_what_this_version_skipped_is_a_warning():
    with pytest.warns(UserWarning, match="ignores"):
        verdict = checked(snapshot(("alloc", 1), ("teleport", 1)), {"cuda:0": GIB})
    assert pick(verdict, "check", "status")[-1] == ("input", "warning")


def test_diff_shows_no_saving_where_the_memory_only_went_out_of_sight():
    with et_perfetto.load(CLASSIFIER / "classifier.pte") as known, et_perfetto.load(opaque()) as hidden:
        shown, gated = et_perfetto.diff(known, hidden), et_perfetto.diff(known, hidden, threshold="1GB")
        allowed = et_perfetto.diff(known, hidden, threshold="1GB", allow_unknown=True)
        # From a lower bound to a full figure, growth has a limit.
        assert et_perfetto.diff(hidden, known, threshold="1GB")
        assert pick(et_perfetto.diff(hidden, known, threshold="1MB").unknowns, "section") == ["ram", "ram"]
    rows = [row for row in shown if row.section == "ram" or row.item in ("delegate_workspace", "delegate_tables")]
    assert shown and pick(rows, "change", "percent", "status") == [(None, None, None)] * 4
    assert rows[0].new < 0.6 * rows[0].old and "QnnBackend" in rows[0].detail
    assert not gated and pick(gated.unknowns, "section") == ["ram", "ram"]
    assert allowed and pick(allowed, "status").count("accepted") == 2


def test_diff_fails_on_growth_that_is_certain():
    for old, reason in ((PTE, "grew by at least"), (opaque(), "known part grew by")):
        verdict = et_perfetto.diff(old, opaque(MIB), threshold="10KB", allow_unknown=True)
        assert [reason in row.detail for row in verdict.failures if row.section == "ram"] == [True, True]


def test_diff_cannot_tell_without_a_prediction_or_after_a_failed_allocation():
    for old, new in ((UNPREDICTED, PTE), (UNPREDICTED, UNPREDICTED)):
        assert "ram" in pick(et_perfetto.diff(old, new, threshold="1%").unknowns, "section")
    verdict = et_perfetto.diff(gpu_profile([0]), OUT_OF_MEMORY, threshold="1%")
    assert pick(verdict.unknowns, "section", "change") == [("peak", None)]


def test_diff_on_the_command_line(tmp_path):
    (path := tmp_path / "opaque.pte").write_bytes(opaque())
    refused, allowed = (cli("diff", path, path, "--threshold", "1%", *more) for more in ([], ["--allow-unknown"]))
    assert refused.returncode == 2 and "unknown" in refused.stdout and "QnnBackend" in refused.stderr
    assert allowed.returncode == 0 and "accepted" in allowed.stdout


@needs_corpus
def test_real_delegates_whose_memory_is_unknown_save_nothing():
    vulkan, core_ml = (CORPUS / f"mcu/kws_{name}.pte" for name in ("vulkan", "coreml"))
    rows = [row for row in et_perfetto.diff(vulkan, core_ml) if row.section == "ram"]
    assert pick(rows, "change", "percent") == [(None, None)] * 2 and "Core ML" in rows[0].detail
    assert pick(checked(vulkan, {"workspace": "1KB"}).failures, "check") == ["workspace"]


class ThreeParts(torch.nn.Module):
    """XNNPACK has no cumsum, so each pair of convolutions is a partition with a workspace of its own size."""

    def __init__(self):
        super().__init__()
        self.pairs = torch.nn.ModuleList(
            torch.nn.Sequential(torch.nn.Conv2d(4, width, 3, padding=1), torch.nn.Conv2d(width, 4, 3, padding=1))
            for width in (4, 32, 64)
        )

    def forward(self, x):
        for pair in self.pairs:
            x = pair(x).cumsum(1)
        return x


def test_every_workspace_over_the_budget_is_marked(page, tmp_path):
    with et_perfetto.load(exported(ThreeParts(), torch.randn(1, 4, 16, 16))) as trace:
        least, _, _ = sorted(pick(trace.report("workspaces"), "workspace_bytes"))
        budgets = {"workspace": least}
        [failure] = trace.check(budgets).failures
        picture = trace.svg(budgets=budgets)
        show(page, tmp_path, trace, budgets=budgets)
    assert "2 calls are over it" in failure.detail and picture.count("over the budget of") == 2
    expect(page.locator(".arena h2 .badge.fail:visible")).to_have_count(2)
    expect(page.locator("#overview .badge.fail")).to_have_count(2)
    expect(page.locator(".arena h2 .badge.ok")).to_have_count(1)
