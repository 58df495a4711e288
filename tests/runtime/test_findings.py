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
    """Of those that give advice."""
    return [rule for rule in pick(report("findings", *inputs, **options), "rule") if rule != "needed"]


def ram(folder, **options):
    measured = ram_probe.measure(folder / "model.pte", **options)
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
        ("unused_indices", "ram"),
        ("full_logits", "ram"),
        ("float_embedding", "flash"),
        ("int8_embedding", "flash"),
        ("tied_table", "flash"),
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
        ("large_tables", ram, 3 / 4),  # half of each side
        ("trainable_weights", arena, 2),  # the weights and their gradients
        ("fallback_operator", ram, 1),
        ("padding", flash, 1),
    ],
)
def test_advice_without_a_promise_saves_in_proportion(exported, rule, measure, share):
    found = finding(rule, exported(rule, False))
    assert found.saving is None
    assert fall(measure, exported, rule) >= 0.9 * share * found.size_bytes


@pytest.mark.parametrize(
    ("rule", "case", "share"),
    [
        ("dynamic_bounds", "dynamic_workspace", 3 / 4),  # a quarter of the bound
        ("unused_indices", "overlapping_pool", 0.8),  # in a delegate, which has its tables
        ("unrolled_loop", "unrolled_loop", 0.6),  # two steps of eight, in as many partitions
    ],
)
def test_so_does_advice_about_delegates(exported, rule, case, share):
    found = finding(rule, exported(case, False))
    cached = functools.partial(ram, weight_cache=True)
    assert found.saving is None and fall(cached, exported, case) >= 0.9 * share * found.size_bytes


def test_weights_count_as_often_as_they_are_packed(exported):
    floats, int8 = (exported("several_widths", fixed) for fixed in (False, True))
    options = ram_probe.as_probed(ram_probe.require_host_target())
    assert rules(floats, **options) == ["repeated_packing", "float_weights", "loading_peak"]
    cached = ram(floats, weight_cache=True)
    assert finding("repeated_packing", floats, **options).saving == pytest.approx(ram(floats) - cached, rel=0.02)
    assert finding("float_weights", floats, **options).saving == pytest.approx(ram(floats) - ram(int8), rel=0.03)
    options["assume"]["weight_cache"] = "on"
    assert rules(floats, **options) == ["float_weights", "loading_peak"]
    assert "to the same scales" in finding("float_weights", floats, **options).advice
    saved = cached - ram(int8, weight_cache=True)
    assert finding("float_weights", floats, **options).saving == pytest.approx(saved, rel=0.03)


def test_channels_last_and_then_a_smaller_output(exported):
    folder = exported("transposed_images", False)
    assert rules(folder) == ["layout_transposes", "upsampled_output", "large_tables"]
    saved = fall(ram, exported, "transposed_images")
    assert finding("layout_transposes", folder).saving == pytest.approx(saved, rel=0.02)
    assert "layout_transposes" not in rules(exported("transposed_images", True))
    smaller = exported("upsampled_output", True)
    assert ram(folder) - ram(smaller) >= finding("upsampled_output", folder).size_bytes
    assert "upsampled_output" not in rules(smaller)


def test_channels_last_needs_its_pools_rewritten(exported):
    before, naive, careful = exported("squeezed", False), exported("squeezed", True), exported("squeezed_by_mean", True)
    assert "x.mean((2, 3), keepdim=True)" in finding("layout_transposes", before).advice
    assert "x.mean" not in finding("layout_transposes", exported("layout_transposes", False)).advice

    def counts(after):
        return [(row.section, row.old, row.new) for row in et_perfetto.diff(before, after) if row.unit == "count"]

    assert counts(naive) == [("partitions", 1, 2), ("graph breaks", 0, 1)]
    assert "as_strided_copy.out: XNNPACK has no such operator" in report("graph_breaks", naive)[0].reasons
    assert counts(careful) == [] and ram(before) - ram(careful) >= finding("layout_transposes", before).saving


def test_an_int8_cache_saves_what_it_promises(exported):
    before, after = (exported("float_cache", fixed) for fixed in (False, True))
    [library] = (ram_probe.installed("executorch") / "extension/llm/custom_ops").glob("*custom_ops_aot_lib.so")
    measure = functools.partial(ram, command=ram_probe.probe_inside_python(library))
    assert measure(before) - measure(after) == pytest.approx(finding("float_cache", before).saving, rel=0.1)
    assert [report("context", each)[0].state_bytes_per_token for each in (before, after)] == [1024, 276]
    assert "large_state" not in rules(before) and "float_cache" not in rules(after)


def test_a_tied_table_is_known_by_its_values(exported):
    assert finding("tied_table", exported("tables_in_4_bits", True)).size_bytes == 4000 * 64 // 2
    assert "tied_table" not in rules(exported("tables_in_4_bits", False)) + rules(exported("full_logits", False))
    assert fall(ram, exported, "tied_table") >= 0.9 * 4000 * 64 * 4
    assert "fallback_operator" not in rules(exported("tied_table", True))


@pytest.mark.parametrize(
    ("case", "rule", "words"),
    [
        ("no_delegate", "no_delegate", "Nothing is delegated"),
        ("no_delegate_in_bfloat16", "no_delegate", "XNNPACK takes no bfloat16"),
        ("computed_weights", "fallback_operator", "its weight is computed"),
    ],
)
def test_arithmetic_outside_a_delegate_comes_first_without_a_dump(exported, case, rule, words):
    first = report("findings", exported(case, False))[0]
    assert (first.rule, first.resource, first.percent) == (rule, "time", None) and words in first.finding
    assert all(row.layer is not None for row in report("compute", exported(case, True)) if row.macs)
    assert rule not in rules(exported(case, True))


def test_firmware_is_not_sent_to_a_phones_backend(exported):
    advice = finding("no_delegate", exported("no_delegate", False), target="cortex-m").advice
    assert "Cortex-M" in advice and "Xnnpack" not in advice


@pytest.mark.parametrize("folder", ["", "decoder", "xnnpack", "xnnpack_int8", "ethos_u/final.pte"])
def test_every_part_over_a_fifth_is_accounted_for(folder):
    with et_perfetto.load(ROOT / "examples" / folder) as trace:
        summary = trace.overview()
    wholes = {"ram": summary.ram.total_bytes, "flash": summary.flash.total_bytes}
    for resource, parts in (("ram", summary.ram.parts), ("flash", summary.flash.parts)):
        large = [part.size_bytes for part in parts if 5 * (part.size_bytes or 0) > wholes[resource]]
        # Float weights are listed once, though they are both.
        own = [each for each in summary.findings if each.resource == resource or each.rule == "float_weights"]
        assert large and sum(each.size_bytes for each in own) >= sum(large) - len(large) * wholes[resource] / 5
    for timed_method in summary.times:
        shares = [each.percent for each in summary.findings if each.resource == "time"]
        slowest = 100 * timed_method.operators[0].time / timed_method.operator_time
        assert slowest <= 20 or sum(shares) >= slowest - 20
    needed = [each.rule == "needed" for each in summary.findings]
    assert needed == sorted(needed)


def test_a_large_float_tensor_comes_before_a_small_file_and_int8_quarters_it():
    floats, int8 = (ROOT / "examples" / name / "classifier.pte" for name in ("xnnpack", "xnnpack_int8"))
    tensor, weights = (row for row in report("findings", floats) if row.rule != "unsplit")
    assert (tensor.rule, weights.rule) == ("large_tensor", "float_weights") and "int8" in tensor.advice
    before, after = (ram_probe.measure(each).xnnpack_workspace_bytes for each in (floats, int8))
    assert before - after >= 0.75 * tensor.size_bytes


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


def test_a_layer_with_few_channels_in_a_group_is_slow_for_its_size(exported, tmp_path):
    """Both layers are given one time, though the second has a 32nd of the arithmetic."""
    program, dump = exported("slow_for_size", False) / "model.pte", tmp_path / "run.etdp"
    exports.record_dump(program, [("forward", [torch.randn(1, 64, 56, 56)])] * 2, dump)
    dump_times.make_certain(dump, lambda name: 1000 if "Convolution" in name else 100)
    with et_perfetto.load(program, dump) as trace:
        assert pick(trace.query("SELECT macs FROM _et_slow_work"), "macs") == [56 * 56 * 64 * 9 * 2]
        [slow] = [row for row in trace.report("findings") if row.rule == "slow_for_size"]
    assert slow.finding.startswith("convolution is slow for its size") and "16 channels" in slow.advice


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
        assert re.findall(r"- \d+% of ([\w ]+):", trace.summary()) == ["peak RAM", "flash", "RAM"]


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
            ["no_delegate", "dequantized_weights", "loose_plan"],
            "dequantized into the arena on every run",
        ),
    ],
)
def test_the_corpus_gets_the_right_advice(path, expected, words):
    rows = report("findings", CORPUS / path)
    assert rules(CORPUS / path) == expected and any(words in row.finding for row in rows)


@needs_corpus
@pytest.mark.parametrize(
    ("name", "options", "first"),
    [
        ("nodelegate_cnn", {}, ["no_delegate"]),
        ("bf16_mlp", {}, ["no_delegate"]),
        ("lstm16", {"app": "cpp"}, ["repeated_packing", "float_weights", "unrolled_loop"]),
        ("lstm16", {}, ["unrolled_loop", "float_weights"]),
        ("three_widths", {"app": "cpp"}, ["repeated_packing", "float_weights"]),
        ("dyn_rows4096", {}, ["dynamic_bounds"]),
        ("tiny_seg_int8", {}, ["layout_transposes", "upsampled_output", "large_tables"]),
        ("maxpool_small", {}, ["unused_indices"]),
        ("maxpool_s1", {}, ["unused_indices"]),
        ("full_logits", {}, ["full_logits", "float_embedding", "float_weights"]),
    ],
)
def test_the_real_cause_comes_first(name, options, first):
    program, *dump = sorted((CORPUS / "open/advice").glob(f"{name}.*"), reverse=True)
    assert rules(program, **options)[: len(first)] == rules(program, *dump, **options)[: len(first)] == first


@needs_corpus
def test_the_corpus_gets_the_measured_savings():
    int8 = finding("float_weights", CORPUS / "open/advice/three_widths.pte", app="cpp")
    assert int8.saving == pytest.approx(503_328, rel=0.001)
    layout = finding("layout_transposes", *(CORPUS / "open/advice").glob("tiny_seg_int8.*"))
    assert layout.resource == "time" and "35% of the RAM, of which 19.6 MiB can go" in layout.finding
    assert "4 bits" not in finding("float_embedding", CORPUS / "open/advice/full_logits.pte").advice
    assert "largest" not in finding("large_tensor", CORPUS / "open/advice/maxpool_s1.pte").finding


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
    lists = "".join(package.modules()[f"executorch.{name}"] for name in ("findings", "findings_rules"))
    listed = re.findall(r"FROM _et_finding_(\w+)", lists)
    assert sorted(defined) == sorted(listed) == sorted(re.findall(r"^### (\w+)$", PAGE, re.MULTILINE))


def test_the_pages_examples_run_in_order():
    names = {}
    for code in re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL):
        exec(compile(code, "findings.md", "exec"), names)
    q = torch.randn(2, 3, 5, 4)
    for options in ({}, {"is_causal": True}, {"attn_mask": torch.rand(2, 1, 5, 5) + torch.eye(5) > 0.5, "scale": 0.3}):
        expected = torch.nn.functional.scaled_dot_product_attention(q, q, q, **options)
        torch.testing.assert_close(names["attention"](q, q, q, **options), expected)
