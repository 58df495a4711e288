"""Readers of ExecuTorch's files."""
