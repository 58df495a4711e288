"""Models to export for XNNPACK, random ones among them, and the precisions that it runs. A seed gives one model."""

import random

import torch
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from exports import lower
from torch import nn
from torch.nn import functional as F
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

PRECISIONS = ["fp32", "fp16", "static", "static per tensor", "dynamic"]
QUANTIZER_OPTIONS = {
    "static": {"is_per_channel": True},
    "static per tensor": {"is_per_channel": False},
    "dynamic": {"is_per_channel": True, "is_dynamic": True},
    "4-bit": {"is_per_channel": True, "is_dynamic": True, "weight_qmin": -8, "weight_qmax": 7},
}
UNARY = [
    torch.abs,
    torch.neg,
    torch.relu,
    torch.relu,
    torch.sigmoid,
    torch.sin,
    torch.tanh,
    torch.clone,
    F.elu,
    F.gelu,
    F.hardswish,
    F.leaky_relu,
    F.relu6,
    F.silu,
    lambda x: x * x,
    lambda x: x * 0.5 + 1,
    lambda x: x.clamp(-2, 3),
    lambda x: x.softmax(-1),
]
BINARY = [torch.add, torch.add, torch.sub, torch.mul, torch.maximum, lambda x, y: (x + y).relu()]
LARGEST_TENSOR = 30_000


class QuickQuantizer(XNNPACKQuantizer):
    """Looks for no batch norms, which takes seconds."""

    SUPPORTED_PATTERNS = tuple(each for each in XNNPACKQuantizer.SUPPORTED_PATTERNS if "_bn" not in each.name)


class Step(nn.Module):
    """Applies a function or a module to some of the earlier tensors."""

    def __init__(self, function, *sources):
        super().__init__()
        self.function, self.sources = function, sources


class RandomGraph(nn.Module):
    """Steps over NCHW tensors. It returns those that no step reads, so none is dead."""

    def __init__(self, seed, length):
        super().__init__()
        self.random = random.Random(seed)
        self.steps = nn.ModuleList()
        choose = self.random.choice
        self.example = torch.randn(choose([1, 1, 2]), choose([1, 3, 8]), choose([9, 16]), choose([8, 13, 20]))
        self.tensors = [self.example]
        builders = [getattr(self, name) for name in sorted(dir(type(self))) if name.startswith("draw_")]
        while len(self.steps) < length:
            latest = len(self.tensors) - 1
            source = latest if self.random.random() < 0.8 else self.random.randint(0, latest)
            self._try(choose([*builders, self.draw_convolution, self.draw_unary, self.draw_unary])(source))
        read = {source for step in self.steps for source in step.sources}
        self.results = [index for index in range(len(self.tensors)) if index not in read]
        del self.tensors

    def forward(self, image):
        tensors = [image]
        for step in self.steps:
            tensors.append(step.function(*(tensors[source] for source in step.sources)))
        return tuple(tensors[index] for index in self.results)

    def _try(self, step):
        try:
            result = step.function(*(self.tensors[source] for source in step.sources))
        except RuntimeError:
            return
        if 1 < result.numel() <= LARGEST_TENSOR:
            self.steps.append(step)
            self.tensors.append(result.detach())

    def _channels(self, source):
        return self.tensors[source].shape[1]

    def _like(self, source, dims=slice(None)):
        shape = self.tensors[source].shape[dims]
        return self.random.choice([index for index, each in enumerate(self.tensors) if each.shape[dims] == shape])

    def draw_convolution(self, source):
        choose, channels = self.random.choice, self._channels(source)
        groups = choose([1, 1, 1, channels, 2 - channels % 2])
        outputs = groups * (choose([1, 1, 2]) if groups == channels > 1 else choose([1, 3, 8, 17]))
        kernel = choose([1, 1, 2, 3, 3, 5, 7, (1, 3)])
        options = {"stride": choose([1, 1, 2]), "padding": choose([0, 0, 1, 2]), "dilation": choose([1, 1, 1, 2])}
        layers = [nn.Conv2d(channels, outputs, kernel, groups=groups, bias=choose([True, False]), **options)]
        if self.random.random() < 0.25:
            layers.insert(0, nn.ConstantPad2d((0, 1, 1, 2), choose([0.0, 0.0, 1.0])))
        return Step(nn.Sequential(*layers), source)

    def draw_deconvolution(self, source):
        choose = self.random.choice
        return Step(nn.ConvTranspose2d(self._channels(source), choose([2, 9]), choose([2, 3]), choose([1, 2])), source)

    def draw_linear(self, source):
        choose = self.random.choice
        return Step(nn.Linear(self.tensors[source].shape[-1], choose([3, 8, 21]), bias=choose([True, False])), source)

    def draw_pool(self, source):
        pools = [nn.MaxPool2d(2), nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2, count_include_pad=False)]
        return Step(self.random.choice(pools), source)

    def draw_mean(self, source):
        def centre(x):
            return x - x.mean((-1, -2), keepdim=True)

        def scale_by_power(x):
            return x * (x * x).mean((-1, -2), keepdim=True)

        return Step(self.random.choice([centre, scale_by_power]), source)

    def draw_unary(self, source):
        return Step(self.random.choice(UNARY), source)

    def draw_prelu(self, source):
        return Step(nn.PReLU(self._channels(source)), source)

    def draw_binary(self, source):
        return Step(self.random.choice(BINARY), source, self._like(source))

    def draw_cat(self, source):
        dim = self.random.choice([1, 1, 2, 3])
        others = [self._like(source) for _ in range(self.random.randint(1, 4))]
        return Step(lambda *parts: torch.cat(parts, dim), source, *others)

    def draw_slice_or_pad(self, source):
        functions = [lambda x: x[:, 1:], lambda x: x[:, :, 1:-1], lambda x: x[..., :5], lambda x: F.pad(x, (1, 2))]
        return Step(self.random.choice(functions), source)

    def draw_resize(self, source):
        size = (self.random.choice([6, 17]), self.random.choice([8, 12]))
        return Step(nn.Upsample(size, mode="bilinear", align_corners=self.random.choice([True, False])), source)

    def draw_matrix_product(self, source):
        def attend(query, key):
            return (query @ key.transpose(-1, -2)).softmax(-1) @ key

        def gram(left, right):
            return left.transpose(-1, -2) @ right

        return Step(self.random.choice([attend, gram]), source, self._like(source))

    def draw_reshape(self, source):
        functions = [
            lambda x: x.permute(0, 2, 1, 3),
            lambda x: x.transpose(2, 3),
            lambda x: x.reshape(x.shape[0], x.shape[2], x.shape[1], -1),
            lambda x: x.flatten(2).sigmoid().reshape(x.shape),
        ]
        return Step(self.random.choice(functions), source)


def export_model(model, inputs, precision="fp32", dynamic_shapes=None):
    """The bytes of a .pte in which XNNPACK runs all that it can."""
    return lower(at_precision(model, inputs, precision, dynamic_shapes), xnnpack=True).buffer


def at_precision(model, inputs, precision, dynamic_shapes=None):
    """The model quantized or narrowed, and exported."""
    model = model.eval().requires_grad_(False)
    if precision == "fp16":
        model, inputs = model.half(), tuple(each.half() for each in inputs)
    if precision == "4-bit blocks":
        quantize_(
            model, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=PerGroup(32))
        )
    if options := QUANTIZER_OPTIONS.get(precision):
        quantizer = QuickQuantizer().set_global(get_symmetric_quantization_config(**options))
        observed = prepare_pt2e(torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes).module(), quantizer)
        observed(*inputs)
        model = convert_pt2e(observed)
    return torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes)


def export_random(seed, precision, length=12):
    """The bytes of a random model's .pte."""
    torch.manual_seed(seed)
    model = RandomGraph(seed, length)
    return export_model(model, (model.example,), precision)


class Attention(nn.Module):
    """A transformer's layer, with a gated MLP and RMS norms."""

    def __init__(self, width=64, heads=4):
        super().__init__()
        self.heads = heads
        self.norm = nn.RMSNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.gate, self.up = (nn.Linear(width, 3 * width, bias=False) for _ in range(2))
        self.down = nn.Linear(3 * width, width, bias=False)

    def forward(self, tokens):
        normed = self.norm(tokens)
        parts = (layer(normed).unflatten(-1, (self.heads, -1)) for layer in (self.query, self.key, self.value))
        attended = F.scaled_dot_product_attention(*(part.transpose(1, 2) for part in parts))
        tokens = tokens + self.out(attended.transpose(1, 2).flatten(2))
        return tokens + self.down(F.silu(self.gate(tokens)) * self.up(tokens))


class Speech(nn.Module):
    """One-dimensional convolutions before a transformer's layer."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(10, 64, 3, padding=1), nn.GELU(), nn.Conv1d(64, 64, 3, 2, 1), nn.GELU())
        self.layer = Attention()

    def forward(self, frames):
        return self.layer(self.stem(frames).transpose(1, 2))


class Tied(nn.Module):
    """Uses one layer's weights twice, and has constants that XNNPACK does not pack."""

    def __init__(self):
        super().__init__()
        self.convolution, self.activation = nn.Conv2d(24, 24, 3, padding=1), nn.PReLU(24)

    def forward(self, image):
        return self.convolution(self.activation(self.convolution(image)))
