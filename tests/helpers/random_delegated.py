"""Random programs like those that people delegate to XNNPACK, with calls to try them on. A seed gives one program."""

import copy
import random
from typing import NamedTuple

import exports
import numpy as np
import torch
import xnnpack_models
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from random_xnnpack_graphs import RandomGraph
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

ACTIVATIONS = [nn.ReLU, nn.ReLU, nn.ReLU6, nn.GELU, nn.SiLU, nn.Hardswish, nn.LeakyReLU, nn.Tanh, nn.Identity]
VOCABULARY = 150


class Residual(nn.Module):
    def __init__(self, body, shortcut):
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x):
        return self.body(x) + self.shortcut(x)


class Branches(nn.ModuleList):
    def forward(self, x):
        return torch.cat([branch(x) for branch in self], 1)


class Gate(nn.Sequential):
    def forward(self, x):
        return x * super().forward(x).sigmoid()


class Convolutional(nn.Module):
    """Each `_draw_` method returns a block for so many channels."""

    PRECISIONS = ("fp32", "fp32", "fp32", "static", "static", "static per tensor", "dynamic")

    def __init__(self, chance):
        super().__init__()
        self.choose = choose = chance.choice
        self.shape = (choose([1, 1, 1, 2, 3]), choose([1, 3, 8]), chance.randint(19, 70), chance.randint(7, 24))
        self.is_channels_last, self.dynamic_dim = chance.random() < 0.25, choose([None, None, None, None, 0, 3])
        self.blocks = nn.ModuleList()
        draws = [getattr(self, name) for name in sorted(dir(type(self))) if name.startswith("_draw_")]
        x, length = torch.zeros(self.shape), chance.randint(2, 5)
        while len(self.blocks) < length:
            block = choose(draws if self.blocks else [self._draw_convolution])(x.shape[1]).eval()
            try:
                result = block(x)
            except RuntimeError:  # The image is too small for it.
                continue
            if min(result.shape[2:]) > 1 and result.numel() < 200_000:
                self.blocks.append(block)
                x = result
        self.head = nn.Linear(x.shape[1], 40) if chance.random() < 0.5 else None
        self.also_returned = choose([None, None, None, 1, 2])
        del self.choose

    def forward(self, x):
        others = []
        for at, block in enumerate(self.blocks):
            if at == self.also_returned:
                others.append(x)
            x = block(x)
        return self.head(x.mean((-1, -2), keepdim=True).flatten(1)) if self.head else x, *others

    def traits(self):
        return {"channels-last": self.is_channels_last, "dynamic sizes": self.dynamic_dim is not None}

    def dynamic_shapes(self):
        return None if self.dynamic_dim is None else ({self.dynamic_dim: Dim.AUTO(max=self._bound())},)

    def _bound(self):
        return max(self.shape[self.dynamic_dim], 2)

    def inputs(self, shrink=0):
        shape = list(self.shape)
        if self.dynamic_dim is not None:
            shape[self.dynamic_dim] = max(self._bound() - shrink, 1 if self.dynamic_dim == 0 else self._bound() - 3)
        layout = torch.channels_last if self.is_channels_last else torch.contiguous_format
        return (torch.randn(shape).contiguous(memory_format=layout),)

    def _layer(self, inputs, outputs, kernel, **options):
        layers = [nn.Conv2d(inputs, outputs, kernel, bias=self.choose([True, True, False]), **options)]
        return nn.Sequential(*layers, self.choose(ACTIVATIONS)())

    def _same_size(self, inputs, outputs, stride=1, groups=1):
        kernel, dilation = self.choose([3, 3, 5]), self.choose([1, 1, 2])
        padding = dilation * (kernel // 2)
        return self._layer(inputs, outputs, kernel, stride=stride, padding=padding, dilation=dilation, groups=groups)

    def _draw_convolution(self, channels):
        choose = self.choose
        groups = choose([1, 1, 1, channels, 2 - channels % 2])
        outputs = channels * choose([1, 1, 2]) if groups == channels > 1 else groups * choose([5, 16, 33])
        options = {"stride": choose([1, 1, 2, 3, (2, 1)]), "padding": choose([0, 1, 2, 3, (1, 0)])}
        kernel = choose([1, 2, 3, 3, 4, 5, 7, (3, 1), (1, 3)])
        layer = self._layer(channels, outputs, kernel, groups=groups, dilation=choose([1, 1, 1, 2]), **options)
        pad = nn.ConstantPad2d(choose([(0, 1, 0, 1), (1, 1, 1, 1), (0, 0, 2, 1), (2, 0, 0, 0)]), choose([0, 0, 0, 1]))
        return nn.Sequential(pad, layer) if choose(range(3)) == 0 else layer

    def _draw_residual(self, channels):
        stride, outputs = self.choose([(1, channels), (1, channels), (2, 24)])
        body = nn.Sequential(self._same_size(channels, 12, stride), self._same_size(12, outputs)[0])
        shortcut = nn.Identity() if stride == 1 else nn.Conv2d(channels, outputs, 1, stride)
        return nn.Sequential(Residual(body, shortcut), self.choose([nn.ReLU, nn.Identity])())

    def _draw_bottleneck(self, channels):
        wide, stride = channels * self.choose([2, 4]), self.choose([1, 1, 2])
        layers = self._layer(channels, wide, 1), self._same_size(wide, wide, stride, wide), nn.Conv2d(wide, channels, 1)
        return Residual(nn.Sequential(*layers), nn.Identity()) if stride == 1 else nn.Sequential(*layers)

    def _draw_branches(self, channels):
        branches = [self._layer(channels, 7, 1), self._same_size(channels, 9), nn.MaxPool2d(3, 1, 1), nn.Identity()]
        return Branches(branches[self.choose([0, 1, 2]) :])

    def _draw_pool(self, channels):
        pools = [nn.MaxPool2d(2), nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(3, 2, ceil_mode=True), nn.MaxPool2d(3, 1, 1, 2)]
        pools += [nn.AvgPool2d(2, count_include_pad=False), nn.AvgPool2d(3, 2, 1, count_include_pad=False)]
        return self.choose(pools)

    def _draw_other(self, channels):
        resize = nn.Upsample((self.choose([21, 40]), 17), mode="bilinear", align_corners=self.choose([True, False]))
        gate = Gate(nn.AdaptiveAvgPool2d(1), nn.Conv2d(channels, channels, 1))
        norm = nn.BatchNorm2d(channels)
        nn.init.normal_(norm.running_mean)
        return self.choose([resize, resize, gate, norm, nn.PReLU(channels), nn.ConvTranspose2d(channels, 6, 2, 2)])


class Transformer(nn.Module):
    """One layer, between a table and a head."""

    PRECISIONS = ("fp32", "fp32", "fp32", "static", "dynamic", "dynamic", "4-bit")

    def __init__(self, chance):
        super().__init__()
        choose = chance.choice
        self.batch, self.length, self.heads = choose([1, 1, 2, 3]), chance.randint(7, 61), chance.randint(2, 7)
        self.mask = choose([None, "causal", "padding", "additive"])
        self.is_fused, self.is_dynamic = chance.random() < 0.6, chance.random() < 0.4
        self.has_cache = self.mask is None and chance.random() < 0.6
        self.shares_keys = chance.random() < 0.2
        size = choose([4, 6, 16])
        width, kept = self.heads * size, 1 if self.shares_keys else self.heads
        self.table = nn.Embedding(VOCABULARY, width)
        self.table.weight.data = self.table.weight.data.to(choose([torch.float32, torch.bfloat16, torch.half])).float()
        self.norm = choose([nn.LayerNorm, nn.RMSNorm])(width)
        self.query, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.key, self.value = (nn.Linear(width, kept * size, bias=choose([True, False])) for _ in range(2))
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), choose(ACTIVATIONS)(), nn.Linear(4 * width, width))
        self.head = nn.Linear(width, VOCABULARY, bias=False) if chance.random() < 0.3 else nn.Identity()
        if isinstance(self.head, nn.Linear) and chance.random() < 0.5:
            self.head.weight = self.table.weight
        self.register_buffer("cache", torch.randn(self.batch, kept, 64, size) if self.has_cache else None)
        self.size = size

    def forward(self, tokens, positions):
        x = self.table(tokens)
        normed = self.norm(x)
        layers = self.query, self.key, self.value
        query, key, value = (each(normed).unflatten(-1, (-1, self.size)).transpose(1, 2) for each in layers)
        if self.has_cache:
            self.cache[:, :, positions] = key
            key, value = self.cache, self.cache * 0.5
        if self.shares_keys:
            key, value = (each.expand(-1, self.heads, -1, -1) for each in (key, value))
        x = x + self.out(self._attend(query, key, value, self._mask(tokens, positions)).transpose(1, 2).flatten(2))
        return self.head(x + self.mlp(x))

    def _mask(self, tokens, positions):
        match self.mask:
            case "causal":
                return positions[:, None] >= positions
            case "padding":
                return (tokens > VOCABULARY // 4)[:, None, None]
            case "additive":
                return (positions[:, None] - positions).float()[None, None] / 9
        return None

    def _attend(self, query, key, value, mask):
        if self.is_fused:
            return F.scaled_dot_product_attention(query, key, value, mask)
        scores = query @ key.transpose(-1, -2) / self.size**0.5
        if mask is not None:
            scores = scores.masked_fill(~mask, -1e9) if mask.dtype == torch.bool else scores + mask
        return scores.softmax(-1) @ value

    def traits(self):
        return {"a mask": self.mask, "state": self.has_cache, "dynamic sizes": self.is_dynamic}

    def dynamic_shapes(self):
        length = Dim.AUTO(max=self.length)
        return ({1: length}, {0: length}) if self.is_dynamic else None

    def inputs(self, shrink=0):
        length = max(self.length - shrink**3, 1) if self.is_dynamic else self.length
        return torch.randint(VOCABULARY, (self.batch, length)), torch.randperm(64)[:length]


class Perceptron(nn.Module):
    PRECISIONS = ("fp32", "fp32", "static", "dynamic", "4-bit", "4-bit blocks")

    def __init__(self, chance):
        super().__init__()
        choose = chance.choice
        self.shape = (*choose([(), (1,), (3,)]), chance.randint(5, 90), 32)
        self.dynamic_dim = choose([None, None, 0]) if self.shape[0] > 1 else None
        self.blocks = nn.Sequential()
        for _ in range(chance.randint(2, 4)):
            wide = choose([32, 96, 256])
            middle = Gate(nn.Linear(wide, wide, bias=False)) if chance.random() < 0.3 else choose(ACTIVATIONS)()
            body = nn.Sequential(nn.Linear(32, wide), middle, nn.Linear(wide, 32, bias=choose([True, False])))
            self.blocks.append(Residual(body, nn.Identity()) if chance.random() < 0.5 else body)
        self.register_buffer("cache", torch.randn(32) if chance.random() < 0.3 else None)

    def forward(self, x):
        if self.cache is None:
            return self.blocks(x)
        result = self.blocks(x + self.cache)
        self.cache.add_(result.flatten(0, -2).mean(0))
        return result

    def traits(self):
        return {"state": self.cache is not None, "dynamic sizes": self.dynamic_dim is not None}

    def dynamic_shapes(self):
        return None if self.dynamic_dim is None else ({0: Dim.AUTO(max=self.shape[0])},)

    def inputs(self, shrink=0):
        first = self.shape[0] if self.dynamic_dim is None else max(self.shape[0] - shrink**3, 1)
        return (torch.randn(first, *self.shape[1:]),)


class Assorted(xnnpack_models.RandomGraph):
    """Most of XNNPACK's operators, in no sensible order."""

    PRECISIONS = ("fp32", "fp32", "static", "dynamic")

    def __init__(self, chance):
        super().__init__(chance.random(), length=10)

    def traits(self):
        return {}

    def dynamic_shapes(self):
        return None

    def inputs(self, shrink=0):
        return (torch.randn_like(self.example),)


FAMILIES = [Convolutional, Transformer, Perceptron, Convolutional, Transformer, Assorted]


class Delegated(NamedTuple):
    data: bytes
    # (method, arrays), with the methods in turns.
    calls: list
    # What was varied, for counting.
    traits: list[str]


def exported(seed):
    """Raises where ExecuTorch cannot export it."""
    chance = random.Random(seed)
    torch.manual_seed(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    precision = chance.choice(family.PRECISIONS)
    models = {"forward": family(chance)}
    if chance.random() < 0.2:
        models["other"] = copy.deepcopy(models["forward"]) if chance.random() < 0.5 else Perceptron(chance)
    calls = [
        (name, [each.numpy() for each in model.inputs(shrink)])
        for shrink in (0, 1, 4, 2, 0)
        for name, model in models.items()
    ]
    traits = {name: True for model in models.values() for name, has in model.traits().items() if has}
    methods = {
        name: xnnpack_models.at_precision(model, model.inputs(), precision, model.dynamic_shapes())
        for name, model in models.items()
    }
    xnnpack = precision != "fp32" or family is Convolutional or chance.random() < 0.75
    is_planned = chance.random() < 0.8
    planning = MemoryPlanningPass(
        alignment=chance.choice([16, 16, 16, 4, 64]), alloc_graph_input=is_planned, alloc_graph_output=is_planned
    )
    passes = [InitializedMutableBufferPass(["cache"])]
    data = exports.lower(methods, xnnpack=xnnpack, memory_planning_pass=planning, passes=passes).buffer
    traits |= {"several methods": len(models) > 1, "no delegate": not xnnpack, "the caller's tensors": not is_planned}
    return Delegated(data, calls, [family.__name__.lower(), precision, *(name for name, has in traits.items() if has)])


def written(seed):
    """A graph that is written node by node. It takes no export, and is dense in what XNNPACK rewrites."""
    graph, generator = RandomGraph(seed, divisible=True), np.random.default_rng(seed)

    def array(tensor):
        values = generator.standard_normal(tensor.shape, np.float32)
        return values if tensor.dtype == "fp32" else (values * 30).astype(np.int8)

    return Delegated(graph.program(), [("forward", list(map(array, graph.inputs))) for _ in range(2)], ["written"])
