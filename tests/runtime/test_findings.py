"""Each finding's advice is applied, and the real runtime, planner or profiler shows what it gained."""

import contextlib
import functools
import re

import builders
import dump_times
import exports
import pytest
import ram_probe
import remedies
import torch
from support import CORPUS, ROOT, needs_corpus, pick, report
from torch import nn
from torch.utils.checkpoint import checkpoint

import et_perfetto
from et_perfetto.query import package

PAGE = (ROOT / "docs/findings.md").read_text("utf-8")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Gives the folder of a case in `remedies`, with its program and any record."""

    @functools.cache
    def folder(case, fixed):
        torch.manual_seed(0)
        manager, path = getattr(remedies, case)(fixed), tmp_path_factory.mktemp(case)
        manager.save(str(path / "model.pte"))
        with contextlib.suppress(RuntimeError):
            manager.get_etrecord().save(str(path / "model.etrecord"))
        return path

    return folder


def finding(rule, *inputs, **options):
    [row] = [row for row in report("findings", *inputs, **options) if row.rule == rule]
    return row


def rules(*inputs, **options):
    return pick(report("findings", *inputs, **options), "rule")


def ram(folder):
    measured = ram_probe.measure(folder / "model.pte")
    return measured.total_heap_bytes + measured.planned_bytes + measured.method_allocator_bytes


def flash(folder):
    return (folder / "model.pte").stat().st_size


def arena(folder):
    return ram_probe.measure(folder / "model.pte", methods=["forward"], run=False).planned_bytes


def fall(measure, exported, case):
    return measure(exported(case, False)) - measure(exported(case, True))


@pytest.mark.parametrize(
    ("rule", "resource"),
    [
        ("decomposed_attention", "ram"),
        ("float_weights", "ram"),
        ("float_layers", "ram"),
        ("float_io", "ram"),
        ("dequantized_weights", "ram"),
        ("transposed_weights", "ram"),
        ("state_copies", "ram"),
        ("loose_plan", "ram"),
        ("float_embedding", "flash"),
        ("unused_constants", "flash"),
        ("stack_traces", "flash"),
    ],
)
def test_the_advice_saves_what_it_promises(exported, rule, resource):
    found, measure = finding(rule, exported(rule, False)), {"ram": ram, "flash": flash}[resource]
    assert found.resource == resource
    assert found.percent == pytest.approx(100 * found.size_bytes / measure(exported(rule, False)), abs=3)
    assert fall(measure, exported, rule) == pytest.approx(found.saving, rel=0.1)
    assert rule not in rules(exported(rule, True))


@pytest.mark.parametrize(
    ("rule", "measure", "share"),
    [
        ("dynamic_bounds", ram, 3 / 4),  # a quarter of the bound
        ("large_state", ram, 1 / 2),  # half of the context
        ("large_tensor", ram, 3 / 4),  # four pieces
        ("trainable_weights", arena, 2),  # the weights and their gradients
        ("fallback_operator", ram, 1),
        ("padding", flash, 1),
    ],
)
def test_advice_without_a_promise_saves_in_proportion(exported, rule, measure, share):
    found = finding(rule, exported(rule, False))
    assert found.saving is None
    assert fall(measure, exported, rule) >= 0.9 * share * found.size_bytes


def test_quantizing_shrinks_the_file_as_much_as_the_ram(exported):
    saving = finding("float_weights", exported("float_weights", False)).saving
    assert fall(flash, exported, "float_weights") == pytest.approx(saving, rel=0.1)


def test_attention_outside_a_delegate_gains_without_a_promise(exported):
    found = finding("decomposed_attention", exported("portable_attention", False))
    assert found.saving is None and fall(ram, exported, "portable_attention") >= 0.3 * found.size_bytes


@pytest.mark.parametrize("loader", ["file", "buffer"])
def test_the_mmap_loader_lowers_the_load_peak(exported, loader):
    program = exported("file_loader", False) / "model.pte"
    before, after = (ram_probe.measure(program, loader=each).peak_heap_bytes for each in (loader, "mmap"))
    # The probe leaves out the buffer that it owns.
    before += program.stat().st_size if loader == "buffer" else 0
    found = finding("file_loader", program, assume={"loader": loader})
    assert before - after == pytest.approx(found.saving, rel=0.02)
    assert "file_loader" not in rules(program, assume={"loader": "mmap"})


def test_a_second_peak_limits_or_cancels_the_promise(exported):
    found = finding("transposed_weights", exported("second_peak", False))
    assert found.saving == pytest.approx(fall(arena, exported, "second_peak"), rel=0.05)
    assert found.saving < 0.6 * found.size_bytes
    assert fall(arena, exported, "equal_peak") < 0.02 * found.size_bytes
    assert "transposed_weights" not in rules(exported("equal_peak", False))


@pytest.mark.parametrize("case", ["decomposed_attention", "dequantized_weights", "fallback_operator", "state_copies"])
def test_a_tensor_with_a_known_cause_gets_no_other_advice(exported, case):
    found = rules(exported(case, False))
    assert set(found) & {"large_tensor", "fallback_operator", "transposed_weights", case} == {case}


def test_findings_name_the_operator_and_its_line(exported):
    fallback = finding("fallback_operator", exported("fallback_operator", False)).finding
    assert re.match(r"aten::erf\.out at \w+\.py:\d+ fell back .* 1 graph break", fallback)
    assert "remedies.py:" in finding("decomposed_attention", exported("decomposed_attention", False)).finding
    assert "fully_connected in 0" in finding("float_layers", exported("float_layers", False)).finding
    assert "large_state" not in rules(exported("trainable_weights", False))


def timed(folder, inputs, tmp_path):
    exports.record_dump(folder / "model.pte", [("forward", inputs)] * 2, tmp_path / "run.etdp")
    dump_times.make_certain(tmp_path / "run.etdp")
    return et_perfetto.load(folder / "model.pte", tmp_path / "run.etdp")


GUARD = ["where.self_out", "eq.Scalar_out", "any.out", "logical_not.out", "full_like.out", "mul.Scalar_out"]


@pytest.mark.parametrize(
    ("rule", "shape", "blamed"),
    [
        ("decomposed_attention", (1, 512, 32), [f"aten::{name}" for name in (*GUARD, "expand_copy.out")]),
        ("fallback_operator", (128, 16), ["aten::erf.out"]),
        ("layout_transposes", (1, 8, 96, 96), ["transpose (inserted)"]),
        ("transposed_weights", (2, 256), ["aten::permute_copy.out"]),
        (
            "dequantized_weights",
            (2, 256),
            ["quantized_decomposed::dequantize_per_channel.out", "aten::permute_copy.out"],
        ),
    ],
)
def test_the_work_that_took_the_time_is_gone(exported, tmp_path, rule, shape, blamed):
    with timed(exported(rule, False), [torch.randn(shape)], tmp_path) as trace:
        # The rule's own view, since the report lists only the large shares.
        rows = trace.query(f"SELECT time, finding FROM _et_finding_{rule} WHERE resource = 'time'")
        [row] = [row for row in rows if len(rows) == 1 or row.finding.startswith(blamed[0])]
        times = [each for each in trace.query("SELECT * FROM et_work_time") if each.operator in blamed]
    assert set(pick(times, "operator")) == set(blamed)
    certain = [each for each in times if each.operator != "aten::expand_copy.out"]
    assert sum(pick(certain, "time_per_run")) <= row.time <= sum(pick(times, "time_per_run"))
    with et_perfetto.load(exported(rule, True)) as trace:
        left = trace.query("SELECT operator FROM et_instructions UNION SELECT operator FROM et_layers")
    assert not set(pick(left, "operator")) & set(blamed)


@pytest.mark.parametrize("last", ["cortex_m::quantized_linear", "aten::amax"])
def test_a_float_section_in_an_int8_model_is_a_fallback(last):
    sizes = [(0, 4096), (4096, 4096), (8192, 16384), (24576, 16384), (0, 4096), (4096, 16)]
    operators = ["cortex_m::quantized_conv2d", "cortex_m::dequantize_per_tensor", "aten::erf"]
    operators += ["cortex_m::quantize_per_tensor", last]
    calls = [(operator, [step], step + 1) for step, operator in enumerate(operators)]
    program = builders.single([builders.tensor(*each) for each in sizes], calls, arenas=[40960], outputs=[5])
    found = finding("fallback_operator", program)
    assert found.size_bytes == 2 * 16384 and re.match(r"aten::erf\S* fell back .* in float", found.finding)


def test_findings_are_ranked_by_share_and_the_trivial_are_dropped(exported):
    folder = exported("file_loader", False)
    rows = report("findings", folder)
    assert pick(rows, "rule") == ["file_loader", "float_embedding", "float_weights"]
    assert pick(rows, "percent") == sorted(pick(rows, "percent"), reverse=True)
    with et_perfetto.load(folder) as trace:
        assert trace.query("SELECT * FROM _et_rule_rows WHERE rule = 'large_tensor' OR rule = 'padding'")
        assert re.findall(r"- \d+% of ([\w ]+):", trace.summary()) == ["load peak", "flash", "RAM"]


def profiled(step, steps=1):
    flags = {"profile_memory": True, "record_shapes": True, "with_stack": True}
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=steps, repeat=1)
    with torch.profiler.profile(schedule=schedule, **flags) as profile:
        for _ in range(1 + steps):
            step()
            profile.step()
    return profile


def peak(profile):
    return report("peak_usage", profile)[0].peak_live_bytes


def test_fewer_activations_lower_a_profiles_peak():
    blocks = nn.Sequential(
        *(nn.Sequential(*(nn.Sequential(nn.Linear(16, 16), nn.Tanh()) for _ in range(6))) for _ in range(6))
    )
    batch = torch.randn(1024, 16)

    def checkpointed():
        functools.reduce(lambda x, block: checkpoint(block, x, use_reentrant=False), blocks, batch).sum().backward()

    before = profiled(lambda: blocks(batch).sum().backward())
    at_stake = finding("activations", before).size_bytes
    for step in (lambda: blocks(batch[:512]).sum().backward(), checkpointed, torch.no_grad()(lambda: blocks(batch))):
        assert peak(before) - peak(profiled(step)) >= 0.45 * at_stake


def test_pieces_lower_a_profiles_peak():
    points = torch.randn(512, 4)
    before, after = (profiled(lambda pieces=pieces: remedies.distances(points, pieces)) for pieces in (1, 4))
    assert peak(before) - peak(after) == pytest.approx(0.75 * finding("large_tensor", before).size_bytes, rel=0.05)


def test_keeping_nothing_ends_the_growth():
    kept = []
    before = profiled(lambda: kept.append(torch.ones(1000)), steps=4)
    after = profiled(lambda: torch.ones(1000), steps=4)
    assert finding("growth", before).size_bytes == 3 * 4000 <= peak(before) - peak(after)
    assert "growth" not in rules(after)


@needs_corpus
@pytest.mark.parametrize(
    ("path", "expected", "words"),
    [
        ("faults/advice/graph_break.pte", ["float_weights", "fallback_operator", "loose_plan"], "aten::erf"),
        ("mcu/kws_u55_shared.pte", ["fallback_operator"], "aten::avg_pool2d"),
        ("faults/advice/training.pte", ["trainable_weights"], "Trainable weights"),
        ("mcu/vww_cortex_m55.pte", ["float_io", "unused_constants"], "float tensors"),
        (
            "mcu/anomaly_portable_int8.pte",
            ["dequantized_weights", "loose_plan"],
            "dequantized into the arena on every run",
        ),
    ],
)
def test_the_corpus_gets_the_right_advice(path, expected, words):
    rows = report("findings", CORPUS / path)
    assert pick(rows, "rule") == expected and any(words in row.finding for row in rows)


@needs_corpus
def test_int8_input_and_then_optimize_keep_the_promise_on_a_cortex_m(tmp_path):
    before, after = (CORPUS / f"mcu/vww_cortex_m55{name}.pte" for name in ("", "_int8_io"))
    arena, *_ = et_perfetto.optimize(after, output=tmp_path / "small.pte")
    assert finding("float_io", before).saving == 138_240 - arena.after_bytes
    assert finding("unused_constants", before).saving == 37_120


@needs_corpus
def test_scratch_inside_a_blob_is_not_asked_of_the_temp_allocator():
    program = CORPUS / "faults/advice/ethos_embedded_scratch.pte"
    notes = " ".join(row.note or "" for row in report("provision", program))
    assert not rules(program)
    assert "must be in RAM" in notes and "flash" not in notes and "temp allocator" not in notes


def test_the_page_lists_every_rule():
    defined = re.findall(r"VIEW _et_finding_(\w+)", "".join(package.modules().values()))
    listed = re.findall(r"FROM _et_finding_(\w+)", package.modules()["executorch.findings"])
    assert sorted(defined) == sorted(listed) == sorted(re.findall(r"^### (\w+)$", PAGE, re.MULTILINE))


def test_the_pages_examples_run_in_order():
    names = {}
    for code in re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL):
        exec(compile(code, "findings.md", "exec"), names)
    q = torch.randn(2, 3, 5, 4)
    for options in ({}, {"is_causal": True}, {"attn_mask": torch.rand(2, 1, 5, 5) + torch.eye(5) > 0.5, "scale": 0.3}):
        expected = torch.nn.functional.scaled_dot_product_attention(q, q, q, **options)
        torch.testing.assert_close(names["attention"](q, q, q, **options), expected)
