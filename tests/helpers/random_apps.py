"""Random programs as applications use them: several methods with state, dynamic sizes, and arenas with slack."""

import random
from typing import NamedTuple

import exports
import torch
from executorch.exir._serialize import _program
from executorch.exir.memory_planning import MemoryPlanningAlgorithmSuite, naive
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import nn
from torch.export import Dim

ROWS = 8
# Each takes two matrices whose rows may differ in number, if one has a single row.
STEPS = {
    "sin": lambda first, second: first.sin(),
    "add": lambda first, second: first + second,
    "reversed add": lambda first, second: second.cos() + first,
    "mul": lambda first, second: first.sin() * second,
    "where": lambda first, second: torch.where(first > 0, first.cos(), second),
    "maximum": lambda first, second: torch.maximum(first.tanh(), second),
    "gate": lambda first, second: first * first.sigmoid(),
    "centre": lambda first, second: first - second.mean(0),
    "softmax": lambda first, second: first.softmax(1),
    "flip": lambda first, second: first.flip(1),
    "clone": lambda first, second: first.clone(),
    "view": lambda first, second: first.view(-1).cos().view(first.shape),
    "wide": lambda first, second: first.repeat(1, 4).sin()[:, : first.shape[1]] * 2,
    "odd bytes": lambda first, second: first * (first[:, :3] > 0).float().sum(),
}


class Method(nn.Module):
    def __init__(self, chance, columns, has_state, selects):
        super().__init__()
        count = chance.randint(3, 7)
        names = [*STEPS, "add", "reversed add", "mul", "linear"]
        self.steps = [
            (chance.choice(names), max(chance.randrange(at), chance.randrange(at)), chance.randrange(at))
            for at in range(3, 3 + count)
        ]
        self.selects = selects
        self.linear = nn.Linear(columns, columns).requires_grad_(False)
        self.register_buffer("table", torch.randn(ROWS, columns))
        self.register_buffer("total", torch.randn(columns) if has_state else None)

    def forward(self, x, y, mask):
        # Export takes two sizes that meet to be equal, but the runtime checks neither and broadcasts a 1.
        pool = [x, y, self.table[mask].sin() if self.selects else x.cos()]
        for name, first, second in self.steps:
            pool.append(self.linear(pool[first]) if name == "linear" else STEPS[name](pool[first], pool[second]))
        result = pool[-1] + pool[1] * pool[2]
        if self.total is None:
            return result
        return result + self.total.add_(result.sum(0).sin())


class App(NamedTuple):
    data: bytes
    # (method, inputs), with the methods in turns.
    calls: list
    # What was varied, for counting.
    traits: list[str]


def app(seed):
    """Raises where ExecuTorch cannot export it."""
    chance = random.Random(seed)
    torch.manual_seed(seed)
    is_dynamic, count = chance.random() < 0.6, chance.choice([1, 2, 2, 3])
    shares = count > 1 and chance.random() < 0.2
    widths = dict(zip("abc", [4] * count if shares else chance.sample([3, 16, 96], count), strict=False))
    selects = is_dynamic and chance.random() < 0.6
    exported = {}
    for name, columns in widths.items():
        # The state of the widest method is the likeliest to outlast the others.
        has_state = shares or chance.random() < (0.9 if columns == max(widths.values()) else 0.25)
        model = Method(chance, columns, has_state, selects).eval()
        rows = {0: Dim("rows", min=1, max=ROWS)}
        inputs = _inputs(columns, ROWS, ROWS, ROWS)
        exported[name] = torch.export.export(model, inputs, dynamic_shapes=(rows, rows, None) if is_dynamic else None)
    is_naive, xnnpack = chance.random() < 0.3, chance.random() < 0.25
    algorithm = {"memory_planning_algo": MemoryPlanningAlgorithmSuite([naive])} if is_naive else {}
    planning = MemoryPlanningPass(
        share_mutable_buffers=shares, alignment=chance.choice([16, 16, 16, 4, 64]), **algorithm
    )
    data = exports.lower(
        exported,
        xnnpack=xnnpack,
        memory_planning_pass=planning,
        emit_mutable_buffer_names=shares,
        passes=[] if shares else [InitializedMutableBufferPass(["total"])],
    ).buffer
    if slack := chance.choice([0, 0, 1, 3, 12, 60, 100, 5001]):
        data = with_slack(data, slack)
    sizes = [(ROWS, ROWS, ROWS)] * 3
    if is_dynamic:
        sizes[1:1] = [(1, ROWS, ROWS), (ROWS, 1, ROWS), (ROWS, ROWS, 1), (1, 1, 1), (3, 3, 1), (1, 1, 5), (3, 3, 3)]
    calls = [(name, _inputs(columns, *each)) for each in sizes for name, columns in widths.items()]
    traits = {
        "several methods": count > 1,
        "shared state": shares,
        "independent sizes": is_dynamic,
        "data-dependent sizes": selects,
        "slack": slack,
        "naive planner": is_naive,
        "XNNPACK": xnnpack,
    }
    return App(data, calls, [name for name, has in traits.items() if has])


def _inputs(columns, x_rows, y_rows, selected):
    return torch.randn(x_rows, columns), torch.randn(y_rows, columns), torch.randperm(ROWS) < selected


def with_slack(data, slack):
    file = _program.deserialize_pte_binary(data)
    for plan in file.program.execution_plan:
        plan.non_const_buffer_sizes[1] += slack
    return bytes(_program.serialize_pte_binary(file, extract_delegate_segments=True))
