"""The programs in samples/ram, and the RAM that the real runtime took for them on each target.

scripts/measure_ram_samples.py writes both.
"""

import csv
import gzip
import re
from pathlib import Path
from typing import NamedTuple

# The small records of XNNPACK and of the loaders are counted by rule of thumb.
TOLERANCE_BYTES = 2048
FOLDER = Path(__file__).parents[1] / "samples" / "ram"
FIGURES = FOLDER / "measured.csv"
QSORT_ON_ANDROID = FOLDER / "qsort_on_android.csv"
# XNNPACK refuses to load these.
NOT_LOADABLE = {("blockwise_linears_blocks_fp16", "arm64-sme2")}
TYPES_ON_ARM32 = FOLDER / "types_on_arm32.csv"


class Setup(NamedTuple):
    """The options of `ram_probe.measure`."""

    loader: str = "file"
    temp_allocator: str = "pool"
    threads: int = 1
    shared_workspace: bool = True
    weight_cache: bool = False


SETUPS = {
    "plain": Setup(),
    "threads": Setup(threads=3),
    "buffer": Setup(loader="buffer", threads=2),
    "app": Setup(loader="mmap", temp_allocator="malloc", threads=4, weight_cache=True),
    "unshared": Setup(temp_allocator="none", shared_workspace=False),
}


class Figures(NamedTuple):
    """Bytes, as `ram_probe.Measurement` has them."""

    planned: int
    method_allocator: int
    temp: int
    workspace: int
    packed: int
    tables: int
    heap: int
    peak_heap: int

    @classmethod
    def of(cls, real):
        return cls(
            real.planned_bytes,
            real.method_allocator_bytes,
            real.temp_peak_bytes,
            real.xnnpack_workspace_bytes,
            real.xnnpack_packed_bytes,
            real.xnnpack_indirection_bytes,
            real.total_heap_bytes,
            real.peak_heap_bytes,
        )


class Sample(NamedTuple):
    program: str
    setup: str
    target: str
    figures: Figures


def program_path(name):
    return FOLDER / f"{name}.pte.gz"


def read_program(name):
    return gzip.decompress(program_path(name).read_bytes())


def read_table(path):
    """Without its header, and the comment that says what measured it."""
    _, _, *lines = path.read_text().splitlines()
    return list(csv.reader(lines))


def release():
    """The ExecuTorch that the figures were measured on, as major and minor."""
    return tuple(map(int, re.search(r"ExecuTorch (\d+)\.(\d+)", FIGURES.read_text()).groups()))


def samples():
    return [Sample(*row[:3], Figures(*map(int, row[3:]))) for row in read_table(FIGURES)]
