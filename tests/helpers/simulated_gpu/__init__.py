"""Builds device.cpp against the installed PyTorch, whose profiler then records its work as it does a GPU's."""

import contextlib
import ctypes
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import torch


@functools.cache
def _library():
    compiler = shutil.which("c++")
    if sys.platform != "linux" or not compiler:
        pytest.skip("the simulated GPU needs Linux and a C++ compiler")
    package = Path(torch.__file__).parent
    headers = [
        f"-I{package}/include",
        f"-I{package}/include/kineto",
        "-DFMT_HEADER_ONLY",
        "-DKINETO_NAMESPACE=libkineto",
    ]
    source = Path(__file__).with_name("device.cpp")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "device.so")
        command = [compiler, "-std=c++20", "-w", "-shared", "-fPIC", *headers, source, "-o", output]
        subprocess.run([*command, f"-L{package}/lib", "-ltorch_cpu"], check=True)
        return ctypes.CDLL(str(output))


@contextlib.contextmanager
def plugged_in():
    """Gives the function that replays a graph."""
    library = _library()
    library.set_enabled(True)
    try:
        yield library.replay_graph
    finally:
        library.set_enabled(False)
