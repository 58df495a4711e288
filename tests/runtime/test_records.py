"""Which records belong to a program, when passes run after the record is taken."""

import exports
import models
import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.exir import to_edge
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass
from support import CORPUS, needs_corpus, pick, report
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import et_perfetto
from et_perfetto.model.capture import Method
from et_perfetto.model.timeline import Timeline
from et_perfetto.pipeline import record_files
from et_perfetto.sources.executorch import etrecord

ROWS = (torch.randn(3, 8),)


class ReluToTanh(ExportPass):
    def call_operator(self, op, args, kwargs, meta):
        swapped = ops.edge.aten.tanh.default if op == ops.edge.aten.relu.default else op
        return super().call_operator(swapped, args, kwargs, meta)


def mlp(*widths, last=nn.ReLU):
    return nn.Sequential(*(nn.Linear(*pair) for pair in zip((8, *widths), widths, strict=False)), last()).eval()


def saved_export(model, folder, xnnpack=False, inputs=ROWS):
    return exports.save(exports.lower(torch.export.export(model, inputs), xnnpack=xnnpack, record=True), folder)


def test_an_operator_that_a_pass_swapped_only_loses_its_line(tmp_path):
    exported = torch.export.export(models.Function(lambda x: x.sin().relu().cos()), ROWS)
    manager = to_edge(exported, generate_etrecord=True).transform([ReluToTanh()]).to_executorch()
    pte, dump, record = exports.record_run(manager, [("forward", ROWS)], tmp_path)
    for other in (pte, dump):
        with et_perfetto.load(other, record) as trace:
            assert [bool(row.source) for row in trace.report("instructions")] == [True, False, True]
            assert any("1 operator" in note and "tanh.out" in note for note in trace.notes)


@needs_corpus
@pytest.mark.parametrize(
    ("folder", "changed"), [("runs/rec_transform", "aten::linear.out"), ("verdicts/cadence_cat", "aten::_cat_nop.out")]
)
def test_the_records_of_real_passes_are_accepted(folder, changed):
    with et_perfetto.load(*(CORPUS / "faults" / folder).iterdir()) as trace:
        assert [row.operator for row in trace.report("instructions") if not row.node] == [changed]
        assert changed in trace.notes[0]


@pytest.mark.parametrize("xnnpack", [False, True])
def test_the_record_of_a_similar_model_is_refused(xnnpack, tmp_path):
    pte, record = saved_export(mlp(16, 16, 4), tmp_path / "own", xnnpack)
    assert {"0", "1", "2"} <= set(pick(report("weights", pte, record), "module"))
    others = {
        "wider": (mlp(32, 32, 4), ROWS),
        "more_classes": (mlp(16, 16, 5), ROWS),
        "larger_batch": (mlp(16, 16, 4), (torch.randn(4, 8),)),
        "deeper": (nn.Sequential(*mlp(16, 16, 4), nn.Linear(4, 4)), ROWS),
        "shallower": (mlp(16, 4), ROWS),
        "softmax_inside": (nn.Sequential(nn.Linear(8, 16), nn.Softmax(-1), nn.Linear(16, 4), nn.ReLU()), ROWS),
    }
    for name, (model, inputs) in others.items():
        _, other = saved_export(model, tmp_path / name, xnnpack, inputs)
        with pytest.raises(et_perfetto.InputError, match="does not match"):
            et_perfetto.load(pte, other)


def test_a_record_with_mostly_other_operators_is_refused(tmp_path):
    pte, _ = saved_export(models.Function(lambda x: x.sin().cos().exp()), tmp_path / "own")
    _, other = saved_export(models.Function(lambda x: x.sin().neg().abs()), tmp_path / "other")
    with pytest.raises(et_perfetto.InputError, match=r"instruction 1 is aten::cos.out, but in the record it is neg"):
        et_perfetto.load(pte, other)


def test_float_and_quantized_exports_do_not_mix(tmp_path):
    model = mlp(16, 4)
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config())
    prepared = prepare_pt2e(torch.export.export(model, ROWS).module(), quantizer)
    prepared(*ROWS)
    fp32, int8 = (
        saved_export(model, tmp_path / "fp32", True),
        saved_export(convert_pt2e(prepared), tmp_path / "int8", True),
    )
    assert set(pick(report("layers", *int8), "module")) >= {"0", "1"}
    for (pte, _), (_, record) in ((fp32, int8), (int8, fp32)):
        with pytest.raises(et_perfetto.InputError, match=r"layer \d of instruction 0 is fully_connected"):
            et_perfetto.load(pte, record)


def test_a_partition_of_decomposed_operators_is_accepted(tmp_path):
    edge = to_edge(torch.export.export(mlp(16, 4), ROWS), generate_etrecord=True)
    with et_perfetto.load(
        *exports.save(edge.to_backend(XnnpackPartitioner()).to_executorch(), tmp_path / "own")
    ) as trace:
        assert not trace.notes
        shapes = {"0.weight": "[16, 8]", "0.bias": "[16]", "1.weight": "[4, 16]", "1.bias": "[4]"}
        assert dict(pick(trace.report("weights"), "name", "shape")) == shapes


def test_vulkans_map_of_positions_is_not_read_as_handles():
    delegates = {"0": {"name": "VulkanBackend"}, "1": {"name": "OtherBackend"}}
    delegate_map = {step: {**each, "delegate_map": {"0": [1]}} for step, each in delegates.items()}
    [graph] = etrecord.from_maps({"forward": {"0": [1], "1": [2]}}, {"forward": delegate_map}).values()
    measured = Timeline("ns")
    record_files._add_backend_origins(measured, Method("forward", -1, 1), graph)
    assert [key.step for key in measured.backend_origins] == [1]
