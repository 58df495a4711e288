"""Layers, their events and graph breaks, against real exports, real dumps and ExecuTorch's own deserializers."""

import functools
import inspect
import json
import re

import builders
import dump_times
import exports
import pytest
import torch
import xnnpack_models
from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc
from support import CORPUS, ROOT, assert_refused, cli, needs_corpus, pick, report
from torch import nn

import et_perfetto
from et_perfetto.backends.xnnpack import events
from et_perfetto.model.layers import Layer

CLASSIFIER = ROOT / "examples" / "xnnpack"


class Branches(nn.Module):
    """Two partitions. The first has three outputs, which are not returned in the order that they are made."""

    def __init__(self, activation=torch.sigmoid):
        super().__init__()
        self.stem, self.wide, self.narrow = nn.Conv2d(3, 8, 3), nn.Conv2d(8, 16, 3), nn.Conv2d(8, 4, 1)
        self.head, self.activation = nn.Linear(12, 5), activation

    def forward(self, image):
        stem = self.stem(image)  # stem
        wide = self.wide(stem)  # wide
        narrow = self.narrow(stem)  # narrow
        gate = self.activation(stem)  # gate
        broken = torch.erf(torch.atan(wide))  # break
        return self.head(broken), gate, narrow  # head


def line(marker):
    lines, first = inspect.getsourcelines(Branches)
    [number] = (number for number, text in enumerate(lines, first) if text.endswith(f"# {marker}\n"))
    return f"test_delegate_layers.py:{number}"


IMAGE = (torch.ones(1, 3, 16, 16),)


def lowered(model, inputs, precision="fp32"):
    return exports.lower(xnnpack_models.at_precision(model, inputs, precision), xnnpack=True, record=True)


@functools.cache
def branches():
    return lowered(Branches(), IMAGE)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return dump_times.record_run(branches(), [("forward", IMAGE)] * 4, tmp_path_factory.mktemp("branches"))


@pytest.fixture(scope="module")
def trace(files):
    with et_perfetto.load(*files) as opened:
        yield opened


def recorded_events(dump):
    """(run, step, name, duration) of each backend event, as ExecuTorch's own reader has them."""
    blocks = [block for block in deserialize_from_etdump_flatcc(dump.read_bytes()).run_data if block.name == "Execute"]
    return [
        (run, timed.instruction_id, timed.delegate_debug_id_str, timed.end_time - timed.start_time)
        for run, block in enumerate(blocks)
        for event in block.events
        if (timed := event.profile_event) and timed.delegate_debug_id_str
    ]


@pytest.mark.parametrize("source", ["files", "live"])
def test_layers_have_their_weights_modules_and_lines(files, source):
    rows = report("layers", *(files if source == "files" else [branches()]))
    model = Branches()
    weighted = {row.module: row for row in rows if row.weight_bytes}
    assert set(weighted) == {"stem", "wide", "narrow", "head"}
    for name, row in weighted.items():
        assert row.weight_bytes == sum(each.nbytes for each in getattr(model, name).parameters())
        assert (row.weight_dtype, row.source) == ("float32", line(name))
    assert (weighted["wide"].operator, weighted["wide"].output_shape) == ("convolution", "[1, 12, 12, 16]")
    assert {(row.operator, row.source) for row in rows if "transpose" in row.operator} == {
        ("transpose (inserted)", None)
    }


@pytest.mark.parametrize("source", ["files", "live"])
def test_an_output_has_the_line_of_the_layer_that_makes_it(files, source):
    with et_perfetto.load(*(files if source == "files" else [branches()])) as opened:
        rows = opened.query("SELECT shape, source FROM et_tensors WHERE operator GLOB 'delegate:*'")
    shapes = {"wide": [1, 16, 12, 12], "narrow": [1, 4, 14, 14], "gate": [1, 8, 14, 14], "head": [1, 16, 12, 5]}
    assert dict(pick(rows, "shape", "source")) == {str(shape): line(name) for name, shape in shapes.items()}


def test_linear_layers_that_lost_their_handles_keep_their_modules():
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge

    class Alike(nn.Module):
        def __init__(self):
            super().__init__()
            self.biased, self.plain, self.last = nn.Linear(8, 8), nn.Linear(8, 8, bias=False), nn.Linear(8, 3)

        def forward(self, x):
            return self.last(self.plain(x) * self.biased(x))

    edge = to_edge(torch.export.export(Alike(), (torch.ones(2, 5, 8),)))
    rows = report("layers", edge.to_backend(XnnpackPartitioner()).to_executorch())
    assert {row.module: row.weight_bytes for row in rows if row.weight_bytes} == {
        "plain": 256,
        "biased": 288,
        "last": 108,
    }


def test_without_debug_information_layers_have_no_names(files):
    rows = report("layers", *files, debug_info=False)
    assert len(rows) == len(report("layers", *files)) and set(pick(rows, "module", "source")) == {(None, None)}


def test_each_layer_has_the_time_of_its_own_event(files, trace):
    durations = {}
    for _, step, name, duration in recorded_events(files[1]):
        durations.setdefault((step, name), []).append(duration)
    rows = sorted(trace.report("layer_time"), key=lambda row: (row.step, row.layer))
    expected = [(4, sum(each), each[0], pytest.approx(sum(each[1:]) / 3, abs=1)) for each in durations.values()]
    assert pick(rows, "calls", "total_time", "first_run_time", "time_per_run") == expected


@pytest.mark.parametrize(
    ("name", "column"), [("slowest", "total_time"), ("source_time", "total_time"), ("module_time", "self_time")]
)
def test_reports_with_layers_add_up_to_the_instructions(trace, name, column):
    assert sum(pick(trace.report(name), column)) == sum(pick(trace.report("instruction_time"), "total_time"))


def test_layers_count_for_their_modules_and_lines(trace):
    [wide] = (row for row in trace.report("layer_time") if row.module == "wide")
    assert dict(pick(trace.report("module_time"), "module", "total_time"))["wide"] == wide.total_time
    assert dict(pick(trace.report("source_time"), "source", "total_time"))[line("wide")] == wide.total_time


def test_layers_are_drawn_under_their_call_and_on_both_module_tracks(trace):
    parents = trace.query(
        "SELECT DISTINCT p.name FROM et_layers l JOIN slice s ON s.id = l.slice_id JOIN slice p ON p.id = s.parent_id"
    )
    assert pick(parents, "name") == ["delegate:XnnpackBackend"]
    tracks = trace.query("SELECT DISTINCT track_id FROM slice WHERE category = 'et_module' AND name = 'narrow'")
    assert len(tracks) == 2


def test_a_graph_break_has_its_operators_bytes_time_and_line(trace):
    [row] = trace.report("graph_breaks")
    outside = [each for each in trace.report("instruction_time") if each.operator.startswith("aten::")]
    assert (row.operators, row.source) == ("aten::atan.out, aten::erf.out", line("break"))
    assert (row.first_step, row.last_step) == (outside[0].step, outside[-1].step)
    # The tensor between the two kernels crosses no boundary.
    assert row.boundary_bytes == 2 * 16 * 12 * 12 * 4
    assert row.total_time == sum(pick(outside, "total_time"))


def test_kernels_at_either_end_are_no_graph_break():
    class Ends(nn.Linear):
        def forward(self, x):
            return torch.erf(super().forward(torch.atan(x)))

    manager = exports.lower(torch.export.export(Ends(4, 4), (torch.ones(2, 4),)), xnnpack=True)
    with et_perfetto.load(manager) as opened:
        assert not opened.report("graph_breaks")
        assert "1 partition (XnnpackBackend), with 1 layer; 2 kernel calls outside\n" in opened.summary()


def test_the_summary_names_the_partitions_and_the_slowest_layer(trace):
    slowest = max(trace.report("layer_time"), key=lambda row: (row.time_per_run, -row.step, -row.layer))
    text = trace.summary(width=200)
    assert "2 partitions (XnnpackBackend)" in text and "1 graph break" in text
    assert f"{slowest.operator} at step {slowest.step}, layer {slowest.layer}" in text


def test_without_the_program_the_summary_names_the_largest_events():
    dump = CLASSIFIER / "classifier.etdp"
    later = {}
    for run, _, name, duration in recorded_events(dump):
        later[name] = later.get(name, 0) + (duration if run else 0)
    with et_perfetto.load(dump) as opened:
        _, listed = opened.summary().split("Largest backend events\n")
    assert max(later, key=later.get) in listed.splitlines()[0]


def test_people_see_time_per_run_and_scripts_the_sums():
    rows = report("layer_time", CLASSIFIER)
    header, _, first, *_ = rows.format().splitlines()
    assert header.split()[4:7] == ["time_per_run", "spread_time", "first_run_time"] and "total_time" not in header
    assert f"{max(pick(rows, 'time_per_run')) / 1e3:.2f} us" in first
    assert json.loads(rows.format("json"))[0]["total_time"] == max(pick(rows, "total_time"))


@pytest.mark.parametrize(("seed", "precision"), list(enumerate(xnnpack_models.PRECISIONS, 5)))
def test_every_event_of_a_random_model_finds_a_layer_of_its_kind(tmp_path, seed, precision):
    model = xnnpack_models.RandomGraph(seed, 10)
    inputs = (model.example.half() if precision == "fp16" else model.example,)
    pte, dump, record = exports.record_run(lowered(model, (model.example,), precision), [("forward", inputs)], tmp_path)
    with et_perfetto.load(pte, dump, target="x86-avx2") as opened:
        rows = opened.query(
            "SELECT e.name, l.operator FROM et_backend_events e LEFT JOIN et_layers l USING (instruction_id, layer)"
        )
    assert len(rows) == len(recorded_events(dump))
    # A CPU with fp16 arithmetic converts less than the target does.
    for name, operator in pick(rows, "name", "operator"):
        assert operator or (precision == "fp16" and name.startswith("Convert"))
        if re.match("Convolution|Fully|Softmax|Add|Transpose", name):
            assert name.split()[0].lower() in operator
    # The default target is another kind of CPU, whose layers must not be taken for a contradiction.
    with et_perfetto.load(pte, dump, record) as opened:
        assert not any("ETRecord differs" in note for note in opened.notes)


@pytest.mark.parametrize(
    ("precision", "activation", "phrase"),
    [("static", nn.Sigmoid, "static int8"), ("dynamic", nn.Sigmoid, "dynamic int8"), ("fp32", nn.Tanh, "1 tanh layer")],
)
def test_a_dump_that_contradicts_the_blob_is_refused(tmp_path, precision, activation, phrase):
    def recorded(name, precision, activation):
        model, inputs = nn.Sequential(nn.Linear(8, 8), activation(), nn.Linear(8, 8)), (torch.ones(2, 8),)
        manager = lowered(model, inputs, precision)
        return exports.record_run(manager, [("forward", inputs)], tmp_path / name)

    program, _, _ = recorded("ours", "fp32", nn.Sigmoid)
    _, dump, _ = recorded("other", precision, activation)
    assert_refused(cli("summary", program, dump), str(dump), phrase, "same export")


def test_events_that_another_release_adds_or_drops_shift_no_other_match():
    layers = [
        Layer(name, input_dtype="float32")
        for name in ("transpose", "fully_connected", "add", "add", "clamp", "convolution", "add")
    ]
    names = [
        "Convolution (NHWC, F32) GEMM #1",
        "Add (ND) #1",
        "Clamp (NC) #1",
        "Convert (NC) #1",
        "Convolution (NHWC, F32) IGEMM #1",
        "Add (ND) #2",
    ]
    assert events.match(names, layers) == [1, None, 4, None, 5, 6]


@functools.cache
def on_vulkan():
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.exir import to_edge_transform_and_lower

    exported = torch.export.export(Branches().eval(), IMAGE)
    return to_edge_transform_and_lower(
        exported, partitioner=[VulkanPartitioner()], generate_etrecord=True
    ).to_executorch()


def test_vulkan_layers_get_their_lines_by_operator_and_shape(tmp_path):
    on_vulkan().save(str(tmp_path / "m.pte"))
    on_vulkan().get_etrecord().save(str(tmp_path / "m.etrecord"))
    sizes = {name: sum(each.nbytes for each in module.parameters()) for name, module in Branches().named_children()}
    for source in (tmp_path, on_vulkan()):
        rows = report("layers", source)
        weighted = {row.module: (row.source, row.weight_bytes) for row in rows if row.weight_bytes}
        assert weighted == {name: (line(name), size) for name, size in sizes.items()}
        assert [row.source for row in rows if row.operator == "sigmoid"] == [line("gate")]


def vulkan_dump(*node_ids):
    """The first call of a run, with a shader of 100 ns for each of these nodes."""
    labels = (
        json.dumps({"operator": {"delegate_node_id": node_id}, "kernel_name": "shader", "dispatch_id": number})
        for number, node_id in enumerate(node_ids)
    )
    shaders = [
        builders.backend_event(label, 10**12 + 200 * number, 10**12 + 200 * number + 100)
        for number, label in enumerate(labels)
    ]
    return builders.dump([*shaders, builders.event("DELEGATE_CALL", 1000, 2000, step=0)])


def test_a_vulkan_layer_has_the_time_of_its_shaders():
    rows = report("slowest", on_vulkan(), vulkan_dump(0, 0))
    assert pick(rows, "layer", "total_time") == [(None, 800), (0, 200)]
    with pytest.raises(et_perfetto.InputError, match="more layers than the program has"):
        report("slowest", on_vulkan(), vulkan_dump(0, 99))


@needs_corpus
@pytest.mark.parametrize("dump", sorted((CORPUS / "xnnpack").glob("*.etdump")), ids=lambda path: path.stem)
def test_the_corpus_events_match_in_the_measured_order(dump):
    truth = json.loads(dump.with_suffix(".ram.json").read_text())["xnnpack_events"]
    run_methods = "decode,prefill" if "two_methods" in dump.name else None
    with et_perfetto.load(dump, dump.with_suffix(".pte"), run_methods=run_methods) as opened:
        rows = opened.query(
            "SELECT e.name, l.inserted FROM et_backend_events e JOIN et_layers l USING (instruction_id, layer) "
            "GROUP BY instruction_id, layer"
        )
    is_inserted = [
        event["debug_handle"] == 65535 and event["name"].startswith(("Transpose", "Static Reshape")) for event in truth
    ]
    assert sorted(pick(rows, "name", "inserted")) == sorted(zip(pick(truth, "name"), is_inserted, strict=True))


def test_diff_has_layers_beside_their_whole_call_and_weights_by_module(files, tmp_path):
    quantized = dump_times.record_run(lowered(Branches(), IMAGE, "static"), [("forward", IMAGE)] * 2, tmp_path)
    rows = {(row.section, row.item): row for row in et_perfetto.diff(files, quantized)}
    assert rows["layer time", "convolution"].old < rows["operator time", "delegate:XnnpackBackend"].old
    assert rows["module weights", "wide"].old == sum(each.nbytes for each in Branches().wide.parameters())
    assert rows["module weights", "wide"].percent < -60
