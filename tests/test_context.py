"""A language model's growth with its context, against exports of the same model at two lengths."""

import functools

import exports
import pytest
import torch
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from executorch.exir.passes import MemoryPlanningPass
from support import PTE

from et_perfetto.analysis.ram import context
from et_perfetto.pipeline import programs
from et_perfetto.sources.executorch import pte

LAYERS, KV_HEADS, HEAD_SIZE = 2, 2, 16
CACHE_PER_TOKEN = LAYERS * 2 * KV_HEADS * HEAD_SIZE * 4


def read(data):
    return pte.read(bytes(data), debug_info=False)


def estimate(program):
    return context.estimate(programs.analyse(program))


@functools.cache
def llama(length):
    sizes = {"dim": 4 * HEAD_SIZE, "n_heads": 4, "n_kv_heads": KV_HEADS, "n_layers": LAYERS, "vocab_size": 100}
    model = construct_transformer(ModelArgs(use_kv_cache=True, max_seq_len=8, max_context_len=length, **sizes))
    inputs = (torch.tensor([[1]]), {"input_pos": torch.tensor([0])})
    exported = torch.export.export(model.eval().requires_grad_(False), inputs)
    return read(exports.lower(exported, constant_methods={"get_max_seq_len": 8, "get_max_context_len": length}).buffer)


def arena_bytes(program):
    return sum(size for method in program.methods for size in method.arena_sizes.values())


def constant_bytes(program):
    return sum(part.size_bytes for part in program.parts if part.part == "constant")


# At 64, the model's width is the same number as its context.
@pytest.mark.parametrize(("known", "other"), [(96, 512), (512, 96), (64, 512)])
def test_a_llama_at_one_length_predicts_it_at_another(known, other):
    found = estimate(llama(known))
    assert (found.length, found.source) == (known, "get_max_context_len")
    assert found.state == (CACHE_PER_TOKEN, 0) and found.state_per_token == {"forward": CACHE_PER_TOKEN}
    in_arena = found.added_bytes(other, constants_in_ram=False)
    in_file = found.added_bytes(other, constants_in_ram=True) - in_arena
    assert in_file == constant_bytes(llama(other)) - constant_bytes(llama(known))
    assert in_arena == pytest.approx(arena_bytes(llama(other)) - arena_bytes(llama(known)), rel=0.1)


@pytest.mark.parametrize("length", [1, 50, 96, 4000])
def test_the_longest_context_is_the_last_that_fits(length):
    found = estimate(llama(96))
    needed = found.added_bytes(length, constants_in_ram=True)
    assert [found.longest(spare, constants_in_ram=True) for spare in (needed - 1, needed)] == [length - 1, length]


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
    return read(exports.lower(exported, constant_methods=constant_methods, **options).buffer)


@pytest.mark.parametrize(
    ("planning", "copies"), [({}, 2), ({"share_mutable_buffers": True}, 1), ({"alloc_mutable_buffers": False}, 1)]
)
def test_state_that_methods_share_counts_once(planning, copies):
    found = estimate(cached({"get_max_seq_len": 24}, **planning))
    assert (found.source, found.state.per_token) == ("get_max_seq_len", copies * 32)
    assert found.state_per_token == {"prefill": 32, "decode": 32}


@pytest.mark.parametrize(
    "stated", [None, {"get_max_context_len": 1}, {"get_max_context_len": 25, "get_max_seq_len": 24}]
)
def test_no_estimate_without_state_of_the_stated_length(stated):
    assert estimate(cached(stated)) is None


def test_constant_methods():
    shown = {"count": 3, "ratio": 0.5, "flag": True, "name": "tiny", "ids": (1, 2)}
    hidden = {"many": list(range(17)), "essay": "x" * 201, "table": torch.ones(2)}
    assert dict(context.constant_methods(cached(shown | hidden).methods)) == shown
    assert context.constant_methods(read(PTE.read_bytes()).methods) == []
