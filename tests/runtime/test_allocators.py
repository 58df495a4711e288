"""The method allocator and the temp allocator, against what the real runtime asked of them."""

import json
from importlib.util import find_spec
from pathlib import Path

import builders
import exports
import models
import pytest
import ram_probe
import torch
from stored import read
from support import CORPUS, needs_corpus

from et_perfetto.analysis.ram import allocators
from et_perfetto.model.assumptions import App, Assumptions, MethodAllocator, Target, TempAllocator
from et_perfetto.model.delegate_memory import Basis, DelegateMemory, Figure

# XNNExecutor, as the wheels build it.
XNNPACK_SHARES = {(1, 5): 272, (1, 6): 296}
CORPUS_RELEASE = (1, 5)
CORPUS_FIELDS = {
    TempAllocator.POOL: "method_allocator_bytes",
    TempAllocator.MALLOC: "with_malloc_temp_allocator",
    TempAllocator.NONE: "without_temp_allocator",
}


def predict(method, share=0, merges_data_maps=False, target=Target.X86_AVX2, **assumed):
    memory = DelegateMemory(method_allocator=Figure(share, Basis.EXACT))
    delegates = {step: memory for step, each in enumerate(method.instructions) if each.delegate}
    assumed = {"method_allocator": MethodAllocator.POOL, "temp_allocator": TempAllocator.POOL, **assumed}
    return allocators.predict(method, delegates, merges_data_maps, Assumptions(target, **assumed))


def calling(*operators):
    return read(builders.calling(*operators)).methods[0]


def test_an_unknown_kernel_is_named_and_makes_the_temp_figure_a_lower_bound():
    use = predict(calling("aten::relu", "mine::blur"))
    assert use.temp == (120, Basis.AT_LEAST, "the temp memory of mine::blur is unknown")
    assert use.method_allocator.basis == Basis.EXACT


@pytest.mark.parametrize(
    "operator", ["aten::topk", "llama::custom_sdpa", "llama::gated_delta_rule", "cortex_m::quantized_conv2d"]
)
def test_a_known_kernel_with_other_arguments_is_unknown(operator):
    temp = predict(calling(operator)).temp
    assert temp.basis == Basis.AT_LEAST and operator in temp.cause


def test_an_unknown_backend_is_named_and_makes_the_method_allocator_a_lower_bound():
    method = calling("delegate:Mine")
    use = allocators.predict(method, {0: None}, False, Assumptions.of(App.ARM_RUNNER, Target.X86_AVX2))
    assert use.method_allocator == (predict(method).method_allocator.size, Basis.AT_LEAST, "what Mine adds is unknown")


def test_calls_that_share_a_delegate_load_it_once():
    values = [builders.tensor(0, 16), builders.tensor(16, 16)]
    plan = builders.plan(values, [("delegate:Mine", 0, 1)] * 2, arenas=[32])
    apart = predict(read(builders.program(plan)).methods[0], share=1000)
    plan.chains[0].instructions[1].instr_args.delegate_index = 0
    del plan.delegates[1]
    shared = predict(read(builders.program(plan)).methods[0], share=1000)
    assert apart.method_allocator.size - shared.method_allocator.size == 1000 + 56


@pytest.mark.parametrize(
    ("release", "method_allocator", "temp"),
    [((1, 6), 256, 120), ((1, 5), 256, 120), ((1, 4), 256, 75), ((1, 0), 288, 75), ((0, 7), 363, 0)],
)
def test_older_releases(release, method_allocator, temp):
    use = predict(calling("aten::relu"), executorch=release)
    assert (use.method_allocator.size, use.temp.size) == (method_allocator, temp)
    assert use.method_allocator.basis == (Basis.EXACT if release >= (1, 5) else Basis.MODELLED)


def saved(manager, folder):
    manager.save(str(folder / "model.pte"))
    return folder / "model.pte"


def assert_equals_the_runtime(path, ptd=(), merges_data_maps=False):
    release = ram_probe.installed_release()
    for temp_allocator in CORPUS_FIELDS:
        measured = ram_probe.measure(path, ptd=ptd, temp_allocator=temp_allocator.value)
        for method in read(path.read_bytes()).methods:
            truth = measured.methods[method.name]
            use = predict(
                method, XNNPACK_SHARES[release], merges_data_maps, temp_allocator=temp_allocator, executorch=release
            )
            assert use.method_allocator == (truth.method_allocator_bytes, Basis.EXACT, None), temp_allocator
            if temp_allocator is TempAllocator.POOL:
                assert use.temp.size >= truth.temp_load_bytes
                assert predict(method, temp_allocator=TempAllocator.MALLOC).temp.size == truth.temp_run_bytes


@pytest.mark.parametrize(
    ("name", "xnnpack"),
    [*((name, False) for name in ("cnn", "decoder", "lists", "dtypes", "cond", "loop")), ("cnn", True)],
)
def test_fresh_exports_equal_the_runtime(name, xnnpack, tmp_path):
    assert_equals_the_runtime(saved(exports.manager(name, xnnpack), tmp_path))


def test_several_methods_equal_the_runtime(tmp_path):
    assert_equals_the_runtime(saved(exports.shared_state_manager(), tmp_path))


def test_dynamic_shapes_strings_and_topk_equal_the_runtime(tmp_path):
    model = models.Function(lambda x: torch.nn.functional.gelu(x, approximate="tanh").topk(2, dim=-3)[0])
    shapes = torch.export.ShapesCollection()
    example = torch.ones(9, 2, 3)
    shapes[example] = {0: torch.export.Dim("rows", min=3, max=77)}
    assert_equals_the_runtime(
        saved(exports.lower(torch.export.export(model, (example,), dynamic_shapes=shapes)), tmp_path)
    )


class Embedded(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.linear = torch.nn.Embedding(10, 8), torch.nn.Linear(8, 4)

    def forward(self, tokens):
        return self.linear(self.table(tokens))


def test_a_ptd_beside_named_data_equals_the_runtime(tmp_path):
    exported = torch.export.export(Embedded().eval(), (torch.tensor([1, 2]),))
    manager = exports.lower(exported, xnnpack=True, external_constants=True)
    manager.write_tensor_data_to_file(str(tmp_path))
    assert_equals_the_runtime(saved(manager, tmp_path), list(tmp_path.glob("*.ptd")), merges_data_maps=True)


def attention(queries, keys, dtype=torch.float32):
    """The last call of a full context."""
    query, cache = torch.ones(1, queries, 2, 6, dtype=dtype), torch.ones(1, keys, 2, 6, dtype=dtype)
    return lambda q, k, v: torch.ops.llama.custom_sdpa(q, k, v, keys - queries, None, 0.0, True), (
        query,
        cache,
        cache + 1,
    )


def delta_rule(tokens):
    query, value, per_token = torch.ones(1, 2, tokens, 6), torch.ones(1, 2, tokens, 10), torch.ones(1, 2, tokens)

    # The probe's inputs are zeros, and a decay of zero takes another path.
    def call(q, k, v, decay, beta, state):
        return torch.ops.llama.gated_delta_rule(q, k, v, decay + 1, beta, state)

    return call, (query, query + 1, value, per_token, per_token + 1, torch.ones(1, 2, 6, 10))


@pytest.mark.parametrize(
    ("call", "inputs"),
    [
        attention(1, 37),
        attention(200, 600),
        attention(768, 768),
        attention(5, 37, torch.bfloat16),
        delta_rule(1),
        delta_rule(5),
    ],
)
def test_language_model_kernels_equal_the_runtime(call, inputs, tmp_path):
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401

    path = saved(exports.lower(torch.export.export(models.Function(call), inputs)), tmp_path)
    # The wheel has these kernels only in the library that it loads into Python.
    [library] = Path(find_spec("executorch.extension.llm.custom_ops").origin).parent.glob("*custom_ops_aot_lib.so")
    for threads in (1, 2):
        measured = ram_probe.measure(path, threads=threads, command=ram_probe.probe_inside_python(library))
        use = predict(read(path.read_bytes()).methods[0], temp_allocator=TempAllocator.MALLOC, threads=threads)
        assert use.temp == (measured.methods["forward"].temp_run_bytes, Basis.EXACT, None)


@needs_corpus
@pytest.mark.parametrize(("name", "target"), [("64", Target.X86_AVX2), ("arm32", Target.CORTEX_M)])
def test_the_corpus_to_the_byte(name, target):
    for path, truth in json.loads((CORPUS / f"method_allocator_{name}.json").read_text())["programs"].items():
        for method in read((CORPUS / path).read_bytes()).methods:
            measured = truth["methods"][method.name]
            share = XNNPACK_SHARES[CORPUS_RELEASE] if name == "64" and not measured["stub_backend"] else 0
            if not any(each.operator == "delegate:XnnpackBackend" for each in method.instructions):
                share = 0
            for temp_allocator, field in CORPUS_FIELDS.items():
                use = predict(method, share, target=target, temp_allocator=temp_allocator, executorch=CORPUS_RELEASE)
                assert use.method_allocator == (measured[field], Basis.EXACT, None), (path, method.name, field)
            # Nothing but kernels is left when there is no pool.
            kernels = predict(method, target=target, temp_allocator=TempAllocator.NONE).temp.size
            if name == "arm32":
                assert predict(method, target=target).temp.size == max(kernels, measured["temp_bytes_for_lookups"])
            elif measured["temp_run_bytes"] is not None:
                assert kernels == measured["temp_run_bytes"], path
            older = predict(method, target=target, executorch=(1, 4))
            assert older.temp.size == max(kernels, measured["temp_load_bytes"]), path
