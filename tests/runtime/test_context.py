"""A language model's growth with its context, against exports of the same model at two lengths."""

import functools
import json

import exports
import pytest
import torch
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from executorch.exir.passes import MemoryPlanningPass
from support import PTE, pick, report

import et_perfetto

LAYERS, KV_HEADS, HEAD_SIZE = 2, 2, 16
CACHE_PER_TOKEN = LAYERS * 2 * KV_HEADS * HEAD_SIZE * 4


@functools.cache
def llama(length, xnnpack=False):
    sizes = {"dim": 4 * HEAD_SIZE, "n_heads": 4, "n_kv_heads": KV_HEADS, "n_layers": LAYERS, "vocab_size": 100}
    model = construct_transformer(ModelArgs(use_kv_cache=True, max_seq_len=8, max_context_len=length, **sizes))
    inputs = (torch.tensor([[1]]), {"input_pos": torch.tensor([0])})
    exported = torch.export.export(model.eval().requires_grad_(False), inputs)
    return bytes(
        exports.lower(
            exported, xnnpack=xnnpack, constant_methods={"get_max_seq_len": 8, "get_max_context_len": length}
        ).buffer
    )


def ram_total(data, **options):
    return next(row.size_bytes for row in report("provision", data, **options) if row.part == "ram_load_peak")


# At 64, the model's width is the same number as its context.
@pytest.mark.parametrize(("known", "other"), [(96, 512), (512, 96), (64, 512)])
@pytest.mark.parametrize("loader", ["file", "mmap"])
def test_the_budget_that_another_export_needs_gives_its_length(known, other, loader):
    budget = ram_total(llama(other), assume={"loader": loader})
    with et_perfetto.load(llama(known), assume={"loader": loader}) as trace:
        [row] = trace.report("context", ram=budget, length=other)
        own = ram_total(trace)
    assert abs(row.estimated_ram_bytes - budget) <= 0.1 * abs(own - budget)
    assert (row.context_length, row.stated_by) == (known, "get_max_context_len")
    assert row.state_bytes_per_token == CACHE_PER_TOKEN
    assert abs(row.estimated_longest_context - other) <= 0.1 * abs(known - other)


def test_a_delegates_workspace_grows_with_the_context():
    budget = ram_total(llama(1024, xnnpack=True))
    with et_perfetto.load(llama(160, xnnpack=True)) as trace:
        assert trace.report("context", ram=budget)[0].estimated_longest_context == pytest.approx(1024, rel=0.15)


def test_the_context_in_summary_and_check():
    budget = ram_total(llama(96))
    with et_perfetto.load(llama(96)) as trace:
        longest = [
            trace.report("context", ram=each)[0].estimated_longest_context for each in (budget, budget - 1, "1B")
        ]
        assert longest == [96, 95, 0]
        assert trace.report("context")[0].estimated_longest_context is None
        [row] = [row for row in trace.check({"ram": budget}) if row.check == "context"]
        assert row.status == "ok" and "estimate" in row.detail and "about 96 tokens" in row.detail
        assert "get_max_context_len=96" in trace.summary() and f"{CACHE_PER_TOKEN} B of state each" in trace.summary()
    assert not report("context", llama(96), method="forward")


class Rotary(torch.nn.Module):
    """Its vocabulary and a weight that it slices are multiples of the context too, and do not grow with it."""

    def __init__(self, length, multiple):
        super().__init__()
        self.words, self.packed = torch.nn.Embedding(96, 8), torch.nn.Parameter(torch.rand(192, 8))
        self.register_buffer("angles", torch.rand(multiple * length, 8))
        self.register_buffer("keys", torch.zeros(length, 8))

    def forward(self, token, position):
        key = self.words(token) * self.angles[position] + self.packed[5:6]
        return self.keys.index_put_((position,), key).sum(0)


@pytest.mark.parametrize("multiple", [1, 2, 10])
def test_a_position_table_of_any_multiple_of_the_context_grows_with_it(multiple):
    short, long = (
        exports.lowered(
            Rotary(length, multiple).requires_grad_(False),
            *(torch.tensor([1]), torch.tensor([0])),
            constant_methods={"get_max_context_len": length},
        ).buffer
        for length in (96, 480)
    )
    [row] = report("context", short, parameters={"length": "480"})
    assert row.estimated_ram_bytes == pytest.approx(ram_total(long), abs=256)
    with pytest.raises(et_perfetto.InputError, match="length"):
        report("context", short, parameters={"length": "long"})


class Cache(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(1, 24, 8))
        self.register_buffer("steps", torch.zeros(3))

    def forward(self, x):
        return self.keys.add_(x).sum() + self.steps.add_(1)


def cached(constant_methods, **planning):
    exported = {name: torch.export.export(Cache(), (torch.ones(8),)) for name in ("prefill", "decode")}
    options = {"memory_planning_pass": MemoryPlanningPass(**planning), "emit_mutable_buffer_names": True}
    return bytes(exports.lower(exported, constant_methods=constant_methods, **options).buffer)


@pytest.mark.parametrize(
    ("planning", "copies"), [({}, 2), ({"share_mutable_buffers": True}, 1), ({"alloc_mutable_buffers": False}, 1)]
)
def test_state_that_methods_share_counts_once(planning, copies):
    rows = report("context", cached({"get_max_seq_len": 24}, **planning))
    assert pick(rows, "stated_by", "state_bytes_per_token") == [("get_max_seq_len", copies * 32)]


@pytest.mark.parametrize(
    "stated", [None, {"get_max_context_len": 1}, {"get_max_context_len": 25, "get_max_seq_len": 24}]
)
def test_no_estimate_without_state_of_the_stated_length(stated):
    assert not report("context", cached(stated))


def test_constant_methods():
    shown = {"count": 3, "ratio": 0.5, "flag": True, "name": "tiny", "ids": [1, 2]}
    hidden = {"many": list(range(17)), "essay": "x" * 201, "table": torch.ones(2)}
    assert {row.method: json.loads(row.value) for row in report("constant_methods", cached(shown | hidden))} == shown
    assert not report("constant_methods", PTE)
