"""Operators and memory of a PyTorch profile."""
