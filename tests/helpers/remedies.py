"""For each finding, a model that has the problem. With `fixed`, the finding's advice is applied as it is worded."""

import executorch.kernels.quantized  # noqa: F401  (the out variants of quantize and dequantize)
import exports
import torch
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.constant_prop_pass import constant_prop_pass
from executorch.exir.passes.quantize_io_pass import QuantizeInputs, QuantizeOutputs
from exports import lowered
from models import Function
from torch import nn
from torch.export.experimental import _export_forward_backward
from torch.nn import functional as F
from torchao.quantization import IntxWeightOnlyConfig, quantize_
from torchao.quantization.granularity import PerAxis
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import et_perfetto

SDPA = torch.ops.aten.scaled_dot_product_attention.default
INT8 = (0.05, 0, -128, 127, torch.int8)


def quantized(model, *inputs, only=None):
    config, quantizer = get_symmetric_quantization_config(is_per_channel=True), XNNPACKQuantizer()
    quantizer = quantizer.set_module_name(only, config) if only else quantizer.set_global(config)
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    prepared(*inputs)
    return convert_pt2e(prepared)


def folded(model, fixed, *inputs):
    edge = to_edge(torch.export.export(model, inputs))
    if fixed:
        constant_prop_pass(edge.exported_program())
    return edge.to_executorch()


def planning(tight):
    return MemoryPlanningPass(memory_planning_algo=et_perfetto.tight_planner) if tight else MemoryPlanningPass()


def mlp():
    return nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 64))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(32, 32) for _ in range(4))

    def forward(self, x):
        q, k, v = (each(x).view(1, -1, 4, 8).transpose(1, 2) for each in (self.q, self.k, self.v))
        return self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


def by_bmm(q, k, v, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None):
    scores = torch.bmm(q.flatten(0, 1) * (scale or q.shape[-1] ** -0.5), k.flatten(0, 1).transpose(1, 2))
    return torch.bmm(scores.softmax(-1), v.flatten(0, 1)).unflatten(0, q.shape[:2])


def decomposed_attention(fixed, xnnpack=True):
    exported = torch.export.export(Attention(), (torch.randn(1, 512, 32),))
    if fixed:
        exported = exported.run_decompositions({SDPA: by_bmm})
    return exports.lower(exported, xnnpack=xnnpack, record=xnnpack and not fixed)


def portable_attention(fixed):
    return decomposed_attention(fixed, xnnpack=False)


def fallback_operator(fixed):
    def gelu(x):
        return 0.5 * x * (1 + torch.erf(x * 0.7071))

    model = nn.Sequential(nn.Linear(16, 512), nn.GELU() if fixed else Function(gelu), nn.Linear(512, 8))
    return lowered(model, torch.randn(128, 16), xnnpack=True, record=not fixed)


def float_weights(fixed):
    model, image = nn.Sequential(nn.Conv2d(64, 128, 3), nn.ReLU(), nn.Conv2d(128, 128, 1)), torch.randn(1, 64, 6, 6)
    return lowered(quantized(model, image) if fixed else model, image, xnnpack=True)


def float_layers(fixed):
    x = torch.randn(2, 256)
    return lowered(quantized(mlp(), x, only=None if fixed else "2"), x, xnnpack=True, record=not fixed)


def float_embedding(fixed):
    model = nn.Sequential(nn.Embedding(1000, 128))
    if fixed:
        quantize_(model, IntxWeightOnlyConfig(torch.int8, PerAxis(0)), lambda each, _: isinstance(each, nn.Embedding))
    return lowered(model, torch.tensor([1, 2]), do_quant_fusion_and_const_prop=fixed)


def float_io(fixed):
    def on_int8(x):
        small = torch.ops.quantized_decomposed.quantize_per_tensor(x, *INT8)[:32]
        return torch.ops.quantized_decomposed.dequantize_per_tensor(small, *INT8)

    edge = to_edge(torch.export.export(Function(on_int8), (torch.randn(128, 128),)))
    if fixed:
        edge = edge.transform([QuantizeInputs(edge, [0]), QuantizeOutputs(edge, [0])])
    return edge.to_executorch()


def dequantized_weights(fixed):
    x = torch.randn(2, 256)
    return lowered(quantized(mlp(), x), x, xnnpack=fixed)


def transposed_weights(fixed):
    return folded(mlp(), fixed, torch.randn(2, 256))


def unused_constants(fixed):
    model = Function(torch.sin)
    model.register_buffer("table", torch.randn(5000))
    return folded(model, fixed, torch.randn(8))


def layout_transposes(fixed):
    image = torch.randn(1, 8, 96, 96).to(memory_format=torch.channels_last if fixed else torch.contiguous_format)
    return lowered(nn.Conv2d(8, 8, 1), image, xnnpack=True)


def file_loader(_fixed):
    model = nn.Sequential(nn.Embedding(2000, 512), nn.Linear(512, 1024))
    return lowered(model, torch.tensor([1, 2]), xnnpack=True)


class Cache(nn.Module):
    def __init__(self, context):
        super().__init__()
        self.register_buffer("keys", torch.zeros(context, 64))

    def forward(self, key, position):
        self.keys.index_put_((position,), key)
        return self.keys @ key.T


def cached(context, **options):
    return lowered(Cache(context), torch.randn(1, 64), torch.tensor([0]), **options)


def large_state(fixed):
    return cached(512 if fixed else 1024, run_reinplace_pass=True)


def state_copies(fixed):
    return cached(1024, run_reinplace_pass=fixed, memory_planning_pass=planning(fixed))


class Trained(nn.Module):
    def __init__(self, frozen):
        super().__init__()
        keep = self.register_buffer if frozen else self.register_parameter
        weight = torch.randn(128, 128)
        keep("weight", weight if frozen else nn.Parameter(weight))
        self.head = nn.Linear(128, 2)

    def forward(self, x):
        return self.head(x @ self.weight).square().mean()


def trainable_weights(fixed):
    return to_edge(
        _export_forward_backward(torch.export.export(Trained(fixed), (torch.randn(1, 128),)))
    ).to_executorch()


def dynamic_bounds(fixed):
    rows = torch.export.Dim("rows", min=2, max=256 if fixed else 1024)
    shapes = {"inputs": ({0: rows},)}
    return exports.lower(torch.export.export(Function(torch.sin), (torch.randn(8, 64),), dynamic_shapes=shapes))


def loose_plan(fixed):
    """The default planner puts one of the two tensors of 20 rows in the room of the 32, and the other above that."""

    def wide_and_then_twice_narrow(x):
        return x.repeat(32, 1).sum(0).repeat(20, 1).flip(0).sum(0)

    return lowered(wide_and_then_twice_narrow, torch.randn(1, 1024), memory_planning_pass=planning(fixed))


def distances(x, pieces):
    return torch.cat([(piece @ x.T).amax(1) for piece in x.chunk(pieces)])


def large_tensor(fixed):
    return lowered(Function(lambda x: distances(x, 4 if fixed else 1)), torch.randn(256, 4))


def second_peak(fixed):
    """The transposed weight makes the peak, but a later tensor is half as large."""
    return folded(
        nn.Sequential(nn.Linear(256, 256), Function(lambda x: x.repeat(128, 1).amax())), fixed, torch.randn(1, 256)
    )


def equal_peak(fixed):
    return folded(
        nn.Sequential(nn.Linear(256, 256), Function(lambda x: x.repeat(256, 1).amax())), fixed, torch.randn(1, 256)
    )


def stack_traces(fixed):
    model = nn.Sequential(*(nn.Sequential(nn.Tanh(), Function(torch.sin)) for _ in range(12)))
    edge = to_edge(torch.export.export(model, (torch.randn(4),)))
    return edge.to_executorch(ExecutorchBackendConfig(emit_stacktrace=not fixed))


def padding(fixed):
    return lowered(nn.Linear(8, 8), torch.randn(1, 8), segment_alignment=16 if fixed else 16384)
