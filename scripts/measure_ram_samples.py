"""Measures the programs in tests/samples/ram on the real runtime, on every target that has a wheel.

It needs an x86-64 host with AVX-512 and VNNI, the test extra, Debian's qemu-user, g++-aarch64-linux-gnu and
g++-arm-linux-gnueabihf, and the aarch64 wheel of the installed ExecuTorch. For SME2, the qemu-aarch64 on the path must
be 10.1 or later, like conda-forge's qemu-execve-aarch64.

    pip download executorch==1.6.0 --platform manylinux_2_28_aarch64 --no-deps && unzip -d /tmp/arm executorch-*.whl
    EXECUTORCH_AARCH64=/tmp/arm/executorch python scripts/measure_ram_samples.py

It exports the programs that are missing, so delete one to have it made again. It never asks for a prediction.
"""

import gzip
import importlib.metadata
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests" / "helpers"
sys.path.insert(0, str(TESTS))

import exports  # noqa: E402
import models  # noqa: E402
import ram_probe  # noqa: E402
import ram_samples  # noqa: E402
import torch  # noqa: E402
import xnnpack_layers  # noqa: E402
import xnnpack_models  # noqa: E402
from random_xnnpack_graphs import RandomGraph  # noqa: E402

from et_perfetto.model.assumptions import Target  # noqa: E402

FLOATS = ["fp32", "fp16"]
LAYER_PRECISIONS = {
    "linears": [*FLOATS, "weights as inputs", *xnnpack_layers.QUANTIZER_OPTIONS, "dynamic fp16", "dynamic int4 fp16"],
    "blockwise linears": ["blocks", "blocks fp16"],
    "convolutions": [*FLOATS, "static", "static per tensor", "dynamic", "dynamic fp16"],
    "depthwise convolutions": [*FLOATS, "static"],
    "deconvolutions": [*FLOATS, "static", "dynamic"],
    "pools": [*FLOATS, "static"],
    "matrix products": FLOATS,
    "unweighted layers": ["fp32", "static"],
}
# Their scratch depends on the number of threads.
DYNAMIC_LAYERS = {
    "one row": ["dynamic", "dynamic fp16"],
    "many rows": ["dynamic", "dynamic int4"],
    "many rows of blocks": ["blocks"],
}


def network(build, shape, precision):
    return lambda: xnnpack_models.export_model(build(), (torch.randn(shape),), precision)


def two_methods():
    model = models.Mlp().eval()
    exported = {name: torch.export.export(model, (torch.randn(rows, 64),)) for name, rows in (("one", 1), ("many", 64))}
    return exports.lower(exported, xnnpack=True).buffer


NETWORKS = {
    "cnn fp32": network(models.Cnn, (1, 3, 32, 32), "fp32"),
    "cnn static": network(models.Cnn, (1, 3, 32, 32), "static"),
    "attention fp16": network(partial(xnnpack_models.Attention, 16, 2), (1, 9, 16), "fp16"),
    "attention dynamic": network(partial(xnnpack_models.Attention, 16, 2), (1, 9, 16), "dynamic"),
    "attention blocks": network(partial(xnnpack_models.Attention, 32, 2), (1, 9, 32), "4-bit blocks"),
    "layers used twice": partial(xnnpack_layers.export, "layers used twice", "fp32"),
    "two methods": two_methods,
    **{f"portable {name}": lambda name=name: exports.export(name).buffer for name in ("cnn", "lists", "cond", "loop")},
}


def programs():
    """(name, what makes its bytes, the names of its setups)."""
    for name, make in NETWORKS.items():
        yield name, make, ["plain", "app", "unshared"]
    for table, setups in ((LAYER_PRECISIONS, ["unshared"]), (DYNAMIC_LAYERS, ["plain", "threads"])):
        for name, precisions in table.items():
            for precision in precisions:
                yield f"{name} {precision}", partial(xnnpack_layers.export, name, precision), setups
    for name in xnnpack_layers.RARE_FORMS:
        yield name, partial(xnnpack_layers.rare_form, name), ["buffer"]
    for seed in range(12):
        yield f"random graph {seed}", lambda seed=seed: RandomGraph(seed).program(), ["buffer"]


def measured_rows(commands):
    for title, make, setups in programs():
        name = title.replace(" ", "_")
        print(name, file=sys.stderr)
        if not (stored := ram_samples.program_path(name)).exists():
            torch.manual_seed(0)
            stored.write_bytes(gzip.compress(make(), mtime=0))
        # The runtime keeps the path on its heap, so it is the same everywhere.
        (path := Path("model.pte")).write_bytes(ram_samples.read_program(name))
        for setup in setups:
            for target, command in commands.items():
                if (name, target.value) in ram_samples.NOT_LOADABLE:
                    continue
                real = ram_probe.measure(path, command=command, **ram_samples.SETUPS[setup]._asdict())
                yield ",".join(map(str, (name, setup, target.value, *ram_samples.Figures.of(real))))


def types_on_arm32():
    """No wheel runs on 32-bit Arm, so this is what can be measured there: the types in the wheel's headers."""
    flags = ram_probe.header_flags(ram_probe.installed("executorch"))
    subprocess.run(["arm-linux-gnueabihf-g++", *flags, "-static", TESTS / "runtime_types.cpp", "-otypes"], check=True)
    return subprocess.check_output(["qemu-arm", "types"], text=True).splitlines()


def write_table(path, columns, rows):
    emulator = subprocess.check_output(["qemu-aarch64", "--version"], text=True).split()[2]
    origin = f"# Measured on ExecuTorch {importlib.metadata.version('executorch')}, for Arm under QEMU {emulator}."
    path.write_text("\n".join([origin, ",".join(columns), *rows, ""]))


def main():
    if {Target.X86_AVX2, Target.CORTEX_M, *ram_probe.other_targets()} != set(Target):
        sys.exit(__doc__)
    commands = {Target.X86_AVX2: (), **{each: ram_probe.probe_for(each) for each in ram_probe.other_targets()}}
    ram_samples.FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_table(ram_samples.TYPES_ON_ARM32, ["type", "size", "alignment"], types_on_arm32())
        columns = ["program", "setup", "target", *ram_samples.Figures._fields]
        write_table(ram_samples.FIGURES, columns, measured_rows(commands))


if __name__ == "__main__":
    main()
