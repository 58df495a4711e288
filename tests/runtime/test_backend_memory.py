"""What the backends other than XNNPACK say of their delegates' memory."""

import json
import random
import struct

import pytest
import torch
from support import CORPUS, needs_corpus

from et_perfetto.backends.core_ml import CoreMl
from et_perfetto.backends.ethos_u.backend import EthosU
from et_perfetto.backends.vulkan.backend import Vulkan
from et_perfetto.errors import FormatError
from et_perfetto.model.assumptions import Assumptions, Target
from et_perfetto.model.delegate_memory import NOTHING, Basis
from et_perfetto.model.program import CompileSpec, Delegate
from et_perfetto.sources.executorch import pte

U55, U65, U85 = range(3)
CONVOLUTION, DMA_START = 2, 16
# As Vela numbers them. Those from 0x4000 have a payload.
REGISTERS = {
    **{"width": 0x111, "height": 0x112, "depth": 0x113, "precision": 0x114, "region": 0x11F},
    **{"width0": 0x11A, "height0": 0x11B, "height1": 0x11C},
    **{"base0": 0x4010, "base1": 0x4011, "base2": 0x4012, "base3": 0x4013},
    **{"stride_x": 0x4014, "stride_y": 0x4015, "stride_c": 0x4016},
    **{"src_region": 0x130, "dst_region": 0x131, "size0": 0x132, "size1": 0x133, "dst": 0x4031, "length": 0x4032},
    **{"skip0": 0x4033, "skip1": 0x4034, "dst_stride0": 0x4035, "dst_stride1": 0x4036, "idx_max": 0x4038},
}
INT16, BRICKED, CHAINED, AS_CHW = 1 << 1, 1 << 6, 2 << 14, 6 << 11
INTERNAL, IN_2D, IN_3D, INDEXED = 1 << 8, 1 << 9, 2 << 9, 1 << 11


def predict(backend, blob, flags=None, target=Target.CORTEX_M, **assumed):
    specs = (CompileSpec("compile_flags", flags.encode()),) if flags else ()
    delegate = Delegate(backend.delegate_names[0], compile_specs=specs)
    return backend.predict_memory(delegate, memoryview(blob), Assumptions(target, **assumed))


def operation(code, **registers):
    commands = b""
    for name, value in registers.items():
        if REGISTERS[name] & 0x4000:
            commands += struct.pack("<HHI", REGISTERS[name], value >> 32 & 0xFF, value & 0xFFFFFFFF)
        else:
            commands += struct.pack("<HH", REGISTERS[name], value)
    return commands + struct.pack("<HH", code, 0)


def output(**changes):
    """4 rows of 5 pixels of 32 channels, which take 640 bytes from 1,600 on."""
    shape = {"height": 3, "width": 4, "depth": 31, "height0": 3, "height1": 3, "width0": 4}
    place = {"region": 2, "precision": 0, "base0": 1600, "stride_x": 32, "stride_y": 160}
    return operation(CONVOLUTION, **shape | place | changes)


def transfer(**changes):
    return operation(DMA_START, **{"dst_region": 2, "dst": 1600, "length": 32, "size0": 4, "size1": 3} | changes)


def cop1(commands, product=U85):
    return (
        b"COP1" + struct.pack("<7I", 0x100001, product << 28 | 8, 0, 5, 5, 5, len(commands) // 4 << 16 | 2) + commands
    )


def cop2(commands, staging):
    metadata = struct.pack("<I4sHHIIIIQ", 36, b"VEUM", 1, 0, 20, U85 << 28 | 8, 0, 1, staging) + b"\xff" * 4
    entry = struct.pack("<II", 1, len(metadata + commands)) + metadata + commands
    return b"COP2" + struct.pack("<HHQ", 1, 0, len(entry)) + entry


def ethos_u_blob(cmd_data, external=(), **blocks):
    blocks = blocks or {"scratch_size": struct.pack("<I", 4096)}
    return b"".join(
        struct.pack("<16sIB11x", name.encode(), len(data), name in external) + data + bytes(-len(data) % 16)
        for name, data in {"vela_bin_stream": b"", "cmd_data": cmd_data, **blocks, "vela_end_stream": b""}.items()
    )


FAST_SCRATCH = {
    "another region": (U55, output(region=1) + transfer(dst_region=1), 0),
    "an output": (U65, output(), 2240),
    "registers keep their values": (U65, output() + operation(CONVOLUTION, base0=3200) + output(), 3840),
    "rounded up": (U65, output(depth=16), 2240),
    "bricks": (U85, output(precision=BRICKED | INT16, depth=16, stride_c=160, stride_y=320), 1600 + 4 * 320),
    "a rolling buffer": (U65, output(height0=0, base2=0), 1600 + 160),
    "the tile below": (U65, output(height0=0, base2=3200), 3200 + 3 * 160),
    "the tile beside": (U65, output(width0=1, base1=3200), 3200 + 3 * 160 + 3 * 32),
    "the fourth tile": (U85, output(width0=1, height1=1, base3=3200), 3200 + 160 + 3 * 32),
    "stale tiles": (U85, output(base1=9600, base2=9600, base3=9600), 2240),
    "reversed rows": (U65, output(stride_y=-160), 1600 + 160),
    "transposed": (U85, output(precision=AS_CHW, height0=31, width0=3, stride_x=5, stride_y=20), 2240),
    "chained": (U85, output(precision=CHAINED), 0),
    "those bits round on a U65": (U65, output(precision=CHAINED), 2240),
    "a transfer": (U85, transfer(), 1632),
    "to the lookup table": (U65, transfer(dst_region=2 | INTERNAL), 0),
    "rows on a U65": (U65, transfer(dst_region=2 | IN_2D, skip0=32), 1632 + 3 * 64),
    "planes on a U65": (U65, transfer(dst_region=2 | IN_3D, skip0=32, skip1=384), 1632 + 3 * 64 + 2 * 512),
    "planes on a U85": (U85, transfer(src_region=IN_3D, dst_stride0=64, dst_stride1=512), 1632 + 3 * 64 + 2 * 512),
    "a scatter": (U85, transfer(dst_region=2 | INDEXED, dst_stride0=32, idx_max=9), 1600 + 10 * 32),
}


@pytest.mark.parametrize(("product", "commands", "size"), FAST_SCRATCH.values(), ids=FAST_SCRATCH)
def test_fast_scratch(product, commands, size):
    memory = predict(EthosU(), ethos_u_blob(cop1(commands, product)))
    assert memory.fast_scratch[:2] == (size, Basis.MODELLED if size else Basis.EXACT)
    assert memory.temp == (4096, Basis.EXACT, None)


@pytest.mark.parametrize(("region", "size"), [(2, 3000), (1, 0)])
def test_cop2_states_the_fast_scratch_if_there_is_one(region, size):
    assert predict(EthosU(), ethos_u_blob(cop2(output(region=region), 3000))).fast_scratch == (size, Basis.EXACT, None)


@pytest.mark.parametrize(
    "blob",
    [
        ethos_u_blob(b"COP3"),
        ethos_u_blob(cop1(output())[:-8]),
        ethos_u_blob(cop1(output(), product=3)),
        ethos_u_blob(cop1(operation(9))),
        ethos_u_blob(b"k" * 64, external=["cmd_data"]),
    ],
    ids=["format", "cut short", "NPU", "operation", "in a .ptd"],
)
def test_unread_commands_leave_fast_scratch_unknown_unless_the_mode_has_none(blob):
    memory = predict(EthosU(), blob, "--memory-mode=Dedicated_Sram")
    assert memory.fast_scratch[:2] == (None, Basis.UNKNOWN) and memory.temp.size == 4096
    assert predict(EthosU(), blob, "--memory-mode=Shared_Sram").fast_scratch == NOTHING


def test_what_ethos_u_was_built_for():
    assert predict(EthosU(), ethos_u_blob(cop1(b"", U65))).built_for == "ethos-u65-256"
    flags = "--accelerator-config=ethos-u55-128 --memory-mode=Sram_Only --memory-mode=Shared_Sram"
    assert predict(EthosU(), ethos_u_blob(b""), flags).built_for == "ethos-u55-128, Shared_Sram"


def test_scratch_inside_an_older_blob():
    memory = predict(EthosU(), ethos_u_blob(cop1(b""), scratch_data=bytes(64)))
    assert (memory.temp, memory.keeps_blob, memory.writes_blob) == (NOTHING, True, True)


def test_blocks_in_a_ptd():
    blob = ethos_u_blob(cop1(b""), ["weight_data", "scratch_size"], weight_data=b"w" * 64, scratch_size=b"s" * 64)
    memory = predict(EthosU(), blob)
    assert memory.named_weights == [("w" * 64, None, True), ("s" * 64, None, True)]
    assert memory.temp.basis == Basis.UNKNOWN
    assert EthosU().describe_delegate(Delegate("EthosUBackend"), memoryview(blob)).scratch_bytes is None


@pytest.mark.parametrize(("release", "in_pool", "on_heap"), [((1, 1), 4, 0), ((1, 4), 0, 8), ((1, 5), 0, 36)])
def test_where_ethos_u_keeps_its_handle(release, in_pool, on_heap):
    memory = predict(EthosU(), ethos_u_blob(cop1(b"")), executorch=release)
    assert (memory.method_allocator.size, memory.overhead.size) == (in_pool, on_heap)


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Conv2d(3, 6, 3, padding=1)
        self.register_buffer("scale", torch.rand(1, 6, 10, 10))

    def forward(self, x):
        return self.convolution(x) * self.scale


def blobs_of(data):
    program = pte.read(bytes(data), debug_info=False)
    delegates = [each.delegate for each in program.methods[0].instructions if each.delegate]
    return [(delegate, program.bytes_at(delegate.blob)) for delegate in delegates]


@pytest.fixture(scope="module")
def vulkan_blob():
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.exir import to_edge_transform_and_lower

    exported = torch.export.export(Scaled().eval(), (torch.ones(1, 3, 10, 10),))
    [(_, blob)] = blobs_of(
        to_edge_transform_and_lower(exported, partitioner=[VulkanPartitioner()]).to_executorch().buffer
    )
    return bytes(blob)


def test_vulkan_counts_its_tensors_and_each_weight_once(vulkan_blob):
    memory = predict(Vulkan(), vulkan_blob, target=Target.ARM64)
    weights = [6 * 4, 6 * 3 * 9 * 4, 6 * 100 * 4]
    assert memory.packed[:2] == (sum(weights), Basis.AT_LEAST)
    assert sorted((each.size, each.kept) for each in memory.named_weights) == [(size, False) for size in weights]
    # Channels are padded to fours. The result takes the input's place, and both pass through the host's buffers.
    assert memory.workspace[:2] == ((8 + 8 + 3 + 6) * 100 * 4, Basis.AT_LEAST)
    assert memory.overhead.basis == memory.method_allocator.basis == Basis.UNKNOWN and not memory.keeps_blob


CORE_ML_REFERENCE = b"CMJR" + json.dumps({"key": "coreml_0", "functionName": "decode"}).encode()


def test_core_ml_has_its_model_in_its_blob_or_in_named_data():
    inline, referring = predict(CoreMl(), bytes(500)), predict(CoreMl(), CORE_ML_REFERENCE)
    assert inline.packed[:2] == (500, Basis.AT_LEAST)
    assert referring.named_weights == [("coreml_0", None, False)] and referring.packed.size is None
    assert inline.workspace.basis == referring.workspace.basis == Basis.UNKNOWN


@pytest.mark.parametrize(
    ("backend", "blob"),
    [
        (EthosU(), b""),
        (Vulkan(), b""),
        (CoreMl(), b"CMJR[]"),
        (CoreMl(), b"CMJR\xff"),
        (CoreMl(), b"CMJR" + b"[" * 9999),
    ],
    ids=range(5),
)
def test_a_blob_that_says_nothing_is_refused(backend, blob):
    with pytest.raises(FormatError):
        predict(backend, blob)


def test_damage_raises_nothing_but_a_format_error(vulkan_blob):
    commands = b"".join(commands for _, commands, _ in FAST_SCRATCH.values())[:300]
    streams = (cop1(commands), cop2(commands, 9000))
    whole = [
        *((EthosU(), ethos_u_blob(each)) for each in streams),
        (Vulkan(), vulkan_blob),
        (CoreMl(), CORE_ML_REFERENCE),
    ]
    rng = random.Random(0)
    for backend, blob in whole * 400:
        damaged = bytearray(blob)
        for _ in range(rng.randint(1, 6)):
            damaged[rng.randrange(len(blob))] = rng.choice([0, 255, rng.randrange(256)])
        try:
            memory = predict(backend, damaged[: rng.choice([None, None, rng.randrange(len(blob))])])
        except FormatError:
            continue
        figures = (memory.workspace, memory.packed, memory.temp, memory.fast_scratch)
        assert all(0 <= (figure.size or 0) <= 1 << 50 for figure in figures)


def predict_all(backend, path):
    blobs = blobs_of((CORPUS / path).read_bytes())
    return [backend.predict_memory(delegate, blob, Assumptions(Target.CORTEX_M)) for delegate, blob in blobs]


@needs_corpus
@pytest.mark.parametrize(
    "name", ["kws_u55_shared", "kws_u55_whole", "kws_u55_external", "kws_u85_dedicated", "vww_u85_dedicated"]
)
def test_ethos_u_equals_vela_and_the_runtime(name):
    truth = json.loads((CORPUS / f"mcu/{name}.truth.json").read_text())
    memories = predict_all(EthosU(), f"mcu/{name}.pte")
    for memory, vela, delegate in zip(memories, truth["vela"], truth["delegates"], strict=True):
        assert memory.temp.size == vela["raw"]["scratch_size"]
        assert memory.fast_scratch.size == vela["raw"]["scratch_fast_size"]
        assert memory.built_for == f"{delegate['compile_specs']['target']}, {vela['summary']['memory_mode']}"
    assert sum(memory.overhead.size for memory in memories) == truth["cortex_m55"]["backend_heap_bytes"]
    keys = [each.key.encode() for memory in memories for each in memory.named_weights]
    assert len(keys) == (2 if "external" in name else 0)
    assert all(key in (CORPUS / f"mcu/{name}.ptd").read_bytes() for key in keys)


@needs_corpus
def test_other_real_blobs():
    [embedded] = predict_all(EthosU(), "faults/advice/ethos_embedded_scratch.pte")
    assert embedded.writes_blob and embedded.temp == embedded.fast_scratch == NOTHING
    [vulkan], [core_ml] = predict_all(Vulkan(), "mcu/kws_vulkan.pte"), predict_all(CoreMl(), "mcu/kws_coreml.pte")
    assert vulkan.packed.size >= sum(each.size for each in vulkan.named_weights) > 80_000
    assert core_ml.packed.size == 46_552
