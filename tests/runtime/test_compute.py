"""Multiply-accumulates against torch.utils.flop_counter, and rates against dumps with chosen times."""

import exports
import models
import pytest
import ram_samples
import torch
import xnnpack_layers
import xnnpack_models
from builders import calling, dump, event
from executorch.exir import to_edge_transform_and_lower
from support import SAMPLES, pick, report
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import et_perfetto


def counted(model, *inputs):
    with FlopCounterMode(display=False) as counter:
        model(*inputs)
    return counter.get_total_flops() // 2


def macs(program):
    """The report's rows and the summary's total, which load different parts of a trace."""
    total = sum(pick(report("compute", program), "macs"))
    assert f"forward: {total:,} multiply-accumulates" in et_perfetto.summary(program)
    return total


class Mixed(nn.Module):
    """Each kind of convolution, with as many channels in as out where that hides which way one goes."""

    def __init__(self, products=True):
        super().__init__()
        self.images = nn.Sequential(
            *(nn.Conv2d(4, 8, (3, 2), stride=2), nn.ReLU(), nn.Conv2d(8, 8, 3, padding=1, groups=8)),
            *(nn.ConvTranspose2d(8, 8, 2, stride=2), nn.Conv2d(8, 12, 1)),
        )
        self.linear, self.products = nn.Linear(12, 5), products

    def forward(self, image):
        rows = self.linear(self.images(image).permute(0, 2, 3, 1).reshape(1, -1, 12))
        return torch.bmm(rows.transpose(1, 2), rows) if self.products else rows


IMAGE = torch.randn(1, 4, 11, 10)


@pytest.mark.parametrize("xnnpack", [False, True])
def test_a_float_model(xnnpack):
    model = Mixed().eval().requires_grad_(False)
    assert macs(exports.lowered(model, IMAGE, xnnpack=xnnpack).buffer) == counted(model, IMAGE)


def test_a_transformer_on_portable_kernels():
    model, inputs = exports.case("vit")
    program = exports.export("vit").buffer
    # On the CPU, the counter misses the fused attention that the math backend spells out.
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        assert macs(program) == counted(model, *inputs)


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        *(
            (name, precision)
            for name in ("linears", "convolutions", "deconvolutions")
            for precision in ("fp16", "static", "dynamic")
        ),
        *(("depthwise convolutions", "static"), ("blockwise linears", "blocks"), ("matrix products", "fp32")),
    ],
)
def test_stored_xnnpack_exports_of_each_form(name, precision):
    model = xnnpack_layers.SideBySide(xnnpack_layers.MODELS[name]())
    inputs = [[torch.randn(shape) for shape in branch.shapes] for branch in model.branches]
    assert macs(ram_samples.read_program(f"{name} {precision}".replace(" ", "_"))) == counted(model, inputs)


def test_a_fresh_int8_export_for_xnnpack():
    model = Mixed().eval()
    assert macs(xnnpack_models.export_model(model, (IMAGE,), "static")) == counted(model, IMAGE)


@pytest.mark.parametrize("precision", ["fp32", "static"])
def test_vulkan(precision):
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

    model = Mixed().eval()
    edge = to_edge_transform_and_lower(
        xnnpack_models.at_precision(model, (IMAGE,), precision), partitioner=[VulkanPartitioner()]
    )
    program = edge.to_executorch().buffer
    assert macs(program) == counted(model, IMAGE)
    assert any("q8ta_conv2d" in name for name in pick(report("layers", program), "operator")) == (precision == "static")


def test_cortex_m():
    """This is `Mixed` as 1.6.0 lowers it, without its scratch. It is stored, since that needs Arm's own tools."""
    program = SAMPLES / "firmware" / "products_cortex_m.pte"
    assert macs(program) == counted(Mixed(), IMAGE)
    assert len({row.operator for row in report("compute", program) if row.macs and "cortex_m" in row.operator}) == 5


def test_the_attention_kernel_counts_with_a_full_cache():
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401

    query, cache = torch.ones(1, 3, 4, 6), torch.ones(1, 20, 2, 6)
    program = exports.lowered(
        lambda q, k, v: torch.ops.llama.custom_sdpa(q, k, v, 17, None, 0.0, True), query, cache, cache + 1
    )
    heads = [each.transpose(1, 2) for each in (query, cache, cache)]
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        expected = counted(lambda: nn.functional.scaled_dot_product_attention(*heads, enable_gqa=True))
    assert pick(report("compute", program.buffer), "macs", "dynamic") == [(expected, True)]


def test_a_lookup_moves_only_its_rows_and_a_view_nothing():
    table = nn.Embedding(1000, 8).requires_grad_(False)
    program = exports.lowered(nn.Sequential(table, models.Function(lambda x: x.view(-1).sin())), torch.tensor([1, 2]))
    moved = {row.operator: row.moved_bytes for row in report("compute", program.buffer)}
    assert (moved.pop("aten::embedding.out"), moved.pop("aten::sin.out")) == (16 + 64 + 64, 64 + 64)
    assert not any(moved.values())


def test_what_is_unknown_is_not_called_zero():
    assert pick(report("compute", calling("mine::blur", "delegate:Mine", "aten::relu")), "macs") == [0, None, None]
    assert not report("compute", SAMPLES / "v2-timed.pftrace.gz")


def three_steps(a, b):
    return torch.mm(torch.mm(a, b).sin(), b)


def timed(*durations):
    starts = [10**6 * step for step in range(len(durations))]
    calls = [
        event("OPERATOR_CALL", start, start + time, step)
        for step, (start, time) in enumerate(zip(starts, durations, strict=True))
    ]
    return dump([*calls, event("Method::execute", 0, starts[-1] + durations[-1])])


def test_rates_and_limits():
    program = exports.lowered(three_steps, torch.ones(64, 64), torch.ones(64, 64)).buffer
    run, product, matrix = timed(20_000, 8_192, 200_000), 64**3, 64 * 64 * 4
    rows = sorted(report("compute", program, run), key=lambda row: row.step)
    assert pick(rows, "macs", "moved_bytes") == [(product, 3 * matrix), (0, 2 * matrix), (product, 3 * matrix)]
    assert pick(rows, "gmacs_per_second") == pytest.approx([product / 20_000, 0, product / 200_000], abs=1e-3)
    assert rows[1].gbytes_per_second == 4
    assert pick(rows, "limited_by", "percent_of_best") == [("arithmetic", 100), ("memory", 100), ("arithmetic", 10)]
    in_cycles = report("compute", program, run, time_unit="cycles")
    assert set(pick(in_cycles, "gmacs_per_second")) == {None} and "memory" in pick(in_cycles, "limited_by")
    with et_perfetto.load(program, run) as trace:
        assert trace.html().count('<circle class="arithmetic"') == 2


def test_a_dynamic_shape_counts_at_its_bound_and_gets_no_rate():
    shapes = (({0: torch.export.Dim("rows", max=100)}, None),)
    program = exports.lowered(torch.mm, torch.ones(8, 64), torch.ones(64, 64), dynamic_shapes=shapes).buffer
    [row] = report("compute", program, timed(20_000))
    assert (row.macs, row.dynamic, row.time_per_run) == (100 * 64 * 64, True, 20_000)
    assert (row.gmacs_per_second, row.limited_by) == (None, None)
