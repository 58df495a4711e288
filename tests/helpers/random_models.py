"""Small random models, with the export options and the inputs to try them on. A seed gives one model."""

import itertools
import random
from typing import NamedTuple

import torch
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan

SIDE = 8
MOST_CONDS = 2


def _rows(first, second):
    return torch.cat([first[:3], second[3:]])


def _sorted_halves(first, second):
    top, bottom = first.split(SIDE // 2)
    return torch.cat([bottom, second.topk(SIDE // 2, 0)[0]]) + top.sum(0)


# Each takes two square tensors and gives one. None hides a wrong argument, as a clamp or a comparison would.
PLAIN = {
    "sin": lambda first, second: first.sin(),
    "neg": lambda first, second: -first,
    "add": lambda first, second: first + second,
    "mul": lambda first, second: first * second.cos(),
    "mm": lambda first, second: (first @ second) / SIDE,
    "flip": lambda first, second: first.flip(0),
    "transpose": lambda first, second: first.t().contiguous(),
    "clone": lambda first, second: first.clone(),
    "centre": lambda first, second: first - second.mean(0),
    "softmax": lambda first, second: first.softmax(1) + second,
    "rows": _rows,
    "split": _sorted_halves,
    "view": lambda first, second: (first.view(-1).cos() + second.view(-1)).view(SIDE, SIDE),
    "wide view": lambda first, second: first.view(2, -1).repeat(2, 1).sin().view(2, SIDE, SIDE).sum(0),
}
IN_PLACE = ("put", "put view", "state", "state put", "state view", "input", "input put")
CONTROL_FLOW = ("cond", "cond", "map", "scan")


class Step(NamedTuple):
    name: str
    first: int
    second: int
    # Of the arms, or of a loop's body.
    inner: tuple[str, str]


class RandomModel(nn.Module):
    def __init__(self, steps, outputs):
        super().__init__()
        self.steps, self.outputs = steps, outputs
        self.register_buffer("total", torch.randn(SIDE, SIDE))
        self.register_buffer("row", torch.tensor([2]))
        self.linear = nn.Linear(SIDE, SIDE).requires_grad_(False)

    def forward(self, x, y, *flags):
        pool, flags = [x, y], list(flags)
        for step in self.steps:
            pool.append(self._apply_step(step, pool[step.first], pool[step.second], x, flags))
        return tuple(pool[index].tanh() + pool[index] for index in self.outputs)

    def _apply_step(self, step, first, second, x, flags):
        one, other = (PLAIN[name] for name in step.inner)
        match step.name:
            case "linear":
                return self.linear(first)
            case "put":
                return first.index_put((self.row,), second[:1].cos())
            case "put view":
                return first.view(4, -1).index_put((self.row,), second[:2].view(1, -1).cos()).view(SIDE, SIDE) * 2
            case "state":
                return self.total.add_(first.sin()).sin()
            case "state put":
                return self.total.index_put_((self.row,), first[:1].sin()) + second
            case "state view":
                return (self.total.view(-1) * first.view(-1)).view(SIDE, SIDE)
            case "input":
                return x.add_(first.sin()).cos()
            case "input put":
                return x.index_put_((self.row,), first[:1].sin()) + second
            case "cond":
                return torch.cond(flags.pop(), one, other, (first, second.cos()))
            case "map":
                return map_rows(one, torch.stack([first, second]), second.cos()).sum(0)
            case "scan":
                last, rows = scan(
                    lambda carry, row: (one(carry, row), other(row, carry).sin()),
                    first.cos(),
                    torch.stack([first, second]),
                )
                return last + rows.sum(0)
        return PLAIN[step.name](first, second)


class Trial(NamedTuple):
    model: RandomModel
    # For consecutive runs. Together they take every path through the conds.
    runs: list[tuple[torch.Tensor, ...]]
    reinplace: bool
    xnnpack: bool


def trial(seed):
    chance = random.Random(seed)
    torch.manual_seed(seed)
    names = [*PLAIN, "linear", "linear"]
    with_control_flow = chance.random() < 0.5
    names += CONTROL_FLOW * 4 if with_control_flow else ()
    names += IN_PLACE * 2 if chance.random() < (0.3 if with_control_flow else 0.8) else ()
    steps = []
    for count in range(2, chance.randint(5, 9)):
        name = chance.choice(names)
        if name == "cond" and [step.name for step in steps].count(name) == MOST_CONDS:
            name = "add"
        first = max(chance.randrange(count), chance.randrange(count))
        steps.append(Step(name, first, chance.randrange(count), tuple(chance.choices(list(PLAIN), k=2))))
    last = len(steps) + 1
    model = RandomModel(steps, sorted({last, chance.randint(2, last), chance.randint(2, last)})).eval()
    paths = list(itertools.product([True, False], repeat=[step.name for step in steps].count("cond")))
    runs = [
        (torch.randn(SIDE, SIDE), torch.randn(SIDE, SIDE), *map(torch.tensor, path))
        for path in (paths * 3)[: max(3, len(paths))]
    ]
    return Trial(model, runs, reinplace=chance.random() < 0.5, xnnpack=chance.random() < 0.25)
