"""What each app holds, and its peak, against a real Module on fresh exports."""

import base64
import json

import builders
import exports
import models
import pytest
import ram_probe
import torch
from support import CORPUS, needs_corpus
from torch import nn

import et_perfetto

# What the probe is told for each app that needs no more than a Module.
APPS = {
    "android": {"weight_cache": True},
    "cpp": {},
    "python": {"loader": "mlock", "shared_arenas": True},
}


def predicted(*inputs, app, target=None, **assume):
    assume = {"executorch": "{}.{}".format(*ram_probe.installed_release()), **assume}
    target = target or ram_probe.require_host_target().value
    with et_perfetto.load(*inputs, app=app, target=target, assume=assume) as trace:
        return trace.overview().ram


def part(ram, name):
    return sum(each.size_bytes for each in ram.parts if each.part == name)


def assert_close(ram, held_bytes, peak_bytes):
    assert not ram.is_lower_bound, ram.cause
    assert abs(ram.total_bytes - held_bytes) <= 0.01 * held_bytes + 2048
    assert abs(ram.peak_bytes - peak_bytes) <= 0.02 * peak_bytes + 4096


def assert_as_a_module(path, app="android", ptd=(), assume=None, **setup):
    ram = predicted(path, *ptd, app=app, **(assume or {}))
    real = ram_probe.measure_module(path, ptd=ptd, threads=4, **{**APPS[app], **setup})
    assert_close(ram, real.held_bytes, real.peak_bytes)
    assert part(ram, "locked_pages") == real.locked_bytes
    return ram


def written(manager, folder):
    manager.save(str(folder / "model.pte"))
    return folder / "model.pte"


def saved(tmp_path, model, *inputs, xnnpack=False):
    model = model if isinstance(model, nn.Module) else models.Function(model)
    return written(exports.lowered(model.eval(), *inputs, xnnpack=xnnpack), tmp_path)


@pytest.fixture(scope="module")
def three_methods(tmp_path_factory):
    """They use the same weights, and their workspaces grow in the file's order."""
    model = nn.Sequential(*(each for _ in range(6) for each in (nn.Linear(96, 96), nn.Tanh()))).eval()
    exported = {
        name: torch.export.export(model, (torch.randn(rows, 96),))
        for name, rows in zip("abc", (1, 300, 500), strict=True)
    }
    return written(exports.lower(exported, xnnpack=True), tmp_path_factory.mktemp("module"))


@pytest.mark.parametrize("app", APPS)
@pytest.mark.parametrize(("name", "xnnpack"), [("cnn", False), ("decoder", False), ("cnn", True), ("loop", False)])
def test_an_app_takes_what_a_module_does(app, name, xnnpack, tmp_path):
    assert_as_a_module(written(exports.manager(name, xnnpack), tmp_path), app)


@pytest.mark.parametrize("app", APPS)
def test_several_methods(app, three_methods):
    assert assert_as_a_module(three_methods, app).peak_moment == "workspace"


def test_one_of_several_methods(three_methods):
    with et_perfetto.load(
        three_methods, target=ram_probe.require_host_target().value, app="android", method="b"
    ) as trace:
        real = ram_probe.measure_module(three_methods, methods=["b"], threads=4, weight_cache=True)
        assert_close(trace.overview().ram, real.held_bytes, real.peak_bytes)


@pytest.mark.parametrize("arenas", ["shared", "separate"])
def test_arenas_are_shared_only_where_the_app_shares_them(arenas, three_methods, tmp_path):
    for path in (three_methods, written(exports.shared_state_manager(), tmp_path)):
        assert_as_a_module(path, assume={"arenas": arenas}, shared_arenas=arenas == "shared")


def test_mapped_pages_are_outside_the_totals(three_methods):
    on_the_heap = assert_as_a_module(three_methods, assume={"loader": "mmap"}, loader="mmap")
    in_a_file = assert_as_a_module(
        three_methods, assume={"loader": "mmap", "packed_file": "on"}, loader="mmap", packed_file=True
    )
    assert part(in_a_file, "packed_weights") == 0
    assert in_a_file.droppable_bytes - on_the_heap.droppable_bytes >= part(on_the_heap, "packed_weights") > 0


@pytest.mark.parametrize("app", APPS)
def test_weights_in_a_ptd(app, tmp_path):
    model, inputs = exports.case("cnn")
    manager = exports.lower(torch.export.export(model, inputs), external_constants=True)
    manager.write_tensor_data_to_file(tmp_path)
    assert_as_a_module(written(manager, tmp_path), app, ptd=list(tmp_path.glob("*.ptd")))


class Recurrent(nn.Module):
    """Many small delegates with the same weights, and constants that XNNPACK does not pack."""

    def __init__(self):
        super().__init__()
        self.linear, self.gain = nn.Linear(64, 64), nn.Parameter(torch.rand(64))

    def forward(self, x):
        for _ in range(12):
            x = (self.linear(x) * self.gain).cumsum(1)
        return x


@pytest.mark.parametrize("app", APPS)
def test_many_delegates(app, tmp_path):
    assert_as_a_module(saved(tmp_path, Recurrent(), torch.ones(2, 64), xnnpack=True), app)


def test_transposed_convolutions(tmp_path):
    model = nn.Sequential(nn.ConvTranspose2d(16, 16, 4, stride=2), nn.ConvTranspose2d(16, 3, 3))
    path = saved(tmp_path, model, torch.ones(1, 16, 6, 6), xnnpack=True)
    assert assert_as_a_module(path).peak_moment == "loading"


# Eigen's blocks follow the CPU's caches for larger products than these.
@pytest.mark.parametrize(
    ("call", "shapes", "dtype"),
    [
        (torch.mm, [(64, 160), (160, 512)], torch.float32),
        (torch.mm, [(180, 160), (160, 170)], torch.float64),
        (torch.bmm, [(2, 240, 160), (2, 160, 300)], torch.float32),
        (torch.fft.rfft, [(4, 8192)], torch.float32),
        (torch.fft.rfft, [(8, 4099)], torch.float32),
        (torch.fft.rfft, [(1, 16000)], torch.float32),
        (lambda x: torch.fft.irfft(torch.fft.rfft(x)), [(5, 4096)], torch.float32),
    ],
)
def test_what_a_kernel_takes_from_malloc_is_in_the_peak(call, shapes, dtype, tmp_path):
    path = saved(tmp_path, call, *(torch.ones(shape, dtype=dtype) for shape in shapes))
    ram = assert_as_a_module(path)
    assert ram.peak_moment == "call" and ram.peak_bytes > 1.1 * ram.total_bytes


@pytest.mark.parametrize(
    ("shapes", "dtype", "most_bytes"),
    [
        ([(200, 160), (160, 170)], torch.float64, 256_000),
        ([(1, 512), (512, 128)], torch.float32, 262_144),
        ([(1, 384), (384, 384)], torch.float32, 589_824),
    ],
    ids=["more with small caches", "more with large caches", "more with 2 MiB of L2"],
)
def test_a_product_whose_blocks_follow_the_caches_counts_at_its_most(shapes, dtype, most_bytes, tmp_path):
    path = saved(tmp_path, torch.mm, *(torch.ones(shape, dtype=dtype) for shape in shapes))
    ram, real = predicted(path, app="cpp", threads=1), ram_probe.measure_module(path)
    assert ram.peak_bytes >= real.peak_bytes - 1024
    if ram_probe.require_host_target().is_x86:
        assert ram.peak_bytes - ram.total_bytes == most_bytes


def test_what_a_kernel_takes_from_the_temp_allocator_is_only_in_the_peak(tmp_path):
    ram = assert_as_a_module(saved(tmp_path, lambda x: x.topk(2)[0], torch.ones(20_000)))
    assert ram.peak_bytes - ram.total_bytes == 16 * 20_000


def test_the_text_runner_locks_pages_and_gathers_blocks_as_the_context_fills(tmp_path):
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs
    from executorch.examples.models.llama.source_transformation import custom_kv_cache, sdpa

    sizes = {"dim": 64, "n_heads": 1, "n_layers": 1, "vocab_size": 512, "max_seq_len": 64, "max_context_len": 512}
    model = construct_transformer(ModelArgs(use_kv_cache=True, enable_dynamic_shape=True, **sizes)).eval()
    model = sdpa.replace_sdpa_with_custom_op(custom_kv_cache.replace_kv_cache_with_custom_kv_cache(model))
    # Every new token is then 0, and none ends the text.
    model.requires_grad_(False).output.weight.zero_()
    stated = {"get_max_seq_len": 63, "get_max_context_len": 512, "get_eos_ids": [1], "enable_dynamic_shape": True}
    inputs = (torch.tensor([[2, 3, 4]]), {"input_pos": torch.tensor([0])})
    shapes = ({1: torch.export.Dim("tokens", max=63)}, {"input_pos": {0: 1}})
    path = written(exports.lowered(model, *inputs, dynamic_shapes=shapes, constant_methods=stated), tmp_path)
    tokenizer = tmp_path / "tokenizer.model"
    tokenizer.write_text("".join(f"{base64.b64encode(bytes([rank])).decode()} {rank}\n" for rank in range(256)))

    real = ram_probe.measure_text_runner(path, tokenizer, "a" * 60, 440)

    ram = predicted(path, app="cpp-llm", threads=1)
    assert part(ram, "locked_pages") == real.locked_bytes
    assert ram.peak_bytes == pytest.approx(real.peak_bytes, rel=0.02) and real.peak_bytes > 5 * real.held_bytes


@needs_corpus
def test_the_corpus():
    for name, real in json.loads((CORPUS / "module_heap_160.json").read_text()).items():
        ram = predicted(CORPUS / name, app="android", target="x86-avx2", threads=1, executorch="1.6")
        assert_close(ram, real["live_bytes"], real["peak_bytes"])


def test_an_app_that_would_need_much_more_is_named_unless_one_was_chosen(tmp_path):
    path = saved(tmp_path, Recurrent(), torch.ones(2, 64), xnnpack=True)
    with et_perfetto.load(path) as guessed, et_perfetto.load(path, app="cpp") as cpp:
        ram = guessed.overview().ram
        assert ram.other_app == "cpp"
        assert ram.other_app_peak_bytes == pytest.approx(cpp.overview().ram.peak_bytes, rel=0.05)
        assert "With --app cpp" in guessed.summary() and "With --app cpp" in guessed.report("provision").notes[-1]
    with et_perfetto.load(path, app="android") as chosen:
        assert chosen.overview().ram.other_app is None


def test_microcontrollers_programs_are_firmware():
    cortex_m = builders.calling("cortex_m::softmax")
    for data in (cortex_m, builders.calling("delegate:EthosUBackend"), builders.calling("delegate:NeutronBackend")):
        with et_perfetto.load(data) as trace:
            assert trace.overview().assumptions == "arm-runner on cortex-m"
