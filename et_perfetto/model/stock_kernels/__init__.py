"""Which operators ExecuTorch's own kernel libraries have in each release, and which calls their kernels reject.

scripts/measure_kernels.py writes the tables beside this file: `libraries.json` from the wheels of all releases, and
each `rejections-RELEASE.json` by calling every kernel on that release's runtime.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..obstacles import Release

FOLDER = Path(__file__).parent
PORTABLE, OPTIMIZED = "portable_ops_lib", "optimized_native_cpu_ops_lib"
# The primitive operators, which every runtime has.
BUILT_IN = "executorch"
# These are built for Arm only, so no wheel that we can read lists them.
_BY_NAMESPACE = {"torchao": "torchao_ops_executorch"}

Aspect = Literal["dtype", "dim_order"]


class StockKernel(NamedTuple):
    """An operator's kernel, from one release on."""

    since: Release
    # The CMake target to link. None once the kernel was removed.
    library: str | None
    # How many arguments a call has. It is listed only where it differs between releases.
    argument_count: int | None = None


def history(operator: str) -> list[StockKernel]:
    """Oldest first, and empty if no release has it. What the oldest wheel has is taken to be in all before it."""
    if library := _BY_NAMESPACE.get(operator.partition("::")[0]):
        return [StockKernel((0, 0), library)]
    table = _table("libraries")
    return [
        StockKernel((0, 0) if since == table["releases"][0] else _release(since), *rest)
        for since, *rest in table["kernels"].get(operator, ())
    ]


def kernel_in(operator: str, release: Release) -> StockKernel | None:
    """None if that release has no kernel for it."""
    found = [each for each in history(operator) if each.since <= release]
    return found[-1] if found and found[-1].library else None


def newest_release() -> Release:
    """Of a later one, nothing is known."""
    return _release(_table("libraries")["releases"][-1])


def has_optimized_twin(operator: str) -> bool:
    """Whether the optimized library replaces its portable kernel. Its rejections are then those of the optimized."""
    return operator in _table("libraries")["optimized"]


@cache
def measured_release(release: Release) -> Release:
    """The nearest one whose kernels were called."""
    measured = sorted(_release(path.stem.removeprefix("rejections-")) for path in FOLDER.glob("rejections-*.json"))
    return max((each for each in measured if each <= release), default=measured[0])


def rejection(operator: str, aspect: Aspect, arguments: Sequence[str | None], release: Release) -> str | None:
    """The runtime's error for a call, or None if it accepts the call or none like it was tried.

    `arguments` has the dtype or the dim order of each that holds tensors, without the last, which the call returns.
    """
    table = _table("rejections-{}.{}".format(*measured_release(release)))
    for error, patterns in table.get(f"{operator} {aspect}", {}).items():
        for pattern in patterns:
            allowed = [each.split("|") for each in pattern.split()]
            if len(allowed) == len(arguments) and all(
                (own or "-") in choices for own, choices in zip(arguments, allowed, strict=True)
            ):
                return str(error)
    return None


@cache
def _table(name: str) -> Any:
    return json.loads((FOLDER / f"{name}.json").read_bytes())


def _release(text: str) -> Release:
    major, minor = text.split(".")
    return int(major), int(minor)
