"""What counts of a blob that is known only in part, and of the backends whose working is closed."""

import dataclasses
import json
import struct

import builders
import exports
import pytest
import torch
import wheels
from executorch.exir import schema
from executorch.exir._serialize import _program
from executorch.exir._serialize._named_data_store import NamedDataStore
from random_xnnpack_graphs import RandomGraph
from support import CORPUS, needs_corpus, pick, report
from torch import nn

import et_perfetto
from et_perfetto.backends.graph_blob import root
from et_perfetto.backends.xnnpack import slots
from et_perfetto.backends.xnnpack.backend import Xnnpack
from et_perfetto.model.assumptions import Assumptions, Target
from et_perfetto.model.delegate_memory import Basis
from et_perfetto.model.program import Delegate
from et_perfetto.sources.executorch import pte


def ram(*inputs, **options):
    with et_perfetto.load(*inputs, **options) as trace:
        return trace.overview().ram


def part(amounts, name):
    return next(each for each in amounts.parts if each.part == name)


def with_unknown_nodes(blob, positions):
    blob = bytearray(blob)
    graph = root(memoryview(blob), b"XH00", (b"XN01",))
    _, places = graph.all_children(slots.XNNGraph.XNODES)._locate(slots.XNode.XNODE_UNION_TYPE)
    for position in positions:
        graph.buffer.data[places[position % len(places)]] = 200
    return bytes(blob)


def predict(blob):
    return Xnnpack().predict_memory(Delegate("XnnpackBackend"), memoryview(blob), Assumptions(Target.ARM64))


@pytest.fixture(scope="module")
def perceptron():
    model = nn.Sequential(
        nn.Linear(16, 512), nn.GELU(), nn.Sigmoid(), nn.Linear(512, 256), nn.Tanh(), nn.Linear(256, 8)
    )
    return exports.lower(torch.export.export(model.eval(), (torch.ones(32, 16),)), xnnpack=True).buffer


def changed(program, positions):
    read = pte.read(program, debug_info=False)
    [blob] = [bytes(read.bytes_at(each.delegate.blob)) for each in read.methods[0].instructions]
    return program.replace(blob, with_unknown_nodes(blob, positions))


@pytest.mark.parametrize(("positions", "layers"), [([1], 6), ([1, 4], 6), ([1, 2], 5)])
def test_around_unknown_activations_all_of_a_delegate_still_counts(perceptron, positions, layers):
    known, unknown = ram(perceptron), ram(changed(perceptron, positions))

    for name in ("delegate_workspace", "packed_weights"):
        assert part(unknown, name).size_bytes == part(known, name).size_bytes
        assert part(unknown, name).basis == "at least" and "node type 200" in part(unknown, name).cause
    operators = pick(report("layers", changed(perceptron, positions)), "operator")
    assert (len(operators), operators.count("fully_connected"), operators[1]) == (layers, 3, "unknown")


def test_a_dump_s_events_find_an_unknown_layer(perceptron, tmp_path):
    exports.record_dump(perceptron, [("forward", [torch.ones(32, 16)])], tmp_path / "run.etdp")
    for positions, timed in [([1], [0, 1, 2, 3, 4, 5]), ([1, 2], [0, 2, 3, 4])]:
        rows = report("layer_time", changed(perceptron, positions), tmp_path / "run.etdp")
        assert sorted(row.layer for row in rows if row.layer is not None) == timed


@pytest.mark.parametrize("seed", range(12))
def test_any_unknown_node_leaves_lower_bounds(seed):
    blob = RandomGraph(seed).blob()
    for position in range(0, 24, 3):
        memory = predict(with_unknown_nodes(blob, [position, position + seed]))
        assert min(memory.workspace.basis, memory.packed.basis, memory.overhead.basis) >= Basis.AT_LEAST
        assert memory.layers and memory.workspace_tensors


def test_a_tanh_gelu_is_a_layer_from_the_release_that_delegates_it():
    def perceptron(approximate):
        model = nn.Sequential(nn.Linear(16, 512), nn.GELU(approximate), nn.Linear(512, 8)).eval()
        return exports.lower(torch.export.export(model, (torch.ones(32, 16),)), xnnpack=True).buffer

    has_node = "XNNApproxGelu" in wheels.schema("backends/xnnpack/serialization/schema.fbs")["XNodeUnion"]
    exact, approximate = perceptron("none"), perceptron("tanh")
    assert "gelu" in pick(report("layers", approximate), "operator") or not has_node
    assert part(ram(approximate), "delegate_workspace") == part(ram(exact), "delegate_workspace") or not has_node


def calling(backend, blobs, named=None, tensors=None, specs=()):
    """A program with a method for each blob, which passes the first tensor to its delegate and gets the second."""
    tensors = tensors or [builders.tensor(0, 16), builders.tensor(16, 16)]
    call = [(f"delegate:{backend}", 0, 1)]
    plans = [builders.plan(tensors, call, arenas=[4096], outputs=[1], name=name) for name in blobs]
    for index, plan in enumerate(plans):
        plan.delegates[0].processed.index = index
        plan.delegates[0].compile_specs = list(specs)
    store = NamedDataStore()
    for number, (key, size) in enumerate((named or {}).items()):
        store.add_named_data(key, size if isinstance(size, bytes) else bytes([number + 1]) * size)
    data = [schema.BackendDelegateInlineData(each) for each in blobs.values()]
    program = schema.Program(0, plans, [], data, [], schema.SubsegmentOffsets(0, []))
    file = _program.PTEFile(program, named_data=store.get_named_data_store_output())
    return bytes(_program.serialize_pte_binary(file, extract_delegate_segments=True))


def ethos_u(**blocks):
    extra = b"".join(struct.pack("<16sI12x16s", name.encode(), 4, data) for name, data in blocks.items())
    flags = [schema.CompileSpec("compile_flags", b"--memory-mode=Shared_Sram")]
    return calling("EthosUBackend", {"forward": builders.ethos_u_blob(1000) + extra}, specs=flags)


def test_ethos_u_s_persistent_state_counts():
    stateful = ram(ethos_u(persistent_size=struct.pack("<I", 5000), persistent_init=b"init"))
    assert stateful.total_bytes == ram(ethos_u()).total_bytes + 5000 and not stateful.is_lower_bound


def test_an_unknown_block_of_ethos_u_makes_a_lower_bound():
    newer = ram(ethos_u(later_size=struct.pack("<I", 5000)))
    assert newer.total_bytes == ram(ethos_u()).total_bytes
    assert newer.is_lower_bound and "later_size" in newer.cause


def test_named_weights_of_an_unknown_backend_count_once_for_the_methods_that_name_them():
    blobs = {"prefill": b"one shared.weight first.bias", "decode": b"two shared.weight"}
    program = calling("NewBackend", blobs, {"shared.weight": 9000, "first.bias": 500, "decode_blob": 70, "other": 3})

    packed = part(ram(program), "packed_weights")

    assert (packed.size_bytes, packed.basis) == (9000 + 500 + 70 + sum(map(len, blobs.values())), "at least")
    assert pick(report("delegates", program), "method", "packed_bytes") == [
        ("prefill", 9500 + len(blobs["prefill"])),
        ("decode", 9070 + len(blobs["decode"])),
    ]
    assert ram(program, app="cpp").peak_bytes < 2 * 9000 + ram(calling("NewBackend", blobs), app="cpp").peak_bytes


def test_all_named_data_is_the_only_unknown_backend_s():
    assert part(ram(calling("NewBackend", {"forward": b"blob"}, {"a1": 900, "b2": 50})), "packed_weights")[1] == 954


def neutron(version, words, flags=(0, 0)):
    microcode = {0: 0x64434D6E, 7: 4000, **words}
    header = bytes([1, 1, 1, *flags, 0, 0, version]).ljust(16, b"\0")
    return header + struct.pack("<16I", *(microcode.get(index, 1) for index in range(16))) + bytes(4000)


@pytest.mark.parametrize(
    ("blob", "channels", "order", "scratch"),
    [
        # Five addresses come first, and each buffer starts at a multiple of 16.
        (neutron(0, {9: 3008, 10: 0}), 4, [0, 1, 2, 3], 32 + 3008),
        (neutron(1, {9: 3008, 10: 1 << 31 | 160, 11: 64, 12: 1024}), 4, [0, 1, 2, 3], 32 + 3008 + 160 + 64 + 1024),
        (neutron(0, {9: 3008, 10: 0}, (1, 1)), 4, [0, 1, 2, 3], 32 + 3008 + 2 * 256),
        (neutron(0, {9: 3008, 10: 0}, (0, 1)), 4, [0, 1, 2, 3], 32 + 3008 + 256),
        (neutron(0, {9: 3008, 10: 0}, (1, 1)), 4, [0, 2, 3, 1], 32 + 3008),
        (neutron(0, {9: 3008, 10: 0}, (1, 1)), 1, [0, 1, 2, 3], 32 + 3008),
        (neutron(2, {9: 3008}), 4, [0, 1, 2, 3], None),
        (b"\x01\x01\x01", 4, [0, 1, 2, 3], None),
    ],
    ids=["scratch", "all buffers", "copies", "one copy", "channels last", "one channel", "newer", "cut short"],
)
def test_what_a_neutron_call_takes_from_the_temp_allocator(blob, channels, order, scratch):
    tensors = [dataclasses.replace(builders.tensor(at, [1, channels, 8, 8]), dim_order=order) for at in (0, 256)]
    program = calling("NeutronBackend", {"forward": blob}, tensors=tensors)

    with et_perfetto.load(program) as trace:
        summary = trace.overview()
        assert pick(trace.report("delegates"), "temp_bytes") == [scratch]
    assert "cortex-m" in summary.assumptions and summary.ram.is_lower_bound
    assert scratch is None or part(summary.ram, "temp_allocator").size_bytes == scratch


def core_ml_model(**files):
    nodes, start = [], 0
    for name, size in files.items():
        nodes.append({"children": {}, "dataRegion": {"offset": start, "size": size}, "name": name.replace("_", ".")})
        start += size
    return b"}" * start + json.dumps({"nodes": nodes}).encode()[::-1]


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (core_ml_model(weight_bin=5000, model_mlmodel=700, debug_json=3000), 5000),
        (core_ml_model(model_mlmodel=700, debug_json=3000), 700),
        (bytes(900), 900),
    ],
    ids=["program", "neural network", "no index"],
)
def test_of_a_core_ml_model_only_the_weights_count(model, weights):
    references = {name: b"CMJR" + json.dumps({"key": "model", "functionName": name}).encode() for name in ("a", "b")}
    for program in (
        calling("CoreMLBackend", {"forward": model}),
        calling("CoreMLBackend", references, {"model": model}),
    ):
        assert part(ram(program), "packed_weights")[1:3] == (weights, "at least")


def test_qualcomm_s_options_give_its_chip_and_its_spill_fill_buffer():
    from executorch.backends.qualcomm.serialization import qc_schema as qnn
    from executorch.backends.qualcomm.serialization.qc_schema_serialize import option_to_flatbuffer

    htp = qnn.QnnExecuTorchHtpBackendOptions(max_sf_buf_size=7000)
    backend = qnn.QnnExecuTorchBackendOptions(qnn.QnnExecuTorchBackendType.kHtpBackend, htp)
    chip = qnn.SocInfo(qnn.QcomChipset.SM8650, qnn.HtpInfo(qnn.HtpArch.V75, 8))
    spec = schema.CompileSpec("qnn_compile_spec", option_to_flatbuffer(qnn.QnnExecuTorchOptions(chip, backend)))
    program = calling("QnnBackend", {"prefill": b"first", "decode": b"second"}, specs=[spec])

    assert set(pick(report("delegates", program), "built_for")) == {"SM8650, HTP v75, 8 MB of VTCM"}
    amounts = ram(program)
    assert part(amounts, "delegate_workspace")[1:3] == (7000, "at least")
    assert part(amounts, "packed_weights").size_bytes == len("firstsecond")


@needs_corpus
def test_real_blobs():
    cpu, persistent, gelu = (
        CORPUS / f"open/app/{name}.pte" for name in ("cpu_backend", "ethos_persistent", "tanh_gelu")
    )
    assert 129 * 1024 <= part(ram(cpu), "packed_weights").size_bytes < cpu.stat().st_size
    assert part(ram(persistent), "delegate_overhead").size_bytes >= 65_536
    assert "gelu" in pick(report("layers", gelu), "operator") and not ram(gelu).is_lower_bound
    assert part(ram(CORPUS / "mcu/kws_coreml.pte"), "packed_weights").size_bytes == 46_552
    assert all(
        "of VTCM" in each for each in pick(report("delegates", CORPUS / "public/et_qnn_stories260k.pte"), "built_for")
    )
