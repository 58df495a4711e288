"""Times whole processes and calls, and prints Markdown."""

import argparse
import compileall
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import et_perfetto

# A child's peak memory starts at its parent's, so a small process stands between torch and what is measured.
_RUNNER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mebibytes:.0f} MiB"


def python(*arguments, repeats=3):
    """The median of several runs."""
    costs = []
    for _ in range(repeats):
        command = [sys.executable, "-c", _RUNNER, sys.executable, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{arguments} failed:\n{result.stderr}")
        costs.append(map(float, result.stdout.split()))
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def ours(*arguments, repeats=5):
    return python("-m", "et_perfetto", *arguments, repeats=repeats)


def seconds(call, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def start(description, *columns):
    """Returns the folder for workloads."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "et_perfetto_benchmarks"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    # Bytecode is compiled on install, and the engine once per machine. Neither is what is measured.
    compileall.compile_dir(Path(et_perfetto.__file__).parent, quiet=1)
    ours("summary", Path(__file__).parent.parent / "examples", repeats=1)
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    row(*columns)
    row(*["---"] * len(columns))
    return folder
