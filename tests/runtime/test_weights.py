"""Weights, their names and their use, against the exporter's own tensors and ExecuTorch's deserializer."""

import copy
import hashlib

import exports
import models
import pytest
import torch
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as xnn
from executorch.codegen.tools import gen_oplist
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.exir.scalar_type import ScalarType
from executorch.exir.tensor import get_scalar_type
from support import CORPUS, PTE, RECORD, needs_corpus, pick, report, trace_bytes
from torch import nn
from torch.export.experimental import _export_forward_backward
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from xnnpack_graphs import GraphBuilder
from yaml import safe_load

import et_perfetto

IMAGE, ROWS = (torch.randn(1, 4, 6, 6),), (torch.randn(3, 8),)


class Alike(nn.Module):
    """No shape tells its layers apart, and they run in another order than they were made in."""

    def __init__(self):
        super().__init__()
        self.c, self.b, self.a = (nn.Linear(8, 8) for _ in range(3))
        self.norm, self.gain = nn.LayerNorm(8), nn.Parameter(torch.randn(8))
        nn.init.normal_(self.norm.weight), nn.init.normal_(self.norm.bias)

    def forward(self, x):
        return self.b(self.norm(self.c(self.a(x).relu()))) * self.gain


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: self.b(x), lambda x: self.a(x), (x,))


class Uses(nn.Module):
    def __init__(self):
        super().__init__()
        self.viewed, self.returned, self.idle = (nn.Parameter(torch.randn(size)) for size in (24, 5, 7))
        self.register_buffer("count", torch.ones(3, 8))

    def forward(self, x):
        return x * self.viewed.view(3, 8) + self.count.add_(x) + self.idle.sum(), self.returned


class DropIdle(ExportPass):
    """Leaves a parameter behind, as a backend's passes do when they replace one."""

    def call_operator(self, op, args, kwargs, meta):
        if op == ops.edge.aten.sum.dim_IntList:
            return super().call_operator(ops.edge.aten.full.default, ([], 1.0), {}, meta)
        return super().call_operator(op, args, kwargs, meta)


def export(model, inputs=ROWS):
    return torch.export.export(model.eval().requires_grad_(False), inputs)


def weights(*inputs, **options):
    with et_perfetto.load(*inputs, reports_only=True, **options) as trace:
        return trace.query("SELECT * FROM et_weights")


def stored_bytes(manager, row):
    file = deserialize_pte_binary(manager.buffer)
    if row.part == "named_data":
        return file.named_data.buffers[file.named_data.pte_data[row.stored_name].buffer_index]
    index = int(row.stored_name.split()[0].lstrip("#"))
    return file.program.constant_buffer[index].storage[: row.size_bytes]


def assert_named_rightly(manager, rows, state):
    """Returns the names. A backend may reorder a tensor's elements."""
    named = [row for row in rows if row.name != row.stored_name]
    for row in named:
        expected = state[row.name.split(" (")[0]].detach()
        expected = expected.float() if expected.is_floating_point() else expected
        stored = torch.frombuffer(bytearray(stored_bytes(manager, row)), dtype=expected.dtype)
        assert torch.equal(stored.sort().values, expected.flatten().sort().values), row.name
    return {row.name for row in named}


@pytest.mark.parametrize(("model", "xnnpack"), [(Alike, False), (Alike, True), (Branches, False)])
def test_each_name_is_that_of_the_stored_bytes(model, xnnpack, tmp_path):
    exported = export(model())
    manager = exports.lower(exported, xnnpack=xnnpack, record=True)
    for inputs in (exports.save(manager, tmp_path), [manager]):
        rows = weights(*inputs)
        names = assert_named_rightly(manager, rows, exported.state_dict)
        # A record ties no instruction of a cond's arms to a node.
        assert names == (set() if model is Branches and inputs != [manager] else set(exported.state_dict))
        owned = [row for row in rows if row.name in exported.state_dict]
        assert all((row.module, row.dtype) == (row.name.rpartition(".")[0], "float32") for row in owned)
        assert not any(pick(rows, "is_unused"))


def test_vulkans_weights_have_their_names(tmp_path):
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.exir import to_edge_transform_and_lower

    exported = export(Alike())
    state = dict(exported.state_dict)
    edge = to_edge_transform_and_lower(exported, partitioner=[VulkanPartitioner()], generate_etrecord=True)
    manager = edge.to_executorch()
    assert assert_named_rightly(manager, weights(*exports.save(manager, tmp_path)), state) == set(state)


def test_a_decomposed_operator_gets_no_wrong_name(tmp_path):
    exported = export(nn.LSTM(8, 8, num_layers=2))
    manager = exports.lower(exported, record=True)
    pte, record = exports.save(manager, tmp_path)
    assert_named_rightly(manager, weights(pte, record), exported.state_dict)
    assert assert_named_rightly(manager, weights(manager), exported.state_dict) == set(exported.state_dict)


@pytest.mark.parametrize("xnnpack", [False, True])
def test_quantized_weights_get_the_module_that_takes_them(xnnpack, tmp_path):
    model = nn.Sequential(nn.Conv2d(4, 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3), nn.Flatten(), nn.Linear(16, 4))
    config = get_symmetric_quantization_config(is_per_channel=True)
    quantizer = XNNPACKQuantizer().set_global(config).set_filter_function(lambda node: "linear" not in node.name)
    prepared = prepare_pt2e(export(model, IMAGE).module(), quantizer)
    prepared(*IMAGE)
    exported = torch.export.export(convert_pt2e(prepared), IMAGE)
    if not xnnpack:
        import executorch.kernels.quantized  # noqa: F401
    manager = exports.lower(exported, xnnpack=xnnpack, record=True)
    for inputs in (exports.save(manager, tmp_path), [manager]):
        rows = weights(*inputs)
        # XNNPACK quantizes a bias itself.
        names = assert_named_rightly(manager, [row for row in rows if "int32" not in row.dtype], exported.state_dict)
        assert {"_frozen_param0", "_frozen_param1", "_scale_0", "_scale_1", "4.weight"} <= names
        int8 = "qcint8" if xnnpack else "int8"
        filters = {(row.module, row.dtype) for row in rows if "," in row.shape and not row.is_unused}
        assert filters == {("0", int8), ("2", int8), ("4", "float32")}


def test_a_folded_batch_norm_lends_its_names_to_nothing(tmp_path):
    model = nn.Sequential(nn.Conv2d(4, 5, 3, bias=False), nn.BatchNorm2d(5))
    nn.init.normal_(model[1].bias)
    rows = weights(*exports.save(exports.lower(export(model, IMAGE), xnnpack=True, record=True), tmp_path))
    by_shape = {row.shape: row for row in rows if row.part == "named_data"}
    assert pick([by_shape["[5, 3, 3, 4]"]], "name", "module") == [("0.weight", "0")]
    assert pick([by_shape["[5]"]], "name", "module") == [(by_shape["[5]"].stored_name, "0")]


@pytest.mark.parametrize("xnnpack", [False, True])
def test_shared_data_counts_once(xnnpack, tmp_path):
    model = nn.Sequential(*(nn.Linear(8, 8) for _ in range(3)))
    model[1].weight, model[2].bias = model[0].weight, copy.deepcopy(model[0].bias)
    methods = {"forward": export(model), "first": export(model[:1])}
    pte, record = exports.save(exports.lower(methods, xnnpack=xnnpack, record=True), tmp_path)
    with et_perfetto.load(pte, record) as trace:
        rows = trace.query(
            "SELECT w.*, count(*) AS uses FROM et_weights AS w JOIN et_weight_uses ON weight_id = id GROUP BY id"
        )
        parts = [row for row in trace.report("file_size") if row.dtype]
    assert sorted(pick(rows, "size_bytes", "uses")) == [(32, 1), (32, 3), (256, 1), (256, 3)]
    assert {"0.bias (shared with 1 more)", "1.bias", "2.weight"} < set(pick(rows, "name"))
    assert sorted(pick(parts, "name", "module", "size_bytes")) == sorted(pick(rows, "name", "module", "size_bytes"))
    if xnnpack:
        key = hashlib.sha256(model[2].weight.numpy().tobytes()).hexdigest()
        assert dict(pick(rows, "name", "stored_name"))["2.weight"] == key


@pytest.mark.parametrize("external", [False, True])
def test_only_what_nothing_takes_is_unused(external, tmp_path):
    # The exporter cannot emit a view of an external constant.
    passes = [InitializedMutableBufferPass(["count"])]
    config = ExecutorchBackendConfig(external_constants=external, remove_view_copy=not external, passes=passes)
    manager = to_edge(export(Uses())).transform([DropIdle()]).to_executorch(config)
    manager.write_tensor_data_to_file(str(tmp_path))
    for inputs in ([manager.buffer], [manager.buffer, *tmp_path.glob("*.ptd")]):
        assert sorted(pick(weights(*inputs), "size_bytes", "is_unused")) == [(20, 0), (28, 1), (96, 0), (96, 0)]
    for data in tmp_path.glob("*.ptd"):
        assert pick(weights(data), "is_unused") == [0, 0, 0]


def test_trainable_weights_are_in_use():
    class Loss(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(8, 2)

        def forward(self, x):
            return self.linear(x).sum()

    manager = to_edge(_export_forward_backward(torch.export.export(Loss(), ROWS, strict=True))).to_executorch()
    rows = [row for row in weights(manager) if row.part == "initial_state"]
    assert sorted(pick(rows, "name", "size_bytes", "is_unused")) == [("linear.bias", 8, 0), ("linear.weight", 64, 0)]


def test_data_that_an_unknown_backend_may_load_is_not_unused():
    program = exports.lower(export(Alike()), xnnpack=True).buffer
    rows = weights(program.replace(b"XnnpackBackend", b"UnknownBackend"))
    assert {(row.dtype, row.is_unused) for row in rows if row.part == "named_data"} == {(None, 0)}


def test_weights_inside_a_blob_have_rows_but_are_no_parts_of_the_file():
    graph = GraphBuilder()
    product = graph.binary(xnn.XNNMultiply, graph.input([3, 8]), graph.value([8], constant=True))
    graph.outputs.append(graph.binary(xnn.XNNMaximum, product, graph.value([8], constant=True)))
    with et_perfetto.load(graph.program()) as trace:
        rows = trace.query("SELECT part, size_bytes, layer FROM et_weights JOIN et_weight_uses ON weight_id = id")
        assert sorted(pick(rows, "part", "size_bytes", "layer")) == [("delegate", 32, 0), ("delegate", 32, 1)]
        assert sum(pick(trace.report("file_size"), "size_bytes")) == len(graph.program())


@needs_corpus
def test_constants_that_a_backends_passes_left_behind():
    rows = report("file_size", CORPUS / "mcu/vww_cortex_m55.pte")
    assert sum(row.size_bytes for row in rows if row.is_unused) == 37_120


def test_names_are_debug_information(tmp_path):
    manager = exports.lower(export(Alike()), xnnpack=True)
    for inputs in ([PTE, RECORD], [manager]):
        assert b".weight" in trace_bytes(tmp_path, *inputs)
        assert b".weight" not in trace_bytes(tmp_path, *inputs, debug_info=False)
        assert set(pick(weights(*inputs, debug_info=False), "module")) == {None}


def mixed_methods():
    functions = {
        "forward": lambda x: torch.cat([x, x.to(torch.int32)]) + torch.ones(32, dtype=torch.float16),
        "other": lambda x: x[:, torch.tensor([1, 0])] + x.sum(),
    }
    return exports.lower({name: export(models.Function(each), models.matrix()) for name, each in functions.items()})


@pytest.mark.parametrize("make", [mixed_methods, lambda: exports.manager("loop"), lambda: exports.manager("cond")])
def test_kernels_are_those_of_gen_oplist(make, tmp_path):
    manager, pte, listed = make(), tmp_path / "model.pte", tmp_path / "operators.yaml"
    manager.save(str(pte))
    gen_oplist.gen_oplist(listed, model_file_path=str(pte))
    selected = safe_load(listed.read_text())

    def dtypes(operator):
        keys = [key.removeprefix("v1").lstrip("/") for key in selected["et_kernel_metadata"][operator]]
        numbers = {int(tensor.split(";")[0]) for key in keys for tensor in key.split("|") if tensor}
        return ", ".join(sorted(str(get_scalar_type(ScalarType(each))).removeprefix("torch.") for each in numbers))

    rows = report("kernels", pte)
    assert pick(rows, "operator", "dtypes") == [(each, dtypes(each) or None) for each in sorted(selected["operators"])]
    plans = manager.executorch_program.execution_plan
    calls = [each for plan in plans for each in plan.chains[0].instructions if hasattr(each.instr_args, "op_index")]
    assert sum(pick(rows, "calls")) == len(calls)
