"""Runs a program on given inputs with the probe: in a process of its own, and as any CPU that can be had here."""

import io
import os
import platform
import struct
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import ram_probe

from et_perfetto.model.assumptions import Target

_WITHOUT_SME = ram_probe.EMULATED_CPUS[Target.ARM64_I8MM]
# The core that XNNPACK is told of, and QEMU's CPU with its features. Each has other kernels for products.
_ARM_CORES = {
    "cortex-a53": "cortex-a53",
    "cortex-a55": "cortex-a55",
    "cortex-a73": "cortex-a72",
    "cortex-a76": "cortex-a76",
    "cortex-a710": "cortex-a710",
    "cortex-x3": _WITHOUT_SME,
    "cortex-x4": _WITHOUT_SME,
}


class Output(NamedTuple):
    shape: tuple[int, ...]
    data: bytes
    is_float32: bool

    def with_one_nan(self) -> "Output":
        return self._replace(data=with_one_nan(np.frombuffer(self.data, np.float32))) if self.is_float32 else self


def with_one_nan(array: np.ndarray) -> bytes:
    """Its bytes. Which NaN an operation gives depends on the order of its operands, so all count as one."""
    return (np.where(np.isnan(array), np.float32("nan"), array) if array.dtype == np.float32 else array).tobytes()


def native_cpus() -> list[str]:
    """This CPU as it is, and as the lesser ones whose kernels it can run."""
    if platform.machine() != "x86_64" or ram_probe.host_target() is None:
        return ["host"]
    return ["host", "avx2", "zen", *["avx512"] * (Target.X86_AVX512 in ram_probe.other_targets())]


def emulated_cpus() -> list[str]:
    """None unless EXECUTORCH_AARCH64 is set, as ram_probe.py describes."""
    return [*_ARM_CORES, "sme2"] if os.environ.get("EXECUTORCH_AARCH64") else []


def command_for(cpu: str) -> tuple[str | Path, ...]:
    if cpu in _ARM_CORES:
        return "env", f"PROBE_CORE={cpu}", *ram_probe.emulated_probe(_ARM_CORES[cpu])
    if cpu in ("avx512", "sme2"):
        return ram_probe.probe_for(Target.X86_AVX512 if cpu == "avx512" else Target.ARM64_SME2)
    return "env", f"PROBE_CORE={'' if cpu == 'avx2' else cpu}", ram_probe.host_probe()


def run(
    program: bytes,
    calls: Iterable[tuple[str, Sequence[np.ndarray]]],
    cpu: str = "host",
    threads: int = 1,
    weight_cache: bool = False,
    loader: str = "file",
) -> list[Output]:
    """The tensor outputs of all calls, which are (method, inputs). Raises RuntimeError if the runtime stops."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in ("pte", "calls", "out")}
        paths["pte"].write_bytes(program)
        with paths["calls"].open("wb") as stream:
            for method, inputs in calls:
                stream.write(f"{method}\n".encode())
                for array in inputs:
                    stream.write(struct.pack(f"<{array.ndim + 2}q", array.ndim, *array.shape, array.nbytes))
                    # In the order of its memory, for channels-last.
                    stream.write(array.ravel(order="K").tobytes())
        options = paths | {"threads": threads, "weight_cache": int(weight_cache), "loader": loader, "temp": "malloc"}
        ram_probe.run_command([*command_for(cpu), *(f"{name}={value}" for name, value in options.items())])
        return _read_outputs(io.BytesIO(paths["out"].read_bytes()))


def _read_outputs(stream: io.BytesIO) -> list[Output]:
    outputs = []
    while start := stream.read(16):
        is_float32, rank = struct.unpack("<2q", start)
        *shape, size = struct.unpack(f"<{rank + 1}q", stream.read(8 * rank + 8))
        outputs.append(Output(tuple(shape), stream.read(size), bool(is_float32)))
    return outputs
