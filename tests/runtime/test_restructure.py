"""What `optimize` does inside delegates, as a user meets it: the bits, the real heap, the rows and `--fit`."""

import functools
import json
import math

import exports
import pytest
import ram_probe
import torch
from differential import assert_same_bits
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.passes import MemoryPlanningPass
from exports import lowered
from support import CORPUS, ROOT, assert_refused, cli, needs_corpus, pick, report, verdict
from torch import nn

import et_perfetto
from et_perfetto.rewrite import same_results
from et_perfetto.rewrite.files import constant_forms
from et_perfetto.rewrite.proof import Objection

CLASSIFIER = ROOT / "examples" / "xnnpack" / "classifier.pte"
IMAGE = [("forward", (torch.randn(1, 3, 224, 224),))]


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(24, 72)

    def forward(self, x):
        parts = self.project(x).view(1, -1, 3, 3, 8).permute(2, 0, 3, 1, 4)
        return nn.functional.scaled_dot_product_attention(*parts).sum(1)


class LightThenHeavy(nn.Module):
    """Two delegates, with a kernel between them."""

    def __init__(self):
        super().__init__()
        self.light, self.heavy = nn.Linear(256, 256), nn.Linear(256, 512)

    def forward(self, x):
        return self.heavy(self.light(x).cumsum(-1))


def deep_mlp():
    return nn.Sequential(*(layer for _ in range(8) for layer in (nn.Linear(256, 256), nn.ReLU())))


@functools.cache
def exported(make, *shape, **options):
    torch.manual_seed(0)
    return lowered(make().eval().requires_grad_(False), torch.randn(shape), **options).buffer


@pytest.fixture
def rewritten(tmp_path):
    """Gives the new program's bytes and the result, after holding it to what each must meet."""

    def rewrite(source, **options):
        path = tmp_path / "small.pte"
        result = et_perfetto.optimize(source, output=path, force=True, **options)
        assert "could not be proven" not in " ".join(result.notes)
        where = {key: options[key] for key in ("target", "app", "assume") if key in options}
        for program, column in ((source, "before_bytes"), (path, "after_bytes")):
            with et_perfetto.load(program, reports_only=True, **where) as trace:
                ram = trace.overview().ram
            assert pick(result.ram[:2], column) == [ram.total_bytes, ram.peak_bytes]
        assert sum(pick(result.ram[2:], "saved_bytes")) == result.ram[1].saved_bytes
        assert verdict(path) == "ok"
        return path.read_bytes(), result

    return rewrite


def steps(result):
    return [item.removeprefix("step: ") for item in pick(result.ram[2:], "item") if item != "step: planning"]


def plan_of(data):
    return deserialize_pte_binary(data).program.execution_plan[0]


def operators(data):
    return {each.name for each in plan_of(data).operators}


def assert_real_peak(tmp_path, data, result):
    (tmp_path / "measured.pte").write_bytes(data)
    real = ram_probe.measure_module(tmp_path / "measured.pte").peak_bytes
    assert abs(result.ram[1].after_bytes - real) <= 0.02 * real + 4096


def on_this_machine():
    release = "{}.{}".format(*ram_probe.installed_release())
    return {
        "target": ram_probe.require_host_target().value,
        "app": "cpp",
        "assume": {"threads": 1, "executorch": release},
    }


@pytest.mark.parametrize("reorder", [True, False])
def test_the_heaviest_delegate_loads_first(rewritten, tmp_path, reorder):
    data = exported(LightThenHeavy, 1, 256, xnnpack=True)
    small, result = rewritten(data, reorder=reorder, **on_this_machine())
    assert steps(result) == ["load order"] and result.ram[1].saved_bytes > 250_000
    assert [each.instr_args.delegate_index for each in plan_of(small).chains[0].instructions[::2]] == [1, 0]
    assert_real_peak(tmp_path, small, result)
    assert_same_bits(data, small, [("forward", (torch.randn(1, 256),))])


@pytest.mark.parametrize("in_segments", [True, False])
def test_a_cut_frees_weights_before_the_next_are_packed(rewritten, tmp_path, in_segments):
    data = exported(deep_mlp, 2, 256, xnnpack=True, extract_delegate_segments=in_segments)
    small, result = rewritten(data, **on_this_machine())
    assert steps(result) == ["cuts"] and not operators(small)
    assert result.ram[1].after_bytes < 0.6 * result.ram[1].before_bytes
    assert_real_peak(tmp_path, small, result)
    assert_same_bits(data, small, [("forward", (torch.randn(2, 256),))])


def test_an_app_that_maps_the_file_gets_no_cut(rewritten):
    small, result = rewritten(exported(deep_mlp, 2, 256, xnnpack=True), assume={"loader": "mmap"})
    assert not steps(result) and len(plan_of(small).delegates) == 1


def test_a_model_with_no_planned_tensor_can_be_cut(rewritten):
    planning = MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)
    data = exported(deep_mlp, 2, 256, xnnpack=True, memory_planning_pass=planning)
    small, result = rewritten(data)
    assert steps(result) == ["cuts"]
    assert_same_bits(data, small, [("forward", (torch.randn(2, 256),))], ways=[False])


@pytest.mark.parametrize("slab_bytes", [1 << 25, 5000])
def test_transposes_of_weights_are_folded(rewritten, monkeypatch, slab_bytes):
    monkeypatch.setattr(constant_forms, "_SLAB_BYTES", slab_bytes)
    data = exported(LightThenHeavy, 3, 256)
    small, result = rewritten(data)
    assert "aten::permute_copy" in operators(data) - operators(small) and steps(result) == ["copies"]
    assert result[0].after_bytes < 10_000 and len(small) <= len(data)
    assert pick(report("headroom", data), "optimized_bytes") == [result[0].after_bytes]
    assert_same_bits(data, small, [("forward", (torch.randn(3, 256),))])


def test_a_weight_that_is_also_read_as_it_is_stays(rewritten):
    class Tied(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(300, 32)

        def forward(self, tokens):
            return nn.functional.linear(self.table(tokens), self.table.weight)

    tokens = torch.tensor([[5, 299]])
    data = lowered(Tied().requires_grad_(False), tokens).buffer
    small, _ = rewritten(data)
    assert "aten::permute_copy" in operators(small)
    assert_same_bits(data, small, [("forward", (tokens,))])


def test_a_copy_of_state_is_kept_and_any_other_is_dropped(rewritten):
    class Delayed(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("last", torch.zeros(4, 8))

        def forward(self, x):
            product = self.last.unsqueeze(0) * x.cos().unsqueeze(0)
            self.last.copy_(x.sin())
            return product.tanh()

    data = lowered(Delayed(), torch.randn(4, 8), passes=[exports.InitializedMutableBufferPass(["last"])]).buffer
    small, _ = rewritten(data)
    assert len(plan_of(small).chains[0].instructions) == len(plan_of(data).chains[0].instructions) - 1
    assert_same_bits(data, small, [("forward", (torch.randn(4, 8),)) for _ in range(3)])


def test_static_attention_is_split_with_no_further_kernel(rewritten, tmp_path):
    data = exported(Attention, 1, 256, 24, xnnpack=True)
    small, result = rewritten(data, split=True, **on_this_machine())
    assert "splits" in steps(result) and result.ram[1].after_bytes < 0.3 * result.ram[1].before_bytes
    assert operators(small) <= operators(data) and "must now link" not in " ".join(result.notes)
    assert "tested on x86-64" in " ".join(result.notes)
    assert_real_peak(tmp_path, small, result)
    assert_same_bits(data, small, [("forward", (torch.randn(1, 256, 24),))])
    assert "splits" not in steps(rewritten(data)[1])


def test_attention_of_any_length_is_split_by_heads(rewritten):
    tokens = torch.export.Dim("tokens", min=2, max=256)
    model = Attention().requires_grad_(False)
    data = lowered(model, torch.randn(1, 9, 24), dynamic_shapes=({1: tokens},), xnnpack=True).buffer
    small, result = rewritten(data, split=True)
    assert result.ram[1].after_bytes < 0.5 * result.ram[1].before_bytes
    assert any("must now link aten::cat.out" in note for note in result.notes)
    assert_same_bits(data, small, [("forward", (torch.randn(1, count, 24),)) for count in (256, 2, 37)])


def test_a_wide_stage_runs_in_strips(rewritten, tmp_path):
    small, result = rewritten(CLASSIFIER, split=True, **on_this_machine())
    assert result.ram[1].after_bytes < 3_200_000
    assert len(plan_of(small).delegates) < len(report("instructions", small))
    assert_real_peak(tmp_path, small, result)
    assert_same_bits(CLASSIFIER.read_bytes(), small, IMAGE)
    assert rewritten(CLASSIFIER, split=True, **on_this_machine())[0] == small
    again, _ = rewritten(small, split=True)
    assert_same_bits(small, again, IMAGE)


def padded_stage():
    """With pads of their own, as in a network that comes from TensorFlow."""
    layers = [nn.Conv2d(3, 8, 3, 2), nn.Conv2d(8, 96, 1), nn.Conv2d(96, 96, 3, 2, groups=96), nn.Conv2d(96, 8, 1)]
    pads = [nn.ZeroPad2d((0, 1, 0, 1) if each.stride == (2, 2) else 0) for each in layers]
    return nn.Sequential(*(each for pair in zip(pads, layers, strict=True) for each in pair))


def test_strips_go_through_pad_nodes(rewritten, tmp_path):
    data = exported(padded_stage, 1, 3, 224, 224, xnnpack=True)
    small, result = rewritten(data, split=True, **on_this_machine())
    assert result.ram[1].after_bytes < 0.45 * result.ram[1].before_bytes
    assert_real_peak(tmp_path, small, result)
    assert_same_bits(data, small, IMAGE)


def test_a_bias_that_all_layers_share_does_not_keep_their_attention_whole(rewritten):
    class Biased(nn.Module):
        def forward(self, x):
            bias = x[..., :1] - x[..., :1].transpose(-1, -2)
            for scale in (0.5, 0.25, 0.125):
                x = nn.functional.scaled_dot_product_attention(x, x, x, bias * scale).cumsum(-1)
            return x

    data = exported(Biased, 1, 4, 256, 8, xnnpack=True)
    small, result = rewritten(data, split=True)
    assert result.ram[1].after_bytes < 0.4 * result.ram[1].before_bytes
    assert_same_bits(data, small, [("forward", (torch.randn(1, 4, 256, 8),))])


def test_a_mask_is_not_worked_out_again_for_each_head(rewritten):
    class Masked(nn.Module):
        def forward(self, x):
            seen = x[:, :1, :, :1] >= x[:, :1, :, :1].transpose(-1, -2)
            return nn.functional.scaled_dot_product_attention(x, x, x, seen)

    def elements_chosen(data):
        plan = plan_of(data)
        calls = [each.instr_args for each in plan.chains[0].instructions if hasattr(each.instr_args, "op_index")]
        results = [call.args[-1] for call in calls if plan.operators[call.op_index].name == "aten::where"]
        return sum(math.prod(plan.values[each].val.sizes) for each in results)

    data = exported(Masked, 1, 2, 512, 256, xnnpack=True)
    small, result = rewritten(data, split=True)
    assert "splits" in steps(result) and elements_chosen(small) == elements_chosen(data) == 3 * 512 * 512
    assert_same_bits(data, small, [("forward", (torch.randn(1, 2, 512, 256),))])


@pytest.mark.parametrize("exact_in", [torch.bfloat16, torch.float16, torch.float32])
def test_a_table_is_stored_in_16_bits_if_that_loses_nothing(rewritten, exact_in):
    model = nn.Sequential(nn.Embedding(1000, 33), nn.Tanh()).requires_grad_(False)
    model[0].weight.copy_(model[0].weight.to(exact_in))
    tokens = torch.arange(1000).view(2, 500)[:, :50].contiguous()
    data = lowered(model, tokens).buffer
    small, result = rewritten(data, split=True)
    assert ("16-bit tables" in steps(result)) == (len(small) < 0.55 * len(data)) == (exact_in != torch.float32)
    assert_same_bits(data, small, [("forward", (tokens,)), ("forward", (999 - tokens,))])
    assert len(rewritten(data)[0]) > 0.99 * len(data)


@pytest.mark.parametrize(("rule", "split"), [("loading_peak", False), ("unsplit", True)])
def test_findings_and_headroom_say_what_optimize_gives(rewritten, tmp_path, rule, split):
    data = CLASSIFIER.read_bytes() if split else exported(deep_mlp, 2, 256, xnnpack=True)
    small, result = rewritten(data, split=split)
    _, before, after, saved = result.ram[1].values()
    for source in (data, et_perfetto.convert(data, output=tmp_path / "mailed.pftrace")):
        [finding] = (row for row in report("findings", source) if row.rule == rule)
        assert 0.8 * saved < finding.saving < 1.01 * saved and ("--split" in finding.advice) == split
        [row] = report("headroom", source)
        promised = row.split_peak_bytes if split else row.optimized_peak_bytes
        assert row.peak_bytes == before and 0.99 * after < promised < 1.25 * after
    assert rule not in pick(report("findings", small), "rule")


def test_fit_does_no_more_than_the_budget_asks(rewritten):
    counts = []
    for budget in (7_000_000, 5_000_000, 3_300_000):
        small, _ = rewritten(CLASSIFIER, fit={"ram": budget})
        assert et_perfetto.check(small, budgets={"ram": budget}).passed
        counts.append(len(report("instructions", small)))
        assert_same_bits(CLASSIFIER.read_bytes(), small, IMAGE, ways=[True])
    assert 1 == counts[0] < counts[1] < counts[2]
    data = exported(deep_mlp, 2, 256, xnnpack=True)
    loose, tight = (rewritten(data, fit={"ram": budget})[0] for budget in (3_300_000, 2_500_000))
    assert 2 == len(plan_of(loose).delegates) < len(plan_of(tight).delegates)


def test_what_cannot_fit_is_not_written(tmp_path):
    best = et_perfetto.optimize(CLASSIFIER, output=tmp_path / "best.pte", split=True).ram[1].after_bytes
    result = cli("optimize", CLASSIFIER, "-o", tmp_path / "small.pte", "--fit", "ram=1MiB")
    assert result.returncode == 1 and not (tmp_path / "small.pte").exists()
    reached = int(result.stderr.partition("reached is ")[2].split()[0].replace(",", ""))
    assert 1 << 20 < reached <= best and "arena" in result.stderr and "workspace" in result.stderr
    assert cli("optimize", CLASSIFIER, "-o", tmp_path / "small.pte", "--fit", f"ram={reached}").returncode == 0


def test_fit_refuses_what_it_cannot_judge(tmp_path):
    output = ["-o", tmp_path / "small.pte"]
    assert_refused(cli("optimize", CLASSIFIER, *output, "--fit", "flash=1MiB"), "ram=SIZE")
    assert_refused(cli("optimize", CLASSIFIER, *output, "--split", "--no-reorder"), "--no-reorder")
    with pytest.raises(et_perfetto.InputError, match=r"lower bound.*\.ptd"):
        et_perfetto.optimize(exported(deep_mlp, 2, 256, external_constants=True), output=output[1], fit={"ram": "1GiB"})
    assert not list(tmp_path.iterdir())


def test_the_output_leads_with_the_ram(tmp_path):
    arguments = ("optimize", CLASSIFIER, "-o", tmp_path / "small.pte", "--split")
    assert [line.split()[0] for line in cli(*arguments).stdout.splitlines()[2:5]] == ["ram", "peak", "step:"]
    as_json = cli(*arguments, "--format", "json")
    assert [row["item"] for row in json.loads(as_json.stdout)] == ["arena", "file"] and "peak" in as_json.stderr


def test_what_cannot_be_proven_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(same_results, "objections", lambda *_: [Objection("a halo is short")])
    result = et_perfetto.optimize(CLASSIFIER, output=tmp_path / "small.pte", split=True)
    assert (tmp_path / "small.pte").read_bytes() == CLASSIFIER.read_bytes()
    assert any("could not be proven equal (a halo is short)" in note for note in result.notes)
    with pytest.raises(et_perfetto.CheckError, match="a halo is short"):
        et_perfetto.optimize(CLASSIFIER, output=tmp_path / "other.pte", fit={"ram": "4MiB"})


@needs_corpus
def test_long_attention_is_split_by_heads(rewritten):
    path = CORPUS / "open" / "rewrite" / "long_attention.pte"
    small, result = rewritten(path, split=True)
    assert result.ram[1].after_bytes < 5_000_000
    assert_same_bits(path.read_bytes(), small, [("forward", (torch.randn(1, 512, 64),))], ways=[True])
