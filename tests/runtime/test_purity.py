"""The list of pure kernels, held against torch's schemas and tags, and against the real runtime."""

import re
from importlib.resources import files

import builders
import executorch.extension.llm.custom_ops.custom_ops  # noqa: F401 (declares the llama kernels)
import pytest
import torch
import wheels
from builders import single
from kernel_calls import CALLS, annotated, aten, ignores_old_bytes, stray_changes, tensor
from stored import read
from support import ROOT

from et_perfetto.backends import cortex_m
from et_perfetto.model import purity
from et_perfetto.model.program import StoredInstruction

DECLARATIONS = {
    "executorch.kernels.portable": ("functions.yaml", "custom_ops.yaml"),
    "executorch.kernels.quantized": ("quantized.yaml",),
    "executorch.backends.cortex_m.ops": ("operators.yaml",),
}
DECLARED = "\n".join(
    files(package).joinpath(name).read_text("utf-8") for package, names in DECLARATIONS.items() for name in names
)
SCHEMAS = {
    name if "::" in name else f"aten::{name}": torch._C.parse_schema(name + rest)
    for name, rest in re.findall(r"- func: ([^(\n]+)(\(.*)", DECLARED)
}


def overload(operator):
    namespace, name, variant = re.split(r"::|\.", operator)
    return getattr(getattr(getattr(torch.ops, namespace), name), variant)


def changed_operands(schema):
    return [each.name for each in schema.arguments if each.alias_info and each.alias_info.is_write and not each.is_out]


def call(operator, argument_count=3, **options):
    return StoredInstruction("kernel", operator, list(range(argument_count)), **options)


def test_a_pure_kernel_changes_only_its_results_and_draws_no_random_numbers():
    for operator in purity.OUT_VARIANTS | cortex_m.PURE:
        schema = SCHEMAS.get(operator) or overload(operator)._schema
        assert not changed_operands(schema), operator
        assert any(each.is_out for each in schema.arguments), operator
        if operator not in SCHEMAS:
            assert torch.Tag.nondeterministic_seeded not in overload(operator).tags, operator


def test_a_pure_in_place_form_changes_only_the_data_of_its_first_argument():
    packets = [getattr(torch.ops.aten, name.removeprefix("aten::"), None) for name in purity.IN_PLACE_FORMS]
    forms = [getattr(packet, variant) for packet in packets if packet for variant in packet.overloads()]
    assert len(forms) > 100
    for form in forms:
        assert changed_operands(form._schema) == [form._schema.arguments[0].name], form
        assert not {torch.Tag.nondeterministic_seeded, torch.Tag.inplace_view} & set(form.tags), form


def test_the_portable_kernels_that_are_left_out_have_a_reason():
    portable = {f"aten::{name}" for name in re.findall(r"- op: (\S+)", DECLARED)}
    for operator in (each for each in portable if not purity.is_pure(call(each))):
        is_random = torch.Tag.nondeterministic_seeded in overload(operator).tags
        assert is_random or changed_operands(overload(operator)._schema) or operator in purity.READ_THEIR_RESULT


def test_cortex_m_kernels_are_pure_only_if_all_their_scratch_was_recognized():
    for operator, count in cortex_m.ARGUMENT_COUNTS.items():
        names = [each.name for each in SCHEMAS[operator].arguments]
        scratch = tuple(index for index, name in enumerate(names) if "scratch" in name)
        assert count == len(names) + 1 - len(scratch)
        assert cortex_m.vouched_for(call(operator, len(names) + 1, scratch=scratch)).is_pure
        assert not scratch or not cortex_m.vouched_for(call(operator, len(names) + 1, scratch=scratch[1:])).is_pure
    assert not any("scratch" in str(SCHEMAS[each]) for each in (purity.OUT_VARIANTS | cortex_m.PURE) & SCHEMAS.keys())
    assert not cortex_m.vouched_for(call("cortex_m::minimum.out", 4, scratch=(1,))).is_pure


@pytest.mark.parametrize(
    ("instruction", "is_pure"),
    [
        (call("aten::index_put_"), True),
        (call("aten::add_.Tensor"), True),
        (call("executorch_prim::et_view.default"), True),
        (call("aten::uniform_"), False),
        (call("aten::rand.out"), False),
        (call("llama::update_cache.out"), False),
        (call("llama::sdpa_with_kv_cache.out"), False),
        (call("mine::add.out"), False),
        (annotated("aten::_cat_nop.out"), True),
        (annotated("cortex_m::minimum.out"), True),
        (annotated("cortex_m_fork::minimum.out"), False),
        (StoredInstruction("free", "FreeCall", [0]), False),
    ],
    ids=lambda each: getattr(each, "operator", each),
)
def test_only_what_is_known_is_pure(instruction, is_pure):
    assert purity.is_pure(instruction) == is_pure


def test_a_delegate_is_pure_only_if_it_is_xnnpack_and_its_outputs_are_known():
    programs = {
        (ROOT / "examples/xnnpack/classifier.pte").read_bytes(): True,
        (ROOT / "examples/ethos_u/final.pte").read_bytes(): False,
        single(
            [builders.tensor(0, 16), builders.tensor(16, 16)], [("delegate:XnnpackBackend", 0, 1)], arenas=[32]
        ): False,
    }
    for data, is_pure in programs.items():
        assert {purity.is_pure(each) for each in read(data).methods[0].instructions if each.delegate} == {is_pure}


def test_a_result_does_not_depend_on_what_lay_in_its_bytes_unless_the_kernel_is_known_to():
    image, pooled = tensor((1, 1, 4, 4)), tensor((1, 1, 2, 2))
    window = ((2, 2), (2, 2), (0, 0), (1, 1), False)
    indices = tensor(pooled.shape, "int64")
    gradient = aten("max_pool2d_with_indices_backward.grad_input", pooled, image, *window, indices, out=image)
    small = [each for calls in CALLS.values() for each in calls if each.results and each.results[0].size < 4096]

    ignored = ignores_old_bytes([*small, gradient])

    dependent = {each.operator for each, ignores in zip([*small, gradient], ignored, strict=True) if not ignores}
    assert dependent == (purity.READ_THEIR_RESULT if wheels.RELEASE < (1, 6) else set())


def test_a_kernel_writes_only_its_results_and_gives_the_same_bits_at_any_aligned_offset():
    calls = [each for calls in CALLS.values() for each in calls if each.results and each.results[0].size < 32768]
    runs = [stray_changes(calls, shift) for shift in (0, 16, 32)]
    assert [has_strayed for _, has_strayed in runs] == [False] * 3
    assert all(torch.equal(bits, runs[0][0]) for bits, _ in runs)


@pytest.mark.parametrize(
    ("operator", "shown"),
    [("cadence::quantized_relu.out", True), ("aten::_cat_nop.out", True), ("aten::cat.out", False)],
)
def test_cadence_shows_in_its_own_kernels(operator, shown):
    assert annotated("aten::add.out", beside=[operator]).vouched.is_replaced == shown
