"""The whole RAM: its parts and totals against the real runtime, and how it is shown and gated."""

import json
import re
from collections import Counter

import exports
import models
import pytest
import ram_probe
import torch
from builders import ethos_u_blob, plan, program, tensor
from ram_probe import as_probed
from support import CORPUS, DUMP, PTE, ROOT, assert_refused, cli, needs_corpus, pick, report, trace_bytes

import et_perfetto
from et_perfetto.model.assumptions import Target

CLASSIFIER = ROOT / "examples" / "xnnpack" / "classifier.pte"
TOTALS = ("ram_total", "ram_load_peak", "ram_one_method", "flash_total")
CPUS = {
    "arm64": "aarch64 dot product (Cortex-A76)",
    "arm64-i8mm": "aarch64 i8mm",
    "arm64-a53": "aarch64 baseline (Cortex-A53)",
}


def by_part(*inputs, **options):
    """Also holds that the parts add up to their total."""
    sizes = Counter()
    for row in report("provision", *inputs, **options):
        assert row.basis in ("exact", "modelled", "at least", "unknown")
        sizes[row.part] += row.size_bytes or 0
    assert sum(size for part, size in sizes.items() if part not in (None, *TOTALS)) == sizes["ram_total"]
    assert sizes["ram_one_method"] <= sizes["ram_total"] <= sizes["ram_load_peak"]
    return sizes


@pytest.fixture
def host():
    return ram_probe.require_host_target()


@pytest.fixture(scope="module")
def two_methods(tmp_path_factory):
    """Both use the same weights, and a portable kernel splits each in two."""
    model, path = models.Mlp().eval(), tmp_path_factory.mktemp("ram") / "two.pte"
    exported = {name: torch.export.export(model, (torch.randn(rows, 64),)) for name, rows in (("one", 1), ("many", 64))}
    exports.lower(exported, xnnpack=True).save(str(path))
    return path


def assert_as_measured(sizes, real):
    outside_heap = real.planned_bytes + real.method_allocator_bytes + real.temp_peak_bytes
    assert sizes["method_allocator"] == real.method_allocator_bytes
    assert sizes["delegate_workspace"] == real.xnnpack_workspace_bytes
    assert sizes["packed_weights"] == real.xnnpack_packed_bytes
    assert sizes["ram_total"] == pytest.approx(outside_heap + real.total_heap_bytes, abs=2_048)
    assert sizes["ram_load_peak"] == pytest.approx(outside_heap + real.peak_heap_bytes, abs=4_096)


@pytest.mark.parametrize(
    ("assume", "setup"),
    [
        ({}, {}),
        ({"loader": "mmap"}, {"loader": "mmap"}),
        ({"workspace": "separate"}, {"shared_workspace": False}),
        ({"weight_cache": "on"}, {"weight_cache": True}),
        ({"temp_allocator": "malloc"}, {"temp_allocator": "malloc"}),
        ({"threads": 4}, {"threads": 4}),
    ],
    ids=str,
)
def test_each_assumption_against_the_runtime(two_methods, host, assume, setup):
    assert_as_measured(by_part(two_methods, **as_probed(host, **assume)), ram_probe.measure(two_methods, **setup))


def test_one_method_at_a_time_and_one_selected(two_methods, host, tmp_path):
    alone = by_part(two_methods, **as_probed(host), method="many")
    assert_as_measured(alone, ram_probe.measure(two_methods, methods=["many"]))
    assert by_part(two_methods, **as_probed(host))["ram_one_method"] == alone["ram_total"]
    assert by_part(trace_bytes(tmp_path, two_methods, **as_probed(host)), method="many") == alone


def test_loading_holds_the_weights_twice(host, tmp_path):
    path = tmp_path / "wide.pte"
    exports.lower(torch.export.export(torch.nn.Linear(512, 512), (torch.randn(1, 512),)), xnnpack=True).save(str(path))
    sizes = by_part(path, **as_probed(host))
    assert_as_measured(sizes, ram_probe.measure(path))
    with et_perfetto.load(path, **as_probed(host)) as trace:
        rows = trace.check({"ram": sizes["ram_total"]})
        assert pick(rows.failures, "check", "used_bytes") == [("ram", sizes["ram_load_peak"])]
    # The advice in that failure.
    assert by_part(path, assume={"loader": "mmap"})["ram_load_peak"] < 0.6 * sizes["ram_load_peak"]


def test_the_readme_shows_what_the_runtime_takes(host):
    real = ram_probe.measure_module(CLASSIFIER, threads=4)
    assert by_part(CLASSIFIER, target=host.value, app="cpp")["ram_total"] == pytest.approx(real.held_bytes, abs=500)
    if host.value == "x86-avx2":
        [stated] = re.findall(r"real runtime takes ([\d,]+) B", (ROOT / "README.md").read_text("utf-8"))
        # The heap also holds the file's path.
        assert int(stated.replace(",", "")) == pytest.approx(real.held_bytes, abs=500)


@pytest.mark.parametrize("xnnpack", [False, True])
def test_weights_in_a_ptd(host, tmp_path, xnnpack):
    from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted

    model, inputs = exports.case("mlp")
    module = torch.export.export(model, inputs).module()
    delegate_external_constants_pass_unlifted(module=module, gen_tag_fn=lambda node: "weights")
    manager = exports.lower(torch.export.export(module, inputs), xnnpack=xnnpack, external_constants=not xnnpack)
    manager.save(str(pte := tmp_path / "model.pte"))
    manager.write_tensor_data_to_file(tmp_path)
    [ptd] = tmp_path.glob("*.ptd")
    sizes = by_part(pte, ptd, **as_probed(host))
    assert_as_measured(sizes, ram_probe.measure(pte, ptd=[ptd]))
    assert sizes["flash_total"] == pte.stat().st_size + ptd.stat().st_size
    with et_perfetto.load(pte) as trace:
        [flash] = [row for row in trace.report("provision") if row.part == "flash_total"]
        assert flash.size_bytes == pte.stat().st_size + sum(each.nbytes for each in model.parameters())
        assert flash.basis == "at least" and ".ptd" in flash.note and ".ptd" in trace.notes[0]
        assert trace.check({"flash": "1MB"})[1].status == "unknown"


def test_flash_is_promised_only_where_it_is_true():
    def promises(*inputs, **options):
        rows = report("provision", *inputs, **options)
        return {row.name for row in rows if "stay in flash" in (row.note or "")}

    assert promises(PTE) == promises(PTE, assume={"loader": "buffer"}) == promises(CLASSIFIER) == set()
    assert promises(PTE, target="cortex-m") == {"constants", "rest of the file"}
    assert by_part(PTE, assume={"loader": "buffer"})["file_copy"] == PTE.stat().st_size


def delegated(backend, blob):
    return program(plan([tensor(0, 16), tensor(16, 16)], [(f"delegate:{backend}", 0, 1)], arenas=[32]), blob=blob)


@pytest.mark.parametrize("backend", ["QnnBackend", "XnnpackBackend"])
def test_an_unknown_part_can_fail_a_budget_but_not_pass_it(backend):
    with et_perfetto.load(delegated(backend, b"?" * 5000)) as trace:
        rows = {row.part: row for row in trace.report("provision")}
        assert pick([rows["packed_weights"], rows["ram_total"]], "basis") == ["at least"] * 2
        assert rows["packed_weights"].size_bytes == 5000 and backend in rows["delegate_workspace"].note
        assert [trace.check({"ram": size})[1].status for size in (5000, "1GB")] == ["FAIL", "unknown"]
        assert trace.summary().startswith("RAM: at least")


def test_budgets_and_the_assumptions_on_the_command_line():
    sizes = by_part(CLASSIFIER)
    passing = cli(
        "check", CLASSIFIER, "--budget", f"ram={sizes['ram_load_peak']}", "--budget", f"flash={sizes['flash_total']}"
    )
    assert passing.returncode == 0 and "RAM is predicted for android on arm64." in passing.stderr
    for budget in (f"ram={sizes['ram_load_peak'] - 1}", f"flash={sizes['flash_total'] - 1}"):
        assert cli("check", CLASSIFIER, "--budget", budget).returncode == 1
    assert "arena 1 ram" in cli("check", CLASSIFIER, "--arena-name", "1=ram", "--budget", "1=1MB").stdout
    assert_refused(cli("summary", PTE, "--target", "riscv"), "not a target", "arm64-i8mm")
    assert_refused(cli("summary", PTE, "--assume", "loader=disk"), "file, mmap, mlock, buffer")
    assert_refused(cli("summary", PTE, "--app", "watch"), "not an app", "android-llm")
    assert_refused(cli("summary", PTE, "--app", "ios", "--target", "cortex-m"), "does not run on cortex-m")
    assert_refused(cli("summary", PTE, "--assume", "cores=2"), "no assumption 'cores'")
    assert_refused(cli("summary", DUMP, "--target", "arm64"), "Pass its .pte")


def test_a_finished_trace_is_not_predicted_again(tmp_path):
    data = trace_bytes(tmp_path, CLASSIFIER, target="arm64-a53", assume={"threads": 2})
    assert (
        by_part(data)
        == by_part(data, target="arm64-a53")
        == by_part(CLASSIFIER, target="arm64-a53", assume={"threads": "2"})
    )
    assert by_part(data, app="android", assume={"threads": 2}) == by_part(data)
    for options in ({"target": "arm64"}, {"assume": {"threads": 1}}, {"app": "ios"}, {"app": "android"}):
        with pytest.raises(et_perfetto.InputError, match="cannot be predicted again"):
            et_perfetto.load(data, **options)


def test_diff_gates_ram_that_the_arenas_do_not_show():
    old, new = (exports.manager(name, xnnpack=True).buffer for name in ("cnn", "wide_cnn"))
    rows = et_perfetto.diff(old, new, threshold="1%")
    [total] = [row for row in rows if (row.section, row.item) == ("ram", "total")]
    assert (total.change, total.status) == (by_part(new)["ram_total"] - by_part(old)["ram_total"], "FAIL")
    assert sum(row.change for row in rows if row.section == "ram part") == total.change
    assert "predicted for android on arm64" in rows.notes[0]


@pytest.mark.parametrize("inputs", [lambda: CLASSIFIER.parent, lambda: exports.shared_state_manager().buffer])
def test_the_counters_are_the_parts(inputs):
    with et_perfetto.load(inputs()) as trace:
        drawn = trace.query(
            """SELECT substr(name, 6) AS part, CAST(max(value) AS INTEGER) AS size_bytes
            FROM counter JOIN counter_track ON counter_track.id = track_id WHERE name GLOB 'RAM: *' GROUP BY name"""
        )
        parts = trace.query("SELECT part, size_bytes FROM et_ram_parts")
    assert sorted(pick(drawn, "part", "size_bytes")) == sorted(pick(parts, "part", "size_bytes"))


def test_a_workspace_is_drawn_like_an_arena():
    with et_perfetto.load(CLASSIFIER) as trace:
        [workspace], tensors = trace.report("workspaces"), trace.report("workspace_tensors")
        assert workspace.workspace_bytes == by_part(CLASSIFIER)["delegate_workspace"]
        assert sum(row.size_bytes for row in tensors if row.at_peak) == workspace.peak_live_bytes
        assert max(row.offset + row.size_bytes for row in tensors) <= workspace.workspace_bytes
        assert len(trace.report("peak_usage")) == 1 and len(trace.report("tensors")) == 2
        drawn = trace.query(
            """SELECT s.dur = 1000 * (t.last_layer - t.first_layer + 1) AND s.depth = 0 AND s.ts >= call.ts
              AND s.ts + s.dur <= call.ts + call.dur AS is_in_place
            FROM et_allocations AS t JOIN slice AS s ON s.id = t.slice_id
            JOIN et_instructions AS i ON i.id = t.call_id JOIN slice AS call ON call.id = i.slice_id"""
        )
    assert pick(drawn, "is_in_place") == [1] * len(tensors)


def test_totals_come_first():
    rows = report("provision", exports.shared_state_manager().buffer)
    assert pick(rows[:4], "part") == list(TOTALS)
    parts = [row for row in rows[4:] if row.part]
    assert list(rows[4 : 4 + len(parts)]) == sorted(parts, key=lambda row: -row.size_bytes)


def test_a_runners_log_is_put_beside_the_prediction():
    data = delegated("EthosUBackend", ethos_u_blob(5000))
    method_pool, temp_pool, *_ = report("pools", data)
    assert temp_pool.definition.startswith("#define ET_ARM_BAREMETAL_SCRATCH_TEMP_ALLOCATOR_POOL_SIZE 5000")

    def log(size):
        lines = [f"model_pte_program_size: {size} bytes.", f"method_allocator_used: {method_pool.size_bytes + 8} / 9"]
        return "".join(f"I [executorch] {line}\n" for line in lines).encode()

    rows = {row.name: row for row in report("runner_log", data, log(len(data)))}
    assert rows["method_allocator_used"].difference_bytes == 8
    with et_perfetto.load(data, log(1)) as trace:
        assert "not compared" in trace.notes[0] and set(pick(trace.report("runner_log"), "measured_bytes")) == {None}
    with pytest.raises(et_perfetto.InputError, match=r"Pass its \.pte"):
        et_perfetto.load(log(1))


@needs_corpus
@pytest.mark.parametrize("path", sorted(CORPUS.glob("xnnpack/*.pte")), ids=lambda path: path.stem)
def test_the_whole_ram_on_every_target(path):
    truth = json.loads(path.with_suffix(".ram.json").read_text())
    for target, real in {
        "x86-avx2": truth,
        **{target: truth["emulated_cpus"][cpu] for target, cpu in CPUS.items()},
    }.items():
        whole = sum(
            real[key] for key in ("planned_bytes", "method_allocator_bytes", "temp_peak_bytes", "total_heap_bytes")
        )
        assert by_part(path, **as_probed(Target(target), executorch="1.5"))["ram_total"] == pytest.approx(
            whole, rel=0.005
        ), target


@needs_corpus
def test_a_real_log_of_the_runner():
    as_logged = {"assume": {"executorch": "1.5"}}
    rows = report("runner_log", CORPUS / "mcu/kws_u55_shared.pte", CORPUS / "mcu/kws_u55_shared.ticks.log", **as_logged)
    assert [row.difference_bytes for row in rows if row.predicted_bytes is not None] == [0] * 4
    assert report("pools", CORPUS / "mcu/kws_cortex_m55.pte", **as_logged)[0].size_bytes == 31_520


@needs_corpus
def test_fast_scratch_is_not_left_out_of_a_budget():
    with et_perfetto.load(CORPUS / "mcu/vww_u85_dedicated.pte") as trace:
        assert pick(trace.check({"workspace": "32KiB"})[1:], "status", "used_bytes") == [
            ("ok", 27_648),
            ("warning", 185_104),
        ]
        assert not trace.check({"fast_scratch": "128KiB"}).passed and not trace.check({"ram": "256KiB"}).passed
