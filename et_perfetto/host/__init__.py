"""Runs a program on this machine, with the runtime of ExecuTorch's Python package."""
