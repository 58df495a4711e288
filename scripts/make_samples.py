"""Writes tests/samples: small inputs for the fuzzer, and what this version stores, with its reports.

Run it before a release. It adds the outputs that are missing, since those of a released version must
never be written again. With --inputs, it first writes the inputs anew.
"""

import gzip
import json
import pickle
import re
import sys
import tempfile
import zipfile
from pathlib import Path

import et_perfetto
from et_perfetto.trace.schema import FORMAT_VERSION, WRITER_VERSION

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "tests" / "samples"
INPUTS = SAMPLES / "inputs"
MARKED = SAMPLES / f"v{FORMAT_VERSION}-{WRITER_VERSION}"
DECODER = ROOT / "examples" / "decoder" / "decoder.pte"
sys.path[:0] = [str(ROOT / "tests" / "helpers"), str(ROOT / "examples")]


def write_inputs(scratch):
    import builders
    import exports
    import kineto_events
    import snapshots

    INPUTS.mkdir(parents=True, exist_ok=True)
    for name in ("cond_twice", "lists", "carry"):
        exports.export(name).save(str(INPUTS / f"{name}.pte"))
    sigmoid = exports.torch.export.export(exports.torch.nn.Sigmoid(), (exports.torch.ones(2),))
    exports.lower(sigmoid, xnnpack=True).save(str(INPUTS / "xnnpack.pte"))
    pte, dump, _ = exports.record_run(exports.manager("loop"), [("forward", exports.case("loop")[1])], scratch)
    for path in (pte, dump):
        (INPUTS / f"loop{path.suffix}").write_bytes(path.read_bytes())
    mlp = exports.export("mlp", record=True, external_constants=True)
    mlp.save(str(INPUTS / "mlp.pte"))
    mlp.get_etrecord().save(str(scratch / "record"))
    with zipfile.ZipFile(scratch / "record") as record:
        members = [
            record.read(name) for name in ("debug_handle_map", "delegate_map", "edge_dialect_exported_program/forward")
        ]
    (INPUTS / "mlp.record.jsonl").write_bytes(re.sub(rb'File \\"[^"]*/', b'File \\\\"', b"\n".join(members)))
    small = exports.lower(
        exports.torch.export.export(exports.torch.nn.Linear(2, 2), (exports.torch.ones(2),)), external_constants=True
    )
    small.write_tensor_data_to_file(scratch)
    (INPUTS / "linear.ptd").write_bytes(next(scratch.glob("*.ptd")).read_bytes())
    delegated = builders.plan(
        [builders.tensor(0, 16), builders.tensor(16, 16)], [("delegate:EthosUBackend", 0, 1)], arenas=[32]
    )
    (INPUTS / "npu.pte").write_bytes(builders.program(delegated, blob=builders.ethos_u_blob(144)))
    children = [
        builders.backend_event(*event) for event in (("cycles", 0, 9000), (7, 2**32 - 6, 10), ("conv", 1100, 1400))
    ]
    (INPUTS / "clocks.etdp").write_bytes(
        builders.dump(
            builders.delegated(*children, builders.allocation(1, 64), start=1000, end=2000), allocators=["temp"]
        )
    )
    events = [
        kineto_events.op("aten::mm", 10.5, 5),
        kineto_events.memory(11, 100, Addr=16, **{"Total Allocated": 300}),
        kineto_events.memory(12, -100, Addr=16),
    ]
    (INPUTS / "kineto.json").write_bytes(kineto_events.saved(*events))
    (INPUTS / "gpu.json").write_bytes(kineto_events.training_step())
    (INPUTS / "timeline.json").write_text("[[-1, 1, 64, 0], [1000, 2, 32, 4], [2000, 4, -32, 4]]")
    (INPUTS / "snapshot.txt").write_text(json.dumps(snapshots.SNAPSHOT))
    (INPUTS / "snapshot_forms.txt").write_text(json.dumps(snapshots.RARE_FORMS))
    et_perfetto.generate_memory_trace(INPUTS / "npu.pte", INPUTS / "memory.json")


def write_marked():
    """What `optimize` and `run` write, with their marks."""
    import exporting
    import exports
    from torch import nn, ones

    if MARKED.exists():
        return
    MARKED.mkdir()
    stage = nn.Sequential(nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 4, 3, 2, 1)).eval()
    exported = exporting.shorten_paths(exports.torch.export.export(stage, (ones(1, 3, 96, 96),)))
    manager = exports.lower(exported, xnnpack=True, record=True)
    with tempfile.TemporaryDirectory() as folder:
        manager.save(f"{folder}/model.pte")
        manager.get_etrecord().save(f"{folder}/model.etrecord")
        exporting.compress(f"{folder}/model.etrecord")
        et_perfetto.optimize(folder, output=MARKED / "split.pte", split=True)
    et_perfetto.run(MARKED / "split.pte", output=MARKED / "split.etdp", count=3)
    et_perfetto.run(DECODER, output=MARKED / "generation.etdp", prompt=2, decode=2)


def write_traces(scratch):
    import torch
    import training

    profile = training.train(model=(torch.nn.Linear(4, 4), torch.ones(2, 4)), **training.ALL_FLAGS)
    traces = {
        "timed": ([ROOT / "examples"], {"arena_names": {1: "SRAM"}}),
        "conflict": ([INPUTS / "cond_twice.pte"], {}),
        "delegate": ([INPUTS / "npu.pte", INPUTS / "clocks.etdp"], {}),
        "ram": ([ROOT / "examples" / "xnnpack" / "classifier.pte"], {"assume": {"weight_cache": "on"}}),
        "layers": ([ROOT / "examples" / "xnnpack"], {}),
        "firmware": ([INPUTS / "npu.pte"], {}),
        "failed": ([SAMPLES / "firmware" / name for name in ("nodelegate_audio.pte", "zephyr_input.log")], {}),
        "system": (
            [SAMPLES / "system" / f"classifier.{end}" for end in ("pte", "etdump", "sections.perfetto-trace")],
            {},
        ),
        "split": (sorted(MARKED.glob("split.*")), {}),
        "generation": ([DECODER, MARKED / "generation.etdp"], {}),
        "profile": ([profile], {"debug_info": False}),
        "gpu": ([INPUTS / "gpu.json"], {}),
        "snapshot": ([pickle.dumps(json.loads((INPUTS / "snapshot.txt").read_text()))], {}),
    }
    for name, (inputs, options) in traces.items():
        # A sample that exists stands for a release, and is never written again.
        if (SAMPLES / f"v{FORMAT_VERSION}-{WRITER_VERSION}-{name}.pftrace.gz").exists():
            continue
        path = et_perfetto.convert(*inputs, output=scratch / name, **options)
        with et_perfetto.load(path) as trace:
            # Findings are advice, whose wording and thresholds may change.
            reports = {
                each.name: list(map(dict, trace.report(each.name)))
                for each in et_perfetto.reports()
                if each.name != "findings"
            }
        recorded = json.dumps({report: rows for report, rows in reports.items() if rows}).encode()
        for suffix, data in (("pftrace", path.read_bytes()), ("json", recorded)):
            with (SAMPLES / f"v{FORMAT_VERSION}-{WRITER_VERSION}-{name}.{suffix}.gz").open("xb") as file:
                file.write(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if "--inputs" in sys.argv[1:]:
            write_inputs(Path(folder))
        write_marked()
        write_traces(Path(folder))
