"""Holds all that we know of ExecuTorch against the installed wheel, so that a new release cannot pass unseen."""

import enum
import re

import executorch.extension.llm.custom_ops.custom_ops
import executorch.kernels.quantized  # noqa: F401 (registers its kernels, as does the import above)
import measure_kernels
import pytest
import torch
import wheels
from executorch.exir.scalar_type import ScalarType
from executorch.runtime import Runtime
from kernel_calls import annotated, aten, ignores_old_bytes, stray_changes, tensor
from kernel_trials import outcomes

from et_perfetto.backends import cortex_m
from et_perfetto.backends.ethos_u.blob import KNOWN_BLOCKS
from et_perfetto.backends.qualcomm import slots as qualcomm_slots
from et_perfetto.backends.vulkan import slots as vulkan_slots
from et_perfetto.backends.xnnpack import decode_nodes, obstacles
from et_perfetto.backends.xnnpack import slots as xnnpack_slots
from et_perfetto.backends.xnnpack.graph import Datatype
from et_perfetto.model import purity, stock_kernels
from et_perfetto.sources.executorch import dtypes, etdump_slots, slots

# By file: the module that has its slots, and how many members were seen of each thing that is read only in part.
SCHEMAS = {
    "schema/program.fbs": (
        slots,
        {"TensorShapeDynamism": 3, "TensorDataLocation": 2, "DeviceType": 2, "DataLocation": 2},
    ),
    "extension/flat_tensor/serialize/flat_tensor.fbs": (slots, {"TensorLayout": 3, "NamedData": 3}),
    "devtools/bundled_program/schema/bundled_program_schema.fbs": (
        slots,
        {"Tensor": 4, "ValueUnion": 4, "Value": 2, "BundledMethodTestCase": 2},
    ),
    "devtools/etdump/etdump_schema_flatcc.fbs": (etdump_slots, {"Tensor": 4, "ValueType": 8, "DebugEvent": 6}),
    "backends/xnnpack/serialization/schema.fbs": (xnnpack_slots, {"XNNDatatype": 15}),
    "backends/xnnpack/serialization/runtime_schema.fbs": (xnnpack_slots, {"XNNDatatype": 15}),
    "backends/vulkan/serialization/schema.fbs": (
        vulkan_slots,
        {"VkDataType": 9, "VkStorageType": 4, "VkMemoryLayout": 10, "GraphTypes": 11, "VkGraph": 9},
    ),
}
KERNELS = wheels.kernels()


def plain(name):
    return name.lower().replace("_", "").removeprefix("xnn")


def classes_of(module):
    found = (each for each in vars(module).values() if isinstance(each, type) and issubclass(each, enum.IntEnum))
    return {plain(each.__name__): {plain(member.name): member.value for member in each} for each in found}


@pytest.mark.parametrize("path", SCHEMAS)
def test_every_field_of_a_schema_is_known(path):
    module, seen = SCHEMAS[path]
    ours, schema = classes_of(module), wheels.schema(path)
    assert len(schema) >= 4
    for name, members in schema.items():
        if name in seen:
            assert len(members) <= seen[name], name
        elif plain(name) in ours:
            assert {(plain(each), slot) for each, slot in members.items()} <= ours[plain(name)].items(), name
        else:
            # Such a table is read by ONLY_FIELD, and a new one would be a new member of another.
            assert len(members) <= 1, name


def test_qualcomm_s_options_are_where_we_read_them_and_every_chip_has_its_name():
    schema = wheels.schema("backends/qualcomm/serialization/qc_compiler_spec.fbs")
    ours = classes_of(qualcomm_slots)
    for name, members in schema.items():
        own = ours.get(plain(name), {})
        assert all(own.get(plain(member), slot) == slot for member, slot in members.items()), name
    assert {plain(each) for each in schema["QcomChipset"]} <= ours["qcomchipset"].keys()


def test_every_node_and_datatype_of_xnnpack_is_read_and_has_its_release():
    schema = wheels.schema("backends/xnnpack/serialization/runtime_schema.fbs")
    nodes = set(schema["XNodeUnion"].values())
    assert nodes <= decode_nodes._OPERATORS.keys()
    assert max(nodes) == max(last for release, last in obstacles.LAST_NODE_TYPES.items() if release <= wheels.RELEASE)
    stored = {name.removeprefix("xnn_datatype_").upper(): number for name, number in schema["XNNDatatype"].items()}
    assert {(name, number) for name, number in stored.items() if number} <= Datatype.__members__.items()


def test_every_scalar_type_has_its_size():
    stored = {*wheels.schema("schema/scalar_type.fbs")["ScalarType"].values(), *map(int, ScalarType)}
    for name, size in map(dtypes.describe, stored):
        assert getattr(torch, name).itemsize == size


def test_every_block_that_ethos_u_s_exporter_writes_is_known():
    source = (wheels.INSTALLED / "backends/arm/arm_vela.py").read_text("utf-8")
    written = {*re.findall(r'bin_blocks\["(\w+)"\]', source), *re.findall(r'_STREAM_\w+ = "(\w+)"', source)}
    assert {"cmd_data", "vela_end_stream"} <= written <= KNOWN_BLOCKS


def test_the_wheel_lists_the_kernels_that_its_runtime_registers():
    on_the_host = {name for name, each in KERNELS.items() if not name.startswith(("cortex_m::", "cadence::"))}
    assert on_the_host == set(Runtime.get().operator_registry.operator_names)


def test_the_table_of_libraries_has_this_release_s_kernels():
    assert stock_kernels.newest_release() >= wheels.RELEASE, "run scripts/measure_kernels.py on the wheels"
    listed = {
        name: stock_kernels.kernel_in(name, wheels.RELEASE) for name in stock_kernels._table("libraries")["kernels"]
    }
    assert {name: each.library for name, each in listed.items() if each} == {
        name: each.library for name, each in KERNELS.items()
    }
    assert all(map(stock_kernels.has_optimized_twin, wheels.optimized_twins()))


@pytest.mark.parametrize("aspect", ["dtype", "dim_order"])
@pytest.mark.parametrize("name", ["_softmax.out", "avg_pool2d.out", "cat.out", "gelu.out", "mean.out", "topk.values"])
def test_the_table_of_rejections_is_what_the_runtime_does(name, aspect):
    assert stock_kernels.measured_release(wheels.RELEASE) == wheels.RELEASE, "run scripts/measure_kernels.py"
    real = outcomes(f"aten::{name}", aspect)
    assert None in real.values()
    assert {key: stock_kernels.rejection(f"aten::{name}", aspect, key, wheels.RELEASE) for key in real} == real


# These change an operand, draw random numbers, read their result, copy between devices, or were not read.
NOT_PURE = """
    aten::_native_batch_norm_legit.out aten::max_pool2d_with_indices_backward.grad_input aten::native_dropout.out
    aten::rand.out aten::randn.out et_copy::_d2h_copy.out et_copy::_h2d_copy.out llama::channelwise_gated_delta_rule.out
    llama::fallback.out llama::gated_delta_rule.out llama::quantized_moe_ffn.out llama::sdpa_with_kv_cache.out
    llama::update_cache.out llama::update_cache_with_indices.out preprocess::tile_crop.out
"""


def test_every_kernel_is_known_to_be_pure_or_not():
    called = {name for name in KERNELS if not name.startswith("cadence::")}
    others = {name for name in called if not purity.is_pure(annotated(name))}
    assert others - cortex_m.ARGUMENT_COUNTS.keys() == set(NOT_PURE.split())


def test_every_kernel_of_aten_is_tried_with_each_dtype():
    own = {
        name for name, each in KERNELS.items() if name.startswith("aten::") and each.library != stock_kernels.BUILT_IN
    }
    assert own - set(measure_kernels.tried_operators()) == {"aten::convolution_backward.out"}


def test_every_kernel_that_cadence_replaces_is_known():
    declared = wheels.declarations(wheels.INSTALLED, "backends/cadence/aot")
    kernels = re.findall(r"- op: (\S+).*?kernel_name: (\S+)", declared, re.DOTALL)
    replaced = {f"aten::{name}" for name, function in kernels if not function.startswith("torch::executor::")}
    assert len(replaced) > 40
    assert all(annotated(each, beside=["cadence::quantized_relu.out"]).vouched.is_replaced for each in replaced)


def test_the_kernels_whose_source_was_not_read_write_only_their_results():
    x, indices, image = tensor((9, 11)), tensor((9, 11), "int64"), tensor((1, 3, 8, 8))
    calls = [
        aten("_fft_r2c", tensor((3, 8)), (1,), 0, True, out=tensor((3, 5), "complex64")),
        aten("cummin", x, 1, out=(x, indices)),
        aten("bucketize.Tensor_out", x, tensor((5,)), False, False, out=indices),
        aten("bucketize.Scalar_out", 1, tensor((5,)), False, False, out=tensor((), "int64")),
        aten("_upsample_bicubic2d_aa", image, (4, 4), False, None, None, out=tensor((1, 3, 4, 4))),
    ]
    calls = [each for each in calls if each.operator in KERNELS]
    assert all(each.operator in purity.OUT_VARIANTS for each in calls) and all(ignores_old_bytes(calls))
    runs = [stray_changes(calls, shift) for shift in (0, 16)]
    assert not any(has_strayed for _, has_strayed in runs) and torch.equal(runs[0][0], runs[1][0])
