"""What to provision, why it is so large, budgets and diffs."""

import json

import exports
import models
import pytest
import torch
from builders import dump, ethos_u_blob, event, plan, program, single, tensor
from executorch.exir.passes import MemoryPlanningPass
from support import DUMP, PTE, assert_refused, cli, pick, report, trace_bytes

import et_perfetto
from et_perfetto.quantities import parse_size


def arena_totals(rows):
    """Of all methods together, in which an arena that they share counts once."""
    return sum(row.size_bytes for row in rows if row.part == "arena")


def test_shared_state_counts_once():
    manager = exports.shared_state_manager()
    sizes = [exports.planned_sizes(manager, name) for name in ("add_sin", "add_cos")]
    rows = report("provision", manager.buffer, app="arm-runner", assume={"loader": "file"})
    assert arena_totals(rows) == sizes[0][1] + sizes[1][1] + 1024
    own = [row for row in rows if row.method == "add_cos" and row.offset is None and row.name != "this method"]
    common = [row for row in rows if row.method is None and row.part == "file_copy"]
    [total] = [row for row in rows if (row.method, row.name) == ("add_cos", "this method")]
    assert total.part is None and total.size_bytes == sum(pick(own + common, "size_bytes"))


def test_state_that_is_each_methods_own_counts_for_each():
    exported = {name: torch.export.export(models.Accumulator(torch.sin), models.matrix()) for name in "ab"}
    manager = exports.lower(exported)
    assert arena_totals(report("provision", manager.buffer)) == 2 * exports.planned_sizes(manager, "a")[1]


def test_caller_owned_tensors():
    planning = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)
    manager = exports.export("mlp", xnnpack=True, memory_planning_pass=planning)
    callers = [row for row in report("provision", manager.buffer) if row.part == "caller"]
    assert [(row.note.split()[0], row.size_bytes) for row in callers] == [("input", 8 * 64 * 4), ("output", 8 * 16 * 4)]
    boundaries = pick(report("delegates", manager.buffer), "backend", "input_bytes", "output_bytes")
    assert boundaries == [("XnnpackBackend", 8 * 64 * 4, 8 * 96 * 4), ("XnnpackBackend", 8 * 96 * 4, 8 * 16 * 4)]


def test_ethos_u_scratch_is_read_budgeted_and_not_added_across_methods():
    plans = [
        plan([tensor(0, 16), tensor(16, 16)], [("delegate:EthosUBackend", 0, 1)], arenas=[32], name=n) for n in "ab"
    ]
    with et_perfetto.load(program(*plans, blob=ethos_u_blob(5000))) as trace:
        assert pick(trace.report("delegates"), "blob_bytes", "workspace_bytes") == [(len(ethos_u_blob(0)), 5000)] * 2
        assert [row.size_bytes for row in trace.report("provision") if row.part == "temp_allocator"] == [5000]
        assert trace.check({"workspace": 5000}).passed and not trace.check({"workspace": 4999}).passed


def test_a_large_bound_is_the_first_finding_about_ram():
    bound = torch.export.Dim("side", min=4, max=4096)
    exported = torch.export.export(
        torch.nn.Conv2d(3, 29, 1), (torch.randn(1, 3, 64, 64),), dynamic_shapes=({2: bound, 3: bound},)
    )
    finding = next(row for row in report("findings", exports.lower(exported).buffer) if row.resource == "ram")
    assert finding.size_bytes == 2 << 30 and "[1, 3, 4096, 4096]" in finding.finding and "Dim" in finding.advice


def test_long_lived_tensors_are_the_skip_connections(example):
    assert pick(example.report("long_lived")[:2], "module", "at_peak") == [("down1", 1), ("down2", 0)]


def by_part(rows, column="size_bytes"):
    return {part: sum(row[column] or 0 for row in rows if row.part == part) for part in pick(rows, "part")}


def test_constants_count_once_however_many_methods_use_them():
    model, inputs = exports.case("mlp")
    data = exports.lower({name: torch.export.export(model, inputs) for name in "ab"}).buffer
    parts = by_part(report("file_size", data))
    assert parts["constant"] == sum(parameter.nbytes for parameter in model.parameters())
    assert sum(parts.values()) == len(data)


@pytest.mark.parametrize(
    ("name", "xnnpack", "parts"), [("mlp", True, {"delegate", "named_data"}), ("decoder", False, {"initial_state"})]
)
def test_every_byte_of_the_file_is_accounted_for(name, xnnpack, parts):
    data = exports.manager(name, xnnpack).buffer
    sizes = by_part(report("file_size", data))
    assert parts <= set(sizes) and sum(sizes.values()) == len(data) and sizes["padding"] < 1024


def test_external_weights_are_beside_the_program(tmp_path):
    manager = exports.export("mlp", external_constants=True)
    manager.write_tensor_data_to_file(tmp_path)
    [ptd] = tmp_path.glob("*.ptd")
    weights = sum(parameter.nbytes for parameter in exports.case("mlp")[0].parameters())
    for inputs, external in (([], weights), ([ptd], ptd.stat().st_size)):
        rows = report("file_size", manager.buffer, *inputs)
        assert sum(pick(rows, "size_bytes")) == len(manager.buffer)
        assert by_part(rows, "external_bytes")["external"] == external
    alone = by_part(report("file_size", ptd))
    assert alone["named_data"] == weights and sum(alone.values()) == ptd.stat().st_size


def test_the_stock_plan_for_two_conds_is_wrong_and_is_caught(tmp_path):
    manager, (model, inputs) = exports.manager("cond_twice"), exports.case("cond_twice")
    assert not torch.allclose(exports.run(manager, inputs)[0], model(*inputs))
    manager.save(str(tmp_path / "model.pte"))
    result = cli("check", tmp_path / "model.pte")
    assert result.returncode == 1 and "overwrites" in result.stdout
    with et_perfetto.load(manager) as trace:
        assert trace.query("SELECT 1 FROM slice JOIN track ON track.id = track_id WHERE track.name GLOB '*CONFLICTS'")
        assert 'class="conflict"' in trace.svg()
        [room] = trace.report("headroom")
        assert room.tight_planner_bytes > room.planned_bytes and "unsound" in room.note


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("512 kib", 524288),
        ("512KB", 512000),
        ("1.5MB", 1500000),
        ("0x80000", 524288),
        ("512K", 524288),
        (" 2 GiB ", 2 << 30),
        ("1,048,576", 1 << 20),
        ("100 bytes", 100),
        (7, 7),
    ],
)
def test_sizes_as_people_type_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "big", "-1", "1,5MB", "1.2.3", "KiB", "nan", "5 XB"])
def test_what_is_not_a_size(text):
    with pytest.raises(et_perfetto.InputError, match="not a size"):
        parse_size(text)


def test_budgets_hold_planned_bytes(example):
    [arena] = example.report("peak_usage")
    assert example.check({1: arena.planned_bytes, "file": PTE.stat().st_size}).passed
    assert not example.check({"file": PTE.stat().st_size - 1}).passed
    [failure] = [row for row in example.check({1: arena.planned_bytes - 1}) if row.status == "FAIL"]
    assert "unet.py:28" in failure.detail and "tighter plan" in failure.detail


def test_check_on_the_command_line():
    result = cli("check", PTE, "--arena-name", "1=DTCM", "--budget", "dtcm=512 kib")
    assert result.returncode == 1 and "524,288 B" in result.stderr and "arena 1 DTCM" in result.stdout
    assert cli("check", PTE, "--budget", "1=1MB").returncode == 0
    assert_refused(cli("check", PTE, "--budget", "7=1MB"), "no arena '7'")
    assert_refused(cli("check", PTE, "--budget", "1MB"), "MEM_ID=SIZE")
    assert_refused(cli("check", DUMP), "nothing to check")


def test_arena_names_reach_tracks_and_reports(tmp_path):
    named = trace_bytes(tmp_path, PTE, arena_names={1: "DTCM"})
    with et_perfetto.load(named) as trace:
        assert trace.query("SELECT 1 FROM track WHERE name = 'Arena 1 DTCM: live bytes'")
    assert pick(report("peak_usage", named, arena_names={1: "SRAM"}), "arena") == ["SRAM"]
    for source in (PTE, named):
        with pytest.raises(et_perfetto.InputError, match="no arena 2"):
            et_perfetto.load(source, arena_names={2: "SRAM"})


def test_diff_orders_by_change_and_fails_only_on_growth():
    old, new = exports.manager("cnn"), exports.manager("wide_cnn")
    growth = exports.planned_sizes(new)[1] - exports.planned_sizes(old)[1]
    rows = et_perfetto.diff(old, new)
    changes = {(row.section, row.item): row.change for row in rows}
    assert rows.passed and changes["arena", "mem_id 1"] == growth
    assert changes["file", "total"] == len(new.buffer) - len(old.buffer)
    assert changes["module memory", "stem"] == 8 * 32 * 32 * 4
    sections = pick(rows, "section")
    totals = rows[: sections.index("ram part")]
    assert set(pick(totals, "section")) == {"ram", "flash", "arena", "peak", "file"} - set(sections[len(totals) :])
    for group in (totals, [row for row in rows if row.section == "module memory"]):
        assert pick(group, "change") == sorted(pick(group, "change"), key=abs, reverse=True)
    assert not et_perfetto.diff(old, new, threshold="10%").passed
    assert et_perfetto.diff(old, new, threshold="1MiB").passed
    assert et_perfetto.diff(new, old, threshold=0).passed
    assert len(et_perfetto.diff(old, old.buffer)) == 0


def test_diff_compares_time_per_warm_run():
    model = single([tensor(0, 16), tensor(16, 16)], [("aten::sin", [0], 1)], arenas=[32])

    def timed(*durations):
        starts = range(10**6, 10**9, 10**6)
        return [
            model,
            dump(
                *(
                    [event("OPERATOR_CALL", s, s + d, 0), event("Method::execute", s, s + d)]
                    for s, d in zip(starts, durations, strict=False)
                )
            ),
        ]

    rows = et_perfetto.diff(timed(9000, 100, 100, 100), timed(5000, 150), time_threshold="20%")
    assert pick(rows, "section", "old", "new", "status") == [
        ("first run time", 9000, 5000, None),
        ("run time", 100, 150, "FAIL"),
        ("operator time", 100, 150, None),
    ]
    assert any("run time" in note for note in et_perfetto.diff(timed(100), model).notes)


def test_diff_on_the_command_line(tmp_path):
    old, new = tmp_path / "old.pte", tmp_path / "new.pte"
    exports.manager("cnn").save(str(old))
    exports.manager("wide_cnn").save(str(new))
    result = cli("diff", old, new, "--threshold", "5%", "--format", "markdown")
    assert result.returncode == 1 and result.stdout.startswith("| status | section |") and "FAIL" in result.stderr
    assert json.loads(cli("diff", old, old, "--format", "json").stdout) == []
