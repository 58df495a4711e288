"""Prefill and decode: telling them apart, keeping them apart, and playing a generation."""

import functools

import exports
import numpy as np
import pytest
import torch
from builders import timed_runs
from executorch.devtools import Inspector
from executorch.runtime import Runtime
from support import PTE, assert_refused, cli, pick, report
from torch import nn

import et_perfetto
from et_perfetto.host import generation, runtime, thread_counts
from et_perfetto.host.generation import Lengths
from et_perfetto.host.thread_counts import RunName
from et_perfetto.model.dump import TokenStep
from et_perfetto.sources.executorch import host_mark, pte

CONTEXT, CHUNK, WIDTH = 64, 8, 12
KERNELS = ["embedding.out", "mm.out", "update_cache.out", "custom_sdpa.out", "mul.out", "linear.out"]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention, self.feed_forward = nn.Linear(WIDTH, WIDTH), nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh())
        self.register_buffer("cache", torch.zeros(CONTEXT, WIDTH))

    def forward(self, x, positions):
        self.cache.index_copy_(0, positions, self.attention(x))
        return self.feed_forward(x + self.cache.cumsum(0)[positions])


class Talker(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.layers = nn.Embedding(30, WIDTH), nn.ModuleList(Block() for _ in range(3))

    def forward(self, tokens, positions):
        x = self.embed(tokens)
        for layer in self.layers:
            x = layer(x, positions)
        return x


def talker():
    torch.manual_seed(0)
    return Talker().eval().requires_grad_(False)


@functools.cache
def exported():
    length = {0: torch.export.Dim("length", max=CHUNK)}
    program = torch.export.export(talker(), (torch.arange(CHUNK), torch.arange(CHUNK)), dynamic_shapes=(length, length))
    return exports.lower(program, record=True, constant_methods={"get_max_context_len": CONTEXT})


def step(tokens, position=0, pace=1.0):
    """Microseconds for each of KERNELS. The last one only sees the last token."""
    times = [5 + tokens, 200 + 30 * tokens, 4 + tokens, 20 + tokens * (5 + position / 4), 10 * tokens, 300]
    return [round(pace * time) for time in times]


def chat(prefill=1.0, decode=1.0):
    return [step(64, 64 * at, prefill) for at in range(4)] + [step(1, 256 + 20 * at, decode) for at in range(12)]


def phases(times, **options):
    return "".join(row.phase[0] for row in report("runs", timed_runs(times, KERNELS), **options))


def test_times_tell_a_prefill_from_a_stall_and_from_a_slow_core():
    stall = step(1)
    stall[1] += 50_000
    assert phases([step(64), step(20), step(1), stall, step(1), step(12), step(1), step(1, pace=2.5)]) == "ppdddpdd"
    assert phases([step(64)] * 6 + [step(1)]) == "ppppppd"
    assert phases([step(64)] * 3) == phases([step(1), stall, step(1)]) == "fss"


def test_a_stalled_prefill_and_a_decode_that_slowed_down_are_named():
    def unsteady(runs):
        with et_perfetto.load(timed_runs(runs, KERNELS)) as trace:
            return pick(trace.query("SELECT * FROM et_unsteady_runs"), "phase", "kind", "from_run")

    assert not unsteady([*chat(), step(10, 500), step(1, 510), step(64, 511), step(1, 575)])
    stalled = chat()
    stalled[2][4] += 20_000
    assert unsteady(stalled) == [("prefill", "stall", 2)]
    assert unsteady([*chat()[:11], *chat(decode=1.6)[11:]]) == [("decode", "drift", 11)]


def test_only_a_language_model_has_phases():
    assert pick(report("runs", timed_runs(chat())), "phase") == ["first"] + ["steady"] * 15


def test_a_run_keeps_its_phase_when_selected_and_the_user_has_the_last_word():
    assert phases(chat(), runs="1-2") == "pp"
    assert phases(chat()[:6], prefill_runs="0,5") == "pddddp"
    assert phases(chat()[:6], prefill_runs="none") == "fsssss"


def test_no_figure_mixes_the_phases():
    runs = 1000 * np.array(chat())
    with et_perfetto.load(timed_runs(chat(), KERNELS)) as trace:
        for name in ("op_time", "slowest", "instruction_time", "source_time", "module_time", "time_split"):
            rows = trace.report(name)
            column = "self_time_per_run" if name == "module_time" else "time_per_run"
            for phase, counted in (("prefill", runs[1:4]), ("decode", runs[4:])):
                assert sum(row[column] for row in rows if row.phase == phase) == np.median(counted, axis=0).sum(), name
        assert sum(pick(trace.report("op_time"), "total_time")) == runs.sum()
        assert pick(trace.query("SELECT * FROM et_work_time WHERE is_main_phase"), "step") == list(range(6))
        prefill, decode = trace.overview().times
        assert prefill.pace.first_token_time == runs[:4].sum()
        assert decode.pace.tokens_per_second is None and "tokens per second" not in trace.summary()
        # Attention slows down with the position, which is no drift.
        assert not decode.unsteady and decode.pace.stretches[0].median_time < decode.pace.stretches[1].median_time


def test_token_counts_give_rates_by_position():
    steps = [TokenStep(64, 64 * at, True) for at in range(4)] + [TokenStep(1, 256 + at, False) for at in range(12)]
    plain = timed_runs(chat(), KERNELS)
    with et_perfetto.load(host_mark.add(len(plain).to_bytes(4, "little") + plain, "arm64", steps)) as trace:
        prefill, decode = (each.pace for each in trace.overview().times)
    seconds = np.sum(chat(), axis=1) / 1e6
    assert (prefill.prompt_tokens, prefill.tokens_per_second) == (256, pytest.approx(64 / seconds[2], abs=0.01))
    assert [(each.first_position, each.last_position, each.tokens_per_second) for each in decode.stretches] == [
        (256, 258, pytest.approx(1 / seconds[5], abs=0.01)),
        (265, 267, pytest.approx(1 / seconds[14], abs=0.01)),
    ]


@pytest.mark.parametrize(
    ("slower", "failed"), [({}, []), ({"prefill": 1.2}, ["prefill"]), ({"decode": 1.2}, ["decode"])]
)
def test_gates_hold_each_phase(slower, failed):
    old, new = timed_runs(chat(), KERNELS), timed_runs(chat(**slower), KERNELS)
    verdict = et_perfetto.diff(old, new, time_threshold="10%")
    assert pick(verdict.failures, "item") == [f"median in {phase}" for phase in failed] and not verdict.unknowns
    checked = et_perfetto.check(new, budgets={"prefill_time": "1s", "decode_time": "780us"})
    assert pick(checked.failures, "check") == ["decode_time"] * ("decode" in slower)


def test_a_phase_that_one_side_lacks_is_unknown():
    verdict = et_perfetto.diff(timed_runs(chat(), KERNELS), timed_runs(chat()[4:], KERNELS), time_threshold="10%")
    assert verdict.unknowns and not verdict.failures


def test_a_generation_in_chunks_computes_what_eager_pytorch_does():
    data = bytes(exported().buffer)
    stored = pte.read(data, debug_info=False)
    played = generation.plan(stored, stored.methods, Lengths(20, 3), "model.pte")
    assert [each[:2] for each in played.steps] == [(8, 0), (8, 8), (4, 16), (1, 20), (1, 21), (1, 22)]
    outputs = runtime.execute(runtime.HostProgram("model.pte", data, stored), played.calls, keep_outputs=True).outputs
    tokens = np.concatenate([np.frombuffer(call.inputs[0].data, np.int64) for call in played.calls])
    found = np.concatenate([np.frombuffer(each[-1].data, np.float32) for each in outputs]).reshape(-1, WIDTH)
    np.testing.assert_allclose(found, talker()(torch.tensor(tokens), torch.arange(23)), atol=1e-4)


def test_run_plays_a_generation_by_default_and_blocks_are_folded(tmp_path):
    model, record = exports.save(exported(), tmp_path)
    notes = []
    dump = et_perfetto.run(model, output=tmp_path / "host.etdp", threads="1,2", on_note=notes.append)
    assert [note.partition(":")[0] for note in notes if "decode, median" in note] == ["On 1 thread", "On 2 threads"]
    assert len(Inspector(etdump_path=str(dump)).event_blocks) > 0
    with et_perfetto.load(model, record, dump) as trace:
        expected = [("prefill", CHUNK, at) for at in range(0, 32, CHUNK)] + [("decode", 1, at) for at in range(32, 64)]
        assert pick(trace.report("runs"), "phase", "tokens", "position") == expected
        folded, each = (
            {
                row.module: row.time_per_run
                for row in trace.report("module_time", blocks=blocks)
                if row.phase == "decode"
            }
            for blocks in (None, "each")
        )
        assert folded["layers.*.attention"] == sum(each[f"layers.{at}.attention"] for at in range(3))
        assert "layers.*.feed_forward.0" in folded and "layers.0" not in folded
        for phrase in ("layers.*.attention", "Time to the first token", "tokens per second", "at positions 56-63"):
            assert phrase in " ".join(trace.summary().split())
        assert "the median run of forward decode" in trace.html()


def test_a_default_generation_that_fails_gives_way_to_plain_runs(tmp_path):
    # It states more context than its cache has.
    length = {0: torch.export.Dim("length", max=40)}
    program = torch.export.export(talker(), (torch.arange(8), torch.arange(8)), dynamic_shapes=(length, length))
    model, notes = exports.lower(program, constant_methods={"get_max_context_len": 1024}), []
    dump = et_perfetto.run(model, output=tmp_path / "host.etdp", on_note=notes.append)
    assert "A generation failed" in notes[1] and pick(report("runs", model, dump), "tokens") == [None] * 5


def test_logged_outputs_give_the_tokens(tmp_path):
    program = Runtime.get().load_program(exported().buffer, enable_etdump=True, debug_buffer_size=1 << 20)
    forward = program.load_method("forward")
    for start, end in ((0, 8), (8, 10), (10, 11), (11, 12)):
        forward.execute((torch.arange(start, end), torch.arange(start, end)))
    program.write_etdump_result_to_file(str(tmp_path / "model.etdp"), str(tmp_path / "debug"))
    rows = report("runs", exported().buffer, tmp_path / "model.etdp")
    assert pick(rows, "phase", "tokens") == [("prefill", 8), ("prefill", 2), ("decode", 1), ("decode", 1)]


def test_what_cannot_be_played_is_refused(tmp_path):
    model, _ = exports.save(exported(), tmp_path)
    output = tmp_path / "host.etdp"
    assert_refused(cli("run", model, "-o", output, "--prompt", 60, "--decode", 5), "context of 64")
    assert_refused(cli("run", PTE, "-o", output, "--prompt", 4), "cannot generate")
    assert_refused(cli("run", model, "-o", output, "--prompt", 4, "--input", "tokens.npy"), "either")
    assert_refused(cli("run", PTE, "-o", output, "--threads", "1,0"), "threads")
    assert not output.exists()


def test_the_fastest_thread_count_is_picked_by_its_median():
    dumps = {1: [[900], [200], [200], [200]], 2: [[9000], [100], [8000], [100]], 4: [[10], [150], [150], [150]]}
    best, notes = thread_counts.fastest(
        {count: timed_runs(runs) for count, runs in dumps.items()}, [RunName("forward", None)] * 4
    )
    assert best == 2 and notes[0] == "On 1 thread: forward, median 200.00 us."
