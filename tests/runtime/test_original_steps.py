"""A reordered program keeps each instruction's original step, so that its first record still applies."""

import io
import random

import builders
import exports
import models
import pytest
import random_edits
import torch
from random_edits import reordered
from stored import read, written
from support import pick, report

import et_perfetto
from et_perfetto.model.ancestry import Ancestry
from et_perfetto.rewrite.files import writer
from et_perfetto.sources.executorch import original_steps


@pytest.mark.parametrize("count", [3, 256, 257])
def test_original_steps_compose_and_go_when_the_order_is_back(count):
    data = builders.program(builders.chain_of(count))
    rotation = [*range(1, count), 0]
    once = reordered(data, rotation)
    assert read(once).methods[0].exported_steps == rotation
    assert read(written(once, {})).methods[0].exported_steps == rotation
    assert read(reordered(once, rotation)).methods[0].exported_steps == [*range(2, count), 0, 1]
    assert reordered(once, [count - 1, *range(count - 1)]) == written(data, {})
    sizes = dict(pick(report("file_size", once), "part", "size_bytes"))
    assert sizes["debug_info"] == 20 + count * (1 if count <= 256 else 2)
    assert sum(sizes.values()) == len(once)


def test_steps_past_65536_take_four_bytes():
    steps = list(reversed(range(65537)))
    assert original_steps.decode(original_steps.encode({1: Ancestry(steps)}), [0, 65537]) == {1: Ancestry(steps)}


def test_damaged_original_steps_are_noted_and_never_composed():
    data = bytearray(reordered(builders.program(builders.chain_of(3)), [2, 0, 1]))
    data[data.index(b"os00") + 20] ^= 1
    program = read(bytes(data))
    assert program.methods[0].ancestry is None and "reordered" in program.notes[0]
    assert "original order" in writer.obstacle(io.BytesIO(data))


class Branches(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = torch.nn.Linear(32, 32), torch.nn.Linear(32, 32)
        self.register_buffer("first", torch.zeros(8, 32))
        self.register_buffer("second", torch.zeros(8, 32))

    def forward(self, x):
        left = self.left(x.sin()).cumsum(0)
        right = self.right(x.cos()).cumsum(0)
        self.first.add_(left.var(0, keepdim=True))
        self.second.add_(right.log_softmax(0))
        return torch.nn.functional.silu(left) * torch.addcmul(right, x, x.tanh())


@pytest.mark.parametrize("xnnpack", [False, True])
def test_the_original_record_gives_a_reordered_program_the_same_lines(xnnpack, tmp_path):
    from executorch.exir.memory_planning import MemoryPlanningAlgorithmSuite, naive
    from executorch.exir.passes import MemoryPlanningPass

    inputs = models.matrix()
    planning = MemoryPlanningPass(MemoryPlanningAlgorithmSuite([naive]))
    program = torch.export.export(Branches().requires_grad_(False), inputs)
    manager = exports.lower(program, xnnpack=xnnpack, record=True, memory_planning_pass=planning)
    pte, original_dump, record = exports.record_run(manager, [("forward", inputs)], tmp_path)
    columns = ("operator", "module", "source", "node")
    before = pick(report("instructions", pte, record), *columns)
    assert len(report("instructions", original_dump, record)) == len(before)
    for seed in range(3):
        order = random_edits.order_for(read(manager.buffer).methods[0], random.Random(seed))
        assert order != sorted(order)
        result = reordered(manager.buffer, order)
        dump = tmp_path / "reordered.etdp"
        exports.record_dump(result, [("forward", inputs)], dump)
        assert pick(report("instructions", result, dump, record), *columns) == [before[step] for step in order]
        for name, named in (("weights", ("name", "module")), ("tensors", ("kind", "name"))):
            assert set(pick(report(name, result, record), *named)) == set(pick(report(name, pte, record), *named))
        # A dump cannot show that two calls of one operator changed places.
        if any(before[step][0] != before[position][0] for position, step in enumerate(order)):
            with pytest.raises(et_perfetto.InputError, match="optimized program"):
                report("instructions", dump, record)
