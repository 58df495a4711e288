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

# Every benchmark imports this module first, and builds its inputs with the tests' exporters.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))

# A child's peak memory starts at its parent's, so a small process stands between torch and what is measured.
_RUNNER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(os.waitstatus_to_exitcode(status))
"""
_LEAST_TURN_SECONDS = 3
WORKLOADS = Path(tempfile.gettempdir(), "et_perfetto_benchmarks")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mebibytes:.0f} MiB"


def python(*arguments):
    """A command that runs this Python."""
    return [sys.executable, *map(str, arguments)]


def ours(*arguments):
    """A command of et_perfetto."""
    return python("-m", "et_perfetto", *arguments)


def _once(command):
    result = subprocess.run(python("-c", _RUNNER, *command), capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return Cost(*map(float, result.stdout.split()))


def mean(costs):
    return Cost(*map(statistics.fmean, zip(*costs, strict=True)))


def cost_of(command, repeats):
    """The mean of several runs."""
    return mean(_once(command) for _ in range(repeats))


def turn(command):
    """A short command is repeated, or it would sample only a moment of the machine's changing speed."""
    costs = [_once(command)]
    while sum(cost.seconds for cost in costs) < _LEAST_TURN_SECONDS:
        costs.append(_once(command))
    return mean(costs)


def alternately(first, second, repeats):
    """The results of each of two measurements. They alternate, so that a slow minute of the machine hits both."""
    rounds = [(first(), second()) for _ in range(repeats)]
    return tuple(zip(*rounds, strict=True))


def in_turns(first, second, repeats):
    """The means of two commands."""
    first_costs, second_costs = alternately(lambda: turn(first), lambda: turn(second), repeats)
    return mean(first_costs), mean(second_costs)


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def start(description, *columns):
    """Returns the folder for workloads."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--folder", type=Path, default=WORKLOADS)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    # Bytecode is compiled on install, and the engine once per machine. Neither is what is measured.
    compileall.compile_dir(Path(et_perfetto.__file__).parent, quiet=1)
    _once(ours("summary", Path(__file__).parent.parent / "examples"))
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    row(*columns)
    row(*["---"] * len(columns))
    return folder
