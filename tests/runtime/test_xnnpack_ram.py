"""An XNNPACK delegate's predicted RAM, against the corpus, against the real runtime, and on blobs that it refuses."""

import contextlib
import json
import random
import sys

import pytest
import ram_probe
import torch
import xnnpack_models as models
from random_xnnpack_graphs import RandomGraph
from support import CORPUS, needs_corpus
from xnnpack_graphs import NO_VALUE, GraphBuilder, xnn

from et_perfetto.backends.xnnpack.backend import Xnnpack
from et_perfetto.backends.xnnpack.decode import decode
from et_perfetto.backends.xnnpack.rewrites import rewrite
from et_perfetto.errors import FormatError
from et_perfetto.model.assumptions import Assumptions, Target
from et_perfetto.model.delegate_memory import Basis, WorkspaceTensor
from et_perfetto.model.program import Delegate
from et_perfetto.sources.executorch import pte

CORPUS_FIGURES = sorted((CORPUS / "xnnpack").glob("*.ram.json"))
CORPUS_CPUS = {
    Target.ARM64: "aarch64 dot product (Cortex-A76)",
    Target.ARM64_I8MM: "aarch64 i8mm",
    Target.ARM64_A53: "aarch64 baseline (Cortex-A53)",
}
each_corpus_program = pytest.mark.parametrize("path", CORPUS_FIGURES, ids=lambda path: path.name)


def blobs_of(data):
    program = pte.read(data, debug_info=False)
    calls = [instruction for method in program.methods for instruction in method.instructions if instruction.delegate]
    return [program.bytes_at(call.delegate.blob) for call in calls]


def predict(blob, target=Target.ARM64, **assumptions):
    return Xnnpack().predict_memory(Delegate("XnnpackBackend"), memoryview(blob), Assumptions(target, **assumptions))


def predict_program(data, target, **assumptions):
    return [predict(blob, target, **assumptions) for blob in blobs_of(data)]


def sizes(memories, part):
    return [getattr(memory, part).size for memory in memories]


def cached_bytes(memories):
    entries = [entry for memory in memories for entry in memory.packed_weights]
    return sum({entry.cache_key or index: entry.size for index, entry in enumerate(entries)}.values())


def read_corpus(path):
    figures = json.loads(path.read_text())
    return figures, path.with_name(figures["file"]).read_bytes()


@needs_corpus
@each_corpus_program
@pytest.mark.parametrize("target", [Target.X86_AVX2, *CORPUS_CPUS], ids=lambda target: target.value)
def test_the_corpus_is_predicted_to_the_byte(path, target):
    figures, data = read_corpus(path)
    real = figures["emulated_cpus"][CORPUS_CPUS[target]] if target in CORPUS_CPUS else figures

    memories = predict_program(data, target)

    assert max(sizes(memories, "workspace")) == real["xnnpack_workspace_bytes"]
    assert sum(sizes(memories, "packed")) == real["xnnpack_packed_bytes"]
    assert sum(sizes(memories, "tables")) == real["xnnpack_indirection_bytes"]
    assert sum(sizes(memories, "overhead")) == pytest.approx(real["xnnpack_descriptor_bytes"], rel=0.03)


@needs_corpus
@each_corpus_program
def test_the_corpus_with_separate_workspaces_threads_and_a_weight_cache(path):
    figures, data = read_corpus(path)

    separate = predict_program(data, Target.X86_AVX2, shared_workspace=False)
    threaded = predict_program(data, Target.X86_AVX2, threads=4)
    cached = predict_program(data, Target.X86_AVX2, weight_cache=True)

    assert figures["variants"] == {
        "xnnpack_workspace_bytes_unshared": sum(sizes(separate, "workspace")),
        "xnnpack_workspace_bytes_4_threads": max(sizes(threaded, "workspace")),
        "xnnpack_packed_bytes_with_weight_cache": cached_bytes(cached),
    }


@needs_corpus
@each_corpus_program
def test_layers_are_the_profilers_events(path):
    figures, data = read_corpus(path)

    layers = [layer for blob in blobs_of(data) for layer in rewrite(decode(blob), Target.X86_AVX2).graph.nodes]

    assert [(list(layer.blob_nodes), layer.debug_handle or 0xFFFF) for layer in layers] == [
        (event["blob_nodes"], event["debug_handle"]) for event in figures["xnnpack_events"]
    ]


class Runtime:
    """The real runtime on one target."""

    def __init__(self, target, command, folder):
        self.target, self.command, self.path = target, command, folder / "model.pte"

    def measure(self, data, **options):
        self.path.write_bytes(data)
        return ram_probe.measure(self.path, command=self.command, shared_workspace=False, **options)

    def assert_predicted(self, data, threads=1, loader="file"):
        real = self.measure(data, threads=threads, loader=loader)

        memories = predict_program(data, self.target, threads=threads)

        assert {memory.workspace.basis for memory in memories} == {Basis.MODELLED}
        assert sum(sizes(memories, "workspace")) == real.xnnpack_workspace_bytes
        assert sum(sizes(memories, "packed")) == real.xnnpack_packed_bytes
        assert sum(sizes(memories, "tables")) == real.xnnpack_indirection_bytes
        assert sum(sizes(memories, "overhead")) == pytest.approx(real.xnnpack_descriptor_bytes, rel=0.04)


@pytest.fixture(params=[None, *ram_probe.other_targets()], ids=lambda target: target.value if target else "host")
def runtime(request, tmp_path):
    if request.param:
        return Runtime(request.param, ram_probe.probe_for(request.param), tmp_path)
    ram_probe.host_probe()
    return Runtime(ram_probe.require_host_target(), (), tmp_path)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_take_what_is_predicted(seed, runtime):
    runtime.assert_predicted(RandomGraph(seed).program(), threads=1 + seed % 4, loader="buffer")


# ExecuTorch cannot export or run every random model in every precision. It can these.
@pytest.mark.parametrize(("seed", "precision"), [(0, "fp32"), (1, "fp16"), (4, "dynamic"), (32, "static")])
def test_random_exports_take_what_is_predicted(seed, precision, runtime):
    runtime.assert_predicted(models.export_random(seed, precision))


def test_dynamic_shapes_take_the_memory_of_their_upper_bounds(runtime):
    tokens = {1: torch.export.Dim("tokens", min=2, max=77)}
    runtime.assert_predicted(models.export_model(models.Attention(), (torch.randn(1, 9, 64),), "fp32", (tokens,)))


def test_a_speech_model_with_4_bit_blocks_takes_what_is_predicted(runtime):
    runtime.assert_predicted(models.export_model(models.Speech(), (torch.randn(1, 10, 40),), "4-bit blocks"), threads=3)


def test_loading_packs_weights_or_keeps_them_and_the_cache_packs_shared_ones_once(runtime):
    data = models.export_model(models.Tied(), (torch.randn(1, 24, 8, 8),))
    [blob] = blobs_of(data)
    real, real_cached = (runtime.measure(data, weight_cache=each, run=False) for each in (False, True))

    memory, cached = (
        predict(blob, runtime.target, weight_cache=each, executorch=ram_probe.installed_release())
        for each in (False, True)
    )

    assert memory.packed.size == real.xnnpack_packed_bytes == 2 * real_cached.xnnpack_packed_bytes
    assert cached_bytes([cached]) == real_cached.xnnpack_packed_bytes
    kept, kept_with_cache = (sum(w.size for w in each.named_weights if w.kept) for each in (memory, cached))
    assert kept == 24 * 4 and kept - kept_with_cache == real.file_copy_bytes - real_cached.file_copy_bytes
    freed = len(blob) + memory.load_only_bytes + sum(each.size for each in memory.named_weights if not each.kept)
    assert freed == pytest.approx(real.load_peak_heap_bytes - real.total_heap_bytes, rel=0.03)


def linear(graph, source, outputs):
    weights = graph.weights([outputs, source.shape[-1]], "fp32")
    result = graph.value([*source.shape[:-1], outputs])
    graph.node(xnn.XNNFullyConnected(source.id, weights.id, NO_VALUE, result.id, 0))
    return result


def perceptron():
    """[2, 8] -> linear -> clamp -> sigmoid -> linear -> [2, 4], with 100 hidden features."""
    graph = GraphBuilder()
    hidden = graph.unary(xnn.XNNClamp, linear(graph, graph.input([2, 8]), 100), output_range=(0.0, 6.0))
    graph.outputs.append(linear(graph, graph.unary(xnn.XNNSigmoid, hidden), 4))
    return graph


def test_a_clamp_is_merged_and_a_sigmoid_works_in_place():
    memory = predict(perceptron().blob())

    assert [layer.operator for layer in memory.layers] == ["fully_connected", "sigmoid", "fully_connected"]
    assert memory.workspace_tensors == [WorkspaceTensor(0, 800, 0, 2, (2, 100), "float32")]
    assert memory.workspace == (832, Basis.MODELLED, None)


@pytest.mark.parametrize("seed", range(10))
def test_tensors_that_are_live_together_do_not_overlap(seed):
    memory = predict(RandomGraph(seed).blob())

    for layer in range(len(memory.layers)):
        end = 0
        for tensor in sorted(memory.workspace_tensors, key=lambda tensor: tensor.offset):
            if tensor.first_layer <= layer <= tensor.last_layer:
                assert tensor.offset >= end
                end = tensor.offset + tensor.size
        assert end <= memory.workspace.size


def test_the_older_schema_gives_the_same_figures():
    blob = perceptron().blob()
    assert predict(blob.replace(b"XN01", b"XN00")) == predict(blob)


def test_another_release_of_executorch_is_named():
    assert "ExecuTorch 1.5" in predict(perceptron().blob(), executorch=(1, 0)).workspace.cause


def test_on_cortex_m_only_the_weights_are_known():
    memory = predict(perceptron().blob(), Target.CORTEX_M)

    assert memory.packed == (3200 + 1600, Basis.AT_LEAST, "XNNPACK does not run on Cortex-M")
    assert {part.size for part in (memory.workspace, memory.tables, memory.overhead, memory.method_allocator)} == {None}


def test_an_unknown_datatype_is_named():
    graph = perceptron()
    graph.values[-1].xvalue_union.datatype = 99

    memory = predict(graph.blob())

    assert (memory.workspace.basis, memory.packed.basis) == (Basis.AT_LEAST, Basis.AT_LEAST)
    assert "datatype 99" in memory.workspace.cause


def test_an_unknown_blob_version_is_named():
    memory = predict(perceptron().blob().replace(b"XN01", b"XN02"))

    assert {memory.workspace.basis, memory.packed.basis} == {Basis.UNKNOWN}
    assert "blob version XN02" in memory.workspace.cause


def test_a_cycle_is_refused():
    graph = perceptron()
    graph.nodes[0].xnode_union.input1_id = graph.outputs[0].id

    with pytest.raises(FormatError, match="cycle"):
        predict(graph.blob())


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_blob_raises_nothing_but_a_format_error(seed):
    blob, draw = RandomGraph(seed).blob(), random.Random(seed)
    graph_end = blob.index(b"<" * 64)
    for _ in range(100):
        changed = bytearray(blob)
        changed[draw.randrange(graph_end) & ~3] = draw.choice([0, 1, 2, 255, draw.randrange(256)])
        with contextlib.suppress(FormatError):
            predict(changed, draw.choice(list(Target)))
    for length in (0, 7, 40, graph_end // 2):
        with pytest.raises(FormatError):
            predict(blob[:length])


def lines_run(call):
    """A measure of work that, unlike time, is the same on a busy machine."""
    count = 0

    def on_event(frame, event, argument):
        nonlocal count
        count += event == "line"
        return on_event

    earlier = sys.gettrace()
    sys.settrace(on_event)
    try:
        call()
    finally:
        sys.settrace(earlier)
    return count


def test_work_is_about_linear_in_the_nodes():
    def work(blocks):
        graph = GraphBuilder()
        latest = graph.input([2, 8], "fp16")
        for _ in range(blocks):
            latest = graph.binary(xnn.XNNAdd, latest, graph.unary(xnn.XNNTanh, latest), output_range=(0.0, 6.0))
        graph.outputs.append(latest)
        blob = graph.blob()
        return lines_run(lambda: predict(blob, Target.ARM64_A53))

    assert work(1200) < 25 * work(60)
