"""Adapters for live objects. They import torch and executorch only when called."""
