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
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, IntxWeightOnlyConfig, quantize_
from torchao.quantization.granularity import PerAxis, PerGroup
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


def quantize_tables(model, bits):
    config = (
        IntxWeightOnlyConfig(torch.int8, PerAxis(0)) if bits == 8 else IntxWeightOnlyConfig(torch.int4, PerGroup(32))
    )
    quantize_(model, config, lambda each, _: isinstance(each, nn.Embedding))


def embedding(bits):
    model = nn.Sequential(nn.Embedding(1000, 128))
    if bits < 32:
        quantize_tables(model, bits)
    return lowered(model, torch.tensor([1, 2]), do_quant_fusion_and_const_prop=bits < 32)


def float_embedding(fixed):
    return embedding(8 if fixed else 32)


def int8_embedding(fixed):
    return embedding(4 if fixed else 8)


def words(tied, count=4000, width=64):
    model = nn.Sequential(nn.Embedding(count, width), nn.Linear(width, width), nn.Linear(width, count, bias=False))
    if tied:
        model[2].weight = model[0].weight
    return model.requires_grad_(False)


def tied_table(fixed, count=4000, width=64):
    model = words(True, count, width)
    if fixed:
        model[2] = OutputByLookupTable(model[0])
    return lowered(model, torch.tensor([1]), xnnpack=True)


class OutputByLookupTable(nn.Module):
    def __init__(self, lookup):
        super().__init__()
        self.lookup = lookup

    def forward(self, hidden):
        return torch.mm(self.lookup.weight, hidden.T).T


def tables_in_4_bits(tied):
    model = words(tied)
    quantize_(model, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=PerGroup(32)))
    quantize_tables(model, 4)
    return lowered(model, torch.tensor([1]), xnnpack=True, do_quant_fusion_and_const_prop=True)


def full_logits(fixed):
    lookup, hidden, output = words(tied=False, count=1000, width=16)
    model = nn.Sequential(lookup, hidden, Function(lambda x: x[:, -1] if fixed else x), output)
    shapes = ({1: torch.export.Dim("tokens", min=2, max=256)},)
    return lowered(model, torch.ones(1, 8, dtype=torch.long), dynamic_shapes=shapes, xnnpack=True)


def float_cache(fixed):
    """ExecuTorch's own Llama, with the transforms that export_llm applies for the two options."""
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs
    from executorch.examples.models.llama.source_transformation import custom_kv_cache, sdpa
    from executorch.extension.llm.export.export_passes import RemoveRedundantTransposes

    sizes = {"dim": 128, "hidden_dim": 32, "n_heads": 2, "vocab_size": 32, "n_layers": 1}
    model = construct_transformer(ModelArgs(use_kv_cache=True, max_seq_len=8, max_context_len=512, **sizes))
    model = sdpa.replace_sdpa_with_custom_op(custom_kv_cache.replace_kv_cache_with_custom_kv_cache(model))
    if fixed:
        model = sdpa.replace_sdpa_with_quantized_sdpa(custom_kv_cache.replace_kv_cache_with_quantized_kv_cache(model))
    inputs = (torch.tensor([[1]]), {"input_pos": torch.tensor([0])})
    exported = torch.export.export(model.eval().requires_grad_(False), inputs, strict=True)
    tidied = RemoveRedundantTransposes()(exported.run_decompositions({}).module()).graph_module
    return lowered(tidied, *inputs, constant_methods={"get_max_context_len": 512})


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


def segmenter(side=128, upsampled=True, memory_format=torch.contiguous_format):
    layers = [nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 21, 3, 2, 1)]
    model = nn.Sequential(*layers, *[nn.Upsample(scale_factor=4, mode="bilinear")] * upsampled)
    image = torch.randn(1, 3, side, side).to(memory_format=memory_format)
    return lowered(quantized(model, image), image, xnnpack=True)


def transposed_images(fixed):
    return segmenter(memory_format=torch.channels_last if fixed else torch.contiguous_format)


def upsampled_output(fixed):
    return segmenter(upsampled=not fixed)


def large_tables(fixed):
    side = 48 if fixed else 96
    return lowered(nn.Conv2d(1, 4, 5, padding=2), torch.randn(1, 1, side, side), xnnpack=True)


class Squeezed(nn.Module):
    def __init__(self, pool):
        super().__init__()
        self.pool, self.gate, self.first, self.last = pool, nn.Conv2d(8, 8, 1), nn.Conv2d(16, 8, 1), nn.Conv2d(8, 16, 1)

    def forward(self, x):
        x = self.first(x)
        return self.last(x * self.gate(self.pool(x)).sigmoid())


def squeezed(channels_last, by_mean=False):
    pool = Function(lambda x: x.mean((2, 3), keepdim=True)) if by_mean else nn.AdaptiveAvgPool2d(1)
    image = torch.randn(1, 16, 64, 64).to(
        memory_format=torch.channels_last if channels_last else torch.contiguous_format
    )
    return lowered(Squeezed(pool), image, xnnpack=True)


def squeezed_by_mean(channels_last):
    return squeezed(channels_last, by_mean=True)


def no_delegate(fixed):
    model = nn.Sequential(nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 16, 3, 2))
    return lowered(model, torch.randn(1, 3, 64, 64), xnnpack=fixed)


def no_delegate_in_bfloat16(fixed):
    dtype = torch.float32 if fixed else torch.bfloat16
    return lowered(mlp().to(dtype), torch.randn(8, 256, dtype=dtype), xnnpack=True)


def computed_weights(fixed):
    def product(x, y):
        return torch.bmm(x.relu().view(1, 128, 128), y.view(1, 128, 128)) if fixed else x.relu() @ y

    return lowered(product, torch.randn(128, 128), torch.randn(128, 128), xnnpack=True)


def slow_for_size(fixed):
    """The second layer has two channels in a group, or as many as the others have in a tile."""
    model = nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.Conv2d(64, 64, 3, padding=1, groups=4 if fixed else 32))
    return lowered(model, torch.randn(1, 64, 56, 56), xnnpack=True)


def unused_indices(fixed):
    def by_amax(x):
        return x.view(1, 8, 32, 2, 32, 2).amax((3, 5))

    return lowered(by_amax if fixed else nn.MaxPool2d(2), torch.randn(1, 8, 64, 64))


def overlapping_pool(fixed):
    model = nn.Sequential(nn.Conv2d(1, 32, 1), nn.MaxPool2d(3, 1, 1), nn.Conv2d(32, 1, 1))
    return lowered(model, torch.randn(1, 1, 32, 32), xnnpack=fixed)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.step = nn.Linear(128, 128)

    def forward(self, state, inputs):
        for each in inputs.unbind():
            state = torch.tanh(self.step(state) + each)
        return state


def unrolled_loop(fixed):
    return lowered(Recurrent(), torch.randn(1, 128), torch.randn(2 if fixed else 8, 1, 128), xnnpack=True)


def several_widths(int8):
    """Plain images calibrate both methods to the same scales."""
    model = nn.Sequential(nn.Conv2d(16, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3))
    images = {f"width_{width}": torch.ones(1, 16, 5, width) for width in (5, 6)}
    methods = {
        name: torch.export.export(quantized(model, image) if int8 else model, (image,))
        for name, image in images.items()
    }
    return exports.lower(methods, xnnpack=True)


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


def dynamic_workspace(fixed):
    shapes = ({0: torch.export.Dim("rows", min=2, max=256 if fixed else 1024)},)
    model = nn.Sequential(nn.Linear(8, 512), nn.Linear(512, 2))
    return lowered(model, torch.randn(8, 8), dynamic_shapes=shapes, xnnpack=True)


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
