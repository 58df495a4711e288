"""Measures the RAM that the real runtime takes, with the C++ program in probe/ linked to the wheel's libraries.

    measured = measure("model.pte", loader="mmap", threads=4)
    measured.xnnpack_packed_bytes, measured.methods["forward"].method_allocator_bytes

It needs Linux with glibc, and a C++17 compiler. Bytes are as requested, without malloc's headers. The probe hides
from XNNPACK what this CPU has beyond `host_target()`, such as AVX-512, so hosts of one target give the same figures.

The Arm targets can be measured under emulation, given g++-aarch64-linux-gnu and qemu-aarch64 10.1 or later:

    pip download executorch==1.6.0 --platform manylinux_2_28_aarch64 --no-deps && unzip -d /tmp/arm executorch-*.whl
    EXECUTORCH_AARCH64=/tmp/arm/executorch pytest tests/runtime/test_xnnpack_costs.py
"""

import fcntl
import functools
import hashlib
import importlib.metadata
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import pytest

from et_perfetto.model.assumptions import Target

SOURCES = Path(__file__).parent / "probe"
LIBRARIES = ["", "_backend_xnnpack", "_threadpool", "_kernels_optimized", "_kernels_quantized"]
# The emulator gives these CPUs' features, but not their names or cache sizes.
EMULATED_CPUS = {
    Target.ARM64: "cortex-a76",
    Target.ARM64_I8MM: "max,sme=off",
    Target.ARM64_SME2: "max,sme-default-vector-length=64",
    Target.ARM64_A53: "cortex-a53",
}
# The probe hides these targets' features unless it is told not to.
AS_NEWEST_TARGET = ("env", "PROBE_NEWEST_TARGET=1")
AVX512_FEATURES = {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni", "avx512vbmi", "gfni"}
CALL_MAIN = """
import ctypes, os, sys
ctypes.CDLL(sys.argv[1])
words = [os.fsencode(word) for word in sys.argv[2:]]
sys.exit(ctypes.CDLL(sys.argv[2]).main(len(words), (ctypes.c_char_p * len(words))(*words)))
"""


class MethodUse(NamedTuple):
    """What one method takes from the memory that its caller provides."""

    method_allocator_bytes: int
    temp_load_bytes: int
    temp_run_bytes: int
    planned_bytes: int


class Block(NamedTuple):
    """One live allocation on the heap."""

    label: str
    size: int


@dataclass(frozen=True)
class Measurement:
    """The memory of a process that has loaded the methods together, and run each once at its largest shapes."""

    methods: dict[str, MethodUse]
    # Sums over the methods, and the maximum for the temp allocator. None of the three is part of the heap.
    method_allocator_bytes: int
    planned_bytes: int
    temp_peak_bytes: int
    # The parts of the heap afterwards, and their sum.
    xnnpack_workspace_bytes: int
    xnnpack_packed_bytes: int
    xnnpack_indirection_bytes: int
    xnnpack_descriptor_bytes: int
    file_copy_bytes: int
    other_heap_bytes: int
    total_heap_bytes: int
    # The most that the heap held until the last method was loaded, and at any time.
    load_peak_heap_bytes: int
    peak_heap_bytes: int
    # Oldest first, for finding out why a prediction is off.
    blocks: list[Block] = field(repr=False)


def measure(
    pte_path: str | Path,
    *,
    ptd: Sequence[str | Path] = (),
    loader: Literal["file", "mmap", "buffer"] = "file",
    temp_allocator: Literal["pool", "malloc", "none"] = "pool",
    threads: int = 1,
    shared_workspace: bool = True,
    weight_cache: bool = False,
    methods: Sequence[str] = (),
    run: bool = True,
    command: Sequence[str | Path] = (),
) -> Measurement:
    """Runs `methods`, or all, on zeros in a fresh process. `command` starts another probe, like an emulated one."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "ram.json"
        arguments = [
            f"pte={pte_path}",
            f"out={report}",
            f"loader={loader}",
            f"temp={temp_allocator}",
            f"threads={threads}",
            f"shared_workspace={shared_workspace:d}",
            f"weight_cache={weight_cache:d}",
            f"run={run:d}",
            *(f"ptd={path}" for path in ptd),
            *(f"method={name}" for name in methods),
        ]
        run_command([*(command or [host_probe()]), *arguments])
        return _read_report(report)


class ModuleUse(NamedTuple):
    """The memory of a real `Module`. The first two are its heap, with its arenas, and its locked pages."""

    held_bytes: int
    peak_bytes: int
    # As the kernel counts them.
    locked_bytes: int


def measure_module(
    pte_path: str | Path,
    *,
    more: Sequence[str | Path] = (),
    ptd: Sequence[str | Path] = (),
    loader: Literal["file", "mmap", "mlock"] = "file",
    threads: int = 1,
    weight_cache: bool = False,
    packed_file: bool = False,
    shared_arenas: bool = False,
    load_first: bool = True,
    methods: Sequence[str] = (),
    command: Sequence[str | Path] = (),
) -> ModuleUse:
    """As `measure`, through a `Module`. Without `load_first`, each method runs before the next one loads.

    Each program of `more` gets a `Module` of its own in the same process.
    """
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "ram.json"
        arguments = [
            "module=1",
            *(f"pte={path}" for path in (pte_path, *more)),
            f"out={report}",
            f"loader={loader}",
            f"threads={threads}",
            f"weight_cache={weight_cache:d}",
            f"packed_file={Path(folder) / 'packed' if packed_file else ''}",
            f"shared_arenas={shared_arenas:d}",
            f"load_first={load_first:d}",
            *(f"ptd={path}" for path in ptd),
            *(f"method={name}" for name in methods),
        ]
        run_command([*(command or [host_probe()]), *arguments])
        return ModuleUse(**json.loads(report.read_text()))


def measure_text_runner(pte_path: Path, tokenizer: Path, prompt: str, new_tokens: int) -> ModuleUse:
    """What ExecuTorch's text runner holds after the prompt, and its peak once it has generated. On one thread."""
    probe, script = preloadable_probe(), Path(__file__).with_name("text_runner.py")
    arguments = [script, probe, pte_path, tokenizer, prompt, str(new_tokens)]
    printed = run_command(["env", f"LD_PRELOAD={probe}", sys.executable, *arguments])
    return ModuleUse(**json.loads(printed.splitlines()[-1]))


@functools.cache
def host_target() -> Target | None:
    """The target that the probe measures on this CPU. None if it can run no target's kernels, as without AVX2."""
    features = _cpu_features()
    if platform.machine() == "x86_64":
        return Target.X86_AVX2 if {"avx2", "fma", "f16c"} <= features else None
    if platform.machine() != "aarch64" or "asimd" not in features:
        return None
    if "i8mm" in features:
        return Target.ARM64_I8MM
    return Target.ARM64 if "asimddp" in features else Target.ARM64_A53


def require_host_target() -> Target:
    """The same, for a test, which is skipped where there is none."""
    return host_target() or pytest.skip("this CPU can run the kernels of no target; x86-64 needs AVX2")


@functools.cache
def host_probe(*flags: str) -> Path:
    """The probe for the installed wheel. Where it cannot be built, the test is skipped."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("the RAM probe needs Linux with glibc")
    compiler = next(filter(None, map(shutil.which, [os.environ.get("CXX", "c++"), "g++", "clang++"])), None)
    if compiler is None:
        pytest.skip("the RAM probe needs a C++ compiler; install g++, or set CXX")
    return build_probe(compiler, installed("executorch"), importlib.metadata.version("executorch"), flags)


def preloadable_probe() -> Path:
    """The probe as a library for LD_PRELOAD."""
    # Its malloc reads thread-local variables, which must not be allocated on their first use.
    return host_probe("-shared", "-fPIC", "-ftls-model=initial-exec")


def probe_inside_python(library: Path) -> tuple[str | Path, ...]:
    """A `command` for `measure` that loads more kernels, from a library that links only against Python's symbols."""
    probe = preloadable_probe()
    return "env", f"LD_PRELOAD={probe}", sys.executable, "-I", "-c", CALL_MAIN, library, probe


def other_targets() -> list[Target]:
    """Those of `probe_for`: AVX-512 if this CPU has it, and Arm if EXECUTORCH_AARCH64 names that wheel's folder."""
    native = [Target.X86_AVX512] if _cpu_features() >= AVX512_FEATURES else []
    return native + (list(EMULATED_CPUS) if os.environ.get("EXECUTORCH_AARCH64") else [])


@functools.cache
def probe_for(target: Target) -> tuple[str | Path, ...]:
    """A `command` for `measure` that runs as that target."""
    if target is Target.X86_AVX512:
        return *AS_NEWEST_TARGET, host_probe()
    start = AS_NEWEST_TARGET if target is Target.ARM64_SME2 else ()
    return *start, *emulated_probe(EMULATED_CPUS[target])


def emulated_probe(cpu: str) -> tuple[str | Path, ...]:
    """The probe for the wheel in EXECUTORCH_AARCH64, on one of QEMU's CPUs."""
    package = Path(os.environ["EXECUTORCH_AARCH64"]).resolve()
    probe = build_probe("aarch64-linux-gnu-g++", package, str((package / "lib/libexecutorch.so").stat().st_mtime))
    return "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu, probe


@functools.cache
def installed_release() -> tuple[int, int]:
    """ExecuTorch's major and minor version."""
    major, minor, *_ = importlib.metadata.version("executorch").split(".")
    return int(major), int(minor)


def as_probed(target: Target, **changes: object) -> dict:
    """The options that predict what `measure` takes: pools, the file loader and one thread, but for these changes."""
    release = "{}.{}".format(*installed_release())
    usual = {"method_allocator": "pool", "temp_allocator": "pool", "threads": 1, "executorch": release}
    return {"target": target.value, "app": "cpp", "assume": usual | changes}


def installed(package: str) -> Path:
    """A package's folder, found without the seconds that importing it takes."""
    return Path(str(importlib.metadata.distribution(package).locate_file(package)))


def header_flags(package: Path) -> list[str]:
    """What a compiler needs to read the headers in a wheel's `executorch` folder."""
    folders = [package / "include", package / "include/executorch/runtime/core/portable_type/c10"]
    return ["-std=c++17", "-w", "-DC10_USING_CUSTOM_GENERATED_MACROS", *(f"-I{folder}" for folder in folders)]


def build_probe(compiler: str, package: Path, version: str, flags: Sequence[str] = ()) -> Path:
    """Compiles the probe against a wheel's `executorch` folder, unless some process has done so already."""
    command = [
        compiler,
        *flags,
        *header_flags(package),
        # For cpuinfo.h. It comes last, since torch has its own copy of c10.
        f"-idirafter{installed('torch')}/include",
        # The libraries must find the probe's malloc and hooks, and be loaded although they only register themselves.
        "-rdynamic",
        "-Wl,--no-as-needed",
        f"-Wl,-rpath,{package}/lib",
        f"-L{package}/lib",
    ]
    libraries = [*(f"-lexecutorch{name}" for name in LIBRARIES), "-ldl", "-pthread"]
    texts = [path.read_text() for path in sorted(SOURCES.iterdir())]
    digest = hashlib.sha256(repr([version, command, libraries, texts]).encode()).hexdigest()[:16]
    cache = Path(tempfile.gettempdir()) / f"et-perfetto-probe-{os.getuid()}"
    cache.mkdir(mode=0o700, exist_ok=True)
    probe = cache / digest
    with probe.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not probe.exists():
            unfinished = probe.with_suffix(".part")
            run_command([*command, *sorted(SOURCES.glob("*.cpp")), *libraries, "-o", unfinished])
            unfinished.rename(probe)
    return probe


def _cpu_features() -> set[str]:
    cpuinfo = Path("/proc/cpuinfo")
    return set(cpuinfo.read_text().split()) if cpuinfo.exists() else set()


def run_command(command: Sequence[str | Path]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600)
    if result.returncode:
        raise RuntimeError(f"{command[0]} ended with status {result.returncode}:\n{result.stderr[-4000:]}")
    return result.stdout


def _read_report(path: Path) -> Measurement:
    report = json.loads(path.read_text())
    methods = {name: MethodUse(**use) for name, use in report["methods"].items()}
    blocks = [Block(*block) for block in report["blocks"]]
    parts: Counter[str] = Counter()
    for block in blocks:
        if block.label == "cached_packed":
            # What the cache adds so that it can align the entry, which was once a string with a terminator.
            padding = 63 if installed_release() >= (1, 6) else 64
            parts.update(packed=block.size - padding, descriptor=padding)
        else:
            parts[block.label] += block.size
    return Measurement(
        methods=methods,
        method_allocator_bytes=sum(use.method_allocator_bytes for use in methods.values()),
        planned_bytes=sum(use.planned_bytes for use in methods.values()),
        temp_peak_bytes=max(max(use.temp_load_bytes, use.temp_run_bytes) for use in methods.values()),
        xnnpack_workspace_bytes=parts["workspace"],
        xnnpack_packed_bytes=parts["packed"],
        xnnpack_indirection_bytes=parts["indirection"],
        xnnpack_descriptor_bytes=parts["descriptor"],
        file_copy_bytes=parts["file_copy"],
        other_heap_bytes=parts["other"],
        total_heap_bytes=parts.total(),
        load_peak_heap_bytes=report["load_peak"],
        peak_heap_bytes=report["peak"],
        blocks=blocks,
    )
