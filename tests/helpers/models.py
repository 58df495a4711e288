"""Small real models, each with inputs, that exercise what a memory plan can hold."""

import torch
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan
from torch.nn import functional as F


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


class Residual(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=1)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x):
        y = self.conv(x)
        return F.relu(x + self.norm(y))


class Cnn(nn.Module):
    def __init__(self, channels=8):
        super().__init__()
        self.stem = nn.Conv2d(3, channels, 3, padding=1)
        self.blocks = nn.Sequential(Residual(channels), Residual(channels))
        self.head = nn.Linear(channels, 10)

    def forward(self, image):
        x = F.max_pool2d(self.stem(image), 2)
        x = self.blocks(x)
        return self.head(x.mean((2, 3)))


class EncoderLayer(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


class Vit(nn.Module):
    """ViT-Tiny's layout, with fewer layers."""

    def __init__(self, layers=2, width=192):
        super().__init__()
        self.patches = nn.Conv2d(3, width, 16, stride=16)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.layers = nn.Sequential(*(EncoderLayer(width, 3) for _ in range(layers)))
        self.head = nn.Linear(width, 10)

    def forward(self, image):
        x = torch.cat([self.token, self.patches(image).flatten(2).transpose(1, 2)], 1)
        return self.head(self.layers(x)[:, 0])


class CachedAttention(nn.Module):
    def __init__(self, width, context):
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.register_buffer("keys", torch.zeros(context, width))
        self.register_buffer("values", torch.zeros(context, width))

    def forward(self, x, position):
        q, k, v = self.qkv(x).chunk(3, -1)
        self.keys.index_put_((position,), k)
        self.values.index_put_((position,), v)
        return x + self.out(torch.softmax(q @ self.keys.T, -1) @ self.values)


class Decoder(nn.Module):
    def __init__(self, width=32, context=16):
        super().__init__()
        self.embed = nn.Embedding(50, width)
        self.layers = nn.ModuleList(CachedAttention(width, context) for _ in range(2))
        self.head = nn.Linear(width, 50)

    def forward(self, token, position):
        x = self.embed(token)
        for layer in self.layers:
            x = layer(x, position)
        return self.head(x)


class Mlp(nn.Module):
    """XNNPACK takes the linear layers but not the cumulative sum between them."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(64, 96), nn.Linear(96, 16)

    def forward(self, x):
        x = torch.relu(self.first(x))
        x = torch.cumsum(x, 0)
        return self.second(x)


class Accumulator(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.register_buffer("total", torch.zeros(8, 32))

    def forward(self, x):
        self.total.add_(self.function(x))
        return self.total.sum(0)


def views(x):
    y = x.sin().view(16, 16)
    return (y.cos().exp().view(8, 32) + y.view(8, 32)).view(-1)


def lists(x, unused):
    first, _, third = x.sin().split([2, 3, 3])
    return torch.cat([third, first]).topk(3)[0], x


def uneven_split(x):
    large, small = x.split([7, 1])
    return large.repeat(2, 1).sin().sum(0) + small


def dtypes(x):
    return (x > 0).sum(), x.half()[:3, :5].double(), x[:0].cos(), x.to(torch.int8)


def cond(x):
    y = x.exp()
    z = torch.cond(x.sum() > 0, lambda t: t.repeat(4, 1).sin().view(4, 8, 32).sum(0), lambda t: t.cos(), (y,))
    return z.tanh() + x


def cond_twice(x):
    first = torch.cond(x.sum() > 0, lambda t: t.sin(), lambda t: t.cos(), (x,))
    return first - torch.cond(x.sum() > 0, lambda t: t.exp(), lambda t: t.tanh(), (x,))


def loop(x):
    return map_rows(lambda row, bias: (row + bias).tanh(), x.exp(), x[0].cos()).sin()


def carry(x):
    last, rows = scan(lambda total, row: ((total + row).tanh(), (total * row).sin()), x[0].cos(), x.exp())
    return last + rows.sum(0)


def matrix():
    return (torch.randn(8, 32),)


CASES = {
    "cnn": lambda: (Cnn(), (torch.randn(1, 3, 32, 32),)),
    "wide_cnn": lambda: (Cnn(16), (torch.randn(1, 3, 32, 32),)),
    "vit": lambda: (Vit(), (torch.randn(1, 3, 224, 224),)),
    "decoder": lambda: (Decoder(), (torch.tensor([3]), torch.tensor([0]))),
    "mlp": lambda: (Mlp(), (torch.randn(8, 64),)),
    "views": lambda: (Function(views), matrix()),
    "lists": lambda: (Function(lists), (*matrix(), torch.randn(100))),
    "uneven_split": lambda: (Function(uneven_split), matrix()),
    "dtypes": lambda: (Function(dtypes), matrix()),
    "cond": lambda: (Function(cond), matrix()),
    "cond_twice": lambda: (Function(cond_twice), matrix()),
    "loop": lambda: (Function(loop), matrix()),
    "carry": lambda: (Function(carry), matrix()),
}
