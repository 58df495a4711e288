"""Reads what a wheel of ExecuTorch declares: its kernels and its schemas. It need not be installed."""

import importlib.metadata
import re
from pathlib import Path
from typing import NamedTuple

from et_perfetto.model.stock_kernels import BUILT_IN, OPTIMIZED, PORTABLE

VERSION = importlib.metadata.version("executorch")
RELEASE = tuple(map(int, VERSION.split(".")[:2]))
INSTALLED = Path(importlib.metadata.distribution("executorch").locate_file("executorch"))

# By the CMake target that registers them. An operator belongs to the first that has it.
_DECLARATIONS = {
    PORTABLE: "kernels/portable",
    "quantized_ops_lib": "kernels/quantized",
    "cortex_m_ops_lib": "backends/cortex_m/ops",
    "cadence_ops_lib": "backends/cadence/aot",
}
# The wheel has no list of these, but a kernel's name is a string in the binary that registers it.
_BINARIES = {
    BUILT_IN: ("lib", "libexecutorch.so"),
    OPTIMIZED: ("lib", "libexecutorch_kernels_optimized.so"),
    "custom_ops": ("extension/llm/custom_ops", "libcustom_ops_aot_lib.so"),
    # Before 1.5, this one binary held the first two, and the portable kernels.
    None: ("extension/pybindings", "_portable_lib."),
}
_KERNEL_NAME = re.compile(rb"((?:aten|dim_order_ops|executorch_prim|llama|preprocess)::[\w.]+)\0")


class Declared(NamedTuple):
    """A kernel of a wheel. Either field is None where the wheel does not tell."""

    library: str | None
    argument_count: int | None = None


def _files(folder):
    return sorted(folder.iterdir(), key=lambda each: each.name) if folder.is_dir() else []


def declarations(package, folder):
    """The YAML that declares the kernels in one folder of the package."""
    # The portable library's custom_ops.yaml is for ExecuTorch's own tests.
    found = (
        each for each in _files(package / folder) if each.name.endswith(".yaml") and each.name != "custom_ops.yaml"
    )
    return "\n".join(each.read_text("utf-8") for each in found)


def kernels(package=INSTALLED):
    """By operator. `package` is the folder `executorch`, as a Path or a zipfile.Path."""
    found = {}
    for library, folder in _DECLARATIONS.items():
        text = declarations(package, folder)
        for name, arguments in re.findall(r'^- (?:op|func): "?([\w:.]+)(?:\((.*)\) *->)?', text, re.MULTILINE):
            # A call also passes what the kernel returns.
            count = len([each for each in re.sub(r"\[.*?\]", "", arguments).split(",") if each.strip() != "*"]) + 1
            # A backend's own kernels for ATen's operators only replace the portable ones.
            if "::" in name or library == PORTABLE:
                operator = name if "::" in name else f"aten::{name}"
                found.setdefault(operator, Declared(library, count if arguments else None))
    for library, (folder, prefix) in _BINARIES.items():
        for binary in (each for each in _files(package / folder) if each.name.startswith(prefix)):
            for name in map(bytes.decode, _KERNEL_NAME.findall(binary.read_bytes())):
                is_custom = name.startswith(("llama::", "preprocess::"))
                # Without an overload, that library's names are PyTorch's own operators.
                if is_custom == (library == "custom_ops") and (not is_custom or name.endswith(".out")):
                    found.setdefault(name, Declared(library))
    return found


def optimized_twins(package=INSTALLED):
    """The portable kernels that the optimized library replaces. It has their functions' names after `opt_`."""
    binary = (package / "lib" / _BINARIES[OPTIMIZED][1]).read_bytes()
    text = declarations(package, _DECLARATIONS[PORTABLE])
    functions = re.findall(r"^- op: (\S+).*?kernel_name: torch::executor::_?(\w+)", text, re.MULTILINE | re.DOTALL)
    return sorted(f"aten::{name}" for name, function in functions if f"opt_{function}E".encode() in binary)


def schema(path):
    """The tables, enums and unions of an installed .fbs file: by name, the number of each member, by its name."""
    text = re.sub(r"//.*", "", (INSTALLED / path).read_text("utf-8"))
    bodies = {
        name: (kind, body) for kind, name, body in re.findall(r"(table|enum|union)\s+(\w+)[^{]*{(.*?)}", text, re.S)
    }
    found = {}
    for name, (kind, body) in bodies.items():
        members, number = {}, int(kind == "union")
        for member in filter(None, map(str.strip, body.split(";" if kind == "table" else ","))):
            own, field_type, value = re.match(r"(\w+)\s*(?::\s*([\w.]+))?\s*(?:=\s*(-?\d+))?", member).groups()
            if kind == "table" and bodies.get(field_type, [None])[0] == "union":
                members[f"{own}_type"], number = number, number + 1
            number = int(value) if value and kind != "table" else number
            members[own], number = number, number + 1
        found[name] = members
    return found
